"""Twitter15 and Twitter16 (Ma, Gao and Wong, ACL 2017), in the layout of rumdetect2017.zip."""

import re
from collections.abc import Iterator

from rumorwatch.events import Event
from rumorwatch.platforms.snowflake import posted_ms
from rumorwatch.sources.datasets.base import DataSet, FoundFiles, read_lines
from rumorwatch.sources.datasets.twitter15_events import with_events
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.repairs import Edge, one_parent_each
from rumorwatch.sources.source import Splits
from rumorwatch.sources.storage.entries import Entry

_NODE = r"""\[\s*['"](\w+)['"]\s*,\s*['"](\w+)['"]\s*,\s*['"](-?\d{1,8}(?:\.\d*)?)['"]\s*\]"""
_EDGE = re.compile(rf"{_NODE}\s*->\s*{_NODE}", re.ASCII)
_TREE = re.compile(r"[0-9]{1,19}\.txt")


def _matches(entry: Entry) -> bool:
    return entry.name == "tree" and any(name.endswith(".txt") for name in entry.children)


def _events(found: FoundFiles, report: ReadReport) -> Iterator[list[Event]]:
    texts: dict[str, str] = {}
    trees: dict[str, Entry] = {}
    for folder in found.entries:
        lines = read_lines(folder.parent.find("source_tweets.txt"), report)
        texts.update(line.partition("\t")[::2] for _, line in lines)
        for name, tree in folder.children.items():
            if name in trees:
                report.skipped["lines of a tree that is in both sets"] += len(list(read_lines(trees[name], report)))
            if name.endswith(".txt"):
                trees[name] = tree
    for name, tree in trees.items():
        if _TREE.fullmatch(name):
            yield _read_tree(tree, name.removesuffix(".txt"), texts, report)
        else:
            report.add(tree.place, "the file is not named after a tweet id")


def _read_tree(tree: Entry, cascade: str, texts: dict[str, str], report: ReadReport) -> list[Event]:
    """A node is a pair of a user and a tweet, because retweets repeat the id of the tweet that they spread."""
    roots: list[tuple[str, str]] = []
    edges: list[Edge] = []
    rejected = report.count
    for number, line in read_lines(tree, report):
        if not (edge := _EDGE.fullmatch(line)):
            report.add(f"{tree.place}:{number}", "not an edge like ['user', 'tweet', '0.0']->['user', 'tweet', '1.5']")
        elif edge[1] == "ROOT":
            roots.append((edge[4], edge[5]))
        else:
            edges.append((edge.group(1, 2), float(edge[3]), edge.group(4, 5), float(edge[6])))
    if not roots:
        if edges or report.count == rejected:
            report.add(tree.place, "the tree has no ROOT line")
        return []

    root = roots[0]
    below = [edge for edge in edges if edge[2] != root]
    if spare := len(roots) - 1 + len(edges) - len(below):
        report.skipped["lines that name the root again"] += spare
    # Delays count from the labelled tweet, even where the ROOT line names an earlier one of its thread.
    start_ms = posted_ms(cascade)
    text = texts.get(cascade)
    events = [Event(cascade=cascade, id=cascade, kind="post", time=start_ms / 1000, author=root[0], text=text)]
    for (_, _, (user, tweet), delay), above in zip(below, one_parent_each(below, report), strict=True):
        events.append(
            Event(
                cascade=cascade,
                id=f"{tweet}-{user}",
                parent=cascade if above == root else f"{above[1]}-{above[0]}",
                kind="retweet" if tweet in (cascade, root[1]) else "reply",
                time=(start_ms + round(delay * 60_000)) / 1000,
                author=user,
            )
        )
    return events


def _labels(found: FoundFiles, report: ReadReport) -> tuple[list[LabelRow], Splits]:
    sets = []
    for folder in found.entries:
        file = folder.parent.find("label.txt")
        lines = ((number, *line.partition(":")[::2]) for number, line in read_lines(file, report))
        rows = [(f"{file and file.place}:{number}", tweet.strip(), name.strip(), "") for number, name, tweet in lines]
        sets.append((folder.parent, rows))
    return with_events(sets, found.groups, report)


TWITTER15 = DataSet("Twitter15/16", _matches, _events, _labels)
