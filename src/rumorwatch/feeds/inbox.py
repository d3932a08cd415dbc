"""The buffer between a feed's connection and Kafka."""

import asyncio
from contextlib import suppress

MAX_RECORDS, MAX_BYTES = 8192, 8 << 20
LINGER_S = 0.1


class Inbox:
    """Collects received records into batches. When it is full, `put` waits, which slows the connection down."""

    def __init__(self) -> None:
        self._records: list[bytes] = []
        self._bytes = 0
        self._is_closed = False
        self._has_some, self._is_due, self._has_room = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def put(self, record: bytes) -> None:
        self._records.append(record)
        self._bytes += len(record)
        self._has_some.set()
        if len(self._records) >= MAX_RECORDS or self._bytes >= MAX_BYTES:
            self._has_room.clear()
            self._is_due.set()
            await self._has_room.wait()

    def close(self) -> None:
        self._is_closed = True
        self._has_some.set()
        self._is_due.set()

    async def drain(self) -> list[bytes]:
        """Waits for a record, and returns it with all that arrive within LINGER_S.

        Returns an empty list once the inbox is closed and empty.
        """
        await self._has_some.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_S):
                await self._is_due.wait()
        records, self._records, self._bytes = self._records, [], 0
        if not self._is_closed:
            self._has_some.clear()
            self._is_due.clear()
        self._has_room.set()
        return records
