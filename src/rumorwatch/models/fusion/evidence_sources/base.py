"""What a source of evidence is: it turns cascades into matrices, and names the linear learners that read them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.linear_learners import Labels


class TrainingWindows(NamedTuple):
    """The training cascades, from which a source fits its features."""

    evidence: list[Evidence]
    """For each window, and last for the hindsight."""
    encoder_widths: Sequence[int]
    shareable: bool

    @property
    def first_and_last(self) -> tuple[int, ...]:
        """The windows to learn from where evidence grows with time. The last one knows the most."""
        return tuple(sorted({0, len(self.evidence) - 1}))


class LinearLearner(NamedTuple):
    """A base learner that is yet to be fitted. It serves all windows."""

    name: str
    """Unique among the learners of all sources."""
    features: msgspec.Struct
    """The vocabulary or the like, which is stored with the model. Several learners may share one."""
    fit: Callable[[csr_matrix, Labels], Array]
    """Returns a row of logits for each column of the matrix."""
    learns_from: tuple[int, ...]
    """Positions in `TrainingWindows.evidence`."""


class EvidenceSource(NamedTuple):
    name: str
    """What explanations and alerts call it."""
    learners: Callable[[TrainingWindows], Iterator[LinearLearner]]
    transform: Callable[[Any, Evidence], csr_matrix]
    """From a learner's `features` and some cascades to a row for each, all zeros where one lacks the evidence."""
    feature_types: tuple[type[msgspec.Struct], ...]
    """The types of its learners' `features`. Each needs a `tag`, by which it is read back."""
    reads_text: bool
