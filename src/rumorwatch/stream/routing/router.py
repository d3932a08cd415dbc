"""A worker's share of the inputs and of the cascades, and how events and watermarks get from the one to the other.

An event goes straight to its cascade's partition if that is here, and else through the forward topic.
A watermark follows by the same way, so it never overtakes an event. No I/O is done here.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from rumorwatch.decoding import UNUSABLE
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.watermarks import LiveClock
from rumorwatch.features.batch import Batch
from rumorwatch.features.insert import OVERSIZED
from rumorwatch.models.model import Model
from rumorwatch.stream import wire
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.routing.forwarding import Parcel, pack, unpack
from rumorwatch.stream.routing.input_partition import Arrival, InputPartition
from rumorwatch.stream.state.outbox import FORWARDED, UnfencedWrites
from rumorwatch.stream.state.partition import FencedWrites, StatePartition
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import LIVE, InputWatermark

log = logging.getLogger("rumorwatch")


class Router:
    def __init__(
        self,
        topics: Topics,
        counts: Mapping[str, int],
        inputs: Iterable[tuple[str, int]],
        partitions: dict[int, StatePartition],
        model: Model,
        config: EngineConfig,
        now: int,
    ) -> None:
        self.partitions = partitions
        self._topics, self._count, self._config = topics, counts[topics.events], config
        # Clocks are never restored: they must not get ahead of events that are yet to be read again.
        self.inlets = {
            (topic, number): InputPartition(
                LiveClock(config.horizon(model.windows), now, config.quiet_after),
                *(self._count, model.spec.with_texts, topic == topics.events),
            )
            for topic, number in inputs
        }
        for partition in partitions.values():
            partition.runs[LIVE].expect((topic, number) for topic in topics.others for number in range(counts[topic]))
        self._outbox = UnfencedWrites(topics)
        self._caught_up: set[int] = set()
        self._strangers: set[str] = set()

    def take(self, fetch: Fetch, now: int) -> None:
        if fetch.topic == self._topics.forward:
            return self._take_forwarded(fetch, now)
        for taken in self.inlets[fetch.topic, fetch.partition].take(fetch, now, self._outbox):
            if isinstance(taken, Arrival):
                self._route(taken, fetch, now)
            else:
                self._announce(taken[0], [InputWatermark("", fetch.partition, taken[1])], now)
        return None

    def drained(self, topic: str, number: int, at: int) -> None:
        """At wall-clock time `at`, the broker had nothing on this partition that is not processed."""
        if topic == self._topics.forward:
            self._caught_up.add(number)
        else:
            self.inlets[topic, number].drained_at = at

    def tick(self, now: int) -> tuple[dict[int, FencedWrites], UnfencedWrites]:
        """Hands over all that is to be written since the last tick."""
        if self.inlets:
            marks = [
                InputWatermark("" if topic == self._topics.events else topic, number, inlet.watermark)
                for (topic, number), inlet in self.inlets.items()
            ]
            self._announce(LIVE, marks, now)
        outbox, self._outbox = self._outbox, UnfencedWrites(self._topics)
        return {number: partition.tick(now, outbox) for number, partition in self.partitions.items()}, outbox

    def _route(self, arrival: Arrival, fetch: Fetch, now: int) -> None:
        run, batch, homes, offsets = arrival
        found = np.flatnonzero(np.bincount(homes)).tolist()
        for home in found:
            own = homes == home
            events = (batch.take(own), offsets[own]) if found[1:] else (batch, offsets)
            parcel = Parcel(fetch.topic, fetch.partition, *events)
            if home in self.partitions:
                self._apply(home, run, [parcel], now)
            else:
                self._outbox.count(parcel.batch.rows["kind"], FORWARDED)
                for message in pack(run, parcel):
                    self._outbox.forward(home, message)

    def _announce(self, run: str, marks: list[InputWatermark], now: int) -> None:
        for home in range(self._count):
            # Until a partition has caught up, what an input's earlier owner forwarded to it may be unread.
            if home in self._caught_up:
                self.partitions[home].advance(run, marks, now)
            else:
                self._outbox.forward(home, wire.Forward(wire.FORWARD_VERSION, run, home, marks=marks))

    def _take_forwarded(self, fetch: Fetch, now: int) -> None:
        partition, parcels = self.partitions[fetch.partition], defaultdict(list)
        for position, value in enumerate(fetch.column("value")):
            try:
                message, parcel = unpack(value or b"", self._count)
            except UNUSABLE as error:
                self._outbox.reject(fetch, {position: f"not a record that a worker forwarded: {error}"})
                continue
            if message.question:
                partition.questions.append(message.question)
            elif parcel:
                parcels[message.run].append(parcel)
            else:
                self._notice_strangers(message.marks)
                partition.advance(message.run, message.marks, now)
        for run, some in parcels.items():
            self._apply(fetch.partition, run, some, now)

    def _apply(self, home: int, run: str, parcels: list[Parcel], now: int) -> None:
        batch = Batch.join([parcel.batch for parcel in parcels]) if parcels[1:] else parcels[0].batch
        outcomes = self.partitions[home].run(run, now).add(batch)
        self._outbox.count(batch.rows["kind"], outcomes)
        if (is_refused := outcomes == OVERSIZED).any():
            reason = f"its cascade has reached the limit of {self._config.max_cascade_size:,} events"
            ends = np.cumsum([len(parcel.offsets) for parcel in parcels])
            for parcel, refused in zip(parcels, np.split(is_refused, ends[:-1]), strict=True):
                for offset in parcel.offsets[refused].tolist():
                    self._outbox.refuse(wire.Rejected(reason, parcel.topic, parcel.partition, offset, None, None))

    def _notice_strangers(self, marks: list[InputWatermark]) -> None:
        for topic in {mark.topic for mark in marks} - {"", *self._topics.others} - self._strangers:
            self._strangers.add(topic)
            log.warning("another worker reads %s, which windows here do not wait for; give all the same --topic", topic)
