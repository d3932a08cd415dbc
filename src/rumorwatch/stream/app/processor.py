"""Hosts the engine for the partitions that a worker owns, and writes their work in the safe order."""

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
from rumorwatch.stream.state.outbox import UnfencedWrites
from rumorwatch.stream.state.partition import FencedWrites, StatePartition
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.stream.wire import LIVE, QueryResponse, Record, alert_record, score_records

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
    model: Model
    config: EngineConfig


class StateTable(Protocol):
    """What the changelog holds, by partition."""

    def apply(self, entries: Sequence[StateEntry]) -> None: ...
    def entries(self, partition: int) -> dict[Key, bytes]: ...
    def keep_only(self, partitions: Iterable[int]) -> None: ...
    @property
    def size(self) -> int: ...


class Processor:
    def __init__(
        self, setup: Setup, topics: Topics, count: int, writers: ProducerPool, table: StateTable, metrics: Metrics
    ):
        self.topics, self.partition_count, self.table, self.metrics = topics, count, table, metrics
        self._setup = self._wanted = setup
        self._writers = writers
        self._partitions: dict[int, StatePartition] = {}
        self._share: Router | None = None
        self._processed: Offsets = {}
        self._unsaved_records = 0
        self._warned: set[str] = set()

    @property
    def has_room(self) -> bool:
        return self._unsaved_records < MAX_UNSAVED_RECORDS

    def offer(self, setup: Setup) -> None:
        """The next assignment is served with it. Raises if the live cascades here cannot serve its model."""
        for partition in self._partitions.values():
            partition.runs[LIVE].require_fit(*setup)
        self._wanted = setup

    async def claim(self, numbers: list[int]) -> list[int]:
        """Makes these partitions, and no others, this worker's. Returns those whose changelog must be read."""
        await self._writers.release(kept=numbers)
        is_unbroken = await _together(map(self._writers.claim, numbers))
        kept = {number for number, unbroken in zip(numbers, is_unbroken, strict=True) if unbroken}
        self._partitions = {number: self._partitions[number] for number in kept & self._partitions.keys()}
        self.table.keep_only(self._partitions)
        unread = [number for number in numbers if number not in self._partitions]
        if self._wanted is not self._setup:
            self._setup, self._partitions = self._wanted, {}
            self.metrics.describe(self._setup.model)
            log.info("model %s scores from now on", self._setup.model.id)
        return unread

    async def load(self, number: int) -> None:
        """Builds a partition from the table unless it is in memory. In a thread, so that a rebalance need not wait."""
        if number not in self._partitions:
            arguments = (number, self.partition_count, *self._setup, self.table.entries(number), wall_clock())
            self._partitions[number] = await asyncio.to_thread(StatePartition, *arguments)

    def serve(self, inputs: Iterable[tuple[str, int]], counts: Mapping[str, int]) -> None:
        """Starts on these partitions of the input topics, of which there are `counts` in all."""
        self._share = Router(self.topics, counts, inputs, self._partitions, *self._setup, wall_clock())
        self.metrics.observe_state(self._share, self.table.size, wall_clock())

    def pause(self) -> None:
        """Cascades stay in memory, in case their partitions are assigned here again."""
        self._share, self._processed, self._unsaved_records = None, {}, 0
        self.metrics.observe_pause()

    async def forget(self) -> None:
        """For when memory may be ahead of what is stored."""
        self.pause()
        await self.claim([])

    def pieces(self, fetch: Fetch) -> Iterator[Fetch]:
        """Encoding a whole fetch could take minutes, and a rebalance waits for no worker that long."""
        if not (encoding := self._setup.model.spec.encoding):
            return iter([fetch])
        texts_each = FORWARD_TEXTS if fetch.topic == self.topics.forward else 1
        return fetch.pieces(max(1, encoding.posts_at_a_time // texts_each))

    def take(self, fetch: Fetch) -> None:
        assert self._share
        self._share.take(fetch, wall_clock())
        self._processed[fetch.topic, fetch.partition] = fetch.next_offset
        self._unsaved_records += len(fetch)
        if fetch.topic != self.topics.forward:
            self.metrics.records.inc(len(fetch))

    def drained(self, topic: str, number: int, at: int) -> None:
        assert self._share
        self._share.drained(topic, number, at)

    async def checkpoint(self) -> Offsets:
        """Writes all that came of the records processed so far, and returns the offsets that may be committed.

        A failed write raises, so nothing is committed. Records processed again change nothing.
        """
        share = self._share
        assert share
        # 1. With no await in between, so that the offsets and the work belong together.
        offsets, self._processed, self._unsaved_records = self._processed, {}, 0
        work, outbox = share.tick(wall_clock())
        # 2. State before scores: a revision is stored before it is seen, so none is ever used twice.
        await _together(self._store(number, part.entries) for number, part in work.items())
        # 3. Scores and alerts. If the worker dies here, the next owner gives them again.
        await _together(self._send_scores(number, part, outbox) for number, part in work.items())
        # 4. Forwarded events, rejected records, answers, and the receipts that vouch for the scores.
        await self._writers.send(outbox.records)
        # 5. What the stored state no longer needs, or may no longer hold.
        await _together(self._store(number, part.cleanup) for number, part in work.items())
        self._report(share, outbox)
        # 6. The caller commits.
        return offsets

    async def _store(self, number: int, entries: list[StateEntry]) -> None:
        await self._writers.write(number, {self.topics.state: [Record(key.encode(), value) for key, value in entries]})
        self.table.apply(entries)

    async def _send_scores(self, number: int, work: FencedWrites, outbox: UnfencedWrites) -> None:
        model, config = self._setup
        for run, fired in work.fired.items():
            for scored, alerts in self.metrics.timed(score_and_alert(fired, model, config.alert_risk, run or None)):
                records = score_records(scored.for_json()), list(map(alert_record, alerts))
                await self._writers.write(number, {self.topics.scores: records[0], self.topics.alerts: records[1]})
                self.metrics.observe_scores(scored, alerts, wall_clock() - config.lateness)
        for token, answer in work.answers.items():
            outbox.reply(number, QueryResponse(token, provisional(answer, model) if answer else None))

    def _report(self, share: Router, outbox: UnfencedWrites) -> None:
        self.metrics.observe_state(share, self.table.size, wall_clock())
        for (kind, outcome), count in (+outbox.outcomes).items():
            self.metrics.events.labels(kind, outcome).inc(count)
            if outcome in _WARNINGS.keys() - self._warned:
                self._warned.add(outcome)
                log.warning(_WARNINGS[outcome])


async def _together(jobs: Iterable[Awaitable[object]]) -> list[object]:
    """Raises the first failure only once all have ended, so that no write goes on unwatched."""
    results = await asyncio.gather(*jobs, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results
