"""The commands that turn a platform's feed into events."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rumorwatch.cli import options
from rumorwatch.cli.connecting import connects, read_secret, topic_creation
from rumorwatch.cli.logs import set_up_service_logging
from rumorwatch.rejections import Rejections

if TYPE_CHECKING:
    from rumorwatch.feeds.pipeline import IngestConfig

TOKEN = "RUMORWATCH_X_TOKEN"
_FROM_ENVIRONMENT = {"auto_envvar_prefix": "RUMORWATCH"}


class _Phrase(click.types.StringParamType):
    envvar_list_splitter = ","


def _address_option(name: str, **settings: Any) -> Callable[[options.Command], options.Command]:
    """Reads its default from RUMORWATCH_INGEST_<NAME>, since a worker may share the environment and RUMORWATCH_PORT."""
    return click.option(f"--{name}", envvar=f"RUMORWATCH_INGEST_{name.upper()}", allow_from_autoenv=False, **settings)


_feed_options = options.stacked(
    connects(),
    options.prefix,
    click.option(
        "--language",
        "--lang",
        "language",
        multiple=True,
        metavar="TAG",
        help="Only roots in this language, such as en.",
    ),
    click.option(
        "--keyword", type=_Phrase(), multiple=True, metavar="WORDS", help="Only roots with this word or phrase."
    ),
    click.option(
        "--sample", type=click.FloatRange(0, 1, min_open=True), default=1.0, help="The share of cascades to keep."
    ),
    click.option(
        "--state",
        type=options.PATH,
        show_default="~/.local/state/rumorwatch/PREFIX.FEED.sqlite",
        help="The file that stores the index of posts and the cursor.",
    ),
    click.option("--remember", type=options.Duration(), default="5d", help="How long the index keeps a post."),
    topic_creation,
    _address_option("host", default="127.0.0.1", help="The address of /metrics."),
    _address_option("port", type=click.IntRange(0, 65535), help="Serve /metrics on this port; 0 picks a free one."),
    options.log_format,
)


def _config(language: list[str], keyword: list[str], sample: float, log_format: str, **settings: Any) -> IngestConfig:
    set_up_service_logging(log_format)
    from rumorwatch.feeds.cascade_filter import CascadeFilter
    from rumorwatch.feeds.pipeline import IngestConfig

    return IngestConfig(cascade_filter=CascadeFilter(language, keyword, sample), **settings)


@click.group()
def ingest() -> None:
    """Turn a platform's feed into events in Kafka.

    --language and --keyword can be repeated, or list several with commas. Each option can also be set as
    RUMORWATCH_<OPTION>, but --host and --port as RUMORWATCH_INGEST_HOST and RUMORWATCH_INGEST_PORT.
    """


@ingest.command(context_settings=_FROM_ENVIRONMENT)
@click.option("--url", default="wss://jetstream1.us-east.bsky.network/subscribe", help="A Jetstream server.")
@click.option("--since", type=options.Duration(), default="0", help="On the first start, begin this long ago.")
@_feed_options
def bluesky(url: str, since: int, host: str, port: int | None, **settings: Any) -> None:
    """Follow Bluesky's Jetstream, and resume where the last run ended."""
    config = _config(**settings)
    from rumorwatch.feeds.follower import follow
    from rumorwatch.feeds.jetstream import Jetstream

    follow(Jetstream(url, since), config, host, port)


@ingest.command(context_settings=_FROM_ENVIRONMENT)
@click.argument("files", metavar="[FILE]...", type=options.PATH, nargs=-1)
@click.option("--url", default="https://api.x.com/2/tweets/search/stream", help="The filtered stream.")
@click.option("--token-file", type=options.PATH, help=f"Holds the app's bearer token. Or set {TOKEN}.")
@click.option("--backfill", is_flag=True, help="Ask for what was missed while away. It needs Enterprise access.")
@_feed_options
@click.pass_obj
def x(
    rejections: Rejections,
    /,
    files: list[Path],
    url: str,
    token_file: Path | None,
    backfill: bool,
    host: str,
    port: int | None,
    **settings: Any,
) -> None:
    """Follow X's filtered stream, or send files or folders of its records."""
    config = _config(**settings)
    if files:
        from rumorwatch.feeds.files import send_files

        return send_files(files, config, rejections)
    token = read_secret(token_file, TOKEN)
    if not token:
        raise click.UsageError(f"give files, or a bearer token in --token-file or {TOKEN}")
    from rumorwatch.feeds.follower import follow
    from rumorwatch.feeds.x_stream import FilteredStream

    follow(FilteredStream(url, token, backfill), config, host, port)
