"""Files of a platform's records."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from rumorwatch.events import Event
from rumorwatch.platforms import bluesky, x_v1, x_v2
from rumorwatch.platforms.parsed import Parse, Parsed
from rumorwatch.replay.ledger import Ledger
from rumorwatch.replay.linking import link
from rumorwatch.replay.storage.entries import Entry
from rumorwatch.replay.tables.json_records import read_records, without_padding

PLATFORMS: dict[str, tuple[Callable[[dict[str, Any]], bool], Parse]] = {
    "Bluesky Jetstream": (bluesky.recognises, bluesky.parse),
    "X API v1.1": (x_v1.recognises, x_v1.parse),
    "X API v2": (x_v2.recognises, x_v2.parse),
}


def platform_of(records: Sequence[dict[str, Any]]) -> str | None:
    return next((name for record in records for name, (knows, _) in PLATFORMS.items() if knows(record)), None)


def read_exports(
    files: Sequence[tuple[Entry, str]], ledger: Ledger, parsed: Parsed | None = None
) -> Iterator[list[Event]]:
    """All files are linked together, since a thread may go on in the next one."""
    parsed = parsed or Parsed()

    def parse_all() -> Iterator[list[Event]]:
        for entry, platform in files:
            parse = partial(_parse_padded, PLATFORMS[platform][1])
            for numbers, records in read_records(entry, ledger):
                events, failures = parsed.read(parse, zip(numbers, records, strict=True))
                for number, cause in failures:
                    ledger.add(f"{entry.place}:{number}", cause)
                ledger.skipped.update(parsed.skipped)
                parsed.skipped.clear()
                yield events

    return link(parse_all(), parsed.first_versions, ledger)


def _parse_padded(parse: Parse, record: bytes, parsed: Parsed) -> None:
    if record := without_padding(record):
        parse(record, parsed)
