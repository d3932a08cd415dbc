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
from rumorwatch.sources.datasets.base import DataSet, FoundFiles
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import collect_labels
from rumorwatch.sources.source import Label, Splits
from rumorwatch.sources.storage.compression import BLOCK_BYTES

_EVENTS, _ABOUT = "events.jsonl", "about.json"


def parse(data_set: DataSet, found: FoundFiles, report: ReadReport, stored: zipfile.ZipFile) -> None:
    label_report = ReadReport()
    rows, splits = data_set.labels(found, label_report)
    labels = collect_labels(rows, label_report)
    encode_lines = msgspec.json.Encoder().encode_lines
    progress = Progress(f"reading {found.top.place}, in events")
    with stored.open(_EVENTS, "w", force_zip64=True) as file:
        for events in data_set.events(found, report):
            file.write(encode_lines(events))
            progress.advance(len(events))
    about = {
        "format": data_set.name,
        "place": found.top.place,
        "labels": labels,
        "splits": splits,
        "label_report": label_report.snapshot(),
        "report": report.snapshot(),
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
        ReadReport(rejections).restore(self._about["label_report"])
        return {cascade: Label(*label) for cascade, label in self._about["labels"].items()}

    def read(self, report: ReadReport) -> Iterator[list[Event]]:
        report.restore(self._about["report"])
        with self._stored.open(_EVENTS) as file:
            while block := file.read(BLOCK_BYTES) + file.readline():
                lines = block.splitlines()
                events, failures = decode_events(lines)
                for position, cause in failures.items():
                    event = json.loads(lines[position])
                    report.add(f"{self._about['place']}: {event['cascade'][:80]}/{event['id'][:80]}", cause)
                yield events
