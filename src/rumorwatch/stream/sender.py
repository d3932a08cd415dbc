"""Writes records to Kafka in whole batches, which costs a fraction of sending them one by one."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer

from rumorwatch.stream.wire import Record

BATCH_BYTES = 900_000


class Sender:
    def __init__(self, producer: AIOKafkaProducer) -> None:
        self._producer = producer

    async def send(self, records: Mapping[tuple[str, int], Iterable[Record]]) -> None:
        """Returns once the broker has them all, in order within each topic and partition."""
        await asyncio.gather(*(self._send(*place, some) for place, some in records.items()))

    async def _send(self, topic: str, partition: int, records: Iterable[Record]) -> None:
        batch = self._producer.create_batch()
        for key, value, headers in records:
            while batch.append(key=key, value=value, timestamp=None, headers=headers or []) is None:
                await (await self._producer.send_batch(batch, topic, partition=partition))
                batch = self._producer.create_batch()
        if batch.record_count():
            await (await self._producer.send_batch(batch, topic, partition=partition))


@asynccontextmanager
async def open_sender(broker: str, compression: str | None = None) -> AsyncIterator[Sender]:
    producer = AIOKafkaProducer(
        bootstrap_servers=broker.split(","),
        enable_idempotence=True,
        max_batch_size=BATCH_BYTES,
        compression_type=compression,
    )
    try:
        await producer.start()
        yield Sender(producer)
    finally:
        # Stopping waits for pending batches, which is for ever if the broker is gone.
        await asyncio.wait([asyncio.ensure_future(producer.stop())], timeout=2)
