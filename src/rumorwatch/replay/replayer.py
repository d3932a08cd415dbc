"""Replays history through an engine in this process."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.runner import Runner
from rumorwatch.events import Score
from rumorwatch.features.hashing import keys_of, positions
from rumorwatch.models.model import Model
from rumorwatch.progress import Progress
from rumorwatch.replay.timeline import replay_steps
from rumorwatch.sources.history import EventLines, History
from rumorwatch.windows import FOREVER, TIMELESS


def to_replay(history: History, seen: list[str], model: Model) -> Iterator[EventLines]:
    """The history in time order, without the `seen` cascades.

    Replies with no time are left out too, unless the model has the window `all`.
    """
    keys, keeps_timeless = np.sort(keys_of(seen)), model.windows[-1].length == FOREVER
    for lines in history.sorted():
        yield lines[(positions(keys, lines.cascades) < 0) & ((lines.times != TIMELESS) | keeps_timeless)]


def replay_embedded(
    history: Iterable[EventLines], model: Model, config: EngineConfig, speed: float | None
) -> list[Score]:
    """Plays the history at `speed`, and returns every score in the order in which it was given."""
    runner, progress = Runner(model, config), Progress("replaying, in events")
    scores: list[Score] = []
    for step in replay_steps(map(EventLines.events, history), speed):
        scores += runner.step(step.events, step.watermark)
        progress.advance(len(step.events))
        time.sleep(step.pause_s)
    return scores
