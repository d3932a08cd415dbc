"""The CSV format, with any usual separator, and with title rows allowed above the header."""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from rumorwatch.decoding import MAX_RECORD_BYTES
from rumorwatch.errors import RumorwatchError
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.compression import BLOCK_BYTES, decompressed, head, refuse_utf16
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.base import RawTable, RowBatch, TableFormat, TableHints, normalized

log = logging.getLogger("rumorwatch")

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
_NOT_UTF8 = re.compile("[\udc80-\udcff]")

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


class Header(NamedTuple):
    names: list[str]
    separator: str
    line: int


class _Rows(NamedTuple):
    numbers: Sequence[int]
    rows: list[list[str]]
    errors: dict[int, str]
    """The error of each broken row, by its line number."""


def _open(entry: Entry, hints: TableHints) -> RawTable:
    refuse_utf16(entry.place, head(entry))
    header = _find_header(entry, hints.names)
    return RawTable(header.names, partial(_read, entry, header, hints.is_ragged))


CSV = TableFormat("CSV", ("csv", "tsv"), lambda start: True, _open)


def _find_header(entry: Entry, wanted: Collection[str]) -> Header:
    """Finds the header and the separator.

    The header is the first row that has the most of the wanted names. If no row has any, it is the one with the most
    cells that start with a letter.
    """
    with _text(entry, None) as file:
        lines = _split(file.read(BLOCK_BYTES // 4))[:HEADER_WITHIN_LINES]
    if lines and "\0" in lines[0]:
        raise RumorwatchError(f"{entry.place}: not UTF-8 text; save it as CSV or JSON in UTF-8")
    candidates = (
        Header(
            [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))],
            separator,
            number,
        )
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
    )

    def rank(header: Header) -> tuple[int, int]:
        known = len({normalized(name) for name in header.names}.intersection(wanted))
        return known, 0 if known else sum(name[:1].isalpha() for name in header.names)

    return max(candidates, key=rank, default=Header([], ",", 0))


@contextmanager
def _text(entry: Entry, rejections: Rejections | None) -> Iterator[io.TextIOWrapper]:
    with decompressed(entry, rejections) as file:
        yield io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="")


def _read(
    entry: Entry, header: Header, is_ragged: bool, names: Sequence[str], rejections: Rejections | None
) -> Iterator[RowBatch]:
    positions, width = [header.names.index(name) for name in names], len(header.names)
    progress = Progress(f"reading {entry.place}, in rows")
    for numbers, rows, errors in _rows(entry, header, rejections, is_ragged):
        columns = list(zip_longest(*rows, fillvalue=""))
        firsts = columns[positions[0]] if len(columns) > positions[0] else [""]
        # Nearly every batch is regular, and needs no look at each row.
        if errors or len(columns) != width or names[0] in firsts or not all(map(str.strip, firsts)):
            kept = []
            for number, row in zip(numbers, rows, strict=True):
                if not is_ragged and any(map(str.strip, row[width:])):
                    errors.setdefault(number, f"the row has {len(row)} cells, and the header {width}")
                if number not in errors and "".join(row).strip() and list(map(str.strip, row)) != header.names:
                    kept.append((number, row))
            numbers = [number for number, _ in kept]
            columns = list(zip_longest(*(row for _, row in kept), fillvalue=""))
        for number, cause in sorted(errors.items()):
            if rejections:
                rejections.add(f"{entry.place}:{number}", cause)
        if numbers:
            yield RowBatch(numbers, [columns[at] if at < len(columns) else [""] * len(numbers) for at in positions])
        progress.advance(len(numbers))


