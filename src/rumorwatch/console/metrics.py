"""The console's Prometheus metrics. The label `coverage="reviewed"` marks figures of reviewed cascades only."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rumorwatch.console.feedback import Feedback
from rumorwatch.console.status import Status
from rumorwatch.events import CLASSES
from rumorwatch.windows import MAX_WINDOWS

_FIGURES = {
    "macro_f1": "Macro-F1",
    "accuracy": "Accuracy",
    "calibration_error": "Expected calibration error",
    "log_loss": "Log loss",
}


class _ConsoleCollector(Collector):
    def __init__(self, status: Status, feedback: Feedback) -> None:
        self._status, self._feedback = status, feedback

    def collect(self) -> Iterator[Metric]:
        windows, status = self._feedback.windows[:MAX_WINDOWS], self._status
        counts, by_class = _of_reviewed("cascades", "The number of scores"), _of_reviewed("f1", "F1", "class")
        figures = {name: _of_reviewed(name, words) for name, words in _FIGURES.items()}
        for one in windows:
            counts.add_metric(["reviewed", one.window], one.cascades)
            for name, family in figures.items():
                family.add_metric(["reviewed", one.window], getattr(one.figures, name))
            for name, f1 in one.figures.f1.items():
                if f1 is not None:
                    by_class.add_metric(["reviewed", one.window, name], f1)
        yield from (counts, by_class, *figures.values())

        verdicts = GaugeMetricFamily("rumorwatch_console_verdicts", "Cascades with a verdict.", labels=["label"])
        for name in CLASSES:
            verdicts.add_metric([name], self._feedback.verdicts.get(name, 0))
        yield verdicts
        yield GaugeMetricFamily("rumorwatch_console_unsent_verdicts", "Verdicts not yet in Kafka.", status.unsent)
        yield GaugeMetricFamily("rumorwatch_console_lag_records", "Records that are yet to be read.", status.lag)
        yield GaugeMetricFamily("rumorwatch_console_connected", "Whether Kafka answers.", status.problem is None)
        yield CounterMetricFamily("rumorwatch_console_unusable_records", "Records passed over.", status.unusable)


def _of_reviewed(name: str, words: str, *labels: str) -> GaugeMetricFamily:
    meaning = f"{words}, of reviewed cascades only."
    return GaugeMetricFamily(f"rumorwatch_reviewed_{name}", meaning, labels=["coverage", "window", *labels])


def registry_of(status: Status, feedback: Feedback) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_ConsoleCollector(status, feedback))
    return registry
