"""Runs the engine for the partitions that a worker owns. `Processor.checkpoint` is the commit order."""

import asyncio
import logging
from collections.abc import Awaitable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from rumorwatch.engine.alerts import score_and_alert
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.scoring import provisional
from rumorwatch.models.model import Model
from rumorwatch.stream.app.metrics import Metrics
from rumorwatch.stream.clients.producer_pool import ProducerPool
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.routing.forwarding import FORWARD_TEXTS
from rumorwatch.stream.routing.router import Router
from rumorwatch.stream.state.journal import Key, StateEntry
from rumorwatch.stream.state.partition import FencedWrites, StatePartition
from rumorwatch.stream.state.unfenced import UnfencedWrites
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.stream.wire import LIVE, QueryResponse, Record, Sendable, alert_record, score_records

log = logging.getLogger("rumorwatch")

Offsets = dict[tuple[str, int], int]

# Reading pauses at this many records since the last checkpoint, so that slow writes cannot fill the memory.
MAX_UNSAVED_RECORDS = 500_000

_WARNINGS = {
    "expired": "roots older than the last window and the grace period are not scored; replay history",
    "oversized": "a cascade has reached --max-cascade-size, and its further events go to the rejected topic",
    "evicted": "more events wait for their root than --max-orphans, and those that have waited longest are dropped",
}


class Setup(NamedTuple):
    """What a worker scores with. SIGHUP may replace it."""

    model: Model
    config: EngineConfig


class StateTable(Protocol):
    """The entries of the changelog, held in memory for the worker's partitions. `size` is in bytes."""

    def apply(self, entries: Sequence[StateEntry]) -> None: ...
    def entries(self, partition: int) -> dict[Key, bytes]: ...
    def keep_only(self, partitions: Iterable[int]) -> None: ...
    @property
    def size(self) -> int: ...


