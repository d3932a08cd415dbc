"""The commands that put a trained model to work."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rumorwatch.cli import options
from rumorwatch.cli.output import log, print_records
from rumorwatch.cli.sources import Reading, reads_sources

if TYPE_CHECKING:
    from rumorwatch.models.model import Model


def load_model(settings: dict[str, Any]) -> Model:
    """Opens the model that the settings name, and removes the model's options from them."""
    from rumorwatch.models.model import Model

    folder = settings.pop("model")
    model = Model.load(folder).adjusted(settings.pop("windows", ()), settings.pop("base_rate"))
    if folder is None:
        log.info("using the packaged model, which ranks stories for a person to check; see docs/model-card.md")
    return model


def pop_alert_options(settings: dict[str, Any]) -> dict[str, Any]:
    """Removes the options of alerts from the settings, and returns them as keywords for `choose_threshold`."""
    names = {
        "precision": "alert_precision",
        "per_day": "alerts_per_day",
        "sample": "alert_sample",
        "risk": "alert_risk",
    }
    return {name: settings.pop(option) for name, option in names.items()}


@click.command()
@options.source
@options.serving
@options.min_size
@options.live
@reads_sources(with_labels=False)
def score(reading: Reading, /, source: Path, **settings: Any) -> None:
    """Print scores as JSON Lines.

    A file may be in any order. The SOURCE - reads a live stream from standard input; only there do
    the options of time and the limits apply.
    """
    from rumorwatch.engine.config import EngineConfig
    from rumorwatch.replay import embedded

    if str(source) == "-" and reading.has_options:
        raise click.UsageError("a live stream is events as JSON Lines; to pipe in a table, give /dev/stdin")
    model = load_model(settings)
    if str(source) == "-":
        scored = embedded.score_live(sys.stdin.fileno(), "<stdin>", model, EngineConfig(**settings), reading.rejections)
    else:
        scored = (
            some.for_json()
            for some in embedded.predict_source(reading.open(source), model, EngineConfig(settings["min_size"]))
        )
    for scores in scored:
        print_records(scores)


@click.command()
@options.source
@options.serving
@options.alerting
@options.min_size
@reads_sources(with_labels=True)
def alerts(reading: Reading, /, source: Path, **settings: Any) -> None:
    """Print the alerts that a worker would raise, as JSON Lines, and say how good they are."""
    from rumorwatch import api

    model, alert_options = load_model(settings), pop_alert_options(settings)
    alert_options["sample"] = alert_options["sample"] and reading.open(alert_options["sample"])
    for alert in api.alerts(reading.open(source), model, **alert_options, **settings):
        print_records([alert])


@click.command()
@options.source
@click.option("--cascade", metavar="ID", required=True, help="Explain the cascade whose root has this id.")
@options.model
@options.base_rate
@click.option("--window", show_default="the model's last", help="Explain the score of this window.")
@click.option("--top", type=click.IntRange(0, 50), default=10, help="Show this many replies.")
@options.plot(default="explanation.png")
@options.as_json
@reads_sources(with_labels=False)
def explain(reading: Reading, /, source: Path, plot: Path, as_json: bool, **settings: Any) -> None:
    """Show and draw why a cascade has its score: the evidence, and the replies that weighed most."""
    from rumorwatch import api
    from rumorwatch.evaluation.plots import require_format

    require_format(plot.suffix)
    (opened,), model = reading.open_all([source], plot), load_model(settings)
    found = api.explain(opened, model=model, **settings)
    if as_json:
        print_records([found])
    else:
        print(found.text(), flush=True)
    api.write_plot(found, plot)
    log.info("wrote %s", plot)
