"""The options that decide how a detector is trained."""

from dataclasses import dataclass
from typing import TypedDict

from rumorwatch.features.tags import Spec, parse_spec, tag_names

PATTERN_OPTIONS = frozenset({"iterations", "neighbours", "tag"})


class TrainOptions(TypedDict, total=False):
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
    """Each detector reads the options that it lists in `Detector.options`."""

    iterations: int = 2
    tag: str | None = None
    """What WL labels start from. None stands for the detector's own default."""
    neighbours: str = "children"
    trials: int = 0
    """The number of trials of Bayesian tuning. With none, only the strength of regularisation is chosen."""
    seed: int = 0
    preset: str | None = None
    variant: str = "full"
    encoder: str | None = None
    """`preset`, `variant` and `encoder` apply to `semantic`."""
    root_encoder: str | None = None
    """It applies to `semantic` and to `fused`."""
    shareable: bool = False
    """Whether the model is to hold no accounts, no ids and no rare tokens."""

    def spec(self, default_tag: str) -> Spec:
        return parse_spec(self.iterations, self.tag or default_tag, self.neighbours)


def pattern_settings(spec: Spec) -> dict[str, str | int]:
    """The options that give these WL patterns."""
    neighbours = "both" if spec.with_parent else "children"
    return {"iterations": spec.iterations, "tag": "+".join(tag_names(spec.tags)), "neighbours": neighbours}
