"""The fact-checker's commands: `console`, `reviews` and `compare`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rumorwatch.cli import options
from rumorwatch.cli.connecting import connects, read_secret
from rumorwatch.cli.output import log, print_records
from rumorwatch.cli.scoring import load_model
from rumorwatch.cli.sources import Reading, reads_sources
from rumorwatch.windows import UNITS

if TYPE_CHECKING:
    from rumorwatch.console.feed import StoreFeed
    from rumorwatch.sources.source import Source
    from rumorwatch.stream.clients.broker import Broker

DEMO_SPEED = 300
_BROKER_ONLY = {"prefix": "--prefix", "topics": "--topic", "run": "--run"}
_SOURCE_ONLY = {"speed": "--speed", "labels_after": "--labels-after", "windows": "--window", "base_rate": "--base-rate"}

store_argument = click.argument("store", type=options.PATH)
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=6067, help="The console's port; 0 picks a free one."
)


@click.command()
@click.argument("source", type=options.PATH, required=False)
@connects("Read the topics instead of a SOURCE.")
@options.prefix
@options.topics
@click.option("--run", metavar="ID", help="Show this replay instead of live traffic.")
@options.serving
@options.speed
@click.option("--labels-after", type=options.Duration(), help="A SOURCE's own labels arrive this long after each root.")
@click.option("--store", type=options.PATH, show_default="NAME.reviews.sqlite, after the SOURCE or prefix")
@click.option("--keep", type=options.Duration(), default="14d", help="How long an unreviewed cascade is kept.")
@click.option(
    "--keep-reviewed", type=options.Duration(), default="365d", help="How long a reviewed one's events are kept."
)
@click.option("--host", default="127.0.0.1", help="Any address but loopback needs a password.")
@port_option
@click.option(
    "--password-file", type=options.PATH, help="A file with the password. Or set RUMORWATCH_CONSOLE_PASSWORD."
)
@reads_sources(with_labels=True)
def console(reading: Reading, /, source: Path | None, broker: Broker | None, **settings: Any) -> None:
    """Serve the page on which cascades are reviewed.

    It follows the topics of --broker, or scores a SOURCE itself. With --broker, give the same --model as the workers
    use, so that the console can explain their scores.
    """
    if (source is None) == (broker is None):
        raise click.UsageError("give either a SOURCE or --broker; to try it out, run `rumorwatch demo --console`")
    others, owner = (_SOURCE_ONLY, "a SOURCE") if broker else (_BROKER_ONLY, "--broker")
    if misplaced := options.given(settings).keys() & others:
        raise click.UsageError(f"{others[min(misplaced)]} is for {owner}")
    if broker and reading.has_options:
        raise click.UsageError("the options that say how a SOURCE is read have no use with --broker")

    from rumorwatch.console import guard
    from rumorwatch.console.retention import Retention

    password = read_secret(settings["password_file"], guard.PASSWORD)
    guard.require_password(settings["host"], password)
    retention = Retention(settings["keep"], settings["keep_reviewed"])

    from rumorwatch.console.serving import serve  # slow to import, so after the checks

    feed, name = _topic_feed(broker, settings) if broker else _source_feed(reading, Path(source or ""), settings)
    store = settings["store"] or Path(f"{name}.reviews.sqlite")
    serve(feed, store, retention, settings["host"], settings["port"], password)


def _topic_feed(broker: Broker, settings: dict[str, Any]) -> tuple[StoreFeed, str]:
    """Returns the feed, and the default name of its store."""
    from rumorwatch.console.topic_feed import TopicFeed
    from rumorwatch.stream.topics import Topics

    topics, run = Topics(settings["prefix"], settings["topics"]), settings["run"]
    feed = TopicFeed(broker, topics, run, load_model(settings), settings["keep"])
    return feed, f"{topics.prefix}.{run}" if run else topics.prefix


def _source_feed(reading: Reading, source: Path, settings: dict[str, Any]) -> tuple[StoreFeed, str]:
    """Returns the feed, and the default name of its store."""
    from rumorwatch.console.source_feed import SourceFeed

    feed = SourceFeed(reading.open(source), load_model(settings), settings["speed"], settings["labels_after"])
    return feed, re.sub(r"[^\w.-]+", "-", source.resolve().name).strip(".-") or "source"


def demo_console(history: Source, seed: int, port: int) -> None:
    """Serves the console on simulated cascades. The store is temporary, because its data is made up."""
    from tempfile import TemporaryDirectory

    from rumorwatch import api
    from rumorwatch.console.retention import Retention
    from rumorwatch.console.serving import serve
    from rumorwatch.console.source_feed import SourceFeed

    model = api.train(history, seed=seed, root_encoder="static")
    fresh = api.simulate(len(history.labels), seed + 1)
    feed = SourceFeed(fresh, model, DEMO_SPEED, labels_after=4 * UNITS["d"], head_start=8 * UNITS["d"])
    log.info("the cascades are simulated, and so are the labels that arrive for them; Ctrl-C ends the demo")
    with TemporaryDirectory(prefix="rumorwatch-") as folder:
        store = Path(folder, "demo.reviews.sqlite")
        serve(feed, store, Retention(), "127.0.0.1", port, opens_browser=sys.stdout.isatty())


@click.command()
@store_argument
@click.option("-o", "--output", type=options.PATH, help="Write the reviewed cascades as a cascade folder instead.")
@click.option(
    "--hold-out",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    help="Leave this share of the stories, the newest, out of the folder, to compare models on.",
)
def reviews(store: Path, output: Path | None, hold_out: float) -> None:
    """Print the verdicts in a console's STORE as CSV, or export their cascades for `train`."""
    if hold_out and not output:
        raise click.UsageError("--hold-out is for the cascade folder of -o")
    from rumorwatch import api

    if output:
        log.info("wrote %d reviewed cascades to %s", api.export_reviews(store, output, hold_out), output)
    else:
        sys.stdout.buffer.write(api.reviews_csv(store))


@click.command()
@store_argument
@click.option("--model", type=options.PATH, required=True, help="The new model's folder.")
@options.base_rate
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def compare(store: Path, model: Path, base_rate: float | None, as_json: bool) -> None:
    """Compare a new model with the live scores, on the reviewed cascades in a console's STORE."""
    from rumorwatch import api

    found = api.compare(store, api.Model.load(model).adjusted(base_rate=base_rate))
    if found.left_out:
        log.warning("left out, because the new model was trained on their stories: %d cascades", found.left_out)
    if as_json:
        print_records([found])
    else:
        print(found.table())
