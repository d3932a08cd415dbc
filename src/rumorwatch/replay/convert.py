"""Writes a source as a cascade folder."""

from pathlib import Path

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import as_datetime
from rumorwatch.features.batch import event_times
from rumorwatch.files import replacing
from rumorwatch.progress import Progress
from rumorwatch.replay.readers.detect import EVENTS_FILE, LABELS_FILE
from rumorwatch.replay.readers.labels import labels_csv
from rumorwatch.replay.source import Source

LINES_AT_A_TIME = 65_536


def write_folder(source: Source, folder: Path) -> int:
    """Writes the events in time order, a root before the others of its time. Returns their number."""
    if source.file and source.file.resolve() == (folder / EVENTS_FILE).resolve():
        raise RumorwatchError(f"{folder}: is the source itself, whose broken lines and extra fields would be lost")
    folder.mkdir(parents=True, exist_ok=True)
    encode = msgspec.json.Encoder().encode
    lines: list[bytes] = []
    order_keys = [np.empty(0, np.int64)]
    for events in source.read():
        order_keys.append(2 * event_times(events) + np.array([event.kind != "post" for event in events], int))
        lines += [encode(msgspec.structs.replace(event, time=as_datetime(event.time))) for event in events]

    order = np.argsort(np.concatenate(order_keys), kind="stable")
    progress = Progress(f"writing {folder}", len(lines))
    with replacing(folder / EVENTS_FILE) as file:
        for start in range(0, len(lines), LINES_AT_A_TIME):
            part = order[start : start + LINES_AT_A_TIME].tolist()
            file.write(b"\n".join([lines[line] for line in part]) + b"\n")
            progress.advance(len(part))
    if source.labels or not (folder / LABELS_FILE).exists():
        with replacing(folder / LABELS_FILE) as file:
            file.write(labels_csv(source.labels))
    return len(lines)
