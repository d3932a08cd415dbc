"""Parses the bytes of a Kafka fetch (record batches, version 2) without making an object for each record.

A client's object for a record would cost more than all that the engine does with the event. The client
would also stop for good at a header whose name is not UTF-8.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from aiokafka import codec
from aiokafka.record.util import calc_crc32c

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array, compiled
from rumorwatch.stream.wire import RUN_HEADER, WATERMARK_HEADER

# Base offset, length, magic, CRC, attributes, last offset delta, producer and number of records.
_BATCH = struct.Struct(">qi4xbIhi16xq6xi")
_LENGTH_FROM, _CRC_FROM = 12, 21
_CODEC, _TRANSACTIONAL, _CONTROL = 7, 16, 32
_DECOMPRESS = (memoryview, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)
_RUN, _WATERMARK = (np.frombuffer(name.encode(), np.uint8) for name in (RUN_HEADER, WATERMARK_HEADER))

# Where each part of a record starts and ends in the bytes. A part that is null ends before it starts.
# `is_like_last` says that the record has the same run and the same `is_watermark` as the one before it.
_SPAN = np.dtype(
    [(name, "i8") for name in ("offset", "key", "key_end", "value", "value_end", "run", "run_end")]
    + [("is_watermark", "?"), ("is_like_last", "?")],
    align=True,
)


@dataclass(frozen=True)
class Fetch:
    """Records of one partition, as spans of one byte string. `next_offset` is the offset to commit after them."""

    topic: str
    partition: int
    data: bytes
    spans: Array
    next_offset: int
    deleted: int = 0
    """How many records before these Kafka deleted before they were read."""

    def __len__(self) -> int:
        return len(self.spans)

    def take(self, selection: Array | slice) -> Fetch:
        return replace(self, spans=self.spans[selection])

    def column(self, part: str) -> list[bytes | None]:
        """Each record's `key` or `value`."""
        data, spans = self.data, zip(self.spans[part].tolist(), self.spans[f"{part}_end"].tolist(), strict=True)
        return [data[start:end] if start <= end else None for start, end in spans]

    def by_run(self) -> Iterator[tuple[bytes | None, bool, Fetch]]:
        """Groups the records by their run header and by whether they are replay watermarks. Watermarks come last."""
        starts = [0, *(np.flatnonzero(~self.spans["is_like_last"][1:]) + 1).tolist()] if len(self) else []
        groups: defaultdict[tuple[bytes | None, bool], list[Array]] = defaultdict(list)
        for start, spans in zip(starts, np.split(self.spans, starts[1:]), strict=False):
            run, run_end, is_watermark = self.spans[["run", "run_end", "is_watermark"]][start].item()
            groups[self.data[run:run_end] if run <= run_end else None, is_watermark].append(spans)
        for (header, is_watermark), parts in sorted(groups.items(), key=lambda group: group[0][1]):
            yield header, is_watermark, replace(self, spans=np.concatenate(parts) if parts[1:] else parts[0])


def starts_whole_batch(data: bytes, at: int = 0) -> bool:
    """Whether a whole record batch starts at `at`. A broker cuts a fetch off at its size limit, even mid-batch."""
    return at + _LENGTH_FROM + int.from_bytes(data[at + 8 : at + _LENGTH_FROM]) <= len(data)


def read_fetch(topic: str, partition: int, data: bytes, offset: int, aborted: Sequence[tuple[int, int]] = ()) -> Fetch:
    """Finds the committed records from `offset` on.

    `aborted` has the producer's id and the first offset of each aborted transaction.
    """
    upcoming, aborting = sorted(aborted, key=lambda transaction: -transaction[1]), set()
    view, at, next_offset, bodies, batches = memoryview(data), 0, offset, [], []
    while starts_whole_batch(data, at):
        if data[at + 16] != 2:
            raise RumorwatchError(f"{topic} has records in a format from before Kafka 0.11, which is not read")
        base, length, _, crc, attributes, last, producer, count = _BATCH.unpack_from(data, at)
        batch, at = view[at : at + _LENGTH_FROM + length], at + _LENGTH_FROM + length
        if calc_crc32c(batch[_CRC_FROM:]) != crc:
            raise RumorwatchError(f"{topic}, partition {partition}: the batch at offset {base} is corrupt")
        next_offset = base + last + 1
        while upcoming and upcoming[-1][1] < next_offset:
            aborting.add(upcoming.pop()[0])
        if attributes & _CONTROL:
            aborting.discard(producer)
        elif count and not (attributes & _TRANSACTIONAL and producer in aborting):
            bodies.append(_DECOMPRESS[attributes & _CODEC](batch[_BATCH.size :]))
            batches.append((base, count, len(bodies[-1])))
    joined, table = b"".join(bodies), np.array(batches, np.int64).reshape(-1, 3)
    spans = np.empty(table[:, 1].sum(), _SPAN)
    _find_records(np.frombuffer(joined, np.uint8), table, _RUN, _WATERMARK, spans)
    return Fetch(topic, partition, joined, spans[np.searchsorted(spans["offset"], offset) :], next_offset)


@compiled
def _find_records(data: Array, batches: Array, run_name: Array, watermark_name: Array, spans: Array) -> None:
    """Fills in `spans`. It checks no bounds: the broker checked each record's framing, and the CRC has matched."""
    row = batch_start = 0
    for base, count, size in batches:
        at, batch_start = batch_start, batch_start + size
        for _ in range(count):
            span = spans[row]
            _, at = _varint(data, at)  # the length; then come a byte of attributes and the time
            _, at = _varint(data, at + 1)
            delta, at = _varint(data, at)
            span.offset, span.run, span.run_end, span.is_watermark = base + delta, 0, -1, False
            span.key, span.key_end, at = _sized(data, at)
            span.value, span.value_end, at = _sized(data, at)
            headers, at = _varint(data, at)
            for _ in range(headers):
                name, name_end, at = _sized(data, at)
                value, value_end, at = _sized(data, at)
                if _equal(data, name, name_end, run_name, 0, len(run_name)):
                    span.run, span.run_end = value, value_end
                span.is_watermark |= _equal(data, name, name_end, watermark_name, 0, len(watermark_name))
            last = spans[max(0, row - 1)]
            is_same_run = _equal(data, span.run, span.run_end, data, last.run, last.run_end)
            span.is_like_last = is_same_run and span.is_watermark == last.is_watermark
            row += 1


@compiled
def _varint(data: Array, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = int(data[at])
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
        if byte < 128:
            return value >> 1 ^ -(value & 1), at


@compiled
def _sized(data: Array, at: int) -> tuple[int, int, int]:
    length, at = _varint(data, at)
    return at, at + length, at + max(0, length)


@compiled
def _equal(one: Array, start: int, end: int, other: Array, other_start: int, other_end: int) -> bool:
    if end - start != other_end - other_start:
        return False
    differences = 0
    for step in range(end - start):
        differences |= one[start + step] ^ other[other_start + step]
    return differences == 0
