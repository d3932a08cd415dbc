"""A worker's producers: a fenced one for each partition that it has claimed, and a plain one for the rest."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager

from aiokafka import errors

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.clients.batch_producer import BatchProducer, FencedProducer, Placed
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import Sendable

WRITE_TIMEOUT_S = 60
_CURED_BY_A_NEW_CLAIM = (
    errors.InvalidProducerEpoch,
    errors.InvalidProducerIdMapping,
    errors.InvalidTxnState,
    errors.OutOfOrderSequenceNumber,
    errors.UnknownError,
)
_NO_COORDINATOR = (
    "; a cluster of fewer than three brokers needs transaction.state.log.replication.factor=1 and "
    "transaction.state.log.min.isr=1"
)


class InterruptedWriteError(Exception):
    """A write failed because the partition has another owner, or because the broker is away.

    The stored state is consistent, but the worker's memory may be ahead of it.
    """


class ProducerPool:
    """Writes for one worker. A partition's number is taken modulo each topic's count in `counts`."""

    def __init__(self, broker: Broker, topics: Topics, counts: dict[str, int]) -> None:
        self._broker, self._topics, self._counts = broker, topics, counts
        self._fenced: dict[int, FencedProducer] = {}
        self._plain: BatchProducer | None = None

    async def claim(self, number: int) -> None:
        """Fences off the partition's earlier owners. This worker must have released it, if it was one of them."""
        producer = FencedProducer(self._broker, transactional_id=f"{self._topics.group}.{number}")
        await self._start(producer, _NO_COORDINATOR)
        self._fenced[number] = producer

    async def release(self, kept: Collection[int] = ()) -> None:
        """Stops the producers of all partitions but those `kept`. If none is kept, the plain producer stops too."""
        producers: list[BatchProducer] = [self._fenced.pop(number) for number in self._fenced.keys() - kept]
        if self._plain and not kept:
            producers, self._plain = [*producers, self._plain], None
        await asyncio.gather(*(producer.stop() for producer in producers))

    async def write_fenced(self, number: int, records: Mapping[str, Sequence[Sendable]]) -> dict[str, int]:
        """Writes records, given by topic, in one transaction. It fails unless this worker still owns the partition.

        Returns the offset of the last record in each topic.
        """
        if not (placed := {(topic, number % self._counts[topic]): some for topic, some in records.items() if some}):
            return {}
        if number not in self._fenced:
            raise InterruptedWriteError(f"partition {number} was given up")
        async with self._classifying_errors():
            return {topic: offset for (topic, _), offset in (await self._fenced[number].send(placed)).items()}

    async def write_unfenced(self, records: Placed) -> None:
        """Writes records that do no harm if they come twice, or from a worker that has lost its partitions."""
        placed: dict[tuple[str, int], list[Sendable]] = {}
        for (topic, number), some in records.items():
            placed.setdefault((topic, number % self._counts[topic]), []).extend(some)
        if not self._plain:
            await self._start(producer := BatchProducer(self._broker))
            self._plain = producer
        async with self._classifying_errors():
            await self._plain.send(placed)

    async def _start(self, producer: BatchProducer, hint: str = "") -> None:
        try:
            async with self._classifying_errors(hint):
                await producer.start()
        except BaseException:
            await producer.stop()
            raise

    @asynccontextmanager
    async def _classifying_errors(self, hint: str = "") -> AsyncIterator[None]:
        """Raises RumorwatchError for a refusal that waiting would not cure, and InterruptedWriteError for the rest."""
        try:
            async with asyncio.timeout(WRITE_TIMEOUT_S):
                yield
        except TimeoutError:
            raise InterruptedWriteError(f"Kafka has not answered for {WRITE_TIMEOUT_S} seconds{hint}") from None
        except errors.KafkaError as error:
            cause = error.__cause__ if isinstance(error.__cause__, errors.KafkaError) else error
            is_final = isinstance(cause, errors.BrokerResponseError) and not cause.retriable
            if is_final and not isinstance(cause, _CURED_BY_A_NEW_CLAIM):
                message = f"Kafka at {self._broker}: {cause}; stopped without committing the input"
                raise RumorwatchError(message) from None
            raise InterruptedWriteError(str(cause)) from None
