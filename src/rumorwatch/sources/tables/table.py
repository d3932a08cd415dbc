"""Opens a table of any format, and finds our fields among its columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rumorwatch.errors import RumorwatchError
from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.compression import head
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables import csv_rows, json_records
from rumorwatch.sources.tables.block import Block, plain
from rumorwatch.sources.tables.ids import as_text


@dataclass(frozen=True)
class Table:
    place: str
    format: str
    header: list[str]
    found: dict[str, str]
    """The column of each of our fields that it has."""
    _blocks: Callable[[Sequence[str], Rejections | None], Iterator[Block]]

    def blocks(self, fields: Sequence[str], rejections: Rejections | None) -> Iterator[Block]:
        """A field that it lacks is all None."""
        present = list(filter(self.may_have, fields))
        for numbers, columns in self._blocks([self.found.get(name, name) for name in present], rejections):
            by_name = dict(zip(present, columns, strict=True))
            yield Block(numbers, [by_name.get(name) or [None] * len(numbers) for name in fields])

    def rows(self, fields: Sequence[str], rejections: Rejections | None) -> Iterator[tuple[str, list[str]]]:
        """Each row's place, and its cells as text."""
        for numbers, columns in self.blocks(fields, rejections):
            for number, *cells in zip(numbers, *columns, strict=True):
                yield f"{self.place}:{number}", list(map(as_text, cells))

    def has(self, *fields: str) -> bool:
        return self.found.keys() >= set(fields)

    def may_have(self, field: str) -> bool:
        """In JSON an optional field may first appear anywhere."""
        return field in self.found or self.format == "JSON"

    @property
    def shown(self) -> str:
        return ", ".join(filter(None, self.header[:30])) or "none"

    def require(self, *fields: str) -> None:
        if missing := [name for name in fields if name not in self.found]:
            raise RumorwatchError(
                f"{self.place}: no column {', '.join(f'`{name}`' for name in missing)} among {self.shown}; "
                f"if it has another name, give --column {missing[0]}=NAME"
            )


def open_table(entry: Entry, names: Mapping[str, Sequence[str]], ragged: bool = False) -> Table:
    """`names` has, for each of our fields, the names that its column may have, the preferred one first."""
    start = head(entry).removeprefix(json_records.BOM)
    json_records.refuse_utf16(entry.place, start)
    blocks: Callable[[Sequence[str], Rejections | None], Iterator[Block]]
    if start.startswith(b"PAR1"):
        from rumorwatch.sources.tables import parquet_rows

        kind, header = "Parquet", parquet_rows.header(entry)
        blocks = lambda columns, _: parquet_rows.blocks(entry, columns)  # noqa: E731
    elif json_records.is_json(start):
        kind, header = "JSON", json_records.header(entry)
        blocks = lambda columns, rejections: json_records.blocks(entry, columns, rejections)  # noqa: E731
    else:
        row = csv_rows.find_header(entry, {plain(name) for choices in names.values() for name in choices})
        kind, header = "CSV", row.names
        blocks = lambda columns, rejections: csv_rows.blocks(entry, row, columns, rejections, ragged)  # noqa: E731

    found = {}
    for field, choices in names.items():
        matches = next(filter(None, ([own for own in header if plain(own) == plain(name)] for name in choices)), [])
        if len(matches) > 1:
            raise RumorwatchError(f"{entry.place}: the column `{matches[0]}` is there twice")
        if matches:
            found[field] = matches[0]
    return Table(entry.place, kind, header, found, blocks)
