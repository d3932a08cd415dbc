"""The `Detector` interface, which built-in detectors and users' own both implement."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import Spec, parse_spec
from rumorwatch.models.attribution import MAX_LEFT_OUT, Attribution, Contributions
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.encoders.encoder import Encoder
from rumorwatch.models.encoders.plain_text import PlainText
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.manifest import Manifest
from rumorwatch.models.motifs import Motif
from rumorwatch.models.thresholds import OutOfFoldRecord
from rumorwatch.models.training_data import TrainingData

OpenEncoder = Callable[[str], Encoder]

KINDS: dict[str, type[Detector]] = {}
"""Every subclass of `Detector` that has been defined, by its kind."""


@dataclass(frozen=True)
class Saved:
    """The files and encoders that a model folder stores for a fitted detector."""

    files: dict[str, bytes]
    """The contents of each file, by a plain name such as `weights.safetensors`. The model's id is their digest."""
    encoders: list[Encoder | None] = field(default_factory=list)
    """The text encoders that the detector needs. The folder stores them too."""
    details: dict[str, Any] = field(default_factory=dict)
    """JSON that describes the training, for the manifest. It is not part of the id, so it must not affect scores."""


class Detector(ABC):
    """A method that learns to give class probabilities for a cascade, from what was known when a window closed.

    A subclass needs `fit` and `predict` to be evaluated, and also `save` and `load` to be kept in a model folder.
    Every other member has a default.
    """

    kind: ClassVar[str]
    """The name of the class in a model's manifest. It defaults to the class name in lower case."""
    reads_text: bool = False
    """Whether the graphs in the detector's evidence have texts and authors."""
    iterations: int = 2
    tag: str = "children"
    """`iterations` and `tag` choose the WL patterns that are counted, like `--iterations` and `--tag`."""
    fits_each_window_alone: bool = False
    """Whether each window is learned independently. An evaluation then fits only the windows that it tests."""
    is_thread_safe: bool = False
    """Whether several copies may be fitted at once. Such a detector must not use a global random generator."""
    hindsight: int = 0
    """The age in microseconds at which `fit` also wants to see each training cascade, if later than the last window."""
    options: frozenset[str] = frozenset()
    """The options of `train` and `evaluate` that this detector reads, beside those that apply to every detector."""
    fit_report: Any = None
    """What `fit` found out about the training, which `evaluate --json` lists under `trainings`."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls.kind = cls.__dict__.get("kind", cls.__name__.lower())
        if cls.kind in KINDS and KINDS[cls.kind].is_built_in():
            raise RumorwatchError(f"the kind {cls.kind!r} is a built-in detector's; give {cls.__name__} another `kind`")
        KINDS[cls.kind] = cls

    @abstractmethod
    def fit(self, data: TrainingData) -> None:
        """Learns from labelled cascades. It is always called on a fresh `clone`."""

    @abstractmethod
    def predict(self, evidence: Evidence, window: str) -> Array:
        """Returns a row of probabilities for each cascade, with a column for each class of the training data.

        A cascade's row must not depend on which other cascades are in `evidence`.
        """

    def explain(self, evidence: Evidence, window: str) -> Attribution | None:
        """Attributes the prediction for one cascade to its parts, or returns None if the detector cannot.

        By default, a detector that reads text predicts again with the text of each post left out in turn.
        """
        if not evidence.threads:
            return None
        posts = list(range(min(len(evidence.threads[0]), 1 + MAX_LEFT_OUT)))
        return Attribution(posts, np.vstack([self.predict(some, window) for some in evidence.without_texts(posts)]))

    def save(self) -> Saved | None:
        """Returns what `load` needs, or None if the detector can live in memory only."""
        return None

    @classmethod
    def load(cls, saved: Saved, manifest: Manifest) -> Self:
        """Rebuilds a fitted detector from what `save` returned.

        It must not unpickle anything, because a model folder may come from a stranger.
        """
        raise RumorwatchError(f"the detector {cls.kind} has `save` but no `load`")

    @classmethod
    def from_config(cls, config: TrainConfig, open_encoder: OpenEncoder) -> Self:
        """Makes the unfitted detector when a user names this class."""
        return cls()

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether the class is part of rumorwatch, so that its models open without a plugin."""
        return cls.__module__.startswith("rumorwatch.")

    @property
    def name(self) -> str:
        """The detector's name in tables and model ids."""
        return self.kind

    @property
    def spec(self) -> Spec:
        """The features that the engine must compute for this detector."""
        encoding = PlainText() if self.reads_text else None
        return parse_spec(self.iterations, self.tag)._replace(with_trees=True, encoding=encoding)

    def clone(self) -> Self:
        """Returns a copy that can be fitted without changing this one."""
        return copy.deepcopy(self)

    def check(self, data: TrainingData) -> None:  # noqa: B027
        """Raises a `RumorwatchError` if the detector cannot learn from this data. It is called before any long work."""

    def settings(self) -> dict[str, str | int]:
        """Returns the settings that an evaluation's report lists."""
        return {}

    def notes(self, data: TrainingData, fit_reports: Sequence[Any]) -> list[str]:
        """Returns warnings for the user about the fits to this data, given the `fit_report` of each fit."""
        return []

    def prior(self, window: str) -> Array | None:
        """Returns the class probabilities without any evidence, or None if they are the training class shares."""
        return None

    def contributions(self, evidence: Evidence, window: str) -> Contributions | None:
        """Returns what each source of evidence adds to the prior's logits, if the prediction is such a sum."""
        return None

    def variants(self) -> dict[str, Self]:
        """The detectors that `evaluate --ablation` compares, by name. They read the same evidence as this one."""
        return {"full": self}

    def out_of_fold(self) -> OutOfFoldRecord | None:
        """Returns predictions for the training cascades, each made without its story, or None if there are none.

        They set the threshold for `--alert-precision`.
        """
        return None

    def motifs(self, window: str) -> dict[str, Motif]:
        """Returns a description of each WL pattern that the detector uses in this window, by the pattern's name."""
        return {}


def checked_predict(detector: Detector, evidence: Evidence, window: str, classes: int) -> Array:
    """Calls `predict`, and refuses anything but probabilities, which would silently spoil scores and figures."""
    found = np.asarray(detector.predict(evidence, window), float)
    if found.shape != (len(evidence), classes):
        raise RumorwatchError(
            f"the detector {detector.name} must predict a row for each of {len(evidence)} cascades and a column "
            f"for each of {classes} classes, and gave the shape {found.shape}"
        )
    if not ((found >= 0).all() and (np.abs(found.sum(axis=1) - 1) < 1e-3).all()):
        raise RumorwatchError(
            f"the detector {detector.name} must predict probabilities, which sum to 1 for each cascade"
        )
    return found
