"""Checks the scores topic against the traffic."""

import asyncio
from array import array
from collections import defaultdict
from datetime import datetime

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition

from harness import PARTITIONS, embedded, finals
from rumorwatch import api
from rumorwatch.events import Event


class _Heading(msgspec.Struct, gc=False):
    cascade: str
    window: str
    as_of: datetime


def _microseconds(moment):
    return round(moment.timestamp() * 1e6)


class ScoreCheck:
    """Keeps the sample's scores. Of the many millions of others, it keeps only a hash and the window's end."""

    def __init__(self, traffic):
        self._traffic, self._model = traffic, api.Model.of(None)
        self._cascades, self._ends = defaultdict(lambda: array("q")), defaultdict(lambda: array("q"))
        self._sampled_scores, self._positions = [], {}

    def due(self, until_s):
        """By window, the number of cascades whose window has ended by then."""
        until_us = round(until_s * 1e6)
        return {window.name: self._traffic.roots_until(until_us - window.length) for window in self._model.windows}

    def note(self, values, sampled):
        """Takes in scores as JSON. `sampled` has the ids of the sampled cascades."""
        for value, score in zip(values, map(msgspec.json.Decoder(_Heading).decode, values), strict=True):
            self._cascades[score.window].append(hash(score.cascade))
            self._ends[score.window].append(_microseconds(score.as_of))
            if score.cascade in sampled:
                self._sampled_scores.append(msgspec.json.decode(value))

    def compare(self, events, until_s):
        """Compares the windows that have ended by `until_s`. `events` are those of the sampled cascades."""
        until_us = round(until_s * 1e6)

        def ended(scores):
            ends = {key: _microseconds(datetime.fromisoformat(score["as_of"])) for key, score in scores.items()}
            return {key: score for key, score in scores.items() if ends[key] <= until_us}

        def scored(window):
            cascades, ends = np.asarray(self._cascades[window]), np.asarray(self._ends[window])
            return len(np.unique(cascades[ends <= until_us]))

        due = self.due(until_s)
        expected, found = ended(embedded(events, self._model)), ended(finals(self._sampled_scores))
        return {
            "due": due,
            "scored": {window: scored(window) for window in due},
            "compared": len(expected),
            "largest_compared": max((score["size"] for score in expected.values()), default=0),
            "different": sum(expected.get(key) != found.get(key) for key in expected.keys() | found.keys()),
        }

    def run(self, cluster, sample, until_s):
        """Reads the scores that were written since the last call, and compares. `sample` has events as JSON."""
        events = list(map(msgspec.json.Decoder(Event).decode, list(sample)))
        asyncio.run(self._read(cluster, {event.cascade for event in events}))
        return self.compare(events, until_s) | {"rejected": len(cluster.read(cluster.topics.rejected))}

    async def _read(self, cluster, sampled):
        partitions = [TopicPartition(cluster.topics.scores, number) for number in range(PARTITIONS)]
        async with AIOKafkaConsumer(
            bootstrap_servers=cluster.broker, auto_offset_reset="earliest", isolation_level="read_committed"
        ) as consumer:
            consumer.assign(partitions)
            for partition, position in self._positions.items():
                consumer.seek(partition, position)
            for partition, end in (await consumer.end_offsets(partitions)).items():
                while await consumer.position(partition) < end:
                    for records in (await consumer.getmany(timeout_ms=500)).values():
                        self.note([record.value for record in records], sampled)
            self._positions = {partition: await consumer.position(partition) for partition in partitions}


def faults(check):
    """Says what is wrong with the result of a check."""
    conditions = {
        f"{check['scored']} windows have a score, but {check['due']} are due": check["scored"] != check["due"],
        f"{check['different']} sampled scores differ from those of api.score": check["different"],
        "no sampled window has closed": not check["compared"],
        f"{check['rejected']} records were rejected": check["rejected"],
    }
    return [fault for fault, is_so in conditions.items() if is_so]
