"""Sends files of X's records to Kafka, through the same pipeline and index as X's live feed."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.feeds.linker import time_of
from rumorwatch.feeds.pipeline import IngestConfig, Pipeline, open_pipeline
from rumorwatch.files import StrPath
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.rejections import Rejections
from rumorwatch.sources.history import History
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.exports import parse_exports, platform_of
from rumorwatch.sources.readers.scanner import SourceScanner
from rumorwatch.sources.source import Source
from rumorwatch.sources.storage.entries import Entry, FileFingerprints, on_disk
from rumorwatch.sources.tables.formats import is_empty
from rumorwatch.sources.tables.json_records import first_objects
from rumorwatch.stream.wallclock import wall_clock

log = logging.getLogger("rumorwatch")


def send_files(paths: Sequence[StrPath], config: IngestConfig, rejections: Rejections) -> None:
    """Sends the events in time order.

    A page of results has the newest post first, but the workers' watermarks follow the times of the events.
    """
    report = ReadReport(rejections)
    files = [file for path in paths for file in _files_of_x(Path(path), report)]

    async def send(pipeline: Pipeline, history: History, parsed: Parsed) -> int:
        old, horizon = 0, wall_clock() - config.remember
        try:
            for events in history.read():
                old += sum(time_of(event) < horizon for event in events)
                await pipeline.process(events, Parsed(first_versions=parsed.first_versions, languages=parsed.languages))
                parsed.first_versions.clear()  # the index has them now
            await pipeline.process([], parsed)  # applies the deletions of accounts, now that all posts are indexed
        finally:
            await pipeline.close()
        return old

    with open_pipeline(config, "x", False, rejections) as pipeline:
        parsed = pipeline.new_parsed()
        history = History(Source("X", {}, parse_exports(files, report, parsed)), is_linked=False)
        pipeline.metrics.count({"skipped": report.skipped.total(), "rejected": report.count})
        if old := asyncio.run(send(pipeline, history, parsed)):
            log.warning("events older than --remember, which later replies and deletes will not find: %d", old)


def _files_of_x(path: Path, report: ReadReport) -> Iterator[tuple[Entry, str]]:
    """Yields each file of X's records under the path, with the version of the API that it comes from."""
    top = on_disk(path, FileFingerprints())
    entries = SourceScanner(top, report, by_header=False).files
    if not entries:
        raise RumorwatchError(f"{path}: holds no file of X's records")
    for entry in entries:
        platform = platform_of(first_objects(entry))
        if platform and platform.startswith("X "):
            yield entry, platform
        elif is_empty(entry):
            log.warning("%s: the file is empty", entry.place)
        elif len(entries) == 1:
            raise RumorwatchError(f"{entry.place}: holds no JSON records of X's API")
        else:
            report.add(entry.place, "holds no JSON records of X's API")
