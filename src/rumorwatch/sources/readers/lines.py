"""Reads JSON events that have our own field names and spellings. This is the fast path."""

from collections.abc import Iterator

from rumorwatch.decoding import EMPTY, MAX_RECORD_BYTES, decode_events
from rumorwatch.events import Event
from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.json_records import JsonRecords, LineSplitter, read_records


class LineDecoder:
    """Decodes a stream of JSON Lines that comes in blocks of any size, and reports broken lines by their number."""

    def __init__(self, name: str, rejections: Rejections) -> None:
        self._name, self._rejections = name, rejections
        self._lines = LineSplitter(MAX_RECORD_BYTES)

    def feed(self, block: bytes) -> list[Event]:
        """Returns the events of the lines that this block completes. An empty block ends the stream."""
        return _decode(self._lines.feed(block), self._name, self._rejections)


def read_events(entry: Entry, rejections: Rejections) -> Iterator[list[Event]]:
    return (_decode(records, entry.place, rejections) for records in read_records(entry, rejections))


def _decode(records: JsonRecords, name: str, rejections: Rejections) -> list[Event]:
    events, failures = decode_events(records.records)
    for position, reason in failures.items():
        if reason != EMPTY:
            rejections.add(f"{name}:{records.numbers[position]}", reason)
    return events
