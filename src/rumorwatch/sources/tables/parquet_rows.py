"""Parquet. Importing Arrow takes a while, so this module is imported only for such a file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rumorwatch.errors import RumorwatchError
from rumorwatch.progress import Progress
from rumorwatch.sources.source import EVENTS_AT_A_TIME
from rumorwatch.sources.storage.archives import seekable
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.block import Block


@contextmanager
def _opened(entry: Entry) -> Iterator[Any]:
    with seekable(entry, None) as file:
        try:
            # Without a buffer, each column of a row group is read whole, however large it is.
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise RumorwatchError(
                f"{entry.place}: the Parquet file is cut short or damaged, or a column is not text: {error}"
            ) from None


def header(entry: Entry) -> list[str]:
    with _opened(entry) as file:
        return list(_flat(file.schema_arrow.empty_table()).column_names)


def blocks(entry: Entry, names: Sequence[str]) -> Iterator[Block]:
    with _opened(entry) as file:
        progress = Progress(f"reading {entry.place}", file.metadata.num_rows)
        first = 1
        for batch in file.iter_batches(EVENTS_AT_A_TIME, columns=sorted(set(names)), use_threads=False):
            table = _flat(pa.Table.from_batches([batch]))
            yield Block(range(first, first + len(batch)), [_values(table[name]) for name in names])
            first += len(batch)
            progress.advance(len(batch))


def _flat(table: Any) -> Any:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _values(column: Any) -> list[Any]:
    kind = column.type
    if pa.types.is_timestamp(kind):
        # As text it is checked like any other time, and needs no time zone data.
        column = column.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False).cast(pa.timestamp("us"))
        texts = column.cast(pa.string()).to_pylist()
        return [text and text + "Z" for text in texts] if kind.tz else list(texts)
    if pa.types.is_float32(kind) or pa.types.is_float16(kind):
        # Too few digits for an id or a time of any size, which the exponent then shows.
        return [value if value is None or abs(value) < 2**24 else f"{value:E}" for value in column.to_pylist()]
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return [value if value is None else f"{value:f}".rstrip("0").rstrip(".") for value in column.to_pylist()]
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        column = column.cast(pa.string()) if not pa.types.is_nested(kind) else column
    return list(column.to_pylist())
