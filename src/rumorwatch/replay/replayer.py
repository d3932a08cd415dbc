"""Replays history through the embedded engine, and chooses what to hold out for it."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event, Score
from rumorwatch.features.batch import to_batch
from rumorwatch.models.folds import grouped_folds
from rumorwatch.models.model import Model
from rumorwatch.progress import Progress
from rumorwatch.replay.history import History
from rumorwatch.replay.source import Read, Source
from rumorwatch.replay.timeline import stretches
from rumorwatch.replay.training import require_labels
from rumorwatch.stream.engine import Engine
from rumorwatch.stream.rules import Rules
from rumorwatch.stream.scoring import score_cuts
from rumorwatch.windows import FOREVER

log = logging.getLogger("rumorwatch")

FOLDS = 5


def hold_out(source: Source, history: History, seed: int) -> tuple[Source, Read]:
    """A source of four fifths of the groups to train on, and the events of all other cascades."""
    require_labels(source)
    cascades = sorted(history.rooted_labels)
    groups = [source.group_of(cascade) for cascade in cascades]
    if len(set(groups)) < 2:
        raise RumorwatchError(
            f"{source.name}: replay needs labelled cascades of at least two groups, to train on some and "
            f"replay the others, and found {len(set(groups))}; or give --model"
        )
    if 2 * (loose := sum(source.labels[cascade].group is None for cascade in cascades)) > len(cascades):
        log.warning(
            "%s has no groups for %d cascades, so one story may be on both sides and flatter the F1", source.name, loose
        )
    folds = grouped_folds([source.labels[cascade].name for cascade in cascades], groups, FOLDS, seed)
    labels = {cascade: source.labels[cascade] for cascade in compress(cascades, folds != folds.min())}
    log.info("training on %d cascades, and holding out %d of other groups", len(labels), len(cascades) - len(labels))

    def read(learned: bool) -> Iterator[list[Event]]:
        return ([event for event in events if (str(event.cascade) in labels) == learned] for events in history.read())

    return replace(source, labels=labels, read=partial(read, True)), partial(read, False)


def within_reach(history: Iterable[list[Event]], model: Model) -> Iterable[list[Event]]:
    """Without the replies that have no time, unless the model has the window `all`."""
    if model.windows[-1].length == FOREVER:
        return history
    return ([event for event in events if event.time is not None] for events in history)


def replay_embedded(events: Iterable[list[Event]], model: Model, rules: Rules, speed: float | None) -> list[Score]:
    engine = Engine(model.windows, model.iterations, rules)
    progress = Progress("replaying, in events")
    scores: list[Score] = []
    for stretch in stretches(events, speed):
        engine.add(to_batch(stretch.events))
        for some in score_cuts(engine.tick(stretch.watermark), model):
            scores += some
        progress.advance(len(stretch.events))
        time.sleep(stretch.pause_s)
    return scores
