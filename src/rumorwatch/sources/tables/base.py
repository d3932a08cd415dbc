"""What a table format provides: a way to recognise a file, the file's header, and its rows in batches."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.entries import Entry


class RowBatch(NamedTuple):
    """Some rows of a table, as one sequence of cells for each column. A cell is text, a number or None."""

    numbers: Sequence[int]
    """The number that messages give each row: its line in a text file, and otherwise its position from 1."""
    columns: list[Sequence[Any]]


ReadBatches = Callable[[Sequence[str], Rejections | None], Iterator[RowBatch]]
"""Reads the named columns from the first row on, and yields no empty batch.

It leaves out a broken row, and reports it if it is given somewhere to report to.
"""


class RawTable(NamedTuple):
    """An open table, with its own names for its columns."""

    header: list[str]
    read: ReadBatches


class TableHints(NamedTuple):
    """What the caller expects of a table. Only a format with no schema, such as CSV, needs to know."""

    names: Collection[str]
    """The normalized names of the columns that are looked for."""
    is_ragged: bool
    """Whether a row may have more or fewer cells than the header."""


class TableFormat(NamedTuple):
    """One format of table files. `formats.FORMATS` lists them."""

    name: str
    suffixes: tuple[str, ...]
    """In lower case and without the dot. They choose which files of a folder are read, but not how."""
    recognises: Callable[[bytes], bool]
    """Whether a file is of this format, given its first 64 KiB after decompression."""
    open: Callable[[Entry, TableHints], RawTable]
    has_fixed_columns: bool = True
    """False if a field that the header lacks may still appear in a later row. `read` must then take any name."""


@lru_cache(4096)
def normalized(name: str) -> str:
    """A column's name, without differences of letter case or of the marks between words."""
    return re.sub(r"[\s_\-\ufeff]+", "_", name.casefold()).strip("_")
