"""The commands that read, train and replay, and the list of all commands."""

from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rumorwatch.cli import options
from rumorwatch.cli.connecting import connects
from rumorwatch.cli.console import compare, console, demo_console, port_option, reviews
from rumorwatch.cli.ingest import ingest
from rumorwatch.cli.output import json_lines, log, print_records, print_report
from rumorwatch.cli.research import evaluate, study
from rumorwatch.cli.scoring import alerts, explain, score
from rumorwatch.cli.sources import Reading, reads_sources
from rumorwatch.cli.workers import provisional, state, worker
from rumorwatch.files import replacing

if TYPE_CHECKING:
    from rumorwatch.stream.clients.broker import Broker

DEMO_CASCADES = 1600


@click.command()
@connects("Stream through Kafka and a worker.")
@options.output(help="Also write the cascades as a cascade folder.")
@click.option("--console", "in_console", is_flag=True, help="Open the console on a running replay instead.")
@port_option
@options.seed
def demo(broker: Broker | None, output: Path | None, in_console: bool, port: int, seed: int) -> None:
    """Train on simulated cascades, stream others, and print their F1."""
    if in_console and (broker or output):
        raise click.UsageError("--console takes neither --broker nor -o")
    if not in_console and options.given({"port": port}):
        raise click.UsageError("--port is for --console")
    from rumorwatch import api

    log.info("simulating %d cascades (a first run also compiles, for some seconds)", DEMO_CASCADES)
    source = api.simulate(DEMO_CASCADES, seed)
    if in_console:
        return demo_console(source, seed, port)
    report = api.replay(source, broker=broker, seed=seed, root_encoder="static")
    if output:
        api.convert(source, output)
    example = report.scores[0].cascade
    print(f"Scores of one simulated cascade, whose label is {source.labels[example].name}:\n")
    print_records([score for score in report.scores if score.cascade == example])
    print("\nF1 on simulated cascades of stories that the model has not seen:\n")
    print_report(report)
    print("\nThe classes are simulated to differ, so these figures say nothing about real rumors.")


@click.command()
@options.source
@options.output(required=True, help="The cascade folder to write.")
@click.option("--sanitize", is_flag=True, help="Keep no text, identity or clock time, and only binned counts.")
@reads_sources(with_labels=True)
def convert(reading: Reading, /, source: Path, output: Path, sanitize: bool) -> None:
    """Write SOURCE as a cascade folder, events in time order."""
    from rumorwatch import api

    opened = reading.open(source)
    log.info("wrote %d events and %d labels to %s", api.convert(opened, output, sanitize), len(opened.labels), output)


@click.command()
@options.source
@options.windows
@options.as_json
@reads_sources(with_labels=True)
def inspect(reading: Reading, /, source: Path, windows: tuple[str, ...], as_json: bool) -> None:
    """Describe SOURCE, and account for each of its records."""
    from rumorwatch import api

    found = api.inspect(reading.open(source), windows)
    if as_json:
        print_records([found])
    else:
        print(found.text())


@click.command()
@options.source
@options.windows
@options.iterations
@options.tag
@options.neighbours
@click.option("--attributes", is_flag=True, help="Add the hand-made attributes.")
@options.min_size
@reads_sources(with_labels=False)
def features(reading: Reading, /, source: Path, **settings: Any) -> None:
    """Print each window's WL pattern counts as JSON Lines."""
    from rumorwatch import api

    records = api.features(reading.open(source), **settings)
    while some := list(islice(records, 1024)):
        print_records(some)


@click.command()
@options.sources
@options.output(required=True, help="The model folder to write.")
@options.new_model
@reads_sources(with_labels=True)
def train(reading: Reading, /, sources: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Train a model on labelled cascades."""
    from rumorwatch import api
    from rumorwatch.models.config import TrainConfig
    from rumorwatch.models.folder import require_savable, require_writable
    from rumorwatch.training.train import make_detectors

    require_writable(output)
    name, windows = settings.pop("detector"), settings.pop("windows")
    (detector,) = make_detectors([name], TrainConfig(**settings), settings)
    require_savable(detector)
    model = api.train(*map(reading.open, sources), detector=detector, windows=windows, **settings)
    model.save(output)
    log.info("wrote model %s to %s", model.id, output)


@click.command()
@options.source
@click.option("--model", type=options.PATH, help="A folder that `train` wrote, or `default` for the packaged one.")
@options.base_rate
@connects("Stream through Kafka instead of the embedded engine.")
@options.prefix
@options.speed
@click.option("--scores", type=options.PATH, help="Write the final scores to this file as JSON Lines.")
@click.option(
    "--timeout", "timeout_s", type=click.FloatRange(1), default=60, help="Wait this many seconds for silent workers."
)
@options.min_size
@options.new_model
@reads_sources(with_labels=True)
def replay(reading: Reading, /, source: Path, scores: Path | None, base_rate: float | None, **settings: Any) -> None:
    """Stream history in time order, and print F1 per window.

    Without --model it trains on four fifths of the groups and replays the rest, with a worker of
    its own if --broker is given. With --model and --broker it uses the running workers.
    """
    from rumorwatch import api
    from rumorwatch.models.config import TrainOptions

    own = {"windows", *TrainOptions.__annotations__} - {"seed"}
    for_training = options.given(settings).keys() & own
    if settings["model"] and for_training:
        raise click.UsageError(f"--{min(for_training).replace('_', '-')} is for training; a --model has its own")
    if base_rate is not None:
        if not settings["model"]:
            raise click.UsageError("--base-rate is for a --model, to match its workers")
        settings["model"] = api.Model.load(settings["model"]).adjusted(base_rate=base_rate)
    (opened,) = reading.open_all([source], scores)
    with replacing(scores) if scores else nullcontext() as file:
        report = api.replay(opened, **settings)
        if file:
            file.write(json_lines(report.scores))
    print_report(report)


ALL = [demo, inspect, convert, features, train, score, alerts, explain, evaluate, study, replay, worker]
ALL += [provisional, state]
ALL += [ingest, console, reviews, compare]
