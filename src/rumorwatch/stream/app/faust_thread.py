"""The thread in which Faust keeps its aiokafka consumer, so that heartbeats go on while the agents work."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode.utils.futures import maybe_async

from rumorwatch.stream.app.raw_fetcher import Partition, RawFetcher
from rumorwatch.stream.fetch import Fetch

SESSION_S = 10


class FetchingThread(driver.AIOKafkaConsumerThread):
    """Faust's consumer thread. Its consumer is the member of the group, and a RawFetcher reads the records."""

    logger = logging.getLogger("faust.consumer")

    async def on_start(self) -> None:
        self._consumer = AIOKafkaConsumer(
            **self.app.broker.settings,  # type: ignore[attr-defined]
            client_id="rumorwatch",
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            isolation_level="read_committed",
            session_timeout_ms=SESSION_S * 1000,
            heartbeat_interval_ms=1000,
            rebalance_timeout_ms=30_000,
            max_poll_interval_ms=3_600_000,
            metadata_max_age_ms=10_000,
        )
        self._fetcher = RawFetcher(self._consumer)
        await self._consumer.start()
        await self._consumer._fetcher.close()

    async def call_thread(self, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Runs a call in this thread. Faust's version outlives a cancelled caller, and can keep a worker running."""

        async def call() -> Any:
            return await maybe_async(fun(*args, **kwargs))

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), self.thread_loop))

    def keep_membership(self) -> None:
        """Tells the consumer that the worker is not stuck, and raises any lasting error from the group."""
        consumer = self._ensure_consumer()
        with consumer._subscription.fetch_context():
            consumer._coordinator.check_errors()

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

    async def start_at(self, offsets: Mapping[TP, int]) -> None:
        """Sets where `fetch` reads these partitions from."""
        await self.call_thread(self._fetcher.seek, offsets)

    async def fetch(self, partitions: set[TP], timeout_s: float) -> list[Fetch]:
        """Returns at most one Fetch for each partition. Each partition needs a `start_at` first."""
        self.keep_membership()
        fetches: list[Fetch] = await self.call_thread(self._fetcher.fetch, partitions, timeout_s)
        return fetches

    async def end_offsets(self, partitions: Collection[TP]) -> dict[TP, int]:
        """Where the committed records of these partitions end."""
        return await self._request_for(self._ensure_consumer().end_offsets, partitions)

    async def resume(self, inputs: set[TP], remembered: Mapping[Partition, int]) -> dict[Partition, int]:
        """Starts each input at its committed offset, else at the remembered one, else at its oldest record.

        Returns those offsets. Kafka forgets the committed ones of a group that has had no member for a week.
        """
        consumer = self._ensure_consumer()
        oldest = await self._request_for(consumer.beginning_offsets, inputs)
        committed = await self._request_for(consumer._coordinator.fetch_committed_offsets, inputs)
        offsets = {tp: committed[tp].offset if tp in committed else remembered.get(tp, oldest[tp]) for tp in inputs}
        await self.start_at(offsets)
        return {(topic, number): offset for (topic, number), offset in offsets.items()}

    def progress(self, partitions: Iterable[TP]) -> dict[Partition, tuple[int, int]]:
        return self._fetcher.progress(partitions)

    async def _request_for(self, request: Any, partitions: Collection[TP]) -> dict[TP, Any]:
        answers = await self.call_thread(request, [TopicPartition(*tp) for tp in partitions]) if partitions else {}
        return {TP(*tp): answer for tp, answer in answers.items()}


class FetchingTransport(driver.Transport):
    """Faust's aiokafka transport, with a FetchingThread."""

    class Consumer(driver.Consumer):
        logger = logging.getLogger("faust.consumer")

        def _new_consumer_thread(self) -> FetchingThread:
            return FetchingThread(self, loop=self.loop, beacon=self.beacon)
