"""Opens a SOURCE, whatever its format."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.files import StrPath
from rumorwatch.rejections import Rejections
from rumorwatch.sources.datasets.base import Found
from rumorwatch.sources.datasets.twitter15 import TWITTER15
from rumorwatch.sources.datasets.twitter16_replies import TWITTER16_REPLIES
from rumorwatch.sources.diffusion import INFERRED, infer_paths
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers import parsed_set
from rumorwatch.sources.readers.files import Files
from rumorwatch.sources.readers.follows import read_follows
from rumorwatch.sources.readers.labels import collect_labels, label_rows, root_label_rows
from rumorwatch.sources.readers.scanner import LABELS_FILE, SPLITS_FILE, TABLE_TYPES, SourceScanner, stem
from rumorwatch.sources.readers.splits import read_splits
from rumorwatch.sources.source import Label, Source, Splits
from rumorwatch.sources.spill_file import spooled
from rumorwatch.sources.storage.archives import is_archive, open_archive
from rumorwatch.sources.storage.cache import CacheEntry
from rumorwatch.sources.storage.entries import DiskEntry, Entry, FileFingerprints, on_disk
from rumorwatch.sources.tables.options import TableOptions, table_options

log = logging.getLogger("rumorwatch")

_GROUPS_MISPLACED = "--groups is for Twitter15/16's own labels; a labels file has a `group` column"


@dataclass(frozen=True)
class _Contents:
    format: str
    read: Callable[[ReadReport], Iterator[list[Event]]]
    labels: Callable[[Rejections], dict[str, Label]]
    splits: Callable[[Rejections], Splits]
    files: Sequence[str] = ()


def open_source(
    path: StrPath,
    rejections: Rejections | None = None,
    *,
    labels: StrPath | None = None,
    groups: StrPath | None = None,
    follows: StrPath | None = None,
    columns: Mapping[str, str] | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    with_labels: bool = True,
) -> Source:
    """The keywords are the commands' options. `columns` has the table's own name for each of our fields."""
    path, rejections, trail = Path(path), rejections or Rejections(), FileFingerprints()
    options = table_options(columns, time_format, timezone)
    if not path.exists():
        raise RumorwatchError(f"{path}: no such file or folder")
    if groups and labels:
        raise RumorwatchError(_GROUPS_MISPLACED)
    own_labels, follows_file = (on_disk(Path(named), trail) if named else None for named in (labels, follows))
    contents = _contents(path, Path(groups) if groups else None, options, trail)

    found = {}
    if with_labels and own_labels:
        files = SourceScanner(own_labels, ReadReport(rejections), by_header=False).files
        if not files:
            raise RumorwatchError(f"{labels}: holds no table of labels")
        found = collect_labels(chain(*(label_rows(file, options, rejections) for file in files)), rejections)
    elif with_labels:
        found = contents.labels(rejections)
    splits = contents.splits(rejections) if with_labels else {}
    name, ledger = path.resolve().name, ReadReport(rejections)

    def read() -> Iterator[list[Event]]:
        ledger.clear()
        if follows_file:
            pairs = read_follows(follows_file, rejections)
            yield from infer_paths(spooled(contents.read(ledger)), pairs, ledger)
            if not ledger.inferred[INFERRED]:
                log.warning("%s: no retweet's author follows an earlier one's; are its ids the authors'?", follows)
        else:
            yield from contents.read(ledger)
        for what, count in ledger.skipped.items():
            log.info("%s: skipped %s: %d", name, what, count)

    inputs = frozenset(Path(file).resolve() for file in [path, *filter(None, [labels, follows]), *contents.files])
    return Source(name, found, read, splits, contents.format, inputs, ledger)


def _contents(path: Path, groups: Path | None, options: TableOptions, trail: FileFingerprints) -> _Contents:
    slot = CacheEntry((str(path), str(path.resolve()), groups and str(groups.resolve()), options))
    if not (stored := slot.load()):
        top, ledger = on_disk(path, trail), ReadReport()
        survey = SourceScanner(top, ledger, by_header=not options.names_events)
        data_set, units = survey.data_set() or (None, [])
        if groups and data_set not in (TWITTER15, TWITTER16_REPLIES):
            raise RumorwatchError(_GROUPS_MISPLACED)
        if not data_set:
            ledger.notes += survey.passed_over()
            return _files(top, survey.files, options, ledger)
        named = on_disk(groups, trail) if groups else None
        if named and not named.is_folder and is_archive(named):
            named = open_archive(named, ledger)  # type: ignore[assignment]
        stored = slot.store(partial(parsed_set.parse, data_set, Found(units, top, named, options), ledger), trail)
    parsed = parsed_set.ParsedSet(stored)
    return _Contents(parsed.format, parsed.read, parsed.labels, lambda _: parsed.splits)


def _files(top: Entry, entries: list[Entry], options: TableOptions, surveyed: ReadReport) -> _Contents:
    beside: list[Entry] = []
    if entries != [top]:
        beside = [entry for entry in entries if stem(entry) in ("labels", "splits")]
    elif stem(top) == "events":
        names = (f"labels.{kind}{packed}" for kind in TABLE_TYPES for packed in ("", ".gz"))
        beside = list(filter(None, map(top.parent.find, [*names, SPLITS_FILE])))
    files = Files(top, [entry for entry in entries if entry not in beside], options)
    label_files = [entry for entry in beside if stem(entry) == "labels"]
    # Where our own labels.csv is, another spelling of it is most likely an older copy.
    label_files = [entry for entry in label_files if entry.name == LABELS_FILE or not entry.parent.find(LABELS_FILE)]

    def read(ledger: ReadReport) -> Iterator[list[Event]]:
        ledger.restore(surveyed.saved())
        return files.read(ledger)

    def labels(rejections: Rejections) -> dict[str, Label]:
        rows = [label_rows(entry, options, rejections) for entry in label_files]
        return collect_labels(chain(*(rows or map(root_label_rows, files.labelled_tables()))), rejections)

    def splits(rejections: Rejections) -> Splits:
        each = (read_splits(entry, rejections) for entry in beside if entry.name == SPLITS_FILE)
        return {name: folds for found in each for name, folds in found.items()}

    paths = [entry.path for entry in entries + beside if isinstance(entry, DiskEntry)]
    return _Contents(files.format, read, labels, splits, paths)
