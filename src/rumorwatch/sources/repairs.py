"""The repairs, one rule each, for every source.

A stream needs the first four too, so the engine makes them as it builds trees. This module reads off
what the engine did, for `convert` to write and for `inspect` to count.

    repeat            The earliest copy of an id counts. The parent, then the content, breaks a tie.
    before its root   The event takes its root's time.
    parent missing    The event hangs on the root.
    cycle             Each event on it hangs on the root.
    several parents   The event takes the nearest in time, by preference one that is not later than it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.audit import Audit, audit
from rumorwatch.features.batch import DELETE, text_of
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.layout import NONE
from rumorwatch.features.ragged import PackedLines
from rumorwatch.sources.read_report import ReadReport

_decode = msgspec.json.Decoder(Event).decode

Edge = tuple[Any, float, Any, float]
"""A parent, the parent's time, a child and the child's time."""


@dataclass(frozen=True)
class Repairs:
    """The repairs of a batch of events. Each array has one entry for each event."""

    trees: Audit
    is_repeat: Array
    is_early: Array
    is_rootless: Array
    times: Array

    def by_rule(self) -> dict[str, Array]:
        """For each rule, a mask of the events that it applies to."""
        return {
            "repeats": self.is_repeat,
            "times before the root": self.is_early,
            "orphans": self.trees.lacks_parent & ~self.is_repeat,
            "on cycles": self.trees.is_on_cycle & ~self.is_repeat,
        }

    def counts(self) -> Counter[str]:
        return Counter({rule: int(applies.sum()) for rule, applies in self.by_rule().items()})


def find_repairs(rows: Array, contents: PackedLines | None = None, with_shapes: bool = False) -> Repairs:
    """Finds the repairs of `rows`, which must be whole cascades. `contents` has their JSON.

    Some copies of an event differ only in their JSON. Of those, the one whose text a model would read is kept. If that
    leaves a tie, the longest is kept.
    """
    trees = audit(rows, with_shapes)
    is_node = rows["kind"] != DELETE
    is_repeat = is_node & (trees.node == NONE)
    matched = np.flatnonzero(trees.node != NONE)
    tied = matched[np.bincount(trees.node[matched])[trees.node[matched]] > 1]
    if contents:
        copies = contents.take(tied).split()
        texts = [text_of(_decode(copy)) for copy in copies]
        digests = keys_of(texts).tolist()
        ranks = [
            (-len(text), -digest, -len(copy), copy) for text, digest, copy in zip(texts, digests, copies, strict=True)
        ]
        tied = tied[sorted(range(len(tied)), key=ranks.__getitem__)]
    is_repeat[tied] = True
    is_repeat[tied[np.unique(trees.node[tied], return_index=True)[1]]] = False

    is_early = trees.has_root & ~is_repeat & (rows["time"] < trees.root_time)
    is_rootless = is_node & ~is_repeat & ~trees.has_root
    return Repairs(trees, is_repeat, is_early, is_rootless, np.where(is_early, trees.root_time, rows["time"]))


def one_parent_each(edges: Sequence[Edge], report: ReadReport) -> list[Any]:
    """Chooses one parent among the edges that have the same child and time, and returns it for each edge.

    If two parents are equally near in time, the lower id wins.
    """
    best: dict[tuple[Any, float], tuple[bool, bool, float, Any]] = {}
    contested = set()
    for parent, parent_time, child, time in edges:
        choice = (parent == child, parent_time > time, abs(time - parent_time), parent)
        if (earlier := best.setdefault((child, time), choice)) is not choice:
            best[child, time] = min(earlier, choice)
            if earlier[-1] != parent:
                contested.add((child, time))
    if contested:
        report.inferred["parents, chosen among several"] += len(contested)
    return [best[child, time][-1] for _, _, child, time in edges]
