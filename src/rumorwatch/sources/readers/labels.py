"""Reads and writes tables of labels. Reading accepts the spellings that people and spreadsheets use."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rumorwatch.events import CLASSES
from rumorwatch.rejections import Rejections
from rumorwatch.sources.source import Label
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.base import normalized
from rumorwatch.sources.tables.frames import is_instance
from rumorwatch.sources.tables.ids import NULLS, as_text, refuse_zero_filled, rounding_error, ungrouped
from rumorwatch.sources.tables.memory import in_memory
from rumorwatch.sources.tables.options import TableOptions
from rumorwatch.sources.tables.python_values import as_cells
from rumorwatch.sources.tables.table import Table, open_table
from rumorwatch.sources.tables.writing import unescaped, write_csv

COLUMNS = ("cascade", "label", "group")
_SPELLINGS = {name.replace("-", ""): name for name in CLASSES}
_SPELLINGS |= {"notrumor": "non-rumor", "notarumor": "non-rumor", "norumor": "non-rumor", "mixed": "unverified"}
# A spreadsheet reads `true` and `false` as truth values, and saves them in its own language.
_SPELLINGS |= dict.fromkeys(["real", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], "true")
_SPELLINGS |= dict.fromkeys(["fake", "falsch", "faux", "falso", "onwaar"], "false")

LabelRow = tuple[str, str, str, str]
"""The row's place, its cascade, its label as it is spelled, and its group."""


def label_rows(entry: Entry, options: TableOptions, rejections: Rejections) -> Iterator[LabelRow]:
    """Yields the rows of a table of labels that are not empty."""
    names = {name: [options.columns.get(name, name)] for name in COLUMNS}
    names["cascade"].append("cascade")  # --column may have been meant only for the events
    table = open_table(entry, names, is_ragged=True)
    if not table.raw.header:
        rejections.add(entry.place, f"the {entry.noun} is empty")
        return
    table.require("cascade", "label", *options.columns.keys() & {"group"})
    # Our own labels.csv has the ids exactly as the events have them, so it is not checked for rounding.
    if table.raw.header != list(COLUMNS) or not entry.parent.find("events.jsonl"):
        refuse_zero_filled(entry.place, "cascade", (cells[0] for _, cells in table.rows(["cascade"], None)))
    for place, cells in table.rows(COLUMNS, rejections):
        cascade, label, group = map(unescaped, cells)
        if cascade or label or group:
            yield place, ungrouped(cascade), label, group


def label_rows_in_memory(data: Any, options: TableOptions, rejections: Rejections) -> Iterator[LabelRow]:
    """Takes a table like labels.csv, or a mapping or a pandas Series from each cascade to its label.

    A label may come with its group, as a pair such as a `Label`, or as a dict with `label` and `group`.
    """
    label_column = normalized(options.columns.get("label", "label"))
    is_mapping = isinstance(data, Mapping) and not any(normalized(str(key)) == label_column for key in data)
    if not (is_mapping or is_instance(data, "pandas", "Series")):
        yield from label_rows(in_memory(data, "labels"), options, rejections)
        return
    for number, (cascade, value) in enumerate(data.items(), 1):
        if isinstance(value, Mapping) and "label" in value:
            value = value["label"], value.get("group")
        label, group = value if isinstance(value, tuple | list) and len(value) == 2 else (value, None)
        cascade, label, group = map(as_text, as_cells([cascade, label, group]))
        yield f"<labels>:{number}", ungrouped(cascade), label, group


def root_label_rows(events: Table) -> Iterator[LabelRow]:
    """Yields the labels in the root rows of a table of events. Broken rows are reported when the events are read."""
    for place, (cascade, own, label, group) in events.rows(["cascade", "id", "label", "group"], None):
        is_root = own == cascade or (not (own + cascade).isalnum() and ungrouped(own) == ungrouped(cascade))
        if cascade and is_root and not rounding_error("cascade", cascade):
            yield place, ungrouped(cascade), label, group


def collect_labels(rows: Iterable[LabelRow], rejections: Rejections) -> dict[str, Label]:
    """Checks the rows and normalizes their labels. If two rows disagree about a cascade, it gets no label."""
    labels: dict[str, Label] = {}
    disputed = set()
    for place, cascade, spelling, group in rows:
        name = _SPELLINGS.get(re.sub(r"[\s_\-.]|(?<=rumo)u|(?<=r)s$", "", spelling.lower()))
        if not cascade:
            rejections.add(place, "the cascade is missing")
        elif cause := rounding_error("cascade", cascade):
            rejections.add(place, cause)
        elif spelling in NULLS:
            continue  # not judged yet
        elif not name:
            rejections.add(place, f"the label {spelling!r} is not one of {', '.join(CLASSES)}")
        elif labels.setdefault(cascade, label := Label(name, group or None)) != label:
            rejections.add(place, f"an earlier row gives {cascade} another label or group; neither is used")
            disputed.add(cascade)
    return {cascade: label for cascade, label in labels.items() if cascade not in disputed}


def labels_csv(labels: dict[str, Label]) -> bytes:
    return write_csv(COLUMNS, ((cascade, name, group or "") for cascade, (name, group) in labels.items()))
