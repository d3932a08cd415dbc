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
CURVE_WINDOWS, CURVE_POSTS = "5m,15m,1h,6h,24h,72h", "1,5,10,25,50,100"
_ALIASES = {"rumor": "rumor-or-not", "veracity": "true-or-false", "loeo": "leave-one-event-out"}


def _expand_alias(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    return value and _ALIASES.get(value.lower(), value)


def _counts(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[int]:
    return [click.IntRange(1)(count, option, context) for value in values for count in value.split(",")]


# These options have no defaults here, so that a preset can tell which were given.
_protocol = options.stacked(
    click.option(
        "--task", callback=_expand_alias, help="Choose the classes: 4-class, 3-class, rumor-or-not or true-or-false."
    ),
    click.option(
        "--split",
        callback=_expand_alias,
        help="Choose the split: event, holdout, leave-one-event-out, random, time, published or published:NAME.",
    ),
    click.option("--min-size", type=click.IntRange(1), help="Use only cascades of at least this many nodes."),
    click.option("--repeats", type=click.IntRange(1, 1000), help="Repeat with this many seeds."),
    click.option("--goal", type=click.Choice(["log-loss", "minority-f1"]), help="Have training optimise this figure."),
    options.as_json,
)


def _show(result: Evaluation | Study, as_json: bool) -> None:
    if as_json:
        print_records([result])
    else:
        print(f"{printable(result.title)}\n\n{result.table()}", flush=True)
    for note in result.notes:
        log.warning("note: %s", printable(note, 2000))


@click.command()
@options.sources
@options.detectors
@_protocol
@click.option("--ablation", is_flag=True, help="Also compare the variants of semantic, by default over three seeds.")
@options.alert_precision
@click.option("--predictions", is_flag=True, help="Print JSON that includes each cascade's prediction.")
@click.option("--report", type=options.PATH, metavar="FILE.html", help="Also write a self-contained page.")
@click.option(
    "--posts",
    multiple=True,
    callback=_counts,
    metavar="N",
    help="Also test each cascade as it stood at its Nth post. Repeat it, or list several with commas.",
)
@click.option(
    "--curves",
    type=options.PATH,
    metavar="FILE.png",
    help=f"Draw F1 by time and by posts, by default at {CURVE_WINDOWS} and at {CURVE_POSTS}.",
)
@options.training
@options.detector_options
@reads_sources(with_labels=True)
def evaluate(
    reading: Reading,
    /,
    sources: tuple[Path, ...],
    as_json: bool,
    report: Path | None,
    curves: Path | None,
    **settings: Any,
) -> None:
    """Cross-validate detectors in each window, beside three controls.

    By default it tests all of the source's classes in five folds of whole groups, and pools the folds.
    """
    from rumorwatch import api

    given = options.given(settings)
    if curves:
        from rumorwatch.evaluation.plots import require_format

        require_format(curves.suffix)
        given.setdefault("windows", CURVE_WINDOWS)
        if given.get("min_size", 1) == 1 and "preset" not in given:
            given.setdefault("posts", list(map(int, CURVE_POSTS.split(","))))
    result = api.evaluate(*reading.open_all(sources, report, curves), **given)
    _show(result, as_json or settings["predictions"])
    if report:
        api.write_report(result, report)
    if curves:
        api.write_plot(result, curves)
        log.info("wrote %s", curves)


@click.command()
@click.argument("name", type=click.Choice(STUDIES))
@options.sources
@_protocol
@options.plot(show_default="study-NAME.png")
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
    result = api.study(name, *reading.open_all(sources, plot), **options.given(settings))
    _show(result, as_json)
    api.write_plot(result, plot)
    log.info("wrote %s", plot)
