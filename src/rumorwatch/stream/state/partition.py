"""The cascades that one partition owns: the live ones, and those of each replay."""

import logging
from dataclasses import dataclass, field

import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.engine import DROPPED
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.scoring import provisional
from rumorwatch.engine.watermarks import Watermark
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.batch import Batch
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.insert import EXPIRED
from rumorwatch.models.model import Model
from rumorwatch.stream import wire
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.describe import describe
from rumorwatch.stream.state.record import RunRecord, stored_runs
from rumorwatch.stream.state.run import Run
from rumorwatch.stream.state.table import Store, Table, Writes
from rumorwatch.stream.state.unfenced import UNKNOWN_KIND, UnfencedWrites
from rumorwatch.stream.topics import partition_count_changed
from rumorwatch.stream.wire import LIVE
from rumorwatch.windows import START_OF_TIME, UNITS

log = logging.getLogger("rumorwatch")

# A finished replay is remembered this long, so that records delivered twice cannot start it again.
FORGET_RUN_AFTER = UNITS["d"]
# Kafka never compacts the open segment, and closes it only when a record comes. So an idle partition writes one.
NUDGE_EVERY = UNITS["h"]
# The work of one tick is shared out among the partitions, so that a tick takes a few seconds at most.
_WORK_WITHOUT_TEXT, _MIN_WORK, _MAX_WORK = 16_384, 16, 4096


@dataclass
class FencedWrites:
    """What one checkpoint writes for one partition. Once another worker claims the partition, these writes fail."""

    state: Writes = field(default_factory=dict)
    withdrawals: list[wire.Record] = field(default_factory=list)
    must_stamp: bool = False


class StatePartition:
    """The runs of one partition, which has `count - 1` others. Its store must be level with the changelog."""

    def __init__(self, number: int, count: int, model: Model, config: EngineConfig, store: Store, now: int) -> None:
        self.number = number
        self.runs: dict[str, Run] = {}
        self.queries: list[wire.QueryRequest] = []
        self._count, self._model, self._config, self._table = count, model, config, Table(store)
        work = 2 * model.spec.encoding.posts_at_a_time if model.spec.encoding else _WORK_WITHOUT_TEXT
        self._max_work = min(max(_MIN_WORK, work // count), _MAX_WORK)
        self._unacknowledged: set[str] = set()
        self._abandoned: set[str] = set()
        self._nudged_at = now
        for name, record in stored_runs(store).items():
            if len(record.inputs) != count:
                raise partition_count_changed(len(record.inputs), count)
            if name != LIVE and record.windows != _lengths(model):
                self._abandoned.add(name)
                continue
            record.windows = _lengths(model)
            self.runs[name] = Run(name, self._table, record, model, config, self._max_work)
        self._run(LIVE, now)

    def _run(self, name: str, now: int) -> Run:
        """Returns the run of this name, and starts it if it is new."""
        if name not in self.runs:
            record = RunRecord(_lengths(self._model), [Watermark()] * self._count, now)
            self.runs[name] = Run(name, self._table, record, self._model, self._config, self._max_work)
        return self.runs[name]

    def add(self, run: str, batch: Batch, now: int) -> Array:
        """Adds events to a run, and returns their outcomes."""
        return np.full(len(batch.rows), EXPIRED) if run in self._abandoned else self._run(run, now).add(batch)

    def advance(self, run: str, watermarks: list[wire.InputWatermark], now: int) -> None:
        """Applies input watermarks to a run. A replay gets an acknowledgement once their windows are scored."""
        for watermark in () if run in self._abandoned else watermarks:
            self._run(run, now).advance(watermark, is_repeated=run == LIVE)
        if run != LIVE:
            self._unacknowledged.add(run)

    def tick(self) -> dict[str, FiredWindows]:
        """Returns the windows to score, by run. Call `save` once their alerts have been raised."""
        return {name: run.tick() for name, run in self.runs.items() if run.needs_tick}

    def save(self, fired: dict[str, FiredWindows], now: int, unfenced: UnfencedWrites) -> FencedWrites:
        """Returns the writes since the last tick. Acknowledgements and answers go to `unfenced`."""
        fenced = FencedWrites()
        self._delete_abandoned_run()
        for name, windows in fired.items():
            run = self.runs[name]
            fenced.withdrawals += [wire.withdrawal_record(name or None, one) for one in run.save(windows, now)]
            for outcome in DROPPED:
                unfenced.outcomes[UNKNOWN_KIND, outcome] += run.engine.outcomes.pop(outcome, 0)
        self._acknowledge(unfenced)
        for name in [name for name, run in self.runs.items() if now - run.record.written_at > FORGET_RUN_AFTER]:
            if name != LIVE:
                self._abandoned.add(self.runs.pop(name).name)
        while self.queries:
            unfenced.reply(self.number, self._answer(self.queries.pop(), now))
        fenced.state = self._table.drain_writes()
        if fenced.state or now - self._nudged_at >= NUDGE_EVERY:
            fenced.must_stamp, self._nudged_at = True, now
        return fenced

    def _acknowledge(self, unfenced: UnfencedWrites) -> None:
        for name in list(self._unacknowledged):
            if not ((run := self.runs.get(name)) and run.is_behind):
                watermark = run.watermark if run else START_OF_TIME
                unfenced.reply(self.number, wire.ReplayAck(name, self.number, self._model.id, watermark))
                self._unacknowledged.remove(name)

    def _delete_abandoned_run(self) -> None:
        """Deletes a part of a replay that has fallen silent, or whose windows are not the model's."""
        if self._abandoned:
            name = min(self._abandoned)
            found = self._table.scan(keys.data_prefix(name), _MAX_WORK)
            self._table.writes.update(dict.fromkeys(key for key, _ in found))
            # A record without windows fits no model, so the next owner goes on deleting.
            self._table.writes[keys.run_key(name)] = RunRecord([], [Watermark()] * self._count, 0).encode()
            if len(found) < _MAX_WORK:
                self._table.writes[keys.run_key(name)] = None
                self._abandoned.remove(name)

    def _answer(self, query: wire.QueryRequest, now: int) -> wire.QueryResponse:
        run, key = self.runs[LIVE], keys_of([query.cascade])
        if query.wants_entry:
            return wire.QueryResponse(query.token, None, describe(self._table, int(key[0]), self._model))
        run.cache.load(key)
        so_far = run.engine.materialize_so_far(int(key[0]), now)
        return wire.QueryResponse(query.token, provisional(so_far, self._model) if so_far else None)


def require_compatible(live: RunRecord, model: Model, config: EngineConfig, may_change_windows: bool) -> None:
    """Raises if the model cannot take over a partition's live cascades. Nothing has been changed by then."""
    remedy = "or let it build its own state with --shadow"
    if live.windows != _lengths(model) and (live.cascades or not may_change_windows):
        raise RumorwatchError(
            f"the workers' state is for other windows than this model's. Use a model with the same windows; {remedy}"
        )
    if not (encoding := model.spec.encoding) or not live.cascades or live.gc_watermark >= live.migrated_until:
        return
    if encoding.identity != live.migrated_encoding:
        lack = "an earlier release stored some live cascades without their text, which this model reads"
        if not (encoding.is_optional or config.allow_missing_text):
            raise RumorwatchError(f"{lack}. Give --allow-missing-text to score them without it; {remedy}")
        log.warning("%s, so they are scored without it", lack)


def _lengths(model: Model) -> list[int]:
    return [window.length for window in model.windows]
