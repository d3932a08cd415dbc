"""Hosts the engine in this process: over a whole source, or over a live stream."""

import logging
import os
import select
from collections.abc import Iterator

from rumorwatch.events import Score
from rumorwatch.features.batch import to_batch
from rumorwatch.models.model import Model
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.replay.readers.lines import BLOCK_BYTES, LineDecoder
from rumorwatch.replay.source import Source
from rumorwatch.stream.clock import TICK_S, LiveClock, combine
from rumorwatch.stream.engine import Cuts, Engine
from rumorwatch.stream.rules import Rules, require_finite
from rumorwatch.stream.scoring import score_cuts
from rumorwatch.stream.wall import wall_clock
from rumorwatch.windows import END_OF_TIME, SECOND, START_OF_TIME

log = logging.getLogger("rumorwatch")


def cut_source(source: Source, engine: Engine) -> Cuts:
    """Every window of every cascade. Time stands still until all is read, so order does not matter."""
    for events in source.read():
        engine.add(to_batch(events))
    return finish(engine, source.name)


def score_source(source: Source, model: Model, rules: Rules) -> Iterator[list[Score]]:
    cuts = cut_source(source, Engine(model.windows, model.iterations, rules))
    progress = Progress("scoring", len(cuts.cascades))
    for scores in score_cuts(cuts, model):
        yield scores
        progress.advance(len(scores))


def score_live(descriptor: int, name: str, model: Model, rules: Rules, rejections: Rejections) -> Iterator[list[Score]]:
    """Scores JSON Lines from a file descriptor as their windows close, and the rest when it ends."""
    require_finite(model.windows)
    engine = Engine(model.windows, model.iterations, rules)
    ticked_at, drained_at = wall_clock(), START_OF_TIME
    clock, decoder = LiveClock(rules.horizon(model.windows), ticked_at), LineDecoder(name, rejections)
    while True:
        if not select.select([descriptor], [], [], 0)[0]:
            drained_at = wall_clock()
        if abs(wall_clock() - ticked_at) >= TICK_S * SECOND:
            yield from score_cuts(engine.tick(*combine([clock.watermark(drained_at)])), model)
            ticked_at = wall_clock()
        if select.select([descriptor], [], [], TICK_S)[0]:
            block = os.read(descriptor, BLOCK_BYTES)
            batch = to_batch(decoder.feed(block))
            clock.observe(batch.rows, wall_clock())
            engine.add(batch)
            if not block:
                break
    yield from score_cuts(finish(engine, name), model)


def finish(engine: Engine, name: str) -> Cuts:
    """Closes all that is open, and says what could not be scored."""
    cuts = engine.tick(END_OF_TIME)
    if not engine.outcomes.total():
        log.warning("%s: no events", name)
    if orphaned := engine.outcomes["orphaned"]:
        log.warning("%s: events dropped because their root never came, or had expired: %d", name, orphaned)
    if expired := engine.outcomes["expired"]:
        log.warning("%s: roots that came after their grace period: %d; a file may be in any order", name, expired)
    return cuts