class Processor:
    """All that a worker does apart from Faust.

    After a rebalance the consumer calls `claim`, `load` and `serve`. It then calls `process` for each fetch,
    and `checkpoint` at every tick.
    """

    def __init__(
        self, setup: Setup, topics: Topics, count: int, producers: ProducerPool, table: StateTable, metrics: Metrics
    ):
        self.topics, self.partition_count, self.table, self.metrics = topics, count, table, metrics
        self._setup = self._next_setup = setup
        self._producers = producers
        self._partitions: dict[int, StatePartition] = {}
        self._router: Router | None = None
        self._processed: Offsets = {}
        self._unsaved_records = 0
        self._warned: set[str] = set()

    @property
    def has_room(self) -> bool:
        return self._unsaved_records < MAX_UNSAVED_RECORDS

    @property
    def is_behind(self) -> bool:
        """Whether more windows are due than one checkpoint scores, so that the next should not wait for a tick."""
        return False

    def remembered_offsets(self) -> Offsets:
        """Where to resume the inputs for which Kafka has no committed offset."""
        return {}

    def committed(self, offsets: Offsets) -> None:
        """Takes note of offsets that have been committed, or at which the inputs were resumed."""

    def offer(self, setup: Setup) -> None:
        """Switches to this setup at the next assignment. Raises if its model cannot score the live cascades here."""
        for partition in self._partitions.values():
            partition.runs[LIVE].require_compatible(*setup)
        self._next_setup = setup

    async def claim(self, numbers: list[int]) -> list[int]:
        """Makes these partitions, and no others, this worker's. Returns those whose changelog must be read."""
        await self._producers.release(kept=numbers)
        still_owned = await _gather_all(map(self._producers.claim, numbers))
        kept = {number for number, is_owned in zip(numbers, still_owned, strict=True) if is_owned}
        self._partitions = {number: self._partitions[number] for number in kept & self._partitions.keys()}
        self.table.keep_only(self._partitions)
        unread = [number for number in numbers if number not in self._partitions]
        if self._next_setup is not self._setup:
            self._setup, self._partitions = self._next_setup, {}
            self.metrics.describe(self._setup.model)
            log.info("model %s scores from now on", self._setup.model.id)
        return unread

    async def load(self, number: int) -> None:
        """Rebuilds a partition from the table unless it is in memory. A thread does it, so no rebalance has to wait."""
        if number not in self._partitions:
            arguments = (number, self.partition_count, *self._setup, self.table.entries(number), wall_clock())
            self._partitions[number] = await asyncio.to_thread(StatePartition, *arguments)

    def serve(self, inputs: Iterable[tuple[str, int]], counts: Mapping[str, int]) -> None:
        """Starts to process these input partitions. `counts` has each input topic's number of partitions."""
        self._router = Router(self.topics, counts, inputs, self._partitions, *self._setup, wall_clock())
        self.metrics.observe_state(self._router, self.table.size, wall_clock())

    def pause(self) -> None:
        """Stops processing. The cascades stay in memory, in case their partitions are assigned here again."""
        self._router, self._processed, self._unsaved_records = None, {}, 0
        self.metrics.observe_pause()

    async def forget(self) -> None:
        """Drops every partition from memory, which is needed whenever memory may be ahead of the stored state."""
        self.pause()
        await self.claim([])

    def pieces(self, fetch: Fetch) -> Iterator[Fetch]:
        """Splits a fetch if the model reads text. Encoding all of it could take longer than a rebalance waits."""
        if not (encoding := self._setup.model.spec.encoding):
            return iter([fetch])
        texts_each = FORWARD_TEXTS if fetch.topic == self.topics.forward else 1
        return fetch.pieces(max(1, encoding.posts_at_a_time // texts_each))

    def process(self, fetch: Fetch) -> None:
        """Applies the records in memory. Nothing is written until the next checkpoint."""
        assert self._router
        self._router.process(fetch, wall_clock())
        self._processed[fetch.topic, fetch.partition] = fetch.next_offset
        self._unsaved_records += len(fetch)
        if fetch.topic != self.topics.forward:
            self.metrics.records.inc(len(fetch))

    def drained(self, topic: str, number: int, at: int) -> None:
        assert self._router
        self._router.drained(topic, number, at)

    async def checkpoint(self) -> Offsets:
        """Writes the results of the records processed so far, and returns the offsets that may be committed.

        A failed write raises, so nothing is committed. The records are then read again, which does no harm.
        """
        router = self._router
        assert router
        # 1. Collect the offsets and the writes. There is no await in between, so they cover the same records.
        offsets, self._processed, self._unsaved_records = self._processed, {}, 0
        fenced, unfenced = router.tick(wall_clock())
        # 2. Store the state. A revision is stored before anyone sees it, so no revision is ever used twice.
        await _gather_all(self._store(number, writes.entries) for number, writes in fenced.items())
        # 3. Write scores and alerts. If the worker dies here, the next owner finds them in the state and repeats them.
        await _gather_all(self._write_scores(number, writes, unfenced) for number, writes in fenced.items())
        # 4. Write forwarded events, rejections and replies. A replay's acknowledgement says that its scores are out.
        await self._producers.write_unfenced(unfenced.records)
        # 5. Remove expired state and deleted posts. Before step 2, recovery could still have needed them.
        await _gather_all(self._store(number, writes.cleanup) for number, writes in fenced.items())
        self._report(router, unfenced)
        # 6. The caller commits the offsets.
        return offsets

    async def _store(self, number: int, entries: list[StateEntry]) -> None:
        records = [Record(key.encode(), value) for key, value in entries]
        await self._producers.write_fenced(number, {self.topics.state: records})
        self.table.apply(entries)

    async def _write_scores(self, number: int, fenced: FencedWrites, unfenced: UnfencedWrites) -> None:
        model, config = self._setup
        for run, fired in fenced.fired.items():
            for scored, alerts in self.metrics.timed(score_and_alert(fired, model, config.alert_risk, run or None)):
                records: dict[str, Sequence[Sendable]] = {
                    self.topics.scores: score_records(scored.for_json()),
                    self.topics.alerts: [alert_record(alert) for alert in alerts],
                }
                await self._producers.write_fenced(number, records)
                self.metrics.observe_scores(scored, alerts, wall_clock() - config.lateness)
        for token, so_far in fenced.queried.items():
            unfenced.reply(number, QueryResponse(token, provisional(so_far, model) if so_far else None))

    def _report(self, router: Router, unfenced: UnfencedWrites) -> None:
        self.metrics.observe_state(router, self.table.size, wall_clock())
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
