"""Runs the engine for the partitions that a worker owns. `Processor.checkpoint` is the commit order."""

import asyncio
import logging
from collections.abc import Awaitable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from rumorwatch.engine.alerts import score_and_alert
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.scoring import ScoredWindows
from rumorwatch.events import Alert
from rumorwatch.models.model import Model
from rumorwatch.stream.app.metrics import Metrics
from rumorwatch.stream.clients.producer_pool import InterruptedWriteError, ProducerPool
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.routing.router import Router
from rumorwatch.stream.state.cache import shrink_caches
from rumorwatch.stream.state.migration import Migration
from rumorwatch.stream.state.partition import FencedWrites, StatePartition, require_compatible
from rumorwatch.stream.state.replica import Replica
from rumorwatch.stream.state.run import Run
from rumorwatch.stream.state.table import Writes
from rumorwatch.stream.state.unfenced import UnfencedWrites
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.stream.wire import LIVE, Sendable, alert_record, score_records

log = logging.getLogger("rumorwatch")

Offsets = dict[tuple[str, int], int]
Scored = list[tuple[ScoredWindows, list[Alert]]]

# Reading pauses at this many bytes of records since the last checkpoint, so that slow writes cannot fill the memory.
MAX_UNSAVED_BYTES = 16 * 2**20

_WARNINGS = {
    "expired": "events came after their cascade's grace period, and go to the rejected topic",
    "oversized": "a cascade has reached --max-cascade-size, and its further events go to the rejected topic",
    "evicted": "more events wait for their root than --max-orphans, and those that have waited longest are dropped",
}


class Setup(NamedTuple):
    """What a worker scores with. SIGHUP may replace it."""

    model: Model
    config: EngineConfig


class Stores(Protocol):
    """The table's local copy. It has a replica of each partition that was last given to `keep_only`."""

    replicas: dict[int, Replica]

    def keep_only(self, numbers: Collection[int]) -> None: ...
    @property
    def size(self) -> int: ...


