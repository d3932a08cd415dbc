"""The events and published splits of Twitter15/16, which come from two other repositories."""

from collections.abc import Iterator, Sequence
from typing import get_args

from rumorwatch.errors import RumorwatchError
from rumorwatch.sources.datasets.base import read_lines
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.source import Part, Splits
from rumorwatch.sources.storage.entries import Entry

SETS = ("Twitter15", "Twitter16")
FOLDS = 5


def with_events(
    sets: Sequence[tuple[Entry, list[LabelRow]]], named: Entry | None, report: ReadReport
) -> tuple[list[LabelRow], Splits]:
    """Gives the labels of each set their events as groups, and finds the published splits.

    `sets` has each set's folder and label rows. `named` is the value of --groups: an event file, or a folder to look
    in.
    """
    groups: dict[str, str] = {}
    splits: Splits = {}
    for folder, rows in sets:
        cascades = {row[1] for row in rows}
        tops = list(folder.with_ancestors(3))
        if named:
            tops = [named] if named.is_folder else [*named.parent.with_ancestors(3), *tops]
        files = [named] if named and not named.is_folder else list(_event_files(tops))
        choices = [(_read_groups(file, cascades, report), file) for file in files]
        best, chosen = max(choices, key=lambda choice: len(choice[0]), default=({}, folder))
        if best:
            report.notes.append(
                f"{folder.name}: the events of {len(best)} of {len(cascades)} trees are from {chosen.place}"
            )
        groups = best | groups
        for name, folds in _published(tops, report):
            # The two sets share a few trees, so a split belongs to a set only if it has most of the set's trees.
            if folds and 2 * len(folds[0].keys() & cascades) > len(cascades):
                splits[name] = folds
    if named and not groups:
        raise RumorwatchError(f"{named.place}: no row has an event in column 2 and a tree of the source in column 3")
    return [(*row[:3], groups.get(row[1], "")) for _, rows in sets for row in rows], splits


def _nearby(tops: Sequence[Entry], path: str) -> Iterator[Entry]:
    """Looks for the file under each of `tops`, with any number of the leading folders of its path left out."""
    parts = f"twitter15_16_events/{path}".split("/")
    return filter(None, (top.find("/".join(parts[start:])) for top in tops for start in reversed(range(len(parts)))))


def _event_files(tops: Sequence[Entry]) -> Iterator[Entry]:
    for name in SETS:
        for folder in ("Rumor_RvNN/resource", f"PSA/data/{name}"):
            yield from _nearby(tops, f"{folder}/{name}_label_All.txt")


def _read_groups(file: Entry, cascades: set[str], report: ReadReport) -> dict[str, str]:
    rows = (line.split("\t") for _, line in read_lines(file, report))
    return {row[2].strip(): row[1].strip() for row in rows if len(row) > 2 and row[2].strip() in cascades}


def _published(tops: Sequence[Entry], report: ReadReport) -> Iterator[tuple[str, list[dict[str, Part]]]]:
    def fold(paths: dict[Part, str], column: int) -> dict[str, Part]:
        files = {part: next(_nearby(tops, path), None) for part, path in paths.items()}
        rows = ((part, line.split("\t")) for part, file in files.items() for _, line in read_lines(file, report))
        return {row[column]: part for part, row in rows if len(row) > column}

    for name in SETS:
        path = f"Rumor_RvNN/nfold/RNN{{}}Set_{name}{{}}_tree.txt"
        folds = [fold({"train": path.format("train", k), "test": path.format("test", k)}, 0) for k in range(FOLDS)]
        yield f"{name.lower()}-folds", list(filter(None, folds))
        apart = fold({part: f"PSA/data/{name}/{name}_eventsep.{part}" for part in get_args(Part)}, 1)
        yield f"{name.lower()}-events-apart", [apart] if apart else []
