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
    """Drives the processor: it recovers state after a rebalance, fetches records, and starts checkpoints."""

    app: "WorkerApp"
    _thread: FetchingThread
    logger = logging.getLogger("faust.consumer")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._in_flight, self._lag, self._is_leaving = 0, 0, False
        self._processed, self._claiming = asyncio.Event(), asyncio.Lock()
        # The number of the rebalance whose assignment is being served, and of the last one that was attempted.
        self._serving = self._tried = -1
        self._answered_ms: dict[TP, int] = {}

    @property
    def is_serving(self) -> bool:
        return self._serving == self.app.rebalancing_count and not self.app.rebalancing

    @Service.task
    async def _checkpoint_every_tick(self) -> None:
        """Starts a checkpoint every tick. Faust's timer would sleep a whole tick after each, however long it took."""
        while not self.should_stop:
            began = monotonic()
            await self.commit()
            tick_s = BACKLOG_TICK_S if self._lag > BACKLOG_RECORDS else TICK_S
            await asyncio.sleep(max(tick_s / 10, began + tick_s - monotonic()))

    def rejoin(self) -> None:
        self._thread.rejoin()

    async def leave(self) -> None:
        """Writes a last checkpoint and leaves the group."""
        self._is_leaving = True
        await self.commit_and_end_transactions()
        self.app.health.waiting_for = "stopping"
        await self._thread.leave()

    def finish_fetch(self, rebalance: int) -> None:
        if rebalance == self.app.rebalancing_count:  # a later rebalance has reset the count
            self._in_flight -= 1
        if not self._in_flight:
            self._processed.set()

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        # The end of an earlier rebalance may have cleared Faust's flag for this one, so it is set again.
        self.app.on_rebalance_start()
        self.app.processor.metrics.rebalances.inc()
        await super().on_partitions_assigned(assigned, generation_id)

    async def _wait_next_records(self, timeout: float) -> tuple[Any, None]:
        """Recovers, waits or fetches. Every read and seek starts here, so none is left over from an old assignment."""
        app, rebalance = self.app, self.app.rebalancing_count
        if not (app.rebalancing or app.failure.done() or self._is_leaving) and self._tried != rebalance:
            self._tried = rebalance
            await self._try_to_serve(rebalance)
        elif not self.is_serving or self._in_flight or not app.processor.has_room:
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
        return {tp for tp in self.assignment() if tp.topic != self.app.processor.topics.state}

    async def _try_to_serve(self, rebalance: int) -> None:
        try:
            await self._serve(rebalance)
        except (InterruptedWriteError, KafkaError, IllegalStateError, AssertionError) as error:
            # aiokafka raises AssertionError or IllegalStateError when a revoked partition is used.
            if rebalance == self.app.rebalancing_count:
                await asyncio.sleep(RETRY_AFTER_S)
            if rebalance == self.app.rebalancing_count:
                await self._start_over(error)
        except Exception as error:
            self.app.fail(error)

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
        # The fence comes first, so that nothing is added to a changelog once its end has been asked for.
        async with self._claiming:
            if rebalance != app.rebalancing_count or self._is_leaving:
                return
            unread = {TP(topics.state, number) for number in await processor.claim(owned)}
        async for fetch in self._thread.read_all(unread):
            if rebalance != app.rebalancing_count:
                return
            keys = [Key.decode(key or b"") for key in fetch.column("key")]
            processor.table.apply(list(zip(keys, fetch.column("value"), strict=True)))
        for number in owned:
            if rebalance == app.rebalancing_count:
                await processor.load(number)
        for tp, count in (await self._thread.resume(inputs)).items():
            log.error("Kafka deleted %d records of %s, partition %d, before they were read", count, *tp)
            processor.metrics.skipped.inc(count)
        if rebalance == app.rebalancing_count and not self._is_leaving:
            processor.serve((tp for tp in inputs if tp.topic != topics.forward), counts)
            self._serving, self._in_flight, self._answered_ms = rebalance, 0, {}
            app.health.waiting_for, app.health.heard_at, app.health.checkpointed_at = None, monotonic(), monotonic()
            processor.metrics.recovery.set(monotonic() - began)
            if owned:
                log.info("ready: serving partitions %s", ", ".join(map(str, owned)))
            else:
                log.info("no partition is free for this worker; it takes over when another stops")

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
        progress = self._thread.progress(inputs)
        self._lag = sum(lag for _, lag in progress.values())
        for tp, (answered_ms, lag) in progress.items():
            before_ms = self._answered_ms.get(tp)
            if before_ms != answered_ms:
                self._answered_ms[tp], self.app.health.heard_at = answered_ms, monotonic()
                # This answer may have lain unread while the process was frozen, so its time cannot be trusted.
                # It was requested after the previous answer came, so that time is used.
                if before_ms and not lag:
                    processor.drained(*tp, before_ms * 1000)
            processor.metrics.lag.labels(*tp).set(lag)

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Writes a checkpoint and commits its offsets.

        Faust calls this at every tick and once more before partitions are given up, but never twice at once.
        """
        app = self.app
        is_handing_over = not start_new_transaction
        if app.failure.done() or self._serving < 0 or not (self.is_serving or is_handing_over):
            return False
        try:
            if is_handing_over:
                self._serving, app.health.waiting_for = -1, "handing its partitions over"
            offsets = await app.processor.checkpoint()
            if is_handing_over:
                # A second checkpoint records that the scores went out, so the next owner need not repeat them.
                offsets |= await app.processor.checkpoint()
                app.processor.pause()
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
        async with self._claiming:  # waits for a slow claim, which could otherwise fence off the next owner
            pass

    def _new_consumer_thread(self) -> FetchingThread:
        return FetchingThread(self, loop=self.loop, beacon=self.beacon)

    # The methods below tell Faust's own recovery that there is nothing to read or seek. It would start before the
    # partition is fenced. It would also wait for ever for the last transaction's control record, which clients hide.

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
