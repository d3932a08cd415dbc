"""How the console is doing."""

import msgspec

from rumorwatch.console.feed import Feed
from rumorwatch.console.feedback import in_order
from rumorwatch.console.store import Db, fact
from rumorwatch.windows import SECOND


class Status(msgspec.Struct):
    name: str
    state: str
    problem: str | None
    now: float | None
    """The stream's time."""
    lag: int
    unsent: int
    unusable: int
    windows: list[str]


def status(db: Db, feed: Feed) -> Status:
    now = fact(db, "now")
    (unsent,) = db.execute("SELECT count(*) FROM verdicts WHERE unsent AND ?", [feed.sends_labels]).fetchone()
    windows = [
        row[0].removeprefix("window ") for row in db.execute("SELECT name FROM facts WHERE name GLOB 'window *'")
    ]
    seconds = None if now is None else now / SECOND
    return Status(feed.name, feed.state, feed.problem, seconds, feed.lag, unsent, feed.unusable, in_order(windows))
