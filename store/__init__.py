"""The SQLite store: its schema, its one writer and its readers. Nothing here is public."""

__all__: list[str] = []
