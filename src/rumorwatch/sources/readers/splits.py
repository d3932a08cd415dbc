"""Reads and writes splits.csv, in which a cascade folder keeps its source's published splits."""

from collections import defaultdict
from typing import cast, get_args

from rumorwatch.rejections import Rejections
from rumorwatch.sources.source import Part, Splits
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.table import open_table
from rumorwatch.sources.tables.writing import unescaped, write_csv

COLUMNS = ("split", "fold", "part", "cascade")
PARTS = get_args(Part)


def read_splits(entry: Entry, rejections: Rejections) -> Splits:
    """A splits.csv with other columns is not ours, and gives no splits."""
    table = open_table(entry, {name: [name] for name in COLUMNS})
    folds: defaultdict[str, defaultdict[str, dict[str, Part]]] = defaultdict(lambda: defaultdict(dict))
    for place, cells in table.rows(COLUMNS, rejections) if table.has(*COLUMNS) else ():
        split, fold, part, cascade = map(unescaped, cells)
        if part.lower() not in PARTS:
            rejections.add(place, f"the part {part!r} is not one of {', '.join(PARTS)}")
        elif folds[split][fold].setdefault(cascade, cast(Part, part.lower())) != part.lower():
            rejections.add(place, f"an earlier row puts {cascade} in another part of this fold")
    return {split: list(by_number.values()) for split, by_number in folds.items()}


def splits_csv(splits: Splits) -> bytes:
    rows = (
        (split, str(number), part, cascade)
        for split, folds in splits.items()
        for number, fold in enumerate(folds)
        for cascade, part in fold.items()
    )
    return write_csv(COLUMNS, rows)
