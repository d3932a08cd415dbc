"""What an evaluation gives."""

from collections.abc import Iterator
from typing import Any

import msgspec

from rumorwatch.evaluation.figures import Difference, Figures
from rumorwatch.models.thresholds import Achieved
from rumorwatch.replay.report import aligned, decimal

COMPARED = {"accuracy": "accuracy", "macro_f1": "macro-F1", "roc_auc": "ROC-AUC", "log_loss": "log loss"}


class WindowFigures(Figures, omit_defaults=True):
    """The figures of the first detector in one window, with those of any others and of the controls."""

    window: str
    cascades: int
    """Those that were tested."""
    groups: int
    classes: dict[str, int]
    """In the order of `confusion`."""
    controls: dict[str, Figures]
    others: dict[str, Figures] = msgspec.field(default_factory=dict)
    """The figures of the further detectors, by name."""
    differences: dict[str, dict[str, Difference]] = msgspec.field(default_factory=dict)
    """By further detector and figure, its value minus that of the first detector."""


class Prediction(msgspec.Struct, omit_defaults=True):
    source: str
    cascade: str
    window: str
    repeat: int
    fold: int
    group: str
    label: str
    predicted: str
    rumor_class: dict[str, float]
    detector: str | None = None
    """It is given where several detectors are evaluated."""


class Ablated(msgspec.Struct):
    """One variant of the Semantic Graph. Figures are means over the repeats."""

    window: str
    variant: str
    accuracy: float
    deviation: float | None
    """Of the accuracy, from repeat to repeat."""
    difference: float
    interval: tuple[float, float] | None
    """95%, of that difference from the full model's accuracy."""
    macro_f1: float | None
    f1: dict[str, float | None]
    largest_latent_share: float | None


class Evaluation(msgspec.Struct, omit_defaults=True):
    sources: list[str]
    detector: str
    settings: dict[str, str | int]
    task: str
    split: str
    minority: str
    notes: list[str]
    """What a reader must know before trusting the figures."""
    windows: list[WindowFigures]
    by_posts: list[WindowFigures] = []
    """The figures at each number of posts, if any were asked for."""
    predictions: list[Prediction] | None = None
    trainings: list[Any] | None = None
    """The first detector's `fit_report` from each fold."""
    ablation: list[Ablated] | None = None
    alerts: Achieved | None = None

    @property
    def title(self) -> str:
        detectors = ", ".join([self.detector, *self.windows[0].others])
        return f"{detectors} on {', '.join(self.sources)}: {self.task}, split {self.split}"

    def contenders(self, window: WindowFigures) -> list[tuple[str, Figures]]:
        """The name and the figures of each detector in one window, and then those of each control."""
        controls = [(name.replace("_", " "), figures) for name, figures in window.controls.items()]
        return [(self.detector, window), *window.others.items(), *controls]

    def cells(self) -> list[list[str]]:
        """The table, with its header."""
        classes = list(dict.fromkeys(name for window in self.windows for name in window.classes))
        header = ["window", "detector", "cascades", "accuracy", "95%", "macro-F1", "95%", "ROC-AUC", "cal. error"]
        header.append("log loss")
        for name in classes:
            header += [f"F1 {name}", "95%"] if name == self.minority and len(classes) == 2 else [f"F1 {name}"]
        return [header, *self._rows(classes)]

    def _rows(self, classes: list[str]) -> Iterator[list[str]]:
        for window in (*self.windows, *self.by_posts):
            for name, found in self.contenders(window):
                row = [window.window, name, str(window.cascades)]
                row += [decimal(found.accuracy), span(found.intervals.get("accuracy"))]
                row += [decimal(found.macro_f1), span(found.intervals.get("macro_f1"))]
                row += [decimal(found.roc_auc), decimal(found.calibration_error), decimal(found.log_loss)]
                for label in classes:
                    row.append(decimal(found.f1.get(label)))
                    if label == self.minority and len(classes) == 2:
                        row.append(span(found.intervals.get("minority_f1")))
                yield row

    def difference_cells(self) -> list[list[str]]:
        """The table of each further detector minus the first, with its header."""
        figures = COMPARED | ({"minority_f1": f"F1 {self.minority}"} if self.settings["goal"] == "minority-f1" else {})
        cells = [["window", f"minus {self.detector}", *(cell for name in figures.values() for cell in (name, "95%"))]]
        for window in (*self.windows, *self.by_posts):
            for name, found in window.differences.items():
                cells.append([window.window, name])
                for difference in map(found.__getitem__, figures):
                    value = "-" if difference.value is None else f"{difference.value:+.3f}"
                    cells[-1] += [value, signed_span(difference.interval)]
        return cells

    def ablation_cells(self) -> list[list[str]]:
        rows = self.ablation or []
        classes = list(dict.fromkeys(name for row in rows for name in row.f1))
        header = ["window", "variant", "accuracy", "sd", "against full", "95%", "macro-F1"]
        cells = [[*header, *(f"F1 {name}" for name in classes), "top latent label"]]
        for row in rows:
            gap = "-" if row.variant == "full" else f"{row.difference:+.3f}"
            bounds = signed_span(row.interval)
            share = "-" if row.largest_latent_share is None else f"{row.largest_latent_share:.0%}"
            f1 = map(decimal, [row.macro_f1, *map(row.f1.get, classes)])
            cells.append(
                [row.window, row.variant, decimal(row.accuracy), decimal(row.deviation), gap, bounds, *f1, share]
            )
        return cells

    def table(self) -> str:
        tables = [cells for cells in (self.cells(), self.difference_cells(), self.ablation_cells()) if cells[1:]]
        return "\n\n".join(
            [*(aligned(cells, left=2) for cells in tables), *([self.alerts.text()] if self.alerts else [])]
        )


def span(bounds: tuple[float, float] | None) -> str:
    return "-" if bounds is None else f"{bounds[0]:.2f}-{bounds[1]:.2f}"


def signed_span(bounds: tuple[float, float] | None) -> str:
    return "-" if bounds is None else f"{bounds[0]:+.3f} to {bounds[1]:+.3f}"
