"""A worker's HTTP endpoints: /metrics, /healthz and /readyz. They answer from a thread of their own."""

import socket
import threading
from collections.abc import Callable, Iterable
from socketserver import ThreadingMixIn
from time import monotonic
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import disable_created_metrics, make_wsgi_app

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.app.metrics import Metrics

STUCK_AFTER_S = 300
SILENT_AFTER_S = 30


class Health:
    def __init__(self) -> None:
        self.waiting_for: str | None = "starting"
        self.turned_at = self.heard_at = self.checkpointed_at = monotonic()

    def why_not_alive(self) -> str | None:
        """Only what a restart would cure, so never the broker's absence."""
        return "the event loop is stuck" if monotonic() - self.turned_at > STUCK_AFTER_S else None

    def why_not_ready(self) -> str | None:
        if self.waiting_for:
            return self.waiting_for
        if monotonic() - self.heard_at > SILENT_AFTER_S:
            return "the broker does not answer"
        return "a checkpoint is overdue" if monotonic() - self.checkpointed_at > SILENT_AFTER_S else None


def serve_http(metrics: Metrics, health: Health, host: str, port: int) -> int:
    """Starts answering, and returns the port."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics.ready.set_function(lambda: health.why_not_ready() is None)
    scrape, checks = (
        make_wsgi_app(metrics.registry),
        {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready},
    )

    def answer(request: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        if request["PATH_INFO"].rstrip("/") in ("", "/metrics"):
            return scrape(request, start_response)  # type: ignore[no-any-return]
        if not (check := checks.get(request["PATH_INFO"])):
            start_response("404 Not Found", [("Content-Type", "text/plain")])
            return [b"there are /metrics, /healthz and /readyz\n"]
        fault = check()
        start_response("503 Service Unavailable" if fault else "200 OK", [("Content-Type", "text/plain")])
        return [f"{fault or 'ok'}\n".encode()]

    class Server(ThreadingMixIn, WSGIServer):
        daemon_threads = True
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            """A client that hangs up or falls silent is no fault of the worker's."""

    try:
        server = Server((host, port), _QuietHandler)
    except OSError as error:
        message = f"cannot serve /metrics on {host}:{port}: {error.strerror}; choose another --port"
        raise RumorwatchError(message) from None
    server.set_app(answer)
    threading.Thread(target=server.serve_forever, args=[60], daemon=True).start()
    return server.server_port


class _QuietHandler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, *_: Any) -> None:
        pass
