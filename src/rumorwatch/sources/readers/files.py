"""Reads a source that is the user's own files: events, tables and platform exports, one or many."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from rumorwatch.decoding import convert_events
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.event_tables import open_event_table, read_event_table, require_columns
from rumorwatch.sources.readers.exports import platform_of, read_exports
from rumorwatch.sources.readers.lines import read_events
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.formats import format_of, is_empty
from rumorwatch.sources.tables.json_records import JSON, first_objects
from rumorwatch.sources.tables.memory import MemoryEntry
from rumorwatch.sources.tables.options import TableOptions
from rumorwatch.sources.tables.table import Table

log = logging.getLogger("rumorwatch")


class EventFiles:
    """Sorts files into plain events, tables and exports by their first records, and reads each in its own way.

    An unusable file is an error if there is nothing else to read, and otherwise a rejection.
    """

    def __init__(self, top: Entry, entries: Sequence[Entry], options: TableOptions) -> None:
        self._options, self._is_in_memory = options, isinstance(top, MemoryEntry)
        self._events: list[Entry] = []
        self._tables: list[Table] = []
        self._exports: list[tuple[Entry, str]] = []
        self._empty: list[Entry] = []
        self._unusable: dict[str, str] = {}
        for entry in entries:
            try:
                self._add(entry)
            except (RumorwatchError, OSError) as error:
                if len(entries) == 1:
                    raise
                cause = getattr(error, "strerror", None) or str(error).removeprefix(f"{entry.place}: ")
                self._unusable[entry.place] = cause
        formats = ["events"] * len(self._events) + [f"{table.format.name} table" for table in self._tables]
        formats += [platform for _, platform in self._exports]
        self.format = ", ".join(dict.fromkeys(formats)) or "empty"
        if not formats and (self._unusable or not entries):
            example = next((f"; {place}: {cause}" for place, cause in self._unusable.items()), "")
            raise RumorwatchError(
                f"{top.place}: neither a cascade folder nor a known data set, and holds no file of events{example}"
            )

    def _add(self, entry: Entry) -> None:
        if is_empty(entry):
            self._empty.append(entry)
            return
        records = first_objects(entry) if format_of(entry) is JSON else None
        if records is not None and not self._options.describes_events and _are_plain_events(records):
            self._events.append(entry)
            return
        table = open_event_table(entry, self._options)
        is_own = self._options.names_events or table.has("cascade")
        if platform := None if is_own else platform_of(records or []):
            self._exports.append((entry, platform))
        else:
            require_columns(table, self._options)
            self._tables.append(table)

    def labelled_tables(self) -> list[Table]:
        """The tables that have a column of labels. In a JSON file, only a field that the user names is one."""
        is_named = "label" in self._options.columns
        reads_json = is_named or self._is_in_memory
        tables = self._tables + [open_event_table(entry, self._options) for entry in self._events if reads_json]
        for table in tables if is_named else ():
            table.require("label")
        return [table for table in tables if table.has("label") and (reads_json or table.format is not JSON)]

    def read(self, report: ReadReport) -> Iterator[list[Event]]:
        for place, cause in self._unusable.items():
            report.add(place, cause)
        for entry in self._empty:
            log.warning("%s: the %s is empty", entry.place, entry.noun)
        # A file that looks empty is read anyway: it may be damaged, or have events after much white space.
        for entry in self._events + self._empty:
            yield from read_events(entry, report)
        for table in self._tables:
            yield from read_event_table(table, self._options, report)
        if self._exports:
            yield from read_exports(self._exports, report)


def _are_plain_events(records: list[dict[str, Any]]) -> bool:
    """Whether these records can be read by the strict rules for events, which are quicker than those for tables.

    They can if any errors are stray ones. They cannot if the tool that wrote them spells all times or parents in its
    own way.
    """
    parents = [record["parent"] for record in records if record.get("parent") is not None]
    has_float_parents = len(parents) > 1 and all(isinstance(parent, float) for parent in parents)
    has_our_times = any(event.time is not None for event in convert_events(records).events)
    return not records or (has_our_times and not has_float_parents)
