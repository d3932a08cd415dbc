"""The Parquet format. Arrow is slow to import, so it is imported only when such a file is opened."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from rumorwatch.errors import RumorwatchError
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.sources.source import EVENTS_AT_A_TIME
from rumorwatch.sources.storage.archives import seekable
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables import arrow
from rumorwatch.sources.tables.base import RawTable, RowBatch, TableFormat, TableHints


@contextmanager
def _parquet_file(entry: Entry) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with seekable(entry, None) as file:
        try:
            # Without a buffer, each column of a row group is read whole, however large it is.
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise RumorwatchError(
                f"{entry.place}: the Parquet file is cut short or damaged, or a column is not text: {error}"
            ) from None


def _open(entry: Entry, hints: TableHints) -> RawTable:
    with _parquet_file(entry) as file:
        header = [name for name, _ in arrow.columns_of(file.schema_arrow.empty_table())]
    return RawTable(header, partial(_read, entry))


def _read(entry: Entry, names: Sequence[str], rejections: Rejections | None) -> Iterator[RowBatch]:
    with _parquet_file(entry) as file:
        progress = Progress(f"reading {entry.place}", file.metadata.num_rows)
        first = 1
        for batch in file.iter_batches(EVENTS_AT_A_TIME, columns=sorted(set(names)), use_threads=False):
            columns = dict(arrow.columns_of(batch))
            yield RowBatch(range(first, first + len(batch)), [arrow.cells_of(columns[name]) for name in names])
            first += len(batch)
            progress.advance(len(batch))


PARQUET = TableFormat("Parquet", ("parquet",), lambda start: start.startswith(b"PAR1"), _open)
