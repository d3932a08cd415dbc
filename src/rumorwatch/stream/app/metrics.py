"""What a worker tells Prometheus. No label has a value that comes from a record."""

import copy
from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import product
from time import perf_counter
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Info, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from rumorwatch.engine.engine import DROPPED
from rumorwatch.engine.scoring import ScoredWindows
from rumorwatch.events import Alert
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Encoding
from rumorwatch.features.rows import KINDS
from rumorwatch.models.model import Model
from rumorwatch.models.risk import risks
from rumorwatch.stream.routing.router import Router
from rumorwatch.stream.state.unfenced import COUNTED, UNKNOWN_KIND
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.stream.wire import LIVE
from rumorwatch.windows import SECOND, START_OF_TIME

_TRAFFIC = ("live", "replay")
_RISKS = [tenth / 10 for tenth in range(1, 11)]
_DELAYS_S = [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800]


class Metrics:
    """A worker's Prometheus metrics, in a registry of their own."""

    def __init__(self, model: Model) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        own: dict[str, Any] = {"namespace": "rumorwatch", "registry": registry}
        by_class, by_input = ["window", "class", "traffic"], ["topic", "partition"]
        self.records = Counter("records", "Records read from the input topics.", **own)
        self.events = Counter("events", "Events by kind and outcome.", ["kind", "outcome"], **own)
        self.skipped = Counter("skipped_records", "Records that Kafka deleted before they were read.", **own)
        self.rebalances = Counter("rebalances", "Assignments of partitions.", **own)
        self.interruptions = Counter("interruptions", "Writes that were fenced off or went unanswered.", **own)
        self.refused_models = Counter("refused_models", "Models that were not taken up on SIGHUP.", **own)
        self.lag = Gauge("consumer_lag_records", "Records that are yet to be read.", by_input, **own)
        self.standby_lag = Gauge("standby_lag_records", "Changelog records that standbys lack.", ["partition"], **own)
        self.cache = Gauge("cache_bytes", "Estimated memory of the cascades that are loaded.", **own)
        self.withdrawn_alerts = Counter("withdrawn_alerts", "Alerts that a revision has withdrawn.", **own)
        self.ready = Gauge("ready", "Whether /readyz answers 200.", **own)
        self.recovery = Gauge("recovery_seconds", "How long the last assignment took to load.", **own)
        self._model = Info("model", "The model that scores.", **own)
        self._scores = Counter("scores", "Scores written, by their likeliest class.", by_class, **own)
        self._alerts = Counter("alerts", "Alerts written, by their likeliest class.", by_class, **own)
        self._revisions = Counter("revisions", "Live scores that replace an earlier one.", ["window"], **own)
        self._model_time = Counter("model_seconds", "Time spent in the model.", ["stage"], **own)
        self._partitions = Gauge("partitions", "Partitions being served.", **own)
        self._cascades = Gauge("live_cascades", "Live cascades, in memory or on disk.", **own)
        self._live_events = Gauge("live_events", "Events of live cascades.", **own)
        self._orphans = Gauge("orphan_events", "Events whose root has not come.", **own)
        self._state = Gauge("state_bytes", "Size of the local store, standbys included.", **own)
        self._delay = Gauge("watermark_delay_seconds", "How far live event time trails the clock.", **own)
        self._input_delay = Gauge(
            "input_watermark_delay_seconds", "How far each input trails the clock.", by_input, **own
        )
        self._risks = _Histogram("rumorwatch_score_risk", "Risk of each score.", ["window", "traffic"], _RISKS)
        self._score_delays = _Histogram(
            "rumorwatch_score_delay_seconds", "From a live window's close to its first score.", ["window"], _DELAYS_S
        )
        registry.register(self._risks)
        registry.register(self._score_delays)
        for labels in (*product(KINDS, COUNTED), *product([UNKNOWN_KIND], ["rejected", *DROPPED])):
            self.events.labels(*labels)
        self._model_time.labels("score")
        self._unknown_since: int | None = None
        self.describe(model)

    def describe(self, model: Model) -> None:
        """Names the model, and starts its series at zero. Otherwise a rate would miss their first increase."""
        self._model.info({"id": model.id})
        self._classes, self._windows = model.classes, [window.name for window in model.windows]
        for window, name, traffic in product(self._windows, self._classes, _TRAFFIC):
            for counter in (self._scores, self._alerts):
                counter.labels(window, name, traffic)
            self._revisions.labels(window)
            self._risks.observe((window, traffic), np.empty(0))
            self._score_delays.observe((window,), np.empty(0))

    def with_timed_encoding(self, model: Model) -> Model:
        """A copy of the model that counts the seconds spent on encoding text."""
        model, spent = copy.copy(model), self._model_time.labels("encode")
        if model.spec.encoding:
            model.spec = model.spec._replace(encoding=_TimedEncoding(model.spec.encoding, spent))
        return model

    def timing_scores(self) -> AbstractContextManager[None]:
        return _timing(self._model_time.labels("score"))

    def observe_scores(self, scored: ScoredWindows, alerts: list[Alert], closed_by: int) -> None:
        """Counts scores and alerts. A window that ends at `closed_by` has a delay of zero."""
        traffic, fired = _TRAFFIC[scored.run is not None], scored.fired
        for labels, count in Tally((one.window, _likeliest(one.rumor_class)) for one in alerts).items():
            self._alerts.labels(*labels, traffic).inc(count)
        for number in np.flatnonzero(np.bincount(fired.windows[scored.rows])).tolist():
            own, window = scored.take(fired.windows[scored.rows] == number), self._windows[number]
            for name, count in zip(self._classes, np.bincount(own.probabilities.argmax(axis=1)).tolist(), strict=False):
                self._scores.labels(window, name, traffic).inc(count)
            self._risks.observe((window, traffic), risks(own.probabilities, self._classes).clip(0, 1))
            if traffic == "live":
                ends = fired.as_of[own.rows][fired.revisions[own.rows] == 0]
                self._score_delays.observe((window,), (closed_by - ends).clip(0) / SECOND)
                self._revisions.labels(window).inc(len(own.rows) - len(ends))

    def observe_state(self, router: Router, state_bytes: int, now: int) -> None:
        engines = [run.engine for partition in router.partitions.values() for run in partition.runs.values()]
        self._partitions.set(len(router.partitions))
        self._cascades.set(sum(engine.live_cascades for engine in engines))
        self._live_events.set(sum(engine.live_events for engine in engines))
        self._orphans.set(sum(engine.orphans for engine in engines))
        self._state.set(state_bytes)
        since = self._unknown_since = self._unknown_since or now

        def show_delay(gauge: Gauge, watermark: int) -> None:
            """The delay is computed at each scrape, so it goes on growing while the worker is held up."""
            gauge.set_function(lambda: (wall_clock() - (since if watermark == START_OF_TIME else watermark)) / SECOND)

        show_delay(self._delay, min((one.runs[LIVE].watermark for one in router.partitions.values()), default=now))
        for place, input_partition in router.inputs.items():
            show_delay(self._input_delay.labels(*place), input_partition.watermark.idle_watermark)

    def observe_pause(self) -> None:
        """Removes the series of the input partitions, which their next worker will report."""
        self._partitions.set(0)
        self.lag.clear()
        self.standby_lag.clear()
        self._input_delay.clear()
        self._unknown_since = None


