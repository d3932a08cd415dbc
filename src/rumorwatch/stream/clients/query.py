"""Asks the worker that has a live cascade for its score so far."""

import asyncio
import secrets
from contextlib import suppress

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Score
from rumorwatch.stream import wire
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.clients.batch_producer import open_producer
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.topics import Topics


def provisional_score(cascade: str, broker: Broker, prefix: str, timeout_s: float) -> Score:
    topics = Topics(prefix)
    with connect(broker, topics) as admin:
        counts = admin.partition_counts()
    if not {topics.forward, topics.receipts} <= counts.keys():
        raise RumorwatchError(f"no worker has ever read {topics.events} at {broker}")
    (home,) = wire.cascade_partitions([cascade], counts[topics.forward])
    answers = TopicPartition(topics.receipts, int(home) % counts[topics.receipts])
    question = wire.QueryRequest(secrets.token_hex(8), cascade)

    async def ask() -> wire.QueryResponse:
        consumer = AIOKafkaConsumer(**broker.settings, fetch_max_wait_ms=100)
        async with asyncio.timeout(timeout_s), consumer, open_producer(broker) as sender:
            consumer.assign([answers])
            consumer.seek(answers, (await consumer.end_offsets([answers]))[answers])
            message = msgspec.msgpack.encode(
                wire.Forward(wire.FORWARD_VERSION, wire.LIVE, int(home), question=question)
            )
            await sender.send({(topics.forward, int(home)): [wire.Record(None, message)]})
            while True:
                with suppress(msgspec.DecodeError, TypeError):  # someone else's record
                    answer = msgspec.json.decode((await consumer.getone()).value, type=wire.QueryResponse)
                    if answer.token == question.token:
                        return answer

    try:
        score = asyncio.run(ask()).score
    except TimeoutError:
        raise RumorwatchError(f"no worker on {topics.events} has answered within {timeout_s:g} seconds") from None
    if score is None:
        raise RumorwatchError(f"the cascade {cascade!r} is not live: its root has not come, or it has expired")
    return score
