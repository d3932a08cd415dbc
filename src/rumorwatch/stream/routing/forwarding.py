"""Events on their way to their cascade's partition, and their form in the forward topic."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch.features.batch import POST, Batch, pack_rows, unpack_rows
from rumorwatch.features.compiled import Array
from rumorwatch.features.rows import KINDS
from rumorwatch.stream.wire import FORWARD_VERSION, Forward, InputWatermark

# With the longest ids, and texts, a forwarded record of this many events is still within wire.MAX_VALUE_BYTES.
FORWARD_ROWS, FORWARD_TEXTS = 112, 40
_OFFSET = np.dtype("<i8")

_decode = msgspec.msgpack.Decoder(Forward).decode


class Parcel(NamedTuple):
    """Events, and the records that they came in."""

    topic: str
    partition: int
    batch: Batch
    offsets: Array


def pack(run: str, parcel: Parcel) -> Iterator[Forward]:
    step = FORWARD_TEXTS if parcel.batch.texts else FORWARD_ROWS
    for start in range(0, len(parcel.offsets), step):
        part, offsets = parcel.batch.take(slice(start, start + step)), parcel.offsets[start : start + step]
        rows, accounts, authors = pack_rows(part.rows)
        yield Forward(
            *(FORWARD_VERSION, run, parcel.partition, rows, part.names, None, accounts, part.texts, authors),
            topic=parcel.topic,
            offsets=offsets.astype(_OFFSET).tobytes(),
        )


def unpack(value: bytes, partitions: int) -> tuple[Forward, Parcel | None]:
    """Raises ValueError or msgspec's error for what no worker has written."""
    message = _decode(value)
    if message.watermark:  # as version 1 gave it
        message.marks = [InputWatermark("", message.source, message.watermark)]
    if not all(mark.topic or 0 <= mark.partition < partitions for mark in message.marks):
        raise ValueError("it has the watermark of a partition that there is not")
    if not message.rows:
        return message, None
    rows = unpack_rows(message.rows, message.accounts, message.authors)
    offsets = np.frombuffer(message.offsets, _OFFSET) if message.offsets else np.full(len(rows), -1)
    is_named = message.names.keys() >= set(rows["cascade"][rows["kind"] == POST].tolist())
    if {len(message.texts), len(offsets)} - {0, len(rows)} or not is_named or rows["kind"].max() >= len(KINDS):
        raise ValueError("its parts do not match")
    return message, Parcel(message.topic, message.source, Batch(rows, message.names, message.texts), offsets)
