"""The detectors by name, and all else that decides how one is trained."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.attributes import ATTRIBUTES, PAPER_ATTRIBUTES
from rumorwatch.features.tags import FOLLOWEES, Spec, parse_spec


class Detector(NamedTuple):
    learner: Literal["boosted", "linear", "threshold", "prior"]
    tag: str | None = None
    """Its default tag, if it uses WL patterns."""
    attributes: tuple[str, ...] = ()


DETECTORS = {
    "wl": Detector("boosted", "children"),
    "wl-linear": Detector("linear", "children"),
    "wl-followees": Detector("boosted", "followees"),
    "wl-linear-followees": Detector("linear", "followees"),
    "shape": Detector("boosted", "children+kind+delay", ATTRIBUTES),
    "attributes": Detector("boosted", None, PAPER_ATTRIBUTES),
    "attributes-linear": Detector("linear", None, PAPER_ATTRIBUTES),
    "no-information": Detector("prior"),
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


class RecipeOptions(TypedDict, total=False):
    detector: str
    iterations: int
    tag: str | None
    neighbours: str
    trials: int
    seed: int


@dataclass(frozen=True)
class Recipe:
    detector: str = "wl"
    iterations: int = 2
    tag: str | None = None
    """By default the detector's own."""
    neighbours: str = "children"
    trials: int = 0
    """Of Bayesian tuning. With none, only the strength of regularisation is chosen."""
    seed: int = 0
    focus: str | None = None
    """A class whose F1 is the goal, in place of the log loss."""

    def __post_init__(self) -> None:
        if self.tag and not self.parts.tag:
            raise RumorwatchError(f"the detector {self.detector} uses no WL patterns, and so no --tag")
        if self.parts.tag == "followees" and not self.spec.tags & FOLLOWEES:
            raise RumorwatchError(
                f"the detector {self.detector} needs `followees` in its --tag; or use wl or wl-linear"
            )
        self.spec  # noqa: B018  (fails now, before any long work)

    @property
    def parts(self) -> Detector:
        return find_detector(self.detector)

    @property
    def spec(self) -> Spec:
        if not self.parts.tag:
            return Spec(iterations=0, with_trees=True)
        return parse_spec(self.iterations, self.tag or self.parts.tag, self.neighbours)._replace(with_trees=True)
