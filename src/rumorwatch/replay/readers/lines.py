"""Events as JSON Lines."""

from collections.abc import Iterator
from pathlib import Path

from rumorwatch.decoding import EMPTY, MAX_RECORD_BYTES, decode_events
from rumorwatch.events import Event
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections

BLOCK_BYTES = 1 << 20


class LineDecoder:
    """Takes a file's bytes in pieces of any size, and reports broken lines by their number."""

    def __init__(self, name: str, rejections: Rejections) -> None:
        self._name, self._rejections = name, rejections
        self._unfinished = b""
        self._next_line = 1

    def feed(self, block: bytes) -> list[Event]:
        """The events of the lines that this block completes. An empty block ends the file."""
        lines = block.split(b"\n")
        lines[0] = self._unfinished + lines[0]
        # One byte past the limit is enough to have a line refused.
        self._unfinished = lines.pop()[: MAX_RECORD_BYTES + 1] if block else b""
        events, failures = decode_events(lines)
        for position, reason in failures.items():
            if reason != EMPTY:
                self._rejections.add(f"{self._name}:{self._next_line + position}", reason)
        self._next_line += len(lines)
        return events


def read_events(path: Path, rejections: Rejections) -> Iterator[list[Event]]:
    decoder = LineDecoder(str(path), rejections)
    progress = Progress(f"reading {path}", path.stat().st_size)
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            yield decoder.feed(block)
            progress.advance(len(block))
    yield decoder.feed(b"")
