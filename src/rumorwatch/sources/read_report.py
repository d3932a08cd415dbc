"""The account of a source's records that gave no event, and of what was worked out for others."""

import logging
from collections import Counter
from typing import Any

from rumorwatch.rejections import MAX_REPORTED, Rejections, printable

log = logging.getLogger("rumorwatch")


class ReadReport(Rejections):
    """Passes rejections on, or keeps them if it has nowhere to report them yet."""

    def __init__(self, rejections: Rejections | None = None) -> None:
        super().__init__()
        self._rejections = rejections
        self._kept: list[tuple[str, str]] = []
        self.notes: list[str] = []
        self.skipped: Counter[str] = Counter()
        """Sound records that are no events, by what they are."""
        self.inferred: Counter[str] = Counter()
        """Parents and times that the source does not state, by how they were found."""
        self.derived = self.derived_repeats = 0
        """Events that have no record of their own, and how many of them are repeats."""

    def derive(self, what: str, events: int, repeats: int = 0) -> None:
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
        kept = {"count": self.count, "rejections": self._kept, "notes": self.notes}
        return kept | {"skipped": self.skipped, "inferred": self.inferred}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Reports and counts it all, as if it happened now."""
        for note in snapshot["notes"]:
            log.info("%s", printable(note, 2000))
        for place, cause in snapshot["rejections"]:
            self.add(place, cause)
        for _ in range(snapshot["count"] - len(snapshot["rejections"])):
            self.add("", "")  # past the limit of those that are listed
        self.skipped.update(snapshot["skipped"])
        self.inferred.update(snapshot["inferred"])
