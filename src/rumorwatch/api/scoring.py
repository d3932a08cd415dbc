"""Puts a trained model to work, on a source or through running workers."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from rumorwatch.api.arguments import ModelLike, SourceLike, as_source
from rumorwatch.engine.config import EngineConfig
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Alert, Score
from rumorwatch.explain.explain import explain as explain_score
from rumorwatch.explain.explanation import Explanation
from rumorwatch.models.model import Model
from rumorwatch.replay import alerting, embedded
from rumorwatch.stream.clients.broker import Broker

if TYPE_CHECKING:
    from rumorwatch.stream.clients.score_reader import ScoreReader


def score(source: SourceLike, model: ModelLike = None, min_size: int = 1) -> Iterator[Score]:
    """Yields one score for each cascade and window, by default from the packaged model. Events may be in any order.

    >>> events = [
    ...     {"cascade": "a", "id": "a", "kind": "post", "time": "2026-01-07T10:00:00Z", "text": "The bridge is closed"},
    ...     {"cascade": "a", "id": "b", "kind": "reply", "time": "2026-01-07T12:00:00Z", "text": "Source?"},
    ... ]
    >>> [(score.window, score.size) for score in api.score(events)]
    [('1h', 1), ('24h', 2), ('72h', 2)]
    """
    opened = as_source(source, with_labels=False)
    return chain.from_iterable(embedded.score_source(opened, Model.of(model), EngineConfig(min_size)))


def alerts(
    source: SourceLike,
    model: ModelLike = None,
    *,
    precision: float | None = None,
    per_day: float | None = None,
    sample: SourceLike | None = None,
    risk: float | None = None,
    min_size: int = 1,
) -> Iterator[Alert]:
    """Yields the alerts that a worker would raise.

    Give one of `precision`, `risk` and `per_day`. The threshold for `per_day` is fitted on `sample`, or else on
    the source itself.

    >>> alert = next(api.alerts(api.simulate(cascades=8, seed=0), risk=0.1))
    >>> alert.risk >= alert.threshold, sorted(alert.evidence)
    (True, ['accounts', 'replies', 'root text', 'shape', 'timing'])
    """
    opened, loaded = as_source(source), Model.of(model)
    fitted_on = as_source(sample) if sample is not None else opened if per_day else None
    threshold = alerting.choose_threshold(loaded, precision, per_day, fitted_on, risk, min_size)
    if threshold is None:
        raise RumorwatchError(alerting.ASK_FOR_ONE)
    return alerting.alerts_of(opened, loaded, EngineConfig(min_size, alert_risk=threshold))


def explain(
    source: SourceLike, cascade: str | int, model: ModelLike = None, window: str | None = None, top: int = 10
) -> Explanation:
    """Says why a cascade has its score in one window, by default the model's last, and quotes the `top` replies.

    >>> found = api.explain(api.simulate(cascades=8, seed=0), "sim0-3", window="1h")
    >>> abs(found.baseline + sum(found.evidence.values()) - found.score.risk) < 0.001
    True
    """
    return explain_score(as_source(source, with_labels=False), Model.of(model), str(cascade), window, top)


def provisional(cascade: str | int, broker: Broker | str, prefix: str = "rumorwatch", timeout_s: float = 30) -> Score:
    """Asks the worker that holds a live cascade for its score so far.

    >>> api.provisional("a", "localhost:9092", prefix="rumorwatch").window
    'provisional'
    """
    from rumorwatch.stream.clients.query import provisional_score  # Kafka's clients are slow to import

    return provisional_score(str(cascade), Broker.of(broker), prefix, timeout_s)


def state(
    cascade: str | int, broker: Broker | str, prefix: str = "rumorwatch", timeout_s: float = 30
) -> dict[str, Any]:
    """Asks the workers what their table holds for a cascade: its tree, its WL state and its thread.

    >>> api.state("a", "localhost:9092", prefix="rumorwatch")["state"]
    'live'
    """
    from rumorwatch.stream.clients.query import table_entry  # Kafka's clients are slow to import

    return table_entry(str(cascade), Broker.of(broker), prefix, timeout_s)


def follow_scores(
    broker: Broker | str, prefix: str = "rumorwatch", *, from_start: bool = True, idle_timeout_s: float | None = None
) -> ScoreReader:
    """Follows the live scores that the workers of a prefix write. Loop over the result with `for` or `async for`.

    With `from_start=False`, the scores that were written before this call are skipped. With `idle_timeout_s`,
    the loop ends once the topic has been read to its end and no score has come for that long. Without it,
    the loop waits for ever, and outlasts a restart of the broker.

    The scores of replays and of aborted transactions are left out. A window's revisions come in rising order.

    >>> for score in api.follow_scores("localhost:9092", prefix="rumorwatch"):
    ...     print(score.cascade, score.window)
    ...     break
    a 1h
    """
    from rumorwatch.stream.clients.score_reader import ScoreReader
    from rumorwatch.stream.topics import Topics

    return ScoreReader(Broker.of(broker), Topics(prefix), from_start, idle_timeout_s)
