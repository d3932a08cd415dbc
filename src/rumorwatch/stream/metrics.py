"""What a worker tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Info, ProcessCollector, start_http_server

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.ingest import OUTCOMES
from rumorwatch.models.model import Model


class Metrics:
    def __init__(self, model: Model) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Info("rumorwatch_model", "The model that scores.", registry=registry).info({"id": model.id})
        self.records = Counter("rumorwatch_records", "Records read from the events topic.", registry=registry)
        self.events = Counter("rumorwatch_events", "Events by outcome.", ["outcome"], registry=registry)
        self.scores = Counter("rumorwatch_scores", "Scores written.", ["window"], registry=registry)
        self.alerts = Counter("rumorwatch_alerts", "Alerts written.", ["window"], registry=registry)
        self.partitions = Gauge("rumorwatch_partitions", "Partitions being served.", registry=registry)
        self.live_cascades = Gauge("rumorwatch_live_cascades", "Cascades in memory.", registry=registry)
        self.live_events = Gauge("rumorwatch_live_events", "Events in memory.", registry=registry)
        for outcome in (*OUTCOMES, "orphaned", "forwarded", "rejected"):
            self.events.labels(outcome)
        for window in model.windows:
            self.scores.labels(window.name)
            self.alerts.labels(window.name)

    def serve(self, host: str, port: int) -> int:
        """Starts answering /metrics, and returns the port."""
        try:
            return start_http_server(port, host, self._registry)[0].server_port
        except OSError as error:
            raise RumorwatchError(
                f"cannot serve /metrics on {host}:{port}: {error.strerror}; choose another --port"
            ) from None
