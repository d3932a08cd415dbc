"""The cascades that one partition owns: the live ones, and those of each replay."""

from collections import defaultdict
from dataclasses import dataclass, field

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.engine import DROPPED
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.features.hashing import keys_of
from rumorwatch.models.model import Model
from rumorwatch.stream import wire
from rumorwatch.stream.state.journal import Journal, Key, StateEntry, idle_key
from rumorwatch.stream.state.run import Run
from rumorwatch.stream.state.unfenced import UNKNOWN_KIND, UnfencedWrites
from rumorwatch.stream.wire import LIVE
from rumorwatch.windows import UNITS

# A finished replay is remembered this long, so that records delivered twice cannot start it again.
FORGET_RUN_AFTER = UNITS["d"]
# Kafka never compacts the open segment, and closes it only when a record comes. So an idle partition writes one.
NUDGE_EVERY = UNITS["h"]


@dataclass
class FencedWrites:
    """What one checkpoint writes for one partition. Once another worker claims the partition, these writes fail."""

    entries: list[StateEntry] = field(default_factory=list)
    fired: dict[str, FiredWindows] = field(default_factory=dict)
    """The windows to score, by run."""
    queried: dict[str, FiredWindows | None] = field(default_factory=dict)
    """The cascade that each query asked for, by the query's token. Its score goes out with the unfenced writes."""
    cleanup: list[StateEntry] = field(default_factory=list)
    """Entries to replace or delete once `entries` and the scores are written."""


class StatePartition:
    """The runs of one partition, rebuilt from its `stored` table entries. `count` is the number of partitions."""

    def __init__(
        self, number: int, count: int, model: Model, config: EngineConfig, stored: dict[Key, bytes], now: int
    ) -> None:
        self.number = number
        self.runs: dict[str, Run] = {}
        self.queries: list[wire.QueryRequest] = []
        self._count, self._model, self._config = count, model, config
        self._unacknowledged: set[str] = set()
        self._nudged_at = now
        by_run: defaultdict[str, dict[Key, bytes]] = defaultdict(dict, {LIVE: {}})
        for key, value in stored.items():
            by_run[key.run][key] = value
        for name, entries in by_run.items():
            self.run(name, now, entries)

    def run(self, name: str, now: int, stored: dict[Key, bytes] | None = None) -> Run:
        """Returns the run of this name, and starts it if it is new."""
        if name not in self.runs:
            journal = Journal(self.number, name, stored or {}, now)
            self.runs[name] = Run(journal, self._count, self._model, self._config, now)
        return self.runs[name]

    def advance(self, run: str, watermarks: list[wire.InputWatermark], now: int) -> None:
        """Applies input watermarks to a run. A replay gets an acknowledgement at the next tick."""
        for watermark in watermarks:
            self.run(run, now).advance(watermark, is_repeated=run == LIVE)
        if run != LIVE:
            self._unacknowledged.add(run)

    def tick(self, now: int, unfenced: UnfencedWrites) -> FencedWrites:
        """Ticks every run, and returns the fenced writes since the last tick. Acknowledgements go to `unfenced`."""
        fenced = FencedWrites()
        for name, run in list(self.runs.items()):
            if run.needs_tick:
                fenced.fired[name], entries = run.tick(now)
                fenced.entries += entries
                for outcome in DROPPED:
                    unfenced.outcomes[UNKNOWN_KIND, outcome] += run.engine.outcomes.pop(outcome, 0)
            if name in self._unacknowledged:
                unfenced.reply(self.number, wire.ReplayAck(name, self.number, self._model.id, run.watermark))
            is_forgotten = name != LIVE and now - run.written_at > FORGET_RUN_AFTER
            fenced.cleanup += run.drain_cleanup(everything=is_forgotten)
            if is_forgotten:
                del self.runs[name]
        self._unacknowledged.clear()
        while self.queries:
            query = self.queries.pop()
            (key,) = keys_of([query.cascade])
            fenced.queried[query.token] = self.runs[LIVE].engine.materialize_so_far(key, now)
        if now - self._nudged_at >= NUDGE_EVERY:
            self._nudged_at = now
            fenced.cleanup.append((idle_key(self.number), None))
        return fenced
