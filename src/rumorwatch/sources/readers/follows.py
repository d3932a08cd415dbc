"""Reads who follows whom: a table of `follower` and `followee`, or bare pairs as in the PHEME rumour scheme."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.rejections import Rejections
from rumorwatch.sources.source import EVENTS_AT_A_TIME
from rumorwatch.sources.storage.compression import decompressed
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.csv_rows import CSV
from rumorwatch.sources.tables.frames import is_sequence
from rumorwatch.sources.tables.ids import rounding_error
from rumorwatch.sources.tables.memory import MemoryEntry, in_memory
from rumorwatch.sources.tables.python_values import fields_of
from rumorwatch.sources.tables.table import open_table

NAMES = {
    ours: [f"{name}{ending}" for name in names for ending in ("", "_id", "_user_id")]
    for ours, names in {"follower": ["follower"], "followee": ["followee", "followed", "following", "friend"]}.items()
}


def follows_in_memory(data: Any) -> MemoryEntry:
    """Takes a table, or bare pairs of a follower and a followee, such as the edges of a NetworkX graph."""

    def named(item: Any) -> Any:
        is_pair = is_sequence(item) and len(item) == 2 and fields_of(item) is None
        return dict(zip(NAMES, item, strict=True)) if is_pair else item

    return in_memory(data, "follows", named)


def read_follows(entry: Entry, rejections: Rejections) -> Array:
    """Returns a row for each pair, with the keys of the follower and of the followee."""
    table = open_table(entry, NAMES)
    if not table.has(*NAMES) and (table.format is not CSV or "follow" in table.header_text.lower()):
        raise RumorwatchError(f"{entry.place}: the columns must be `follower` and `followee`, not {table.header_text}")
    rows = table.rows(list(NAMES), rejections) if table.has(*NAMES) else _pairs(entry, rejections)
    ids = _ids(rows, rejections)
    keys = [keys_of([])]
    while some := list(islice(ids, EVENTS_AT_A_TIME)):
        keys.append(keys_of(some))
    return np.concatenate(keys).reshape(-1, 2)


def _pairs(entry: Entry, rejections: Rejections) -> Iterator[tuple[str, list[str]]]:
    with decompressed(entry, rejections) as file:
        for number, line in enumerate(io.TextIOWrapper(file, "utf-8-sig", "replace"), 1):
            if cells := re.findall(r'[^\s,;"]+', line):
                yield f"{entry.place}:{number}", cells


def _ids(rows: Iterator[tuple[str, list[str]]], rejections: Rejections) -> Iterator[str]:
    for place, cells in rows:
        if len(cells) != 2 or not all(cells):
            rejections.add(place, "not a pair of ids, the follower's and the followee's")
        elif cause := rounding_error("follower", cells[0]) or rounding_error("followee", cells[1]):
            rejections.add(place, cause)
        else:
            yield from cells
