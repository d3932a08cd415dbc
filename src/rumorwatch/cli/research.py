"""The commands that measure detectors."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rumorwatch.cli import options
from rumorwatch.cli.output import log, print_records
from rumorwatch.cli.sources import Reading, reads_sources
from rumorwatch.rejections import printable

if TYPE_CHECKING:
    from rumorwatch.api import Evaluation, Study

STUDIES = ["baselines", "iterations", "min-size", "time", "depth", "patterns"]
_ALIASES = {"rumor": "rumor-or-not", "veracity": "true-or-false", "loeo": "leave-one-event-out"}


def _spelled(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    return value and _ALIASES.get(value.lower(), value)


# None has a default here, so that a preset can tell which were given.
_protocol = options.stacked(
    click.option("--task", callback=_spelled, help="4-class, 3-class, rumor-or-not or true-or-false."),
    click.option(
        "--split",
        callback=_spelled,
        help="event, holdout, leave-one-event-out, random, time, published or published:NAME.",
    ),
    click.option("--min-size", type=click.IntRange(1), help="Use only cascades of this many nodes."),
    click.option("--repeats", type=click.IntRange(1, 1000), help="Repeat with this many seeds."),
    click.option("--goal", type=click.Choice(["log-loss", "minority-f1"]), help="What training aims at."),
    click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object."),
)


def _show(result: "Evaluation | Study", as_json: bool) -> None:
    if as_json:
        print_records([result])
    else:
        print(f"{printable(result.title)}\n\n{result.table()}", flush=True)
    for note in result.notes:
        log.warning("note: %s", printable(note, 2000))


@click.command()
@options.sources
@options.detector
@_protocol
@click.option("--ablation", is_flag=True, help="Also compare the variants of semantic, by default over three seeds.")
@options.alert_precision
@click.option("--predictions", is_flag=True, help="As --json, with each cascade's prediction.")
@click.option("--report", type=options.PATH, metavar="FILE.html", help="Also write a self-contained page.")
@options.training
@options.of_text
@reads_sources(with_labels=True)
def evaluate(
    reading: Reading, /, sources: tuple[Path, ...], as_json: bool, report: Path | None, **settings: Any
) -> None:
    """Cross-validate a detector in each window, beside three controls.

    By default: all the source's classes, in five folds of whole groups, pooled.
    """
    from rumorwatch import api

    opened = reading.open_all(sources, output=report)
    result = api.evaluate(*opened, **options.given(settings))
    _show(result, as_json or settings["predictions"])
    if report:
        api.write_report(result, report)


@click.command()
@click.argument("name", type=click.Choice(STUDIES))
@options.sources
@_protocol
@click.option("--plot", type=options.PATH, show_default="study-NAME.png", help="A .png, .svg or .pdf file to write.")
@options.training
@reads_sources(with_labels=True)
def study(
    reading: Reading, /, name: str, sources: tuple[Path, ...], as_json: bool, plot: Path | None, **settings: Any
) -> None:
    """Run one of the Kernel of Truth's experiments: a table and a plot.

    Options that are not given are those of the paper's protocol: true or false, whole cascades of at
    least 600 nodes, 10 splits by group, and 15 trials of tuning for the F1 of the minority class.
    """
    from rumorwatch import api
    from rumorwatch.evaluation.plots import require_format

    plot = plot or Path(f"study-{name}.png")
    require_format(plot.suffix)
    result = api.study(name, *reading.open_all(sources, output=plot), **options.given(settings))
    _show(result, as_json)
    api.write_plot(result, plot)
    log.info("wrote %s", plot)
