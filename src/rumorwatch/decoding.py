"""Turns JSON records into events, and says why where it cannot."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, get_args

import msgspec

from rumorwatch.events import MAX_UNIX_SECONDS, Event, Kind

MAX_RECORD_BYTES = 1 << 20
EMPTY = "the record is empty"

_decode = msgspec.json.Decoder(Event).decode
_UNUSABLE = (msgspec.DecodeError, ValueError, TypeError, RecursionError)
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class Decoded(NamedTuple):
    events: list[Event]
    failures: dict[int, str]
    """The reason for each record that gave no event, by its position."""


def decode_events(records: Sequence[bytes | None]) -> Decoded:
    """Decodes each record on its own, so that a broken one costs no other."""
    decoded: list[Any] = []
    remaining = iter(records)
    while len(decoded) < len(records):
        try:
            # extend() keeps what came before a failure, and the iterator resumes after it.
            decoded.extend(map(_decode, remaining))  # type: ignore[arg-type]
        except _UNUSABLE:
            decoded.append(None)

    doubtful = {
        position
        for position, event in enumerate(decoded)
        if event is None or (event.kind == "post") != (f"{event.id}" == f"{event.cascade}")
    }
    if max(map(len, filter(None, records)), default=0) > MAX_RECORD_BYTES:
        doubtful.update(position for position, record in enumerate(records) if len(record or b"") > MAX_RECORD_BYTES)

    failures = {}
    for position in sorted(doubtful):
        try:
            decoded[position] = _decode_leniently(records[position])
        except _UNUSABLE as error:
            decoded[position] = None
            failures[position] = _reason(error)
    return Decoded(list(filter(None, decoded)) if failures else decoded, failures)


def _decode_leniently(record: bytes | None) -> Event:
    """The slow path: accepts other spellings of an event, and words its errors for people."""
    if record and len(record) > MAX_RECORD_BYTES:
        raise ValueError("the record is longer than the limit of 1 MiB")
    text = (record or b"").decode("utf-8-sig").strip()
    if not text:
        raise ValueError(EMPTY)
    parsed = msgspec.json.decode(text)
    if not isinstance(parsed, dict):
        raise ValueError("an event must be a JSON object")
    fields = {name.strip().lower(): value for name, value in parsed.items()} | parsed

    for name in ("cascade", "id", "parent"):
        if isinstance(fields.get(name), float):
            raise ValueError(f"`{name}` is the float {fields[name]}, which may be a rounded id")
    if isinstance(kind := fields.get("kind"), str):
        fields["kind"] = kind.strip().lower()
        if fields["kind"] not in get_args(Kind):
            raise ValueError(f"`kind` is {kind!r}, not one of {', '.join(get_args(Kind))}")
    if "time" in fields:
        fields["time"] = _lenient_time(fields["time"])
    for name in ("followers", "followees"):
        if fields.get(name) == "":
            fields[name] = None
        elif _NUMBER.fullmatch(str(fields.get(name))):
            fields[name] = int(str(fields[name]).partition(".")[0])

    event = msgspec.convert(fields, Event)
    is_root = str(event.id) == str(event.cascade)
    if event.kind == "post" and not is_root:
        raise ValueError("a post is the root of its cascade, so its `id` must equal `cascade`")
    if is_root and event.kind not in ("post", "delete"):
        raise ValueError(f"a {event.kind} cannot have its cascade's id; only the root post has it")
    return event


def _lenient_time(value: object) -> object:
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        value = float(value)
    if isinstance(value, int | float) and value >= MAX_UNIX_SECONDS:
        raise ValueError(f"`time` {value} is too large for Unix seconds; is it in milliseconds?")
    if not isinstance(value, str):
        return value
    try:
        time = datetime.fromisoformat(value.strip().upper().replace(" UTC", "Z"))
    except ValueError:
        raise ValueError(f"`time` {value!r} is neither RFC 3339 (2026-01-07T11:06:08Z) nor Unix seconds") from None
    if time.tzinfo is None:
        raise ValueError(f"`time` {value!r} has no time zone; add Z or an offset such as +01:00")
    return time


def _reason(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"the record is not UTF-8 (byte {error.start})"
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return str(error).replace("Input data was truncated", "the JSON is cut short")
