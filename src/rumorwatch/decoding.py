"""Turns records into events, and gives the reason for each record that is not a valid event."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, get_args

import msgspec

from rumorwatch.events import MAX_UNIX_SECONDS, Event, Kind

MAX_RECORD_BYTES = 1 << 20
EMPTY = "the record is empty"
UNUSABLE = (msgspec.DecodeError, ValueError, TypeError, RecursionError, OverflowError)
"""The exceptions that reading a broken record may raise."""

_decode = msgspec.json.Decoder(Event).decode
_COLUMN_TYPES = [list[field.type] for field in msgspec.structs.fields(Event)]  # type: ignore[name-defined]
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")
_OTHER_KINDS = {"tweet": "post", "repost": "retweet", "retweeted": "retweet"}
_OTHER_KINDS |= {"comment": "reply", "replied_to": "reply", "quoted": "quote"}

_MAY_HAVE_SURROGATES = re.compile(rb"\\u[dD]")
# Matches an escaped backslash, a whole surrogate pair, or (in group 1) half of a pair.
_ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(ud[89a-f][\da-f]{2}))")


class Decoded(NamedTuple):
    """The valid events among some records, and what was wrong with the other records."""

    events: list[Event]
    failures: dict[int, str]
    """Maps the position of each record that gave no event to the reason."""


def decode_events(records: Sequence[bytes | None]) -> Decoded:
    """Decodes each JSON record separately, so that a broken record does not affect the others."""
    oversized = []
    if max(map(len, filter(None, records)), default=0) > MAX_RECORD_BYTES:
        oversized = [position for position, record in enumerate(records) if len(record or b"") > MAX_RECORD_BYTES]
    return _convert_each(records, _decode, _decode_leniently, oversized)  # type: ignore[arg-type]


def without_half_pairs(json: bytes) -> bytes:
    """Replaces each unpaired surrogate escape in JSON with U+FFFD.

    Truncating a text can leave half of an emoji's surrogate pair, and msgspec would refuse the whole record.
    """
    if not _MAY_HAVE_SURROGATES.search(json):
        return json
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], json)


def check_events(events: Sequence[Event]) -> Decoded:
    """Validates events that a reader has built, by the same rules as `decode_events`."""
    return decode_events(list(map(msgspec.json.encode, events)))


def convert_events(records: Sequence[dict[str, Any]]) -> Decoded:
    """Converts dicts to events, by the same rules as `decode_events`."""
    return _convert_each(records, lambda fields: msgspec.convert(fields, Event), _convert_leniently, ())


def convert_columns(columns: Sequence[Sequence[Any]]) -> Decoded:
    """Converts columns to events. There must be one column for each field of Event, in order.

    Whole columns are checked first, which is faster. Rows are converted one by one only if that check fails.
    """
    try:
        columns = [msgspec.convert(column, kind) for column, kind in zip(columns, _COLUMN_TYPES, strict=True)]
    except msgspec.ValidationError:
        return convert_events(
            [dict(zip(Event.__struct_fields__, row, strict=True)) for row in zip(*columns, strict=True)]
        )
    events = [
        Event(cascade=c, id=i, parent=p, kind=k, time=t, author=a, text=x, followers=f, followees=g)
        for c, i, p, k, t, a, x, f, g in zip(*columns, strict=True)
    ]
    return _convert_each(
        events, lambda event: event, lambda event: _convert_leniently(msgspec.structs.asdict(event)), ()
    )


def _convert_each[R](
    records: Sequence[R], strict: Callable[[R], Event], lenient: Callable[[R], Event], recheck: Iterable[int]
) -> Decoded:
    """Converts each record with the fast `strict` function, and retries with `lenient` where that is not enough.

    A record is retried if `strict` fails, if its event breaks a rule that spans fields, or if its position is in
    `recheck`.
    """
    decoded: list[Any] = []
    remaining = iter(records)
    while len(decoded) < len(records):
        try:
            # extend() keeps what came before a failure, and the iterator resumes after it.
            decoded.extend(map(strict, remaining))
        except UNUSABLE:
            decoded.append(None)

    to_recheck = {
        position
        for position, event in enumerate(decoded)
        if event is None
        or (event.kind == "post") != (f"{event.id}" == f"{event.cascade}")
        or (event.time is None and event.kind != "reply")
    }
    failures = {}
    for position in sorted(to_recheck.union(recheck)):
        try:
            decoded[position] = lenient(records[position])
        except UNUSABLE as error:
            decoded[position] = None
            failures[position] = reason(error)
    return Decoded(list(filter(None, decoded)) if failures else decoded, failures)


def _decode_leniently(record: bytes | None) -> Event:
    if record and len(record) > MAX_RECORD_BYTES:
        raise ValueError("the record is longer than the limit of 1 MiB")
    repaired = without_half_pairs(record or b"")
    text = repaired.decode("utf-8-sig").strip()
    if not text:
        raise ValueError(EMPTY)
    parsed = msgspec.json.decode(text)
    if not isinstance(parsed, dict):
        raise ValueError("an event must be a JSON object")
    event = _convert_leniently(parsed)
    if repaired != record and "\ufffd" in f"{event.cascade}{event.id}{event.parent}":
        raise ValueError("an id holds half a surrogate pair, and could be taken for another")
    return event


def _convert_leniently(given: dict[str, Any]) -> Event:
    """The slow path. It accepts other spellings of an event, and raises errors that a user can act on."""
    fields = {name.strip().lower(): value for name, value in given.items()} | given
    for name in ("cascade", "id", "parent"):
        if isinstance(fields.get(name), float):
            raise ValueError(f"`{name}` is the float {fields[name]}, which may be a rounded id")
    for name in ("cascade", "id", "kind"):
        if fields.get(name, "") is None:
            raise ValueError(f"`{name}` is empty")
    if isinstance(kind := fields.get("kind"), str):
        fields["kind"] = plain_kind(kind)
        if fields["kind"] not in get_args(Kind):
            raise ValueError(f"`kind` is {kind!r}, not one of {', '.join(get_args(Kind))}")
    if "time" in fields:
        fields["time"] = _lenient_time(fields["time"])
    for name in ("followers", "followees"):
        fields[name] = _lenient_count(fields.get(name))

    event = msgspec.convert(fields, Event)
    is_root = str(event.id) == str(event.cascade)
    if event.kind == "post" and not is_root:
        raise ValueError("a post is the root of its cascade, so its `id` must equal `cascade`")
    if is_root and event.kind not in ("post", "delete"):
        raise ValueError(f"a {event.kind} cannot have its cascade's id; only the root post has it")
    if event.time is None and event.kind != "reply":
        raise ValueError(f"`time` is empty, and a {event.kind} needs one")
    return event


@lru_cache(64)
def plain_kind(spelling: str) -> str:
    """Normalizes a spelling of an event's kind, such as `Repost` to `retweet`. The result may still be invalid."""
    return _OTHER_KINDS.get(spelling.strip().lower(), spelling.strip().lower())


def _lenient_count(value: object) -> object:
    if isinstance(value, str) and _GROUPED_DIGITS.fullmatch(value):
        return int(re.sub(r"\D", "", value))
    if _NUMBER.fullmatch(str(value)):
        return int(str(value).partition(".")[0])
    return None if value == "" else value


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


def reason(error: Exception) -> str:
    """Describes, for a user, an exception that reading a record raised."""
    if isinstance(error, UnicodeDecodeError):
        return f"the record is not UTF-8 (byte {error.start})"
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return str(error).replace("Input data was truncated", "the JSON is cut short")
