"""Routes events and watermarks from a worker's input partitions to the state partitions that own the cascades.

An event goes straight to its owning partition if this worker has it, and otherwise through the forward topic.
A watermark takes the same path, so it never overtakes an event.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from rumorwatch.decoding import UNUSABLE
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.watermarks import LiveClock
from rumorwatch.features.batch import Batch
from rumorwatch.features.compiled import Array
from rumorwatch.features.insert import EXPIRED, OVERSIZED
from rumorwatch.models.model import Model
from rumorwatch.stream import wire
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.routing.forwarding import SourcedBatch, pack, unpack
from rumorwatch.stream.routing.input_partition import InputPartition
from rumorwatch.stream.state.partition import FencedWrites, StatePartition
from rumorwatch.stream.state.unfenced import FORWARDED, UnfencedWrites
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import LIVE, InputWatermark

log = logging.getLogger("rumorwatch")

Fired = dict[int, dict[str, FiredWindows]]
"""The windows to score, by partition and run."""

_EXPIRED = (
    "its cascade's grace period is over, or its root is older than the cascades that are remembered; use `replay`"
)


class Router:
    """Serves one assignment of partitions. It does no I/O: `save` returns what is to be written."""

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
        # The clocks start afresh. A restored one could be ahead of events that are yet to be read again.
        self.inputs = {
            (topic, number): InputPartition(
                LiveClock(config.horizon(model.windows), now, config.quiet_after), self._count, topic == topics.events
            )
            for topic, number in inputs
        }
        for partition in partitions.values():
            partition.runs[LIVE].expect((topic, number) for topic in topics.others for number in range(counts[topic]))
        self._unfenced = UnfencedWrites(topics)
        self._caught_up: set[int] = set()
        self._unknown_topics: set[str] = set()

    def process(self, fetch: Fetch, now: int) -> None:
        """Applies, forwards or rejects each record of an input topic or of the forward topic."""
        if fetch.topic == self._topics.forward:
            self._process_forwarded(fetch, now)
            return
        decoded, watermarks = self.inputs[fetch.topic, fetch.partition].process(fetch, now, self._unfenced)
        for events, owners in decoded:
            self._route(events, owners, now)
        for run, watermark in watermarks:
            self._broadcast(run, [InputWatermark("", fetch.partition, watermark)], now)

    def drained(self, topic: str, number: int, at: int) -> None:
        """Notes that at wall-clock time `at`, every record that the broker had on this partition was processed."""
        if topic == self._topics.forward:
            self._caught_up.add(number)
        else:
            self.inputs[topic, number].drained_at = at

    def tick(self, now: int) -> Fired:
        """Passes the inputs' watermarks on, and ticks every partition."""
        if self.inputs:
            watermarks = [
                InputWatermark("" if topic == self._topics.events else topic, number, one.watermark, one.committed)
                for (topic, number), one in self.inputs.items()
            ]
            self._broadcast(LIVE, watermarks, now)
        return {number: partition.tick() for number, partition in self.partitions.items()}

    def save(self, fired: Fired, now: int) -> tuple[dict[int, FencedWrites], UnfencedWrites]:
        """Returns each partition's fenced writes, and the unfenced ones. Call it once the tick's alerts are raised."""
        unfenced, self._unfenced = self._unfenced, UnfencedWrites(self._topics)
        return {number: one.save(fired[number], now, unfenced) for number, one in self.partitions.items()}, unfenced

    def _route(self, events: SourcedBatch, owners: Array, now: int) -> None:
        found = np.flatnonzero(np.bincount(owners)).tolist()
        for owner in found:
            owned = events.take(owners == owner) if found[1:] else events
            if owner in self.partitions:
                self._apply(owner, events.run, [owned], now)
            else:
                self._unfenced.count(owned.batch.rows["kind"], FORWARDED)
                for message in pack(owned):
                    self._unfenced.forward(owner, message)

    def _broadcast(self, run: str, watermarks: list[InputWatermark], now: int) -> None:
        """Gives the watermarks to every state partition, on this worker or another."""
        for owner in range(self._count):
            # Even a local partition gets them through the forward topic until it has caught up with that topic.
            # Otherwise they could overtake events that an input's previous worker had forwarded.
            if owner in self._caught_up:
                self.partitions[owner].advance(run, watermarks, now)
            else:
                self._unfenced.forward(owner, wire.Forward(wire.FORWARD_VERSION, run, owner, watermarks=watermarks))

    def _process_forwarded(self, fetch: Fetch, now: int) -> None:
        partition, parts = self.partitions[fetch.partition], defaultdict(list)
        for position, value in enumerate(fetch.column("value")):
            try:
                message, part = unpack(value or b"", self._count)
            except UNUSABLE as error:
                self._unfenced.reject(fetch, {position: f"not a record that a worker forwarded: {error}"})
                continue
            if message.query:
                partition.queries.append(message.query)
            elif part:
                parts[message.run].append(part)
            else:
                self._warn_of_unknown_topics(message.watermarks)
                partition.advance(message.run, message.watermarks, now)
        for run, some in parts.items():
            self._apply(fetch.partition, run, some, now)

    def _apply(self, owner: int, run: str, parts: list[SourcedBatch], now: int) -> None:
        batch = Batch.join([part.batch for part in parts]) if parts[1:] else parts[0].batch
        outcomes = self.partitions[owner].add(run, batch, now)
        self._unfenced.count(batch.rows["kind"], outcomes)
        reasons = {OVERSIZED: f"its cascade has reached the limit of {self._config.max_cascade_size:,} events"}
        if run == LIVE:  # a replay comes in order, so its events expire only if they are read a second time
            reasons[EXPIRED] = _EXPIRED
        for outcome, reason in reasons.items():
            if (has_outcome := outcomes == outcome).any():
                ends = np.cumsum([len(part.offsets) for part in parts])
                for part, is_rejected in zip(parts, np.split(has_outcome, ends[:-1]), strict=True):
                    for offset in part.offsets[is_rejected].tolist():
                        rejected = wire.Rejected(reason, part.topic, part.partition, offset, None, None)
                        self._unfenced.add_rejected(rejected)

    def _warn_of_unknown_topics(self, watermarks: list[InputWatermark]) -> None:
        for topic in {one.topic for one in watermarks} - {"", *self._topics.others} - self._unknown_topics:
            self._unknown_topics.add(topic)
            log.warning("another worker reads %s, which windows here do not wait for; give all the same --topic", topic)
