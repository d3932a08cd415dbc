"""Scores events as a program hands them over, with no broker and no wall clock."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import chain

from rumorwatch.decoding import convert_events
from rumorwatch.engine import scoring
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.runner import Runner
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event, Score
from rumorwatch.features.batch import event_times
from rumorwatch.features.hashing import keys_of
from rumorwatch.files import StrPath
from rumorwatch.models.model import Model
from rumorwatch.rejections import Rejections
from rumorwatch.replay.embedded import warn_of_unscored
from rumorwatch.sources.readers.detect import open_source
from rumorwatch.sources.source import EVENTS_AT_A_TIME
from rumorwatch.sources.tables.frames import columns_of, count_rows
from rumorwatch.sources.tables.memory import MemoryData
from rumorwatch.sources.tables.python_values import fields_of, plain
from rumorwatch.windows import END_OF_TIME, FOREVER, START_OF_TIME, TIMELESS, parse_duration

_PLACE = "the scorer"


class Scorer:
    """Takes events as they come, and gives each window's score when event time has passed its end.

    Event time is the latest time of any event so far. A window closes once that is more than `lateness` past
    its end. A late event gives a new score with a higher `revision`. Every cascade stays in memory until
    `finish`, so the last revision of each window equals what `score` gives, in any order and batching.

    >>> scorer = Scorer()
    >>> scorer.add({"cascade": "a", "id": "a", "kind": "post", "time": "2026-01-07T10:00:00Z"})
    []
    >>> reply = {"cascade": "a", "id": "b", "kind": "reply", "time": "2026-01-07T12:00:00Z"}
    >>> [(score.window, score.size) for score in scorer.add(reply)]
    [('1h', 1)]
    >>> scorer.provisional("a").size
    2
    >>> [(score.window, score.size) for score in scorer.finish()]
    [('24h', 2), ('72h', 2)]
    """

    def __init__(self, model: Model | StrPath | None = None, *, min_size: int = 1, lateness: str = "30s") -> None:
        self._lateness = parse_duration(str(lateness))
        self.model = Model.of(model)
        self.rejections = Rejections()
        """Counts the events that could not be used."""
        config = EngineConfig(min_size, self._lateness, grace=FOREVER, keep_deleted_text=True)
        self._runner = Runner(self.model, config)
        self._received = self._timeless = 0
        self._now = self._watermark = START_OF_TIME
        # A call to the engine costs as much as many events do, so events wait here until a score may be due.
        self._pending: list[Event] = []
        self._next_due = END_OF_TIME

    def add(self, events: MemoryData) -> list[Score]:
        """Adds events, and returns the scores of the windows that they close or revise.

        It takes an Event, a dict with an event's fields, an iterable of these, or an Arrow, pandas or Polars table.
        An event that cannot be used is logged with its place and the cause, and counted in `rejections`.
        The other events are still added. Input that cannot be read at all raises an error, and adds nothing.
        """
        self._require_unfinished()
        usable = self._usable(events)
        for event, time in zip(usable, event_times(usable).tolist(), strict=True):
            if time + self._lateness <= self._watermark:  # it may belong to a window that has closed
                self._next_due = START_OF_TIME
            elif event.kind == "post":
                self._next_due = min(self._next_due, time + self.model.windows[0].length + self._lateness)
            if time == TIMELESS:
                self._timeless += 1
            else:
                self._now = max(self._now, time)
        self._pending += usable
        # More events may come with the very same time.
        return self._move_to(self._now - 1)

    def advance(self, time: datetime | float | str) -> list[Score]:
        """Declares that every event up to `time` has been added, and returns the scores of the windows that close.

        The time is written as an event's is. Event time never goes back, so an earlier time does nothing.
        """
        self._require_unfinished()
        clock, failures = convert_events([{"cascade": 0, "id": 0, "kind": "post", "time": plain(time)}])
        if failures:
            raise RumorwatchError(f"cannot advance to {time!r}: {failures[0]}")
        (watermark,) = event_times(clock).tolist()
        self._now = max(self._now, watermark)
        return self._move_to(watermark)

    def provisional(self, cascade: str | int) -> Score:
        """The cascade's score as of the present event time. It changes no window's score."""
        self._require_unfinished()
        self._runner.add(self._pending)
        self._pending = []
        (key,) = keys_of([str(cascade)])
        if (so_far := self._runner.engine.materialize_so_far(key, self._now)) is None:
            raise RumorwatchError(f"the root of the cascade {str(cascade)!r} has not been added")
        return scoring.provisional(so_far, self.model)

    def finish(self) -> list[Score]:
        """Closes every window that is still open, and returns the scores. Nothing can be added afterwards."""
        self._require_unfinished()
        scores = self._move_to(END_OF_TIME)
        outcomes = self._runner.engine.outcomes + Counter(timeless=self._timeless)
        warn_of_unscored(outcomes, _PLACE, self.model.windows)
        return scores

    def _move_to(self, watermark: int) -> list[Score]:
        self._watermark = max(self._watermark, watermark)
        if self._watermark < self._next_due and len(self._pending) < EVENTS_AT_A_TIME:
            return []
        scores = self._runner.step(self._pending, self._watermark)
        self._pending, self._next_due = [], min(END_OF_TIME, self._runner.engine.next_due)
        return scores

    def _usable(self, events: MemoryData) -> list[Event]:
        """Turns the input into events of our own, and rejects the records that break the rules."""
        if (columns := columns_of(events, _PLACE)) is not None:
            if not count_rows(columns, _PLACE):
                return []
            return list(chain.from_iterable(open_source(dict(columns), self.rejections, with_labels=False).read()))
        items = events if fields_of(events) is None else [events]
        if isinstance(items, str | bytes) or not isinstance(items, Iterable):
            raise RumorwatchError(f"give an event, a dict, an iterable of them or a table, not {type(events).__name__}")
        records = list(items)
        usable, failures = convert_events([plain(fields_of(record) or {}) for record in records])
        for position, cause in failures.items():
            if fields_of(records[position]) is None:
                cause = f"an event must be an Event or a dict, not {type(records[position]).__name__}"
            self.rejections.add(f"{_PLACE}, event {self._received + position + 1}", cause)
        self._received += len(records)
        return usable

    def _require_unfinished(self) -> None:
        if self._watermark == END_OF_TIME:
            raise RumorwatchError("this scorer has finished; make a new one")
