"""Parquet, read and written in bounded batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import limits
from .header import Required, Rows
from .typed import as_cells, json_text

_BATCH_BYTES = 4 * 2**20
_GROUP_ROWS = 20_000
_GROUP_CHARACTERS = 8_000_000

_TYPES: dict[type, list[str]] = {
    str: [],
    int: ["int64", "uint64"],
    float: ["float64"],
    bool: ["bool"],
}
"""The Parquet types to try for a column, in order, before text."""
_HOLDS: dict[str, Callable[[Any], bool]] = {
    "int64": lambda value: isinstance(value, Real) and _whole(value, -(2**63), 2**63),
    "uint64": lambda value: isinstance(value, Real) and _whole(value, 0, 2**64),
    "float64": lambda value: (
        abs(value) <= 2**53 if isinstance(value, int) else isinstance(value, Real)
    ),
    "bool": lambda value: value in (True, False),
}


def _pyarrow() -> tuple[Any, Any]:
    """It is slow to import, and has no types."""
    return import_module("pyarrow"), import_module("pyarrow.parquet")


def read_parquet(path: Path, required: Required) -> Rows:
    pa, pq = _pyarrow()
    with path.open("rb") as source:
        try:
            file = pq.ParquetFile(source, buffer_size=_BATCH_BYTES, pre_buffer=False)
            batches = file.iter_batches(_batch_size(file.metadata, path), use_threads=False)
            names: list[str] = file.schema_arrow.names
            kept = [at for at, name in enumerate(names) if not name.startswith("__index_")]
            yield 1, [names[at] for at in kept]
            line = 0
            for batch in batches:
                for values in zip(*(batch.column(at).to_pylist() for at in kept), strict=True):
                    line += 1
                    yield line, as_cells(list(values), path, f"line {line}")
        except (pa.ArrowException, ValueError, OverflowError) as error:
            problem = f"this is not readable Parquet ({str(error)[:200]}). Write it again."
            raise InputError(problem, path) from None


def _batch_size(metadata: Any, path: Path) -> int:
    """By the sizes that the file states of itself, which are held to the limits."""
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    limits.check_file(sum(group.total_byte_size for group in groups), path)
    line, widest = 1, 1
    for group in groups:
        widest = max(widest, group.total_byte_size // max(group.num_rows, 1))
        if widest > 4 * limits.ROW:
            problem = f"rows have more than {limits.ROW:,} characters, which is the limit."
            raise InputError(f"{problem} Shorten the long cells.", path, f"line {line}")
        line += group.num_rows
    return max(1, min(128, _BATCH_BYTES // widest))


def write_parquet(path: Path, columns: Mapping[str, type], rows: Iterator[list[Any]]) -> None:
    """A file states its types first. If a later value does not fit, it is written again."""
    pa, pq = _pyarrow()
    candidates = [_TYPES[kind] for kind in columns.values()]
    types = _first(candidates)

    def begin() -> Any:
        schema = pa.schema(list(zip(columns, types, strict=True)))
        sink = stack.enter_context(path.open("wb"))
        return stack.enter_context(pq.ParquetWriter(sink, schema, compression="zstd"))

    def add(by_column: Sequence[Sequence[Any]]) -> None:
        writer.write_table(pa.table(list(map(_converted, types, by_column)), schema=writer.schema))

    with ExitStack() as stack:
        writer = begin()
        for group in _groups(rows):
            by_column = list(zip(*group, strict=True))
            candidates = list(map(_holding, candidates, by_column))
            if _first(candidates) != types:
                stack.close()
                narrow = path.rename(path.with_suffix(".narrow"))
                types = _first(candidates)
                writer = begin()
                with narrow.open("rb") as source:
                    file = pq.ParquetFile(source)
                    for at in range(file.num_row_groups):
                        add([column.to_pylist() for column in file.read_row_group(at).columns])
                narrow.unlink()
            add(by_column)


def _first(candidates: list[list[str]]) -> list[str]:
    return [names[0] if names else "string" for names in candidates]


def _whole(value: Any, least: int, beyond: int) -> bool:
    return least <= value < beyond and value == int(value)


def _holding(types: list[str], values: tuple[Any, ...]) -> list[str]:
    """Those of `types` that hold each of `values` exactly."""
    return [name for name in types if all(_HOLDS[name](v) for v in values if v is not None)]


def _converted(name: str, values: Sequence[Any]) -> list[Any]:
    convert = {"string": json_text, "float64": float, "bool": bool}.get(name, int)
    return [None if value is None else convert(value) for value in values]


def _groups(rows: Iterator[list[Any]]) -> Iterator[list[list[Any]]]:
    group: list[list[Any]] = []
    size = 0
    for row in rows:
        group.append(row)
        size += sum(len(value) for value in row if isinstance(value, str))
        if len(group) == _GROUP_ROWS or size > _GROUP_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group
