"""Fills the store from a prefix's Kafka topics, and sends verdicts to its labels topic."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from rumorwatch.console import intake, verdicts
from rumorwatch.console.feed import StoreFeed
from rumorwatch.console.records import TopicRecords
from rumorwatch.console.store import Store
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.batch import event_times
from rumorwatch.models.model import Model
from rumorwatch.rejections import Rejections
from rumorwatch.stream import wire
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.clients.batch_producer import open_producer
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.clients.consumer import ANSWER_WITHIN_S, open_consumer, partitions_of
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import TIMELESS

log = logging.getLogger("rumorwatch")

RECORDS_AT_A_TIME = 4000
CHECK_PARTITIONS_EVERY_S = 15
RETRY_AFTER_S = 1


class TopicFeed(StoreFeed):
    """Follows the events, scores and labels topics. While the broker is unreachable, it reports that and retries."""

    def __init__(self, broker: Broker, topics: Topics, run: str | None, model: Model, keep: int) -> None:
        if run is not None and not wire.RUN_ID.fullmatch(run):
            raise RumorwatchError(f"the run {run!r} must be 1 to 64 letters, digits, - or _")
        name = f"{topics.prefix}, run {run}" if run else topics.prefix
        super().__init__(name, f"the topics of {name}", model)
        self.sends_labels = True
        self._broker, self._topics, self._run, self._keep = broker, topics, run, keep
        self._followed = [*topics.inputs, topics.scores, topics.labels]
        self._rejections = Rejections()
        self._problems: dict[str, str] = {}

    def prepare(self, store: Store) -> None:
        """Requires the broker only for a new store. A store with data is worth serving while the broker is down."""
        if not _offsets(store):
            with connect(self._broker, self._topics):
                pass

    async def run(self, store: Store) -> None:
        await asyncio.gather(
            self._keep_running("reading", self._follow, store), self._keep_running("sending", self._send, store)
        )

    async def _keep_running(self, job: str, work: Callable[[Store], Awaitable[None]], store: Store) -> None:
        while True:
            try:
                await work(store)
            except (KafkaError, OSError, RumorwatchError) as error:
                silent = f"Kafka at {self._broker} does not answer"
                self._report(job, silent if isinstance(error, TimeoutError) else str(error))
                await asyncio.sleep(RETRY_AFTER_S)

    def _report(self, job: str, problem: str | None) -> None:
        """Sets or clears a job's problem, and logs when the job starts or stops having one."""
        if problem and job not in self._problems:
            log.warning("%s has to wait: %s", job, problem)
        elif not problem and job in self._problems:
            del self._problems[job]
            log.info("%s again", job)
        self._problems |= {job: problem} if problem else {}
        self.problem = next(iter(self._problems.values()), None)

    def _partition_counts(self) -> dict[str, int]:
        with connect(self._broker, self._topics) as admin:
            counts = admin.partition_counts()
        if absent := [name for name in self._followed if name not in counts]:
            raise RumorwatchError(f"there is no topic {absent[0]} yet; a worker with this --prefix creates its own")
        return {name: counts[name] for name in self._followed}

    async def _follow(self, store: Store) -> None:
        """Reads the topics until a partition count changes.

        The consumer is in no group. Its offsets are stored in the same transaction as the data that they cover.
        """
        counts = await asyncio.to_thread(self._partition_counts)
        partitions = partitions_of(counts, counts)
        settings = {"client_id": "rumorwatch-console", "isolation_level": "read_committed", "fetch_max_wait_ms": 200}
        async with open_consumer(self._broker, partitions, **settings) as consumer:
            offsets = await asyncio.to_thread(_offsets, store)
            for partition in offsets.keys() & partitions:
                consumer.seek(partition, offsets[partition])
            while counts == await asyncio.to_thread(self._partition_counts):
                checked_at = monotonic()
                while monotonic() - checked_at < CHECK_PARTITIONS_EVERY_S:
                    fetched = await consumer.getmany(timeout_ms=500, max_records=RECORDS_AT_A_TIME)
                    await asyncio.to_thread(self._process, store, fetched)
                    self.lag = await asyncio.wait_for(_lag(consumer, partitions), ANSWER_WITHIN_S)
                    self.state = "catching up" if self.lag > RECORDS_AT_A_TIME else "live"
                    self._report("reading", None)

    def _process(self, store: Store, fetched: dict[Any, list[Any]]) -> None:
        found = TopicRecords(self._topics, self._run, wall_clock(), self._keep)
        for partition, records in fetched.items():
            found.read(partition.topic, records)
        times = [time for time in event_times(found.events).tolist() if time != TIMELESS] if self._run else [found.now]
        with store.writing() as db:
            if times:
                intake.advance(db, max(times))
            intake.add_events(store, db, found.events)
            intake.add_scores(db, found.scores, self.model)
            verdicts.receive(db, found.verdicts)
            reached = [(*partition, records[-1].offset + 1) for partition, records in fetched.items() if records]
            db.executemany("INSERT OR REPLACE INTO offsets VALUES (?, ?, ?)", reached)
        self.unusable += len(found.failures)
        for record, cause in found.failures:
            self._rejections.add(f"{record.topic}, partition {record.partition}, offset {record.offset}", cause)

    async def _send(self, store: Store) -> None:
        """Waits for unsent verdicts, and sends one batch of them.

        A verdict is marked as sent only after the broker has it, so a crash may repeat a verdict but cannot lose one.
        """

        def due() -> list[verdicts.Verdict]:
            with store.reading() as db:
                return verdicts.unsent(db)

        def mark(sent: list[verdicts.Verdict]) -> None:
            with store.writing() as db:
                verdicts.mark_sent(db, sent)

        while not (waiting := await asyncio.to_thread(due)):
            await asyncio.sleep(0.3)
        partitions = (await asyncio.to_thread(self._partition_counts))[self._topics.labels]
        targets = wire.cascade_partitions([one.cascade for one in waiting], partitions)
        by_partition = defaultdict(list)
        for verdict, target in zip(waiting, targets.tolist(), strict=True):
            record = wire.Record(str(verdict.cascade).encode(), msgspec.json.encode(verdict))
            by_partition[self._topics.labels, target].append(record)
        async with asyncio.timeout(ANSWER_WITHIN_S), open_producer(self._broker) as producer:
            await producer.send(by_partition)
        await asyncio.to_thread(mark, waiting)
        self._report("sending", None)


def _offsets(store: Store) -> dict[Any, int]:
    with store.reading() as db:
        return {TopicPartition(topic, number): at for topic, number, at in db.execute("SELECT * FROM offsets")}


async def _lag(consumer: AIOKafkaConsumer, partitions: list[Any]) -> int:
    return sum([max(0, (consumer.highwater(each) or 0) - await consumer.position(each)) for each in partitions])
