"""Parses dates and times as people and spreadsheets write them."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache

_CLOCK = re.compile(
    r"(?<![\d:+])T?(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([AP])\.?M\b\.?)?"
    r"\s*(Z\b|UTC|GMT)?\s*(?:([+-])(\d{1,2}):?(\d\d)?\b(?: UTC| \(.*\))?)?",
    re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})([./-])\s?(\d{1,2})\2\s?(\d{1,4})\.?")


class AmbiguousDateError(ValueError):
    """The day and the month could be either way round."""


def parse(text: str, day_first: bool | None) -> datetime:
    """Returns a naive datetime if the text names no zone. `day_first` is None while the order is unknown."""
    if not (clock := _CLOCK.search(text)):
        raise ValueError("has no time of day" if _is_date(text) else "is not a date and time")
    hour, minute, second, fraction, half, utc, sign, offset_hours, offset_minutes = clock.groups()
    hours = int(hour) % 12 + 12 * (half.upper() == "P") if half else int(hour)
    zone = UTC if utc else None
    if sign:
        zone = timezone(int(f"{sign}1") * timedelta(hours=int(offset_hours), minutes=int(offset_minutes or 0)))
    micros = int((fraction or "")[:6].ljust(6, "0"))
    day = _date(_without(clock, text), day_first)
    return datetime.combine(day, time(hours, int(minute), int(second or 0), micros), zone)


def shows_day_first(text: str) -> bool | None:
    """Whether the day comes before the month, if a number above 12 shows that, and otherwise None."""
    clock = _CLOCK.search(text)
    numeric = clock and _NUMERIC_DATE.fullmatch(_without(clock, text))
    if not numeric or len(numeric[1]) > 2 or (int(numeric[1]) > 12) == (int(numeric[3]) > 12):
        return None
    return int(numeric[1]) > 12


def _without(clock: re.Match[str], text: str) -> str:
    return f"{text[: clock.start()]} {text[clock.end() :]}".strip(" ,")


def _is_date(text: str) -> bool:
    try:
        return bool(_date(text, True))
    except ValueError:
        return bool(_NUMERIC_DATE.fullmatch(text))


@lru_cache(4096)
def _date(text: str, day_first: bool | None) -> date:
    if numeric := _NUMERIC_DATE.fullmatch(text):
        first, mark, second, last = numeric.groups()
        if len(first) == 4:
            return date(int(first), int(second), int(last))
        if len(last) != 4 and (mark == "-" or len(last) != 2):
            raise ValueError("does not show which number is the year; give --time-format")
        if day_first is None and mark != ".":  # nobody who writes dots puts the month first
            raise AmbiguousDateError
        day, month = (second, first) if day_first is False and mark != "." else (first, second)
        return date(int(last) + 2000 * (len(last) == 2), int(month), int(day))
    if len(text) > 60 or not re.search("[A-Za-z]{3}", text):
        raise ValueError("is not a date and time")
    from dateutil import parser  # slow to import, and needed only for the names of months

    try:
        # dateutil fills in missing parts from its default. Parsing with two defaults reveals whether it did.
        one, other = (parser.parse(text, default=datetime(2000 + 4 * n, n + 1, n + 1)) for n in (0, 2))
    except ValueError, OverflowError:
        raise ValueError("is not a date and time, or has a zone other than UTC or an offset") from None
    if one.date() != other.date():
        raise ValueError("lacks its year, month or day")
    return date(one.year, one.month, one.day)
