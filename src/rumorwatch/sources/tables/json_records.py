"""The JSON format. It splits a file into records, which are its lines, the items of an array, or indented objects."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from rumorwatch.decoding import UNUSABLE, reason, without_half_pairs
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.compression import BLOCK_BYTES, decompressed, head, refuse_utf16
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.base import RawTable, RowBatch, TableFormat, TableHints, normalized

MAX_BYTES = 64 << 20
BOM = b"\xef\xbb\xbf"
_DOCUMENT = re.compile(rb'\s*(\[\s*(\{|\]\s*$)|\{[ \t]*[\r\n]\s*")')
_FIRST_FIELD = re.compile(r'\{"\w+"')
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")


class JsonRecords(NamedTuple):
    """Some records of a file, not yet decoded."""

    numbers: Sequence[int]
    """The line on which each record starts."""
    records: list[bytes]


class LineSplitter:
    """Splits bytes that come in blocks of any size into lines.

    A line that is too long is cut one byte past the limit, which is enough for its reader to reject it.
    """

    def __init__(self, limit: int, end: bytes = b"\n") -> None:
        self._limit, self._end = limit, end
        self._unfinished = b""
        self._next = 1

    def feed(self, block: bytes) -> JsonRecords:
        """Returns the lines that this block completes, with or without their ends. An empty block ends the file."""
        # `readlines` is four times as fast as `split`.
        lines = io.BytesIO(block.replace(self._end, b"\n") if self._end != b"\n" else block).readlines()
        if not block or block.endswith((self._end, b"\n")):
            lines.append(b"")
        # No block is longer than the limit. So only this line, which began in an earlier block, could be taken past the
        # limit by its line end.
        rest = lines[0].removesuffix(b"\n")
        lines[0] = self._unfinished + rest if len(self._unfinished) <= self._limit else self._unfinished
        self._unfinished = lines.pop()[: self._limit + 1] if block else b""
        self._next += len(lines)
        return JsonRecords(range(self._next - len(lines), self._next), lines)


def _is_json(start: bytes) -> bool:
    """Also accepts a file whose first lines are something else, such as the rest of a line that was cut."""
    lines = start.splitlines()[:50]
    objects = sum(bool(re.match(rb'\s*\{\s*"[^"]+"\s*:', line)) for line in lines)
    return bool(_DOCUMENT.match(start)) or start.lstrip().startswith(b"{") or 2 * objects >= len(lines) > 0


def read_records(entry: Entry, rejections: Rejections | None) -> Iterator[JsonRecords]:
    """Yields the file's records in batches, without decoding them."""
    start = head(entry).removeprefix(BOM)
    refuse_utf16(entry.place, start)
    progress = Progress(f"reading {entry.place}, in MiB")
    with decompressed(entry, rejections) as file:
        if _DOCUMENT.match(start):
            yield from _document(io.TextIOWrapper(file, "utf-8-sig", "surrogateescape"), progress)
            return
        lines = LineSplitter(MAX_BYTES, b"\r" if b"\r" in start[:-1] and b"\n" not in start else b"\n")
        while block := file.read(BLOCK_BYTES):
            yield lines.feed(block)
            progress.advance()
        yield lines.feed(b"")


def _document(file: io.TextIOWrapper, progress: Progress) -> Iterator[JsonRecords]:
    """Splits an array or a series of indented objects. A broken record is passed on, for its reader to report."""
    find_end = json.JSONDecoder(strict=False).raw_decode
    text, line, is_whole = "", 1, False
    indent = ""
    while not is_whole:
        more = file.read(max(BLOCK_BYTES // 8 + 1, len(text)))
        text, is_whole = text + more, not more
        found, numbers, done = [], [], 0
        while (start := _BETWEEN_RECORDS.match(text, done).end()) < len(text):  # type: ignore[union-attr]
            if (newline := text.rfind("\n", done, start)) >= 0 and text[start] == "{":
                indent = text[newline + 1 : start].strip("[,")
            try:
                end = find_end(text, start)[1]
            except ValueError, RecursionError:
                # A broken record ends where the next one starts: on a new line with the same indent, or with the same
                # first field.
                opening = _FIRST_FIELD.match(text, start)
                alike = rf"|(?<=\}}),\s*{re.escape(opening[0])}" if opening else ""
                following = re.compile(rf"\n[\[,]?{re.escape(indent)}\{{{alike}").search(text, start)
                if not (following or is_whole or len(text) - start > MAX_BYTES):
                    break
                end = following.start() if following else len(text)
            numbers.append(line + text.count("\n", done, start))
            found.append(text[start:end].encode(errors="surrogateescape"))
            line, done = line + text.count("\n", done, end), end
        text = text[done:]
        yield JsonRecords(numbers, found)
        progress.advance()


def without_padding(record: bytes) -> bytes:
    """Strips white space and a byte order mark. Raises ValueError for a record that is past the size limit."""
    if len(record) > MAX_BYTES:
        raise ValueError("the record is longer than the limit of 64 MiB")
    return record.removeprefix(BOM).strip()


def read_objects(entry: Entry, rejections: Rejections | None) -> Iterator[tuple[list[int], list[dict[str, Any]]]]:
    """Yields batches of line numbers and decoded objects, and reports each record that is no object."""
    for numbers, records in read_records(entry, rejections):
        kept, objects = [], []
        for number, record in zip(numbers, records, strict=True):
            try:
                if record := without_padding(record):
                    objects.append(_decode_object(without_half_pairs(record)))
                    kept.append(number)
            except UNUSABLE as error:
                if rejections:
                    rejections.add(f"{entry.place}:{number}", reason(error))
        if objects:
            yield kept, objects


_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def first_objects(entry: Entry) -> list[dict[str, Any]]:
    """Returns up to 1,000 objects from the start of the file."""
    return next(read_objects(entry, None), ([], []))[1][:1000]


def _open(entry: Entry, hints: TableHints) -> RawTable:
    return RawTable(field_names(first_objects(entry)), partial(_read, entry))


JSON = TableFormat("JSON", ("jsonl", "ndjson", "json"), _is_json, _open, has_fixed_columns=False)


def field_names(records: Sequence[dict[str, Any]]) -> list[str]:
    """The normalized names of the records' fields. A field inside another has a name such as `user.id`."""
    return list(dict.fromkeys(name for record in records for name in _names(record, 3)))


def _names(record: dict[str, Any], depth: int) -> Iterator[str]:
    for name, value in record.items():
        if isinstance(value, dict) and depth:
            yield from (f"{normalized(name)}.{inner}" for inner in _names(value, depth - 1))
        else:
            yield normalized(name)


def _read(entry: Entry, names: Sequence[str], rejections: Rejections | None) -> Iterator[RowBatch]:
    for numbers, objects in read_objects(entry, rejections):
        yield RowBatch(numbers, list(field_values(objects, names)))


def field_values(objects: Sequence[dict[str, Any]], names: Sequence[str]) -> list[list[Any]]:
    """A column for each of the named fields, with None where an object lacks it."""
    records = list(map(_with_normalized_keys, objects))
    return [[_value(record, name) for record in records] for name in map(normalized, names)]


def _with_normalized_keys(record: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(map(normalized, record), record.values(), strict=True))


def _value(record: dict[str, Any], name: str) -> Any:
    if name in record or "." not in name:
        return record.get(name)
    outer, _, inner = name.partition(".")
    return _value(_with_normalized_keys(record[outer]), inner) if isinstance(record.get(outer), dict) else None
