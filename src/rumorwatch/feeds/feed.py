"""What the platforms' streams have in common: their addresses, their refusals, and how long to wait after one."""

import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Protocol

from aiohttp import ClientSession
from yarl import URL

from rumorwatch.errors import RumorwatchError
from rumorwatch.feeds.inbox import Inbox
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.rejections import printable
from rumorwatch.windows import SECOND

MAX_WAIT_S = 960
SILENT_AFTER_S = 30
"""A connection that has brought nothing for this long is given up."""


class Listener(Protocol):
    """Is told how a connection goes."""

    def connected(self) -> None: ...

    def gap(self, after: int, cause: str) -> None:
        """The server cannot give all events after this time. A connection reports at most one gap."""


class Feed(Protocol):
    name: str
    url: URL
    since: int
    """How far back the very first connection starts."""

    def parse(self, raw: bytes, parsed: Parsed) -> None: ...

    async def read(self, session: ClientSession, cursor: int | None, inbox: Inbox, listener: Listener) -> int | None:
        """Reads one connection to its end.

        If it asked for a span of time and has got it all, it returns the span's end.
        """


class Refused(Exception):
    """An HTTP status that may pass."""

    def __init__(self, status: int, headers: Mapping[str, str], detail: str) -> None:
        super().__init__(f"HTTP {status} {detail}".strip())
        self.status, self.asked_wait_s = status, _asked_wait_s(headers)


def refusal(url: URL, status: int, headers: Mapping[str, str], detail: str) -> Exception:
    detail = printable(" ".join(detail.split()))
    if status in (408, 409, 420, 425, 429) or status >= 500:
        return Refused(status, headers, detail)
    return RumorwatchError(f"{shown(url)} answered HTTP {status} {detail}".strip())


def _asked_wait_s(headers: Mapping[str, str]) -> float | None:
    def moment(name: str) -> float:
        return parsedate_to_datetime(headers[name]).timestamp()

    with suppress(KeyError, ValueError, OverflowError):
        now = moment("Date") if "Date" in headers else time.time()
        if after := headers.get("Retry-After"):
            return float(after) if after.isdecimal() else moment("Retry-After") - now
        # With requests to spare, the refusal is about something else, such as a second connection.
        if headers.get("x-rate-limit-remaining", "0") == "0":
            return int(headers["x-rate-limit-reset"]) - now
    return None


class Backoff:
    """The waits that X asks of its clients. They suit Jetstream too, which names none."""

    def __init__(self) -> None:
        self._failures = self._refusals = 0

    def wait_s(self, error: Exception | None) -> float:
        if not isinstance(error, Refused):
            self._failures += 1
            wait = min(0.25 * self._failures, 16)
        else:
            doubling, self._refusals = 2 ** min(self._refusals, 10), self._refusals + 1
            if error.asked_wait_s is not None:
                wait = max(error.asked_wait_s, min(doubling, 60))
            else:
                wait = 60 * doubling if error.status in (420, 429) else min(5 * doubling, 320)
        # Clients that were dropped together should not come back together.
        return min(wait, MAX_WAIT_S) * random.uniform(1, 1.1)


def checked_url(text: str, schemes: tuple[str, ...]) -> URL:
    """Messages do not repeat the text, which may hold a secret."""
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in schemes or not url.host:
        raise RumorwatchError(f"the URL must start with {schemes[0]}:// and name a host")
    if url.user or url.password:
        raise RumorwatchError("the URL must not hold a user or a password")
    return url


def is_encrypted(url: URL) -> bool:
    return url.scheme in ("https", "wss")


def shown(url: URL) -> str:
    return str(url.with_query(None))


def dated(microseconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(microseconds // SECOND))
