"""Replays history through the embedded engine, and chooses what to hold out for it."""

import logging
import time
from collections.abc import Iterable, Iterator

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Score
from rumorwatch.features.batch import to_batch
from rumorwatch.features.hashing import keys_of, positions
from rumorwatch.models.model import Model
from rumorwatch.progress import Progress
from rumorwatch.replay.evaluation.splits import make_folds
from rumorwatch.replay.examples import Examples
from rumorwatch.replay.history import History, Lines
from rumorwatch.replay.timeline import stretches
from rumorwatch.stream.engine import Engine
from rumorwatch.stream.rules import Rules
from rumorwatch.stream.scoring import score_cuts
from rumorwatch.windows import FOREVER, TIMELESS

log = logging.getLogger("rumorwatch")


def hold_out(examples: Examples, seed: int) -> Examples:
    """Four fifths of the groups, to train on: the training part of `evaluate --split holdout`."""
    if (stories := len(set(examples.groups.tolist()))) < 2:
        raise RumorwatchError(
            f"{examples.name}: replay needs labelled cascades of at least two groups, to train on some and "
            f"replay the others, and found {stories}; or give --model"
        )
    if note := examples.grouping_note():
        log.warning("%s", note)
    ((train, test),) = make_folds(examples, "holdout", seed)
    log.info("holding out %d cascades, whose groups are not trained on", len(test))
    return examples.take(train)


def to_replay(history: History, seen: list[str], model: Model) -> Iterator[Lines]:
    """Without those cascades, and without the replies that have no time unless the model has the window `all`."""
    keys, takes_timeless = np.sort(keys_of(seen)), model.windows[-1].length == FOREVER
    for some in history.sorted():
        yield some[(positions(keys, some.cascades) < 0) & ((some.times != TIMELESS) | takes_timeless)]


def replay_embedded(history: Iterable[Lines], model: Model, rules: Rules, speed: float | None) -> list[Score]:
    engine = Engine(model.windows, model.spec, rules)
    progress = Progress("replaying, in events")
    scores: list[Score] = []
    for stretch in stretches(map(Lines.events, history), speed):
        engine.add(to_batch(stretch.events, model.spec.with_texts))
        for some in score_cuts(engine.tick(stretch.watermark), model):
            scores += some
        progress.advance(len(stretch.events))
        time.sleep(stretch.pause_s)
    return scores
