"""The interface of a data set's reader, and the helpers that these readers share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from rumorwatch.decoding import UNUSABLE, reason, without_half_pairs
from rumorwatch.events import Event
from rumorwatch.rejections import Rejections
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.source import Splits
from rumorwatch.sources.storage.compression import DAMAGE
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.json_records import BOM
from rumorwatch.sources.tables.options import TableOptions


@dataclass(frozen=True)
class FoundFiles:
    """Where a data set was found, and the options that it is read with."""

    entries: Sequence[Entry]
    """The files or folders of the source that matched the data set."""
    top: Entry
    groups: Entry | None
    options: TableOptions


class DataSet(NamedTuple):
    """The reader of one data set. `matches` says whether a file or folder belongs to it."""

    name: str
    matches: Callable[[Entry], bool]
    events: Callable[[FoundFiles, ReadReport], Iterable[list[Event]]]
    labels: Callable[[FoundFiles, ReadReport], tuple[list[LabelRow], Splits]]


def parse_file[T](entry: Entry, parse: Callable[[bytes], T], rejections: Rejections) -> T | None:
    """Reads and parses a whole file. If that fails, the file is reported and None is returned."""
    try:
        data = entry.read().removeprefix(BOM)
        if not data or data.isspace():
            raise ValueError("the file is empty")
        return parse(without_half_pairs(data) if entry.name.endswith(".json") else data)
    except (*UNUSABLE, *DAMAGE) as error:
        rejections.add(entry.place, getattr(error, "strerror", None) or reason(error))
        return None


def read_json[T](entry: Entry, kind: type[T], rejections: Rejections) -> T | None:
    return parse_file(entry, lambda data: msgspec.json.decode(data, type=kind), rejections)


def read_lines(entry: Entry | None, rejections: Rejections) -> Iterator[tuple[int, str]]:
    """Yields the number and the text of each line that is not empty."""
    lines = entry and parse_file(entry, bytes.splitlines, rejections)
    for number, line in enumerate(lines or [], 1):
        if text := line.decode(errors="replace").strip():
            yield number, text


def json_files(folder: Entry | None) -> list[Entry]:
    return [entry for entry in folder.children.values() if entry.name.endswith(".json")] if folder else []