def _likeliest(probabilities: dict[str, float]) -> str:
    return max(probabilities, key=probabilities.__getitem__)


class _Histogram(Collector):
    """A histogram that observes whole arrays. The client library's own needs a call for each value."""

    def __init__(self, name: str, documentation: str, labels: list[str], bounds: Sequence[float]) -> None:
        self._name, self._documentation, self._labels, self._bounds = name, documentation, labels, [*bounds, np.inf]
        self._series: dict[tuple[str, ...], tuple[Array | int, float]] = {}

    def observe(self, labels: tuple[str, ...], values: Array) -> None:
        counts, total = self._series.get(labels, (0, 0.0))
        more = np.bincount(np.searchsorted(self._bounds, values), minlength=len(self._bounds)).cumsum()
        self._series[labels] = counts + more, total + float(values.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._documentation, labels=self._labels)
        bounds = [*(str(float(bound)) for bound in self._bounds[:-1]), "+Inf"]
        for labels, (counts, total) in list(self._series.items()):
            family.add_metric(labels, list(zip(bounds, np.asarray(counts).tolist(), strict=True)), total)
        yield family


class _TimedEncoding:
    def __init__(self, encoding: Encoding, spent: Counter) -> None:
        self._encoding, self._spent = encoding, spent
        self.is_optional, self.identity = encoding.is_optional, encoding.identity
        self.posts_at_a_time = encoding.posts_at_a_time

    def embed(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        with _timing(self._spent):
            return self._encoding.embed(texts, is_root)

    def tokenize(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[bytes]:
        with _timing(self._spent):
            return self._encoding.tokenize(texts, is_root)


@contextmanager
def _timing(spent: Counter) -> Iterator[None]:
    began = perf_counter()
    yield
    spent.inc(perf_counter() - began)
