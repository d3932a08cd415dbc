"""X's filtered stream: lines of JSON in one long HTTP response, with a blank line every 20 seconds."""

import math
import re

from aiohttp import ClientConnectionError, ClientResponse, ClientSession, ClientTimeout

from rumorwatch.decoding import MAX_RECORD_BYTES
from rumorwatch.errors import RumorwatchError
from rumorwatch.feeds.feed import SILENT_AFTER_S, ConnectionListener, checked_url, http_error, is_encrypted, rfc3339
from rumorwatch.feeds.inbox import Inbox
from rumorwatch.http_server import is_loopback
from rumorwatch.platforms import x_v2
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.rejections import printable
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import SECOND, UNITS

REWIND = 30 * SECOND
"""Backfill starts this long before the cursor, because posts arrive some seconds late and slightly out of order."""
MAX_BACKFILL, MAX_RECOVERY = 5 * UNITS["m"], 24 * UNITS["h"] - UNITS["m"]
_FIELDS = {
    # The request parameters still have their old names, although responses may use the new ones.
    "tweet.fields": "article,attachments,author_id,conversation_id,created_at,edit_history_tweet_ids,entities,lang,"
    "note_tweet,referenced_tweets",
    "expansions": "attachments.media_keys,author_id,referenced_tweets.id,referenced_tweets.id.attachments.media_keys",
    "media.fields": "alt_text",
    "user.fields": "public_metrics",
}


class FilteredStream:
    name, since = "x", 0

    def __init__(self, url: str, token: str, backfill: bool = False) -> None:
        self.url = checked_url(url, ("https", "http"))
        if not (is_encrypted(self.url) or is_loopback(self.url.host or "")):
            raise RumorwatchError("the token would travel in the clear; give a URL that starts with https://")
        if self.url.path == "/":
            self.url = self.url.with_path("/2/tweets/search/stream", keep_query=True)
        self._token, self._backfill = token.strip().removeprefix("Bearer "), backfill
        if not re.fullmatch(r"[!-~]+", self._token):
            raise RumorwatchError("the bearer token must be one word of ASCII characters")

    def parse(self, raw: bytes, parsed: Parsed) -> None:
        x_v2.parse(raw, parsed)

    async def read(
        self, session: ClientSession, cursor: int | None, inbox: Inbox, listener: ConnectionListener
    ) -> int | None:
        now = wall_clock()
        missed = self._backfill_query(cursor, now)
        async with session.get(
            self.url.update_query(_FIELDS | missed),
            headers={"Authorization": f"Bearer {self._token}"},
            allow_redirects=False,
            timeout=ClientTimeout(connect=SILENT_AFTER_S, sock_read=SILENT_AFTER_S),
        ) as response:
            if response.status != 200:
                raise await self._http_error(response, bool(missed))
            listener.connected()
            if cursor is not None and (not self._backfill or now - cursor > MAX_RECOVERY):
                listener.gap(cursor, "X keeps 24 hours" if self._backfill else "only --backfill can ask for them")
            await self._receive(response, inbox)
        return now if "end_time" in missed else None

    def _backfill_query(self, cursor: int | None, now: int) -> dict[str, str]:
        """Returns the query parameters that ask for the posts missed since the cursor.

        A short gap is backfilled on the live connection. A longer one needs a recovery connection, which ends by
        itself. The next connection then continues from where it ended.
        """
        if cursor is None or not self._backfill:
            return {}
        if (gap := now - cursor + REWIND) <= MAX_BACKFILL:
            return {"backfill_minutes": str(max(1, math.ceil(gap / UNITS["m"])))}
        return {"start_time": rfc3339(now - min(gap, MAX_RECOVERY)), "end_time": rfc3339(now)}

    async def _receive(self, response: ClientResponse, inbox: Inbox) -> None:
        unfinished, last = b"", b""
        async for block in response.content.iter_any():
            *lines, unfinished = (unfinished + block).split(b"\n")
            unfinished = unfinished[: MAX_RECORD_BYTES + 1]  # this is enough to reject it as too long
            for last in filter(bytes.strip, lines):
                await inbox.put(last)
        last = unfinished.strip() or last
        if b'"errors"' in last and b'"data"' not in last:
            raise ClientConnectionError(f"X says: {printable(self._redacted(last))}")
        if unfinished.strip():
            raise ClientConnectionError("the stream ended within a record")

    async def _http_error(self, response: ClientResponse, asked_for_missed: bool) -> Exception:
        if 300 <= response.status < 400:
            detail = "(a redirect, along which the token is not sent)"
        elif asked_for_missed and response.status in (400, 403):
            detail = f"(--backfill needs Enterprise access) {self._redacted(await response.content.read(4096))}"
        else:
            detail = self._redacted(await response.content.read(4096))
        return http_error(self.url, response.status, response.headers, detail)

    def _redacted(self, answer: bytes) -> str:
        """Decodes a response without the token, because some error messages repeat the request."""
        return answer.decode(errors="replace").replace(self._token, "[token]").strip()
