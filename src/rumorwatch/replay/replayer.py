"""Replays history through the embedded engine, and chooses what to hold out for it."""

import logging
import time
from dataclasses import replace
from itertools import compress

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event, Score
from rumorwatch.features.batch import to_batch
from rumorwatch.models.folds import grouped_folds
from rumorwatch.models.model import Model
from rumorwatch.progress import Progress
from rumorwatch.replay.source import Source
from rumorwatch.replay.timeline import stretches
from rumorwatch.replay.training import require_labels
from rumorwatch.stream.engine import Engine
from rumorwatch.stream.rules import Rules
from rumorwatch.stream.scoring import score_cuts

log = logging.getLogger("rumorwatch")

FOLDS = 5


def hold_out(source: Source, events: list[Event], seed: int) -> tuple[Source, list[Event]]:
    """A source of four fifths of the groups to train on, and the events of all other cascades."""
    require_labels(source)
    cascades = sorted(source.labels.keys() & {str(event.cascade) for event in events if event.kind == "post"})
    groups = [source.group_of(cascade) for cascade in cascades]
    if len(set(groups)) < 2:
        raise RumorwatchError(
            f"{source.name}: replay needs labelled cascades of at least two groups, to train on some and "
            f"replay the others, and found {len(set(groups))}; or give --model"
        )
    if all(label.group is None for label in source.labels.values()):
        log.warning("%s has no groups, so one story may be on both sides and flatter the F1", source.name)
    folds = grouped_folds([source.labels[cascade].name for cascade in cascades], groups, FOLDS, seed)
    labels = {cascade: source.labels[cascade] for cascade in compress(cascades, folds != folds.min())}
    log.info("training on %d cascades, and holding out %d of other groups", len(labels), len(cascades) - len(labels))
    learned = [event for event in events if str(event.cascade) in labels]
    held = [event for event in events if str(event.cascade) not in labels]
    return replace(source, labels=labels, read=lambda: iter([learned])), held


def replay_embedded(events: list[Event], model: Model, rules: Rules, speed: float | None) -> list[Score]:
    engine = Engine(model.windows, model.iterations, rules)
    progress = Progress("replaying", len(events))
    scores: list[Score] = []
    for stretch in stretches(events, speed):
        engine.add(to_batch(stretch.events))
        for some in score_cuts(engine.tick(stretch.watermark), model):
            scores += some
        progress.advance(len(stretch.events))
        time.sleep(stretch.pause_s)
    return scores