def _split(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _rows(entry: Entry, header: Header, rejections: Rejections | None, is_ragged: bool) -> Iterator[_Rows]:
    """Parses the rows below the header, one block of text at a time."""
    first, leftover, shortest = 1, "", len(header.names)
    with _text(entry, rejections) as file:
        while True:
            more = file.read(BLOCK_BYTES) + file.readline(MAX_RECORD_BYTES)
            is_last = not more.endswith(("\n", "\r"))
            if is_last and file.read(1):
                line = first + len(_split(leftover + more)) - 1
                raise RumorwatchError(f"{entry.place}:{line}: the line is longer than the limit of 1 MiB")
            lines = _split(leftover + more)
            above = min(len(lines), max(0, header.line + 1 - first))
            lines, first = lines[above:], first + above
            parsed, used = _parse(lines, first, header, is_last)
            if not (leftover + more).isascii() and _NOT_UTF8.search(leftover + more):
                for number, row in zip(parsed.numbers, parsed.rows, strict=True):
                    if _NOT_UTF8.search("".join(row)):
                        parsed.errors[number] = "the row is not UTF-8; save the file as CSV in UTF-8"
            shortest = min(shortest, min(filter(None, map(len, parsed.rows[:-1])), default=shortest))
            if more and is_last and not is_ragged and parsed.rows:
                if _is_cut(parsed.rows, shortest):
                    parsed.errors[parsed.numbers[-1]] = "the last row is cut short"
                elif rejections:
                    log.warning(
                        "%s:%d: the last row has no line end, and may be cut short", entry.place, parsed.numbers[-1]
                    )
            yield parsed
            if is_last:
                return
            first, leftover = first + used, "".join(lines[used:])


def _is_cut(rows: list[list[str]], shortest: int) -> bool:
    """Whether the last row, which has no line end, is cut short.

    It is if it has too few cells. It also is if the rows above all end in a long id or time of one length, and its own
    is shorter.
    """
    *above, last = rows[-20:]
    lengths = {len(row[-1]) for row in above if row}
    is_long = len(above) > 1 and len(lengths) == 1 and min(lengths) >= 10
    return len(last) < shortest or (is_long and len(last[-1]) < min(lengths))


def _parse(lines: list[str], first: int, header: Header, is_last: bool) -> tuple[_Rows, int]:
    """Parses whole rows, and also returns how many lines they used. A quoted cell may go on in the next block."""
    with suppress(csv.Error):
        rows = list(csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True))
        if len(rows) == len(lines) and set(map(len, rows)) <= {len(header.names)}:
            return _Rows(range(first, first + len(lines)), rows, {}), len(lines)

    numbers, rows, errors = [], [], {}
    used = 0
    while used < len(lines):
        row, span = _record(lines, used, header, is_last)
        if not span:
            break
        if row is None:
            errors[first + used] = "a quote in the row is not closed"
        else:
            numbers.append(first + used)
            rows.append(row)
        used += span
    return _Rows(numbers, rows, errors), used


def _record(lines: list[str], start: int, header: Header, is_last: bool) -> tuple[list[str] | None, int]:
    """Returns the row that starts at this line, and its number of lines, which is 0 if more lines are needed.

    The row is None if a quote is not closed. Quotes within a cell may be doubled, or escaped as Spark does. Databases
    write them as plain text.
    """
    width, separator = len(header.names), header.separator
    fallback: tuple[list[str] | None, int] = (None, 1)
    for escape in (None, "\\") if '\\"' in lines[start] else (None,):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True, escapechar=escape)
        try:
            row, span = next(reader), reader.line_num
        except csv.Error:
            if start + reader.line_num == len(lines) and not is_last:
                return None, 0
            continue
        # Two stray quotes must not swallow the rows between them. A first and last line that each have a whole row's
        # separators show that case, except with commas, which are common in text.
        if (
            span > 1
            and separator != ","
            and all(lines[at].count(separator) >= width - 1 for at in (start, start + span - 1))
        ):
            continue
        if len(row) == width:
            return row, span
        fallback = (row, span) if fallback[0] is None else fallback
    plain_cells = lines[start].rstrip("\r\n").split(separator)
    is_whole = lines[start].endswith(("\n", "\r")) or (separator == "\t" and fallback[0] is None)
    return (plain_cells, 1) if len(plain_cells) == width and is_whole and fallback[1] == 1 else fallback
