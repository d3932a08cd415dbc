"""The order of a checkpoint's writes, and recovery from a crash after each. Kafka is a list of writes here."""

import asyncio
import json
import math
from datetime import datetime
from itertools import groupby

import msgspec
import pytest

from batches import batch_of
from harness import embedded, finals
from rumorwatch import api
from rumorwatch.engine.config import DEFAULT_CONFIG
from rumorwatch.stream import wire
from rumorwatch.stream.app.metrics import Metrics
from rumorwatch.stream.app.processor import Processor, Setup
from rumorwatch.stream.fetch import read_fetch
from rumorwatch.stream.routing.forwarding import unpack
from rumorwatch.stream.topics import Topics
from rumorwatch.windows import END_OF_TIME, SECOND
from states import MemoryStores
from streams import HOUR, T0, post, reply

TOPICS = Topics("p")
RUN = [(wire.RUN_HEADER, b"r1")]
NAMES = [f"c{number}" for number in range(400)]
OWNED, FOREIGN = ([name for name in NAMES if wire.cascade_partitions([name], 2)[0] == number] for number in (0, 1))
# Each checkpoint's new events, and the replay's watermark after them. The first round's cascades expire in the
# third, which therefore has entries to delete as well as scores to write.
ROUNDS = [
    ([*map(post, OWNED[1:]), post(FOREIGN[0])], (T0 + 2 * HOUR) * SECOND),
    ([reply(OWNED[1], "late", T0 + 1), post(OWNED[0], T0 + 50 * HOUR)], (T0 + 80 * HOUR) * SECOND),
    ([reply(FOREIGN[0], "a", T0 + 1)], (T0 + 150 * HOUR) * SECOND),
    ([], END_OF_TIME),
]
EVENTS = [event for events, _ in ROUNDS for event in events]


class Crash(Exception):
    pass


class MemoryKafka:
    """Stands in for a ProducerPool, and keeps the committed offset. The worker crashes at write number `crash_at`."""

    def __init__(self, crash_at=math.inf):
        self.writes, self.committed, self.crash_at = [], 0, crash_at
        self.stores = MemoryStores()

    async def claim(self, number):
        pass

    async def release(self, kept):
        pass

    async def write_fenced(self, number, records):
        self._write({topic: list(some) for topic, some in records.items() if some})
        return {topic: len(self.records(topic)) - 1 for topic in records}

    async def write_unfenced(self, records):
        for (topic, _), some in sorted(records.items()):
            self._write({topic: some})

    def commit(self, offsets):
        self._write({"offsets": []})
        self.committed = offsets[TOPICS.events, 0]

    def _write(self, records):
        if records and len(self.writes) == self.crash_at:
            self.crash_at = math.inf
            raise Crash
        self.writes += [records] if records else []

    def records(self, topic):
        return [record for write in self.writes for record in write.get(topic, ())]

    def read(self, topic):
        return [json.loads(value) for _, value, _ in self.records(topic)]


async def run_worker(kafka, model):
    """Recovers state partition 0 of two, and processes the rounds that are not committed. It reads both inputs."""
    processor = Processor(Setup(model, DEFAULT_CONFIG), TOPICS, 2, kafka, kafka.stores, Metrics(model))
    await processor.claim([0])
    replica, changelog = kafka.stores.replicas[0], kafka.records(TOPICS.state)
    replica.catch_up_to(len(changelog))
    if not replica.is_level:
        replica.follow(read_fetch(TOPICS.state, 0, batch_of(changelog), replica.position))
    await processor.load(0)
    processor.serve([(TOPICS.events, 0), (TOPICS.events, 1)], {TOPICS.events: 2})
    processor.drained(TOPICS.forward, 0, 0)
    offset = 0
    for events, watermark in ROUNDS:
        last = (None, msgspec.json.encode(wire.ReplayWatermark(watermark)), [*RUN, (wire.WATERMARK_HEADER, b"")])
        records = [*((None, msgspec.json.encode(event), RUN) for event in events), last]
        if offset >= kafka.committed:
            processor.process(read_fetch(TOPICS.events, 0, batch_of(records, offset), offset))
            processor.process(read_fetch(TOPICS.events, 1, batch_of([last]), 0))
            kafka.commit(await processor.checkpoint())
        offset += len(records)


@pytest.fixture(scope="module")
def wl(model):
    return api.Model.load(model)


@pytest.fixture(scope="module")
def undisturbed(wl):
    asyncio.run(run_worker(kafka := MemoryKafka(), wl))
    return kafka


def test_a_checkpoint_writes_state_then_scores_then_unfenced_records_then_offsets(undisturbed):
    kinds = " ".join(name for name, _ in groupby(topic.removeprefix("p.") for (topic,) in undisturbed.writes))
    assert kinds.split(" offsets ")[2] == "state scores forward receipts"


def test_a_crash_before_any_write_loses_no_score_and_repeats_no_revision(wl, undisturbed):
    expected = embedded([event for event in EVENTS if event.cascade in OWNED], wl)
    ends = {key: datetime.fromisoformat(score["as_of"]).timestamp() for key, score in expected.items()}
    closes_at = {key: end * SECOND + DEFAULT_CONFIG.lateness for key, end in ends.items()}
    for crash_at in range(len(undisturbed.writes)):
        kafka = MemoryKafka(crash_at)
        with pytest.raises(Crash):
            asyncio.run(run_worker(kafka, wl))
        if crash_at % 2:
            kafka.stores = MemoryStores()
        acknowledged = max((ack["watermark"] for ack in kafka.read(TOPICS.receipts)), default=0)
        assert {key for key in closes_at if closes_at[key] <= acknowledged} <= finals(kafka.read(TOPICS.scores)).keys()
        asyncio.run(run_worker(kafka, wl))

        scores, revisions = kafka.read(TOPICS.scores), {}
        assert finals(scores) == {key: score | {"run": "r1"} for key, score in expected.items()}
        for score in scores:
            key = score["cascade"], score["window"]
            assert score["revision"] > revisions.get(key, -1)
            revisions[key] = score["revision"]
        forwarded = [events for _, value, _ in kafka.records(TOPICS.forward) if (events := unpack(value, 2)[1])]
        assert len({offset for events in forwarded for offset in events.offsets.tolist()}) == 2
