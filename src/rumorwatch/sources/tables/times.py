"""Reads a table's column of times.

Where one cell is ambiguous, the rest of the column decides. Where the whole column is, the user is asked for an option.
"""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import MAX_UNIX_SECONDS, Moment, Time
from rumorwatch.sources.tables import dates
from rumorwatch.sources.tables.ids import NULLS

log = logging.getLogger("rumorwatch")

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
UNITS = (*PER_SECOND, "excel")
# Between 1990 and 2100, a number's size shows its unit.
_EARLIEST, _LATEST = 631_152_000, 4_102_444_800
_DAY, _EXCEL_DAY_OF_1970 = 86_400, 25_569
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_GROUPED = re.compile(r"\d{1,3}([,.'\s])\d{3}(\1\d{3}){2,}")
_ROUNDED = re.compile(r"\d([.,]\d{1,8})?E\+\d+", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d")
_ZONED = list[Moment]


class TimeColumn:
    """Reads one column of times, a batch at a time.

    `whole_column` reads the column from its start. It is called only if a date could be read in two ways.
    """

    def __init__(
        self, place: str, time_format: str | None, zone: tzinfo | None, whole_column: Callable[[], Iterable[Any]]
    ) -> None:
        self._place, self._time_format, self._zone, self._whole_column = place, time_format, zone, whole_column
        self._day_first: bool | None = None
        self._is_profiled = self._is_relative = False
        self._warned: set[str] = set()
        self._default_zone: tzinfo | None = zone or UTC

    def read(self, cells: Sequence[Any], numbers: Sequence[int], errors: dict[int, str]) -> list[Time | None]:
        """Returns the time of each cell. A cell that cannot be read gives None, and an entry in `errors`."""
        if not self._is_profiled:
            self._profile(cells, numbers[0])
        if not self._time_format:
            with suppress(msgspec.ValidationError):
                return list(msgspec.convert(cells, _ZONED))
        times: list[Time | None] = []
        for row, cell in enumerate(cells):
            try:
                times.append(self._time(cell, numbers[row]))
            except (ValueError, OverflowError, OSError) as error:
                times.append(None)
                errors.setdefault(row, f"`time` {cell!r}: {error}")
        return times

    def _profile(self, cells: Sequence[Any], line: int) -> None:
        """Learns from the first rows how the column is usually written, so that a cut or stray cell stands out."""
        values = []
        for cell in cells[:1000]:
            with suppress(ValueError, OverflowError):
                values.append(self._value(cell, line))
        counts = sorted(value for value in values if isinstance(value, int | float))
        zoned = [value.tzinfo is not None for value in values if isinstance(value, datetime)]
        self._is_profiled = bool(counts or zoned)
        if not self._zone and 2 * sum(zoned) + 2 * len(counts) >= len(zoned) + len(counts) > 0:
            self._default_zone = None
        self._is_relative = len(counts) > len(zoned) and counts[len(counts) // 2] < _EARLIEST
        could_be_days = counts and counts[0] > _EXCEL_DAY_OF_1970 and counts[-1] < _EXCEL_DAY_OF_1970 + _LATEST / _DAY
        if could_be_days and self._is_relative and not self._time_format:
            raise RumorwatchError(
                f"{self._place}:{line}: `time` {counts[0]} could be a spreadsheet's count of days, or seconds; "
                "give --time-format excel or --time-format s"
            )

    def _time(self, cell: Any, line: int) -> Time | None:
        value = self._value(cell, line)
        if value is None or isinstance(value, datetime):
            return self._zoned(value) if value and not value.tzinfo else value
        if self._time_format == "excel":
            wall = datetime.fromtimestamp(round((value - _EXCEL_DAY_OF_1970) * _DAY, 3), UTC)
            return wall.replace(tzinfo=self._zone or UTC)
        if not self._time_format and _EARLIEST <= value < _LATEST:
            return float(value)
        seconds = value / PER_SECOND[self._time_format or self._unit(value)]
        if not 0 <= seconds < MAX_UNIX_SECONDS:
            raise ValueError("is out of range; is it in milliseconds or a finer unit?")
        return seconds

    def _unit(self, count: float) -> str:
        for unit, per_second in PER_SECOND.items():
            if _EARLIEST <= count / per_second < _LATEST:
                self._warn_once(f"times are read as Unix {_UNIT_NAMES[unit]}, by their size")
                return unit
        if self._is_relative and count < _EARLIEST:
            self._warn_once(
                "times are too small for dates, and are read as seconds; --time-format ms means milliseconds"
            )
            return "s"
        raise ValueError("is no date from 1990 to 2100 in seconds, milliseconds or a finer unit")

    def _zoned(self, wall: datetime) -> datetime:
        if not self._default_zone:
            raise ValueError("has no time zone, unlike the other times; add it, or give --timezone")
        if not self._zone:
            self._warn_once("times have no zone, and are read as UTC; --timezone names another")
        return wall.replace(tzinfo=self._default_zone)

    def _value(self, cell: Any, line: int) -> float | datetime | None:
        """Parses a cell into a number of any unit, or into a datetime that may lack a zone."""
        if type(cell) in (int, float) and (not self._time_format or self._time_format in UNITS):
            return None if cell != cell else cell
        if cell is None or (text := str(cell).strip()) in NULLS:
            return None
        if self._time_format and self._time_format not in UNITS:
            return datetime.strptime(text, self._time_format)
        if text.isdecimal():
            return int(text)
        if _ISO.match(text):
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        if _NUMBER.fullmatch(text):
            return float(text.replace(",", "."))
        if _GROUPED.fullmatch(text):
            return int(re.sub(r"\D", "", text))
        if _ROUNDED.fullmatch(text):
            raise ValueError("has been rounded by a spreadsheet; export that column as text")
        try:
            return dates.parse(text, self._day_first)
        except dates.AmbiguousDateError:
            self._day_first = self._find_order(text, line)
            return dates.parse(text, self._day_first)

    def _find_order(self, example: str, line: int) -> bool:
        """Whether the column's dates have the day first. Raises if it does not show one order."""
        orders = {dates.shows_day_first(cell) for cell in self._whole_column() if isinstance(cell, str)} - {None}
        if len(orders) != 1:
            cause = "the column has dates both ways round" if orders else "no date in the column shows which"
            raise RumorwatchError(
                f"{self._place}:{line}: `time` {example!r} is ambiguous: the day or the month may come first, and "
                f"{cause}; give a --time-format such as '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %H:%M:%S'"
            )
        return bool(orders.pop())

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s: %s", self._place, message)


_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
