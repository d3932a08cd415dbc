"""labels.csv, as we write it and as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import CLASSES
from rumorwatch.rejections import Rejections
from rumorwatch.replay.source import Label

COLUMNS = ("cascade", "label", "group")
HEADER_WITHIN_ROWS = 50
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)

Row = tuple[str, str, str, str]
"""The place in its file, the cascade, the label and the group."""


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RumorwatchError(f"{path}: not UTF-8 at byte {error.start}; save it as UTF-8") from None


def read_labels(path: Path, rejections: Rejections) -> dict[str, Label]:
    try:
        return collect_labels(_rows(path), rejections)
    except csv.Error as error:
        raise RumorwatchError(f"{path}: not a CSV file: {error}") from None


def collect_labels(rows: Iterable[Row], rejections: Rejections) -> dict[str, Label]:
    labels: dict[str, Label] = {}
    disputed = set()
    for place, cascade, spelling, group in rows:
        name = re.sub(r"^non[-_ ]?", "non-", spelling.lower()).replace("rumour", "rumor")
        label = Label(name, group or None)
        if not cascade:
            rejections.add(place, "the cascade is missing")
        elif _ROUNDED_ID.fullmatch(cascade):
            rejections.add(place, f"the cascade {cascade} is an id that a spreadsheet has rounded")
        elif not spelling:
            continue  # not judged yet
        elif name not in CLASSES:
            rejections.add(place, f"the label {spelling!r} is not one of {', '.join(CLASSES)}")
        elif labels.setdefault(cascade, label) != label:
            rejections.add(place, f"an earlier row gives {cascade} another label or group; neither is used")
            disputed.add(cascade)
    return {cascade: label for cascade, label in labels.items() if cascade not in disputed}


def _rows(path: Path) -> Iterator[Row]:
    text = read_text(path)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        headers = ([cell.strip().lower() for cell in row] for row in islice(reader, HEADER_WITHIN_ROWS))
        if header := next((row for row in headers if {"cascade", "label"} <= set(row)), None):
            break
    else:
        raise RumorwatchError(f"{path}: no header row with the columns `cascade` and `label`")
    for name in COLUMNS:
        if header.count(name) > 1:
            raise RumorwatchError(f"{path}:{reader.line_num}: the column `{name}` is there twice")
    for row in reader:
        cells = dict(zip(header, (cell.strip() for cell in row), strict=False))
        if any(cells.values()):
            cascade, label, group = (_unescape(cells.get(name, "")) for name in COLUMNS)
            yield f"{path}:{reader.line_num}", cascade, label, group


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def labels_csv(labels: dict[str, Label]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for cascade, (name, group) in labels.items():
        writer.writerow("'" + cell if _FORMULA.match(cell) else cell for cell in (cascade, name, group or ""))
    return text.getvalue().encode()
