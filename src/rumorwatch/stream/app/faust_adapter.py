"""The Faust app around a Processor. Private names of Faust are used only in the `faust_*` modules."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from time import monotonic
from typing import Any

import faust

from rumorwatch.stream.app.faust_consumer import BatchTransport
from rumorwatch.stream.app.health import Health
from rumorwatch.stream.app.processor import Processor, StateTable
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.state.journal import Key, StateEntry
from rumorwatch.stream.topics import Topics

log = logging.getLogger("rumorwatch")

HAND_OVER_WITHIN_S = 13


class FaustStateTable:
    """Keeps the state in a Faust table. The processor writes the changelog, since Faust cannot await or fence it."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self._sizes: Counter[int] = Counter()

    @property
    def size(self) -> int:
        return self._sizes.total()

    def apply(self, entries: Sequence[StateEntry]) -> None:
        data = self._table.data.data
        for key, value in entries:
            self._sizes[key.partition] += len(value or b"") - len(data.pop(key, b""))
            if value:
                data[key] = value

    def entries(self, partition: int) -> dict[Key, bytes]:
        return {key: value for key, value in self._table.data.data.items() if key.partition == partition}

    def keep_only(self, partitions: Iterable[int]) -> None:
        if gone := (+self._sizes).keys() - partitions:
            self.apply([(key, None) for key in self._table.data.data if key.partition in gone])


class WorkerApp(faust.App):
    """A Faust app with one table and one agent, which hands each fetch to the processor."""

    logger = logging.getLogger("faust.app")

    class BootStrategy(faust.app.BootStrategy):
        enable_kafka_producer = False

    def __init__(
        self, broker: Broker, topics: Topics, make_processor: Callable[[StateTable], Processor], health: Health
    ) -> None:
        super().__init__(
            topics.group,
            broker="kafka://",
            store="memory://",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_recovery_delay=0,
            broker_commit_interval=3600,  # BatchConsumer has a checkpoint timer of its own
            loop=asyncio.get_running_loop(),
        )
        self.broker, self.health = broker, health
        self.failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        raw: dict[str, Any] = {"key_serializer": "raw", "value_serializer": "raw", "acks": False}
        changelog = self.topic(topics.state, allow_empty=True, **raw)
        self.processor = make_processor(FaustStateTable(self.Table("state", changelog_topic=changelog)))
        self.agent(self.topic(*topics.inputs, topics.forward, **raw))(self._score_cascades)

    async def _score_cascades(self, stream: Any) -> None:
        consumer: Any = self.consumer
        async for event in stream.events():
            rebalance, fetch = event.message.value
            for number, piece in enumerate(self.processor.pieces(fetch)):
                if number:
                    # A checkpoint takes many turns of the event loop. Let it finish, or each turn waits for a piece.
                    await asyncio.sleep(0.001)
                    await consumer.maybe_wait_for_commit_to_finish()
                if not consumer.is_serving or rebalance != self.rebalancing_count or self.failure.done():
                    break
                try:
                    self.processor.process(piece)
                except Exception as error:
                    self.fail(error)  # Faust would skip the fetch and go on
            consumer.finish_fetch(rebalance)

    def rejoin(self) -> None:
        """Asks for a rebalance, in which the partitions are handed over and assigned anew."""
        self.consumer.rejoin()  # type: ignore[attr-defined]

    def fail(self, error: BaseException) -> None:
        """Stops the worker with nothing more committed."""
        if not self.failure.done():
            self.failure.set_result(error)

    async def run_until(self, stop: asyncio.Event) -> BaseException | None:
        """Runs until `stop` is set or something fails. Returns the failure, if there was one."""
        starting = asyncio.ensure_future(self.start())
        while not (stop.is_set() or self.failure.done()):
            if error := self.crash_reason or (starting.done() and starting.exception()):
                self.fail(error)
            self.health.turned_at = monotonic()
            await asyncio.sleep(0.1)
        if not await _ends_within(HAND_OVER_WITHIN_S, self.consumer.leave()):  # type: ignore[attr-defined]
            log.warning("stopping without handing over, as Kafka does not answer")
        failure = self.failure.result() if self.failure.done() else None
        if not await _ends_within(2, self.stop()):
            # Faust hangs if it is stopped in the middle of a rebalance, and its thread keeps the process alive.
            if failure:
                log.error("error: %s", failure)
            os._exit(1 if failure else 0)
        await self.processor.forget()
        return failure

    def _new_transport(self) -> Any:
        return BatchTransport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """The table is in memory, so the worker needs no folder."""


async def _ends_within(seconds: float, job: Awaitable[None]) -> bool:
    return bool((await asyncio.wait([asyncio.ensure_future(job)], timeout=seconds))[0])
