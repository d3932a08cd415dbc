"""Labelled cascades with their features in each window, computed once, by the engine that serves them."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rumorwatch.claims.stories import find_stories
from rumorwatch.engine.config import DEFAULT_CONFIG
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import CLASSES, Event
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Encoding, Thread
from rumorwatch.features.ragged import Counts
from rumorwatch.features.snapshot import Trees
from rumorwatch.features.tags import Spec
from rumorwatch.replay.embedded import fire_windows
from rumorwatch.sources.source import Source, Splits
from rumorwatch.windows import SECOND, Window

log = logging.getLogger("rumorwatch")


class Example(NamedTuple):
    root_time: int
    cascade: str
    source: int
    label: str
    group: str | None
    """As the source names it."""
    text: str


@dataclass(frozen=True)
class Examples:
    """In order of their roots' times, so that neither ids nor the order of events decide a fold or a model."""

    sources: list[str]
    splits: Splits
    windows: tuple[Window, ...]
    rows: list[Example]
    groups: Array
    """A number for each cascade's story."""
    counts: list[Counts]
    trees: list[Trees]
    """Like `counts`, one for each window, and last one for the `hindsight`, if that is longer."""
    threads: list[list[Thread]]
    """The same, but empty without an `encoding`."""
    encoding: Encoding | None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def name(self) -> str:
        return ", ".join(self.sources)

    @cached_property
    def classes(self) -> list[str]:
        present = {row.label for row in self.rows}
        return [name for name in CLASSES if name in present]

    @cached_property
    def targets(self) -> Array:
        return np.array(list(map(self.classes.index, (row.label for row in self.rows))), int)

    def take(self, rows: Array) -> "Examples":
        return replace(
            self,
            rows=[self.rows[row] for row in rows.tolist()],
            groups=self.groups[rows],
            counts=[counts.take(rows) for counts in self.counts],
            trees=[trees.take(rows) for trees in self.trees],
            threads=_taken(self.threads, rows),
        )

    def at_least(self, size: int, window: int) -> "Examples":
        """Those that have this many nodes within a window."""
        return self.take(np.flatnonzero(np.diff(self.trees[window].ends) >= size))

    def grouping_note(self) -> str | None:
        """What a split that keeps groups apart is worth, if the source's own groups do not settle it."""
        loose = [row for row in self.rows if row.group is None]
        if 2 * (blind := sum(not row.text for row in loose)) > len(self):
            return (
                f"{self.name} has no groups and no root text for {blind} of {len(self)} cascades, so one story may be "
                "on both sides and flatter the figures"
                + "; `evaluate --split time` is the safer test"
                * any(row.root_time for row in self.rows)
            )
        if len(loose) > blind:
            return (
                f"{self.name} has no groups for {len(loose)} of {len(self)} cascades, so near-duplicate root texts "
                f"are grouped, which gives {len(set(self.groups.tolist()))} groups in all; "
                "a retelling in other words is missed"
            )
        return None


def collect(sources: Sequence[Source], wanted: tuple[Window, ...], spec: Spec, hindsight: int = 0) -> Examples:
    """A tree that is in several sources counts once, with the first one's label, and joins their groups."""
    windows = (*wanted, Window("hindsight", hindsight)) if hindsight > wanted[-1].length else wanted
    if not sources:
        raise RumorwatchError("give at least one source")
    rows: list[Example] = []
    counts: list[list[Counts]] = [[] for _ in windows]
    trees: list[list[Trees]] = [[] for _ in windows]
    threads: list[list[Thread]] = [[] for _ in windows if spec.with_texts]
    for number, source in enumerate(sources):
        if not source.labels:
            raise RumorwatchError(f"{source.name}: no labels to train on; put labels.csv beside it, or give --labels")
        texts: dict[str, str] = {}
        before = len(rows)
        for fired in fire_windows(_noting_texts(source, texts), windows, spec, DEFAULT_CONFIG):
            assert fired.trees is not None
            at = {key: row for row, key in enumerate(zip(fired.cascades, fired.windows.tolist(), strict=True))}
            labelled = list(source.labels.keys() & fired.cascades)
            for cascade in labelled:
                root_time = int(fired.root_times[at[cascade, 0]])
                rows.append(Example(root_time, cascade, number, *source.labels[cascade], texts.get(cascade, "")))
            for window in range(len(windows)):
                chosen = np.array([at[cascade, window] for cascade in labelled], int)
                counts[window].append(fired.counts.take(chosen))
                trees[window].append(fired.trees.take(chosen))
                if fired.threads is not None:
                    threads[window] += map(fired.threads.__getitem__, chosen.tolist())
        if missing := len(source.labels) - (len(rows) - before):
            log.warning("%s: labelled cascades with no root event: %d", source.name, missing)
    if not rows:
        raise RumorwatchError("training needs cascades of at least two classes, and no label matches a cascade")

    copies = list(_shared_trees(rows))
    dropped = {copy for _, copy in copies}
    order = np.array(sorted(set(range(len(rows))) - dropped, key=lambda row: rows[row][:3]))
    if dropped:
        log.info("trees that are in more than one source, and count once: %d", len(dropped))
    stories = find_stories([row.group for row in rows], [row.text for row in rows], copies)
    _, first, story = np.unique(stories[order], return_index=True, return_inverse=True)
    return Examples(
        sources=[source.name for source in sources],
        splits={name: folds for source in sources for name, folds in source.splits.items()},
        windows=wanted,
        rows=[rows[row] for row in order.tolist()],
        groups=first[story],
        counts=[Counts.join(parts).take(order) for parts in counts],
        trees=[Trees.join(parts).take(order) for parts in trees],
        threads=_taken(threads, order),
        encoding=spec.encoding,
    )


def _taken(by_window: list[list[Thread]], rows: Array) -> list[list[Thread]]:
    return [list(map(threads.__getitem__, rows.tolist())) for threads in by_window]


def _noting_texts(source: Source, texts: dict[str, str]) -> Source:
    """Notes the text of each labelled root as it is read, unless all have groups."""

    def read() -> Iterator[list[Event]]:
        for events in source.read():
            for root in [event for event in events if event.kind == "post" and event.text]:
                if (cascade := str(root.cascade)) in source.labels:
                    texts[cascade] = max(texts.get(cascade, ""), root.text or "")  # the same copy in any order
            yield events

    return source if all(label.group for label in source.labels.values()) else replace(source, read=read)


def _shared_trees(rows: list[Example]) -> Iterator[tuple[int, int]]:
    """Two sets may share merely an id. A shared tree has the same time too, which one may give only to the second."""
    by_id: defaultdict[str, list[int]] = defaultdict(list)
    for number, row in enumerate(rows):
        same = [other for other in by_id[row.cascade] if abs(rows[other].root_time - row.root_time) < SECOND]
        if same:
            yield same[0], number
        else:
            by_id[row.cascade].append(number)
