"""Follows a feed into Kafka, and reconnects whenever its connection ends."""

import asyncio
import logging
import signal
from contextlib import ExitStack, suppress
from time import monotonic

from aiohttp import ClientError, ClientSession, ClientTimeout
from aiohttp.http import HttpProcessingError

from rumorwatch.decoding import MAX_RECORD_BYTES
from rumorwatch.feeds.feed import Backoff, Feed, RetryableHttpError, is_encrypted, rfc3339, without_query
from rumorwatch.feeds.inbox import Inbox
from rumorwatch.feeds.pipeline import IngestConfig, Pipeline, open_pipeline
from rumorwatch.http_server import MetricsServer
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.rejections import Rejections, printable
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.stream.wire import owning_partitions
from rumorwatch.windows import SECOND

log = logging.getLogger("rumorwatch")

STEADY_AFTER_S = 60
REPORT_EVERY_S = 600
STOP_WITHIN_S = 10


class Follower:
    """Reads one feed into one pipeline. It is also the feed's ConnectionListener."""

    def __init__(self, feed: Feed, pipeline: Pipeline) -> None:
        self._feed, self._pipeline, self._metrics = feed, pipeline, pipeline.metrics
        self._metrics.cursor.set_function(lambda: (pipeline.index.cursor or 0) / SECOND)
        self._received, self._reported_at = 0, monotonic()
        self._connected_at: float | None = None

    async def follow(self, stop: asyncio.Event) -> None:
        backoff, index = Backoff(), self._pipeline.index
        # The environment's proxy is used only with TLS, because it could read anything that is not encrypted.
        async with ClientSession(timeout=ClientTimeout(total=30), trust_env=is_encrypted(self._feed.url)) as session:
            while True:
                cursor, self._connected_at = index.cursor, None
                error = await self._run_connection(session, stop)
                if stop.is_set():
                    return
                # The backoff is reset only by progress or by a lasting connection, so that a server that accepts and
                # then hangs up is not flooded.
                if index.cursor != cursor or monotonic() - (self._connected_at or monotonic()) > STEADY_AFTER_S:
                    backoff = Backoff()
                wait_s = backoff.wait_s(error)
                cause = printable(str(error) or "no answer", 500) if error else "the connection has ended"
                log.warning("%s: %s; connecting again in %.1f s", without_query(self._feed.url), cause, wait_s)
                self._metrics.reconnects.inc()
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), wait_s)
                    return

    async def _run_connection(self, session: ClientSession, stop: asyncio.Event) -> Exception | None:
        """Runs one connection, and returns the error that ended it, if any.

        It returns only after all the received records are in Kafka, so the next connection can start at the cursor.
        """
        inbox, index = Inbox(), self._pipeline.index
        reading = asyncio.ensure_future(self._feed.read(session, index.resumes_at, inbox, self))
        stopping = asyncio.ensure_future(stop.wait())
        stopping.add_done_callback(lambda _: reading.cancel())
        reading.add_done_callback(lambda _: self._disconnected(inbox))
        try:
            while records := await inbox.drain():
                await self._pass_on(records)
        finally:
            stopping.cancel()
            await asyncio.wait([reading])
        try:
            if not reading.cancelled() and (reached := reading.result()):
                index.commit(reached)
        except (RetryableHttpError, ClientError, HttpProcessingError, OSError) as error:
            return error
        return None

    def connected(self) -> None:
        self._connected_at, cursor = monotonic(), self._pipeline.index.cursor
        self._pipeline.index.begin(wall_clock() - self._feed.since)
        self._metrics.connected.set(1)
        log.info(
            "connected to %s%s",
            without_query(self._feed.url),
            f"; the cursor is at {rfc3339(cursor)}" if cursor else "",
        )

    def gap(self, after: int, cause: str) -> None:
        self._metrics.gaps.inc()
        log.warning("events after %s may be lost: %s", rfc3339(after), cause)

    def _disconnected(self, inbox: Inbox) -> None:
        self._metrics.connected.set(0)
        inbox.close()

    async def _pass_on(self, records: list[bytes]) -> None:
        pipeline, first = self._pipeline, self._received + 1
        parsed = pipeline.new_parsed()
        events, failures = parsed.read(self._parse, enumerate(records, first))
        for number, cause in failures:
            start = records[number - first][:120].decode(errors="replace")
            pipeline.reject(f"record {number} of {self._feed.name}, which starts {start}", cause)
        self._received += len(records)
        await pipeline.process(events, parsed)
        self._metrics.count({"skipped": len(parsed.skipped)})
        if monotonic() - self._reported_at > REPORT_EVERY_S:
            log.info("so far: %s", self._metrics.summary())
            # Rejections logs only so many. A new one keeps them from going unlogged for the rest of the process's life.
            self._reported_at, pipeline.rejections = monotonic(), Rejections()

    def _parse(self, raw: bytes, parsed: Parsed) -> None:
        if len(raw) > MAX_RECORD_BYTES:
            raise ValueError("the record is longer than the limit of 1 MiB")
        self._feed.parse(raw, parsed)


def follow(feed: Feed, config: IngestConfig, host: str = "127.0.0.1", port: int | None = None) -> None:
    """Follows a feed until SIGINT or SIGTERM. If a port is given, it also serves /metrics."""

    async def serve(pipeline: Pipeline) -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        following = asyncio.ensure_future(Follower(feed, pipeline).follow(stop))

        def on_signal() -> None:
            stop.set()
            # Stopping would hang while Kafka is unreachable. Cancelling leaves the cursor where it was.
            loop.call_later(STOP_WITHIN_S, following.cancel)

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, on_signal)
        try:
            with suppress(asyncio.CancelledError):
                await following
        finally:
            await pipeline.close()

    with open_pipeline(config, feed.name, True, Rejections()) as pipeline, ExitStack() as cleanup:
        if port is not None:
            server = MetricsServer(pipeline.metrics.registry, host, port)
            cleanup.callback(server.close)
            log.info("metrics are at %s", server.url)
        owning_partitions([], 1)  # compiles now, so that it does not hold up a connection
        asyncio.run(serve(pipeline))
