"""Writes events to Kafka, one to a record and keyed by cascade, in producer batches of a given size."""

import asyncio
from datetime import timedelta
from itertools import count, islice

import msgspec
from aiokafka import AIOKafkaProducer

from harness import PARTITIONS
from rumorwatch.engine.watermarks import WATERMARK_QUORUM
from rumorwatch.events import Event
from rumorwatch.stream.wire import owning_partitions
from speed.inputs import events_of, lines_of
from speed.peers.job import CLOSER

BATCHES = {"1 MB": 1_000_000, "16 kB": 16_384}


def backlog(folder):
    """The keys and values of each partition.

    Each ends with a few posts that are dated after every window, so that all engines close the last ones by event
    time, with no wait for the stream to fall quiet.
    """
    events, partitions = events_of(folder), [[] for _ in range(PARTITIONS)]
    for event, line, owner in zip(
        events, lines_of(folder), owning_partitions(events, PARTITIONS).tolist(), strict=True
    ):
        partitions[owner].append((event.cascade.encode(), line))
    # No event may be later, or these posts' own windows would close too.
    end = max(event.time + timedelta(hours=73) if event.kind == "post" else event.time for event in events)
    for number, records in enumerate(partitions):
        posts = (Event(cascade=f"{CLOSER}{n}", id=f"{CLOSER}{n}", kind="post", time=end) for n in count())
        owned = (post for post in posts if owning_partitions([post], PARTITIONS)[0] == number)
        records += [(post.cascade.encode(), msgspec.json.encode(post)) for post in islice(owned, 2 * WATERMARK_QUORUM)]
    return partitions


def open_producer(address, batch_bytes):
    return AIOKafkaProducer(bootstrap_servers=address, max_batch_size=batch_bytes)


async def send(producer, topic, partitions):
    async def send_partition(number, records):
        batch, deliveries = producer.create_batch(), []
        for key, value in records:
            while batch.append(key=key, value=value, timestamp=None) is None:
                deliveries.append(await producer.send_batch(batch, topic, partition=number))
                batch = producer.create_batch()
        if batch.record_count():
            deliveries.append(await producer.send_batch(batch, topic, partition=number))
        await asyncio.gather(*deliveries)

    await asyncio.gather(*(send_partition(*numbered) for numbered in enumerate(partitions)))


def fill(address, topic, partitions, batch_bytes):
    async def run():
        async with open_producer(address, batch_bytes) as producer:
            await send(producer, topic, partitions)

    asyncio.run(run())
