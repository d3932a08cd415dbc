"""All that a worker does for one partition, short of talking to Kafka."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Protocol

import msgspec
import numpy as np

from rumorwatch.decoding import decode_events
from rumorwatch.features.batch import Batch, pack_rows, to_batch, unpack_rows
from rumorwatch.features.hashing import keys_of
from rumorwatch.models.model import Model
from rumorwatch.stream import wire
from rumorwatch.stream.clock import MAX_AHEAD, LiveClock, Watermark, combine
from rumorwatch.stream.engine import Cuts
from rumorwatch.stream.journal import Journal, Key
from rumorwatch.stream.rules import Rules
from rumorwatch.stream.run import Run
from rumorwatch.stream.wire import LIVE, Record
from rumorwatch.windows import SECOND, START_OF_TIME, UNITS

HEARTBEAT = SECOND
# A finished replay is remembered this long, so that records delivered twice cannot start it again.
FORGET_RUN_AFTER = UNITS["d"]
# With the longest ids, and texts, a forwarded record of this many events is still under Kafka's 1 MB.
FORWARD_ROWS, FORWARD_TEXTS = 200, 64
REJECTED_BYTES = 64 * 1024


class Incoming(Protocol):
    topic: str
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


@dataclass
class Work:
    """What one checkpoint must write for one partition."""

    entries: list[tuple[Key, bytes]] = field(default_factory=list)
    cleanup: list[tuple[Key, bytes | None]] = field(default_factory=list)
    cuts: dict[str, Cuts] = field(default_factory=dict)
    forwards: list[tuple[int, Record]] = field(default_factory=list)
    rejected: list[Record] = field(default_factory=list)
    receipts: list[Record] = field(default_factory=list)
    answers: dict[str, Cuts | None] = field(default_factory=dict)
    """By the token of each question."""
    outcomes: Counter[str] = field(default_factory=Counter)


class Partition:
    def __init__(self, number: int, count: int, model: Model, rules: Rules, stored: dict[Key, bytes], now: int) -> None:
        self.number = number
        self.drained_at = START_OF_TIME
        self.runs: dict[str, Run] = {}
        self._count, self._model, self._rules = count, model, rules
        # Never restored: after a crash it must not get ahead of events that are yet to be forwarded again.
        self._clock = LiveClock(rules.horizon(model.windows), now)
        self._heartbeat_at = 0
        self._owed_receipts: set[str] = set()
        self._questions: list[wire.Question] = []
        self._work = Work()
        by_run: defaultdict[str, dict[Key, bytes]] = defaultdict(dict)
        for key, value in stored.items():
            by_run[key.run][key] = value
        for name, entries in by_run.items():
            self._run(name, now, entries)

    def take_events(self, records: Sequence[Incoming], now: int) -> None:
        for (header, is_marker), group in _by_run(records).items():
            run = LIVE if header is None else header.decode(errors="replace")
            if (header is not None or is_marker) and not wire.RUN_ID.fullmatch(run):
                for record in group:
                    self._reject(record, f"the {wire.RUN_HEADER} header must be 1 to 64 letters, digits, - or _")
            elif is_marker:
                for record in group:
                    self._take_marker(run, record, now)
            else:
                self._take_run_events(run, group, now)

    def _take_run_events(self, run: str, records: Sequence[Incoming], now: int) -> None:
        events, failures = decode_events([record.value for record in records])
        for position, reason in failures.items():
            self._reject(records[position], reason)
        batch, homes = to_batch(events, self._model.spec.with_texts), wire.home_partitions(events, self._count)
        if run == LIVE:
            if (is_ahead := batch.rows["time"] > now + MAX_AHEAD).any():
                decoded = [record for position, record in enumerate(records) if position not in failures]
                for position in np.flatnonzero(is_ahead).tolist():
                    cause = "null" if events[position].time is None else "more than a day ahead of the worker's clock"
                    self._reject(decoded[position], f"`time` is {cause}")
                batch, homes = batch.take(~is_ahead), homes[~is_ahead]
            self._clock.observe(batch.rows, now)

        if (homes != self.number).any():
            for home in np.unique(homes[homes != self.number]).tolist():
                self._forward(run, home, batch.take(homes == home))
            batch = batch.take(homes == self.number)
        self._run(run, now).add(batch)

    def _take_marker(self, run: str, record: Incoming, now: int) -> None:
        try:
            time = msgspec.json.decode(record.value or b"", type=wire.Marker).watermark
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            self._reject(record, f"not a replay's marker: {error}")
        else:
            self._announce(run, Watermark(time, time), now)

    def take_forwarded(self, records: Sequence[Incoming], now: int) -> None:
        batches = defaultdict(list)
        for record in records:
            try:
                message = _decode_forward(record.value or b"")
                rows = unpack_rows(message.rows, message.accounts, message.authors)
                if not 0 <= message.source < self._count:
                    raise ValueError(f"there is no partition {message.source}")
                if len(message.texts) not in (0, len(rows)):
                    raise ValueError("its texts do not match its events")
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                self._reject(record, f"not a record that a worker forwarded: {error}")
                continue
            if message.question:
                self._questions.append(message.question)
            elif message.watermark is None:
                batches[message.run].append(Batch(rows, message.names, message.texts))
            else:
                self._advance(message.run, message.source, message.watermark, now)
        for run, parts in batches.items():
            self._run(run, now).add(Batch.join(parts))

    def tick(self, now: int) -> Work:
        """Ticks every run, and hands over all that is to be written since the last tick."""
        if abs(now - self._heartbeat_at) >= HEARTBEAT:
            self._heartbeat_at = now
            self._announce(LIVE, self._clock.watermark(self.drained_at), now)
        work, self._work = self._work, Work()
        for name, run in list(self.runs.items()):
            if run.needs_tick:
                work.cuts[name], entries = run.tick(now)
                work.entries += entries
                work.outcomes.update(run.engine.outcomes)
                run.engine.outcomes.clear()
            if name in self._owed_receipts:
                receipt = wire.Receipt(name, self.number, self._model.id, combine(run.inputs)[0])
                work.receipts.append(Record(None, msgspec.json.encode(receipt)))
            is_forgotten = name != LIVE and now - run.written_at > FORGET_RUN_AFTER
            work.cleanup += run.take_cleanup(everything=is_forgotten)
            if is_forgotten:
                del self.runs[name]
        self._owed_receipts.clear()
        while self._questions:
            question = self._questions.pop()
            (key,) = keys_of([question.cascade])
            work.answers[question.token] = self._run(LIVE, now).engine.cut_so_far(key, now)
        return work

    def _run(self, name: str, now: int, stored: dict[Key, bytes] | None = None) -> Run:
        if name not in self.runs:
            journal = Journal(self.number, name, stored or {}, now)
            self.runs[name] = Run(journal, self._count, self._model, self._rules, now)
        return self.runs[name]

    def _advance(self, run: str, source: int, watermark: Watermark, now: int) -> None:
        self._run(run, now).advance(source, watermark, is_repeated=run == LIVE)
        if run != LIVE:
            self._owed_receipts.add(run)

    def _announce(self, run: str, watermark: Watermark, now: int) -> None:
        """Tells every partition how far this one's input has come, behind all that was forwarded to it."""
        self._advance(run, self.number, watermark, now)
        record = Record(None, msgspec.msgpack.encode(wire.Forward(1, run, self.number, watermark=watermark)))
        self._work.forwards += [(other, record) for other in range(self._count) if other != self.number]

    def _forward(self, run: str, home: int, batch: Batch) -> None:
        self._work.outcomes["forwarded"] += len(batch.rows)
        step = FORWARD_TEXTS if batch.texts else FORWARD_ROWS
        for start in range(0, len(batch.rows), step):
            part = batch.take(slice(start, start + step))
            rows, accounts, authors = pack_rows(part.rows)
            message = wire.Forward(1, run, self.number, rows, part.names, None, accounts, part.texts, authors)
            self._work.forwards.append((home, Record(None, msgspec.msgpack.encode(message))))

    def _reject(self, record: Incoming, reason: str) -> None:
        key, value = (
            None if raw is None else raw[:REJECTED_BYTES].decode(errors="backslashreplace")
            for raw in (record.key, record.value)
        )
        rejected = wire.Rejected(reason[:500], record.topic, self.number, record.offset, key, value)
        self._work.rejected.append(Record(None, msgspec.json.encode(rejected)))
        self._work.outcomes["rejected"] += 1


_decode_forward = msgspec.msgpack.Decoder(wire.Forward).decode


def _by_run(records: Sequence[Incoming]) -> Mapping[tuple[bytes | None, bool], Sequence[Incoming]]:
    """Groups records by their run header and by whether they are markers. Markers come last."""

    def group_of(record: Incoming) -> tuple[bytes | None, bool]:
        headers = dict(record.headers)
        return headers.get(wire.RUN_HEADER), wire.MARKER_HEADER in headers

    groups: defaultdict[tuple[bytes | None, bool], list[Incoming]] = defaultdict(list)
    for _, alike in groupby(records, attrgetter("headers")):
        stretch = list(alike)
        groups[group_of(stretch[0])] += stretch
    return dict(sorted(groups.items(), key=lambda item: item[0][1]))
