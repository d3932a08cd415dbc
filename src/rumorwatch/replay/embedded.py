"""Runs the engine in this process, either over a whole source or over a live stream of JSON Lines."""

import logging
import os
import select
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from rumorwatch.engine.config import EngineConfig, require_finite
from rumorwatch.engine.engine import Engine
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.runner import Runner
from rumorwatch.engine.scoring import ScoredWindows, predict_windows
from rumorwatch.engine.watermarks import TICK_S, LiveClock, combine
from rumorwatch.events import Score
from rumorwatch.features.batch import Batch
from rumorwatch.features.tags import Spec, known_counts, require_counts
from rumorwatch.models.model import Model
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.sources.readers.lines import LineDecoder
from rumorwatch.sources.shards import shards
from rumorwatch.sources.source import Source
from rumorwatch.sources.storage.compression import BLOCK_BYTES
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import END_OF_TIME, FOREVER, SECOND, START_OF_TIME, TIMELESS, Window

log = logging.getLogger("rumorwatch")


class ShardRunner:
    """Fires every window of the cascades in a shard.

    Event time does not move until the whole shard has been added, so the order of the events does not matter.
    """

    def __init__(self, source: str, windows: tuple[Window, ...], spec: Spec, config: EngineConfig) -> None:
        self._source, self._windows, self._spec, self._config = source, windows, spec, config
        self._outcomes: Counter[str] = Counter()

    def fire(self, batch: Batch) -> FiredWindows:
        spec = self._spec
        if not self._outcomes and len(batch.rows):
            require_counts(spec, known_counts(batch.rows), self._source)
            if spec.encoding and not (spec.encoding.is_optional or batch.texts):
                log.warning("%s: no event has text, which the model reads", self._source)
        engine = Engine(self._windows, spec, self._config)
        engine.add(batch)
        fired = engine.tick(END_OF_TIME)
        self._outcomes.update(engine.outcomes, timeless=int((batch.rows["time"] == TIMELESS).sum()))
        return fired

    def warn_of_unscored(self) -> None:
        warn_of_unscored(self._outcomes, self._source, self._windows)


def fire_windows(
    source: Source, windows: tuple[Window, ...], spec: Spec, config: EngineConfig
) -> Iterator[FiredWindows]:
    """Yields every window of every cascade, one shard at a time."""
    runner = ShardRunner(source.name, windows, spec, config)
    yield from map(runner.fire, map(attrgetter("batch"), shards(source, with_texts=spec.with_texts)))
    runner.warn_of_unscored()


def score_source(source: Source, model: Model, config: EngineConfig) -> Iterator[list[Score]]:
    return map(ScoredWindows.scores, predict_source(source, model, config))


def predict_source(source: Source, model: Model, config: EngineConfig) -> Iterator[ScoredWindows]:
    progress = Progress("scoring, in windows")
    for fired in fire_windows(source, model.windows, model.spec, config):
        for scored in predict_windows(fired, model):
            yield scored
            progress.advance(len(scored.rows))


def score_live(
    descriptor: int, name: str, model: Model, config: EngineConfig, rejections: Rejections
) -> Iterator[list[Score]]:
    """Scores JSON Lines from a file descriptor as their windows close, and the rest when it ends."""
    require_finite(model.windows)
    runner, decoder = Runner(model, config), LineDecoder(name, rejections)
    ticked_at, drained_at = wall_clock(), START_OF_TIME
    clock = LiveClock(config.horizon(model.windows), ticked_at, config.quiet_after)
    while True:
        if not select.select([descriptor], [], [], 0)[0]:
            drained_at = wall_clock()
        if abs(wall_clock() - ticked_at) >= TICK_S * SECOND:
            yield from runner.tick(*combine([clock.watermark(drained_at)]))
            ticked_at = wall_clock()
        if select.select([descriptor], [], [], TICK_S)[0]:
            block = os.read(descriptor, BLOCK_BYTES)
            clock.observe(runner.add(decoder.feed(block), skip_timeless=True), wall_clock())
            if not block:
                break
    yield from runner.tick(END_OF_TIME)
    warn_of_unscored(runner.engine.outcomes, name, model.windows)


def warn_of_unscored(outcomes: Counter[str], name: str, windows: tuple[Window, ...]) -> None:
    """Logs a warning for each kind of event that could not be scored."""
    if not outcomes.total():
        log.warning("%s: no events", name)
    if orphaned := outcomes["orphaned"]:
        log.warning("%s: events dropped because their root never came, or had expired: %d", name, orphaned)
    if evicted := outcomes["evicted"]:
        log.warning("%s: events dropped because more than --max-orphans waited for their root: %d", name, evicted)
    if oversized := outcomes["oversized"]:
        log.warning("%s: events dropped because their cascade had reached --max-cascade-size: %d", name, oversized)
    if expired := outcomes["expired"]:
        log.warning("%s: roots that came after their grace period: %d; a file may be in any order", name, expired)
    if (timeless := outcomes["timeless"]) and windows[-1].length != FOREVER:
        log.warning("%s: replies with no time, which enter only the window 'all': %d", name, timeless)
