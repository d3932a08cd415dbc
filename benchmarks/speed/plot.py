"""One picture: the engines side by side, and how far each figure is from its goal."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from rumorwatch.evaluation.plots import BLUE, GREEN, GREY, ORANGE, rendered
from speed.goals import TIMES, figures_of, measured, rate
from speed.tables import ENGINES

VERDICTS = {"aim met": GREEN, "reach met": BLUE, "missed": ORANGE}


def _engines(axes, batches):
    for place, (batch, runs) in enumerate(batches.items()):
        rates = [rate(*runs[engine]) / 1000 for engine in ENGINES]
        colours = [BLUE if engine == "worker" else GREY for engine in ENGINES]
        rows = [row - 0.2 + 0.4 * place for row in range(len(ENGINES))]
        bars = axes.barh(rows, rates, 0.38, color=colours, alpha=1 - 0.45 * place)
        axes.bar_label(bars, [f"{value:,.0f}  ({batch})" for value in rates], padding=3, fontsize=8)
    axes.set_yticks(range(len(ENGINES)), ENGINES.values())
    axes.margins(x=0.2)
    axes.set_xlabel("Thousands of events per CPU-second (producer's batch size)")
    axes.set_title("Twitter15 from Kafka, one process", loc="left")


def _goals(axes, found):
    for row, (goal, value) in enumerate(found):
        margin = goal.margin(value)
        axes.plot([1, margin], [row, row], color=VERDICTS[goal.verdict(value)], lw=7, solid_capstyle="butt")
        if goal.aim:
            axes.plot(goal.margin(goal.aim), row, "k|", ms=11)
        axes.annotate(goal.form.format(value), (1.01, row), xycoords=("axes fraction", "data"), va="center")
    axes.axvline(1, color="black", lw=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda value, _: TIMES.format(value))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(found)), [goal.what.replace("`", "") for goal, _ in found])
    axes.set_xlabel("Times better than the reach (the line); a tick marks the aim")
    axes.set_title("Each figure against its goal", loc="left")


def draw(results, file):
    figures, figure = figures_of(results), Figure((10, 8), layout="constrained")
    above, below = figure.subplots(2, height_ratios=[2, 3])
    _engines(above, figures.get("peers", {}))
    _goals(below, [(goal, value) for goal, value in measured(figures) if value is not None])
    for axes in (above, below):
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    file.write_bytes(rendered(figure, file.suffix))
