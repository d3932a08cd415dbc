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
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Score
from rumorwatch.features.hashing import positions
from rumorwatch.progress import Progress
from rumorwatch.rejections import Rejections
from rumorwatch.replay.timeline import paced
from rumorwatch.sources.history import EventLines
from rumorwatch.stream import wire
from rumorwatch.stream.clients.background import run_blocking
from rumorwatch.stream.clients.batch_producer import BatchProducer, open_producer
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.clients.consumer import explaining_errors, has_reached, open_consumer, partitions_of, seek_each
from rumorwatch.stream.clients.score_reader import scores_of_run
from rumorwatch.stream.topics import Topics
from rumorwatch.windows import END_OF_TIME, START_OF_TIME

log = logging.getLogger("rumorwatch")

_decode_ack = msgspec.json.Decoder(wire.ReplayAck).decode


class KafkaReplay:
    """One replay. It sends events and watermarks, and the workers acknowledge each watermark after its scores."""

    def __init__(self, broker: Broker, topics: Topics, counts: dict[str, int], model_id: str, timeout_s: float) -> None:
        self._broker, self._topics = broker, topics
        self._model_id, self._timeout_s = model_id, timeout_s
        self._run = secrets.token_hex(6)
        self._partitions = range(counts[topics.events])
        self._outputs = partitions_of([topics.scores, topics.receipts], counts)
        self._scores: list[Score] = []
        self._rejections = Rejections()
        self._acknowledged: dict[int, int] = {}
        """The latest watermark that the worker of each partition has acknowledged."""
        self._heard_at = time.monotonic()

    def run(self, events: Iterable[EventLines], names: dict[int, str], speed: float | None) -> list[Score]:
        """Returns every score of the run. `names` are the cascades' ids by their keys."""
        self._cascades = np.array(sorted(names), np.uint64)
        ids = list(map(names.__getitem__, self._cascades.tolist()))
        # The last entry of both arrays serves the cascades that have no root, and so are never scored.
        self._keys = np.array([*map(str.encode, ids), None], object)
        self._owners = np.append(wire.cascade_partitions(ids, len(self._partitions)), 0)
        with explaining_errors(self._broker):
            run_blocking(self._connect_and_replay(events, speed))
        return self._scores

    async def _connect_and_replay(self, events: Iterable[EventLines], speed: float | None) -> None:
        async with open_producer(self._broker) as producer, open_consumer(self._broker, self._outputs) as consumer:
            await self._with_watchdog(self._replay(producer, consumer, events, speed))

    async def _with_watchdog(self, work: Awaitable[None]) -> None:
        """Gives up when nothing of this run has come back for the timeout, whatever the work is waiting for."""
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=0.2))[0]:
                if time.monotonic() - self._heard_at > self._timeout_s:
                    raise RumorwatchError(
                        f"the workers on {self._topics.events} have not answered for {self._timeout_s:g} seconds; "
                        "see their logs, or raise --timeout if they have a backlog"
                    )
        finally:
            task.cancel()
        task.result()

    async def _replay(
        self, producer: BatchProducer, consumer: AIOKafkaConsumer, events: Iterable[EventLines], speed: float | None
    ) -> None:
        async def read_until(is_done: Callable[[], bool]) -> None:
            while not is_done():
                self._process(await consumer.getmany(timeout_ms=100))

        seek_each(consumer, await consumer.end_offsets(self._outputs))
        # An acknowledgement names the worker's model, so every model is checked before any event is sent.
        await self._send(producer, None, START_OF_TIME)
        await read_until(lambda: len(self._acknowledged) == len(self._partitions))

        log.info("replaying as run %s on %s", self._run, self._topics.events)
        progress = Progress("replaying, in events")
        for due, watermark, pause_s in paced(((lines, lines.times) for lines in events), speed):
            await self._send(producer, due, watermark)
            progress.advance(len(due))
            self._process(await consumer.getmany())
            await asyncio.sleep(pause_s)
        await self._send(producer, None, END_OF_TIME)
        await read_until(lambda: min(self._acknowledged.values()) == END_OF_TIME)

        # The last acknowledgements were written after the last scores, so those lie before the topic's present end.
        ends = await consumer.end_offsets([output for output in self._outputs if output.topic == self._topics.scores])
        while not await has_reached(consumer, ends):
            self._process(await consumer.getmany(timeout_ms=100))

    async def _send(self, producer: BatchProducer, events: EventLines | None, watermark: int) -> None:
        """Sends each event to its owning partition, and then the watermark to every partition."""
        headers = [(wire.RUN_HEADER, self._run.encode())]
        last = wire.Record(
            None, msgspec.json.encode(wire.ReplayWatermark(watermark)), [*headers, (wire.WATERMARK_HEADER, b"")]
        )
        records: list[Iterable[wire.Sendable]] = [[last] for _ in self._partitions]
        if events:
            cascades = positions(self._cascades, events.cascades)
            for number in self._partitions:
                own = np.flatnonzero(self._owners[cascades] == number)
                keys, values = self._keys[cascades[own]].tolist(), events.json.take(own).split()
                records[number] = chain(zip(keys, values, repeat(headers)), [last])
        await producer.send({(self._topics.events, number): own for number, own in enumerate(records)})

    def _process(self, fetched: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        for partition, records in fetched.items():
            if partition.topic == self._topics.scores:
                for score in scores_of_run(records, self._run, self._rejections):
                    self._heard_from(score.model)
                    self._scores.append(msgspec.structs.replace(score, run=None))
                continue
            for record in records:
                with suppress(msgspec.DecodeError, TypeError):  # the topic has responses to queries too
                    if (ack := _decode_ack(record.value or b"")).run == self._run:
                        self._heard_from(ack.model)
                        self._acknowledged[ack.partition] = ack.watermark

    def _heard_from(self, model_id: str) -> None:
        """Notes that a worker has answered, and raises if it scores with another model."""
        self._heard_at = time.monotonic()
        if model_id != self._model_id:
            raise RumorwatchError(
                f"a worker on {self._topics.events} scores with another model, {model_id}, not "
                f"{self._model_id}; give replay the workers' model, or restart them with this one"
            )
