"""Decodes the Kafka records that the console follows. An unusable record does not affect the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from rumorwatch.console.intake import decode_score
from rumorwatch.console.verdicts import Verdict
from rumorwatch.decoding import UNUSABLE, decode_events, reason, without_half_pairs
from rumorwatch.engine.config import NO_LIMIT
from rumorwatch.engine.watermarks import MAX_AHEAD
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import CLASSES, MAX_ID_LENGTH, Event, Score
from rumorwatch.features.batch import event_times
from rumorwatch.stream import wire
from rumorwatch.stream.topics import Topics
from rumorwatch.windows import parse_windows


@dataclass
class TopicRecords:
    """Collects the events, scores and verdicts of one fetch.

    It keeps the events and scores of the replay `run`, or those of live traffic if that is None. Verdicts belong to no
    run, so all are kept.
    """

    topics: Topics
    run: str | None
    now: int
    keep: int
    """Scores written longer ago than this are skipped, because a new console reads a topic that retains all scores."""
    events: list[Event] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    failures: list[tuple[Any, str]] = field(default_factory=list)
    """Each unusable record, with the reason."""

    def read(self, topic: str, records: Iterable[Any]) -> None:
        if topic in self.topics.inputs:
            self._read_events([record for record in records if self._is_wanted(dict(record.headers))])
            return
        for record in records:
            try:
                if topic == self.topics.labels:
                    self.verdicts.append(self._verdict(record))
                elif record.value is not None and record.timestamp * 1000 > self.now - self.keep:
                    score = _checked(decode_score(record.value))
                    self.scores += [score] * (score.run == self.run)
            except (*UNUSABLE, RumorwatchError) as error:
                self.failures.append((record, reason(error)))

    def _is_wanted(self, headers: dict[str, bytes]) -> bool:
        return wire.WATERMARK_HEADER not in headers and headers.get(wire.RUN_HEADER) == (self.run and self.run.encode())

    def _read_events(self, records: list[Any]) -> None:
        events, failures = decode_events([record.value for record in records])
        self.failures += [(records[position], cause) for position, cause in failures.items()]
        decoded = (record for position, record in enumerate(records) if position not in failures)
        for record, event, time in zip(decoded, events, event_times(events).tolist(), strict=True):
            if time > self.now + MAX_AHEAD and not (self.run and event.time is None):
                self.failures.append((record, "`time` is null, or more than a day ahead"))
            else:
                self.events.append(event)

    def _verdict(self, record: Any) -> Verdict:
        if record.value is None:  # a Kafka tombstone, which withdraws the verdict
            verdict = msgspec.convert({"cascade": (record.key or b"").decode(), "label": None}, Verdict)
        else:
            verdict = msgspec.json.decode(without_half_pairs(record.value), type=Verdict)
        if verdict.time is None:
            verdict.time = max(0, record.timestamp) / 1000
        if verdict.micros > self.now + MAX_AHEAD:
            raise ValueError("`time` is more than a day ahead")
        return verdict


def _checked(score: Score) -> Score:
    probabilities = score.rumor_class
    if not (
        probabilities.keys() <= set(CLASSES)
        and min(probabilities.values(), default=-1) >= 0
        and abs(sum(probabilities.values()) - 1) < 0.05
    ):
        raise ValueError("`rumor_class` must have probabilities of known classes, which sum to 1")
    if not (0 < len(score.cascade) <= MAX_ID_LENGTH and 0 <= score.revision <= NO_LIMIT and score.as_of.tzinfo):
        raise ValueError("`cascade`, `revision` or `as_of` is out of range")
    if [window.name for window in parse_windows([score.window])] != [score.window]:
        raise ValueError("`window` is not the name of one window")
    return score
