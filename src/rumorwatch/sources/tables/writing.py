"""Writes CSV that is safe to open in a spreadsheet. A spreadsheet reads a cell as text if an apostrophe comes first."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Cells that a spreadsheet would run as a formula, and cells that would lose an apostrophe of their own when read.
_ESCAPED = re.compile(r"'*[=+\-@\t\r]|'+\d")
# A spreadsheet saves some cells in another form: a number of twelve digits or more, one with a leading zero, or
# something like a date.
_NUMERIC, _SMALL_INTEGER = re.compile(r"\d[\d.,:/ eE+%-]*"), re.compile(r"0|[1-9]\d{0,10}")


def write_csv(header: Sequence[str], rows: Iterable[Sequence[str]], ids: str | None = None) -> bytes:
    """`ids` names a column that must also survive being saved by a spreadsheet."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_escaped(cell, name == ids) for name, cell in zip(header, row, strict=True)] for row in rows)
    return text.getvalue().encode()


def _escaped(cell: str, is_id: bool) -> str:
    is_fragile = is_id and _NUMERIC.fullmatch(cell) and not _SMALL_INTEGER.fullmatch(cell)
    return f"'{cell}" if is_fragile or _ESCAPED.match(cell) else cell


def unescaped(cell: str) -> str:
    """Removes the apostrophe that `write_csv` put before a cell."""
    return cell[1:] if cell.startswith("'") and _ESCAPED.match(cell) else cell
