"""Sends Kafka's fetch requests over an aiokafka consumer's connections, and parses each answer as a whole.

The consumer's own fetcher makes an object for each record, and silently skips records that Kafka has deleted.
"""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, OffsetOutOfRangeError, TopicAuthorizationFailedError, for_code
from aiokafka.protocol.fetch import FetchRequest

from rumorwatch.stream.fetch import Fetch, read_fetch, starts_whole_batch

log = logging.getLogger("rumorwatch")

Partition = tuple[str, int]

MAX_WAIT_MS, RETRY_AFTER_S = 100, 0.1
PARTITION_BYTES, RESPONSE_BYTES, SOCKET_BYTES = 1 << 20, 50 << 20, 1 << 23
_READ_COMMITTED = 1


class RawFetcher:
    """Reads the committed records of any partitions, one request ahead of its caller.

    Only `progress` may be called from outside the consumer's event loop.
    """

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer, self._client = consumer, consumer._client
        self._positions: dict[Partition, int] = {}
        self._ready: dict[Partition, Fetch] = {}
        # When the broker last answered, in Unix milliseconds, and the partition's end offset at that time.
        self._answers: dict[Partition, tuple[int, int]] = {}
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._reported: set[tuple[Partition, type]] = set()

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        """Sets where these partitions are read from. Other partitions keep their positions."""
        self._ready.clear()
        for partition, offset in offsets.items():
            self._answers.pop(partition, None)
            self._positions[partition] = offset

    async def fetch(self, partitions: set[Partition], timeout_s: float) -> list[Fetch]:
        """Returns at most one Fetch for each partition. Each partition needs a `seek` first."""
        deadline = time.monotonic() + timeout_s
        while partitions.isdisjoint(self._ready) and (left_s := deadline - time.monotonic()) > 0:
            self._request(partitions)
            if self._requests:
                await asyncio.wait(self._requests.values(), timeout=left_s, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(left_s)
        fetches = [self._ready.pop(partition) for partition in partitions & self._ready.keys()]
        self._positions.update({(fetch.topic, fetch.partition): fetch.next_offset for fetch in fetches})
        self._request(partitions)
        return fetches

    def progress(self, partitions: Iterable[Partition]) -> dict[Partition, tuple[int, int]]:
        """For each partition, when the broker last answered, in Unix milliseconds, and the lag at that time."""
        answers = {partition: answer for partition in partitions if (answer := self._answers.get(partition))}
        return {key: (at_ms, max(0, end - self._positions[key])) for key, (at_ms, end) in answers.items()}

    def _request(self, partitions: set[Partition]) -> None:
        """Sends a request to each leader that has none open. Raises what an earlier request has raised."""
        for node in [node for node, request in self._requests.items() if request.done()]:
            self._requests.pop(node).result()
        by_leader: defaultdict[int | None, dict[Partition, int]] = defaultdict(dict)
        # Only the first partition of a request gets a batch that is over the size limit, so the order must vary.
        for partition in random.sample(list(partitions), len(partitions)):
            leader = self._client.cluster.leader_for_partition(TopicPartition(*partition))
            by_leader[leader][partition] = self._positions[partition]
        for leader, offsets in by_leader.items():
            if leader is None or leader < 0:
                self._client.force_metadata_update()
            elif leader not in self._requests:
                self._requests[leader] = asyncio.create_task(self._ask(leader, offsets))

    async def _ask(self, node: int, offsets: dict[Partition, int]) -> None:
        topics = defaultdict(list)
        for (topic, number), offset in offsets.items():
            topics[topic].append((number, offset, PARTITION_BYTES))
        request = FetchRequest(MAX_WAIT_MS, 1, RESPONSE_BYTES, _READ_COMMITTED, list(topics.items()))
        try:
            if connection := await self._client._get_conn(node):
                connection._reader._limit = SOCKET_BYTES  # or the socket is paused and resumed many times in a fetch
            response = await self._client.send(node, request)
        except KafkaError as error:
            log.debug("a fetch from broker %d failed: %s", node, error)
            return await self._back_off()
        at_ms, troubles = int(time.time() * 1000), {}
        for topic, parts in response.topics:
            for number, code, end, *others, data in parts:
                partition, offset = (topic, number), offsets[topic, number]
                if code:
                    troubles[partition] = for_code(code)
                elif self._positions[partition] == offset:  # there was no seek meanwhile
                    if data and starts_whole_batch(data):
                        aborted = others[-2 if response.API_VERSION >= 11 else -1]
                        self._ready[partition] = read_fetch(topic, number, data, offset, aborted or ())
                    self._answers[partition] = at_ms, end
        for partition, trouble in troubles.items():
            if trouble is TopicAuthorizationFailedError:
                raise TopicAuthorizationFailedError(partition[0])
            if trouble is OffsetOutOfRangeError:
                with suppress(KafkaError):  # the next request meets the same trouble
                    await self._go_to_oldest(partition, offsets[partition])
            elif not trouble.retriable and (partition, trouble) not in self._reported:
                self._reported.add((partition, trouble))
                log.warning("%s, partition %d, cannot be read for now: %s", *partition, trouble.__name__)
        if troubles:
            await self._back_off()

    async def _go_to_oldest(self, partition: Partition, missing: int) -> None:
        """Moves on by way of a Fetch without records, so that the new position is committed like any other."""
        (oldest,) = (await self._consumer.beginning_offsets([TopicPartition(*partition)])).values()
        if self._positions[partition] == missing:
            if missing > oldest:
                log.warning(
                    "%s, partition %d, ends before offset %d, so it is read from its start", *partition, missing
                )
            self._ready[partition] = replace(read_fetch(*partition, b"", oldest), deleted=max(0, oldest - missing))

    async def _back_off(self) -> None:
        self._client.force_metadata_update()
        await asyncio.sleep(RETRY_AFTER_S)
