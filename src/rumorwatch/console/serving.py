"""Runs the console: its web server, its feed and the maintenance of its store."""

import asyncio
import logging
import signal
import socket
import threading
import webbrowser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import monotonic

from rumorwatch.console import guard
from rumorwatch.console.feed import StoreFeed
from rumorwatch.console.grouping import NEW_AT_A_TIME, group_stories
from rumorwatch.console.retention import Retention, expire
from rumorwatch.console.routes import Routes
from rumorwatch.console.store import Store, open_store
from rumorwatch.http_server import listen, serving, url_of
from rumorwatch.stream.wallclock import wall_clock

log = logging.getLogger("rumorwatch")

THREADS = 24


def serve(
    feed: StoreFeed,
    path: Path,
    retention: Retention,
    host: str,
    port: int,
    password: str | None = None,
    opens_browser: bool = False,
) -> None:
    """Serves the console from the store at `path` until SIGINT or SIGTERM."""
    guard.require_password(host, password)
    with listen(host, port) as listener, open_store(path, feed.origin) as store:
        feed.prepare(store)
        asyncio.run(_run(feed, store, retention, listener, password, opens_browser))


async def _run(
    feed: StoreFeed,
    store: Store,
    retention: Retention,
    listener: socket.socket,
    password: str | None,
    opens_browser: bool,
) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    async with serving(Routes(store, feed, password).application(), listener):
        log.info("the console is at %s, and keeps its reviews in %s", url_of(listener), store.path)
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[url_of(listener)], daemon=True).start()
        await _fill_and_maintain(feed, store, retention, stopping)


async def _fill_and_maintain(feed: StoreFeed, store: Store, retention: Retention, stopping: asyncio.Event) -> None:
    """Runs the background jobs until `stopping` is set or one of them fails."""
    work = asyncio.gather(
        feed.run(store),
        _repeat(lambda: group_stories(store) == NEW_AT_A_TIME, 1),
        _repeat(lambda: expire(store, retention, wall_clock()), min(60, retention.unreviewed / 1e7)),
        _repeat(store.truncate_wal, 2),
    )
    work.add_done_callback(lambda _: stopping.set())
    try:
        await stopping.wait()
        if work.done():
            work.result()
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)


async def _repeat(job: Callable[[], bool | None], every_s: float) -> None:
    """Runs a job repeatedly, and less often if it is slow. A job that returns True has more to do, and runs at once."""
    while True:
        began = monotonic()
        if not await asyncio.to_thread(job):
            await asyncio.sleep(max(every_s, 5 * (monotonic() - began)))
