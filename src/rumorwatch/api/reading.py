"""Describes and converts sources."""

from collections.abc import Iterable
from pathlib import Path

from rumorwatch.api.arguments import SourceLike, as_source
from rumorwatch.files import StrPath
from rumorwatch.sources import inspection
from rumorwatch.sources.convert import write_folder, write_private_folder
from rumorwatch.sources.inspection import Inspection
from rumorwatch.windows import DEFAULT_WINDOWS, parse_windows


def inspect(source: SourceLike, windows: Iterable[str] = DEFAULT_WINDOWS) -> Inspection:
    """Describes what a source holds, and accounts for each of its records.

    >>> api.inspect(api.simulate(cascades=8, seed=0)).cascades
    8
    """
    parsed = parse_windows(windows)
    return inspection.inspect(as_source(source), parsed)


def convert(source: SourceLike, folder: StrPath, sanitize: bool = False) -> int:
    """Writes a cascade folder, and returns the number of events. `sanitize` leaves out all that could identify anyone.

    >>> api.convert([{"cascade": "a", "id": "a", "kind": "post", "time": "2026-01-07T10:00:00Z"}], "one-post")
    1
    """
    return (write_private_folder if sanitize else write_folder)(as_source(source), Path(folder))
