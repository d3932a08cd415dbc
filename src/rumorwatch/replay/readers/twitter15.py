"""Twitter15 and Twitter16 (Ma, Gao and Wong, ACL 2017), in the layout of rumdetect2017.zip."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.replay.readers.labels import collect_labels, read_text
from rumorwatch.replay.source import Label, Source

log = logging.getLogger("rumorwatch")

SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
EVENTS_AT_A_TIME = 8192
# Where the event files are, from a set's folder or from one a little above it.
GROUP_FOLDERS = (".", "resource", "Rumor_RvNN/resource", "twitter15_16_events/Rumor_RvNN/resource")

_NODE = r"""\[\s*['"](\w+)['"]\s*,\s*['"](\w+)['"]\s*,\s*['"](-?\d{1,8}(?:\.\d*)?)['"]\s*\]"""
_EDGE = re.compile(rf"\s*{_NODE}\s*->\s*{_NODE}\s*", re.ASCII)

Node = tuple[str, str]
"""A user and a tweet: retweets repeat the id of the tweet that they spread."""


def find_sets(folder: Path) -> list[Path]:
    """The folder itself, or the sets in it as the publisher's archive unpacks."""
    for pattern in ("tree", "*/tree", "rumor_detection_acl2017/*/tree"):
        if found := sorted(trees.parent for trees in folder.glob(pattern) if trees.is_dir()):
            return found
    return []


def read_trees(folder: Path, rejections: Rejections) -> Source:
    sets = find_sets(folder)
    # A tree that is in both sets is the same tree, and is read once.
    trees = {path.stem: path for one in sets for path in sorted(one.glob("tree/[!.]*.txt"))}
    texts: dict[str, str] = {}
    for one in sets:
        for _, line in _lines(one / "source_tweets.txt"):
            tweet, _, texts[tweet] = line.partition("\t")

    def read() -> Iterator[list[Event]]:
        progress = Progress(f"reading {folder}", len(trees))
        events: list[Event] = []
        for cascade, path in trees.items():
            events += _read_tree(path, texts.get(cascade), rejections)
            progress.advance()
            if len(events) >= EVENTS_AT_A_TIME:
                yield events
                events = []
        yield events

    return Source(folder.resolve().name, {}, read)


def read_tree_labels(folder: Path, group_file: Path | None, rejections: Rejections) -> dict[str, Label]:
    groups: dict[str, str] = {}
    rows = []
    for one in find_sets(folder):
        lines = [(place, *line.partition(":")[::2]) for place, line in _lines(one / "label.txt")]
        rows += [(place, tweet.strip(), label.strip()) for place, label, tweet in lines]
        groups = _read_groups(one, group_file, {tweet.strip() for _, _, tweet in lines}) | groups
    if group_file and not groups:
        raise RumorwatchError(f"{group_file}: no row has an event in column 2 and a tree of {folder} in column 3")
    return collect_labels(((*row, groups.get(row[1], "")) for row in rows), rejections)


def _lines(path: Path) -> list[tuple[str, str]]:
    lines = read_text(path).split("\n") if path.exists() else []
    return [(f"{path}:{number}", line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def _read_groups(folder: Path, named: Path | None, cascades: set[str]) -> dict[str, str]:
    """The events from the named file, or from the `*_label_All.txt` nearby that knows most of the trees."""
    above = [folder.resolve(), *folder.resolve().parents[:3]]
    nearby = (path for top in above for below in GROUP_FOLDERS for path in (top / below).glob("*_label_All.txt"))
    best: dict[str, str] = {}
    for path in [named] if named else nearby:
        rows = (line.split("\t") for line in read_text(path).split("\n"))
        groups = {row[2].strip(): row[1].strip() for row in rows if len(row) > 2 and row[2].strip() in cascades}
        if len(groups) > len(best):
            best, chosen = groups, path
    if best:
        log.info("%s: the events of %d of %d trees are from %s", folder.name, len(best), len(cascades), chosen)
    return best


def _read_tree(path: Path, text: str | None, rejections: Rejections) -> list[Event]:
    cascade = path.stem
    if not re.fullmatch(r"[0-9]{1,19}", cascade):
        rejections.add(str(path), "the file is not named after a tweet id")
        return []

    root: Node | None = None
    # For each node, its best line so far: see docs/data.md for the order of preference.
    best: dict[Node, tuple[float, bool, bool, float, Node]] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        if not (edge := _EDGE.fullmatch(line)):
            if line.strip():
                rejections.add(
                    f"{path}:{number}", "not an edge like ['user', 'tweet', '0.0']->['user', 'tweet', '1.5']"
                )
            continue
        parent, node = edge.group(1, 2), edge.group(4, 5)
        if parent[0] == "ROOT":
            root = root or node  # type: ignore[assignment]
            continue
        parent_delay, delay = float(edge[3]), float(edge[6])
        choice = (delay, parent == node, parent_delay > delay, abs(delay - parent_delay), parent)
        if node not in best or choice < best[node]:
            best[node] = choice  # type: ignore[index,assignment]
    if root is None:
        rejections.add(str(path), "the tree has no ROOT line")
        return []

    # Delays count from the labelled tweet, even where the ROOT line names an earlier one of its thread.
    start_ms = (int(cascade) >> 22) + SNOWFLAKE_EPOCH_MS
    events = [Event(cascade=cascade, id=cascade, kind="post", time=start_ms / 1000, author=root[0], text=text)]
    best.pop(root, None)
    for (user, tweet), (delay, _, _, _, above) in best.items():
        events.append(
            Event(
                cascade=cascade,
                id=f"{tweet}-{user}",
                parent=cascade if above == root else f"{above[1]}-{above[0]}",
                kind="retweet" if tweet in (cascade, root[1]) else "reply",
                time=(start_ms + round(max(delay, 0) * 60_000)) / 1000,
                author=user,
            )
        )
    return events
