"""Presents data in memory as a file, so that the readers of files and all their rules apply to it."""

import io
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any, Protocol

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables import frames
from rumorwatch.sources.tables.base import TableFormat
from rumorwatch.sources.tables.json_records import JSON
from rumorwatch.sources.tables.python_values import fields_of, plain, to_json


class ArrowStream(Protocol):
    """A table that Arrow can read, such as Arrow's own or a pandas or Polars data frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyFrame(Protocol):
    """A query of Polars."""

    def collect(self) -> Any: ...


MemoryData = Iterable[Mapping[str, Any] | Event] | Mapping[str, Any] | Event | ArrowStream | LazyFrame


class MemoryEntry(Entry):
    """Data in memory. Records are held as JSON Lines, and columns stay as they are, behind a format of their own."""

    noun = "data"

    def __init__(self, place: str, format: TableFormat, json_lines: bytes = b"") -> None:
        self.name, self.place, self.is_folder = place, place, False
        self.format, self._json_lines = format, json_lines

    @property
    def parent(self) -> Entry:
        return self

    @property
    def children(self) -> dict[str, Entry]:
        return {}

    def open(self) -> IO[bytes]:
        return io.BytesIO(self._json_lines)


def in_memory(
    data: object, name: str | None = None, to_record: Callable[[Any], Any] = lambda item: item
) -> MemoryEntry:
    """Messages call the data `<name>`, by default after its type, and count its rows from 1.

    An iterator is consumed now, so the entry can be read any number of times. `to_record` is applied to each item.
    """
    place = f"<{name or type(data).__name__}>"
    columns = frames.columns_of(data, place)
    if columns is None:
        records = [data] if fields_of(data) is not None else data
        if isinstance(records, bytes) or not isinstance(records, Iterable):
            raise RumorwatchError(f"{place}: neither a path, a table, nor an iterable of dicts or events")
        return MemoryEntry(place, JSON, _json_lines(map(to_record, records), place))
    if not frames.count_rows(columns, place):
        return MemoryEntry(place, JSON)
    table = frames.open_columns(columns, place)
    return MemoryEntry(place, TableFormat("in-memory", (), lambda start: False, lambda entry, hints: table))


def _json_lines(records: Iterable[object], place: str) -> bytes:
    """An item that is no record becomes a line that is no object, which the readers reject under its row."""
    lines, has_records, stray = io.BytesIO(), False, None
    for row, record in enumerate(records, 1):
        if (fields := fields_of(record)) is None:
            stray = stray or type(record).__name__
        else:
            has_records = True
        try:
            lines.write(to_json(plain(fields)) + b"\n")
        except RecursionError:
            raise RumorwatchError(f"{place}:{row}: the record is nested too deeply, or contains itself") from None
    if stray and not has_records:
        raise RumorwatchError(f"{place}: its items must be dicts or events, and the first is of type {stray}")
    return lines.getvalue()
