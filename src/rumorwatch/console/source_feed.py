"""Fills the store from a SOURCE, which the embedded engine scores as it is replayed."""

import asyncio
from collections import deque
from collections.abc import Iterator

from rumorwatch.console import intake, verdicts
from rumorwatch.console.feed import StoreFeed
from rumorwatch.console.retention import forget_unreviewed
from rumorwatch.console.store import Store
from rumorwatch.engine.runner import Runner
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.features.batch import event_times
from rumorwatch.features.tags import require_counts
from rumorwatch.models.model import Model
from rumorwatch.replay.timeline import ReplayStep, replay_steps
from rumorwatch.sources.history import History
from rumorwatch.sources.source import Source
from rumorwatch.windows import END_OF_TIME, TIMELESS


class SourceFeed(StoreFeed):
    """Replays a source into the store. Durations are in microseconds.

    The first `head_start` of history is played as fast as possible. With `labels_after`, each cascade's
    label arrives as a verdict that long after its root.
    """

    def __init__(
        self, source: Source, model: Model, speed: float | None, labels_after: int | None, head_start: int = 0
    ) -> None:
        super().__init__(source.name, "the replay of a SOURCE", model)
        self._source, self._speed, self._labels_after, self._head_start = source, speed, labels_after, head_start
        self._runner = Runner(model)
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
        steps = replay_steps(self._history.read(), self._speed, self._head_start)
        pauses = (self._process(store, step) for step in steps)
        while (pause_s := await asyncio.to_thread(next, pauses, None)) is not None:
            await asyncio.sleep(pause_s)
        self.state = "replayed"

    def _process(self, store: Store, step: ReplayStep) -> float:
        """Scores and stores one step, and returns how long to pause after it."""
        with self.model_lock:
            scores = self._runner.step(step.events, step.watermark)
        times = event_times(step.events)
        with store.writing() as db:
            # The store's clock stops at the last event. It ignores the watermarks that only close the last windows.
            if step.watermark < TIMELESS - 1:
                intake.advance(db, step.watermark)
            elif (times < TIMELESS).any():
                intake.advance(db, int(times[times < TIMELESS].max()))
            intake.add_events(store, db, step.events)
            intake.add_scores(db, scores, self.model)
            verdicts.receive(db, self._labels(step.events, times.tolist(), step.watermark))
        self.lag -= len(step.events)
        return step.pause_s

    def _labels(self, events: list[Event], times: list[int], watermark: int) -> Iterator[verdicts.Verdict]:
        """Yields a verdict for each label that is due by the watermark."""
        if self._labels_after is None:
            return
        for event, time in zip(events, times, strict=True):
            if event.kind == "post" and str(event.cascade) in self._source.labels:
                self._labels_due.append((min(time + self._labels_after, END_OF_TIME), str(event.cascade)))
        while self._labels_due and self._labels_due[0][0] <= watermark:
            _, cascade = self._labels_due.popleft()
            # The verdict is dated 1970, so that it never replaces a reviewer's.
            label = self._source.labels[cascade].name
            yield verdicts.Verdict(cascade, label, 0.0, reviewer="the source's labels")  # type: ignore[arg-type]
