"""The NumPy row that represents an event, and the conversion of events to rows.

Reading each event's fields in Python would cost more than parsing the event did. So msgspec serializes all the events
as MessagePack, and one compiled pass reads that into rows.
"""

from collections.abc import Sequence
from typing import Any, get_args

import msgspec
import numpy as np

from rumorwatch.events import Event, Kind, seconds_of
from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import hash_span, murmur2_span, u64
from rumorwatch.windows import SECOND, TIMELESS

KINDS: tuple[str, ...] = get_args(Kind)
# Ids are hashed to keys. An event that names no parent has the root as its parent.
LINK = np.dtype([("cascade", "<u8"), ("id", "<u8"), ("parent", "<u8"), ("time", "<i8"), ("kind", "u1")])
ACCOUNT = np.dtype([("followers", "<i4"), ("followees", "<i4")])
ROW = np.dtype([*LINK.descr, *ACCOUNT.descr, ("author", "<u4")])
UNKNOWN, NOBODY = -1, 0
MAX_COUNT = 2**31 - 1

_encode = msgspec.msgpack.Encoder().encode
_NIL, _TEXT, _NATURAL, _NEGATIVE, _FLOAT, _DATETIME, _OTHER = range(7)
_CASCADE, _ID, _PARENT, _KIND, _TIME, _AUTHOR, _, _FOLLOWERS, _FOLLOWEES = range(len(Event.__struct_fields__))


def _by_signature(names: Sequence[str]) -> Array:
    """Builds a perfect hash table that finds a name in `names` by its length and its last two bytes."""
    table = np.full(256, -1, np.int8)
    table[[(7 * len(name) + 3 * ord(name[-2]) + ord(name[-1])) % 256 for name in names]] = range(len(names))
    assert (table >= 0).sum() == len(names)
    return table


_FIELDS, _KINDS = _by_signature(Event.__struct_fields__), _by_signature(KINDS)


def to_rows(events: Sequence[Event], with_authors: bool = False, partitions: int = 0) -> tuple[Array, Array]:
    """Returns a row for each event, and each event's Kafka partition.

    The partition is the one out of `partitions` that Kafka's Java client picks for a record keyed by the event's
    cascade. It is 0 if `partitions` is not given.
    """
    rows, row_partitions = np.empty(len(events), ROW), np.zeros(len(events), np.int64)
    try:
        _parse_events(np.frombuffer(_encode(events), np.uint8), with_authors, partitions, rows, row_partitions)
    except OverflowError, TypeError, UnicodeError:
        packed = _encode(list(map(_with_plain_types, events)))
        _parse_events(np.frombuffer(packed, np.uint8), with_authors, partitions, rows, row_partitions)
    return rows, row_partitions


def _with_plain_types(event: Any) -> Event:
    """Converts the values that MessagePack cannot hold, such as integers over 64 bits or a caller's own types."""
    fields: dict[str, Any] = {"kind": KINDS[KINDS.index(event.kind)], "text": None}
    for name in ("cascade", "id", "parent", "author"):
        fields[name] = None if (value := getattr(event, name)) is None else str(value)
    for name in ("followers", "followees"):
        fields[name] = None if (count := getattr(event, name)) is None or not count >= 0 else int(min(count, MAX_COUNT))
    return Event(**fields, time=None if event.time is None else float(seconds_of(event.time)))


