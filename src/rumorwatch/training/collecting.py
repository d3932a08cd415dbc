"""Reads sources into examples. Their evidence is computed once, by the same engine that serves a model."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rumorwatch.claims.stories import find_stories
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.models.detector import Detector
from rumorwatch.sources.shards import shards
from rumorwatch.sources.source import Source
from rumorwatch.training.evidence_collector import EvidenceCollector
from rumorwatch.training.examples import Example, Examples
from rumorwatch.windows import SECOND, Window

log = logging.getLogger("rumorwatch")


def collect(
    sources: Sequence[Source], windows: tuple[Window, ...], detectors: Sequence[Detector], posts: Sequence[int] = ()
) -> list[Examples]:
    """Reads each source once, and returns the same cascades with the evidence of each detector.

    A tree that is in several sources counts once, with the label from the first. Its groups in those sources are
    merged. `posts` asks for the cascades at those numbers of posts too.
    """
    if not sources:
        raise RumorwatchError("give at least one source")
    collectors = [EvidenceCollector(detector.spec, windows, detector.hindsight, posts) for detector in detectors]
    rows = [row for number, source in enumerate(sources) for row in _read(source, number, collectors)]
    if not rows:
        raise RumorwatchError("training needs cascades of at least two classes, and no label matches a cascade")

    copies = list(_shared_trees(rows))
    dropped = {copy for _, copy in copies}
    order = np.array(sorted(set(range(len(rows))) - dropped, key=lambda row: rows[row][:3]))
    if dropped:
        log.info("trees that are in more than one source, and count once: %d", len(dropped))
    stories = find_stories([row.group for row in rows], [row.text for row in rows], copies)
    _, first, story = np.unique(stories[order], return_index=True, return_inverse=True)
    names, in_order = [source.name for source in sources], [rows[row] for row in order.tolist()]
    splits = {name: folds for source in sources for name, folds in source.splits.items()}
    return [Examples(names, splits, windows, in_order, first[story], *one.joined(order)) for one in collectors]


def _read(source: Source, number: int, collectors: Sequence[EvidenceCollector]) -> list[Example]:
    if not source.labels:
        remedy = "put labels.csv beside it, or give --labels" if source.files else "give `labels` to `open_source`"
        raise RumorwatchError(f"{source.name}: no labels to train on; {remedy}")
    rows, texts = [], dict[str, str]()
    runners = [collector.runner(source.name) for collector in collectors]
    with_texts = any(collector.spec.with_texts for collector in collectors)
    for shard in shards(_noting_texts(source, texts), with_texts=with_texts):
        for collector, runner in zip(collectors, runners, strict=True):
            root_times = collector.add(runner, shard.batch, source.labels)
        for cascade, root_time in root_times.items():
            rows.append(Example(root_time, cascade, number, *source.labels[cascade], texts.get(cascade, "")))
    runners[0].warn_of_unscored()
    if missing := len(source.labels) - len(rows):
        log.warning("%s: labelled cascades with no root event: %d", source.name, missing)
    return rows


def _noting_texts(source: Source, texts: dict[str, str]) -> Source:
    """Wraps a source so that reading it stores each labelled root's text in `texts`.

    The texts serve only to find stories, so a source whose labels all have groups is returned as it is.
    """

    def read() -> Iterator[list[Event]]:
        for events in source.read():
            for root in [event for event in events if event.kind == "post" and event.text]:
                if (cascade := str(root.cascade)) in source.labels:
                    texts[cascade] = max(texts.get(cascade, ""), root.text or "")  # of two copies, always the same one
            yield events

    return source if all(label.group for label in source.labels.values()) else replace(source, read=read)


def _shared_trees(rows: list[Example]) -> Iterator[tuple[int, int]]:
    """Yields the positions of each original and its copy, for the trees that are in several sources.

    Two sources may use one id for different trees, so the root times must agree too. They need agree only to the
    second, since a source may give no more.
    """
    by_id: defaultdict[str, list[int]] = defaultdict(list)
    for number, row in enumerate(rows):
        same = [other for other in by_id[row.cascade] if abs(rows[other].root_time - row.root_time) < SECOND]
        if same:
            yield same[0], number
        else:
            by_id[row.cascade].append(number)
