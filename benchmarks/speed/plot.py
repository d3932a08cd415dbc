"""Draws the rate of a worker beside those of its peers."""

from matplotlib.figure import Figure

from rumorwatch.evaluation.plots import BLUE, GREY, rendered
from speed.figures import rate
from speed.tables import ENGINES


def draw(batches, file):
    """`batches` holds the measurements of the section `peers`, by batch size and then by engine."""
    figure = Figure((9, 3.4), layout="constrained")
    axes = figure.subplots()
    colours = [BLUE if engine == "worker" else GREY for engine in ENGINES]
    for place, (batch, runs) in enumerate(batches.items()):
        rates = [rate(*runs[engine]) / 1000 for engine in ENGINES]
        rows = [row - 0.2 + 0.4 * place for row in range(len(ENGINES))]
        bars = axes.barh(rows, rates, 0.38, color=colours, alpha=1 - 0.45 * place)
        axes.bar_label(bars, [f"{value:,.0f}  ({batch})" for value in rates], padding=3, fontsize=8)
    axes.set_yticks(range(len(ENGINES)), ENGINES.values())
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Thousands of events per CPU-second (producer's batch size)")
    axes.set_title("Twitter15 from Kafka, one process", loc="left")
    file.write_bytes(rendered(figure, file.suffix))
