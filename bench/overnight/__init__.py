"""Whole runs of the `hustings` command against the simulator: crashes, limits and scale."""

__all__: list[str] = []
