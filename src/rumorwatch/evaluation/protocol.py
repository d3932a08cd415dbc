"""The options of an evaluation, and the presets that reproduce the papers' protocols."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.splits import require_known
from rumorwatch.models.config import TrainConfig, TrainOptions
from rumorwatch.models.detector import Detector
from rumorwatch.models.registry import DEFAULT_DETECTOR, DetectorChoice, require_applicable
from rumorwatch.models.thresholds import require_precision
from rumorwatch.training.train import make_detectors
from rumorwatch.windows import DEFAULT_WINDOWS, MAX_WINDOWS

GOALS = ("log-loss", "minority-f1")
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "detector": "wl",
        "task": "true-or-false",
        "split": "holdout",
        "windows": ["all"],
        "min_size": 600,
        "iterations": 2,
        "repeats": 10,
        "trials": 15,
        "goal": "minority-f1",
    }
}
OWN_PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "semantic": {"paper": {"preset": "paper", "split": "random", "windows": ["all"]}, "tuned": {}},
}
"""The presets of detectors that come from another paper, by the detector's name. They replace `PRESETS`."""
ABLATION_REPEATS = 3


class EvaluationOptions(TrainOptions, total=False):
    """The keywords of `api.evaluate`: those of training, and the fields of `EvaluationProtocol`."""

    task: str
    split: str
    windows: list[str] | tuple[str, ...] | str
    min_size: int
    repeats: int
    goal: str
    ablation: bool
    alert_precision: float | None
    posts: Sequence[int]


@dataclass(frozen=True)
class EvaluationProtocol:
    """Which cascades an evaluation tests, how it splits them, and what it measures."""

    task: str = "4-class"
    split: str = "event"
    windows: list[str] | tuple[str, ...] | str = DEFAULT_WINDOWS
    min_size: int = 1
    repeats: int = 1
    goal: str = "log-loss"
    ablation: bool = False
    alert_precision: float | None = None
    posts: Sequence[int] = ()
    """Numbers of posts, counting the root, at which cascades are tested too."""

    def __post_init__(self) -> None:
        require_known(self.split)
        if self.goal not in GOALS:
            raise RumorwatchError(f"the goal {self.goal!r} is not one of {', '.join(GOALS)}")
        if self.repeats < 1:
            raise RumorwatchError(f"repeats must be at least 1, not {self.repeats}")
        if self.alert_precision is not None:
            require_precision(self.alert_precision)
        if len(self.posts) > MAX_WINDOWS or not all(isinstance(count, Integral) and count > 0 for count in self.posts):
            raise RumorwatchError(f"--posts takes up to {MAX_WINDOWS} whole numbers from 1 up, not {list(self.posts)}")
        if self.min_size > 1 and (self.posts or self.alert_precision):
            option = "--posts" if self.posts else "--alert-precision"
            raise RumorwatchError(f"{option} is measured on all cascades, with no --min-size")


def resolve(
    options: EvaluationOptions, detectors: Sequence[DetectorChoice]
) -> tuple[EvaluationProtocol, TrainConfig, list[Detector]]:
    """Turns a user's options into a protocol, a training configuration and unfitted detectors.

    An option that is given overrides the preset. If no detector is given, the preset chooses one.
    """
    given: dict[str, Any] = dict(options)
    first = detectors[0].lower() if detectors and isinstance(detectors[0], str) else ""
    presets, preset = OWN_PRESETS.get(first, PRESETS), given.pop("preset", None)
    if preset and preset not in presets:
        raise RumorwatchError(f"the preset {preset!r} is not one of {', '.join(presets)}")
    chosen = presets.get(preset, {}) | given
    default_detector = chosen.pop("detector", DEFAULT_DETECTOR)
    if chosen.get("ablation"):
        chosen.setdefault("repeats", ABLATION_REPEATS)
    protocol = EvaluationProtocol(
        **{field.name: chosen.pop(field.name) for field in fields(EvaluationProtocol) if field.name in chosen}
    )
    config = TrainConfig(**chosen)
    made = make_detectors(detectors or [default_detector], config, given)
    require_applicable(
        made[:1], ["ablation"] * protocol.ablation + ["alert_precision"] * bool(protocol.alert_precision)
    )
    return protocol, config, made