@compiled
def _parse_events(data: Array, with_authors: bool, partitions: int, rows: Array, row_partitions: Array) -> None:
    """Fills `rows` and `row_partitions` from a MessagePack array of events."""
    digits, bits = np.empty(21, np.uint8), np.empty(1, np.uint64)
    floats = bits.view(np.float64)
    at = 1 if len(rows) < 16 else 3 if len(rows) < 65536 else 5
    for number in range(len(rows)):
        row, fields, at = rows[number], data[at] & 15, at + 1
        row.followers, row.followees, row.author = UNKNOWN, UNKNOWN, NOBODY
        for _ in range(fields):
            start, at = at + 1, at + 1 + (data[at] & 31)
            field = _FIELDS[_signature(data, start, at)]
            form, value, start, at = _next_value(data, at)
            if field == _KIND and form == _TEXT and _KINDS[_signature(data, start, at)] >= 0:
                row.kind = _KINDS[_signature(data, start, at)]
            elif field == _TIME and form != _TEXT and form != _OTHER:
                bits[0] = value
                if form == _FLOAT:
                    row.time = TIMELESS if np.isnan(floats[0]) else np.rint(floats[0] * SECOND)
                else:
                    row.time = TIMELESS if form == _NIL else np.int64(value) * (1 if form == _DATETIME else SECOND)
            elif field >= _FOLLOWERS and form in (_NATURAL, _NEGATIVE):
                count = UNKNOWN if form == _NEGATIVE else np.int64(min(value, u64(MAX_COUNT)))
                if field == _FOLLOWERS:
                    row.followers = count
                else:
                    row.followees = count
            elif field in (_KIND, _TIME, _FOLLOWERS, _FOLLOWEES) or form not in (_TEXT, _NATURAL, _NEGATIVE):
                raise TypeError("an event has a field of another type")
            elif field <= _PARENT or (field == _AUTHOR and with_authors):
                if form == _TEXT:
                    key = hash_span(data, start, at)
                else:
                    key = hash_span(digits, _write_decimal(value, form == _NEGATIVE, digits), len(digits))
                if field == _CASCADE:
                    row.cascade = row.parent = key
                    if partitions and form == _TEXT:
                        row_partitions[number] = murmur2_span(data, start, at) % partitions
                    elif partitions:
                        first_digit = _write_decimal(value, form == _NEGATIVE, digits)
                        row_partitions[number] = murmur2_span(digits, first_digit, len(digits)) % partitions
                elif field == _ID:
                    row.id = key
                elif field == _PARENT:
                    row.parent = key
                elif start < at or form != _TEXT:
                    row.author = key >> u64(32)


@inlined
def _signature(data: Array, start: int, end: int) -> int:
    return int((7 * (end - start) + 3 * data[end - 2] + data[end - 1]) & 255)


@inlined
def _next_value(data: Array, at: int) -> tuple[int, np.uint64, int, int]:
    """Reads the MessagePack value at `at`.

    Returns its form, its number if it has one, and the start and end of its content. The number of a datetime is in
    Unix microseconds.
    """
    tag, at = int(data[at]), at + 1
    form, size, value = _OTHER, 0, u64(0)
    if 0xA0 <= tag <= 0xBF:
        form, size = _TEXT, tag & 31
    elif 0xD9 <= tag <= 0xDB:
        form, size, at = _TEXT, np.int64(_big_endian(data, at, 1 << tag - 0xD9)), at + (1 << tag - 0xD9)  # type: ignore[assignment]
    elif tag == 0xD7:
        form, size, value = _DATETIME, 9, _big_endian(data, at + 1, 8)
        value = (value & u64(2**34 - 1)) * u64(SECOND) + (value >> u64(34)) // u64(1000)
    elif tag == 0xD6:
        form, size, value = _DATETIME, 5, _big_endian(data, at + 1, 4) * u64(SECOND)
    elif tag == 0xC7 and data[at] == 12:
        value = _big_endian(data, at + 6, 8) * u64(SECOND) + _big_endian(data, at + 2, 4) // u64(1000)
        form, size = _DATETIME, 14
    elif tag < 0x80 or tag >= 0xE0:
        form, value = (_NATURAL, u64(tag)) if tag < 0x80 else (_NEGATIVE, u64(tag - 256))
    elif 0xCC <= tag <= 0xD3:
        form, size = _NATURAL if tag < 0xD0 else _NEGATIVE, 1 << (tag & 3)
        value = _big_endian(data, at, size) | (~u64(0) << u64(8 * size - 1) if tag >= 0xD0 else u64(0))
    elif tag == 0xCB:
        form, size, value = _FLOAT, 8, _big_endian(data, at, 8)
    elif tag == 0xC0:
        form = _NIL
    return form, value, at, at + size


@inlined
def _big_endian(data: Array, at: int, size: int) -> np.uint64:
    value = u64(0)
    for step in range(size):
        value = value << u64(8) | u64(data[at + step])
    return value


@compiled
def _write_decimal(value: np.uint64, is_negative: bool, digits: Array) -> int:
    """Writes an integer in decimal at the end of `digits`, and returns where it starts.

    Integer ids are hashed as their digits, so that 7 and "7" get the same key.
    """
    at, left = len(digits), u64(0) - value if is_negative else value
    while left or at == len(digits):
        at -= 1
        digits[at], left = u64(48) + left % u64(10), left // u64(10)
    if is_negative:
        at -= 1
        digits[at] = 45
    return at
