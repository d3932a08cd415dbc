"""What every reader gives: events, in any order, and the labels of their cascades."""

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
"""By name, each split's folds. A fold gives the part of each cascade that it uses."""


class Label(NamedTuple):
    name: str
    group: str | None
    """The story or event. Cascades of one group are never on both sides of a split."""


@dataclass(frozen=True)
class Source:
    name: str
    labels: dict[str, Label]
    read: ReadEvents
    """Reads the events, unrepaired, some thousands at a time. Each call reads, and reports rejections, anew."""
    splits: Splits = field(default_factory=dict)
    format: str = "events"
    files: frozenset[Path] = frozenset()
    """The user's files that are read, which no output may replace."""
    report: ReadReport = field(default_factory=ReadReport)
    """Of the latest reading."""

    def reads(self, path: Path) -> bool:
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
