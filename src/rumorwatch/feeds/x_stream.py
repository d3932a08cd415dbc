"""X's filtered stream: lines of JSON in one long HTTP response, with a blank line every 20 seconds."""

import math
import re

from aiohttp import ClientConnectionError, ClientResponse, ClientSession, ClientTimeout

from rumorwatch.decoding import MAX_RECORD_BYTES
from rumorwatch.errors import RumorwatchError
from rumorwatch.feeds.feed import SILENT_AFTER_S, Listener, checked_url, dated, is_encrypted, refusal
from rumorwatch.feeds.inbox import Inbox
from rumorwatch.http_server import is_loopback
from rumorwatch.platforms import x_v2
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.rejections import printable
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import SECOND, UNITS

REWIND = 30 * SECOND
"""Posts come some seconds after their time, and not quite in order."""
MAX_BACKFILL, MAX_RECOVERY = 5 * UNITS["m"], 24 * UNITS["h"] - UNITS["m"]
_FIELDS = {
    # The stream's parameters have kept their old names, though its replies may have the new ones.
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

    async def read(self, session: ClientSession, cursor: int | None, inbox: Inbox, listener: Listener) -> int | None:
        now = wall_clock()
        missed = self._missed(cursor, now)
        async with session.get(
            self.url.update_query(_FIELDS | missed),
            headers={"Authorization": f"Bearer {self._token}"},
            allow_redirects=False,
            timeout=ClientTimeout(connect=SILENT_AFTER_S, sock_read=SILENT_AFTER_S),
        ) as response:
            if response.status != 200:
                raise await self._refusal(response, bool(missed))
            listener.connected()
            if cursor is not None and (not self._backfill or now - cursor > MAX_RECOVERY):
                listener.gap(cursor, "X keeps 24 hours" if self._backfill else "only --backfill can ask for them")
            await self._receive(response, inbox)
        return now if "end_time" in missed else None

    def _missed(self, cursor: int | None, now: int) -> dict[str, str]:
        """What to ask for so as to leave no gap. A recovery ends by itself, and the next connection goes on from it."""
        if cursor is None or not self._backfill:
            return {}
        if (gap := now - cursor + REWIND) <= MAX_BACKFILL:
            return {"backfill_minutes": str(max(1, math.ceil(gap / UNITS["m"])))}
        return {"start_time": dated(now - min(gap, MAX_RECOVERY)), "end_time": dated(now)}

    async def _receive(self, response: ClientResponse, inbox: Inbox) -> None:
        unfinished, last = b"", b""
        async for block in response.content.iter_any():
            *lines, unfinished = (unfinished + block).split(b"\n")
            unfinished = unfinished[: MAX_RECORD_BYTES + 1]  # which is enough to refuse it
            for last in filter(bytes.strip, lines):
                await inbox.put(last)
        last = unfinished.strip() or last
        if b'"errors"' in last and b'"data"' not in last:
            raise ClientConnectionError(f"X says: {printable(self._quoted(last))}")
        if unfinished.strip():
            raise ClientConnectionError("the stream ended within a record")

    async def _refusal(self, response: ClientResponse, asked_for_missed: bool) -> Exception:
        if 300 <= response.status < 400:
            detail = "(a redirect, along which the token is not sent)"
        elif asked_for_missed and response.status in (400, 403):
            detail = f"(--backfill needs Enterprise access) {self._quoted(await response.content.read(4096))}"
        else:
            detail = self._quoted(await response.content.read(4096))
        return refusal(self.url, response.status, response.headers, detail)

    def _quoted(self, answer: bytes) -> str:
        """Some errors repeat the request."""
        return answer.decode(errors="replace").replace(self._token, "[token]").strip()
