"""Reads the ids in tables. A long id that has passed through a float is beyond repair, and is rejected."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from rumorwatch.errors import RumorwatchError

NULLS = frozenset({"", "null", "NULL", "None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "\\N"})
"""How exports write a missing value."""

_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+|\d[.,]\d+E\d+|\d{16,}\.0", re.IGNORECASE)
_MAY_BE_ROUNDED = re.compile(r"[Ee]\+?\d+\n|\d{16}\.0\n")
_GROUPS = re.compile(r"([,.'\u00a0\u202f])\d{3}(\1\d{3}){3,}")
_GROUPED = re.compile(r"\d{1,3}" + _GROUPS.pattern)
_ZERO_FILLED = re.compile(r"\d{15}0{2,}")


def rounding_error(name: str, value: str) -> str | None:
    """Returns the cause for rejecting an id that is written as a large float, and None for any other id."""
    if _ROUNDED.fullmatch(value):
        return f"`{name}` {value} is an id that a spreadsheet has rounded; export that column as text"
    return None


def read_ids(name: str, cells: Sequence[Any], errors: dict[int, str]) -> list[str | None]:
    """Returns the ids as text, with None for empty cells. The row of each unusable id gets an entry in `errors`."""
    try:
        ids = list(map(str.strip, cells))
    except TypeError:
        ids = [str(cell) if type(cell) is int else as_text(cell) for cell in cells]
        if list in map(type, cells):
            errors |= {row: f"`{name}` is a list, not one id" for row, cell in enumerate(cells) if type(cell) is list}
    joined = "\n".join(ids) + "\n"
    if not joined.isascii() or any(mark in joined for mark in ".,+'"):
        ids = list(map(ungrouped, ids)) if _GROUPS.search(joined) else ids
        for row, one in enumerate(ids) if _MAY_BE_ROUNDED.search(joined) else ():
            if cause := rounding_error(name, one):
                errors.setdefault(row, cause)
    empty = NULLS if name in ("parent", "author") else {""}
    return ids if empty.isdisjoint(ids) else [None if one in empty else one for one in ids]  # type: ignore[return-value]


def as_text(cell: Any) -> str:
    """Returns the cell as text, or "" if it is missing. A float loses its `.0` only if it is an exact integer."""
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if is_exact_integer(cell) else str(cell)
    return "" if cell is None else str(cell).strip()


def is_exact_integer(value: float) -> bool:
    """From 2**53 on, one float stands for several integers."""
    return value.is_integer() and abs(value) < 2**53


def short_float(value: float) -> float | str:
    """A float of 32 bits has too few digits for a large id or time. It gets an exponent, which shows it as rounded."""
    return f"{value:E}" if abs(value) >= 2**24 else value


def ungrouped(value: str) -> str:
    """Removes the marks that a spreadsheet puts between the thousands of a long number.

    It takes five groups of digits or more, because four may be an IP address.
    """
    return re.sub(r"\D", "", value) if _GROUPED.fullmatch(value) else value


def refuse_zero_filled(place: str, name: str, ids: Iterable[Any]) -> None:
    """Raises if all long ids end in zeros.

    A spreadsheet keeps 15 digits, and may write zeros for the rest. One id alone does not show that, so it takes at
    least four.
    """
    long = {one for one in map(as_text, islice(ids, 1000)) if len(one) > 16 and one.isdecimal()}
    if len(long) >= 4 and all(map(_ZERO_FILLED.fullmatch, long)):
        raise RumorwatchError(
            f"{place}: the ids in `{name}`, such as {min(long)}, all end in zeros, so a spreadsheet has rounded them; "
            "export that column as text"
        )
