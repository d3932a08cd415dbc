"""The public records: events go in, and scores and alerts come out. docs/data.md has their JSON form."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

MAX_ID_LENGTH = 512
# As seconds this is the year 5138, and as milliseconds it is 1973. So a larger time cannot be in seconds.
MAX_UNIX_SECONDS = 1e11

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int
Kind = Literal["post", "retweet", "reply", "quote", "delete"]
Moment = Annotated[datetime, Meta(tz=True)]
Time = Moment | Annotated[float, Meta(ge=0, lt=MAX_UNIX_SECONDS)]

CLASSES = ("non-rumor", "true", "false", "unverified", "rumor")
RISKY = ("false", "unverified", "rumor")
"""The classes whose probabilities add up to a score's risk."""
PROVISIONAL = "provisional"
"""The `window` of a score that covers a live cascade as it stands, instead of a closed window."""


class Event(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One post, retweet, reply, quote or delete.

    A cascade is a root post together with everything that answers or spreads it. Ids are integers, or strings of up to
    512 characters. The ids 7 and "7" are the same.

    Attributes:
        cascade: The id of the root post.
        id: The event's own id. It equals `cascade` for the root and for no other post. A delete has its target's id.
        parent: The id of the post that this one answers or spreads. None means the root.
        kind: "post" for the root, or "retweet", "reply", "quote" or "delete".
        time: A datetime with a time zone, or Unix seconds. Only a reply may have None, and it then counts only in
            the window "all".
        author: The id of the account that posted it.
        text: The text of the post.
        followers: The number of accounts that follow the author.
        followees: The number of accounts that the author follows.

    Example:
        >>> root = Event(cascade="c1", id="c1", kind="post", time=1767783600, text="Sharks in the mall!")
        >>> reply = Event(cascade="c1", id="t7", kind="reply", time=1767783968, text="Source?")
    """

    cascade: Id
    id: Id
    parent: str | int | None = None
    kind: Kind
    time: Time | None
    author: str | int | None = None
    text: str | None = None
    followers: int | None = None
    followees: int | None = None


class Score(msgspec.Struct, omit_defaults=True, gc=False):
    """A model's prediction for one window of one cascade.

    A window runs from the root post for a fixed time. A late event can cause it to be scored again, and the score with
    the highest revision is the final one.

    Attributes:
        cascade: The id of the root post.
        window: The window's name, such as "1h" or "all", or "provisional" for a live cascade as it stands.
        revision: 0 for the window's first score, and higher for each correction. Numbers may be skipped.
        as_of: The end of the window. For the window "all" it is the time of the last event.
        size: The number of posts in the window, including the root.
        veracity: P(true) / (P(true) + P(false)). "non-rumor" stands for "true" in a model without that class.
            It is None if the model lacks either side.
        rumor_class: The probability of each class that the model was trained on.
        model: The id of the model.
        run: The id of the replay, if the score was written to the scores topic during one.
        at_post_limit: Whether the thread has as many posts as the model reads, so that later ones are ignored.
    """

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

    @property
    def risk(self) -> float:
        """The probability of the classes "false", "unverified" and "rumor" together."""
        return sum(self.rumor_class.get(name, 0.0) for name in RISKY)


class Alert(msgspec.Struct, omit_defaults=True, gc=False):
    """The first score of a cascade whose risk reached the threshold. A cascade has at most one alert.

    Attributes:
        cascade: The id of the root post.
        window: The name of the window whose score raised the alert.
        as_of: The end of that window.
        size: The number of posts in the window, including the root.
        risk: The score's risk: the probability of the classes "false", "unverified" and "rumor" together.
        threshold: The risk at which this window raises an alert.
        veracity: As in `Score`.
        rumor_class: The probability of each class that the model was trained on.
        model: The id of the model.
        evidence: How much each source of evidence added to the risk. Only the `fused` detector gives this.
        run: The id of the replay, if the alert was written to the alerts topic during one.
    """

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
    run: str | None = None


def seconds_of(time: Time | None) -> float:
    """Returns a time as Unix seconds, or 0 if there is no time."""
    return time.timestamp() if isinstance(time, datetime) else time or 0


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
