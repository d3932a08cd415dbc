"""Sends a feed's events to Kafka in batches, and commits the index only after Kafka has each batch."""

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
from rumorwatch.feeds.cascade_filter import CascadeFilter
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
class IngestConfig:
    """Where a feed's events go, which of them are wanted, and where the feed keeps its state."""

    broker: Broker
    prefix: str = "rumorwatch"
    cascade_filter: CascadeFilter = field(default_factory=CascadeFilter)
    state: StrPath | None = None
    remember: int = REMEMBER
    partitions: int | None = None
    replication_factor: int | None = None


class Pipeline:
    """Links batches of events and sends them to the events topic. `process` has the commit order."""

    def __init__(
        self, config: IngestConfig, index: FeedIndex, partitions: int, is_live: bool, rejections: Rejections
    ) -> None:
        self.index, self.metrics, self.rejections = index, FeedMetrics(), rejections
        self._config, self._partitions, self._is_live = config, partitions, is_live
        self._topic = Topics(config.prefix).events
        # Repeats in a file are sent again: the user gives it on purpose, perhaps because the topic has lost it.
        self._linker = Linker(index, config.cascade_filter, drops_repeats=is_live)
        self._producer: BatchProducer | None = None

    def new_parsed(self) -> Parsed:
        """Returns an empty result for the parsers, which knows the resyncs that are under way."""
        return Parsed(resyncs=self.index.resyncs, languages={} if self._config.cascade_filter.reads_languages else None)

    def reject(self, place: str, cause: str) -> None:
        self.rejections.add(place, cause)
        self.metrics.count({"rejected": 1})

    async def process(self, events: list[Event], parsed: Parsed) -> None:
        """Links, sends and commits one batch.

        After a crash between any two steps the feed repeats the batch, and workers count a repeated event once.
        """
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
        """Encodes the events, and groups them by the partition that owns their cascade."""
        records = defaultdict(list)
        partitions = owning_partitions(events, self._partitions).tolist()
        for event, value, partition in zip(events, map(msgspec.json.encode, events), partitions, strict=True):
            if len(value) > MAX_VALUE_BYTES:  # an event that the broker refused would stop the feed at every start
                self.reject(str(event.id), "the event is longer than the limit of 250 kB")
            else:
                records[self._topic, partition].append(Record(str(event.cascade).encode(), value))
        return records

    async def _send(self, records: Placed) -> None:
        """Tries again for as long as the broker is away. Meanwhile the feed is not read."""
        while records:
            try:
                async with asyncio.timeout(SEND_TIMEOUT_S):
                    if not self._producer:
                        self._producer = BatchProducer(self._config.broker)
                        await self._producer.start()
                    await self._producer.send(records)
                    return
            except (KafkaError, TimeoutError) as error:
                cause = f"Kafka at {self._config.broker}: {str(error) or 'no answer'}"
                if isinstance(error, KafkaError) and not error.retriable and not isinstance(error, KafkaTimeoutError):
                    raise RumorwatchError(f"{cause}; stopped without moving the cursor") from None
                log.warning("%s; trying again", cause)
                await self.close()
                await asyncio.sleep(2)

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            await producer.stop()


@contextmanager
def open_pipeline(config: IngestConfig, feed: str, is_live: bool, rejections: Rejections) -> Iterator[Pipeline]:
    """Opens the feed's index, and creates the topics if they are missing."""
    topics = Topics(config.prefix)
    path = Path(config.state or default_path(feed, config.prefix))
    with open_index(path, feed, topics.events, config.remember) as index:
        with connect(config.broker, topics) as admin:
            # If the topics exist, nothing is created, so a feed needs only the right to write to the events topic.
            counts = admin.partition_counts()
            if topics.events not in counts or config.partitions not in (None, counts[topics.events]):
                counts = admin.create_topics(config.partitions, config.replication_factor)
        log.info("writing to %s; the state is in %s", topics.events, path)
        pipeline = Pipeline(config, index, counts[topics.events], is_live, rejections)
        try:
            yield pipeline
        finally:
            log.info("in all: %s", pipeline.metrics.summary())
