"""The reply texts of Twitter16 (Chang, Song, Chen and Shuai, EMNLP 2023). They have no times."""

from collections import defaultdict
from collections.abc import Iterator

from rumorwatch.events import Event
from rumorwatch.platforms.snowflake import posted_ms
from rumorwatch.sources.datasets.base import DataSet, FoundFiles
from rumorwatch.sources.datasets.twitter15_events import with_events
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.source import Splits
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.ids import NULLS, rounding_error
from rumorwatch.sources.tables.table import Table, open_table

COLUMNS = ("source_id", "tweet_id", "parent_idx", "self_idx", "text", "veracity")


def _table(entry: Entry) -> Table:
    return open_table(entry, {name: [name] for name in COLUMNS})


def _events(found: FoundFiles, report: ReadReport) -> Iterator[list[Event]]:
    for file in found.entries:
        threads = defaultdict(list)
        for place, (cascade, *cells) in _table(file).rows(COLUMNS[:5], report):
            try:
                threads[cascade, posted_ms(cascade)].append(cells)
            except ValueError as error:
                report.add(place, rounding_error("source_id", cascade) or str(error))
        for (cascade, start_ms), posts in threads.items():
            ids = {number: cascade if above in NULLS else tweet for tweet, above, number, _ in posts}
            yield [
                Event(cascade=cascade, id=cascade, kind="post", time=start_ms / 1000, text=text or None)
                if above in NULLS
                else Event(
                    cascade=cascade, id=tweet, parent=ids.get(above, above), kind="reply", time=None, text=text or None
                )
                for tweet, above, _, text in posts
            ]


def _labels(found: FoundFiles, report: ReadReport) -> tuple[list[LabelRow], Splits]:
    sets = []
    for file in found.entries:
        rows = _table(file).rows(["source_id", "parent_idx", "veracity"], None)
        sets.append((file.parent, [(at, cascade, name, "") for at, (cascade, above, name) in rows if above in NULLS]))
    return with_events(sets, found.groups, report)


TWITTER16_REPLIES = DataSet("Twitter16 reply texts", lambda entry: _table(entry).has(*COLUMNS), _events, _labels)
