"""Trains a model on the windows that the engine cuts, so that it learns from what it will be served."""

import logging
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import CLASSES
from rumorwatch.features.forest import Counts
from rumorwatch.models import wl
from rumorwatch.models.model import FORMAT_VERSION, Features, Manifest, Model, Seen, TrainingData, model_id
from rumorwatch.replay.embedded import cut_source
from rumorwatch.replay.source import Source
from rumorwatch.stream.rules import DEFAULT_RULES
from rumorwatch.windows import Window

log = logging.getLogger("rumorwatch")


def train(sources: Sequence[Source], windows: tuple[Window, ...], iterations: int, seed: int) -> Model:
    examples: list[tuple[Source, str]] = []
    counts: list[list[Counts]] = [[] for _ in windows]
    taken: set[tuple[str, int]] = set()
    for source in sources:
        require_labels(source)
        rooted = 0
        for cuts in cut_source(source, windows, iterations, DEFAULT_RULES):
            rows = {key: row for row, key in enumerate(zip(cuts.cascades, cuts.windows.tolist(), strict=True))}
            labelled = source.labels.keys() & cuts.cascades
            rooted += len(labelled)
            # Two sets may share a tree, or merely an id. A shared tree has the same time too, and counts once.
            identities = {cascade: (cascade, int(cuts.as_of[rows[cascade, 0]])) for cascade in labelled}
            cascades = [cascade for cascade in sorted(labelled) if identities[cascade] not in taken]
            taken.update(identities.values())
            examples += [(source, cascade) for cascade in cascades]
            for number, parts in enumerate(counts):
                parts.append(cuts.counts.take(np.array([rows[cascade, number] for cascade in cascades], int)))
        if rooted < len(source.labels):
            log.warning("%s: labelled cascades with no root event: %d", source.name, len(source.labels) - rooted)

    # By source and id, so that the model does not depend on how a large source was dealt into shares.
    rank = {id(source): number for number, source in enumerate(sources)}
    order = sorted(range(len(examples)), key=lambda at: (rank[id(examples[at][0])], examples[at][1]))
    examples = [examples[at] for at in order]
    labels = [source.labels[cascade].name for source, cascade in examples]
    groups = [source.group_of(cascade) for source, cascade in examples]
    classes = [name for name in CLASSES if name in labels]
    if len(classes) < 2:
        found = f"all are {classes[0]}" if classes else "no label matches a cascade of the events"
        raise RumorwatchError(f"training needs cascades of at least two classes, and {found}")

    detectors = {}
    for window, parts in zip(windows, counts, strict=True):
        log.info("training window %s on %d cascades", window.name, len(examples))
        detectors[window.name] = wl.fit(Counts.join(parts).take(np.array(order)), labels, groups, classes, seed)

    manifest = Manifest(
        format_version=FORMAT_VERSION,
        id="",
        detector="wl",
        features=Features(iterations),
        windows=[window.name for window in windows],
        classes=classes,
        training_data=[
            TrainingData(source.name, dict(Counter(s.labels[c].name for s, c in examples if s is source)))
            for source in sources
        ],
        seen=Seen(
            cascades=sorted({cascade for _, cascade in examples}),
            groups=sorted({group for source, cascade in examples if (group := source.labels[cascade].group)}),
        ),
    )
    weights = msgspec.json.encode(detectors)
    manifest.id = model_id(manifest, weights)
    return Model(manifest, weights)


def require_labels(source: Source) -> None:
    if not source.labels:
        raise RumorwatchError(
            f"{source.name}: no labels to train on; put labels.csv beside events.jsonl, or give --labels"
        )
