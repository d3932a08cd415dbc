"""The commands' jobs as functions. Messages and progress go to the logger "rumorwatch"."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Unpack

import msgspec

from rumorwatch.console import comparing, exporting
from rumorwatch.console.comparing import Comparison
from rumorwatch.console.store import open_store
from rumorwatch.engine.config import EngineConfig, require_finite
from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.evaluate import evaluate as cross_validate
from rumorwatch.evaluation.protocol import EvaluationOptions, settle
from rumorwatch.evaluation.results import Evaluation
from rumorwatch.evaluation.splits import hold_out
from rumorwatch.evaluation.studies import Study, run_study
from rumorwatch.events import Alert, Event, Score
from rumorwatch.explain.explain import explain as explain_score
from rumorwatch.explain.explanation import Explanation
from rumorwatch.features.attributes import ATTRIBUTES
from rumorwatch.features.tags import parse_spec, require_counts
from rumorwatch.features.wl import pattern_name
from rumorwatch.files import StrPath, replacing
from rumorwatch.models.config import TrainConfig, TrainOptions
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.model import Model
from rumorwatch.rejections import Rejections
from rumorwatch.replay import alerting, embedded, replayer
from rumorwatch.replay.report import Report, measure
from rumorwatch.sources import inspection
from rumorwatch.sources.convert import write_folder, write_private_folder
from rumorwatch.sources.history import History
from rumorwatch.sources.inspection import Inspection
from rumorwatch.sources.readers.detect import open_source
from rumorwatch.sources.simulate import simulate
from rumorwatch.sources.source import Label, Source
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.training import train as training
from rumorwatch.training.encoders.choice import spec_for
from rumorwatch.training.examples import Examples, collect
from rumorwatch.windows import DEFAULT_WINDOWS, Window, parse_windows

__all__ = [
    "Alert",
    "Broker",
    "Comparison",
    "Evaluation",
    "Event",
    "Explanation",
    "Features",
    "Inspection",
    "Label",
    "Model",
    "Rejections",
    "Report",
    "RumorwatchError",
    "Score",
    "Source",
    "Study",
    "alerts",
    "compare",
    "convert",
    "evaluate",
    "explain",
    "export_reviews",
    "features",
    "inspect",
    "open_source",
    "provisional",
    "replay",
    "reviews_csv",
    "score",
    "simulate",
    "study",
    "train",
    "write_plot",
    "write_report",
]


class Features(msgspec.Struct, omit_defaults=True):
    cascade: str
    window: str
    size: int
    wl: dict[str, int]
    attributes: dict[str, float | None] | None = None


def convert(source: Source | StrPath, folder: StrPath, sanitize: bool = False) -> int:
    """Writes a cascade folder, and returns the number of events. `sanitize` leaves out all that could identify."""
    source = _source(source)
    return write_private_folder(source, Path(folder)) if sanitize else write_folder(source, Path(folder))


def features(
    source: Source | StrPath,
    windows: Iterable[str] = DEFAULT_WINDOWS,
    iterations: int = 2,
    min_size: int = 1,
    *,
    tag: str | None = None,
    neighbours: str = "children",
    attributes: bool = False,
) -> Iterator[Features]:
    """The WL counts of each cascade in each window, and its attributes if asked for."""
    cut_at, spec = parse_windows(windows), parse_spec(iterations, tag or "children", neighbours)
    for fired in embedded.fire_windows(
        _source(source, with_labels=False), cut_at, spec._replace(with_trees=attributes), EngineConfig(min_size)
    ):
        ends, values = fired.counts.ends.tolist(), Evidence.of(fired.counts, fired.trees).attributes
        for row, cascade in enumerate(fired.cascades):
            counts = sorted(fired.counts.entries[ends[row] : ends[row + 1]].tolist())
            wl = {pattern_name(pattern): count for pattern, count in counts}
            found = Features(cascade, cut_at[fired.windows[row]].name, int(fired.sizes[row]), wl)
            if values is not None:
                found.attributes = {
                    name: x if x == x else None for name, x in zip(ATTRIBUTES, values[row].tolist(), strict=True)
                }
            yield found


def inspect(source: Source | StrPath, windows: Iterable[str] = DEFAULT_WINDOWS) -> Inspection:
    """What a source holds, and what became of each of its records."""
    cut_at = parse_windows(windows)
    return inspection.inspect(_source(source), cut_at)


def train(
    *sources: Source | StrPath, windows: Iterable[str] = DEFAULT_WINDOWS, **options: Unpack[TrainOptions]
) -> Model:
    config, cut_at = TrainConfig(**options), parse_windows(windows)
    return training.train(_examples(sources, cut_at, config), config)


def evaluate(
    *sources: Source | StrPath,
    predictions: bool = False,
    **options: Unpack[EvaluationOptions],
) -> Evaluation:
    """Cross-validates a detector in each window, beside three controls. The keywords are the command's options."""
    protocol, config = settle(options)
    cut_at = parse_windows(protocol.windows)
    return cross_validate(_examples(sources, cut_at, config), protocol, config, predictions)


def study(name: str, *sources: Source | StrPath, **options: Unpack[EvaluationOptions]) -> Study:
    """One of the Kernel of Truth's experiments, by the paper's protocol unless the keywords say otherwise."""
    return run_study(name, list(map(_source, sources)), *settle({"preset": "paper", **options}))


