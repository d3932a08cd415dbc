"""Fills the store from a prefix's topics, and sends verdicts to its labels topic. It outlasts the broker's absence."""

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
from rumorwatch.console.feed import Feed
from rumorwatch.console.records import Records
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
LOOK_EVERY_S = 15
RETRY_AFTER_S = 1


class TopicFeed(Feed):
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
        """A store that has read before is worth serving even while the broker is away."""
        if not _offsets(store):
            with connect(self._broker, self._topics):
                pass

    async def run(self, store: Store) -> None:
        await asyncio.gather(self._persist("reading", self._follow, store), self._persist("sending", self._send, store))

    async def _persist(self, job: str, work: Callable[[Store], Awaitable[None]], store: Store) -> None:
        while True:
            try:
                await work(store)
            except (KafkaError, OSError, RumorwatchError) as error:
                silent = f"Kafka at {self._broker} does not answer"
                self._report(job, silent if isinstance(error, TimeoutError) else str(error))
                await asyncio.sleep(RETRY_AFTER_S)

    def _report(self, job: str, problem: str | None) -> None:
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
        """Until the partitions change. It is in no group: its offsets are stored with the data that they gave."""
        counts = await asyncio.to_thread(self._partition_counts)
        places = partitions_of(counts, counts)
        settings = {"client_id": "rumorwatch-console", "isolation_level": "read_committed", "fetch_max_wait_ms": 200}
        async with open_consumer(self._broker, places, **settings) as consumer:
            offsets = await asyncio.to_thread(_offsets, store)
            for place in offsets.keys() & places:
                consumer.seek(place, offsets[place])
            while counts == await asyncio.to_thread(self._partition_counts):
                looked_at = monotonic()
                while monotonic() - looked_at < LOOK_EVERY_S:
                    fetched = await consumer.getmany(timeout_ms=500, max_records=RECORDS_AT_A_TIME)
                    await asyncio.to_thread(self._take, store, fetched)
                    self.lag = await asyncio.wait_for(_lag(consumer, places), ANSWER_WITHIN_S)
                    self.state = "catching up" if self.lag > RECORDS_AT_A_TIME else "live"
                    self._report("reading", None)

    def _take(self, store: Store, fetched: dict[Any, list[Any]]) -> None:
        found = Records(self._topics, self._run, wall_clock(), self._keep)
        for place, records in fetched.items():
            found.read(place.topic, records)
        times = [time for time in event_times(found.events).tolist() if time != TIMELESS] if self._run else [found.now]
        with store.writing() as db:
            if times:
                intake.advance(db, max(times))
            intake.add_events(store, db, found.events)
            intake.add_scores(db, found.scores, self.model)
            verdicts.receive(db, found.verdicts)
            reached = [(*place, records[-1].offset + 1) for place, records in fetched.items() if records]
            db.executemany("INSERT OR REPLACE INTO offsets VALUES (?, ?, ?)", reached)
        self.unusable += len(found.faults)
        for record, cause in found.faults:
            self._rejections.add(f"{record.topic}, partition {record.partition}, offset {record.offset}", cause)

    async def _send(self, store: Store) -> None:
        """A verdict counts as sent only once the broker has it, so a crash may repeat one but loses none."""

        def due() -> list[verdicts.Verdict]:
            with store.reading() as db:
                return verdicts.unsent(db)

        def mark(sent: list[verdicts.Verdict]) -> None:
            with store.writing() as db:
                verdicts.mark_sent(db, sent)

        while not (waiting := await asyncio.to_thread(due)):
            await asyncio.sleep(0.3)
        partitions = (await asyncio.to_thread(self._partition_counts))[self._topics.labels]
        homes = wire.cascade_partitions([one.cascade for one in waiting], partitions)
        placed = defaultdict(list)
        for verdict, home in zip(waiting, homes.tolist(), strict=True):
            record = wire.Record(str(verdict.cascade).encode(), msgspec.json.encode(verdict))
            placed[self._topics.labels, home].append(record)
        async with asyncio.timeout(ANSWER_WITHIN_S), open_producer(self._broker) as sender:
            await sender.send(placed)
        await asyncio.to_thread(mark, waiting)
        self._report("sending", None)


def _offsets(store: Store) -> dict[Any, int]:
    with store.reading() as db:
        return {TopicPartition(topic, number): at for topic, number, at in db.execute("SELECT * FROM offsets")}


async def _lag(consumer: AIOKafkaConsumer, places: list[Any]) -> int:
    return sum([max(0, (consumer.highwater(place) or 0) - await consumer.position(place)) for place in places])
