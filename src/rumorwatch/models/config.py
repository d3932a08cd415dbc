"""The detectors by name, and all else that decides how one is trained."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.attributes import ATTRIBUTES, PAPER_ATTRIBUTES
from rumorwatch.features.tags import FOLLOWEES, Spec, parse_spec
from rumorwatch.models.semantic.settings import PRESETS, VARIANTS, Settings
from rumorwatch.windows import UNITS


class Detector(NamedTuple):
    learner: Literal["boosted", "linear", "threshold", "prior", "semantic", "fused"]
    tag: str | None = None
    """Its default tag, if it uses WL patterns."""
    attributes: tuple[str, ...] = ()


DEFAULT_DETECTOR = "fused"
DETECTORS = {
    "fused": Detector("fused", "children+kind+delay"),
    "wl": Detector("boosted", "children"),
    "wl-linear": Detector("linear", "children"),
    "wl-followees": Detector("boosted", "followees"),
    "wl-linear-followees": Detector("linear", "followees"),
    "shape": Detector("boosted", "children+kind+delay", ATTRIBUTES),
    "attributes": Detector("boosted", None, PAPER_ATTRIBUTES),
    "attributes-linear": Detector("linear", None, PAPER_ATTRIBUTES),
    "no-information": Detector("prior"),
    "semantic": Detector("semantic"),
}
PAPER_NAMES = {
    "wl-nonlin-c": "wl",
    "wl-lin-c": "wl-linear",
    "wl-nonlin-g": "wl-followees",
    "wl-lin-g": "wl-linear-followees",
    "features-nonlin": "attributes",
    "features-lin": "attributes-linear",
}


def find_detector(name: str) -> Detector:
    family, _, attribute = name.lower().partition(":")
    if family == "attribute":
        if attribute not in ATTRIBUTES:
            raise RumorwatchError(f"the attribute {attribute!r} is not one of {', '.join(ATTRIBUTES)}")
        return Detector("threshold", None, (attribute,))
    if not (found := DETECTORS.get(PAPER_NAMES.get(name.lower(), name.lower()))):
        raise RumorwatchError(f"the detector {name!r} is not one of {', '.join(DETECTORS)}, or attribute:NAME")
    return found


class TrainOptions(TypedDict, total=False):
    detector: str
    iterations: int
    tag: str | None
    neighbours: str
    trials: int
    seed: int
    preset: str | None
    variant: str
    encoder: str | None
    root_encoder: str | None
    shareable: bool


@dataclass(frozen=True)
class TrainConfig:
    detector: str = DEFAULT_DETECTOR
    iterations: int = 2
    tag: str | None = None
    """By default the detector's own."""
    neighbours: str = "children"
    trials: int = 0
    """Of Bayesian tuning. With none, only the strength of regularisation is chosen."""
    seed: int = 0
    focus: str | None = None
    """A class whose F1 is the goal, in place of the log loss."""
    preset: str | None = None
    variant: str = "full"
    encoder: str | None = None
    root_encoder: str | None = None
    """These four are the Semantic Graph's. The last is the fusion's too."""
    shareable: bool = False
    """Whether a fusion is to hold no accounts, no ids and no rare tokens."""

    def __post_init__(self) -> None:
        self._check_options()
        if self.tag and not self.parts.tag:
            raise RumorwatchError(f"the detector {self.detector} uses no WL patterns, and so no --tag")
        if self.parts.tag == "followees" and not self.spec.tags & FOLLOWEES:
            raise RumorwatchError(
                f"the detector {self.detector} needs `followees` in its --tag; or use wl or wl-linear"
            )
        self.spec  # noqa: B018  (fails now, before any long work)

    def _check_options(self) -> None:
        if self.shareable and not self.is_fused:
            raise RumorwatchError(f"--shareable is for the detector fused, not {self.detector}")
        own = {"preset": self.preset, "encoder": self.encoder, "root-encoder": self.root_encoder and not self.is_fused}
        given = [name for name, value in own.items() if value] + ["variant"] * (self.variant != "full")
        if given and not self.is_semantic:
            raise RumorwatchError(f"--{given[0]} is for the detector semantic, not {self.detector}")
        if self.is_semantic and (self.trials or self.focus):
            raise RumorwatchError("the detector semantic takes neither --trials nor --goal minority-f1")
        for name, value, known in (("variant", self.variant, VARIANTS), ("preset", self.preset or "tuned", PRESETS)):
            if value not in known:
                raise RumorwatchError(f"the {name} {value!r} is not one of {', '.join(known)}")

    @property
    def is_semantic(self) -> bool:
        return self.parts.learner == "semantic"

    @property
    def is_fused(self) -> bool:
        return self.parts.learner == "fused"

    @property
    def hindsight(self) -> int:
        """A fusion learns who spread a training cascade, and what they said, for at least this long."""
        return 3 * UNITS["d"] if self.is_fused else 0

    @property
    def settings(self) -> Settings:
        return PRESETS[self.preset or "tuned"]

    @property
    def encoder_names(self) -> tuple[str, str | None]:
        """Of all posts, and of the root's summary, which the published model does not have."""
        root = str(self.root_encoder or ("none" if self.preset == "paper" else self.encoder or "minilm"))
        return str(self.encoder or "static"), None if root.lower() == "none" else root

    @property
    def parts(self) -> Detector:
        return find_detector(self.detector)

    @property
    def spec(self) -> Spec:
        if not self.parts.tag:
            return Spec(iterations=0, with_trees=True)
        return parse_spec(self.iterations, self.tag or self.parts.tag, self.neighbours)._replace(with_trees=True)
