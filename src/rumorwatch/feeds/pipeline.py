"""Takes a batch of events from a feed to Kafka, and only then remembers it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from aiokafka.errors import KafkaError, KafkaTimeoutError

from rumorwatch.engine.watermarks import MAX_AHEAD
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.feeds.choice import Choice
from rumorwatch.feeds.index import REMEMBER, FeedIndex
from rumorwatch.feeds.index_file import default_path, open_index
from rumorwatch.feeds.linker import Linker, time_of
from rumorwatch.feeds.metrics import FeedMetrics
from rumorwatch.files import StrPath
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.rejections import Rejections
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.clients.batch_producer import BatchProducer, Placed
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.stream.wire import MAX_VALUE_BYTES, Record, owning_partitions

log = logging.getLogger("rumorwatch")

SEND_TIMEOUT_S = 30


@dataclass(frozen=True)
class Intake:
    """Where a feed goes, and how much of it."""

    broker: Broker
    prefix: str = "rumorwatch"
    choice: Choice = field(default_factory=Choice)
    state: StrPath | None = None
    remember: int = REMEMBER
    partitions: int | None = None
    replication_factor: int | None = None


class Pipeline:
    def __init__(
        self, intake: Intake, index: FeedIndex, partitions: int, is_live: bool, rejections: Rejections
    ) -> None:
        self.index, self.metrics, self.rejections = index, FeedMetrics(), rejections
        self._intake, self._partitions, self._is_live = intake, partitions, is_live
        self._topic = Topics(intake.prefix).events
        # A file is given on purpose, perhaps because the topic has lost it.
        self._linker = Linker(index, intake.choice, drops_repeats=is_live)
        self._sender: BatchProducer | None = None

    def new_parsed(self) -> Parsed:
        return Parsed(resyncs=self.index.resyncs, languages={} if self._intake.choice.reads_languages else None)

    def reject(self, place: str, cause: str) -> None:
        self.rejections.add(place, cause)
        self.metrics.count({"rejected": 1})

    async def pass_on(self, events: list[Event], parsed: Parsed) -> None:
        """After a crash between any two steps the feed repeats the batch, and workers count a repeat once."""
        latest = max(map(time_of, events), default=0)
        if latest > (limit := wall_clock() + MAX_AHEAD):  # one wrong time must not move the cursor or expire the index
            latest = max((time for time in map(time_of, events) if time <= limit), default=0)
        self.index.advance(latest)
        # 1. Find the cascades, in a transaction of the index.
        outgoing, outcomes = self._linker.link(events, parsed)
        # 2. Wait until Kafka has the events.
        records = self._records(outgoing)
        await self._send(records)
        # 3. Commit the index and the cursor together.
        self.index.commit(latest if self._is_live else None)
        outcomes["sent"] = sum(map(len, records.values()))
        self.metrics.count(outcomes)

    def _records(self, events: list[Event]) -> dict[tuple[str, int], list[Record]]:
        records = defaultdict(list)
        homes = owning_partitions(events, self._partitions).tolist()
        for event, value, home in zip(events, map(msgspec.json.encode, events), homes, strict=True):
            if len(value) > MAX_VALUE_BYTES:  # an event that the broker refused would stop the feed at every start
                self.reject(str(event.id), "the event is longer than the limit of 250 kB")
            else:
                records[self._topic, home].append(Record(str(event.cascade).encode(), value))
        return records

    async def _send(self, records: Placed) -> None:
        """Outlasts the broker's absence. Meanwhile the feed is not read."""
        while records:
            try:
                async with asyncio.timeout(SEND_TIMEOUT_S):
                    if not self._sender:
                        self._sender = BatchProducer(self._intake.broker)
                        await self._sender.start()
                    return await self._sender.send(records)
            except (KafkaError, TimeoutError) as error:
                cause = f"Kafka at {self._intake.broker}: {str(error) or 'no answer'}"
                if isinstance(error, KafkaError) and not error.retriable and not isinstance(error, KafkaTimeoutError):
                    raise RumorwatchError(f"{cause}; stopped without moving the cursor") from None
                log.warning("%s; trying again", cause)
                await self.close()
                await asyncio.sleep(2)

    async def close(self) -> None:
        sender, self._sender = self._sender, None
        if sender:
            await sender.stop()


@contextmanager
def open_pipeline(intake: Intake, feed: str, is_live: bool, rejections: Rejections) -> Iterator[Pipeline]:
    topics = Topics(intake.prefix)
    path = Path(intake.state or default_path(feed, intake.prefix))
    with open_index(path, feed, topics.events, intake.remember) as index:
        with connect(intake.broker, topics) as admin:
            # With the topics in place, a feed needs no right but to write to one of them.
            counts = admin.partition_counts()
            if topics.events not in counts or intake.partitions not in (None, counts[topics.events]):
                counts = admin.create_topics(intake.partitions, intake.replication_factor)
        log.info("writing to %s; the state is in %s", topics.events, path)
        pipeline = Pipeline(intake, index, counts[topics.events], is_live, rejections)
        try:
            yield pipeline
        finally:
            log.info("in all: %s", pipeline.metrics.summary())