class Processor:
    """All that a worker does apart from Faust.

    After a rebalance the consumer calls `claim`, brings the replicas level with the changelog, and calls `load` and
    `serve`. One agent then calls `process` for each fetch, and another calls `checkpoint` at every tick.
    """

    def __init__(
        self, setup: Setup, topics: Topics, count: int, producers: ProducerPool, stores: Stores, metrics: Metrics
    ):
        self.topics, self.partition_count, self.stores, self.metrics = topics, count, stores, metrics
        self.may_change_windows = False
        """Whether this worker may take over state for other windows. That needs the state to have no live cascade."""
        self._setup = self._next_setup = setup
        self._producers = producers
        self._partitions: dict[int, StatePartition] = {}
        self._router: Router | None = None
        self._processed: Offsets = {}
        self._unsaved_bytes = 0
        self._warned: set[str] = set()

    @property
    def has_room(self) -> bool:
        """Whether to read more. Live windows that are due come first, so that their cascades are still in memory."""
        is_live_behind = any(partition.runs[LIVE].is_behind for partition in self._partitions.values())
        return self._unsaved_bytes < MAX_UNSAVED_BYTES and not is_live_behind

    @property
    def is_behind(self) -> bool:
        """Whether more windows are due than one checkpoint scores, so that the next should not wait for a tick."""
        return any(run.is_behind for run in self._runs())

    def _runs(self) -> list[Run]:
        return [run for partition in self._partitions.values() for run in partition.runs.values()]

    def remembered_offsets(self) -> Offsets:
        """Where to resume the inputs for which Kafka has no committed offset."""
        stored = (partition.runs[LIVE].record.offsets for partition in self._partitions.values())
        found = [(offset, topic, number) for each in stored for topic in each for number, offset in each[topic].items()]
        return {(topic or self.topics.events, number): offset for offset, topic, number in sorted(found)}

    def committed(self, offsets: Offsets) -> None:
        """Takes note of offsets that have been committed, or at which the inputs were resumed."""
        for place, input_partition in self._router.inputs.items() if self._router else ():
            input_partition.committed = offsets.get(place, input_partition.committed)

    def hurry_offsets(self) -> None:
        """Has the next checkpoint store the committed offsets, which it otherwise may put off."""
        for partition in self._partitions.values():
            partition.runs[LIVE].hurry_offsets()

    def offer(self, setup: Setup) -> None:
        """Switches to this setup at the next assignment. Raises if its model cannot score the live cascades here."""
        for partition in self._partitions.values():
            require_compatible(partition.runs[LIVE].record, *setup, may_change_windows=False)
        self._next_setup = setup

    async def claim(self, numbers: list[int], standbys: Collection[int] = ()) -> list[int]:
        """Makes these partitions, and no others, this worker's. Returns those whose replica must catch up."""
        if self._next_setup is not self._setup:
            self._setup, self._partitions = self._next_setup, {}
            self.metrics.describe(self._setup.model)
            log.info("model %s scores from now on", self._setup.model.id)
        held = [number for number in numbers if number in self._partitions]
        is_kept = await _gather_all(map(self._is_still_owned, held))
        self._partitions = {number: self._partitions[number] for number, one in zip(held, is_kept, strict=True) if one}
        await self._producers.release(kept=self._partitions)
        unread = [number for number in numbers if number not in self._partitions]
        await _gather_all(map(self._producers.claim, unread))
        self.stores.keep_only({*numbers, *standbys})
        return unread

    async def _is_still_owned(self, number: int) -> bool:
        """Only a write shows that nobody has claimed the partition since this worker did."""
        try:
            await self._store(number, {})
        except InterruptedWriteError:
            return False
        return True

    async def load(self, number: int) -> None:
        """Opens a partition unless it is in memory, and first converts it if an earlier release wrote it."""
        if number in self._partitions:
            return
        store = self.stores.replicas[number].store
        # Threads do the long steps, so that no rebalance has to wait.
        migration = await asyncio.to_thread(Migration, store, self._setup.config)
        if live := migration.records.get(LIVE):
            require_compatible(live, *self._setup, self.may_change_windows)
        for writes in migration.transactions():
            await self._store(number, writes)
        arguments = (number, self.partition_count, *self._setup, store, wall_clock())
        self._partitions[number] = await asyncio.to_thread(StatePartition, *arguments)

    def serve(self, inputs: Iterable[tuple[str, int]], counts: Mapping[str, int]) -> None:
        """Starts to process these input partitions. `counts` has each input topic's number of partitions."""
        self._router = Router(self.topics, counts, inputs, self._partitions, *self._setup, wall_clock())
        self.metrics.observe_state(self._router, self.stores.size, wall_clock())

    def pause(self) -> None:
        """Stops processing. The cascades stay in memory, in case their partitions are assigned here again."""
        self._router, self._processed, self._unsaved_bytes = None, {}, 0
        self.metrics.observe_pause()

    async def forget(self) -> None:
        """Drops every partition from memory, which is needed whenever memory may be ahead of the stored state."""
        self.pause()
        self._partitions = {}
        await self._producers.release()

    def process(self, fetch: Fetch) -> None:
        """Applies input records in memory, where they stay until the next checkpoint, or a standby's changelog."""
        assert self._router
        if fetch.topic == self.topics.state:
            self.stores.replicas[fetch.partition].follow(fetch)
            return
        self._router.process(fetch, wall_clock())
        self._processed[fetch.topic, fetch.partition] = fetch.next_offset
        self._unsaved_bytes += len(fetch.data)
        if fetch.topic != self.topics.forward:
            self.metrics.records.inc(len(fetch))

    def drained(self, topic: str, number: int, at: int) -> None:
        assert self._router
        self._router.drained(topic, number, at)

    async def checkpoint(self) -> Offsets:
        """Closes the windows that are due, writes the results, and returns the offsets that may be committed.

        A failed write raises, so nothing is committed. The records are then read again, which does no harm.
        """
        router, now = self._router, wall_clock()
        assert router
        # 1. Collect the offsets, score, and collect the writes. With no await in between, they cover the same records.
        offsets, self._processed, self._unsaved_bytes = self._processed, {}, 0
        fired = router.tick(now)
        scored = {number: self._score(by_run) for number, by_run in fired.items()}
        fenced, unfenced = router.save(fired, now)
        self.metrics.cache.set(shrink_caches([run.cache for run in self._runs()], now))
        # 2. Store the state. A revision or an alert is stored before anyone sees it, so none is lost or used twice.
        await _gather_all(self._store(number, writes.state) for number, writes in fenced.items() if writes.must_stamp)
        # 3. Write scores and alerts. If the worker dies here, the next owner finds them in the state and repeats them.
        await _gather_all(self._write_scores(number, scored[number], writes) for number, writes in fenced.items())
        # 4. Write forwarded events, rejections and replies. A replay's acknowledgement says that its scores are out.
        await self._producers.write_unfenced(unfenced.records)
        self._report(router, unfenced)
        # 5. The caller commits the offsets.
        return offsets

    def _score(self, by_run: dict[str, FiredWindows]) -> Scored:
        model, config = self._setup
        with self.metrics.timing_scores():
            return [
                one
                for run, fired in by_run.items()
                for one in score_and_alert(fired, model, config.alert_risk, run or None)
            ]

    async def _store(self, number: int, writes: Writes) -> None:
        """Writes one transaction to the changelog, and then to the local store, which is thus never ahead of it."""
        replica = self.stores.replicas[number]
        records = replica.stamped(writes, wall_clock())
        offsets = await self._producers.write_fenced(number, {self.topics.state: records})
        replica.apply(records, offsets[self.topics.state])

    async def _write_scores(self, number: int, scored: Scored, fenced: FencedWrites) -> None:
        records: dict[str, Sequence[Sendable]] = {
            self.topics.scores: [record for some, _ in scored for record in score_records(some.for_json())],
            self.topics.alerts: [*(alert_record(one) for _, alerts in scored for one in alerts), *fenced.withdrawals],
        }
        await self._producers.write_fenced(number, records)
        for some, alerts in scored:
            self.metrics.observe_scores(some, alerts, wall_clock() - self._setup.config.lateness)
        self.metrics.withdrawn_alerts.inc(len(fenced.withdrawals))

    def _report(self, router: Router, unfenced: UnfencedWrites) -> None:
        self.metrics.observe_state(router, self.stores.size, wall_clock())
        for (kind, outcome), count in (+unfenced.outcomes).items():
            self.metrics.events.labels(kind, outcome).inc(count)
            if outcome in _WARNINGS.keys() - self._warned:
                self._warned.add(outcome)
                log.warning(_WARNINGS[outcome])


async def _gather_all(jobs: Iterable[Awaitable[object]]) -> list[object]:
    """Runs the jobs concurrently. The first failure is raised only once all have ended, so no write is left running."""
    results = await asyncio.gather(*jobs, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results
