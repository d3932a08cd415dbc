"""Fills the store from a SOURCE, which the embedded engine scores as it is replayed."""

import asyncio
from collections import deque
from collections.abc import Iterator
from itertools import chain

from rumorwatch.console import intake, verdicts
from rumorwatch.console.feed import Feed
from rumorwatch.console.retention import forget_unreviewed
from rumorwatch.console.store import Store
from rumorwatch.engine.engine import Engine
from rumorwatch.engine.scoring import score_windows
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.features.batch import event_times, to_batch
from rumorwatch.features.tags import require_counts
from rumorwatch.models.model import Model
from rumorwatch.replay.timeline import Stretch, stretches
from rumorwatch.sources.history import History
from rumorwatch.sources.source import Source
from rumorwatch.windows import END_OF_TIME, TIMELESS


class SourceFeed(Feed):
    """Durations are in microseconds. The first `head_start` of history is played as fast as possible."""

    def __init__(
        self, source: Source, model: Model, speed: float | None, labels_after: int | None, head_start: int = 0
    ) -> None:
        super().__init__(source.name, "the replay of a SOURCE", model)
        self._source, self._speed, self._labels_after, self._head_start = source, speed, labels_after, head_start
        self._engine = Engine(model.windows, model.spec)
        self._labels_due: deque[tuple[int, str]] = deque()

    def prepare(self, store: Store) -> None:
        if self._labels_after is not None and not self._source.labels:
            raise RumorwatchError(f"{self.name}: has no labels for --labels-after")
        self._history = History(self._source)
        if not self._history.size:
            raise RumorwatchError(f"{self.name}: no events to replay")
        require_counts(self.model.spec, self._history.known_counts, self.name)
        forget_unreviewed(store)

    async def run(self, store: Store) -> None:
        self.state, self.lag = "replaying", self._history.size
        steps = (self._take(store, stretch) for stretch in self._stretches())
        while (pause_s := await asyncio.to_thread(next, steps, None)) is not None:
            await asyncio.sleep(pause_s)
        self.state = "replayed"

    def _stretches(self) -> Iterator[Stretch]:
        history, until = self._history.read(), None
        for events in history if self._head_start else ():
            times = event_times(events)
            until = until or int(times[0]) + self._head_start
            end = int(times.searchsorted(until))
            yield Stretch(events[:end], min(until, int(times[-1]) - 1), 0)
            if end < len(events):
                history = chain([events[end:]], history)
                break
        yield from stretches(history, self._speed)

    def _take(self, store: Store, stretch: Stretch) -> float:
        with self.model_turn:
            self._engine.add(to_batch(stretch.events, self.model.spec.with_texts))
            scores = [
                score for some in score_windows(self._engine.tick(stretch.watermark), self.model) for score in some
            ]
        times = event_times(stretch.events)
        with store.writing() as db:
            # The clock stops at the last event, whatever comes after it to close the windows.
            if stretch.watermark < TIMELESS - 1:
                intake.advance(db, stretch.watermark)
            elif (times < TIMELESS).any():
                intake.advance(db, int(times[times < TIMELESS].max()))
            intake.add_events(store, db, stretch.events)
            intake.add_scores(db, scores, self.model)
            verdicts.receive(db, self._labels(stretch.events, times.tolist(), stretch.watermark))
        self.lag -= len(stretch.events)
        return stretch.pause_s

    def _labels(self, events: list[Event], times: list[int], watermark: int) -> Iterator[verdicts.Verdict]:
        if self._labels_after is None:
            return
        for event, time in zip(events, times, strict=True):
            if event.kind == "post" and str(event.cascade) in self._source.labels:
                self._labels_due.append((min(time + self._labels_after, END_OF_TIME), str(event.cascade)))
        while self._labels_due and self._labels_due[0][0] <= watermark:
            _, cascade = self._labels_due.popleft()
            # Dated 1970, so that it replaces nobody's verdict.
            label = self._source.labels[cascade].name
            yield verdicts.Verdict(cascade, label, 0.0, reviewer="the source's labels")  # type: ignore[arg-type]
