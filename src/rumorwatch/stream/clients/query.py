"""Asks the worker that owns a live cascade for its provisional score, or for its entry in the table."""

import asyncio
import secrets
from contextlib import suppress
from typing import Any

import msgspec
from aiokafka import TopicPartition

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Score
from rumorwatch.stream import wire
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.clients.background import run_blocking
from rumorwatch.stream.clients.batch_producer import open_producer
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.clients.consumer import explaining_errors, open_consumer, seek_each
from rumorwatch.stream.topics import Topics


def provisional_score(cascade: str, broker: Broker, prefix: str, timeout_s: float) -> Score:
    if (score := _ask(cascade, broker, prefix, timeout_s, wants_entry=False).score) is None:
        raise RumorwatchError(f"the cascade {cascade!r} is not live: its root has not come, or it has expired")
    return score


def table_entry(cascade: str, broker: Broker, prefix: str, timeout_s: float) -> dict[str, Any]:
    if (entry := _ask(cascade, broker, prefix, timeout_s, wants_entry=True).entry) is None:
        raise RumorwatchError(f"the table holds nothing for the cascade {cascade!r}")
    return {"cascade": cascade, **entry}


def _ask(cascade: str, broker: Broker, prefix: str, timeout_s: float, wants_entry: bool) -> wire.QueryResponse:
    """Sends a query through the forward topic, and waits for the response on the receipts topic."""
    topics = Topics(prefix)
    with connect(broker, topics) as admin:
        counts = admin.partition_counts()
    if not {topics.forward, topics.receipts} <= counts.keys():
        raise RumorwatchError(f"no worker has ever read {topics.events} at {broker}")
    (owner,) = wire.cascade_partitions([cascade], counts[topics.forward]).tolist()
    responses = [TopicPartition(topics.receipts, owner % counts[topics.receipts])]
    request = wire.QueryRequest(secrets.token_hex(8), cascade, wants_entry)
    message = msgspec.msgpack.encode(wire.Forward(wire.FORWARD_VERSION, wire.LIVE, owner, query=request))

    async def query() -> wire.QueryResponse:
        async with (
            asyncio.timeout(timeout_s),
            open_consumer(broker, responses) as consumer,
            open_producer(broker) as producer,
        ):
            seek_each(consumer, await consumer.end_offsets(responses))
            await producer.send({(topics.forward, owner): [wire.Record(None, message)]})
            while True:
                with suppress(msgspec.DecodeError, TypeError):  # the topic has other kinds of record too
                    response = msgspec.json.decode((await consumer.getone()).value, type=wire.QueryResponse)
                    if response.token == request.token:
                        return response

    with explaining_errors(broker):
        try:
            return run_blocking(query())
        except TimeoutError:
            raise RumorwatchError(f"no worker on {topics.events} has answered within {timeout_s:g} seconds") from None
