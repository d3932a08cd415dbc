"""Looks through a source for a public data set, or else for files of events and labels."""

import os
import re
from collections import defaultdict

from rumorwatch.errors import RumorwatchError
from rumorwatch.sources.datasets.base import DataSet
from rumorwatch.sources.datasets.ced import CED
from rumorwatch.sources.datasets.fakenewsnet import FAKENEWSNET
from rumorwatch.sources.datasets.pheme import PHEME, PHEME_SCHEME
from rumorwatch.sources.datasets.rumoureval import RUMOUREVAL
from rumorwatch.sources.datasets.twitter15 import TWITTER15
from rumorwatch.sources.datasets.twitter16_replies import TWITTER16_REPLIES
from rumorwatch.sources.datasets.vosoughi import VOSOUGHI
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.storage import archives
from rumorwatch.sources.storage.compression import SUFFIXES
from rumorwatch.sources.storage.entries import DiskEntry, Entry
from rumorwatch.sources.tables.formats import table_suffixes
from rumorwatch.sources.tables.json_records import JSON

EVENTS_FILE, LABELS_FILE, SPLITS_FILE = "events.jsonl", "labels.csv", "splits.csv"
MAX_DEPTH = 16
MAX_NESTED_ARCHIVES = 3
MAX_ENTRIES = 2_000_000

BY_LAYOUT = (TWITTER15, PHEME, PHEME_SCHEME, RUMOUREVAL, CED, FAKENEWSNET)
BY_HEADER = (VOSOUGHI, TWITTER16_REPLIES)
_FILE_NAME = re.compile(rf"(.+?)\.(\w+){SUFFIXES}", re.IGNORECASE)


def stem(entry: Entry) -> str | None:
    """Returns the lower-case name without suffixes of a file that is named like a table, and otherwise None.

    Spark writes a table as a folder of parts, so a part has its folder's name.
    """
    name, suffix = _stem_and_suffix(entry)
    if suffix not in table_suffixes():
        return None
    return (stem(entry.parent) or entry.parent.name.lower()) if entry.name.startswith("part-") else name


def _stem_and_suffix(entry: Entry) -> tuple[str, str]:
    """Both are in lower case. The suffix of a compression is left out."""
    named = _FILE_NAME.fullmatch(entry.name.lower())
    return (named[1], named[2]) if named else (entry.name.lower(), "")


class SourceScanner:
    """Walks a source's folders and archives when it is made, and keeps what it finds."""

    def __init__(self, top: Entry, report: ReadReport, by_header: bool) -> None:
        """With `by_header`, a table's columns may show it to be a data set. It is off if the user names the columns."""
        self._top, self._report = top, report
        self._matched: defaultdict[DataSet, list[Entry]] = defaultdict(list)
        self._visited: set[str] = set()
        self._entries = 0
        self.files: list[Entry] = []
        """The tables and exports. They are read only if there is no data set."""
        self._archives: list[Entry] = []
        self._others: list[Entry] = []

        if not top.is_folder and archives.is_archive(top):
            self._archives.append(top)
        else:
            self._walk(top, 0)
        for _ in range(MAX_NESTED_ARCHIVES):
            # An archive beside a data set is most likely the one that it was unpacked from.
            if not self._matched:
                waiting, self._archives = self._archives, []
                for archive in waiting:
                    self._walk(self._open(archive), 0)
        report.notes += [f"{archive.place}: this archive is not read" for archive in self._archives]
        for file in self.files if by_header else ():
            self._match_by_header(file)

    def _open(self, archive: Entry) -> Entry:
        opened = archives.open_archive(archive, self._report)
        if opened.children.keys() & {"[Content_Types].xml", "content.xml"}:
            raise RumorwatchError(f"{archive.place}: is a spreadsheet's own format; save it as CSV in UTF-8")
        return opened

    def _walk(self, entry: Entry, depth: int) -> None:
        self._entries += 1
        if self._entries > MAX_ENTRIES or depth > MAX_DEPTH:
            raise RumorwatchError(
                f"{self._top.place}: has more than 2 million files or {MAX_DEPTH} levels; name a folder within it"
            )
        if entry.is_folder and not self._is_new(entry):
            return
        if data_set := next((data_set for data_set in BY_LAYOUT if data_set.matches(entry)), None):
            self._matched[data_set].append(entry)
        elif entry.is_folder:
            # In a cascade folder, other files such as scores are not read as more events.
            is_cascade_folder = EVENTS_FILE in entry.children
            for child in entry.children.values():
                if not is_cascade_folder or child.name == EVENTS_FILE or stem(child) in ("labels", "splits"):
                    self._walk(child, depth + 1)
        elif entry is self._top or stem(entry):
            self.files.append(entry)
        elif archives.NAME.search(entry.name):
            self._archives.append(entry)
        elif not re.match(r"_|readme|licen[cs]e|.*\.md$", entry.name.lower()):
            self._others.append(entry)

    def unread_notes(self) -> list[str]:
        """Returns a note on the files that are not read, if there are any."""
        if not self._others:
            return []
        return [
            f"files that are not named like a table are not read: {len(self._others)}, such as {self._others[0].place}"
        ]

    def _is_new(self, folder: Entry) -> bool:
        """Whether the folder can be listed, and no symbolic link has led to it before."""
        if not isinstance(folder, DiskEntry):
            return True
        if (real := os.path.realpath(folder.path)) in self._visited:
            return False
        self._visited.add(real)
        try:
            return folder.children is not None
        except OSError as error:
            if folder is self._top:
                raise
            self._report.add(folder.place, str(error.strerror))
            return False

    def _match_by_header(self, file: Entry) -> None:
        if _stem_and_suffix(file)[1] in JSON.suffixes or stem(file) in ("labels", "splits"):
            return
        try:
            data_set = next((data_set for data_set in BY_HEADER if data_set.matches(file)), None)
        except RumorwatchError, OSError:  # the error is reported when the file is read as a table
            return
        if data_set is TWITTER16_REPLIES and TWITTER15 in self._matched:
            self._report.notes.append(f"{file.place}: these reply texts are a source of their own, and are not read")
        elif data_set:
            self._matched[data_set].append(file)

    def data_set(self) -> tuple[DataSet, list[Entry]] | None:
        """Returns the data set that was found, with its files or folders. Finding several is an error."""
        if len(self._matched) > 1:
            sets = ", ".join(f"{data_set.name} ({entries[0].place})" for data_set, entries in self._matched.items())
            raise RumorwatchError(f"{self._top.place}: holds several data sets; name the folder of one: {sets}")
        return next(iter(self._matched.items()), None)
