"""Reads events from a table, which may have the user's own column names and spellings."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rumorwatch.decoding import convert_columns, plain_kind
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.ids import NULLS, read_ids, refuse_zero_filled
from rumorwatch.sources.tables.options import EVENT_FIELDS, FIELDS, TableOptions
from rumorwatch.sources.tables.table import Table, open_table
from rumorwatch.sources.tables.times import TimeColumn

REQUIRED = ("cascade", "id", "kind", "time")
_IDS = ("cascade", "id", "parent", "author")


def open_event_table(entry: Entry, options: TableOptions) -> Table:
    return open_table(entry, {name: [options.columns.get(name, name)] for name in FIELDS})


def require_columns(table: Table, options: TableOptions) -> None:
    """Raises unless the table has the columns that every event needs, and those that --column names."""
    for ours, theirs in options.columns.items():
        if ours in EVENT_FIELDS and not table.has(ours):
            raise RumorwatchError(
                f"{table.place}: no column `{theirs}`, which --column names for `{ours}`, among {table.header_text}"
            )
    table.require(*REQUIRED)


def read_event_table(table: Table, options: TableOptions, rejections: Rejections) -> Iterator[list[Event]]:
    """Yields the valid events of each batch of rows, and reports the other rows with their first error."""

    def whole_column() -> Iterator[Any]:
        return (cell for block in table.batches(["time"], None) for cell in block.columns[0])

    times = TimeColumn(table.place, options.time_format, options.zone, whole_column)
    fields = [name for name in EVENT_FIELDS if table.may_have(name)]
    for count, (numbers, columns) in enumerate(table.batches(fields, rejections)):
        cells: dict[str, Sequence[Any]] = dict(zip(fields, columns, strict=True))
        for name in ("id", "cascade", "parent") if count == 0 else ():
            refuse_zero_filled(table.place, name, cells.get(name, ()))
        errors: dict[int, str] = {}
        cells |= {name: read_ids(name, cells[name], errors) for name in _IDS if name in cells}
        cells |= {name: _counts(cells[name]) for name in ("followers", "followees") if name in cells}
        cells["time"] = times.read(cells["time"], numbers, errors)
        cells["kind"] = _normalized_kinds(cells["kind"])
        cells |= {name: _without_point_zero(cells[name], cells["id"]) for name in ("parent", "author") if name in cells}
        if "text" in cells:
            cells["text"] = [str(text) if (text or text == 0) and text == text else None for text in cells["text"]]

        valid = [row for row in range(len(numbers)) if row not in errors] if errors else range(len(numbers))
        if errors:
            cells = {name: [column[row] for row in valid] for name, column in cells.items()}
        events, failures = convert_columns([cells.get(name, [None] * len(valid)) for name in EVENT_FIELDS])
        errors |= {valid[position]: reason for position, reason in failures.items()}
        for row, cause in sorted(errors.items()):
            rejections.add(f"{table.place}:{numbers[row]}", cause)
        yield events


def _counts(cells: Sequence[Any]) -> list[Any]:
    """Turns cells of digits into numbers, and missing values into None. Decoding judges the rest."""
    return [
        (int(cell) if cell.isdecimal() and len(cell) < 19 else None if cell.strip() in NULLS else cell.strip())
        if type(cell) is str
        else (cell if cell == cell else None)
        for cell in cells
    ]


def _normalized_kinds(cells: Sequence[Any]) -> list[Any]:
    """Normalizes spellings such as `Reply` or `repost` here, so that the rows avoid the slow path of decoding."""
    return [plain_kind(cell) or None if type(cell) is str else cell for cell in cells]


def _without_point_zero(cells: Sequence[Any], ids: Sequence[Any]) -> Sequence[Any]:
    """pandas writes 7 as 7.0 in a column that has empty cells, as the column of parents has for the roots."""
    if "." in str(ids[:100]) or not re.fullmatch(r"\d+\.0", next(filter(None, cells), "")):
        return cells
    return [cell and cell.removesuffix(".0") for cell in cells]
