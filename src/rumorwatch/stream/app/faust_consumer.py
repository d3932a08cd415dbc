"""Faust's consumer, made to hand over whole fetches, to recover behind a fence, and to commit only checkpoints.

Faust spends about 200 µs on each record that it sees, so it sees one message per fetch. Its own
acknowledgements are off: an offset is committed only when `Processor.checkpoint` has returned it.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

from aiokafka.errors import IllegalStateError, KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage
from mode import Service

from rumorwatch.engine.watermarks import TICK_S
from rumorwatch.stream.app.faust_thread import FetchingThread
from rumorwatch.stream.clients.producer_pool import InterruptedWriteError
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.state.journal import Key
from rumorwatch.stream.topics import partition_count_changed

if TYPE_CHECKING:
    from rumorwatch.stream.app.faust_adapter import WorkerApp

log = logging.getLogger("rumorwatch")

RETRY_AFTER_S = 2
# With a backlog no score is prompt anyway, and fewer checkpoints leave more time for catching up.
BACKLOG_RECORDS, BACKLOG_TICK_S = 100_000, 0.5


class BatchConsumer(driver.Consumer):
    app: "WorkerApp"
    _thread: FetchingThread
    logger = logging.getLogger("faust.consumer")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._in_flight, self._lag, self._is_leaving = 0, 0, False
        self._processed, self._claiming = asyncio.Event(), asyncio.Lock()
        # Rebalances: the one whose assignment is served, and the last for which that was tried.
        self._serving = self._tried = -1
        self._answered_ms: dict[TP, int] = {}

    @property
    def is_serving(self) -> bool:
        return self._serving == self.app.rebalancing_count and not self.app.rebalancing

    @Service.task
    async def _keep_the_beat(self) -> None:
        """Faust's timer would sleep for a whole tick after each checkpoint, however long that took."""
        while not self.should_stop:
            began = monotonic()
            await self.commit()
            tick_s = BACKLOG_TICK_S if self._lag > BACKLOG_RECORDS else TICK_S
            await asyncio.sleep(max(tick_s / 10, began + tick_s - monotonic()))

    def rejoin(self) -> None:
        self._thread.rejoin()

    async def leave(self) -> None:
        """Hands its partitions over for good."""
        self._is_leaving = True
        await self.commit_and_end_transactions()
        self.app.health.waiting_for = "stopping"
        await self._thread.leave()

    def finish_fetch(self, rebalance: int) -> None:
        if rebalance == self.app.rebalancing_count:  # or the count has started again from nothing
            self._in_flight -= 1
        if not self._in_flight:
            self._processed.set()

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        # The end of an earlier rebalance may have called this one over before it began.
        self.app.on_rebalance_start()
        self.app.host.metrics.rebalances.inc()
        await super().on_partitions_assigned(assigned, generation_id)

    async def _wait_next_records(self, timeout: float) -> tuple[Any, None]:
        """All that reads or seeks is called from here, so no such call is ever left over from an earlier assignment."""
        app, rebalance = self.app, self.app.rebalancing_count
        if not (app.rebalancing or app.failure.done() or self._is_leaving) and self._tried != rebalance:
            self._tried = rebalance
            await self._try_to_serve(rebalance)
        elif not self.is_serving or self._in_flight or not app.host.has_room:
            # aiokafka goes on fetching ahead meanwhile. Faust's queue stays short, and so drops nothing.
            self._processed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._processed.wait(), 0.05)
        else:
            self._report_progress()
            fetches = await self._thread.fetch(self._inputs(), TICK_S)
            if self.is_serving and self._serving == rebalance:
                self._in_flight = len(fetches)
                self._read_offset.clear()  # or Faust would drop a fetch from before an offset that it has seen
                return {TP(fetch.topic, fetch.partition): [fetch] for fetch in fetches} or None, None
        return None, None

    def _to_message(self, tp: TP, fetch: Fetch) -> ConsumerMessage:
        value: Any = self._serving, fetch
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            *tp, fetch.next_offset - 1, 0, 0, None, None, value, None, 0, 0, tp, generation_id=generation
        )

    def _inputs(self) -> set[TP]:
        return {tp for tp in self.assignment() if tp.topic != self.app.host.topics.state}

    async def _try_to_serve(self, rebalance: int) -> None:
        try:
            await self._serve(rebalance)
        except (InterruptedWriteError, KafkaError, IllegalStateError, AssertionError) as error:
            # aiokafka asserts, or calls it illegal, that a partition is touched once it is revoked.
            if rebalance == self.app.rebalancing_count:
                await asyncio.sleep(RETRY_AFTER_S)
            if rebalance == self.app.rebalancing_count:
                await self._start_over(error)
        except Exception as error:
            self.app.fail(error)

    async def _serve(self, rebalance: int) -> None:
        app, host, began, inputs = self.app, self.app.host, monotonic(), self._inputs()
        topics = host.topics
        counts = await self._thread.partition_counts(topics.inputs)
        if missing := [topic for topic, count in counts.items() if not count]:
            raise InterruptedWriteError(f"the broker knows no topic {missing[0]}")
        if counts[topics.events] != host.partition_count:
            raise partition_count_changed(host.partition_count, counts[topics.events])
        app.health.waiting_for = "loading the state of its partitions"
        homes = sorted(tp.partition for tp in inputs if tp.topic == topics.forward)
        # The fence comes first, so that nothing is added to a changelog once its end has been asked for.
        async with self._claiming:
            if rebalance != app.rebalancing_count or self._is_leaving:
                return
            unread = {TP(topics.state, number) for number in await host.claim(homes)}
        async for fetch in self._thread.read_all(unread):
            if rebalance != app.rebalancing_count:
                return
            keys = [Key.decode(key or b"") for key in fetch.column("key")]
            host.table.apply(list(zip(keys, fetch.column("value"), strict=True)))
        for number in homes:
            if rebalance == app.rebalancing_count:
                await host.load(number)
        for tp, count in (await self._thread.resume(inputs)).items():
            log.error("Kafka deleted %d records of %s, partition %d, before they were read", count, *tp)
            host.metrics.skipped.inc(count)
        if rebalance == app.rebalancing_count and not self._is_leaving:
            host.serve((tp for tp in inputs if tp.topic != topics.forward), counts)
            self._serving, self._in_flight, self._answered_ms = rebalance, 0, {}
            app.health.waiting_for, app.health.heard_at, app.health.checkpointed_at = None, monotonic(), monotonic()
            host.metrics.recovery.set(monotonic() - began)
            if homes:
                log.info("ready: serving partitions %s", ", ".join(map(str, homes)))
            else:
                log.info("no partition is free for this worker; it takes over when another stops")

    async def _start_over(self, cause: BaseException) -> None:
        log.warning("interrupted, so rejoining the group to go on from what is stored: %s", cause)
        self._serving, self.app.health.waiting_for = -1, "rejoining its group"
        self.app.host.metrics.interruptions.inc()
        await self.app.host.forget()
        self.rejoin()

    def _report_progress(self) -> None:
        """Called while all that was fetched is processed. Only a broker's answer can say there is no more."""
        host, inputs = self.app.host, self._inputs()
        if not inputs:
            self.app.health.heard_at = monotonic()
        progress = self._thread.progress(inputs)
        self._lag = sum(lag for _, lag in progress.values())
        for tp, (answered_ms, lag) in progress.items():
            before_ms = self._answered_ms.get(tp)
            if before_ms != answered_ms:
                self._answered_ms[tp], self.app.health.heard_at = answered_ms, monotonic()
                # An answer may have lain unread while the process was frozen, but was asked for after the one before.
                if before_ms and not lag:
                    host.drained(*tp, before_ms * 1000)
            host.metrics.lag.labels(*tp).set(lag)

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Called every tick, and once more before partitions are given up. Never twice at once."""
        app = self.app
        is_handing_over = not start_new_transaction
        if app.failure.done() or self._serving < 0 or not (self.is_serving or is_handing_over):
            return False
        try:
            if is_handing_over:
                self._serving, app.health.waiting_for = -1, "handing its partitions over"
            offsets = await app.host.checkpoint()
            if is_handing_over:
                # A second one records that the scores went out, so the next owner need not repeat them.
                offsets |= await app.host.checkpoint()
                app.host.pause()
        except InterruptedWriteError as error:
            await self._start_over(error)
            return False
        except Exception as error:
            app.fail(error)
            return False
        app.health.checkpointed_at = monotonic()
        return bool(offsets) and await self._commit({TP(*tp): offset for tp, offset in offsets.items()})

    async def commit_and_end_transactions(self) -> None:
        # Faust would let a checkpoint that is already under way stand in for the last one.
        while await self.maybe_wait_for_commit_to_finish():
            pass
        await super().commit_and_end_transactions()
        async with self._claiming:  # or a slow claim would fence the next owner off
            pass

    def _new_consumer_thread(self) -> FetchingThread:
        return FetchingThread(self, loop=self.loop, beacon=self.beacon)

    # Faust's own recovery is told that there is nothing to read or seek. It would start before the fence
    # stands, and wait for ever for the marker of the last transaction, which no client hands over.

    async def highwaters(self, *partitions: TP) -> Mapping[TP, int]:
        return dict.fromkeys(partitions, 0)

    earliest_offsets = highwaters

    async def seek_wait(self, partitions: Mapping[TP, int]) -> None:
        pass

    async def perform_seek(self) -> None:
        pass

    async def verify_all_partitions_active(self) -> None:
        """Faust's check only logs, but it crashes the worker if it meets a partition in the middle of a seek."""


class BatchTransport(driver.Transport):
    Consumer = BatchConsumer
