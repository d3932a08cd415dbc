"""FakeNewsNet's propagation networks (Shu, Mahudeswaran, Wang and Liu, ICWSM 2020)."""

import re
from collections.abc import Iterator

import msgspec

from rumorwatch.events import Event, Kind
from rumorwatch.platforms.snowflake import has_time, posted_ms
from rumorwatch.sources.datasets.base import DataSet, FoundFiles, read_json
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.source import Splits
from rumorwatch.sources.storage.entries import Entry

# A tweet about the news item is read as a quote of it, because only a root can be a post.
KINDS: dict[int | None, Kind] = {2: "quote", 3: "retweet", 4: "reply"}
_FOLDER = re.compile(r"(?:politifact|gossipcop)_(fake|real)")
_FILE = re.compile(r"(politifact|gossipcop)-?\d+\.json")


class Node(msgspec.Struct, gc=False):
    """The news item or one tweet. Its bot score and sentiment were computed later, and are not read."""

    type: int | None = None
    tweet_id: int | str | None = None
    time: float | None = None
    user: int | str | None = None
    children: list[Node] = []


def _matches(entry: Entry) -> bool:
    is_json = not entry.is_folder and entry.name.endswith(".json")
    return is_json and bool(_FILE.fullmatch(entry.name) or _FOLDER.fullmatch(entry.parent.name))


def _events(found: FoundFiles, report: ReadReport) -> Iterator[list[Event]]:
    for file, cascade, _, _ in _graphs(found):
        if news := read_json(file, Node, report):
            yield _read_graph(file, cascade, news, report)


def _graphs(found: FoundFiles) -> Iterator[tuple[Entry, str, str, str]]:
    """Yields each file with its cascade, label and group.

    An item that is published both as fake and as real becomes two cascades. They share a group, so that no split parts
    them.
    """
    labels = {file: (named[1] if (named := _FOLDER.fullmatch(file.parent.name)) else "") for file in found.entries}
    fake, real = ({file.name for file in labels if labels[file] == label} for label in ("fake", "real"))
    for file, label in labels.items():
        item = file.name.removesuffix(".json")
        is_both = file.name in fake and file.name in real
        yield file, f"{item}-real" if is_both and label == "real" else item, label, item if is_both else ""


def _read_graph(file: Entry, cascade: str, news: Node, report: ReadReport) -> list[Event]:
    events, times = [], []
    waiting = [(cascade, node) for node in news.children]
    for parent, node in waiting:
        own = str(node.tweet_id)
        waiting += [(own, child) for child in node.children]
        kind = KINDS.get(node.type)
        if not kind or node.tweet_id is None or (node.time is None and kind != "reply"):
            report.add(f"{file.place}: tweet {own}", "it lacks its `tweet_id`, its `time`, or a `type` from 2 to 4")
            continue
        if kind == "retweet" and has_time(own):
            # The set's retweet times are seven hours late. The time from the id is cut to whole seconds, like all other
            # times of the set.
            node.time = posted_ms(own) // 1000
            report.inferred["times of retweets, from their ids"] += 1
        author = None if node.user is None else str(node.user)
        events.append(Event(cascade=cascade, id=own, parent=parent, kind=kind, time=node.time, author=author))
        if node.time is not None:
            times.append(node.time)
    if not times:
        report.add(file.place, "no post of the news item has a time, so it has none either")
        return events
    report.inferred["times of news items, from their earliest post"] += 1
    return [Event(cascade=cascade, id=cascade, kind="post", time=min(times)), *events]


def _labels(found: FoundFiles, report: ReadReport) -> tuple[list[LabelRow], Splits]:
    rows = [(file.place, cascade, label, group) for file, cascade, label, group in _graphs(found)]
    if both := sorted({group for *_, group in rows if group}):
        report.notes.append(f"{found.top.place}: published as both fake and real, and read as both: {', '.join(both)}")
    return rows, {}


FAKENEWSNET = DataSet("FakeNewsNet", _matches, _events, _labels)
