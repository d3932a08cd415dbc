"""The Faust app around a Processor. Private names of Faust are used only in the `faust_*` modules."""

import asyncio
import logging
import os
from collections.abc import AsyncIterable, Awaitable, Callable
from pathlib import Path
from time import monotonic, time
from typing import Any

import faust
from faust.tables import TableManager

from rumorwatch.engine.watermarks import TICK_S
from rumorwatch.stream.app.faust_assignor import BalancedAssignor
from rumorwatch.stream.app.faust_consumer import GroupMember
from rumorwatch.stream.app.faust_store import MAINTAIN_EVERY_S, LocalStores
from rumorwatch.stream.app.faust_thread import FetchingTransport
from rumorwatch.stream.app.health import LOOK_EVERY_S, Health
from rumorwatch.stream.app.processor import Processor, Stores
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.topics import Topics

log = logging.getLogger("rumorwatch")

HAND_OVER_WITHIN_S = 13
# With a backlog no score is prompt anyway, and fewer checkpoints leave more time for catching up.
BACKLOG_RECORDS, BACKLOG_TICK_S = 100_000, 0.5
_NEVER_S = 1e9


class _TablesWithoutRecovery(TableManager):
    """Leaves the changelog and the store alone in a rebalance. `GroupMember` recovers the table instead.

    Faust's recovery would start before the partition is fenced. It would also wait for ever for the last
    transaction's control record, which clients hide. Without it, Faust's own fetch loop never starts.
    """

    logger = logging.getLogger("faust.tables")

    async def on_rebalance(self, *_: Any, **__: Any) -> None:
        self.recovery.completed.set()  # Faust starts its timers and tasks after this
        self.app.flow_control.resume()
        self.app.rebalancing = False


class WorkerApp(faust.App):
    """A Faust app with one table and two agents. One applies events, and the other closes windows at every tick.

    The table has `partitions` partitions, and its local store is in `folder`.
    """

    logger = logging.getLogger("faust.app")

    class BootStrategy(faust.app.BootStrategy):
        enable_kafka_producer = False

    def __init__(
        self,
        broker: Broker,
        topics: Topics,
        make_processor: Callable[[Stores], Processor],
        health: Health,
        folder: Path,
        partitions: int,
    ) -> None:
        super().__init__(
            topics.group,
            broker="kafka://",
            store="rocksdb://",
            datadir=folder,
            tabledir=folder,
            PartitionAssignor=BalancedAssignor,
            TableManager=_TablesWithoutRecovery,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=1,
            stream_wait_empty=False,
            broker_commit_interval=_NEVER_S,  # an offset is committed only when a checkpoint has returned it
            loop=asyncio.get_running_loop(),
        )
        self.broker, self.health = broker, health
        self.failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self.transport = FetchingTransport(self.conf.broker_consumer, self)
        changelog = self.topic(topics.state, acks=False)
        self._stores = LocalStores(self.Table("cascades", changelog_topic=changelog), folder, partitions)
        self.processor = make_processor(self._stores)
        self.topics.add(self.topic(*topics.inputs, topics.forward, acks=False))
        # A rebalance empties the channels without waking a sender that waits for room, so they have no limit.
        fetches = self.channel(maxsize=0)
        self._ticks: Any = self.channel(maxsize=0)
        self._member = GroupMember(self, fetches)
        self.agent(fetches)(self._apply_events)
        self.agent(self._ticks)(self._close_windows)
        self.timer(TICK_S)(self._tick)
        self.timer(LOOK_EVERY_S)(self._log_late_windows)
        self.timer(MAINTAIN_EVERY_S)(self._maintain_stores)
        self.task(self._member.read)
        self.on_partitions_revoked.connect(self._on_revoked)
        self.on_partitions_assigned.connect(self._on_assigned)

    async def _apply_events(self, fetches: AsyncIterable[tuple[int, Fetch]]) -> None:
        async for rebalance, fetch in fetches:
            await self._member.apply(rebalance, fetch)

    async def _close_windows(self, ticks: AsyncIterable[float]) -> None:
        """Writes a checkpoint for each tick, and skips the ticks that an earlier checkpoint has covered."""
        due_at = 0.0
        async for sent_at in ticks:
            if sent_at >= due_at:
                due_at = monotonic() + (BACKLOG_TICK_S - TICK_S if self._member.lag > BACKLOG_RECORDS else 0)
                while await self._member.checkpoint() and self.processor.is_behind:
                    await asyncio.sleep(0)
                await asyncio.sleep(TICK_S / 10)  # lets events in, even if every checkpoint takes longer than a tick

    async def _tick(self) -> None:
        await self._ticks.put(monotonic())

    async def _log_late_windows(self) -> None:
        self.health.log_late_windows(self.processor.metrics)

    async def _maintain_stores(self) -> None:
        await asyncio.to_thread(self._stores.maintain, time())

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        await self._member.hand_over()

    async def _on_assigned(self, *_: Any, **__: Any) -> None:
        self.processor.metrics.rebalances.inc()

    def rejoin(self) -> None:
        """Asks for a rebalance, in which the partitions are handed over and assigned anew."""
        self._member.rejoin()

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
        if not await _ends_within(HAND_OVER_WITHIN_S, self._member.leave()):
            log.warning("stopping without handing over, as Kafka does not answer")
        failure = self.failure.result() if self.failure.done() else None
        if not await _ends_within(2, self.stop()):
            # Faust hangs if it is stopped in the middle of a rebalance, and its thread keeps the process alive.
            if failure:
                log.error("error: %s", failure)
            os._exit(1 if failure else 0)
        await self.processor.forget()
        self._stores.keep_only([])
        return failure


async def _ends_within(seconds: float, job: Awaitable[None]) -> bool:
    return bool((await asyncio.wait([asyncio.ensure_future(job)], timeout=seconds))[0])
