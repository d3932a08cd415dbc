"""The interface of a source of evidence. It turns cascades into matrices, and names the learners that read them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.features.sparse import Matrix
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.linear_learners import Labels


class TrainingWindows(NamedTuple):
    """The training cascades, from which a source fits its features."""

    evidence: list[Evidence]
    """The cascades in each window, and last at the detector's hindsight, if there is one."""
    encoder_widths: Sequence[int]
    shareable: bool

    @property
    def first_and_last(self) -> tuple[int, ...]:
        """The positions of the first and the last window, from which to learn evidence that grows with time."""
        return tuple(sorted({0, len(self.evidence) - 1}))


class LinearLearner(NamedTuple):
    """A base learner that is yet to be fitted. It serves all windows."""

    name: str
    """A name that is unique among the learners of all sources."""
    features: msgspec.Struct
    """The fitted vocabulary or the like, which is stored with the model. Several learners may share one."""
    fit: Callable[[csr_matrix, Labels], Array]
    """Returns a row of logits for each column of the matrix."""
    learns_from: tuple[int, ...]
    """The windows that it is trained on, as positions in `TrainingWindows.evidence`."""


class EvidenceSource(NamedTuple):
    name: str
    """The source's name in explanations and alerts."""
    learners: Callable[[TrainingWindows], Iterator[LinearLearner]]
    transform: Callable[[Any, Evidence], Matrix]
    """Given a learner's `features` and some cascades, returns a row for each. It is zero if one lacks the evidence."""
    feature_types: tuple[type[msgspec.Struct], ...]
    """The types of its learners' `features`. Each needs a `tag`, by which it is read back."""
    reads_text: bool
