"""What is stored of a run beside its cascades and timers. This is a stored format."""

import msgspec

from rumorwatch.engine.watermarks import Watermark
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.table import EVERYTHING, Store
from rumorwatch.windows import START_OF_TIME


class RunRecord(msgspec.Struct):
    """The clocks and totals of one run on one partition. Every transaction that changes the run rewrites it."""

    windows: list[int]
    """The lengths of the windows that its cascades are stored for."""
    inputs: list[Watermark]
    """The watermark of each partition of the events topic."""
    written_at: int
    gc_watermark: int = START_OF_TIME
    oldest_root: int = START_OF_TIME
    cascades: int = 0
    events: int = 0
    orphans: int = 0
    next_page: int = 0
    undelivered: bytes = b""
    """The cascades that this transaction scored, each as a TIMER with the end of its first such window."""
    withdrawn: list[int] = []
    """The keys of the cascades whose alerts this transaction withdrew."""
    offsets: dict[str, dict[int, int]] = {}
    """The committed offsets of the inputs, by topic and partition. The events topic has an empty name."""
    migrated_encoding: str = ""
    """What embedded the posts of the migrated cascades, which have no text. It is empty if they have no posts."""
    migrated_until: int = START_OF_TIME
    """The gc watermark by which the windows of all migrated cascades have closed."""

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


def stored_runs(store: Store) -> dict[str, RunRecord]:
    """The record of each run in the store, by the run's name."""
    found = store.scan(keys.RUNS, EVERYTHING)
    return {key.removeprefix(keys.RUNS).decode(): msgspec.msgpack.decode(value, type=RunRecord) for key, value in found}
