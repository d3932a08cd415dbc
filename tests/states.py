"""A state partition over a store in memory, with checkpoints that can crash at any step."""

import bisect
import json
from types import SimpleNamespace

from rumorwatch.engine.alerts import score_and_alert
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.watermarks import Watermark
from rumorwatch.features.batch import to_batch
from rumorwatch.stream.state.cache import shrink_caches
from rumorwatch.stream.state.migration import Migration
from rumorwatch.stream.state.partition import StatePartition
from rumorwatch.stream.state.replica import Replica
from rumorwatch.stream.state.table import DamagedStoreError
from rumorwatch.stream.state.unfenced import UnfencedWrites
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import LIVE, InputWatermark
from rumorwatch.windows import END_OF_TIME, SECOND

CRASHES = ("before state", "before scores", "before commit")


class MemoryStore(dict):
    offset, is_damaged = None, False

    def get(self, keys):
        return [dict.get(self, key) for key in keys]

    def scan(self, prefix, limit, start=b""):
        found = sorted(key for key in self if key.startswith(prefix))
        return [(key, self[key]) for key in found[bisect.bisect_left(found, start) :][:limit]]

    def write(self, writes, offset):
        for key, value in writes:
            self[key] = value
            if value is None:
                del self[key]
        self.offset = self.offset if offset is None else offset

    def damaged(self, cause):
        self.is_damaged = True
        return DamagedStoreError(cause)

    def holds(self, text):
        return any(text.encode() in value for value in self.values())


class MemoryStores:
    size = 0

    def __init__(self):
        self.replicas = {}

    def keep_only(self, numbers):
        self.replicas = {number: self.replicas.get(number) or Replica(MemoryStore()) for number in numbers}


def features_only(windows, spec):
    """Stands in for a model where nothing is predicted."""
    return SimpleNamespace(windows=windows, spec=spec, id="none")


class Owner:
    """The owner of the only partition. `delivered` has the fired windows whose scores went out.

    With a `budget` of 0, every cascade leaves memory at the checkpoint after its last use.
    """

    def __init__(self, model, config=None, budget=2**30, store=None):
        self.model, self.config, self.budget = model, config or EngineConfig(), budget
        self.store = MemoryStore() if store is None else store
        self.now, self.written_bytes, self.delivered, self.scores, self.alerts = 0, 0, [], [], {}
        self.restart()

    def restart(self):
        for writes in Migration(self.store, self.config).transactions():
            self.store.write(writes.items(), None)
        self.partition = StatePartition(0, 1, self.model, self.config, self.store, self.now)

    @property
    def engine(self):
        return self.partition.runs[LIVE].engine

    def step(self, events=(), at=None, crash=None, run=LIVE):
        """Adds events, and writes one checkpoint at Unix second `at`. Returns the events' outcomes."""
        self.now += 10 * SECOND
        outcomes = self.partition.add(run, to_batch(list(events), with_texts=True), self.now)
        if at is not None:
            watermark = Watermark(*[min(round(at * SECOND), END_OF_TIME)] * 2)
            self.partition.advance(run, [InputWatermark("", 0, watermark)], self.now)
        fired = self.partition.tick()
        can_score = run in fired and hasattr(self.model, "predict")
        scored = list(score_and_alert(fired[run], self.model, self.config.alert_risk)) if can_score else []
        self.unfenced = UnfencedWrites(Topics("p"))
        fenced = self.partition.save(fired, self.now, self.unfenced)
        caches = [one.cache for one in self.partition.runs.values()]
        self.cached_bytes = shrink_caches(caches, self.now, (self.budget, self.budget))
        if crash != "before state":
            self.store.write(fenced.state.items(), None)
            self.written_bytes += sum(len(value or b"") for value in fenced.state.values())
        if crash in (None, "before commit"):
            self.delivered += fired.values()
            self.scores += [score for some, _ in scored for score in some.scores()]
            self.alerts |= {alert.cascade: alert for _, alerts in scored for alert in alerts}
            for record in fenced.withdrawals:
                self.alerts.pop(json.loads(record.key)[1], None)
        if crash:
            self.restart()
        return outcomes

    def step_through_crashes(self, events, at, rng):
        """After each crash the events are read again."""
        while rng.random() < 0.3:
            self.step(events, at, rng.choice(CRASHES))
        self.step(events, at)

    def settle(self, at, run=LIVE):
        """Writes checkpoints until there is nothing left to do at this time."""
        self.step(at=at, run=run)
        while self.partition.runs[run].needs_tick:
            self.step(run=run)
