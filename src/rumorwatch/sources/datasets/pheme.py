"""PHEME: the releases of 5 and of 9 events, and the rumour scheme with its retweets and follows."""

from collections.abc import Iterator
from itertools import chain

import msgspec

from rumorwatch.decoding import UNUSABLE, reason
from rumorwatch.events import Event
from rumorwatch.sources.datasets import threads
from rumorwatch.sources.datasets.base import DataSet, FoundFiles, read_json
from rumorwatch.sources.datasets.threads import read_post, read_thread
from rumorwatch.sources.diffusion import infer_paths
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.follows import read_follows
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.source import Splits
from rumorwatch.sources.storage.entries import Entry
from rumorwatch.sources.tables.json_records import read_records

RUMORS, NON_RUMORS = "rumours", "non-rumours"
ANNOTATION = "annotation.json"


class Annotation(msgspec.Struct):
    is_rumour: str | None = None
    misinformation: int | float | str | bool | None = None
    true: int | float | str | bool | None = None

    def label(self) -> str:
        if (self.is_rumour or "").lower().startswith("non"):
            return "non-rumor"
        yes = (1, "1")
        return "false" if self.misinformation in yes else "true" if self.true in yes else "unverified"


def _is_in_class_folder(thread: Entry) -> bool:
    """Whether the thread is in an event's folder of rumors or of non-rumors.

    The rumour scheme has only rumors, and no such folders.
    """
    return thread.parent.name in (RUMORS, NON_RUMORS)


def _matches_events_release(entry: Entry) -> bool:
    return entry.is_folder and _is_in_class_folder(entry) and (entry.name.isdecimal() or bool(threads.layout_of(entry)))


def _matches_scheme(entry: Entry) -> bool:
    return threads.layout_of(entry) == threads.PHEME


def _events(found: FoundFiles, report: ReadReport) -> Iterator[list[Event]]:
    for thread in found.entries:
        events = read_thread(thread, report)
        if retweets := thread.children.get("retweets.json"):
            events += _retweets(retweets, thread.name, report)
            if follows := thread.children.get("who-follows-whom.dat"):
                events = list(chain(*infer_paths([events].__iter__, read_follows(follows, report), report)))
        yield events


def _retweets(file: Entry, cascade: str, report: ReadReport) -> Iterator[Event]:
    for numbers, records in read_records(file, report):
        for number, record in zip(numbers, records, strict=True):
            try:
                if record.strip():
                    post = read_post(record, cascade)
                    yield msgspec.structs.replace(post, parent=cascade, kind="retweet", text=None)
            except UNUSABLE as error:
                report.add(f"{file.place}:{number}", reason(error))


def _labels(found: FoundFiles, report: ReadReport) -> tuple[list[LabelRow], Splits]:
    has_verdicts = any(ANNOTATION in thread.children for thread in found.entries)
    rows = []
    for thread in found.entries:
        name = ""
        if thread.parent.name == NON_RUMORS:
            name = "non-rumor"
        elif file := thread.children.get(ANNOTATION):
            annotation = read_json(file, Annotation, report)
            name = annotation.label() if annotation else ""
        elif has_verdicts:
            report.add(thread.place, f"the thread has no {ANNOTATION}, and so no label")
        elif _is_in_class_folder(thread):
            name = "rumor"  # the release of 5 events has no verdicts
        event = thread.parent.parent if _is_in_class_folder(thread) else thread.parent
        rows.append((thread.place, thread.name, name, event.name.removesuffix("-all-rnr-threads")))
    return rows, {}


PHEME = DataSet("PHEME", _matches_events_release, _events, _labels)
PHEME_SCHEME = DataSet("PHEME rumour scheme", _matches_scheme, _events, _labels)
