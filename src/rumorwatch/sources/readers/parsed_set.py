"""Writes a parsed data set to the cache, and reads it from there."""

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

_EVENTS, _METADATA = "events.jsonl", "metadata.json"


def parse(data_set: DataSet, found: FoundFiles, report: ReadReport, stored: zipfile.ZipFile) -> None:
    """Parses the data set into `stored`, with its labels, its splits and all that parsing reported."""
    label_report = ReadReport()
    rows, splits = data_set.labels(found, label_report)
    labels = collect_labels(rows, label_report)
    encode_lines = msgspec.json.Encoder().encode_lines
    progress = Progress(f"reading {found.top.place}, in events")
    with stored.open(_EVENTS, "w", force_zip64=True) as file:
        for events in data_set.events(found, report):
            file.write(encode_lines(events))
            progress.advance(len(events))
    metadata = {
        "format": data_set.name,
        "place": found.top.place,
        "labels": labels,
        "splits": splits,
        "label_report": label_report.snapshot(),
        "report": report.snapshot(),
    }
    stored.writestr(_METADATA, json.dumps(metadata))


class ParsedSet:
    """A data set in the cache. Reading it repeats the messages and rejections of parsing, however long ago that was."""

    def __init__(self, stored: zipfile.ZipFile) -> None:
        self._stored = stored
        self._metadata: dict[str, Any] = json.loads(stored.read(_METADATA))
        self.format: str = self._metadata["format"]
        self.splits: Splits = self._metadata["splits"]

    def labels(self, rejections: Rejections) -> dict[str, Label]:
        ReadReport(rejections).restore(self._metadata["label_report"])
        return {cascade: Label(*label) for cascade, label in self._metadata["labels"].items()}

    def read(self, report: ReadReport) -> Iterator[list[Event]]:
        report.restore(self._metadata["report"])
        with self._stored.open(_EVENTS) as file:
            while block := file.read(BLOCK_BYTES) + file.readline():
                lines = block.splitlines()
                events, failures = decode_events(lines)
                for position, cause in failures.items():
                    event = json.loads(lines[position])
                    report.add(f"{self._metadata['place']}: {event['cascade'][:80]}/{event['id'][:80]}", cause)
                yield events
