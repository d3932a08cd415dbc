"""The labelled cascades that a detector learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.learners.training_matrix import TrainingMatrix
from rumorwatch.models.parallel import in_parallel


@dataclass(frozen=True)
class TrainingData:
    """Labelled cascades in order of their roots' times. In an evaluation they are one fold's training part."""

    windows: dict[str, Evidence]
    """The cascades as they stood at the end of each window, by the window's name, shortest first."""
    targets: Array
    """Each cascade's class, as a position in `classes`."""
    classes: list[str]
    """The classes that occur. `predict` gives a column for each."""
    groups: Array
    """A number for each cascade's story. A detector that validates itself should keep each group on one side."""
    data_sets: Array
    """The data set that each cascade came from, as a position in `data_set_names`."""
    data_set_names: list[str]
    seed: int = 0
    """The seed for everything random in `fit`."""
    split: str = "event"
    """How the test cascades are chosen, as in `evaluate --split`, so that inner folds can be made alike."""
    focus: str | None = None
    """The class whose F1 training should maximise. With None, it should minimise the log loss."""
    hindsight: Evidence | None = None
    """The cascades at the detector's `hindsight`, if that is later than the last window."""
    is_final: bool = True
    """Whether the fitted detector is to be served. One that is only evaluated needs nothing for `explain`."""

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def name(self) -> str:
        """The names of the data sets, for messages."""
        return ", ".join(self.data_set_names)

    @property
    def last_window(self) -> Evidence:
        return next(reversed(self.windows.values()))

    def take(self, rows: Array) -> TrainingData:
        """Selects some cascades, and drops the classes that none of them has."""
        present, targets = np.unique(self.targets[rows], return_inverse=True)
        return replace(
            self,
            windows={name: evidence.take(rows) for name, evidence in self.windows.items()},
            targets=targets,
            classes=[self.classes[number] for number in present],
            groups=self.groups[rows],
            data_sets=self.data_sets[rows],
            hindsight=None if self.hindsight is None else self.hindsight.take(rows),
        )

    def training_matrix(self, columns: csr_matrix, patterns: int) -> TrainingMatrix:
        """Pairs a row of features for each cascade with its target. The first `patterns` columns count patterns."""
        focus = self.classes.index(self.focus) if self.focus in self.classes else None
        return TrainingMatrix(columns, patterns, self.targets, self.groups, len(self.classes), focus, self.seed)

    def map[A, R](self, work: Callable[[A], R], items: Sequence[A]) -> list[R]:
        """Runs independent parts of a fit on all cores.

        In an evaluation they run in turn, because the folds already use the cores.
        """
        return in_parallel("training", work, items) if self.is_final else list(map(work, items))
