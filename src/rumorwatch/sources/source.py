"""The `Source` that every reader returns: events in any order, and the labels of their cascades."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from rumorwatch.events import Event
from rumorwatch.sources.read_report import ReadReport

EVENTS_AT_A_TIME = 8192

ReadEvents = Callable[[], Iterator[list[Event]]]
Part = Literal["train", "dev", "test"]
Splits = dict[str, list[dict[str, Part]]]
"""The folds of each published split, by its name. A fold gives the part of each cascade that it uses."""


class Label(NamedTuple):
    """What is known about one cascade. `name` is one of `events.CLASSES`."""

    name: str
    group: str | None
    """The story or event. Cascades of one group are never on both sides of a split."""


@dataclass(frozen=True)
class Source:
    """Events that can be read any number of times, with their labels. `open_source` makes one."""

    name: str
    labels: dict[str, Label]
    read: ReadEvents
    """Reads the unrepaired events, some thousands at a time. Each call starts again, and reports rejections again."""
    splits: Splits = field(default_factory=dict)
    format: str = "events"
    files: frozenset[Path] = frozenset()
    """The user's files that are read, which no output may replace."""
    report: ReadReport = field(default_factory=ReadReport)
    """The counts of the latest call of `read`."""

    def reads(self, path: Path) -> bool:
        """Whether the path is one of the source's input files."""
        return path.resolve() in self.files


def regrouped(batches: Iterable[list[Event]], size: int) -> Iterator[list[Event]]:
    """Joins small batches, and leaves out empty ones."""
    held: list[Event] = []
    for events in batches:
        held += events
        if len(held) >= size:
            yield held
            held = []
    if held:
        yield held
