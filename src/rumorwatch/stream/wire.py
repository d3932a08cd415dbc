"""What travels on the topics beside events and scores, and how records are keyed and placed."""

import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Annotated, Final, Literal, NamedTuple

import msgspec

from rumorwatch.engine.watermarks import Watermark
from rumorwatch.events import Alert, Event, Score
from rumorwatch.features.compiled import Array
from rumorwatch.features.rows import to_rows
from rumorwatch.windows import END_OF_TIME, START_OF_TIME

RUN_HEADER = "rumorwatch-run"
WATERMARK_HEADER = "rumorwatch-marker"
LIVE = ""
FORWARD_VERSION: Final = 2

MAX_VALUE_BYTES = 250_000
"""Of the records that workers and feeds make. With its key, each fits a topic whose max.message.bytes is 256 KiB."""

RUN_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()


Sendable = tuple[bytes | None, bytes | None, Sequence[tuple[str, bytes]]]
"""A Record, or a plain tuple like it, which is quicker to make."""


class ReplayWatermark(msgspec.Struct):
    """A replay's word, on each partition of the events topic, that it has sent all up to `watermark`."""

    watermark: Annotated[int, msgspec.Meta(ge=START_OF_TIME, le=END_OF_TIME)]


class QueryRequest(msgspec.Struct):
    """Asks for a live cascade's provisional score."""

    token: str
    cascade: str


class QueryResponse(msgspec.Struct):
    token: str
    score: Score | None


class InputWatermark(msgspec.Struct, array_like=True):
    """How far one input has come."""

    topic: str
    """Empty for the prefix's own events topic."""
    partition: int
    watermark: Watermark


class Forward(msgspec.Struct, omit_defaults=True):
    """To a partition: events that belong there, how far inputs have come, or a client's question."""

    version: Literal[1, 2]
    run: str
    source: int
    rows: bytes = b""
    names: dict[int, str] = {}
    watermark: Watermark | None = None
    """Only in version 1, which had no `marks`."""
    accounts: bytes = b""
    """The follower counts of `rows`, if any is known."""
    texts: list[str] = []
    """One for each row, if the model reads text and any has some."""
    authors: bytes = b""
    question: QueryRequest | None = None
    marks: list[InputWatermark] = []
    topic: str = ""
    offsets: bytes = b""
    """Of the records that `rows` came in, on the partition `source` of `topic`."""


class ReplayAck(msgspec.Struct):
    """A worker's word to a replay that a partition's scores up to `watermark` are in the scores topic."""

    run: str
    partition: int
    model: str
    watermark: int


class Rejected(msgspec.Struct):
    reason: str
    topic: str
    partition: int
    offset: int
    key: str | None
    value: str | None


def score_records(scores: list[Score]) -> list[Sendable]:
    encode = msgspec.json.Encoder().encode
    return list(zip(map(encode, map(attrgetter("run", "cascade", "window"), scores)), map(encode, scores), repeat([])))


def alert_record(alert: Alert) -> Record:
    return Record(msgspec.json.encode([alert.run, alert.cascade]), msgspec.json.encode(alert))


def cascade_partitions(cascades: Iterable[str | int], partitions: int) -> Array:
    return owning_partitions([Event(cascade=name, id=name, kind="post", time=0) for name in cascades], partitions)


def owning_partitions(events: Sequence[Event], partitions: int) -> Array:
    """Where each event belongs: where Kafka's Java client puts a record that is keyed by its cascade."""
    return to_rows(events, partitions=partitions)[1]
