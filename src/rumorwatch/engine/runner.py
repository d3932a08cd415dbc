"""The loop that every in-process user of the engine runs: add events, move event time, score what fired."""

from collections.abc import Iterator, Sequence
from itertools import chain

from rumorwatch.engine.config import DEFAULT_CONFIG, EngineConfig
from rumorwatch.engine.engine import Engine
from rumorwatch.engine.scoring import score_windows
from rumorwatch.events import Event, Score
from rumorwatch.features.batch import to_batch
from rumorwatch.features.compiled import Array
from rumorwatch.models.model import Model
from rumorwatch.windows import TIMELESS


class Runner:
    """An engine together with the model that scores its windows. The caller supplies the watermarks."""

    def __init__(self, model: Model, config: EngineConfig = DEFAULT_CONFIG) -> None:
        self.model = model
        self.engine = Engine(model.windows, model.spec, config)

    def step(self, events: Sequence[Event], watermark: int) -> list[Score]:
        """Adds the events, moves event time to `watermark`, and scores the windows that closed or changed."""
        self.add(events)
        return list(chain.from_iterable(self.tick(watermark)))

    def add(self, events: Sequence[Event], skip_timeless: bool = False) -> Array:
        """Adds the events and returns their rows. With `skip_timeless`, a reply with no time is only counted."""
        batch = to_batch(events, self.model.spec.with_texts)
        if skip_timeless:
            is_timeless = batch.rows["time"] == TIMELESS
            self.engine.outcomes["timeless"] += int(is_timeless.sum())
            batch = batch.take(~is_timeless)
        self.engine.add(batch)
        return batch.rows

    def tick(self, watermark: int, gc_watermark: int | None = None) -> Iterator[list[Score]]:
        """Moves event time as `Engine.tick` does. The scores come in slices, so that many need little memory."""
        return score_windows(self.engine.tick(watermark, gc_watermark), self.model)
