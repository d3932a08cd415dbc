"""A worker's life in its consumer group: it recovers behind a fence, reads, writes checkpoints and hands over.

Faust spends about 200 µs on each record that it sees, so its agent gets one message for each fetch. Its own
acknowledgements are off: an offset is committed only when `Processor.checkpoint` has returned it.
"""

import asyncio
import logging
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

from aiokafka.errors import KafkaError
from faust.types import TP

from rumorwatch.engine.watermarks import TICK_S
from rumorwatch.stream.app.faust_thread import FetchingThread
from rumorwatch.stream.app.raw_fetcher import Partition
from rumorwatch.stream.clients.producer_pool import InterruptedWriteError
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.state.table import DamagedStoreError
from rumorwatch.stream.topics import partition_count_changed

if TYPE_CHECKING:
    from rumorwatch.stream.app.faust_adapter import WorkerApp

log = logging.getLogger("rumorwatch")

RETRY_AFTER_S = 2
POLL_S = 0.05


class GroupMember:
    """Drives the processor. `read` sends fetches to the channel `fetches`, and the app's agents call the rest."""

    def __init__(self, app: WorkerApp, fetches: Any) -> None:
        self.app, self._fetches = app, fetches
        self.lag, self._in_flight, self._is_leaving = 0, 0, False
        self._processed, self._claiming, self._checkpointing = asyncio.Event(), asyncio.Lock(), asyncio.Lock()
        # The number of the rebalance whose assignment is being served.
        self._serving = -1
        self._standbys: set[TP] = set()
        self._answered_ms: dict[Partition, int] = {}

    @property
    def _thread(self) -> FetchingThread:
        return self.app.consumer._thread  # type: ignore[attr-defined,no-any-return]

    @property
    def is_serving(self) -> bool:
        return self._serving == self.app.rebalancing_count and not self.app.failure.done()

    async def read(self) -> None:
        """Recovers, waits or fetches. Every read and seek starts here, so none is left over from an old assignment."""
        app, tried = self.app, 0
        try:
            while not (app.failure.done() or self._is_leaving):
                rebalance = app.rebalancing_count
                if rebalance != tried and not app.rebalancing:
                    tried = rebalance
                    await self._try_to_serve(rebalance)
                elif self.is_serving and not self._in_flight and app.processor.has_room:
                    await self._fetch(rebalance)
                else:
                    await self._wait()
        except Exception as error:
            app.fail(error)

    async def _fetch(self, rebalance: int) -> None:
        self._report_progress()
        fetches = await self._thread.fetch(self._inputs() | self._standbys, TICK_S)
        self._in_flight = len(fetches)
        for fetch in fetches:
            await self._fetches.put((rebalance, fetch))

    async def _wait(self) -> None:
        # The broker owes no answer while nothing is asked. If it is gone meanwhile, a checkpoint becomes overdue.
        self.app.health.heard_at = monotonic()
        self._thread.keep_membership()
        self._processed.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._processed.wait(), POLL_S)

    async def apply(self, rebalance: int, fetch: Fetch) -> None:
        """Gives a fetch to the processor, unless the assignment under which it was read has ended."""
        processor = self.app.processor
        if not self.is_serving or rebalance != self._serving:
            return
        try:
            processor.process(fetch)
        except DamagedStoreError as error:
            async with self._checkpointing:
                return await self._start_over(error)
        except Exception as error:
            return self.app.fail(error)  # Faust would skip the fetch and go on
        if fetch.deleted and fetch.topic != processor.topics.state:
            message = "Kafka deleted %d records of %s, partition %d, before they were read"
            log.error(message, fetch.deleted, fetch.topic, fetch.partition)
            processor.metrics.skipped.inc(fetch.deleted)
        self._in_flight -= 1
        if not self._in_flight:
            self._processed.set()

    async def checkpoint(self) -> bool:
        """Writes a checkpoint and commits its offsets. Returns whether it was written."""
        async with self._checkpointing:
            return self.is_serving and await self._write_and_commit()

    async def hand_over(self) -> None:
        """Writes the last checkpoints before the partitions are given up."""
        async with self._checkpointing:
            if self._serving >= 0 and not self.app.failure.done():
                self._serving, self.app.health.waiting_for = -1, "handing its partitions over"
                # A second checkpoint records that the scores went out, so the next owner need not repeat them.
                if await self._write_and_commit():
                    self.app.processor.hurry_offsets()
                    if await self._write_and_commit():
                        self.app.processor.pause()
        async with self._claiming:  # waits for a slow claim, which could otherwise fence off the next owner
            pass

    async def _write_and_commit(self) -> bool:
        app = self.app
        try:
            offsets = await app.processor.checkpoint()
            app.health.checkpointed_at = monotonic()
            if offsets and await self._thread.commit({TP(*tp): offset for tp, offset in offsets.items()}):
                app.processor.committed(offsets)
        except (InterruptedWriteError, DamagedStoreError) as error:
            await self._start_over(error)
            return False
        except Exception as error:
            app.fail(error)
            return False
        return True

    def rejoin(self) -> None:
        self._thread.rejoin()

    async def leave(self) -> None:
        """Hands over and leaves the group."""
        self._is_leaving = True
        await self.hand_over()
        self.app.health.waiting_for = "stopping"
        await self._thread.leave()

    def _inputs(self) -> set[TP]:
        return {tp for tp in self._thread.assignment() if tp.topic != self.app.processor.topics.state}

    async def _try_to_serve(self, rebalance: int) -> None:
        try:
            await self._serve(rebalance)
        except DamagedStoreError as error:
            await self._start_over(error)
        except (InterruptedWriteError, KafkaError) as error:
            if rebalance == self.app.rebalancing_count:
                await asyncio.sleep(RETRY_AFTER_S)
            if rebalance == self.app.rebalancing_count:
                await self._start_over(error)

    async def _serve(self, rebalance: int) -> None:
        """Claims the assigned partitions, loads their state, and resumes the inputs at their committed offsets.

        It stops early if another rebalance begins.
        """
        app, processor, began, inputs = self.app, self.app.processor, monotonic(), self._inputs()
        topics = processor.topics
        counts = await self._thread.partition_counts(topics.inputs)
        if missing := [topic for topic, count in counts.items() if not count]:
            raise InterruptedWriteError(f"the broker knows no topic {missing[0]}")
        if counts[topics.events] != processor.partition_count:
            raise partition_count_changed(processor.partition_count, counts[topics.events])
        app.health.waiting_for = "loading the state of its partitions"
        owned = sorted(tp.partition for tp in inputs if tp.topic == topics.forward)
        self._standbys = {tp for tp in self._thread.assignment() - inputs if tp.partition not in owned}
        # The fence comes first, so that nothing is added to a changelog once its end has been asked for.
        async with self._claiming:
            if rebalance != app.rebalancing_count or self._is_leaving:
                return
            unread = await processor.claim(owned, [tp.partition for tp in self._standbys])
        await self._catch_up(rebalance, {TP(topics.state, number) for number in unread})
        for number in owned:
            if rebalance == app.rebalancing_count:
                await processor.load(number)
        resumed = await self._thread.resume(inputs, processor.remembered_offsets())
        if rebalance == app.rebalancing_count and not self._is_leaving:
            processor.serve((tp for tp in inputs if tp.topic != topics.forward), counts)
            processor.committed(resumed)
            self._serving, self._in_flight, self._answered_ms = rebalance, 0, {}
            app.health.waiting_for, app.health.heard_at, app.health.checkpointed_at = None, monotonic(), monotonic()
            processor.metrics.recovery.set(monotonic() - began)
            if owned:
                log.info("ready: serving partitions %s", ", ".join(map(str, owned)))
            else:
                log.info("no partition is free for this worker; it takes over when another stops")

    async def _catch_up(self, rebalance: int, owned: set[TP]) -> None:
        """Brings these partitions' replicas to the end of the changelog. The standbys' follow it while serving."""
        replicas = {tp: self.app.processor.stores.replicas[tp.partition] for tp in owned | self._standbys}
        for tp, end in (await self._thread.end_offsets(replicas)).items():
            if tp in owned and replicas[tp].is_rebuilding and end:
                log.info("partition %d has no local store here, so it is rebuilt from the changelog", tp.partition)
            replicas[tp].catch_up_to(end)
        await self._thread.start_at({tp: replica.position for tp, replica in replicas.items()})
        while rebalance == self.app.rebalancing_count and (unread := {tp for tp in owned if not replicas[tp].is_level}):
            for fetch in await self._thread.fetch(unread, TICK_S):
                replicas[TP(fetch.topic, fetch.partition)].follow(fetch)

    async def _start_over(self, cause: BaseException) -> None:
        log.warning("interrupted, so rejoining the group to go on from what is stored: %s", cause)
        self._serving, self.app.health.waiting_for = -1, "rejoining its group"
        self.app.processor.metrics.interruptions.inc()
        await self.app.processor.forget()
        self.rejoin()

    def _report_progress(self) -> None:
        """Reports each input's lag, and which inputs are drained. Call it only when every fetch has been processed.

        An input counts as drained only on the broker's word, never because the broker is silent.
        """
        processor, inputs = self.app.processor, self._inputs()
        if not inputs:
            self.app.health.heard_at = monotonic()
        for (_, number), (_, lag) in self._thread.progress(self._standbys).items():
            processor.metrics.standby_lag.labels(number).set(lag)
        progress = self._thread.progress(inputs)
        self.lag = sum(lag for _, lag in progress.values())
        for tp, (answered_ms, lag) in progress.items():
            before_ms = self._answered_ms.get(tp)
            if before_ms != answered_ms:
                self._answered_ms[tp], self.app.health.heard_at = answered_ms, monotonic()
                # This answer may have lain unread while the process was frozen, so its time cannot be trusted.
                # It was requested after the previous answer came, so that time is used.
                if before_ms and not lag:
                    processor.drained(*tp, before_ms * 1000)
            processor.metrics.lag.labels(*tp).set(lag)
