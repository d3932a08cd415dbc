"""The event, score and alert records."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

MAX_ID_LENGTH = 512
# As seconds this is the year 5138; as milliseconds, 1973. A larger time is not in seconds.
MAX_UNIX_SECONDS = 1e11

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int
Kind = Literal["post", "retweet", "reply", "quote", "delete"]
Moment = Annotated[datetime, Meta(tz=True)]
Time = Moment | Annotated[float, Meta(ge=0, lt=MAX_UNIX_SECONDS)]

CLASSES = ("non-rumor", "true", "false", "unverified", "rumor")
RISKY = ("false", "unverified", "rumor")
PROVISIONAL = "provisional"
"""In place of a window's name."""


class Event(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One post, retweet, reply, quote or delete. The ids 7 and "7" are the same."""

    cascade: Id
    id: Id
    parent: str | int | None = None
    kind: Kind
    time: Time | None
    """Only a reply may have none."""
    author: str | int | None = None
    text: str | None = None
    followers: int | None = None
    followees: int | None = None


class Score(msgspec.Struct, omit_defaults=True, gc=False):
    """What a model made of one window of one cascade. The highest revision is the final one."""

    cascade: str
    window: str
    revision: int
    as_of: datetime
    size: int
    veracity: float | None
    rumor_class: dict[str, float]
    model: str
    run: str | None = None
    at_post_limit: bool = False
    """Whether the thread has as many posts as the model attends to, so that any later ones are not read."""

    @property
    def risk(self) -> float:
        return sum(self.rumor_class.get(name, 0.0) for name in RISKY)


class Alert(msgspec.Struct, omit_defaults=True, gc=False):
    """The first score of a cascade whose risk reached the threshold."""

    cascade: str
    window: str
    as_of: datetime
    size: int
    risk: float
    threshold: float
    veracity: float | None
    rumor_class: dict[str, float]
    model: str
    evidence: dict[str, float] | None = None
    """What each source of evidence added to the risk, if the model is a fusion."""
    run: str | None = None


def seconds_of(time: Time | None) -> float:
    """Unix seconds, and 0 for no time."""
    return time.timestamp() if isinstance(time, datetime) else time or 0


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
