"""Runs the console: its feed, its upkeep and its web server, until it is told to stop."""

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

from aiohttp import web

from rumorwatch.console import guard
from rumorwatch.console.feed import Feed
from rumorwatch.console.grouping import NEW_AT_A_TIME, group_stories
from rumorwatch.console.retention import Retention, expire
from rumorwatch.console.routes import Routes
from rumorwatch.console.store import Store, open_store
from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.wallclock import wall_clock

log = logging.getLogger("rumorwatch")

THREADS = 24


def serve(
    feed: Feed,
    path: Path,
    retention: Retention,
    host: str,
    port: int,
    password: str | None = None,
    opens_browser: bool = False,
) -> None:
    guard.require_password(host, password)
    with _bound(host, port) as listener, open_store(path, feed.origin) as store:
        feed.prepare(store)
        asyncio.run(_run(feed, store, retention, listener, password, opens_browser))


def _bound(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise RumorwatchError(f"cannot serve on {host}:{port}: {cause}; choose another --port or --host") from None


async def _run(
    feed: Feed, store: Store, retention: Retention, listener: socket.socket, password: str | None, opens_browser: bool
) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    runner = web.AppRunner(Routes(store, feed, password).application(), access_log=None, shutdown_timeout=2)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    host, port = listener.getsockname()[:2]
    address = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    log.info("the console is at %s, and keeps its reviews in %s", address, store.path)
    if opens_browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    work = asyncio.gather(
        feed.run(store),
        _repeat(lambda: group_stories(store) == NEW_AT_A_TIME, 1),
        _repeat(lambda: expire(store, retention, wall_clock()), min(60, retention.unreviewed / 1e7)),
        _repeat(store.scrub, 2),
    )
    work.add_done_callback(lambda _: stopping.set())
    try:
        await stopping.wait()
        if work.done():
            work.result()
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
        await runner.cleanup()


async def _repeat(job: Callable[[], bool | None], every_s: float) -> None:
    """A slow job is run less often, unless it says that it has more to do."""
    while True:
        began = monotonic()
        if not await asyncio.to_thread(job):
            await asyncio.sleep(max(every_s, 5 * (monotonic() - began)))
