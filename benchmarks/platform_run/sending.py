"""Sends the traffic: its past as fast as possible, and then each event when its time comes."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import compress

import msgspec
import numpy as np
from aiokafka import AIOKafkaProducer

from harness import PARTITIONS
from rumorwatch.stream.wire import owning_partitions
from speed import producing

BATCH_BYTES = 65_536
LINGER_S = 0.1
REQUEST_TIMEOUT_MS = 300_000


class Sender:
    """Sends from a thread of its own until the block ends. `sample` has the JSON of the sampled cascades' events."""

    def __init__(self, cluster, traffic):
        self._cluster, self._traffic = cluster, traffic
        self._sent, self.is_live, self.sample = 0, False, []
        self._must_stop, self._thread = threading.Event(), ThreadPoolExecutor(1)

    def __enter__(self):
        self._job = self._thread.submit(asyncio.run, self._run())
        return self

    def __exit__(self, *_):
        self._must_stop.set()
        self._thread.shutdown()

    def sent(self):
        """The number of events that the broker has taken. It raises if the sending has ended."""
        if self._job.done():
            raise RuntimeError("the traffic has ended before the benchmark") from self._job.exception()
        return self._sent

    async def _run(self):
        async with AIOKafkaProducer(
            bootstrap_servers=self._cluster.broker,
            compression_type="lz4",
            max_batch_size=BATCH_BYTES,
            enable_idempotence=True,
            request_timeout_ms=REQUEST_TIMEOUT_MS,
        ) as producer:
            for chunk in self._traffic.chunks():
                await self._send(producer, chunk)
                if self._must_stop.is_set():
                    return

    async def _send(self, producer, chunk):
        values = list(map(msgspec.json.Encoder().encode, chunk.events))
        records = [(event.cascade.encode(), value) for event, value in zip(chunk.events, values, strict=True)]
        owners, done = owning_partitions(chunk.events, PARTITIONS), 0
        self.sample += compress(values, chunk.is_sampled.tolist())
        while done < len(records) and not self._must_stop.is_set():
            due = max(done, int(np.searchsorted(chunk.times_us, time.time() * 1e6)))
            masks = ((owners[done:due] == number).tolist() for number in range(PARTITIONS))
            partitions = [compress(records[done:due], mask) for mask in masks]
            await producing.send(producer, self._cluster.topics.events, partitions)
            self._sent, done = self._sent + due - done, due
            if done < len(records):
                self.is_live = True
                await asyncio.sleep(LINGER_S)
