"""Reads exports, which are files of a platform's own records."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from rumorwatch.events import Event
from rumorwatch.platforms import bluesky, x_v1, x_v2
from rumorwatch.platforms.parsed import Parse, Parsed
from rumorwatch.sources.linking.amendments import with_account_deletes, with_earliest_versions
from rumorwatch.sources.linking.export import link
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.source import ReadEvents
from rumorwatch.sources.spill_file import spill
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.json_records import read_records, without_padding

JETSTREAM = "Bluesky Jetstream"
PLATFORMS: dict[str, tuple[Callable[[dict[str, Any]], bool], Parse]] = {
    JETSTREAM: (bluesky.recognises, bluesky.parse),
    "X API v1.1": (x_v1.recognises, x_v1.parse),
    "X API v2": (x_v2.recognises, x_v2.parse),
}


def platform_of(records: Sequence[dict[str, Any]]) -> str | None:
    """Names the platform of the first record that any platform recognises."""
    return next((name for record in records for name, (knows, _) in PLATFORMS.items() if knows(record)), None)


def read_exports(files: Sequence[tuple[Entry, str]], report: ReadReport) -> Iterator[list[Event]]:
    """Reads files, each with its platform. They are linked together, because a thread may go on in the next file."""
    read = parse_exports(files, report, parsed := Parsed())
    if parsed.deleted_accounts:
        read = spill(with_account_deletes(read, parsed.deleted_accounts, report))
    return link(read, report)


def parse_exports(files: Sequence[tuple[Entry, str]], report: ReadReport, parsed: Parsed) -> ReadEvents:
    """Parses the files into unlinked events, as a feed would: each `cascade` is the ancestor that its record names."""

    def parse_all() -> Iterator[list[Event]]:
        for entry, platform in files:
            parse = partial(_parse_padded, PLATFORMS[platform][1])
            for numbers, records in read_records(entry, report):
                events, failures = parsed.read(parse, zip(numbers, records, strict=True))
                for number, cause in failures:
                    report.add(f"{entry.place}:{number}", cause)
                report.skipped.update(parsed.skipped)
                parsed.skipped.clear()
                yield events

    parsed.resyncs = _resyncs([entry for entry, platform in files if platform == JETSTREAM])
    read = spill(parse_all())
    return spill(with_earliest_versions(read, parsed.first_versions, report)) if parsed.first_versions else read


def _resyncs(entries: Sequence[Entry]) -> dict[str, float]:
    """Finds Jetstream's resyncs first, because the records that one sends again may stand before it in the files."""
    found, mark = Parsed(), f'{bluesky.SYNC}"'.encode()
    for entry in entries:
        for _, records in read_records(entry, None):
            found.read(partial(_parse_padded, bluesky.parse), ((0, record) for record in records if mark in record))
    return found.resyncs


def _parse_padded(parse: Parse, record: bytes, parsed: Parsed) -> None:
    if record := without_padding(record):
        parse(record, parsed)
