"""The internal messages on the topics, and how records are keyed and partitioned. These are wire formats."""

import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Annotated, Any, Final, Literal, NamedTuple

import msgspec

from rumorwatch.engine.watermarks import Watermark
from rumorwatch.events import Alert, Event, Score
from rumorwatch.features.compiled import Array
from rumorwatch.features.rows import to_rows
from rumorwatch.windows import END_OF_TIME, START_OF_TIME

RUN_HEADER = "rumorwatch-run"
"""Names the replay that a record of the events topic belongs to."""
WATERMARK_HEADER = "rumorwatch-marker"
"""A record with this header holds a ReplayWatermark instead of an event."""
LIVE = ""
"""The name of the run that holds live traffic."""
FORWARD_VERSION: Final = 2

MAX_VALUE_BYTES = 250_000
"""The largest value that workers and feeds write. With its key, it fits a topic whose max.message.bytes is 256 KiB."""

RUN_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()


Sendable = tuple[bytes | None, bytes | None, Sequence[tuple[str, bytes]]]
"""A Record, or a plain tuple like it, which is quicker to make."""


class ReplayWatermark(msgspec.Struct):
    """Control record on every partition of the events topic: the replay has sent every event up to `watermark`."""

    watermark: Annotated[int, msgspec.Meta(ge=START_OF_TIME, le=END_OF_TIME)]


class QueryRequest(msgspec.Struct, omit_defaults=True):
    """Asks for a live cascade's provisional score, or for a description of its table entry."""

    token: str
    cascade: str
    wants_entry: bool = False


class QueryResponse(msgspec.Struct):
    """Answers the QueryRequest with the same token. The answer is None if the cascade is not live."""

    token: str
    score: Score | None
    entry: dict[str, Any] | None = None


class InputWatermark(msgspec.Struct, array_like=True):
    """The watermark of one partition of an input topic."""

    topic: str
    """This is empty for the prefix's own events topic."""
    partition: int
    watermark: Watermark
    offset: int | None = None
    """The input's committed offset. State partitions store it, since Kafka forgets the offsets of an idle group."""


class Forward(msgspec.Struct, omit_defaults=True):
    """A record of the forward topic. It brings a partition events that it owns, watermarks, or a client's query."""

    version: Literal[1, 2]
    run: str
    source: int
    rows: bytes = b""
    names: dict[int, str] = {}
    v1_watermark: Watermark | None = msgspec.field(default=None, name="watermark")
    """Version 1 had this in place of `watermarks`."""
    accounts: bytes = b""
    """The follower counts of `rows`, if any is known."""
    texts: list[str] = []
    """One text for each row. The list is empty if no row has any."""
    authors: bytes = b""
    query: QueryRequest | None = msgspec.field(default=None, name="question")
    watermarks: list[InputWatermark] = msgspec.field(default_factory=list, name="marks")
    topic: str = ""
    offsets: bytes = b""
    """The offsets of the records that `rows` came in, on the partition `source` of `topic`."""


class ReplayAck(msgspec.Struct):
    """Tells a replay that a partition's scores up to `watermark` are in the scores topic."""

    run: str
    partition: int
    model: str
    watermark: int


class Rejected(msgspec.Struct):
    """A record of the rejected topic: an input record that could not be used, where it was, and why."""

    reason: str
    topic: str
    partition: int
    offset: int
    key: str | None
    value: str | None


def score_records(scores: list[Score]) -> list[Sendable]:
    """Keys each score by its run, cascade and window, so that compaction leaves its final revision."""
    encode = msgspec.json.Encoder().encode
    return list(zip(map(encode, map(attrgetter("run", "cascade", "window"), scores)), map(encode, scores), repeat([])))


def alert_record(alert: Alert) -> Record:
    return Record(msgspec.json.encode([alert.run, alert.cascade]), msgspec.json.encode(alert))


def withdrawal_record(run: str | None, cascade: str) -> Record:
    """Withdraws a cascade's alert. A null value is how Kafka deletes a key."""
    return Record(msgspec.json.encode([run, cascade]), None)


def cascade_partitions(cascades: Iterable[str | int], partitions: int) -> Array:
    """The owning partition of each cascade, given its id."""
    return owning_partitions([Event(cascade=name, id=name, kind="post", time=0) for name in cascades], partitions)


def owning_partitions(events: Sequence[Event], partitions: int) -> Array:
    """The partition that owns each event. It is where Kafka's Java client puts a record keyed by the cascade."""
    return to_rows(events, partitions=partitions)[1]
