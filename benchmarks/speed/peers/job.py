"""The code that the peers share, since no framework supplies it: it finds the windows that are due, and scores them.

It leaves out work that a worker does, all in the peers' favour: its timers are not durable, it validates little,
it never frees state, and it does not revise a window, so it is given only streams that are in order.
"""

import gc
import heapq
import json
import sys
import time
from collections import defaultdict
from types import SimpleNamespace

import msgspec

from rumorwatch.engine.config import DEFAULT_CONFIG
from rumorwatch.engine.runner import Runner
from rumorwatch.events import Event
from rumorwatch.models.model import Model
from rumorwatch.stream.wire import Record
from rumorwatch.windows import END_OF_TIME, SECOND

CLOSER = "closer-"
"""The prefix of the ids of the posts that end a backlog."""
SCORE_EVERY_S = 1  # the model is far cheaper in batches
_LATENESS_S = DEFAULT_CONFIG.lateness / SECOND
_decoder, _encode = msgspec.json.Decoder(Event), msgspec.json.Encoder().encode


def read_settings():
    return SimpleNamespace(**json.loads(sys.argv[1]))


def report_cpu():
    print(time.process_time(), flush=True)


def calm_collector():
    """Makes garbage collections rare, as a worker does."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)


def load_model(folder):
    """Loads the model and compiles its code, so that compiling is not measured."""
    model = Model.load(folder)
    list(_score(model, b'{"cascade": "a", "id": "a", "kind": "post", "time": 0}'))
    return model


def _score(model, lines):
    runner = Runner(model)
    runner.add(_decoder.decode_lines(lines))
    for scores in runner.tick(END_OF_TIME):
        yield from (Record(_encode((one.cascade, one.window)), _encode(one)) for one in scores)


class Timers:
    """The window timers of one partition. Its watermark is the time of its latest event."""

    def __init__(self, model):
        self._model, self._due, self._last_ends = model, [], {}
        self._now, self._score_at = 0.0, 0.0

    def admit(self, value):
        """The event, or None if it is past its cascade's last window."""
        event = _decoder.decode(value)
        self._now = seconds = event.time.timestamp()
        if event.kind == "post":
            for window in self._model.windows:
                self._last_ends[event.cascade] = end = seconds + window.length / SECOND
                heapq.heappush(self._due, (end + _LATENESS_S, window.name, event.cascade))
            if event.cascade.startswith(CLOSER):
                self._score_at = 0.0
        return event if seconds <= self._last_ends.get(event.cascade, seconds) else None

    def is_time(self):
        return time.monotonic() >= self._score_at

    def score(self, stored_lines):
        """Records for the windows that are due. A cascade is loaded once, however many of its windows are."""
        windows, cascades = defaultdict(list), defaultdict(list)
        while self._due and self._due[0][0] <= self._now:
            _, window, cascade = heapq.heappop(self._due)
            windows[cascade].append(window)
        for cascade, names in windows.items():
            cascades[tuple(names)].append(cascade)
        records = []
        for names, some in cascades.items():
            records += _score(self._model.adjusted(names), b"\n".join(map(stored_lines, some)))
        self._score_at = time.monotonic() + SCORE_EVERY_S
        return records
