"""Writes a source as a cascade folder."""

import logging
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.files import replacing
from rumorwatch.progress import Progress
from rumorwatch.sources.history import History
from rumorwatch.sources.readers.labels import labels_csv
from rumorwatch.sources.readers.scanner import EVENTS_FILE, LABELS_FILE, SPLITS_FILE
from rumorwatch.sources.readers.splits import splits_csv
from rumorwatch.sources.sanitize import sanitized
from rumorwatch.sources.source import Source

log = logging.getLogger("rumorwatch")


def write_folder(source: Source, folder: Path) -> int:
    """Writes the repaired events in time order, with the labels and splits. Returns the number of events."""
    if source.reads(folder / EVENTS_FILE):
        raise RumorwatchError(f"{folder}: is the source itself, whose broken lines and extra fields would be lost")
    folder.mkdir(parents=True, exist_ok=True)
    history = History(source)
    progress = Progress(f"writing {folder}", history.size)
    with replacing(folder / EVENTS_FILE) as file:
        for lines in history.sorted():
            file.write(lines.json.entries.data)
            progress.advance(len(lines))

    tables = {SPLITS_FILE: splits_csv(source.splits)} if source.splits else {}
    if source.labels or not (folder / LABELS_FILE).exists():
        tables[LABELS_FILE] = labels_csv(source.labels)
    for name, content in tables.items():
        if source.reads(folder / name):
            log.info("%s: is an input, and stays as it is", folder / name)
        else:
            with replacing(folder / name) as file:
                file.write(content)
    return history.size


def write_private_folder(source: Source, folder: Path) -> int:
    """Writes the sanitized source. The folder is made to be shared, so no table with real ids may remain in it."""
    for name, is_replaced in ((LABELS_FILE, source.labels), (SPLITS_FILE, source.splits)):
        if (folder / name).exists() and (source.reads(folder / name) or not is_replaced):
            raise RumorwatchError(f"{folder}: has a {name} that would stay as it is; sanitize into another folder")
    return write_folder(sanitized(source), folder)
