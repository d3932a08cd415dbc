"""Hosts the engine for the partitions that a worker owns, and writes their work in the safe order."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol

import msgspec

from rumorwatch.models.model import Model
from rumorwatch.stream.alerts import score_and_alert
from rumorwatch.stream.journal import Key
from rumorwatch.stream.metrics import Metrics
from rumorwatch.stream.partition import FORWARD_TEXTS, Incoming, Partition, Work
from rumorwatch.stream.rules import Rules
from rumorwatch.stream.scoring import provisional
from rumorwatch.stream.sender import Sender
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wall import wall_clock
from rumorwatch.stream.wire import Answer, Record, alert_record, score_record

log = logging.getLogger("rumorwatch")

Offsets = dict[tuple[str, int], int]

# Reading pauses at this many records since the last checkpoint, so that slow writes cannot fill the memory.
MAX_UNSAVED_RECORDS = 500_000


class Store(Protocol):
    async def write(self, entries: Sequence[tuple[Key, bytes | None]]) -> None:
        """Returns once the changelog has them all. None deletes."""


class Host:
    def __init__(
        self, model: Model, rules: Rules, topics: Topics, counts: dict[str, int], sender: Sender, metrics: Metrics
    ) -> None:
        self.topics, self.partition_count = topics, counts[topics.events]
        self._model, self._rules, self._counts, self._sender, self._metrics = (model, rules, counts, sender, metrics)
        self._partitions: dict[int, Partition] = {}
        self._processed: Offsets = {}
        self._unsaved_records = 0
        self._has_warned = False

    @property
    def has_room(self) -> bool:
        return self._unsaved_records < MAX_UNSAVED_RECORDS

    def own(self, stored: dict[int, dict[Key, bytes]]) -> None:
        """Forgets all that is in memory, and serves these partitions from their stored state."""
        now = wall_clock()
        self._partitions, self._processed, self._unsaved_records = {}, {}, 0
        for number, entries in stored.items():
            self._partitions[number] = Partition(number, self.partition_count, self._model, self._rules, entries, now)
        self._metrics.partitions.set(len(stored))

    def pieces(self, topic: str, records: Sequence[Incoming]) -> list[Sequence[Incoming]]:
        """Encoding a whole fetch could take minutes, and a rebalance waits for no worker that long."""
        if not (encoding := self._model.spec.encoding):
            return [records]
        size = max(1, encoding.posts_at_a_time // (1 if topic == self.topics.events else FORWARD_TEXTS))
        return [records[start : start + size] for start in range(0, len(records), size)]

    def take(self, topic: str, number: int, records: Sequence[Incoming]) -> None:
        now = wall_clock()
        if topic == self.topics.events:
            self._partitions[number].take_events(records, now)
            self._metrics.records.inc(len(records))
        else:
            self._partitions[number].take_forwarded(records, now)
        self._processed[topic, number] = records[-1].offset + 1
        self._unsaved_records += len(records)

    def drained(self, number: int, at: int) -> None:
        """At wall-clock time `at`, the broker had nothing on this events partition that is not processed."""
        self._partitions[number].drained_at = at

    async def checkpoint(self, store: Store) -> Offsets:
        """Writes all that came of the records processed so far, and returns the offsets that may be committed.

        A failed write raises, so nothing is committed. Records processed again change nothing.
        """
        # 1. With no await in between, so that the offsets and the work belong together.
        offsets, self._processed, self._unsaved_records = self._processed, {}, 0
        now = wall_clock()
        work = {number: partition.tick(now) for number, partition in self._partitions.items()}
        # 2. State before scores: a revision is stored before it is seen, so none is ever used twice.
        await store.write([entry for part in work.values() for entry in part.entries])
        # 3. Scores and alerts. If the worker dies here, the next owner gives them again.
        for number, part in work.items():
            await self._send_scores(number, part)
        # 4. Forwarded events, rejected records, answers, and the receipts that vouch for the scores.
        await self._sender.send(self._other_outputs(work))
        # 5. What the stored state no longer needs, or may no longer hold.
        await store.write([entry for part in work.values() for entry in part.cleanup])
        self._measure(work.values())
        # 6. The caller commits.
        return offsets

    def _place(self, topic: str, number: int) -> tuple[str, int]:
        return topic, number % self._counts[topic]

    async def _send_scores(self, number: int, work: Work) -> None:
        for run, cuts in work.cuts.items():
            for scores, alerts in score_and_alert(cuts, self._model, self._rules.alert_risk, run or None):
                await self._sender.send(
                    {
                        self._place(self.topics.scores, number): map(score_record, scores),
                        self._place(self.topics.alerts, number): map(alert_record, alerts),
                    }
                )
                for alert in alerts:
                    self._metrics.alerts.labels(alert.window).inc()
            for window, (name, _) in enumerate(self._model.windows):
                self._metrics.scores.labels(name).inc(int((cuts.windows == window).sum()))

    def _other_outputs(self, work: dict[int, Work]) -> dict[tuple[str, int], list[Record]]:
        outputs = defaultdict(list)
        for number, part in work.items():
            for home, record in part.forwards:
                outputs[self.topics.forward, home].append(record)
            for token, cuts in part.answers.items():
                answer = Answer(token, provisional(cuts, self._model) if cuts else None)
                part.receipts.append(Record(None, msgspec.json.encode(answer)))
            for topic, records in ((self.topics.rejected, part.rejected), (self.topics.receipts, part.receipts)):
                if records:
                    outputs[self._place(topic, number)] += records
        return outputs

    def _measure(self, work: Iterable[Work]) -> None:
        for part in work:
            for outcome, count in part.outcomes.items():
                self._metrics.events.labels(outcome).inc(count)
            if part.outcomes["expired"] and not self._has_warned:
                self._has_warned = True
                log.warning("roots older than the last window and the grace period are not scored; replay history")
        engines = [run.engine for partition in self._partitions.values() for run in partition.runs.values()]
        self._metrics.live_cascades.set(sum(engine.live_cascades for engine in engines))
        self._metrics.live_events.set(sum(engine.live_events for engine in engines))
