"""A worker's liveness and readiness, and the HTTP endpoints that report them."""

import logging
from time import monotonic

from prometheus_client import disable_created_metrics

from rumorwatch.http_server import MetricsServer
from rumorwatch.stream.app.metrics import Metrics

log = logging.getLogger("rumorwatch")

STUCK_AFTER_S = 300
SILENT_AFTER_S = 30
LATE_AFTER_S, LOOK_EVERY_S = 300, 10


class Health:
    """The worker writes its progress here, and the HTTP server's thread reads it.

    `turned_at` is when the event loop last ran, `heard_at` when the broker last answered, and `checkpointed_at` when
    the last checkpoint ended. All are `monotonic` times. `waiting_for` is why the worker is not serving yet.
    """

    def __init__(self) -> None:
        self.waiting_for: str | None = "starting"
        self.turned_at = self.heard_at = self.checkpointed_at = monotonic()
        self._is_late = False

    def why_not_alive(self) -> str | None:
        """Reports only what a restart would cure, so it never reports an absent broker."""
        return "the event loop is stuck" if monotonic() - self.turned_at > STUCK_AFTER_S else None

    def why_not_ready(self) -> str | None:
        """Never reports a late watermark. That would hit every worker at once, and stop the rollout that mends it."""
        if self.waiting_for:
            return self.waiting_for
        if monotonic() - self.heard_at > SILENT_AFTER_S:
            return "the broker does not answer"
        return "a checkpoint is overdue" if monotonic() - self.checkpointed_at > SILENT_AFTER_S else None

    def log_late_windows(self, metrics: Metrics) -> None:
        """Logs when windows begin to close late, with the likely cause, and when they are on time again."""
        if self.waiting_for:
            return
        samples = [sample for family in metrics.registry.collect() for sample in family.samples]

        def series(name: str) -> dict[tuple[str, ...], float]:
            return {tuple(one.labels.values()): one.value for one in samples if one.name == f"rumorwatch_{name}"}

        delay_s, was_late = series("watermark_delay_seconds")[()], self._is_late
        self._is_late = delay_s > LATE_AFTER_S
        if was_late and not self._is_late:
            log.info("windows close on time again")
        elif self._is_late and not was_late:
            cause, inputs = "another worker's input, or the forward topic", series("input_watermark_delay_seconds")
            if max(inputs.values(), default=0) > LATE_AFTER_S:
                slowest = max(inputs, key=inputs.__getitem__)
                lag = series("consumer_lag_records").get(slowest, 0)
                cause = f"{slowest[0]}, partition {slowest[1]}, which has {lag:,.0f} unread records"
            log.warning("windows close %.0f seconds late; they wait for %s", delay_s, cause)


def serve_http(metrics: Metrics, health: Health, host: str, port: int) -> str:
    """Serves /metrics, /healthz and /readyz for the rest of the process's life. Returns the URL of /metrics."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics.ready.set_function(lambda: health.why_not_ready() is None)
    checks = {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready}
    return MetricsServer(metrics.registry, host, port, checks).url