def write_report(evaluation: Evaluation, file: StrPath) -> None:
    """One self-contained HTML page."""
    from rumorwatch.evaluation.page import page  # only plots need Matplotlib

    with replacing(Path(file)) as output:
        output.write(page(evaluation).encode())


def write_plot(result: Study | Explanation, file: StrPath) -> None:
    """As PNG, SVG or PDF, by the file's name."""
    from rumorwatch.evaluation.plots import rendered, study_plot
    from rumorwatch.explain.plots import explanation_plot

    content = rendered(study_plot(result) if isinstance(result, Study) else explanation_plot(result), Path(file).suffix)
    with replacing(Path(file)) as output:
        output.write(content)


def score(source: Source | StrPath, model: Model | StrPath | None = None, min_size: int = 1) -> Iterator[Score]:
    """One score per cascade and window. The events may be in any order."""
    return chain.from_iterable(
        embedded.score_source(_source(source, with_labels=False), _model(model), EngineConfig(min_size))
    )


def alerts(
    source: Source | StrPath,
    model: Model | StrPath | None = None,
    *,
    precision: float | None = None,
    per_day: float | None = None,
    sample: Source | StrPath | None = None,
    risk: float | None = None,
    min_size: int = 1,
) -> Iterator[Alert]:
    """Give a `precision`, a `risk`, or a number `per_day`, which is fitted on `sample` or else on the source."""
    source, model = _source(source), _model(model)
    fitted_on = _source(sample) if sample else source if per_day else None
    threshold = alerting.choose_threshold(model, precision, per_day, fitted_on, risk, min_size)
    if threshold is None:
        raise RumorwatchError(alerting.ASK_FOR_ONE)
    return alerting.alerts_of(source, model, EngineConfig(min_size, alert_risk=threshold))


def provisional(cascade: str | int, broker: Broker | str, prefix: str = "rumorwatch", timeout_s: float = 30) -> Score:
    """A live cascade's score so far, from the worker that has it."""
    from rumorwatch.stream.clients.query import provisional_score  # only this job and replay need Kafka's clients

    return provisional_score(str(cascade), Broker.of(broker), prefix, timeout_s)


def explain(
    source: Source | StrPath,
    cascade: str | int,
    model: Model | StrPath | None = None,
    window: str | None = None,
    top: int = 10,
) -> Explanation:
    """Why a cascade has its score in one window, by default the model's last."""
    return explain_score(_source(source, with_labels=False), _model(model), str(cascade), window, top)


def replay(
    source: Source | StrPath,
    model: Model | StrPath | None = None,
    *,
    broker: Broker | str | None = None,
    prefix: str = "rumorwatch",
    speed: float | None = None,
    timeout_s: float = 60,
    min_size: int = 1,
    windows: Iterable[str] = DEFAULT_WINDOWS,
    **options: Unpack[TrainOptions],
) -> Report:
    """Streams history in time order, and measures the scores on cascades that the model has not seen.

    With no model it trains on some groups, with `windows` and the options of `train`, and replays the others.
    """
    source, engine_config, config = _source(source), EngineConfig(min_size), TrainConfig(**options)
    given = None if model is None else _model(model)
    cut_at = given.windows if given else parse_windows(windows)
    with ExitStack() as stack:
        cluster = None
        if broker is not None:
            from rumorwatch.replay.cluster import open_cluster  # only this job needs Kafka's clients

            require_finite(cut_at)
            cluster = stack.enter_context(open_cluster(Broker.of(broker), prefix, private=given is None))
        history = History(source, with_names=bool(cluster))
        if not history.size:
            raise RumorwatchError(f"{source.name}: no events to replay")
        seen: list[str] = []
        if given:
            model = given
            require_counts(model.spec, history.known_counts, source.name)
        else:
            examples = _examples([replace(source, read=history.read)], cut_at, config)
            examples = hold_out(examples, config.seed)
            model = training.train(examples, config)
            seen = [row.cascade for row in examples.rows]
        events = replayer.to_replay(history, seen, model)
        if cluster:
            scores = cluster.replay(events, history.names, model, engine_config, speed, timeout_s)
        else:
            scores = replayer.replay_embedded(events, model, engine_config, speed)
    return measure((score for score in scores if score.size >= min_size), source.labels, model)


def reviews_csv(store: StrPath) -> bytes:
    """The verdicts in a console's store, safe to open in a spreadsheet."""
    with open_store(Path(store)) as opened, opened.reading() as db:
        return exporting.reviews_csv(db)


def export_reviews(store: StrPath, folder: StrPath, hold_out: float = 0) -> int:
    """Writes the reviewed cascades as a cascade folder, less that share of the stories, and returns their number."""
    with open_store(Path(store)) as opened, opened.reading() as db:
        source = exporting.reviewed_source(db, str(store), hold_out)
        write_folder(source, Path(folder))
    return len(source.labels)


def compare(store: StrPath, model: Model | StrPath) -> Comparison:
    """A new model beside the scores that were given live, on reviewed cascades that it has not learned from."""
    with open_store(Path(store)) as opened, opened.reading() as db:
        return comparing.compare(db, str(store), _model(model))


def _examples(sources: Iterable[Source | StrPath], windows: tuple[Window, ...], config: TrainConfig) -> Examples:
    return collect(list(map(_source, sources)), windows, spec_for(config), config.hindsight)


def _source(source: Source | StrPath, with_labels: bool = True) -> Source:
    return source if isinstance(source, Source) else open_source(source, with_labels=with_labels)


def _model(model: Model | StrPath | None) -> Model:
    return model if isinstance(model, Model) else Model.load(model)
