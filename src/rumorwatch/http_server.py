"""The HTTP server of workers, feeds and the console.

aiohttp is slow to import, so only the commands that serve or follow something may import this module.
"""

import asyncio
import ipaddress
import logging
import socket
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from rumorwatch.errors import RumorwatchError

IDLE_CLIENT_TIMEOUT_S = 30
SHUTDOWN_TIMEOUT_S = 2

HealthCheck = Callable[[], str | None]
"""Returns what is wrong, or None if all is well."""

# A malformed request is the client's fault, and aiohttp's report of it may quote a password. So it is not logged.
_server_log = logging.getLogger("aiohttp.server.rumorwatch")
_server_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


def is_loopback(host: str) -> bool:
    """Whether a host, given without a port or brackets, is `localhost` or a loopback address.

    Names are never resolved, because whoever controls a name can point it elsewhere later.
    """
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    # Python counts an IPv4-mapped address such as ::ffff:127.0.0.1 as loopback. The stricter answer is kept.
    return address.is_loopback and not (isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped)


def listen(host: str, port: int, dual_stack: bool = False) -> socket.socket:
    """Opens a listening socket. Port 0 picks a free port. With `dual_stack`, the host `::` accepts IPv4 too."""
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)  # IPv4, if the name has both
        return socket.create_server(address, family=family, dualstack_ipv6=dual_stack and family == socket.AF_INET6)
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise RumorwatchError(f"cannot serve on {host}:{port}: {cause}; choose another --port or --host") from None


def url_of(listener: socket.socket) -> str:
    """Returns the URL of a listening socket, with a slash at the end."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


@asynccontextmanager
async def serving(app: web.Application, listener: socket.socket, **options: Any) -> AsyncIterator[None]:
    """Serves an application on the running event loop until the block ends. `options` go to aiohttp's runner."""
    runner = web.AppRunner(app, logger=_server_log, access_log=None, shutdown_timeout=SHUTDOWN_TIMEOUT_S, **options)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


class MetricsServer:
    """Serves /metrics, and a path for each health check, until it is closed or the process ends.

    It has a thread and an event loop of its own, so it answers while the caller's event loop is busy or stuck.
    """

    def __init__(
        self, registry: CollectorRegistry, host: str, port: int, checks: Mapping[str, HealthCheck] | None = None
    ) -> None:
        app, listener = _metrics_app(registry, checks or {}), listen(host, port, dual_stack=True)
        self.url = f"{url_of(listener)}metrics"
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve(app, listener)])
        self._thread.daemon = True
        self._thread.start()

    async def _serve(self, app: web.Application, listener: socket.socket) -> None:
        async with serving(app, listener, keepalive_timeout=IDLE_CLIENT_TIMEOUT_S):
            await self._closing.wait()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()


def _metrics_app(registry: CollectorRegistry, checks: Mapping[str, HealthCheck]) -> web.Application:
    async def not_found(_: web.Request) -> web.Response:
        return web.Response(status=404, text=f"this server has only {', '.join(['/metrics', *checks])}\n")

    app = web.Application()
    app.add_routes(web.get(path, make_aiohttp_handler(registry)) for path in ("/", "/metrics", "/metrics/"))
    app.add_routes(web.get(path, _health_handler(check)) for path, check in checks.items())
    app.router.add_get("/{other:.*}", not_found)
    return app


def _health_handler(check: HealthCheck) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        problem = check()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    return handle
