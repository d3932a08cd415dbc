"""What every reader gives: events, in any order, and the labels of their cascades."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rumorwatch.events import Event


class Label(NamedTuple):
    name: str
    group: str | None
    """The story or event. Cascades of one group are never on both sides of a split."""


@dataclass(frozen=True)
class Source:
    name: str
    labels: dict[str, Label]
    read: Callable[[], Iterator[list[Event]]]
    """Reads the events, some thousands at a time. Each call reads, and reports rejections, anew."""
    file: Path | None = None
    """The events file, if that is what is read."""

    def group_of(self, cascade: str) -> str:
        """A cascade with no group is a group of its own."""
        group = self.labels[cascade].group
        return f"cascade {cascade}" if group is None else f"group {group}"
