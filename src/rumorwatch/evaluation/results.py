"""What an evaluation gives."""

from collections.abc import Iterator

import msgspec

from rumorwatch.evaluation.figures import Figures
from rumorwatch.models.semantic.settings import Training
from rumorwatch.models.thresholds import Achieved
from rumorwatch.replay.report import aligned, decimal


class WindowFigures(Figures):
    window: str
    cascades: int
    """Those that were tested."""
    groups: int
    classes: dict[str, int]
    """In the order of `confusion`."""
    controls: dict[str, Figures]


class Prediction(msgspec.Struct):
    source: str
    cascade: str
    window: str
    repeat: int
    fold: int
    group: str
    label: str
    predicted: str
    rumor_class: dict[str, float]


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
    predictions: list[Prediction] | None = None
    trainings: list[Training] | None = None
    """Of each Semantic Graph that was fitted."""
    ablation: list[Ablated] | None = None
    alerts: Achieved | None = None

    @property
    def title(self) -> str:
        return f"{self.detector} on {', '.join(self.sources)}: {self.task}, split {self.split}"

    def cells(self) -> list[list[str]]:
        """The table, with its header."""
        classes = list(dict.fromkeys(name for window in self.windows for name in window.classes))
        header = ["window", "detector", "cascades", "accuracy", "95%", "macro-F1", "95%", "ROC-AUC", "cal. error"]
        header.append("log loss")
        for name in classes:
            header += [f"F1 {name}", "95%"] if name == self.minority and len(classes) == 2 else [f"F1 {name}"]
        return [header, *self._rows(classes)]

    def _rows(self, classes: list[str]) -> Iterator[list[str]]:
        for window in self.windows:
            for name, found in {self.detector: window, **window.controls}.items():
                row = [window.window, name.replace("_", " ") if found is not window else name, str(window.cascades)]
                row += [decimal(found.accuracy), span(found.intervals.get("accuracy"))]
                row += [decimal(found.macro_f1), span(found.intervals.get("macro_f1"))]
                row += [decimal(found.roc_auc), decimal(found.calibration_error), decimal(found.log_loss)]
                for label in classes:
                    row.append(decimal(found.f1.get(label)))
                    if label == self.minority and len(classes) == 2:
                        row.append(span(found.intervals.get("minority_f1")))
                yield row

    def ablation_cells(self) -> list[list[str]]:
        rows = self.ablation or []
        classes = list(dict.fromkeys(name for row in rows for name in row.f1))
        header = ["window", "variant", "accuracy", "sd", "against full", "95%", "macro-F1"]
        cells = [[*header, *(f"F1 {name}" for name in classes), "top latent label"]]
        for row in rows:
            gap = "-" if row.variant == "full" else f"{row.difference:+.3f}"
            bounds = "{:+.3f} to {:+.3f}".format(*row.interval) if row.interval else "-"
            share = "-" if row.largest_latent_share is None else f"{row.largest_latent_share:.0%}"
            f1 = map(decimal, [row.macro_f1, *map(row.f1.get, classes)])
            cells.append(
                [row.window, row.variant, decimal(row.accuracy), decimal(row.deviation), gap, bounds, *f1, share]
            )
        return cells

    def table(self) -> str:
        tables = [self.cells(), self.ablation_cells()] if self.ablation else [self.cells()]
        return "\n\n".join(
            [*(aligned(cells, left=2) for cells in tables), *([self.alerts.text()] if self.alerts else [])]
        )


def span(bounds: tuple[float, float] | None) -> str:
    return "-" if bounds is None else f"{bounds[0]:.2f}-{bounds[1]:.2f}"
