"""Reads state versions 1 to 3, only so that `migration` can convert them. Nothing writes these formats any more.

A run's state was a journal of *deltas*, each all that one checkpoint changed. A *segment* held a few small deltas in
one entry, or one large delta in several pages. Each owner of a partition wrote under a new *epoch*, and where two
epochs have a delta of the same number, the later one wins. Posts were in entries of their own, written with a delta.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cramjam
import msgspec

from rumorwatch.engine.watermarks import Watermark
from rumorwatch.errors import RumorwatchError

_DELTAS = "steps"


class Key(NamedTuple):
    version: int
    partition: int
    run: str
    epoch: int
    segment: int
    page: int
    holds: str = _DELTAS


class Changes(msgspec.Struct):
    """The rows and the statuses name a cascade by its serial number. A later status replaces an earlier one."""

    events: bytes
    status: bytes
    names: dict[int, str]
    gc_watermark: int = msgspec.field(name="settled")
    oldest_root: int
    accounts: bytes = b""
    authors: bytes = b""
    alerted: list[int] = []


class Delta(msgspec.Struct):
    changes: Changes
    inputs: list[Watermark]
    windows: list[int]
    written_at: int
    encoding: str = ""
    number: int = 0
    first_needed: int = 0


class EncodedPost(msgspec.Struct, array_like=True, gc=False):
    serial: int
    cascade: int
    id: int
    time: int
    length: int = 0
    digest: int = 0
    vector: bytes = b""
    summary: bytes = b""


def read_journal(entries: dict[Key, bytes]) -> tuple[list[Delta], Iterator[EncodedPost]]:
    """Returns the deltas of one run that count, and their posts. A later post replaces one with the same id."""
    segments = defaultdict(list)
    for key in sorted(key for key in entries if key.holds == _DELTAS):
        segments[key.epoch, key.segment].append(key)

    found: list[tuple[Delta, int]] = []
    for (epoch, _), keys in segments.items():
        is_whole = keys[-1].page == len(keys) - 1
        for delta in _frames(b"".join(entries[key] for key in keys) if is_whole else b"", keys[0].version):
            while found and found[-1][0].number >= delta.number:
                found.pop()
            found.append((delta, epoch))

    if found:
        last = found[-1][0]
        found = [(delta, epoch) for delta, epoch in found if delta.number >= last.first_needed]
        if len(found) != last.number - last.first_needed + 1:
            raise RumorwatchError(
                f"the stored state of partition {next(iter(entries)).partition} has gaps; its topic must be "
                "compacted, never deleted from. Start over with a new --prefix"
            )
    counted = {(epoch, delta.number) for delta, epoch in found}
    chunks = sorted(key for key in entries if key.holds != _DELTAS and (key.epoch, key.segment) in counted)
    posts = (post for key in chunks for post in msgspec.msgpack.decode(entries[key], type=list[EncodedPost]))
    return [delta for delta, _ in found], posts


def _frames(data: bytes, version: int) -> Iterator[Delta]:
    """Each delta has its length before it, and counts only if it is complete. Version 1 did not compress them."""
    start = 0
    while (end := start + 8 + int.from_bytes(data[start : start + 8], "little")) <= len(data):
        body = data[start + 8 : end]
        yield msgspec.msgpack.decode(body if version == 1 else bytes(cramjam.zstd.decompress(body)), type=Delta)
        start = end
