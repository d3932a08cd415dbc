"""Counts and reports input that could not be used."""

import logging

log = logging.getLogger("rumorwatch")

MAX_REPORTED = 1000


class Rejections:
    """Counts the records and files that could not be used, while the rest of the input is processed.

    Pass one to a function that reads input, and look at `count` afterwards. The first 1,000 rejections are also logged,
    as warnings of the logger "rumorwatch", each with its place and cause.

    Attributes:
        count: The number of rejections so far.
    """

    def __init__(self) -> None:
        self.count = 0

    def add(self, place: str, cause: str) -> None:
        """Records one rejection. `place` says where it was, such as a file and line, and `cause` what was wrong."""
        self.count += 1
        if self.count <= MAX_REPORTED:
            log.warning("%s: %s", printable(place, 2000), printable(cause))
        elif self.count == MAX_REPORTED + 1:
            log.warning("further rejected records are counted but not listed")


def printable(text: str, limit: int = 300) -> str:
    """Truncates and escapes a text, so that quoted input cannot control a terminal or fill a log."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:limit])
    return shown if len(text) <= limit else shown + "..."
