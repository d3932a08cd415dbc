"""Reads chosen partitions outside any consumer group, as replays, queries, the console and `follow_scores` do."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.clients.broker import Broker

ANSWER_WITHIN_S = 15

Offsets = Mapping[TopicPartition, int]


def partitions_of(topics: Iterable[str], counts: Mapping[str, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for topic in topics for number in range(counts[topic])]


@asynccontextmanager
async def open_consumer(
    broker: Broker, partitions: list[TopicPartition], **settings: Any
) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer at the start of these partitions. `settings` are aiokafka's, and replace the defaults here."""
    defaults = {"client_id": "rumorwatch", "auto_offset_reset": "earliest", "fetch_max_wait_ms": 100}
    consumer = AIOKafkaConsumer(**broker.settings | defaults | settings)
    try:
        async with asyncio.timeout(ANSWER_WITHIN_S):
            await consumer.start()
        consumer.assign(partitions)
        yield consumer
    finally:
        await stop_client(consumer)


async def stop_client(client: Any) -> None:
    """Gives a consumer or producer two seconds to stop. With the broker gone, it could wait for ever."""
    await asyncio.wait([asyncio.ensure_future(client.stop())], timeout=2)


@contextmanager
def explaining_errors(broker: Broker) -> Iterator[None]:
    """Turns aiokafka's errors and timeouts into ones that name the broker."""
    try:
        yield
    except TimeoutError:
        raise RumorwatchError(f"Kafka at {broker} does not answer") from None
    except KafkaError as error:
        raise RumorwatchError(f"Kafka at {broker}: {error}") from None


def seek_each(consumer: AIOKafkaConsumer, offsets: Offsets) -> None:
    for partition, offset in offsets.items():
        consumer.seek(partition, offset)


async def has_reached(consumer: AIOKafkaConsumer, offsets: Offsets) -> bool:
    """Whether the consumer has handed over every record before these offsets."""
    return all([await consumer.position(partition) >= offset for partition, offset in offsets.items()])
