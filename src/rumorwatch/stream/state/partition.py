"""The cascades whose home is one partition: live ones, and those of each replay."""

from collections import defaultdict
from dataclasses import dataclass, field

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.engine import DROPPED
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.features.hashing import keys_of
from rumorwatch.models.model import Model
from rumorwatch.stream import wire
from rumorwatch.stream.state.journal import Journal, Key, StateEntry, idle_key
from rumorwatch.stream.state.outbox import UNKNOWN_KIND, UnfencedWrites
from rumorwatch.stream.state.run import Run
from rumorwatch.stream.wire import LIVE
from rumorwatch.windows import UNITS

# A finished replay is remembered this long, so that records delivered twice cannot start it again.
FORGET_RUN_AFTER = UNITS["d"]
# Kafka compacts no open segment, and closes one only when a record comes.
NUDGE_EVERY = UNITS["h"]


@dataclass
class FencedWrites:
    """What one checkpoint must write for one partition."""

    entries: list[StateEntry] = field(default_factory=list)
    fired: dict[str, FiredWindows] = field(default_factory=dict)
    answers: dict[str, FiredWindows | None] = field(default_factory=dict)
    """By the token of each question."""
    cleanup: list[StateEntry] = field(default_factory=list)


class StatePartition:
    def __init__(
        self, number: int, count: int, model: Model, config: EngineConfig, stored: dict[Key, bytes], now: int
    ) -> None:
        self.number = number
        self.runs: dict[str, Run] = {}
        self.questions: list[wire.QueryRequest] = []
        self._count, self._model, self._config = count, model, config
        self._owed_receipts: set[str] = set()
        self._nudged_at = now
        by_run: defaultdict[str, dict[Key, bytes]] = defaultdict(dict, {LIVE: {}})
        for key, value in stored.items():
            by_run[key.run][key] = value
        for name, entries in by_run.items():
            self.run(name, now, entries)

    def run(self, name: str, now: int, stored: dict[Key, bytes] | None = None) -> Run:
        if name not in self.runs:
            journal = Journal(self.number, name, stored or {}, now)
            self.runs[name] = Run(journal, self._count, self._model, self._config, now)
        return self.runs[name]

    def advance(self, run: str, marks: list[wire.InputWatermark], now: int) -> None:
        for mark in marks:
            self.run(run, now).advance(mark, is_repeated=run == LIVE)
        if run != LIVE:
            self._owed_receipts.add(run)

    def tick(self, now: int, outbox: UnfencedWrites) -> FencedWrites:
        """Ticks every run, and hands over all that is to be written since the last tick."""
        work = FencedWrites()
        for name, run in list(self.runs.items()):
            if run.needs_tick:
                work.fired[name], entries = run.tick(now)
                work.entries += entries
                outbox.outcomes.update({(UNKNOWN_KIND, fate): run.engine.outcomes.pop(fate, 0) for fate in DROPPED})
            if name in self._owed_receipts:
                outbox.reply(self.number, wire.ReplayAck(name, self.number, self._model.id, run.watermark))
            is_forgotten = name != LIVE and now - run.written_at > FORGET_RUN_AFTER
            work.cleanup += run.take_cleanup(everything=is_forgotten)
            if is_forgotten:
                del self.runs[name]
        self._owed_receipts.clear()
        while self.questions:
            question = self.questions.pop()
            (key,) = keys_of([question.cascade])
            work.answers[question.token] = self.runs[LIVE].engine.cut_so_far(key, now)
        if now - self._nudged_at >= NUDGE_EVERY:
            self._nudged_at = now
            work.cleanup.append((idle_key(self.number), None))
        return work
