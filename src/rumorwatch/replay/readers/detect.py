"""Recognises a SOURCE's format and opens it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.files import StrPath
from rumorwatch.rejections import Rejections
from rumorwatch.replay.readers import twitter15
from rumorwatch.replay.readers.labels import read_labels
from rumorwatch.replay.readers.lines import read_events
from rumorwatch.replay.source import Source

EVENTS_FILE, LABELS_FILE = "events.jsonl", "labels.csv"


def open_source(
    path: StrPath,
    rejections: Rejections | None = None,
    *,
    labels: StrPath | None = None,
    groups: StrPath | None = None,
    with_labels: bool = True,
) -> Source:
    """`labels` replaces the source's own labels, and `groups` names the event file of Twitter15/16."""
    path, rejections = Path(path), rejections or Rejections()
    if not path.exists():
        raise RumorwatchError(f"{path}: no such file or folder")
    events = path / EVENTS_FILE if path.is_dir() else path
    if groups and (labels or events.exists()):
        raise RumorwatchError("--groups is for Twitter15/16's own labels; a labels file has a `group` column")
    if events.exists():
        source = Source(path.resolve().name, {}, partial(read_events, events, rejections), events)
        if not labels and events.name == EVENTS_FILE and events.with_name(LABELS_FILE).exists():
            labels = events.with_name(LABELS_FILE)
    elif twitter15.find_sets(path):
        source = twitter15.read_trees(path, rejections)
        if with_labels and not labels:
            return replace(
                source, labels=twitter15.read_tree_labels(path, Path(groups) if groups else None, rejections)
            )
    else:
        raise RumorwatchError(f"{path}: neither a cascade folder (no {EVENTS_FILE}) nor Twitter15/16 (no tree/)")
    return replace(source, labels=read_labels(Path(labels), rejections)) if labels and with_labels else source
