"""The options that say how a SOURCE is read."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rumorwatch.cli.options import PATH, Command, stacked
from rumorwatch.errors import RumorwatchError
from rumorwatch.rejections import Rejections

if TYPE_CHECKING:
    from rumorwatch.sources.source import Source


def _columns(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Parses the values of --column. One value may hold several pairs, with commas between them."""
    columns: dict[str, str] = {}
    for text in given:
        for pair in text.split(",") if text.count("=") > 1 else [text]:
            ours, _, theirs = pair.partition("=")
            if not (ours.strip() and theirs.strip()):
                raise click.BadParameter(f"{pair!r} is not FIELD=NAME, such as time=created_at")
            if columns.setdefault(ours, theirs) != theirs:
                raise click.BadParameter(f"{ours} is named twice")
    return columns


_OF_EVENTS = {
    "columns": click.option(
        "--column",
        "columns",
        metavar="FIELD=NAME",
        multiple=True,
        callback=_columns,
        help="The table's own name for one of our fields, such as time=created_at. Repeat it for each.",
    ),
    "time_format": click.option(
        "--time-format",
        metavar="FORMAT",
        help="How a table writes its times: s, ms, us, ns, excel, or a strptime pattern.",
    ),
    "timezone": click.option(
        "--timezone", metavar="ZONE", help="The zone of a table's times that name none, by default UTC."
    ),
    "follows": click.option("--follows", type=PATH, help="Who follows whom, to infer the paths of retweets."),
}
_OF_LABELS = {
    "labels": click.option("--labels", type=PATH, help="A table of labels to use instead of the source's own."),
    "groups": click.option("--groups", type=PATH, help="The event file of Twitter15/16, if it is not found nearby."),
}


class Reading:
    """Opens a command's sources with the options that it was given."""

    def __init__(self, rejections: Rejections, with_labels: bool, options: dict[str, Any]) -> None:
        self.rejections, self.has_options = rejections, any(options.values())
        self._options: dict[str, Any] = options | {"with_labels": with_labels}

    def open(self, path: Path) -> Source:
        from rumorwatch.sources.readers.detect import open_source

        return open_source(path, self.rejections, **self._options)

    def open_all(self, paths: Sequence[Path], *outputs: Path | None) -> list[Source]:
        """Opens the sources, and fails before any long work if an output is a folder or one of their files."""
        opened = list(map(self.open, paths))
        for output in filter(None, outputs):
            if output.is_dir():
                raise RumorwatchError(f"{output}: is a folder; name a file")
            if any(source.reads(output) for source in opened):
                raise RumorwatchError(f"{output}: is the source itself; write elsewhere")
        return opened


def reads_sources(with_labels: bool) -> Callable[[Command], Command]:
    """Returns a decorator that adds these options to a command, and passes it a `Reading` as its first argument."""
    options = _OF_EVENTS | (_OF_LABELS if with_labels else {})

    def decorate(command: Command) -> Command:
        @wraps(command)
        @click.pass_obj
        def run(rejections: Rejections, /, **given: Any) -> None:
            reading = Reading(rejections, with_labels, {name: given.pop(name) for name in options})
            command(reading, **given)

        return stacked(*options.values())(run)

    return decorate
