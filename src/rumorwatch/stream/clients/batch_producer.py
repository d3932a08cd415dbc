"""Writes records to Kafka in whole batches, which costs a fraction of sending them one by one."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import MessageSizeTooLargeError, RecordListTooLargeError
from aiokafka.producer.message_accumulator import BatchBuilder

from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.clients.consumer import stop_client
from rumorwatch.stream.wire import Sendable

BATCH_BYTES = 900_000

Placed = Mapping[tuple[str, int], Iterable[Sendable]]
"""Records by their topic and partition."""


class BatchProducer:
    """An idempotent producer for records whose partitions are already chosen."""

    def __init__(self, broker: Broker | str, compression: str | None = None, transactional_id: str | None = None):
        self._producer = AIOKafkaProducer(
            **Broker.of(broker).settings,
            client_id="rumorwatch",
            enable_idempotence=True,
            compression_type=compression,
            transactional_id=transactional_id,
        )
        self._batch_bytes: dict[str, int] = {}

    async def start(self) -> None:
        await self._producer.start()

    async def stop(self) -> None:
        await stop_client(self._producer)

    async def send(self, records: Placed) -> dict[tuple[str, int], int]:
        """Returns each partition's last offset once the broker has them all, in order within each partition."""
        offsets = await asyncio.gather(*(self._send(*place, some) for place, some in records.items()))
        return dict(zip(records, offsets, strict=True))

    async def _send(self, topic: str, partition: int, records: Iterable[Sendable]) -> int:
        """Sends to one partition, and halves the batches until the topic accepts them.

        It does not ask for the topic's size limit, since a user who may write need not be allowed to read that.
        """
        waiting, last_offset = list(records), -1
        while waiting:
            batch = self._first_batch(waiting, self._batch_bytes.get(topic, BATCH_BYTES))
            count, size = batch.record_count(), batch.size()
            try:
                written = await (await self._producer.send_batch(batch, topic, partition=partition))
                last_offset = written.offset + count - 1
                del waiting[:count]
            except MessageSizeTooLargeError, RecordListTooLargeError:
                # aiokafka has numbered the refused records, and the broker would take the gap for a loss.
                self._producer._txn_manager.increment_sequence_number(TopicPartition(topic, partition), -count)
                if count == 1:
                    cause = f"{topic} refuses a record of {size:,} bytes, so raise its max.message.bytes"
                    raise MessageSizeTooLargeError(cause) from None
                self._batch_bytes[topic] = size // 2
        return last_offset

    def _first_batch(self, records: list[Sendable], max_bytes: int) -> BatchBuilder:
        """Builds a batch from as many of the first records as fit, and at least one."""
        self._producer._message_accumulator._batch_size = max_bytes
        # This bypasses aiokafka's Python wrapper, which takes five times as long as the builder that it wraps.
        batch, count, now_ms = self._producer.create_batch(), 0, time.time_ns() // 1_000_000
        append = batch._builder.append
        for key, value, headers in records:
            if append(count, now_ms, key, value, headers or []) is None:
                break
            count += 1
        batch._relative_offset = count
        return batch


class FencedProducer(BatchProducer):
    """Sends in transactions. The broker refuses its writes once another producer has started with the same id."""

    async def send(self, records: Placed) -> dict[tuple[str, int], int]:
        # A failed transaction is left open. This producer is never used again, and starting the next one aborts it.
        await self._producer.begin_transaction()
        offsets = await super().send(records)
        await self._producer.commit_transaction()
        return offsets


@asynccontextmanager
async def open_producer(broker: Broker | str, compression: str | None = None) -> AsyncIterator[BatchProducer]:
    producer = BatchProducer(broker, compression)
    try:
        await producer.start()
        yield producer
    finally:
        await producer.stop()
