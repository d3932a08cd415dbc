"""A feed's Prometheus metrics, and the summary of them that is logged."""

from collections import Counter as Tally
from collections.abc import Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from rumorwatch.feeds.linker import OUTCOMES


class FeedMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "rumorwatch_ingest", "registry": self.registry}
        self.connected = Gauge("connected", "Whether the feed is connected.", **own)
        self.reconnects = Counter("reconnects", "Connections that ended or could not be made.", **own)
        self.gaps = Counter("gaps", "Connections that could not resume where the last one ended.", **own)
        self.cursor = Gauge("cursor_timestamp_seconds", "The feed's time up to which Kafka has everything.", **own)
        self._events = Counter("events", "Events and other records by outcome.", ["outcome"], **own)
        self._totals = Tally[str]()
        self.count(dict.fromkeys([*OUTCOMES, "skipped", "rejected"], 0))

    def count(self, outcomes: Mapping[str, int]) -> None:
        self._totals.update(outcomes)
        for outcome, count in outcomes.items():
            self._events.labels(outcome).inc(count)

    def summary(self) -> str:
        return ", ".join(f"{count} {outcome}" for outcome, count in self._totals.items() if count or outcome == "sent")
