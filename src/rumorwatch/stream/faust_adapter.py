"""The Faust app around a Host. Every use of a private name of Faust or aiokafka is in this file.

Faust spends about 200 µs on each record that it sees, so it sees one message per fetch. Its own
acknowledgements are off: an offset is committed only when `Host.checkpoint` has returned it.
"""

import asyncio
import copy
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import faust
from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.clock import TICK_S
from rumorwatch.stream.host import Host
from rumorwatch.stream.journal import Key
from rumorwatch.stream.run import partition_count_changed

log = logging.getLogger("rumorwatch")


class TableStore:
    """The state table, written past Faust's wrapper so that each changelog write can be awaited."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def load(self, partitions: Iterable[int]) -> dict[int, dict[Key, bytes]]:
        stored: dict[int, dict[Key, bytes]] = {partition: {} for partition in partitions}
        for raw, value in list(self._table.data.items()):
            key = Key.decode(raw)
            if key.partition not in stored:
                del self._table.data[raw]  # Faust drops only the keys that it read, not those written here
            elif value:
                stored[key.partition][key] = value
        return stored

    async def write(self, entries: Sequence[tuple[Key, bytes | None]]) -> None:
        writes = []
        for key, value in entries:
            raw = key.encode()
            if value is None:
                self._table.data.pop(raw, None)
            else:
                self._table.data[raw] = value
            writes.append(self._table.send_changelog(key.partition, raw, value))
        await asyncio.gather(*writes)


class BatchConsumer(driver.Consumer):
    app: "WorkerApp"
    logger = logging.getLogger("faust.consumer")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.in_flight = 0
        self.processed = asyncio.Event()
        self._serving = -1  # the rebalance whose assignment the host has loaded

    @property
    def is_serving(self) -> bool:
        return self._serving == self.app.rebalancing_count and not self.app.rebalancing

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        # The end of an earlier recovery may have called this rebalance over before its own recovery began.
        self.app.on_rebalance_start()
        await super().on_partitions_assigned(assigned, generation_id)
        if not assigned:
            log.info("no partition is free for this worker; it takes over when another stops")

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        topics = self.app.host.topics
        if self.app.rebalancing:
            changelogs = {tp for tp in active_partitions or () if tp.topic == topics.state}
            return await super()._getmany(changelogs, 0.1) if changelogs else await asyncio.sleep(0.05, {})
        if not self.is_serving:
            await self._serve_assignment()
            return {}
        if self.in_flight or not self.app.host.has_room:
            # aiokafka goes on fetching ahead meanwhile. Faust's queue stays short, and so drops nothing.
            self.processed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.processed.wait(), 0.05)
            return {}

        inputs = self._inputs()
        self._report_drained(tp for tp in inputs if tp.topic == topics.events)
        fetched = await super()._getmany(inputs, TICK_S)
        if not self.is_serving:
            return {}
        self.in_flight = len(fetched)
        for tp in fetched:
            self._read_offset.pop(tp, None)  # or Faust would drop a fetch from before an offset that it has seen
        return {tp: [self._as_one(records)] for tp, records in fetched.items()}

    @staticmethod
    def _as_one(records: list[Any]) -> Any:
        record = copy.copy(records[-1])
        record.key, record.value, record.headers = None, records, ()
        return record

    def _inputs(self) -> set[TP]:
        return {tp for tp in self.assignment() if tp.topic != self.app.host.topics.state}

    async def _serve_assignment(self) -> None:
        """After recovery: memory is rebuilt from the table, and reading resumes at the committed offsets."""
        app, rebalance = self.app, self.app.rebalancing_count
        found = self.topic_partitions(app.host.topics.events)
        if found not in (None, app.host.partition_count):
            return app.fail(partition_count_changed(app.host.partition_count, found or 0))
        try:
            # Faust's own seek leaves a partition where it is if nothing was ever committed for it.
            inputs = self._inputs()
            await self._thread.seek_to_beginning(*(TopicPartition(*tp) for tp in inputs))
            await self.seek_to_committed()
        except (IllegalStateError, AssertionError):
            if rebalance == app.rebalancing_count:
                raise
        if rebalance != app.rebalancing_count:
            return None
        partitions = sorted({tp.partition for tp in inputs})
        try:
            app.host.own(app.store.load(partitions))
        except RumorwatchError as error:
            return app.fail(error)
        self._serving, self.in_flight = rebalance, 0
        return log.info("ready: serving partitions %s", ", ".join(map(str, partitions)))

    def _report_drained(self, partitions: Iterable[TP]) -> None:
        """Called while all that was fetched is processed. Only a broker's answer can say there is no more."""
        assignment = self._thread._ensure_consumer()._subscription.subscription.assignment
        for tp in partitions:
            if state := assignment.state_value(tp):
                answered_ms, end, position = state.timestamp, state.highwater, state._position
                if None not in (answered_ms, end, position) and position >= end:
                    self.app.host.drained(tp.partition, answered_ms * 1000)

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Faust calls this every tick, and once more before it gives partitions up. Never twice at once."""
        app = self.app
        is_handing_over = not start_new_transaction
        if app.failure.done() or self._serving < 0 or not (self.is_serving or is_handing_over):
            return False
        try:
            offsets = await app.host.checkpoint(app.store)
            if is_handing_over:
                # A second one records that the scores went out, so the next owner need not repeat them.
                offsets |= await app.host.checkpoint(app.store)
                self._serving = -1
                app.host.own({})
        except Exception as error:
            app.fail(error)
            return False
        return bool(offsets) and await self._commit({TP(*tp): offset for tp, offset in offsets.items()})

    async def verify_all_partitions_active(self) -> None:
        """Faust's check only logs, but it crashes the worker if it meets a partition in the middle of a seek."""

    async def commit_and_end_transactions(self) -> None:
        # Faust would let a checkpoint that is already under way stand in for the last one.
        while await self.maybe_wait_for_commit_to_finish():
            pass
        await super().commit_and_end_transactions()


