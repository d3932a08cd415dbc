"""Writes records to Kafka in whole batches, which costs a fraction of sending them one by one."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer

from rumorwatch.stream.broker import Broker
from rumorwatch.stream.wire import Sendable

BATCH_BYTES = 900_000

Placed = Mapping[tuple[str, int], Iterable[Sendable]]
"""Records by their topic and partition."""


class Sender:
    def __init__(self, broker: Broker | str, compression: str | None = None, transactional_id: str | None = None):
        self._producer = AIOKafkaProducer(
            **Broker.of(broker).settings,
            client_id="rumorwatch",
            enable_idempotence=True,
            max_batch_size=BATCH_BYTES,
            compression_type=compression,
            transactional_id=transactional_id,
        )

    async def start(self) -> None:
        await self._producer.start()

    async def stop(self) -> None:
        # Stopping waits for pending batches, which is for ever if the broker is gone.
        await asyncio.wait([asyncio.ensure_future(self._producer.stop())], timeout=2)

    async def send(self, records: Placed) -> None:
        """Returns once the broker has them all, in order within each topic and partition."""
        await asyncio.gather(*(self._send(*place, some) for place, some in records.items()))

    async def _send(self, topic: str, partition: int, records: Iterable[Sendable]) -> None:
        for batch in self._batches(records):
            await (await self._producer.send_batch(batch, topic, partition=partition))

    def _batches(self, records: Iterable[Sendable]) -> Iterator[Any]:
        # Filled past aiokafka's Python wrapper, which takes five times as long as the builder that it wraps.
        batch, count, now_ms = self._producer.create_batch(), 0, time.time_ns() // 1_000_000
        append = batch._builder.append
        for key, value, headers in records:
            while append(count, now_ms, key, value, headers or []) is None:
                batch._relative_offset = count
                yield batch
                batch, count = self._producer.create_batch(), 0
                append = batch._builder.append
            count += 1
        if count:
            batch._relative_offset = count
            yield batch


class FencedSender(Sender):
    """Sends in transactions. Once another has started with the same id, the broker takes no more from this one."""

    async def send(self, records: Placed) -> None:
        # A failed one is left open: its sender is never used again, and the next one's start aborts it.
        await self._producer.begin_transaction()
        await super().send(records)
        await self._producer.commit_transaction()


@asynccontextmanager
async def open_sender(broker: Broker | str, compression: str | None = None) -> AsyncIterator[Sender]:
    sender = Sender(broker, compression)
    try:
        await sender.start()
        yield sender
    finally:
        await sender.stop()
