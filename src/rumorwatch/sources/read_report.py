"""Counts the records of a source that gave no event, and the values that were inferred for others."""

import logging
from collections import Counter
from typing import Any

from rumorwatch.rejections import MAX_REPORTED, Rejections, printable

log = logging.getLogger("rumorwatch")


class ReadReport(Rejections):
    """The counts of one reading. Rejections go on to `rejections`, or without it are kept for `snapshot`."""

    def __init__(self, rejections: Rejections | None = None) -> None:
        super().__init__()
        self._rejections = rejections
        self._kept: list[tuple[str, str]] = []
        self.notes: list[str] = []
        self.skipped: Counter[str] = Counter()
        """The numbers of valid records that are not events, by what they are."""
        self.inferred: Counter[str] = Counter()
        """The numbers of parents and times that the source does not state, by how they were found."""
        self.derived = self.derived_repeats = 0
        """The number of events that have no record of their own, and how many of those are repeats."""

    def derive(self, what: str, events: int, repeats: int = 0) -> None:
        """Counts events that were made from other records, such as the copies for a quote's cascade."""
        self.inferred += Counter({what: events})
        self.derived += events
        self.derived_repeats += repeats

    def add(self, place: str, cause: str) -> None:
        self.count += 1
        if self._rejections:
            self._rejections.add(place, cause)
        elif self.count <= MAX_REPORTED:
            self._kept.append((place, cause))

    def clear(self) -> None:
        self.count = self.derived = self.derived_repeats = 0
        self.skipped.clear()
        self.inferred.clear()

    def snapshot(self) -> dict[str, Any]:
        """The notes, rejections and counts so far, in a form that JSON can hold."""
        kept = {"count": self.count, "rejections": self._kept, "notes": self.notes}
        return kept | {"skipped": self.skipped, "inferred": self.inferred}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Logs and counts all that is in a snapshot, as if it happened now."""
        for note in snapshot["notes"]:
            log.info("%s", printable(note, 2000))
        for place, cause in snapshot["rejections"]:
            self.add(place, cause)
        for _ in range(snapshot["count"] - len(snapshot["rejections"])):
            self.add("", "")  # it will be counted but not listed, so it needs no text
        self.skipped.update(snapshot["skipped"])
        self.inferred.update(snapshot["inferred"])
