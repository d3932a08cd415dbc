"""A data set that has been parsed once, to the cache, and is read from there."""

import json
import zipfile
from collections.abc import Iterator
from typing import Any

import msgspec

from rumorwatch.decoding import decode_events
from rumorwatch.events import Event
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.sources.datasets.base import DataSet, Found
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import collect_labels
from rumorwatch.sources.source import Label, Splits
from rumorwatch.sources.storage.compression import BLOCK_BYTES

_EVENTS, _ABOUT = "events.jsonl", "about.json"


def parse(data_set: DataSet, found: Found, ledger: ReadReport, stored: zipfile.ZipFile) -> None:
    label_ledger = ReadReport()
    rows, splits = data_set.labels(found, label_ledger)
    labels = collect_labels(rows, label_ledger)
    encode_lines = msgspec.json.Encoder().encode_lines
    progress = Progress(f"reading {found.top.place}, in events")
    with stored.open(_EVENTS, "w", force_zip64=True) as file:
        for events in data_set.events(found, ledger):
            file.write(encode_lines(events))
            progress.advance(len(events))
    about = {
        "format": data_set.name,
        "place": found.top.place,
        "labels": labels,
        "splits": splits,
        "label_ledger": label_ledger.saved(),
        "ledger": ledger.saved(),
    }
    stored.writestr(_ABOUT, json.dumps(about))


class ParsedSet:
    """It reports all that parsing did, however long ago that was."""

    def __init__(self, stored: zipfile.ZipFile) -> None:
        self._stored = stored
        self._about: dict[str, Any] = json.loads(stored.read(_ABOUT))
        self.format: str = self._about["format"]
        self.splits: Splits = self._about["splits"]

    def labels(self, rejections: Rejections) -> dict[str, Label]:
        ReadReport(rejections).restore(self._about["label_ledger"])
        return {cascade: Label(*label) for cascade, label in self._about["labels"].items()}

    def read(self, ledger: ReadReport) -> Iterator[list[Event]]:
        ledger.restore(self._about["ledger"])
        with self._stored.open(_EVENTS) as file:
            while block := file.read(BLOCK_BYTES) + file.readline():
                lines = block.splitlines()
                events, failures = decode_events(lines)
                for position, cause in failures.items():
                    event = json.loads(lines[position])
                    ledger.add(f"{self._about['place']}: {event['cascade'][:80]}/{event['id'][:80]}", cause)
                yield events
