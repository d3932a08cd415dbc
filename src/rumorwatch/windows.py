"""Durations and windows. Inside the engine every time is an integer of Unix microseconds."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rumorwatch.errors import RumorwatchError

SECOND = 1_000_000
UNITS = {"d": 86_400 * SECOND, "h": 3_600 * SECOND, "m": 60 * SECOND, "s": SECOND}
MAX_DURATION = 3650 * UNITS["d"]
MAX_WINDOWS = 16

# The length of the window `all`. It is larger than any date, yet adding it to a date does not overflow int64.
FOREVER = 2**60
# The time given to a reply that has none. It is past the end of every window except `all`.
TIMELESS = 2**59
START_OF_TIME = -(2**62)
END_OF_TIME = 2**62

DEFAULT_WINDOWS = ("1h", "24h", "72h")


class Window(NamedTuple):
    """A span of time that starts at a cascade's root post. `name` is like `1h`, and `length` is in microseconds."""

    name: str
    length: int


def parse_duration(text: str) -> int:
    """Converts a duration such as `30s`, `15m`, `1h` or `3d` to microseconds."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([dhms])|0", text.strip().lower())
    if not match:
        raise RumorwatchError(f"{text!r} is not a duration; write it like 30s, 15m, 1h or 3d")
    length = float(match[1]) * UNITS[match[2]] if match[1] else 0
    if length > MAX_DURATION:
        raise RumorwatchError(f"{text!r} is longer than the limit of ten years")
    return round(length)


def parse_windows(texts: Iterable[str]) -> tuple[Window, ...]:
    """Returns the distinct windows, shortest first. Each text may list several windows, separated by commas."""
    names: dict[int, str] = {}
    for name in (texts if isinstance(texts, str) else ",".join(texts)).lower().replace(" ", "").split(","):
        names.setdefault(FOREVER if name == "all" else parse_duration(name), name)
    if len(names) > MAX_WINDOWS:
        raise RumorwatchError(f"{len(names)} windows are more than the limit of {MAX_WINDOWS}")
    return tuple(Window(names[length], length) for length in sorted(names))
