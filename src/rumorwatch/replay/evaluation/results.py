"""What an evaluation gives."""

from collections.abc import Iterator

import msgspec

from rumorwatch.replay.evaluation.figures import Figures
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

    @property
    def title(self) -> str:
        return f"{self.detector} on {', '.join(self.sources)}: {self.task}, split {self.split}"

    def cells(self) -> list[list[str]]:
        """The table, with its header."""
        classes = list(dict.fromkeys(name for window in self.windows for name in window.classes))
        header = ["window", "detector", "cascades", "accuracy", "95%", "macro-F1", "95%", "ROC-AUC", "cal. error"]
        for name in classes:
            header += [f"F1 {name}", "95%"] if name == self.minority and len(classes) == 2 else [f"F1 {name}"]
        return [header, *self._rows(classes)]

    def _rows(self, classes: list[str]) -> Iterator[list[str]]:
        for window in self.windows:
            for name, found in {self.detector: window, **window.controls}.items():
                row = [window.window, name.replace("_", " ") if found is not window else name, str(window.cascades)]
                row += [decimal(found.accuracy), span(found.intervals.get("accuracy"))]
                row += [decimal(found.macro_f1), span(found.intervals.get("macro_f1"))]
                row += [decimal(found.roc_auc), decimal(found.calibration_error)]
                for label in classes:
                    row.append(decimal(found.f1.get(label)))
                    if label == self.minority and len(classes) == 2:
                        row.append(span(found.intervals.get("minority_f1")))
                yield row

    def table(self) -> str:
        return aligned(self.cells(), left=2)


def span(bounds: tuple[float, float] | None) -> str:
    return "-" if bounds is None else f"{bounds[0]:.2f}-{bounds[1]:.2f}"
