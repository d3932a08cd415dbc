"""A worker's liveness and readiness, and the HTTP endpoints that report them."""

from time import monotonic

from prometheus_client import disable_created_metrics

from rumorwatch.http_server import MetricsServer
from rumorwatch.stream.app.metrics import Metrics

STUCK_AFTER_S = 300
SILENT_AFTER_S = 30


class Health:
    """The worker writes its progress here, and the HTTP server's thread reads it.

    `turned_at` is when the event loop last ran, `heard_at` when the broker last answered, and `checkpointed_at` when
    the last checkpoint ended. All are `monotonic` times. `waiting_for` is why the worker is not serving yet.
    """

    def __init__(self) -> None:
        self.waiting_for: str | None = "starting"
        self.turned_at = self.heard_at = self.checkpointed_at = monotonic()

    def why_not_alive(self) -> str | None:
        """Reports only what a restart would cure, so it never reports an absent broker."""
        return "the event loop is stuck" if monotonic() - self.turned_at > STUCK_AFTER_S else None

    def why_not_ready(self) -> str | None:
        if self.waiting_for:
            return self.waiting_for
        if monotonic() - self.heard_at > SILENT_AFTER_S:
            return "the broker does not answer"
        return "a checkpoint is overdue" if monotonic() - self.checkpointed_at > SILENT_AFTER_S else None


def serve_http(metrics: Metrics, health: Health, host: str, port: int) -> str:
    """Serves /metrics, /healthz and /readyz for the rest of the process's life. Returns the URL of /metrics."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics.ready.set_function(lambda: health.why_not_ready() is None)
    checks = {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready}
    return MetricsServer(metrics.registry, host, port, checks).url
