"""Reads columns that are in memory: an Arrow table, a pandas or Polars data frame, or a dict of columns."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from rumorwatch.errors import RumorwatchError, first_line
from rumorwatch.rejections import Rejections
from rumorwatch.sources.source import EVENTS_AT_A_TIME
from rumorwatch.sources.tables import arrow
from rumorwatch.sources.tables.base import RawTable, RowBatch
from rumorwatch.sources.tables.json_records import field_names, field_values
from rumorwatch.sources.tables.python_values import as_cells, plain

Columns = list[tuple[str, Any]]
"""The name and the values of each column. Two columns may have the same name."""
_ReadCells = Callable[[slice], list[Any]]


def is_instance(data: object, package: str, name: str) -> bool:
    """Tests for a class of an optional package, which has been imported already if `data` comes from it."""
    return isinstance(data, getattr(sys.modules.get(package), name, ()))


def columns_of(data: Any, place: str) -> Columns | None:
    """Returns None if the data is not organised in columns."""
    if isinstance(data, Mapping):
        return [(str(name), column) for name, column in data.items()] if _holds_columns(data) else None
    if is_instance(data, "pandas", "DataFrame"):
        levels = [name for name in data.index.names if name is not None and name not in data.columns]
        indices = [(name, data.index.get_level_values(name)) for name in levels]
        return [(str(name), column) for name, column in [*indices, *data.items()]]
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_instance(data, "polars", "DataFrame"):
        return [(column.name, column) for column in data.get_columns()]
    if not hasattr(data, "__arrow_c_stream__"):
        return None
    import pyarrow as pa

    try:
        table = pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException as error:
        raise RumorwatchError(f"{place}: not a table: {first_line(error)}") from None
    return list(zip(table.column_names, table.columns, strict=True))


def is_sequence(value: object) -> bool:
    """Whether it holds several values, as a list, an array or a series does."""
    return hasattr(value, "__len__") and hasattr(value, "__iter__") and not isinstance(value, str | bytes | Mapping)


def _holds_columns(data: Mapping[Any, Any]) -> bool:
    """One record may have only lists too, as a page of X's API does. But then they are all lists of records."""
    if not all(map(is_sequence, data.values())):
        return False
    return not data or not all(isinstance(next(iter(column), None), Mapping) for column in data.values())


def count_rows(columns: Columns, place: str) -> int:
    lengths = {len(column): name for name, column in columns}
    if len(lengths) > 1:
        listed = ", ".join(f"`{name}` has {length}" for length, name in lengths.items())
        raise RumorwatchError(f"{place}: the columns differ in their numbers of rows: {listed}")
    return min(lengths, default=0)


def open_columns(columns: Columns, place: str) -> RawTable:
    """Only the cells of the columns that are read are ever converted, a batch at a time."""
    rows = count_rows(columns, place)
    readers = [reader for name, column in columns for reader in _cell_readers(name, column, place)]
    by_name = dict(readers)

    def read(names: Sequence[str], rejections: Rejections | None) -> Iterator[RowBatch]:
        for start in range(0, rows, EVENTS_AT_A_TIME):
            part = slice(start, min(rows, start + EVENTS_AT_A_TIME))
            yield RowBatch(range(part.start + 1, part.stop + 1), [by_name[name](part) for name in names])

    return RawTable([name for name, _ in readers], read)


def _cell_readers(name: str, column: Collection[Any], place: str) -> list[tuple[str, _ReadCells]]:
    """A column of structs or of dicts has a reader for each inner field."""
    if (array := _as_arrow(column)) is not None:
        return [(own, partial(_arrow_cells, inner, f"{place}: `{own}`")) for own, inner in arrow.flattened(name, array)]
    values = list(column)
    if inner_names := field_names([plain(value) for value in values[:1000] if isinstance(value, Mapping)]):
        return [(f"{name}.{inner}", partial(_inner_cells, values, inner)) for inner in inner_names]
    return [(name, partial(_python_cells, values))]


def _as_arrow(column: Any) -> Any:
    """Returns None for Python objects, whose types may differ by row, and for a type that Arrow lacks."""
    if not hasattr(column, "dtype"):
        return (
            column
            if is_instance(column, "pyarrow", "ChunkedArray") or is_instance(column, "pyarrow", "Array")
            else None
        )
    if str(column.dtype).lower() == "object":
        return None
    import pyarrow as pa

    with suppress(pa.ArrowException, TypeError, ValueError):
        array = pa.chunked_array(column) if is_instance(column, "polars", "Series") else pa.array(column)
        # An extension type, such as pandas' periods, would be read as the bare numbers that store it.
        return None if isinstance(array.type, pa.BaseExtensionType) else array
    return None


def _arrow_cells(array: Any, place: str, part: slice) -> list[Any]:
    import pyarrow as pa

    try:
        return arrow.cells_of(array[part])
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise RumorwatchError(f"{place} cannot be read as text: {first_line(error)}") from None


def _python_cells(values: list[Any], part: slice) -> list[Any]:
    return as_cells(values[part])


def _inner_cells(values: list[Any], name: str, part: slice) -> list[Any]:
    return field_values([cell if isinstance(cell, dict) else {} for cell in _python_cells(values, part)], [name])[0]
