"""How an evaluation is run."""

from dataclasses import dataclass, fields
from typing import Any

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.splits import require_known
from rumorwatch.models.config import DEFAULT_DETECTOR, TrainConfig, TrainOptions, find_detector
from rumorwatch.models.thresholds import require_precision
from rumorwatch.windows import DEFAULT_WINDOWS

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
SEMANTIC_PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"preset": "paper", "split": "random", "windows": ["all"]},
    "tuned": {},
}
ABLATION_REPEATS = 3


class EvaluationOptions(TrainOptions, total=False):
    task: str
    split: str
    windows: list[str] | tuple[str, ...] | str
    min_size: int
    repeats: int
    goal: str
    ablation: bool
    alert_precision: float | None


@dataclass(frozen=True)
class Protocol:
    task: str = "4-class"
    split: str = "event"
    windows: list[str] | tuple[str, ...] | str = DEFAULT_WINDOWS
    min_size: int = 1
    repeats: int = 1
    goal: str = "log-loss"
    ablation: bool = False
    alert_precision: float | None = None

    def __post_init__(self) -> None:
        require_known(self.split)
        if self.goal not in GOALS:
            raise RumorwatchError(f"the goal {self.goal!r} is not one of {', '.join(GOALS)}")
        if self.repeats < 1:
            raise RumorwatchError(f"repeats must be at least 1, not {self.repeats}")


def settle(options: EvaluationOptions) -> tuple[Protocol, TrainConfig]:
    """An option that is given overrides the preset's."""
    given: dict[str, Any] = dict(options)
    is_semantic = find_detector(options.get("detector", DEFAULT_DETECTOR)).learner == "semantic"
    presets, preset = SEMANTIC_PRESETS if is_semantic else PRESETS, given.pop("preset", None)
    if preset and preset not in presets:
        raise RumorwatchError(f"the preset {preset!r} is not one of {', '.join(presets)}")
    chosen = presets.get(preset, {}) | given
    if chosen.get("ablation"):
        if not is_semantic:
            raise RumorwatchError("--ablation compares the variants of --detector semantic")
        chosen.setdefault("repeats", ABLATION_REPEATS)
    protocol = Protocol(**{field.name: chosen.pop(field.name) for field in fields(Protocol) if field.name in chosen})
    config = TrainConfig(**chosen)
    if protocol.alert_precision is not None:
        if not config.is_fused or protocol.min_size > 1:
            raise RumorwatchError("--alert-precision is measured for the detector fused, with no --min-size")
        require_precision(protocol.alert_precision)
    return protocol, config
