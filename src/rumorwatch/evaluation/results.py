"""The results of an evaluation, and their tables."""

from collections.abc import Iterator
from typing import Any

import msgspec

from rumorwatch.evaluation.figures import Difference, Figures
from rumorwatch.models.thresholds import AlertFigures
from rumorwatch.replay.report import aligned, decimal

COMPARED = {"accuracy": "accuracy", "macro_f1": "macro-F1", "roc_auc": "ROC-AUC", "log_loss": "log loss"}


class WindowFigures(Figures, omit_defaults=True):
    """The figures of the first detector in one window, with those of any others and of the controls.

    The first detector's `accuracy`, `macro_f1`, `f1`, `roc_auc`, `calibration_error` and `log_loss` are fields of
    this object, and `intervals` has their 95% intervals.
    """

    window: str
    cascades: int
    """The number of cascades that were tested."""
    groups: int
    classes: dict[str, int]
    """The number of tested cascades of each class, in the order of `confusion`."""
    controls: dict[str, Figures]
    """The figures of `no_information`, `size_only` and `date_only`."""
    others: dict[str, Figures] = msgspec.field(default_factory=dict)
    """The figures of the further detectors, by name."""
    differences: dict[str, dict[str, Difference]] = msgspec.field(default_factory=dict)
    """For each further detector and each figure, that detector's value minus the first detector's."""


class Prediction(msgspec.Struct, omit_defaults=True):
    """The prediction for one tested cascade, in one window and repeat."""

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
    """The detector's name, if several were evaluated."""


class AblationRow(msgspec.Struct):
    """One variant of the Semantic Graph. Figures are means over the repeats."""

    window: str
    variant: str
    accuracy: float
    deviation: float | None
    """The standard deviation of the accuracy between repeats."""
    difference: float
    """This variant's accuracy minus the full model's."""
    interval: tuple[float, float] | None
    """The 95% interval of `difference`."""
    macro_f1: float | None
    f1: dict[str, float | None]
    largest_latent_share: float | None


class Evaluation(msgspec.Struct, omit_defaults=True):
    """The results of a cross-validation. `api.evaluate` returns one.

    `windows` has the figures of each window, as in `windows[0].accuracy`. Each also holds the `controls`, any
    `others` that were compared, and their `differences` from the first detector. `by_posts` has the same at each
    number of posts. `predictions`, `ablation` and `alerts` are None unless they were asked for. Read `notes` before
    relying on the figures.

    `table()` formats it for a terminal, `api.write_report` writes an HTML page, `api.write_plot` draws the
    early-detection curves, and `api.to_frame` gives a data frame.
    """

    sources: list[str]
    detector: str
    settings: dict[str, str | int]
    task: str
    split: str
    minority: str
    notes: list[str]
    """What a reader must know before relying on the figures."""
    windows: list[WindowFigures]
    by_posts: list[WindowFigures] = []
    """The figures at each number of posts, if any were asked for."""
    predictions: list[Prediction] | None = None
    trainings: list[Any] | None = None
    """The first detector's `fit_report` from each fold."""
    ablation: list[AblationRow] | None = None
    alerts: AlertFigures | None = None

    @property
    def title(self) -> str:
        detectors = ", ".join([self.detector, *self.windows[0].others])
        return f"{detectors} on {', '.join(self.sources)}: {self.task}, split {self.split}"

    def figures_by_name(self, window: WindowFigures) -> list[tuple[str, Figures]]:
        """Returns the name and the figures of each detector in one window, and then those of each control."""
        controls = [(name.replace("_", " "), figures) for name, figures in window.controls.items()]
        return [(self.detector, window), *window.others.items(), *controls]

    def cells(self) -> list[list[str]]:
        """Returns the rows of the main table, starting with its header."""
        classes = list(dict.fromkeys(name for window in self.windows for name in window.classes))
        header = ["window", "detector", "cascades", "accuracy", "95%", "macro-F1", "95%", "ROC-AUC", "cal. error"]
        header.append("log loss")
        for name in classes:
            header += [f"F1 {name}", "95%"] if name == self.minority and len(classes) == 2 else [f"F1 {name}"]
        return [header, *self._rows(classes)]

    def _rows(self, classes: list[str]) -> Iterator[list[str]]:
        for window in (*self.windows, *self.by_posts):
            for name, found in self.figures_by_name(window):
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
        """Returns the rows of the table of each further detector minus the first, starting with its header."""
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
        """Returns the rows of the ablation's table, starting with its header."""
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
        """Returns the tables that `rumorwatch evaluate` prints."""
        tables = [cells for cells in (self.cells(), self.difference_cells(), self.ablation_cells()) if cells[1:]]
        return "\n\n".join(
            [*(aligned(cells, left=2) for cells in tables), *([self.alerts.text()] if self.alerts else [])]
        )


def span(bounds: tuple[float, float] | None) -> str:
    return "-" if bounds is None else f"{bounds[0]:.2f}-{bounds[1]:.2f}"


def signed_span(bounds: tuple[float, float] | None) -> str:
    return "-" if bounds is None else f"{bounds[0]:+.3f} to {bounds[1]:+.3f}"