class _Transport(driver.Transport):
    Consumer = BatchConsumer


class WorkerApp(faust.App):
    logger = logging.getLogger("faust.app")

    def __init__(self, broker: str, host: Host) -> None:
        super().__init__(
            host.topics.group,
            broker=[f"kafka://{address}" for address in broker.split(",")],
            store="memory://",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_recovery_delay=0,
            stream_buffer_maxsize=4096,
            broker_commit_interval=TICK_S,
            broker_session_timeout=10,
            broker_heartbeat_interval=1,
            broker_rebalance_timeout=30,
            broker_request_timeout=40,
            consumer_metadata_max_age_ms=10_000,
            loop=asyncio.get_running_loop(),
        )
        self.host = host
        self.failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        raw: dict[str, Any] = {"key_serializer": "raw", "value_serializer": "raw"}
        changelog = self.topic(host.topics.state, acks=False, allow_empty=True, **raw)
        self.store = TableStore(self.Table("state", key_type=bytes, value_type=bytes, changelog_topic=changelog))
        self.agent(self.topic(host.topics.events, host.topics.forward, acks=False, **raw))(self._score_cascades)

    async def _score_cascades(self, stream: Any) -> None:
        consumer: Any = self.consumer
        async for event in stream.events():
            message, rebalance = event.message, self.rebalancing_count
            for number, piece in enumerate(self.host.pieces(message.topic, message.value)):
                if number:
                    # A checkpoint takes many turns of the loop, and must not wait for a piece at each.
                    await asyncio.sleep(0.001)
                    await consumer.maybe_wait_for_commit_to_finish()
                if not consumer.is_serving or rebalance != self.rebalancing_count or self.failure.done():
                    break
                try:
                    self.host.take(message.topic, message.partition, piece)
                except Exception as error:
                    self.fail(error)  # Faust would skip the fetch and go on
            if rebalance == self.rebalancing_count:  # or the count starts again from nothing
                consumer.in_flight -= 1
            if not consumer.in_flight:
                consumer.processed.set()

    def fail(self, error: BaseException) -> None:
        """Stops the worker with nothing more committed."""
        if not self.failure.done():
            self.failure.set_result(error)

    async def run_until(self, stop: asyncio.Event) -> BaseException | None:
        """Returns what made the worker stop, unless it was `stop`."""
        starting = asyncio.ensure_future(self.start())
        while not (stop.is_set() or self.failure.done()):
            if error := self.crash_reason or (starting.done() and starting.exception()):
                self.fail(error)
            await asyncio.sleep(0.1)
        await asyncio.wait([asyncio.ensure_future(self.stop())], timeout=15)
        return self.failure.result() if self.failure.done() else None

    def _new_transport(self) -> Any:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """The table is in memory, so the worker needs no folder."""
