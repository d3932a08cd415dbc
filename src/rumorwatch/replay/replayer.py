"""Replays history through the embedded engine."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.engine import Engine
from rumorwatch.engine.scoring import score_windows
from rumorwatch.events import Score
from rumorwatch.features.batch import to_batch
from rumorwatch.features.hashing import keys_of, positions
from rumorwatch.models.model import Model
from rumorwatch.progress import Progress
from rumorwatch.replay.timeline import stretches
from rumorwatch.sources.history import EventLines, History
from rumorwatch.windows import FOREVER, TIMELESS


def to_replay(history: History, seen: list[str], model: Model) -> Iterator[EventLines]:
    """Without those cascades, and without the replies that have no time unless the model has the window `all`."""
    keys, takes_timeless = np.sort(keys_of(seen)), model.windows[-1].length == FOREVER
    for some in history.sorted():
        yield some[(positions(keys, some.cascades) < 0) & ((some.times != TIMELESS) | takes_timeless)]


def replay_embedded(
    history: Iterable[EventLines], model: Model, config: EngineConfig, speed: float | None
) -> list[Score]:
    engine = Engine(model.windows, model.spec, config)
    progress = Progress("replaying, in events")
    scores: list[Score] = []
    for stretch in stretches(map(EventLines.events, history), speed):
        engine.add(to_batch(stretch.events, model.spec.with_texts))
        for some in score_windows(engine.tick(stretch.watermark), model):
            scores += some
        progress.advance(len(stretch.events))
        time.sleep(stretch.pause_s)
    return scores
