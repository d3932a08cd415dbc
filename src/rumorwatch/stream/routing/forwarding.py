"""Packs events into records of the forward topic, which carries them to their owning partition."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch.features.batch import POST, Batch, pack_rows, unpack_rows
from rumorwatch.features.compiled import Array
from rumorwatch.features.rows import KINDS
from rumorwatch.stream.wire import FORWARD_VERSION, Forward, InputWatermark

# The most events in one record, without texts and with them. Even the longest then fit in wire.MAX_VALUE_BYTES.
FORWARD_ROWS, FORWARD_TEXTS = 112, 40
_OFFSET = np.dtype("<i8")

_decode = msgspec.msgpack.Decoder(Forward).decode


class SourcedBatch(NamedTuple):
    """Events of one run, with the place that they were read from, so that a rejection can name its record."""

    run: str
    topic: str
    partition: int
    batch: Batch
    offsets: Array

    def take(self, selection: Array) -> SourcedBatch:
        return self._replace(batch=self.batch.take(selection), offsets=self.offsets[selection])


def pack(events: SourcedBatch) -> Iterator[Forward]:
    """Splits the events into messages that each fit in a record."""
    size = FORWARD_TEXTS if events.batch.texts else FORWARD_ROWS
    for start in range(0, len(events.offsets), size):
        part, offsets = events.batch.take(slice(start, start + size)), events.offsets[start : start + size]
        rows, accounts, authors = pack_rows(part.rows)
        yield Forward(
            *(FORWARD_VERSION, events.run, events.partition, rows, part.names, None, accounts, part.texts, authors),
            topic=events.topic,
            offsets=offsets.astype(_OFFSET).tobytes(),
        )


def unpack(value: bytes, partitions: int) -> tuple[Forward, SourcedBatch | None]:
    """Decodes a record into its message and its events, if it has any.

    It raises ValueError or msgspec's error for a record that no worker could have written.
    """
    message = _decode(value)
    if message.v1_watermark:
        message.watermarks = [InputWatermark("", message.source, message.v1_watermark)]
    if not all(one.topic or 0 <= one.partition < partitions for one in message.watermarks):
        raise ValueError("it has the watermark of a partition that does not exist")
    if not message.rows:
        return message, None
    rows = unpack_rows(message.rows, message.accounts, message.authors)
    offsets = np.frombuffer(message.offsets, _OFFSET) if message.offsets else np.full(len(rows), -1)
    is_named = message.names.keys() >= set(rows["cascade"][rows["kind"] == POST].tolist())
    if {len(message.texts), len(offsets)} - {0, len(rows)} or not is_named or rows["kind"].max() >= len(KINDS):
        raise ValueError("its parts do not match")
    batch = Batch(rows, message.names, message.texts)
    return message, SourcedBatch(message.run, message.topic, message.source, batch, offsets)
