"""Input that could not be used."""

import logging

log = logging.getLogger("rumorwatch")

MAX_REPORTED = 1000


class Rejections:
    """Reports and counts the pieces of input that could not be used, while the rest goes on."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, place: str, cause: str) -> None:
        self.count += 1
        if self.count <= MAX_REPORTED:
            log.warning("%s: %s", printable(place, 2000), printable(cause))
        elif self.count == MAX_REPORTED + 1:
            log.warning("further rejected records are counted but not listed")


def printable(text: str, limit: int = 300) -> str:
    """`text` cut short and escaped, so that quoted input cannot steer a terminal or fill a log."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:limit])
    return shown if len(text) <= limit else shown + "..."
