"""The registry of table formats. To add one, write a module that defines a `TableFormat`, and list it here."""

from rumorwatch.sources.storage.compression import head
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables import csv_rows, json_records, parquet_rows
from rumorwatch.sources.tables.base import TableFormat
from rumorwatch.sources.tables.memory import MemoryEntry

# The first format that recognises a file reads it. CSV accepts anything, so it stays last.
FORMATS = [
    parquet_rows.PARQUET,
    json_records.JSON,
    csv_rows.CSV,
]


def format_of(entry: Entry) -> TableFormat:
    """A file's content decides its format, whatever its name."""
    if isinstance(entry, MemoryEntry):
        return entry.format
    start = head(entry).removeprefix(json_records.BOM)
    return next(format for format in FORMATS if format.recognises(start))


def is_empty(entry: Entry) -> bool:
    """Whether it starts with nothing but white space."""
    if isinstance(entry, MemoryEntry) and entry.format.has_fixed_columns:
        return False  # columns in memory have no bytes
    return not head(entry).removeprefix(json_records.BOM).strip()


def table_suffixes() -> list[str]:
    return [suffix for format in FORMATS for suffix in format.suffixes]
