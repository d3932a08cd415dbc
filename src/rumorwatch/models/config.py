"""The options that decide how a detector is trained."""

from dataclasses import dataclass
from typing import TypedDict

from rumorwatch.features.tags import Spec, parse_spec, tag_names

PATTERN_OPTIONS = frozenset({"iterations", "neighbours", "tag"})


class TrainOptions(TypedDict, total=False):
    """The fields of `TrainConfig`, as the keywords of `api.train`."""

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
    """The options of training. Each detector reads those that it lists in `Detector.options`."""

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
    """`root_encoder` applies to `semantic` and to `fused`."""
    shareable: bool = False
    """Whether to leave accounts, ids and rare tokens out of the model."""

    def spec(self, default_tag: str) -> Spec:
        return parse_spec(self.iterations, self.tag or default_tag, self.neighbours)


def pattern_settings(spec: Spec) -> dict[str, str | int]:
    """Returns the options that give the WL patterns of this spec."""
    neighbours = "both" if spec.with_parent else "children"
    return {"iterations": spec.iterations, "tag": "+".join(tag_names(spec.tags)), "neighbours": neighbours}
