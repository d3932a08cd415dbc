"""Reads the scores topic as Score objects."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from time import monotonic

import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from rumorwatch.decoding import UNUSABLE, reason
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Score
from rumorwatch.rejections import Rejections
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.clients.background import BackgroundIterator, run_blocking
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.clients.consumer import (
    ANSWER_WITHIN_S,
    Offsets,
    explaining_errors,
    has_reached,
    open_consumer,
    partitions_of,
    seek_each,
)
from rumorwatch.stream.topics import Topics

_decode_score = msgspec.json.Decoder(Score).decode


class ScoreReader:
    """The live scores of one topic. Each loop over it starts at the same place, and has a connection of its own."""

    def __init__(self, broker: Broker, topics: Topics, from_start: bool, idle_timeout_s: float | None) -> None:
        if idle_timeout_s is not None and not idle_timeout_s >= 0:
            raise RumorwatchError(f"idle_timeout_s must be a number of seconds from 0 up, not {idle_timeout_s}")
        with connect(broker, topics) as admin:
            counts = admin.partition_counts()
        if topics.scores not in counts:
            raise RumorwatchError(
                f"there is no topic {topics.scores} at {broker}, or this user may not see it; "
                f"a worker with the prefix {topics.prefix} creates it"
            )
        self.rejections = Rejections()
        """Counts the records that were not scores. Each is logged and skipped."""
        self._broker, self._partitions = broker, partitions_of([topics.scores], counts)
        self._idle_timeout_s = math.inf if idle_timeout_s is None else idle_timeout_s
        self._start: Offsets = {} if from_start else run_blocking(self._present_end())

    def __iter__(self) -> Iterator[Score]:
        return BackgroundIterator(self._batches())

    def __aiter__(self) -> AsyncIterator[Score]:
        return BackgroundIterator(self._batches())

    async def _batches(self) -> AsyncGenerator[list[Score]]:
        async with self._connected() as consumer:
            seek_each(consumer, self._start)
            while scores := await self._next_scores(consumer):
                yield scores

    async def _next_scores(self, consumer: AIOKafkaConsumer) -> list[Score]:
        """Waits for more scores. It returns none only when the topic is idle, and never because of a backlog."""
        idle_at = monotonic() + self._idle_timeout_s
        while monotonic() < idle_at:
            if scores := await self._poll(consumer):
                return scores
        ends = await self._end_offsets(consumer)
        while not await has_reached(consumer, ends):
            if scores := await self._poll(consumer):
                return scores
            await self._end_offsets(consumer)  # raises if the broker has gone meanwhile
        return []

    async def _poll(self, consumer: AIOKafkaConsumer) -> list[Score]:
        fetched = await consumer.getmany(timeout_ms=100)
        return [score for records in fetched.values() for score in scores_of_run(records, None, self.rejections)]

    async def _present_end(self) -> Offsets:
        async with self._connected() as consumer:
            return await self._end_offsets(consumer)

    async def _end_offsets(self, consumer: AIOKafkaConsumer) -> dict[TopicPartition, int]:
        async with asyncio.timeout(ANSWER_WITHIN_S):
            return dict(await consumer.end_offsets(self._partitions))

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[AIOKafkaConsumer]:
        with explaining_errors(self._broker):
            async with open_consumer(self._broker, self._partitions, isolation_level="read_committed") as consumer:
                yield consumer


def scores_of_run(records: Iterable[ConsumerRecord], run: str | None, rejections: Rejections) -> Iterator[Score]:
    """Decodes records of the scores topic, and yields the scores of one run. The run of live traffic is None."""
    for record in records:
        if record.value is None:  # a tombstone, which deletes a key from a compacted topic
            continue
        try:
            score = _decode_score(record.value)
        except UNUSABLE as error:
            rejections.add(f"{record.topic}, partition {record.partition}, offset {record.offset}", reason(error))
        else:
            if score.run == run:
                yield score
