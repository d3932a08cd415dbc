"""The cascades of Vosoughi, Roy and Aral (Science, 2018): one CSV, with a row for each tweet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.rejections import Rejections
from rumorwatch.sources.datasets.base import DataSet, FoundFiles
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.event_tables import read_event_table
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.source import Splits
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.base import RawTable, RowBatch
from rumorwatch.sources.tables.csv_rows import CSV
from rumorwatch.sources.tables.ids import NULLS, as_text
from rumorwatch.sources.tables.table import Table, open_table

# The other columns are not read: they tell what happened later, or which rumor it is.
COLUMNS = {
    "cascade": "cascade_id",
    "id": "tid",
    "parent": "parent_tid",
    "time": "tweet_date",
    "followers": "user_followers",
    "followees": "user_followees",
    "label": "veracity",
    "group": "rumor_id",
}
NO_PARENT = ("-1", "-1.0")


def _table(entry: Entry) -> Table:
    return open_table(entry, {ours: [theirs] for ours, theirs in COLUMNS.items()})


def _roots(table: Table) -> Iterator[tuple[str, list[str]]]:
    """Yields each root's place, with its cascade number, tweet id, label and rumor id."""
    for numbers, (parents, *columns) in table.batches(["parent", "cascade", "id", "label", "group"], None):
        for row, parent in enumerate(parents):
            if as_text(parent) in NO_PARENT:
                yield f"{table.place}:{numbers[row]}", [as_text(column[row]) for column in columns]


def _events(found: FoundFiles, report: ReadReport) -> Iterator[list[Event]]:
    tables = list(map(_table, found.entries))
    # A cascade is named after its root's `tid`, which `cascade_root_tid` does not always repeat.
    roots = {number: tweet for table in tables for _, (number, tweet, _, _) in _roots(table)}
    options = replace(found.options, zone=found.options.zone or UTC)
    for table in tables:
        yield from read_event_table(_as_events(table, roots), options, report)


def _as_events(table: Table, roots: dict[str, str]) -> Table:
    """Presents the table as one of events. `roots` maps each cascade's number to the id of its root."""
    fields = ["cascade", "id", "parent", "time", "followers", "followees"]

    def read(wanted: Sequence[str], rejections: Rejections | None) -> Iterator[RowBatch]:
        for numbers, columns in table.batches(fields, rejections):
            cells = dict(zip(fields, columns, strict=True))
            parents = [None if (tweet := as_text(cell)) in NO_PARENT else tweet for cell in cells["parent"]]
            cells["cascade"] = [roots.get(as_text(number)) or f"cascade-{number}" for number in cells["cascade"]]
            cells["parent"], cells["kind"] = parents, ["post" if tweet is None else "retweet" for tweet in parents]
            yield RowBatch(numbers, [cells[name] for name in wanted])

    return Table(table.place, CSV, RawTable(table.raw.header, read), {name: name for name in [*fields, "kind"]})


def _labels(found: FoundFiles, report: ReadReport) -> tuple[list[LabelRow], Splits]:
    for table in map(_table, found.entries):
        if missing := [COLUMNS[name] for name in ("cascade", "time", "label", "group") if not table.has(name)]:
            raise RumorwatchError(f"{table.place}: looks like the Vosoughi CSV, but has no column `{missing[0]}`")
    roots = (root for file in found.entries for root in _roots(_table(file)))
    return [(place, tweet, name, "" if rumor in NULLS else rumor) for place, (_, tweet, name, rumor) in roots], {}


VOSOUGHI = DataSet("Vosoughi CSV", lambda entry: _table(entry).has("id", "parent"), _events, _labels)
