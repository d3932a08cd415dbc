"""What all platform feeds share: the Feed protocol, checks of their URLs, HTTP errors, and backoff."""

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
"""A connection is dropped after receiving nothing for this long."""


class ConnectionListener(Protocol):
    """Receives a feed's reports about its connection."""

    def connected(self) -> None: ...

    def gap(self, after: int, cause: str) -> None:
        """Reports that the server cannot supply all events after this time. A connection reports at most one gap."""


class Feed(Protocol):
    """A platform's live stream of records. Times are in Unix microseconds."""

    name: str
    url: URL
    since: int
    """How far in the past the very first connection starts."""

    def parse(self, raw: bytes, parsed: Parsed) -> None: ...

    async def read(
        self, session: ClientSession, cursor: int | None, inbox: Inbox, listener: ConnectionListener
    ) -> int | None:
        """Connects, resumes at `cursor` if possible, and puts records into the inbox until the connection ends.

        If the connection asked for a span of time and received all of it, returns the end of that span.
        """


class RetryableHttpError(Exception):
    """An HTTP status that may be temporary, such as a rate limit, with the wait that the server asked for."""

    def __init__(self, status: int, headers: Mapping[str, str], detail: str) -> None:
        super().__init__(f"HTTP {status} {detail}".strip())
        self.status, self.retry_after_s = status, _retry_after_s(headers)


def http_error(url: URL, status: int, headers: Mapping[str, str], detail: str) -> Exception:
    """Returns the exception for an HTTP status: retryable if the status may be temporary, and otherwise fatal."""
    detail = printable(" ".join(detail.split()))
    if status in (408, 409, 420, 425, 429) or status >= 500:
        return RetryableHttpError(status, headers, detail)
    return RumorwatchError(f"{without_query(url)} answered HTTP {status} {detail}".strip())


def _retry_after_s(headers: Mapping[str, str]) -> float | None:
    def header_time(name: str) -> float:
        return parsedate_to_datetime(headers[name]).timestamp()

    with suppress(KeyError, ValueError, OverflowError):
        now = header_time("Date") if "Date" in headers else time.time()
        if after := headers.get("Retry-After"):
            return float(after) if after.isdecimal() else header_time("Retry-After") - now
        # If requests remain, the error has another cause than the rate limit, such as a second connection.
        if headers.get("x-rate-limit-remaining", "0") == "0":
            return int(headers["x-rate-limit-reset"]) - now
    return None


class Backoff:
    """Computes the waits between reconnections that X asks for. Jetstream specifies none, so it uses the same."""

    def __init__(self) -> None:
        self._failures = self._http_errors = 0

    def wait_s(self, error: Exception | None) -> float:
        if not isinstance(error, RetryableHttpError):
            self._failures += 1
            wait = min(0.25 * self._failures, 16)
        else:
            doubling, self._http_errors = 2 ** min(self._http_errors, 10), self._http_errors + 1
            if error.retry_after_s is not None:
                wait = max(error.retry_after_s, min(doubling, 60))
            else:
                wait = 60 * doubling if error.status in (420, 429) else min(5 * doubling, 320)
        # Jitter keeps clients that were dropped together from reconnecting together.
        return min(wait, MAX_WAIT_S) * random.uniform(1, 1.1)


def checked_url(text: str, schemes: tuple[str, ...]) -> URL:
    """Parses and validates a feed's URL. Error messages do not quote it, because it may hold a secret."""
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


def without_query(url: URL) -> str:
    return str(url.with_query(None))


def rfc3339(microseconds: int) -> str:
    """Formats a Unix time in microseconds as UTC, to the second."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(microseconds // SECOND))
