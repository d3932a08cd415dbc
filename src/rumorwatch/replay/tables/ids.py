"""Ids in tables. A long one that has passed through a float is beyond repair, and is refused."""

import re
from collections.abc import Sequence
from typing import Any

NULLS = frozenset({"", "null", "NULL", "None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "\\N"})
"""How exports write a missing value."""

_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+|\d[.,]\d+E\d+|\d{16,}\.0", re.IGNORECASE)
_MAY_BE_ROUNDED = re.compile(r"[Ee]\+?\d+\n|\d{16}\.0\n")
_ZERO_FILLED = re.compile(r"\d{15}0{2,}")


def rounding(name: str, value: str) -> str | None:
    """Why the id cannot be trusted, if it is written as a float."""
    if _ROUNDED.fullmatch(value):
        return f"`{name}` {value} is an id that a spreadsheet has rounded; export that column as text"
    return None


def read_ids(name: str, cells: Sequence[Any], faults: dict[int, str]) -> list[Any]:
    """Ids as text or integers, and None for empty cells. Adds a fault for the row of each rounded one."""
    try:
        ids: list[Any] = list(map(str.strip, cells))
        joined = "\n".join(ids) + "\n"
    except TypeError:
        ids = [cell if cell is None or type(cell) is int else _exact(cell) for cell in cells]
        joined = "\n".join([one for one in ids if type(one) is str]) + "\n"
    if ("." in joined or "+" in joined or "," in joined) and _MAY_BE_ROUNDED.search(joined):
        for row, one in enumerate(ids):
            if isinstance(one, str) and (fault := rounding(name, one)):
                faults.setdefault(row, fault)
    empty = NULLS if name in ("parent", "author") else {""}
    return ids if empty.isdisjoint(joined.split("\n")[:-1]) else [None if one in empty else one for one in ids]


def _exact(cell: Any) -> Any:
    if isinstance(cell, float):
        return None if cell != cell else int(cell) if cell.is_integer() and abs(cell) < 2**53 else str(cell)
    return cell.strip() if isinstance(cell, str) else cell if isinstance(cell, bool) else str(cell)


def zero_filled(ids: Sequence[Any]) -> str | None:
    """An example, if all long ids end in zeros after the 15 digits that a spreadsheet keeps."""
    long = {one for one in map(str, ids[:1000]) if len(one) > 16 and one.isdecimal()}
    return min(long) if len(long) >= 4 and all(map(_ZERO_FILLED.fullmatch, long)) else None
