"""The plots of evaluations and studies."""

import io
from collections.abc import Sequence
from itertools import cycle, islice

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.results import Evaluation, WindowFigures
from rumorwatch.evaluation.selection import Selection
from rumorwatch.evaluation.studies import NO_INFORMATION, Point, Study
from rumorwatch.models.motifs import Motif

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"
COLOURS = {"wl": BLUE, "wl-linear": ORANGE, "size_only": ORANGE, "date_only": GREEN}
DETECTOR_COLOURS = (BLUE, "#cc79a7", "#000000", "#e69f00", "#56b4e9", "#5d3a9b")
FORMATS = (".png", ".svg", ".pdf")
BRANCHES_DRAWN = 3


def require_format(suffix: str) -> None:
    if suffix.lower() not in FORMATS:
        raise RumorwatchError(f"a plot's name must end in {', '.join(FORMATS)}, not {suffix!r}")


def rendered(figure: Figure, suffix: str) -> bytes:
    """Returns the contents of a PNG, SVG or PDF file, by the suffix."""
    require_format(suffix)
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "rumorwatch"}):
        figure.savefig(file, format=suffix[1:].lower(), dpi=110)
    return file.getvalue()


def figure_with_axes(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _curve(
    axes: Axes,
    name: str,
    values: Sequence[float | None],
    bounds: Sequence[tuple[float, float] | None],
    colour: str,
    is_control: bool,
) -> None:
    """Draws a detector as a line within its band of 95% intervals, and a control as a dashed line."""
    steps = np.arange(len(values))
    low, high = np.array([pair or (np.nan, np.nan) for pair in bounds]).T
    axes.plot(steps, np.array(values, float), "--" if is_control else "-", marker="o", ms=4, color=colour, label=name)
    if len(values) == 1:
        axes.vlines(steps, low, high, color=colour, alpha=0.4, linewidth=5)
    elif not is_control:
        axes.fill_between(steps, low, high, color=colour, alpha=0.12, linewidth=0)


def early_detection(evaluation: Evaluation) -> Figure:
    """Draws the F1 of each detector and control by the time since the root, and beside it by the number of posts."""
    panels = {"time since the root": evaluation.windows, "posts, counting the root": evaluation.by_posts}
    panels = {label: windows for label, windows in panels.items() if windows}
    figure = Figure((3 + 4.5 * len(panels), 3.6), layout="constrained")
    metric = "minority_f1" if evaluation.settings["goal"] == "minority-f1" else "macro_f1"
    first = evaluation.windows[0]
    colours = [*islice(cycle(DETECTOR_COLOURS), 1 + len(first.others)), *(COLOURS.get(c, GREY) for c in first.controls)]
    for axes, (label, windows) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        curves = zip(*map(evaluation.figures_by_name, windows), strict=True)
        for number, (curve, colour) in enumerate(zip(curves, colours, strict=True)):
            values, bounds = [getattr(one, metric) for _, one in curve], [one.intervals.get(metric) for _, one in curve]
            _curve(axes, curve[0][0], values, bounds, colour, is_control=number > len(first.others))
        axes.set_xticks(range(len(windows)), [window.window.split()[0] for window in windows])
        axes.set(xlabel=label, ylim=(0, 1.02))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("macro-F1" if metric == "macro_f1" else f"F1 {evaluation.minority}")
    names = [name for name, _ in evaluation.figures_by_name(first)]
    legend = figure.legend(figure.axes[0].lines, names, loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def confusion_matrix(window: WindowFigures) -> Figure:
    figure, axes = figure_with_axes(4.2, 3.6)
    counts = np.array(window.confusion)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    axes.pcolormesh(*[np.arange(len(counts) + 1) - 0.5] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(
            column, row, str(count), ha="center", va="center", color="white" if shares[row, column] > 0.6 else "black"
        )
    axes.set_xticks(range(len(counts)), list(window.classes), fontsize=9)
    axes.set_yticks(range(len(counts)), list(window.classes), fontsize=9)
    axes.set(xlabel="predicted", ylabel="label")
    axes.invert_yaxis()
    return figure


def reliability_curve(window: WindowFigures) -> Figure:
    figure, axes = figure_with_axes(4.2, 3.6)
    cascades, confidence, accuracy = np.array(
        [(one.cascades, one.confidence, one.accuracy) for one in window.reliability]
    ).T
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.plot(confidence, accuracy, color=BLUE, linewidth=1)
    axes.scatter(confidence, accuracy, 8 + 250 * cascades / cascades.sum(), BLUE, clip_on=False)
    axes.set(xlabel="probability of the predicted class", ylabel="share that is right", xlim=(0, 1), ylim=(0, 1))
    return figure


def study_plot(study: Study) -> Figure:
    if study.selection:
        figure = _patterns(study.selection, study.minority)
    else:
        figure = _bars(study.points) if study.name == "baselines" else _curves(study)
    figure.suptitle(study.title, fontsize=10, parse_math=False, wrap=True)
    return figure


def _bars(points: list[Point]) -> Figure:
    figure, axes = figure_with_axes(7, 1.2 + 0.27 * len(points))
    for row, one in enumerate(points):
        axes.barh(row, one.f1 or 0, color=BLUE if one.detector.startswith("wl") else "#b5b5b5")
        if one.interval:
            axes.hlines(row, *one.interval, color="black", linewidth=1)
    axes.axvline(points[0].f1 or 0, linestyle="--", color=GREY, linewidth=1)
    axes.set_yticks(range(len(points)), [one.detector for one in points])
    axes.set(xlabel="F1, with its 95% interval", xlim=(0, 1))
    axes.invert_yaxis()
    return figure


def _curves(study: Study) -> Figure:
    figure, axes = figure_with_axes(7, 3.6)
    for name in ("wl", "wl-linear", NO_INFORMATION):
        points = [one for one in study.points if one.detector == name]
        values, bounds = [one.f1 for one in points], [one.interval for one in points]
        _curve(axes, name, values, bounds, COLOURS.get(name, GREY), is_control=name == NO_INFORMATION)
    main = [one for one in study.points if one.detector == "wl"]
    ticks, below = [one.setting for one in main], ""
    if study.name == "min-size":
        ticks, below = [f"{one.setting}\n{one.cascades:,}" for one in main], ", and the number of cascades"
    elif study.name in ("time", "depth"):
        ticks = [f"{one.setting}\n{one.share_of_full or 0:.0%}" for one in main]
        below = ", and the share of the full F1 that wl has"
    axes.set_xticks(range(len(main)), ticks)
    axes.set(xlabel=study.varies + below, ylabel="F1, with its 95% interval", ylim=(0, 1.02))
    axes.legend(frameon=False, ncols=3, loc="lower center")
    return figure


def _patterns(selection: Selection, minority: str) -> Figure:
    rows = max(1, -(-len(selection.patterns) // 3))
    figure = Figure((11, 0.5 + 2.3 * rows), layout="constrained")
    if not selection.patterns:
        figure.text(0.5, 0.5, "No fit kept any pattern.", ha="center")
    for number, one in enumerate(selection.patterns, 1):
        axes = figure.add_subplot(rows, 3, number)
        draw_pattern(axes, selection.motifs, one.pattern)
        side = f"{'for' if one.weight > 0 else 'against'} {minority}"
        title = f"iteration {one.pattern[0]}: {side} ({one.weight:+.2f}), in {one.selected:.0%} of fits"
        axes.set_title(title, fontsize=9, color=ORANGE if one.weight > 0 else BLUE)
    return figure


def draw_pattern(axes: Axes, motifs: dict[str, Motif], pattern: str) -> None:
    """Draws a WL pattern as a small tree."""
    width = _draw(axes, motifs, pattern, 0, 0)[1]
    axes.set(xlim=(-0.7, width - 0.3), ylim=(-max(2, int(pattern[0])) - 0.5, 0.5))
    axes.set_axis_off()


def _draw(axes: Axes, motifs: dict[str, Motif], pattern: str, left: float, level: int) -> tuple[float, float]:
    """Draws a pattern's node and its subtrees, starting at the x position `left`.

    Identical neighbours are drawn once, with their number. Returns the node's x position, and the position at which
    the next subtree may start.
    """
    branches = sorted(motifs[pattern].neighbours.items(), key=lambda item: -item[1])
    drawn = branches[: max(1, BRANCHES_DRAWN - level)]
    ends, edge = [], left
    for below, count in drawn:
        place, edge = _draw(axes, motifs, below, edge, level + 1)
        ends.append((place, f"×{count}" if count > 1 else ""))  # noqa: RUF001
    if others := sum(count for _, count in branches[len(drawn) :]):
        axes.text(edge, -level - 1, f"{others}\nothers", ha="center", va="center", fontsize=7, backgroundcolor="white")
        ends.append((edge, ""))
        edge += 1
    middle = (ends[0][0] + ends[-1][0]) / 2 if ends else left
    for place, times in ends:
        axes.plot([middle, place], [-level, -level - 1], color=GREY, linewidth=0.8, zorder=1)
        axes.text((middle + place) / 2, -level - 0.5, f" {times}", fontsize=7, va="center")
    box = {"boxstyle": "round", "facecolor": "#eef4f9", "edgecolor": GREY, "linewidth": 0.6}
    text = (
        motifs[pattern].tag.replace(", ", "\n")
        if "," in motifs[pattern].tag
        else motifs[pattern].tag.replace(" ", "\n")
    )
    if not (branches or pattern.startswith("0:") or "children" in text):
        text += "\n(leaf)"
    axes.text(middle, -level, text, ha="center", va="center", fontsize=7, bbox=box)
    return middle, max(edge, left + 1)
