"""The console's status, for the page's header and for its metrics."""

import msgspec

from rumorwatch.console.feed import StoreFeed
from rumorwatch.console.feedback import shortest_first
from rumorwatch.console.store import Db, get_meta
from rumorwatch.windows import SECOND


class Status(msgspec.Struct):
    name: str
    state: str
    problem: str | None
    now: float | None
    """The stream's time in Unix seconds, which during a replay is in the past."""
    lag: int
    unsent: int
    unusable: int
    windows: list[str]


def status(db: Db, feed: StoreFeed) -> Status:
    now = get_meta(db, "now")
    (unsent,) = db.execute("SELECT count(*) FROM verdicts WHERE unsent AND ?", [feed.sends_labels]).fetchone()
    windows = [
        row[0].removeprefix("window ") for row in db.execute("SELECT name FROM facts WHERE name GLOB 'window *'")
    ]
    seconds = None if now is None else now / SECOND
    return Status(
        feed.name, feed.state, feed.problem, seconds, feed.lag, unsent, feed.unusable, shortest_first(windows)
    )
