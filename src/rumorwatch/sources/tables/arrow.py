"""Turns Arrow's columns into cells. Arrow is slow to import, so each function imports it when it is called."""

from collections.abc import Iterator
from typing import Any

from rumorwatch.sources.tables.ids import short_float
from rumorwatch.sources.tables.times import PER_SECOND


def columns_of(table: Any) -> Iterator[tuple[str, Any]]:
    """Yields the name and the array of each flattened column of a table or a record batch."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        yield from flattened(name, column)


def flattened(name: str, column: Any) -> Iterator[tuple[str, Any]]:
    """A column of structs becomes one column for each field, with a name such as `user.id`."""
    import pyarrow as pa

    if pa.types.is_struct(column.type):
        for field, inner in zip(column.type, column.flatten(), strict=True):
            yield from flattened(f"{name}.{field.name}", inner)
    else:
        yield name, column


def cells_of(column: Any) -> list[Any]:
    """Numbers stay numbers, a duration becomes seconds, and any other single value becomes text."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_dictionary(kind):  # a categorical column
        array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        indices = array.indices.to_pylist()
        used = [index for index in set(indices) if index is not None]
        # Arrow cannot select among the string views that Polars exports.
        values = array.dictionary.cast(pa.string()) if pa.types.is_string_view(kind.value_type) else array.dictionary
        return list(map(dict(zip(used, cells_of(values.take(pa.array(used, "int64"))), strict=True)).get, indices))
    if pa.types.is_timestamp(kind):
        # As text it is checked like any other time, and needs no time zone data.
        column = column.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False).cast(pa.timestamp("us"))
        texts = column.cast(pa.string()).to_pylist()
        return [text and text + "Z" for text in texts] if kind.tz else list(texts)
    if pa.types.is_duration(kind):
        return [count and count / PER_SECOND[kind.unit] for count in column.cast(pa.int64()).to_pylist()]
    if pa.types.is_float32(kind) or pa.types.is_float16(kind):
        return [value and short_float(value) for value in column.to_pylist()]
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return [value if value is None else f"{value:f}".rstrip("0").rstrip(".") for value in column.to_pylist()]
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_nested(kind)):
        column = column.cast(pa.string())
    return list(column.to_pylist())
