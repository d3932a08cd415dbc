"""Bluesky's Jetstream: a WebSocket feed that can resume at a given time."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

import msgspec
from aiohttp import ClientConnectionError, ClientSession, ClientWSTimeout, WSMsgType, WSServerHandshakeError

from rumorwatch.decoding import MAX_RECORD_BYTES, UNUSABLE
from rumorwatch.feeds.feed import SILENT_AFTER_S, ConnectionListener, checked_url, http_error
from rumorwatch.feeds.inbox import Inbox
from rumorwatch.platforms import bluesky
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.rejections import printable
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import SECOND, UNITS

log = logging.getLogger("rumorwatch")

REWIND = 5 * SECOND
"""A connection resumes this long before the cursor, because one host name may lead to servers whose clocks differ."""
XRPC_LOOKBACK_HOURS, OLDER_LOOKBACK_HOURS = 36, 24
"""How much history servers keep by default.

The path /subscribe may lead to an older server, and it never reports a gap itself.
"""


class _Notice(msgspec.Struct):
    error: str | None = None
    name: str | None = None
    message: str = ""
    payload: _Notice | None = None


class Jetstream:
    name = "bluesky"

    def __init__(self, url: str, since: int = 0) -> None:
        self.url = checked_url(url, ("wss", "ws", "https", "http"))
        if self.url.path == "/":
            self.url = self.url.with_path("/subscribe", keep_query=True)
        self.since = since
        self._is_xrpc = self.url.path.endswith(".subscribeEvents")
        self._resumed_at: int | None = None

    def parse(self, raw: bytes, parsed: Parsed) -> None:
        bluesky.parse(raw, parsed)

    async def read(
        self, session: ClientSession, cursor: int | None, inbox: Inbox, listener: ConnectionListener
    ) -> None:
        start = self._start(cursor)
        try:
            # A frame over our size limit would end every connection that replays it, so the query asks the server to
            # leave large ones out.
            socket = await session.ws_connect(
                self.url.update_query(self._query(start)),
                max_msg_size=16 * MAX_RECORD_BYTES,
                timeout=ClientWSTimeout(ws_close=1),
                decode_text=False,
            )
        except WSServerHandshakeError as error:
            raise http_error(self.url, error.status, error.headers or {}, "instead of opening a WebSocket") from None
        async with socket:
            self._resumed_at = cursor
            listener.connected()
            await self._receive(socket, inbox, listener, cursor or start)

    async def _receive(self, socket: Any, inbox: Inbox, listener: ConnectionListener, needed_from: int | None) -> None:
        hours = XRPC_LOOKBACK_HOURS if self._is_xrpc else OLDER_LOOKBACK_HOURS
        if needed_from and wall_clock() - needed_from > hours * UNITS["h"]:
            listener.gap(needed_from, f"this Jetstream may keep only {hours} hours")
            needed_from = None
        # Only a record shows that the stream is alive: a server that has stalled still answers pings.
        clock, renewed_at = asyncio.get_running_loop().time, 0.0
        try:
            async with asyncio.timeout(SILENT_AFTER_S) as silence:
                async for frame in socket:
                    if frame.type == WSMsgType.ERROR:
                        raise ClientConnectionError(str(frame.data))
                    if b'"did"' not in frame.data and _read_notice(frame.data) == "OutdatedCursor" and needed_from:
                        listener.gap(needed_from, "Jetstream no longer has them")
                        needed_from = None
                    await inbox.put(frame.data)
                    if (now := clock()) - renewed_at > SILENT_AFTER_S / 30:  # a new timer for each record would be slow
                        silence.reschedule((renewed_at := now) + SILENT_AFTER_S)
        except TimeoutError:
            raise ClientConnectionError(f"no record has been read for {SILENT_AFTER_S} seconds") from None

    def _start(self, cursor: int | None) -> int | None:
        if cursor is None:
            return wall_clock() - self.since if self.since else None
        # If the last connection made no progress beyond the records that it repeated, the next might not either. So the
        # same cursor is rewound only once.
        return cursor if cursor == self._resumed_at else cursor - REWIND

    def _query(self, start: int | None) -> dict[str, str | int | list[str]]:
        name = "collections" if self._is_xrpc else "wantedCollections"
        query: dict[str, str | int | list[str]] = {name: [bluesky.POST, bluesky.REPOST]}
        return query | {"maxMessageSizeBytes": MAX_RECORD_BYTES} | ({} if start is None else {"cursor": start})


def _read_notice(raw: bytes) -> str | None:
    """Logs a notice from the server and returns its name. Returns None if the frame is not a notice."""
    with suppress(*UNUSABLE):  # the parser reports a broken frame later
        notice = msgspec.json.decode(raw, type=_Notice)
        notice = notice.payload or notice
        if name := notice.error or notice.name:
            log.warning("Jetstream says: %s", printable(f"{name} {notice.message}".strip()))
        return name
    return None
