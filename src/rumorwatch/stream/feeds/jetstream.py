"""Bluesky's Jetstream: a WebSocket that resumes at a time."""

import logging
from collections.abc import Callable
from contextlib import suppress

import msgspec
from aiohttp import ClientConnectionError, ClientSession, ClientWSTimeout, WSMsgType, WSServerHandshakeError

from rumorwatch.decoding import MAX_RECORD_BYTES, UNUSABLE
from rumorwatch.platforms import bluesky
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.rejections import printable
from rumorwatch.stream.feeds.feed import checked_url, dated, refusal
from rumorwatch.stream.feeds.inbox import Inbox
from rumorwatch.stream.wall import wall_clock
from rumorwatch.windows import SECOND, UNITS

log = logging.getLogger("rumorwatch")

REWIND = 5 * SECOND
"""Each server has its own clock, and a name may lead to several."""
LOOKBACK = 36 * UNITS["h"]
PING_AFTER_S = 30


class _Notice(msgspec.Struct):
    error: str | None = None
    name: str | None = None
    message: str = ""
    payload: "_Notice | None" = None


class Jetstream:
    name = "bluesky"

    def __init__(self, url: str, since: int = 0) -> None:
        self.url = checked_url(url, ("wss", "ws", "https", "http"))
        if self.url.path == "/":
            self.url = self.url.with_path("/subscribe", keep_query=True)
        self.since = since
        self._resumed_at: int | None = None

    def parse(self, raw: bytes, parsed: Parsed) -> None:
        bluesky.parse(raw, parsed)

    async def read(
        self, session: ClientSession, cursor: int | None, inbox: Inbox, connected: Callable[[bool], None]
    ) -> None:
        try:
            # A frame past the client's limit ends the connection each time, so the server is asked to leave those out.
            socket = await session.ws_connect(
                self.url.update_query(self._query(cursor)),
                heartbeat=PING_AFTER_S,
                max_msg_size=16 * MAX_RECORD_BYTES,
                timeout=ClientWSTimeout(ws_close=1),
                decode_text=False,
            )
        except WSServerHandshakeError as error:
            raise refusal(self.url, error.status, error.headers or {}, "instead of opening a WebSocket") from None
        async with socket:
            self._resumed_at = cursor
            if has_gap := cursor is not None and wall_clock() - cursor > LOOKBACK:
                log.warning("Jetstream keeps 36 hours by default, so events after %s may be lost", dated(cursor or 0))
            connected(has_gap)
            async for frame in socket:
                if frame.type == WSMsgType.ERROR:
                    raise ClientConnectionError(str(frame.data))
                if b'"did"' not in frame.data:
                    _log_notice(frame.data)
                await inbox.put(frame.data)

    def _query(self, cursor: int | None) -> dict[str, str | int | list[str]]:
        name = "collections" if self.url.path.endswith(".subscribeEvents") else "wantedCollections"
        query: dict[str, str | int | list[str]] = {name: [bluesky.POST, bluesky.REPOST]}
        query["maxMessageSizeBytes"] = MAX_RECORD_BYTES
        if cursor is not None:
            # If the last connection did not get past what it repeated, the next might not either.
            query["cursor"] = cursor if cursor == self._resumed_at else cursor - REWIND
        elif self.since:
            query["cursor"] = wall_clock() - self.since
        return query


def _log_notice(raw: bytes) -> None:
    with suppress(*UNUSABLE):  # the parser reports it
        notice = msgspec.json.decode(raw, type=_Notice)
        notice = notice.payload or notice
        if what := notice.error or notice.name:
            log.warning("Jetstream says: %s", printable(f"{what} {notice.message}".strip()))
