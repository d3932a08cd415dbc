"""The thread in which Faust keeps its aiokafka consumer, so that heartbeats go on while the agent works."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, conn
from aiokafka.consumer import fetcher
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode.utils.futures import maybe_async

from rumorwatch.stream.fetch import Fetch, read_fetch, starts_whole_batch

SESSION_S = 10


class _Bytes:
    """Stands in for aiokafka's MemoryRecords, and keeps a fetch's bytes unparsed."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def has_next(self) -> bool:
        return starts_whole_batch(self.data)

    def size_in_bytes(self) -> int:
        return 0  # or aiokafka would skip a batch that was cut off


class _OneFetch:
    """Stands in for aiokafka's PartitionRecords, and gives one Fetch in place of all its records."""

    def __init__(self, tp: TP, records: _Bytes, aborted: Any, offset: int, *_: Any) -> None:
        self._tp, self._data, self._aborted, self.next_fetch_offset = tp, records.data, aborted or (), offset

    def __iter__(self) -> Iterator[Fetch]:
        fetch = read_fetch(*self._tp, self._data, self.next_fetch_offset, self._aborted)
        self.next_fetch_offset = fetch.next_offset
        yield fetch


class FetchingThread(driver.AIOKafkaConsumerThread):
    """Faust's consumer thread, with a consumer that returns one Fetch for each partition."""

    logger = logging.getLogger("faust.consumer")

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        # These patches apply to the whole process, which has no other consumer.
        fetcher.MemoryRecords, fetcher.PartitionRecords = _Bytes, _OneFetch
        conn.READER_LIMIT = 1 << 23  # or a socket is paused and resumed many times in each fetch
        self._assignor = self.app.assignor
        return AIOKafkaConsumer(
            **self.app.broker.settings,  # type: ignore[attr-defined]
            client_id="rumorwatch",
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self._assignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            session_timeout_ms=SESSION_S * 1000,
            heartbeat_interval_ms=1000,
            rebalance_timeout_ms=30_000,
            max_poll_interval_ms=3_600_000,
            metadata_max_age_ms=10_000,
        )

    async def call_thread(self, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Runs a call in this thread. Faust's version outlives a cancelled caller, and can keep a worker running."""

        async def call() -> Any:
            return await maybe_async(fun(*args, **kwargs))

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), self.thread_loop))

    async def on_thread_stop(self) -> None:
        try:
            await super().on_thread_stop()
        except asyncio.CancelledError:  # aiokafka leaks this when it cancels a fetch between two attempts
            await self._ensure_consumer()._client.close()

    def rejoin(self) -> None:
        if self._consumer:
            self.thread_loop.call_soon_threadsafe(self._consumer._coordinator.request_rejoin)

    async def leave(self) -> None:
        """Leaves the group now, so that the other workers need not wait for this one's session to end."""
        if self._consumer and self._consumer._coordinator:
            await self.call_thread(self._consumer._coordinator.close)

    async def partition_counts(self, topics: Iterable[str]) -> dict[str, int]:
        """Asks the broker for the counts, since only the group's leader is sure to have them up to date."""
        cluster = await self.call_thread(self._ensure_consumer()._client.fetch_all_metadata)
        return {topic: len(cluster.partitions_for_topic(topic) or ()) for topic in topics}

    async def fetch(self, partitions: set[TP], timeout_s: float) -> list[Fetch]:
        if not partitions:  # to aiokafka, an empty set means all partitions
            return await asyncio.sleep(timeout_s, [])
        fetched = await self.getmany(partitions, timeout_s)
        return [fetch for (fetch,) in fetched.values()]

    async def read_all(self, partitions: set[TP]) -> AsyncIterator[Fetch]:
        """Reads these partitions from their start to their present end. It raises if they are revoked meanwhile."""
        consumer = self._ensure_consumer()
        assignment = consumer._subscription.subscription.assignment
        starts = await self._request_for(consumer.beginning_offsets, partitions)
        ends = await self._request_for(consumer.end_offsets, partitions)
        await self.call_thread(self._seek_each, starts)
        while unread := {tp for tp in partitions if starts[tp] < ends[tp]}:
            assert assignment.active
            for fetch in await self.fetch(unread, 0.1):
                starts[fetch.topic, fetch.partition] = fetch.next_offset
                yield fetch

    async def resume(self, inputs: set[TP]) -> dict[TP, int]:
        """Reads only these partitions from now on, starting at their committed offsets.

        Returns the number of unread records that Kafka has already deleted, for each partition that lost some.
        """
        consumer = self._ensure_consumer()
        starts = await self._request_for(consumer.beginning_offsets, inputs)
        committed = await self._request_for(consumer._coordinator.fetch_committed_offsets, inputs)
        offsets = {tp: committed[tp].offset if tp in committed else start for tp, start in starts.items()}
        await self.call_thread(self._seek_each, {tp: max(offsets[tp], start) for tp, start in starts.items()})
        return {TP(*tp): start - offsets[tp] for tp, start in starts.items() if start > offsets[tp]}

    def progress(self, partitions: Iterable[TP]) -> dict[TP, tuple[int, int]]:
        """For each partition, when the broker last answered, in Unix milliseconds, and the lag at that time."""
        assignment, found = self._ensure_consumer()._subscription.subscription.assignment, {}
        for tp in partitions:
            if state := assignment.state_value(tp):
                answered_ms, end, position = state.timestamp, state.highwater, state._position
                if None not in (answered_ms, end, position):
                    found[tp] = answered_ms, max(0, end - position)
        return found

    async def _request_for(self, request: Any, partitions: set[TP]) -> dict[Any, Any]:
        return await self.call_thread(request, [TopicPartition(*tp) for tp in partitions]) if partitions else {}

    async def _seek_each(self, offsets: dict[TopicPartition, int]) -> None:
        consumer = self._ensure_consumer()
        consumer.pause(*(consumer.assignment() - offsets.keys()))
        consumer.resume(*offsets)
        for tp, offset in offsets.items():
            consumer.seek(tp, offset)
