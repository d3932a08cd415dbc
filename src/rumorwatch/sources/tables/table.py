"""Opens a table of any format, and finds our fields among its columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rumorwatch.errors import RumorwatchError
from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.base import RawTable, RowBatch, TableFormat, TableHints, normalized
from rumorwatch.sources.tables.formats import format_of
from rumorwatch.sources.tables.ids import as_text


@dataclass(frozen=True)
class Table:
    """An open table, whose columns are asked for by the names of our fields."""

    place: str
    format: TableFormat
    raw: RawTable
    columns: dict[str, str]
    """The table's own name for each of our fields that it has."""

    def batches(self, fields: Sequence[str], rejections: Rejections | None) -> Iterator[RowBatch]:
        """Reads these fields. The cells of a field that the table lacks are None."""
        present = list(filter(self.may_have, fields))
        for numbers, columns in self.raw.read([self.columns.get(name, name) for name in present], rejections):
            by_name = dict(zip(present, columns, strict=True))
            yield RowBatch(numbers, [by_name.get(name) or [None] * len(numbers) for name in fields])

    def rows(self, fields: Sequence[str], rejections: Rejections | None) -> Iterator[tuple[str, list[str]]]:
        """Yields each row's place, and its cells as text."""
        for numbers, columns in self.batches(fields, rejections):
            for number, *cells in zip(numbers, *columns, strict=True):
                yield f"{self.place}:{number}", list(map(as_text, cells))

    def has(self, *fields: str) -> bool:
        return self.columns.keys() >= set(fields)

    def may_have(self, field: str) -> bool:
        """In a format such as JSON, an optional field may first appear in any row."""
        return field in self.columns or not self.format.has_fixed_columns

    @property
    def header_text(self) -> str:
        """The header, as messages show it."""
        return ", ".join(filter(None, self.raw.header[:30])) or "none"

    def require(self, *fields: str) -> None:
        if missing := [name for name in fields if name not in self.columns]:
            raise RumorwatchError(
                f"{self.place}: no column {', '.join(f'`{name}`' for name in missing)} among {self.header_text}; "
                f"if it has another name, give --column {missing[0]}=NAME"
            )


def open_table(entry: Entry, names: Mapping[str, Sequence[str]], is_ragged: bool = False) -> Table:
    """`names` lists, for each of our fields, the names that its column may have. The preferred name comes first."""
    format = format_of(entry)
    raw = format.open(entry, TableHints({normalized(name) for known in names.values() for name in known}, is_ragged))
    columns = {}
    for field, choices in names.items():
        candidates = ([own for own in raw.header if normalized(own) == normalized(name)] for name in choices)
        matches = next(filter(None, candidates), [])
        if len(matches) > 1:
            raise RumorwatchError(f"{entry.place}: the column `{matches[0]}` is there twice")
        if matches:
            columns[field] = matches[0]
    return Table(entry.place, format, raw, columns)
