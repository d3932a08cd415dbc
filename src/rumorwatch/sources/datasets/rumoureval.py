"""RumourEval 2017 and 2019: threads from Twitter and Reddit, whose labels and parts are in key files."""

from collections.abc import Iterator
from typing import Any

from rumorwatch.events import Event
from rumorwatch.sources.datasets import threads
from rumorwatch.sources.datasets.base import DataSet, FoundFiles, read_json
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.source import Part, Splits
from rumorwatch.sources.storage.entries import Entry

KEYS: dict[str, tuple[str, Part]] = {
    "train-key.json": ("rumoureval2019", "train"),
    "dev-key.json": ("rumoureval2019", "dev"),
    "final-eval-key.json": ("rumoureval2019", "test"),
    "test-key.json": ("rumoureval2019", "test"),
    "rumoureval-subtaskB-train.json": ("rumoureval2017", "train"),
    "rumoureval-subtaskB-dev.json": ("rumoureval2017", "dev"),
    "rumoureval-subtaskB-test.json": ("rumoureval2017", "test"),
    "subtaskb.json": ("rumoureval2017", "test"),
    "subtaskB.json": ("rumoureval2017", "test"),
}
KEY_FOLDERS = ("", "traindev/", "semeval2017-task8-test-labels/")


def _events(found: FoundFiles, report: ReadReport) -> Iterator[list[Event]]:
    return (threads.read_thread(thread, report) for thread in found.entries)


def _labels(found: FoundFiles, report: ReadReport) -> tuple[list[LabelRow], Splits]:
    groups = {thread.name: _group(thread) for thread in found.entries}
    rows: list[LabelRow] = []
    splits: Splits = {}
    for file in _keys(found):
        key = read_json(file, dict[str, Any], report) or {}
        split, part = KEYS[file.name]
        for task in [task for name, task in key.items() if name.startswith("subtaskb")] or [key]:
            for cascade, name in task.items() if isinstance(task, dict) else ():
                if cascade in groups:
                    rows.append((file.place, cascade, str(name), groups[cascade]))
                    splits.setdefault(split, [{}])[0][cascade] = part
    if unlabelled := len(groups.keys() - {row[1] for row in rows}):
        report.notes.append(f"{found.top.place}: threads that no key file nearby has, and so no label: {unlabelled}")
    return rows, splits


def _keys(found: FoundFiles) -> list[Entry]:
    """Finds the key files in the folders above the threads. A test part's key is published beside its archive."""
    above = {folder.place: folder for thread in found.entries for folder in thread.parent.with_ancestors(5)}
    files = (folder.find(path + name) for folder in above.values() for path in KEY_FOLDERS for name in KEYS)
    return list({file.place: file for file in files if file}.values())


def _group(thread: Entry) -> str:
    """Returns the thread's event, or "".

    Twitter's threads are in a folder for each event, except in the test part of 2017. Reddit's are not.
    """
    folder = thread.parent.name
    return "" if folder.endswith(("-data", "-test")) or not thread.name.isdecimal() else folder


RUMOUREVAL = DataSet("RumourEval", lambda entry: threads.layout_of(entry) == threads.RUMOUREVAL, _events, _labels)
