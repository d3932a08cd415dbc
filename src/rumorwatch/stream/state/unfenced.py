"""The records that a checkpoint writes outside any transaction, and the counts of events for the metrics."""

from collections import Counter, defaultdict

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.insert import OUTCOMES
from rumorwatch.features.rows import KINDS
from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import MAX_VALUE_BYTES, Forward, QueryResponse, Record, Rejected, ReplayAck

REJECTED_BYTES = 64 * 1024
UNKNOWN_KIND = "unknown"
COUNTED = (*OUTCOMES, "forwarded")
FORWARDED = COUNTED.index("forwarded")


class UnfencedWrites:
    """Collects forwarded events, rejected records and replies to clients from one checkpoint to the next.

    They need no fence: they do no harm if they come twice, or from a worker that has lost its partitions.
    """

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self.records: defaultdict[tuple[str, int], list[Record]] = defaultdict(list)
        self.outcomes: Counter[tuple[str, str]] = Counter()
        """The number of events by kind and outcome."""

    def forward(self, owner: int, message: Forward) -> None:
        self.records[self._topics.forward, owner].append(Record(None, msgspec.msgpack.encode(message)))

    def reply(self, partition: int, message: ReplayAck | QueryResponse) -> None:
        self.records[self._topics.receipts, partition].append(Record(None, msgspec.json.encode(message)))

    def add_rejected(self, rejected: Rejected) -> None:
        """Shortens the key and the value until the record fits the topic."""
        while len(value := msgspec.json.encode(rejected)) > MAX_VALUE_BYTES:  # an escaped byte takes up to six bytes
            rejected.key, rejected.value = (text and text[: len(text) // 2] for text in (rejected.key, rejected.value))
        self.records[self._topics.rejected, rejected.partition].append(Record(None, value))

    def reject(self, fetch: Fetch, reasons: dict[int, str]) -> None:
        """Rejects records of the fetch. `reasons` has the reason for each, by its position."""
        some = fetch.take(np.array(list(reasons), int))
        for reason, offset, *parts in zip(
            reasons.values(), some.spans["offset"].tolist(), some.column("key"), some.column("value"), strict=True
        ):
            key, value = (raw and raw[:REJECTED_BYTES] for raw in parts)
            self.add_rejected(Rejected(reason[:500], fetch.topic, fetch.partition, offset, _shown(key), _shown(value)))
            self.outcomes[UNKNOWN_KIND, "rejected"] += 1

    def count(self, kinds: Array, outcomes: Array | int) -> None:
        """Counts events, given each one's position in KINDS and its outcome's position in COUNTED."""
        for cell, count in enumerate(np.bincount(kinds * len(COUNTED) + outcomes).tolist()):
            if count:
                self.outcomes[KINDS[cell // len(COUNTED)], COUNTED[cell % len(COUNTED)]] += count


def _shown(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="backslashreplace")
