"""A worker's ways into Kafka: a fenced one for each partition that it has claimed, and one for all the rest."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

from aiokafka import errors

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.clients.batch_producer import BatchProducer, FencedProducer, Placed
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.state.journal import idle_key
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import Record, Sendable

PATIENCE_S = 60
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
    """A partition has another owner, or the broker is away. What is stored is whole, but memory may be ahead of it."""


class ProducerPool:
    def __init__(self, broker: Broker, topics: Topics, counts: dict[str, int]) -> None:
        self._broker, self._topics, self._counts = broker, topics, counts
        self._fenced: dict[int, FencedProducer] = {}
        self._plain: BatchProducer | None = None

    async def claim(self, number: int) -> bool:
        """Shuts every earlier owner out of a partition. True if nobody has claimed it since this worker last did."""
        if number in self._fenced:
            with suppress(InterruptedWriteError):
                await self.write(number, {self._topics.state: [Record(idle_key(number).encode(), None)]})
                return True
            await self._fenced.pop(number).stop()
        sender = FencedProducer(self._broker, transactional_id=f"{self._topics.group}.{number}")
        await self._start(sender, _NO_COORDINATOR)
        self._fenced[number] = sender
        return False

    async def release(self, kept: Collection[int] = ()) -> None:
        senders: list[BatchProducer] = [self._fenced.pop(number) for number in self._fenced.keys() - kept]
        if self._plain and not kept:
            senders, self._plain = [*senders, self._plain], None
        await asyncio.gather(*(sender.stop() for sender in senders))

    async def write(self, number: int, records: Mapping[str, Sequence[Sendable]]) -> None:
        """All or nothing, by topic, and only while the partition is this worker's."""
        if placed := {(topic, number % self._counts[topic]): some for topic, some in records.items() if some}:
            if number not in self._fenced:
                raise InterruptedWriteError(f"partition {number} was given up")
            async with self._classified():
                await self._fenced[number].send(placed)

    async def send(self, records: Placed) -> None:
        """For what does no harm if it comes twice, or from a worker that has lost its partitions."""
        placed: dict[tuple[str, int], list[Sendable]] = {}
        for (topic, number), some in records.items():
            placed.setdefault((topic, number % self._counts[topic]), []).extend(some)
        if not self._plain:
            await self._start(sender := BatchProducer(self._broker))
            self._plain = sender
        async with self._classified():
            await self._plain.send(placed)

    async def _start(self, sender: BatchProducer, hint: str = "") -> None:
        try:
            async with self._classified(hint):
                await sender.start()
        except BaseException:
            await sender.stop()
            raise

    @asynccontextmanager
    async def _classified(self, hint: str = "") -> AsyncIterator[None]:
        """Tells a refusal, which waiting would not cure, from an interruption."""
        try:
            async with asyncio.timeout(PATIENCE_S):
                yield
        except TimeoutError:
            raise InterruptedWriteError(f"Kafka has not answered for {PATIENCE_S} seconds{hint}") from None
        except errors.KafkaError as error:
            cause = error.__cause__ if isinstance(error.__cause__, errors.KafkaError) else error
            is_final = isinstance(cause, errors.BrokerResponseError) and not cause.retriable
            if is_final and not isinstance(cause, _CURED_BY_A_NEW_CLAIM):
                message = f"Kafka at {self._broker}: {cause}; stopped without committing the input"
                raise RumorwatchError(message) from None
            raise InterruptedWriteError(str(cause)) from None
