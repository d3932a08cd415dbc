"""Replays history through Kafka and the workers, as a run of its own, and collects its scores."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import chain, repeat

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Score
from rumorwatch.features.hashing import positions
from rumorwatch.progress import Progress
from rumorwatch.replay.timeline import paced
from rumorwatch.sources.history import EventLines
from rumorwatch.stream import wire
from rumorwatch.stream.clients.batch_producer import BatchProducer, open_producer
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.topics import Topics
from rumorwatch.windows import END_OF_TIME, START_OF_TIME

log = logging.getLogger("rumorwatch")


class KafkaReplay:
    def __init__(self, broker: Broker, topics: Topics, counts: dict[str, int], model_id: str, timeout_s: float) -> None:
        self._broker, self._topics, self._counts = broker, topics, counts
        self._model_id, self._timeout_s = model_id, timeout_s
        self._run = secrets.token_hex(6)
        self._partitions = range(counts[topics.events])
        self._scores: list[Score] = []
        self._confirmed: dict[int, int] = {}
        self._heard_at = time.monotonic()

    def run(self, events: Iterable[EventLines], names: dict[int, str], speed: float | None) -> list[Score]:
        """`names` are the cascades' ids by their keys."""
        self._cascades = np.array(sorted(names), np.uint64)
        ids = list(map(names.__getitem__, self._cascades.tolist()))
        # The last of each is for cascades with no root, which are never scored.
        self._keys = np.array([*map(str.encode, ids), None], object)
        self._homes = np.append(wire.cascade_partitions(ids, len(self._partitions)), 0)
        try:
            return asyncio.run(self._replay(events, speed))
        except KafkaError as error:
            raise RumorwatchError(f"Kafka at {self._broker}: {error}") from None

    async def _replay(self, events: Iterable[EventLines], speed: float | None) -> list[Score]:
        consumer = AIOKafkaConsumer(**self._broker.settings, fetch_max_wait_ms=100)
        try:
            async with open_producer(self._broker) as sender:
                await self._watched(self._converse(sender, consumer, events, speed))
        finally:
            await asyncio.wait([asyncio.ensure_future(consumer.stop())], timeout=2)
        return self._scores

    async def _watched(self, work: Awaitable[None]) -> None:
        """Gives up when nothing of this run has come back for the timeout, whatever the work waits for."""
        task = asyncio.ensure_future(work)
        while not (await asyncio.wait([task], timeout=0.2))[0]:
            if time.monotonic() - self._heard_at > self._timeout_s:
                task.cancel()
                raise RumorwatchError(
                    f"the workers on {self._topics.events} have not answered for {self._timeout_s:g} seconds; "
                    "see their logs, or raise --timeout if they have a backlog"
                )
        task.result()

    async def _converse(
        self, sender: BatchProducer, consumer: AIOKafkaConsumer, events: Iterable[EventLines], speed: float | None
    ) -> None:
        scores, receipts = (
            [TopicPartition(topic, number) for number in range(self._counts[topic])]
            for topic in (self._topics.scores, self._topics.receipts)
        )
        await consumer.start()
        consumer.assign(scores + receipts)
        for partition, end in (await consumer.end_offsets(scores + receipts)).items():
            consumer.seek(partition, end)

        async def listen_until(is_done: Callable[[], bool]) -> None:
            while not is_done():
                self._hear(await consumer.getmany(timeout_ms=100))

        # Every partition's worker names its model before any event is sent.
        await self._send(sender, None, START_OF_TIME)
        await listen_until(lambda: len(self._confirmed) == len(self._partitions))

        log.info("replaying as run %s on %s", self._run, self._topics.events)
        progress = Progress("replaying, in events")
        for some, watermark, pause_s in paced(((some, some.times) for some in events), speed):
            await self._send(sender, some, watermark)
            progress.advance(len(some))
            self._hear(await consumer.getmany())
            await asyncio.sleep(pause_s)
        await self._send(sender, None, END_OF_TIME)
        await listen_until(lambda: min(self._confirmed.values()) == END_OF_TIME)

        # The last receipts were written after the last scores.
        for partition, end in (await consumer.end_offsets(scores)).items():
            while await consumer.position(partition) < end:
                self._hear(await consumer.getmany(timeout_ms=100))

    async def _send(self, sender: BatchProducer, events: EventLines | None, watermark: int) -> None:
        headers = [(wire.RUN_HEADER, self._run.encode())]
        marker = wire.Record(
            None, msgspec.json.encode(wire.ReplayWatermark(watermark)), [*headers, (wire.WATERMARK_HEADER, b"")]
        )
        records: list[Iterable[wire.Sendable]] = [[marker] for _ in self._partitions]
        if events:
            cascades = positions(self._cascades, events.cascades)
            for number in self._partitions:
                own = np.flatnonzero(self._homes[cascades] == number)
                keys, values = self._keys[cascades[own]].tolist(), events.json.take(own).split()
                records[number] = chain(zip(keys, values, repeat(headers)), [marker])
        await sender.send({(self._topics.events, number): own for number, own in enumerate(records)})

    def _hear(self, fetched: dict[TopicPartition, list[wire.Record]]) -> None:
        for partition, records in fetched.items():
            decode = _decode_score if partition.topic == self._topics.scores else _decode_receipt
            for record in records:
                with suppress(msgspec.DecodeError, TypeError):  # someone else's record
                    message = decode(record.value or b"")
                    if message.run == self._run:
                        self._take(message)

    def _take(self, message: Score | wire.ReplayAck) -> None:
        self._heard_at = time.monotonic()
        if message.model != self._model_id:
            raise RumorwatchError(
                f"a worker on {self._topics.events} scores with another model, {message.model}, not "
                f"{self._model_id}; give replay the workers' model, or restart them with this one"
            )
        if isinstance(message, Score):
            self._scores.append(msgspec.structs.replace(message, run=None))
        else:
            self._confirmed[message.partition] = message.watermark


_decode_score = msgspec.json.Decoder(Score).decode
_decode_receipt = msgspec.json.Decoder(wire.ReplayAck).decode
