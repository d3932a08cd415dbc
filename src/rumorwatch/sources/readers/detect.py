"""Opens a source of any format, on disk or in memory."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.files import StrPath
from rumorwatch.rejections import Rejections
from rumorwatch.sources.datasets.base import FoundFiles
from rumorwatch.sources.datasets.twitter15 import TWITTER15
from rumorwatch.sources.datasets.twitter16_replies import TWITTER16_REPLIES
from rumorwatch.sources.diffusion import INFERRED, infer_paths
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers import parsed_set
from rumorwatch.sources.readers.files import EventFiles
from rumorwatch.sources.readers.follows import follows_in_memory, read_follows
from rumorwatch.sources.readers.labels import (
    LabelRow,
    collect_labels,
    label_rows,
    label_rows_in_memory,
    root_label_rows,
)
from rumorwatch.sources.readers.scanner import LABELS_FILE, SPLITS_FILE, SourceScanner, stem
from rumorwatch.sources.readers.splits import read_splits
from rumorwatch.sources.source import Label, Source, Splits
from rumorwatch.sources.spill_file import spill
from rumorwatch.sources.storage.archives import is_archive, open_archive
from rumorwatch.sources.storage.cache import CacheEntry
from rumorwatch.sources.storage.entries import DiskEntry, Entry, FileFingerprints, on_disk
from rumorwatch.sources.tables.formats import table_suffixes
from rumorwatch.sources.tables.memory import MemoryData, in_memory
from rumorwatch.sources.tables.options import TableOptions, table_options

log = logging.getLogger("rumorwatch")

SourceData = StrPath | MemoryData
"""A path, or events in memory: dicts or `Event`s, a dict of columns, or an Arrow, pandas or Polars table."""
LabelData = SourceData | Mapping[Any, Any]
FollowData = SourceData | Iterable[Sequence[Any]]

_PATH = (str, PathLike)
_GROUPS_MISPLACED = "--groups is for Twitter15/16's own labels; a labels file has a `group` column"


@dataclass(frozen=True)
class _Contents:
    """What a source holds, before the options for labels and follows are applied."""

    format: str
    read: Callable[[ReadReport], Iterator[list[Event]]]
    labels: Callable[[Rejections], dict[str, Label]]
    splits: Callable[[Rejections], Splits]
    files: Sequence[str] = ()


def open_source(
    source: SourceData,
    rejections: Rejections | None = None,
    *,
    labels: LabelData | None = None,
    groups: StrPath | None = None,
    follows: FollowData | None = None,
    columns: Mapping[str, str] | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    with_labels: bool = True,
) -> Source:
    """Opens a file, a folder or data in memory as a source of events and labels.

    Data in memory is an iterable of dicts or events, a dict of columns, an Arrow table, or a pandas or Polars data
    frame. The dicts may also be records of X or Bluesky. All of it is read by the same rules as a file.

    The keywords are the commands' options. `columns` maps each of our fields to the table's own name for it.
    `labels` is a path, a table, or a mapping from cascade to label. `follows` is a path, a table, or pairs of ids.

    >>> source = open_source([{"cascade": 7, "id": 7, "kind": "post", "time": 0}], labels={7: "false"})
    >>> source.labels
    {'7': Label(name='false', group=None)}
    """
    rejections, options = rejections or Rejections(), table_options(columns, time_format, timezone)
    if isinstance(source, _PATH) and not Path(source).exists():
        raise RumorwatchError(f"{Path(source)}: no such file or folder")
    if groups and _is_given(labels):
        raise RumorwatchError(_GROUPS_MISPLACED)
    label_file = on_disk(Path(labels), FileFingerprints()) if isinstance(labels, _PATH) and labels else None
    follows_file = _follows_file(follows)
    contents = _contents(source, Path(groups) if groups else None, options)

    found = {}
    if with_labels and label_file:
        found = collect_labels(_label_rows_in(label_file, options, rejections), rejections)
    elif with_labels and _is_given(labels):
        found = collect_labels(label_rows_in_memory(labels, options, rejections), rejections)
    elif with_labels:
        found = contents.labels(rejections)
    splits = contents.splits(rejections) if with_labels else {}
    name = Path(source).resolve().name if isinstance(source, _PATH) else f"<{type(source).__name__}>"
    report = ReadReport(rejections)

    def read() -> Iterator[list[Event]]:
        report.clear()
        if follows_file:
            pairs = read_follows(follows_file, rejections)
            yield from infer_paths(spill(contents.read(report)), pairs, report)
            if not report.inferred[INFERRED]:
                place = follows_file.place
                log.warning("%s: no retweet's author follows an earlier one's; are its ids the authors'?", place)
        else:
            yield from contents.read(report)
        for what, count in report.skipped.items():
            log.info("%s: skipped %s: %d", name, what, count)

    paths = [given for given in (source, labels, follows) if isinstance(given, _PATH) and given]
    inputs = frozenset(Path(file).resolve() for file in [*paths, *contents.files])
    return Source(name, found, read, splits, contents.format, inputs, report)


def _is_given(option: object) -> bool:
    """An empty path counts as none. A data frame has no truth value, so it must not be asked for one."""
    return bool(option) if isinstance(option, _PATH) else option is not None


def _follows_file(follows: FollowData | None) -> Entry | None:
    if not _is_given(follows):
        return None
    return on_disk(Path(follows), FileFingerprints()) if isinstance(follows, _PATH) else follows_in_memory(follows)


def _label_rows_in(top: Entry, options: TableOptions, rejections: Rejections) -> Iterator[LabelRow]:
    files = SourceScanner(top, ReadReport(rejections), by_header=False).files
    if not files:
        raise RumorwatchError(f"{top.place}: holds no table of labels")
    return chain(*(label_rows(file, options, rejections) for file in files))


def _contents(source: SourceData, groups: Path | None, options: TableOptions) -> _Contents:
    """A public data set is parsed once, and then read from the cache. Data in memory is never cached."""
    path = Path(source) if isinstance(source, _PATH) else None
    cache_entry = CacheEntry(path and (str(path), str(path.resolve()), groups and str(groups.resolve()), options))
    if not (stored := cache_entry.load()):
        fingerprints, report = FileFingerprints(), ReadReport()
        top = on_disk(path, fingerprints) if path else in_memory(source)
        scanner = SourceScanner(top, report, by_header=not options.names_events)
        data_set, entries = scanner.data_set() or (None, [])
        if groups and data_set not in (TWITTER15, TWITTER16_REPLIES):
            raise RumorwatchError(_GROUPS_MISPLACED)
        if not data_set:
            report.notes += scanner.unread_notes()
            return _files(top, scanner.files, options, report)
        named = on_disk(groups, fingerprints) if groups else None
        if named and not named.is_folder and is_archive(named):
            named = open_archive(named, report)  # type: ignore[assignment]
        stored = cache_entry.store(
            partial(parsed_set.parse, data_set, FoundFiles(entries, top, named, options), report), fingerprints
        )
    parsed = parsed_set.ParsedSet(stored)
    return _Contents(parsed.format, parsed.read, parsed.labels, lambda _: parsed.splits)


def _files(top: Entry, entries: list[Entry], options: TableOptions, scan_report: ReadReport) -> _Contents:
    """Tells the user's files of events from the files of labels and splits beside them."""
    beside: list[Entry] = []
    if entries != [top]:
        beside = [entry for entry in entries if stem(entry) in ("labels", "splits")]
    elif stem(top) == "events":
        names = (f"labels.{kind}{packed}" for kind in table_suffixes() for packed in ("", ".gz"))
        beside = list(filter(None, map(top.parent.find, [*names, SPLITS_FILE])))
    files = EventFiles(top, [entry for entry in entries if entry not in beside], options)
    label_files = [entry for entry in beside if stem(entry) == "labels"]
    # If a folder has our own labels.csv, a labels file in another format is most likely an older copy.
    label_files = [entry for entry in label_files if entry.name == LABELS_FILE or not entry.parent.find(LABELS_FILE)]

    def read(report: ReadReport) -> Iterator[list[Event]]:
        report.restore(scan_report.snapshot())
        return files.read(report)

    def labels(rejections: Rejections) -> dict[str, Label]:
        rows = [label_rows(entry, options, rejections) for entry in label_files]
        return collect_labels(chain(*(rows or map(root_label_rows, files.labelled_tables()))), rejections)

    def splits(rejections: Rejections) -> Splits:
        each = (read_splits(entry, rejections) for entry in beside if entry.name == SPLITS_FILE)
        return {name: folds for found in each for name, folds in found.items()}

    paths = [entry.path for entry in entries + beside if isinstance(entry, DiskEntry)]
    return _Contents(files.format, read, labels, splits, paths)
