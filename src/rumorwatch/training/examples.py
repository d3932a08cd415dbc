"""Labelled cascades with their evidence in each window, from which training and evaluation both start."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rumorwatch.events import CLASSES
from rumorwatch.features.compiled import Array
from rumorwatch.features.snapshot import Trees
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.training_data import TrainingData
from rumorwatch.sources.source import Splits
from rumorwatch.windows import Window


class Example(NamedTuple):
    """One labelled cascade. `source` is a position in `Examples.sources`."""

    root_time: int
    cascade: str
    source: int
    label: str
    group: str | None
    """The cascade's group as the source names it, if it does."""
    text: str


@dataclass(frozen=True)
class Examples:
    """Labelled cascades, with the evidence that one detector reads.

    They are in order of their roots' times, so that neither ids nor the order of events decide a fold or a model.
    """

    sources: list[str]
    splits: Splits
    windows: tuple[Window, ...]
    rows: list[Example]
    groups: Array
    """A number for each cascade's story."""
    evidence: list[Evidence]
    """The cascades in each window."""
    hindsight: Evidence | None
    """The cascades at the detector's hindsight, if that is later than the last window."""
    by_posts: dict[int, Evidence]
    """By a number of posts, the cascades as they stood when they reached it."""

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

    def take(self, rows: Array) -> Examples:
        return replace(
            self,
            rows=[self.rows[row] for row in rows.tolist()],
            groups=self.groups[rows],
            evidence=[evidence.take(rows) for evidence in self.evidence],
            hindsight=None if self.hindsight is None else self.hindsight.take(rows),
            by_posts={count: evidence.take(rows) for count, evidence in self.by_posts.items()},
        )

    def trees(self, window: int) -> Trees:
        trees = self.evidence[window].trees
        assert trees is not None
        return trees

    def at_least(self, size: int, window: int) -> Examples:
        """Selects the cascades that have this many nodes within a window."""
        is_large = np.diff(self.trees(window).ends) >= size
        return self if is_large.all() else self.take(np.flatnonzero(is_large))

    def at_post_counts(self, with_hindsight: bool) -> Examples:
        """Returns the same cascades with a window for each number of posts, in place of the windows of time."""
        windows = tuple(Window(f"{count} post{'s' * (count > 1)}", self.windows[-1].length) for count in self.by_posts)
        hindsight = (self.hindsight or self.evidence[-1]) if with_hindsight else None
        return replace(self, windows=windows, evidence=list(self.by_posts.values()), hindsight=hindsight, by_posts={})

    def training_data(self, seed: int) -> TrainingData:
        windows = {window.name: evidence for window, evidence in zip(self.windows, self.evidence, strict=True)}
        data_sets = np.array([row.source for row in self.rows], int)
        return TrainingData(
            windows, self.targets, self.classes, self.groups, data_sets, self.sources, seed, hindsight=self.hindsight
        )

    def grouping_note(self) -> str | None:
        """Returns a warning if the sources lack groups, so that a split by group may still divide a story."""
        ungrouped = [row for row in self.rows if row.group is None]
        if 2 * (textless := sum(not row.text for row in ungrouped)) > len(self):
            return (
                f"{self.name} has no groups and no root text for {textless} of {len(self)} cascades, so one story "
                "may be on both sides and flatter the figures"
                + "; `evaluate --split time` is the safer test"
                * any(row.root_time for row in self.rows)
            )
        if len(ungrouped) > textless:
            return (
                f"{self.name} has no groups for {len(ungrouped)} of {len(self)} cascades, so near-duplicate root texts "
                f"are grouped, which gives {len(set(self.groups.tolist()))} groups in all; "
                "a retelling in other words is missed"
            )
        return None
