"""The commands that run a worker or query one."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rumorwatch.cli import options
from rumorwatch.cli.connecting import connects, topic_creation
from rumorwatch.cli.logs import set_up_service_logging
from rumorwatch.cli.output import print_records
from rumorwatch.cli.scoring import load_model, pop_alert_options
from rumorwatch.files import state_home

if TYPE_CHECKING:
    from rumorwatch.stream.clients.broker import Broker


@click.command(context_settings={"auto_envvar_prefix": "RUMORWATCH"})
@connects()
@options.serving
@options.alerting
@options.prefix
@options.topics
@click.option("--shadow", metavar="NAME", help="Score beside the live workers, to PREFIX.shadow.NAME.scores.")
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=state_home,
    show_default="~/.local/state/rumorwatch",
    help="The folder of the local store. Workers may share one.",
)
@click.option(
    "--allow-missing-text", is_flag=True, help="Take over cascades that an earlier release stored without text."
)
@topic_creation
@click.option("--host", default="127.0.0.1", help="The address of /metrics, /healthz and /readyz.")
@click.option("--port", type=click.IntRange(0, 65535), default=6066, help="Their port; 0 picks a free one.")
@options.log_format
@options.min_size
@options.live
def worker(
    broker: Broker, prefix: str, topics: list[str], shadow: str | None, log_format: str, **settings: Any
) -> None:
    """Score the events topic, alone or with other workers. SIGHUP loads the model again.

    Each option can also be set as RUMORWATCH_<OPTION>, such as RUMORWATCH_MIN_SIZE.
    """
    set_up_service_logging(log_format)
    from rumorwatch.engine.config import EngineConfig
    from rumorwatch.replay.alerting import choose_threshold
    from rumorwatch.stream.app.processor import Setup
    from rumorwatch.stream.app.worker import run_worker
    from rumorwatch.stream.topics import Topics

    worker_options = {
        name: settings.pop(name) for name in ("state", "partitions", "replication_factor", "host", "port")
    }

    def load() -> Setup:
        config = dict(settings)
        model, alert_options = load_model(config), pop_alert_options(config)
        if alert_options["sample"]:
            from rumorwatch.sources.readers.detect import open_source

            alert_options["sample"] = open_source(alert_options["sample"], with_labels=False)
        return Setup(
            model,
            EngineConfig(**config, alert_risk=choose_threshold(model, **alert_options, min_size=config["min_size"])),
        )

    run_worker(broker, load, Topics(prefix, topics, shadow), **worker_options)


_asks_about_a_cascade = options.stacked(
    click.argument("cascade"),
    connects(),
    options.prefix,
    click.option(
        "--timeout", "timeout_s", type=click.FloatRange(1), default=30, help="Seconds to wait for the worker."
    ),
)


@click.command()
@_asks_about_a_cascade
def provisional(cascade: str, broker: Broker, prefix: str, timeout_s: float) -> None:
    """Print the score so far of a live CASCADE, from the worker that has it."""
    from rumorwatch.stream.clients.query import provisional_score

    print_records([provisional_score(cascade, broker, prefix, timeout_s)])


@click.command()
@_asks_about_a_cascade
def state(cascade: str, broker: Broker, prefix: str, timeout_s: float) -> None:
    """Print what the workers' table holds for CASCADE: its tree, its WL state and its thread."""
    from rumorwatch.stream.clients.query import table_entry

    print_records([table_entry(cascade, broker, prefix, timeout_s)])
