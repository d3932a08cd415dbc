"""Trains detectors, and measures them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from rumorwatch.api.arguments import ModelLike, SourceLike, as_source
from rumorwatch.engine.config import EngineConfig, require_finite
from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.evaluate import evaluate as cross_validate
from rumorwatch.evaluation.protocol import EvaluationOptions, resolve
from rumorwatch.evaluation.results import Evaluation
from rumorwatch.evaluation.splits import hold_out
from rumorwatch.evaluation.studies import Study, run_study
from rumorwatch.evaluation.windows import Candidate
from rumorwatch.explain.explanation import Explanation
from rumorwatch.features.tags import require_counts
from rumorwatch.files import StrPath, replacing
from rumorwatch.models.config import TrainConfig, TrainOptions
from rumorwatch.models.model import Model
from rumorwatch.models.registry import DEFAULT_DETECTOR, DetectorChoice
from rumorwatch.replay import replayer
from rumorwatch.replay.report import Report, measure
from rumorwatch.sources.history import History
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.training import train as training
from rumorwatch.training.collecting import collect
from rumorwatch.windows import DEFAULT_WINDOWS, parse_windows

Detectors = DetectorChoice | list[DetectorChoice] | tuple[DetectorChoice, ...] | Mapping[str, DetectorChoice]


def train(
    *sources: SourceLike,
    detector: DetectorChoice = DEFAULT_DETECTOR,
    windows: Iterable[str] = DEFAULT_WINDOWS,
    **options: Unpack[TrainOptions],
) -> Model:
    """Trains a model on labelled cascades. The keywords are the command's options.

    `detector` is a name, a `Detector`, or a scikit-learn classifier.

    >>> model = api.train(api.simulate(cascades=40, seed=0), detector="wl", windows=["15m", "1h"])
    >>> model.save("model")
    >>> api.Model.load("model").classes
    ['non-rumor', 'true', 'false', 'unverified']
    """
    config, parsed = TrainConfig(**options), parse_windows(windows)
    (unfitted,) = training.make_detectors([detector], config, options)
    (examples,) = collect(list(map(as_source, sources)), parsed, [unfitted])
    return training.train(examples, unfitted, config)


def evaluate(
    *sources: SourceLike, detector: Detectors = (), predictions: bool = False, **options: Unpack[EvaluationOptions]
) -> Evaluation:
    """Cross-validates detectors in each window, beside three controls. The keywords are the command's options.

    `detector` is what `train` takes, or several of those in a list, or in a dict by the names to show. All are
    tested on the same folds, and each further one is compared with the first. `posts` adds windows that end at
    those numbers of posts.

    >>> from sklearn.naive_bayes import MultinomialNB
    >>> source = api.simulate(cascades=60, seed=0)
    >>> found = api.evaluate(source, detector=["wl", MultinomialNB()], windows=["1h"], posts=[5])
    >>> low, high = found.windows[0].differences["MultinomialNB"]["accuracy"].interval
    >>> low < high, found.by_posts[0].window
    (True, '5 posts')
    """
    if isinstance(detector, Mapping):
        names, choices = list(map(str, detector)), list(detector.values())
    else:
        names, choices = [], list(detector) if isinstance(detector, list | tuple) else [detector]
    protocol, config, detectors = resolve(options, choices)
    parsed, names = parse_windows(protocol.windows), names or _distinct(one.name for one in detectors)
    examples = collect(list(map(as_source, sources)), parsed, detectors, sorted(set(map(int, protocol.posts))))
    candidates = dict(zip(names, map(Candidate, detectors, examples, strict=True), strict=True))
    return cross_validate(candidates, protocol, config, predictions)


def _distinct(names: Iterable[str]) -> list[str]:
    """Numbers a name that comes again."""
    seen, distinct = Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return distinct


def study(name: str, *sources: SourceLike, **options: Unpack[EvaluationOptions]) -> Study:
    """Runs one of the Kernel of Truth's experiments, by the paper's protocol unless the keywords say otherwise.

    >>> found = api.study("iterations", api.simulate(cascades=40, seed=0), min_size=1, repeats=1, trials=0)
    >>> [point.setting for point in found.points if point.detector == "wl"]
    ['0', '1', '2', '3', '4']
    """
    protocol, config, _ = resolve({"preset": "paper", **options}, [])
    return run_study(name, list(map(as_source, sources)), protocol, config)


def replay(
    source: SourceLike,
    model: ModelLike = None,
    *,
    broker: Broker | str | None = None,
    prefix: str = "rumorwatch",
    speed: float | None = None,
    timeout_s: float = 60,
    min_size: int = 1,
    detector: DetectorChoice = DEFAULT_DETECTOR,
    windows: Iterable[str] = DEFAULT_WINDOWS,
    **options: Unpack[TrainOptions],
) -> Report:
    """Streams history in time order, and measures the scores on cascades that the model has not seen.

    With no model it trains on some groups, with the options of `train`, and replays the others.

    >>> report = api.replay(api.simulate(cascades=40, seed=0), detector="wl")
    >>> [result.window for result in report.results]
    ['1h', '24h', '72h']
    """
    opened, engine_config, config = as_source(source), EngineConfig(min_size), TrainConfig(**options)
    given = None if model is None else Model.of(model)
    to_train = [] if given else training.make_detectors([detector], config, options)
    parsed = given.windows if given else parse_windows(windows)
    with ExitStack() as stack:
        cluster = None
        if broker is not None:
            from rumorwatch.replay.cluster import open_cluster  # Kafka's clients are slow to import

            require_finite(parsed)
            cluster = stack.enter_context(open_cluster(Broker.of(broker), prefix, private=given is None))
        history = History(opened, with_names=bool(cluster))
        if not history.size:
            raise RumorwatchError(f"{opened.name}: no events to replay")
        seen: list[str] = []
        if given:
            served = given
            require_counts(served.spec, history.known_counts, opened.name)
        else:
            (examples,) = collect([replace(opened, read=history.read)], parsed, to_train)
            examples = hold_out(examples, config.seed)
            served, seen = training.train(examples, to_train[0], config), [row.cascade for row in examples.rows]
        events = replayer.to_replay(history, seen, served)
        if cluster:
            scores = cluster.replay(events, history.names, served, engine_config, speed, timeout_s)
        else:
            scores = replayer.replay_embedded(events, served, engine_config, speed)
    return measure((score for score in scores if score.size >= min_size), opened.labels, served)


def write_report(evaluation: Evaluation, file: StrPath) -> None:
    """Writes an evaluation as one self-contained HTML page.

    >>> evaluation = api.evaluate(api.simulate(cascades=40, seed=0), detector="wl", windows=["1h"], split="holdout")
    >>> api.write_report(evaluation, "report.html")
    """
    from rumorwatch.evaluation.page import page  # only plots need Matplotlib

    with replacing(Path(file)) as output:
        output.write(page(evaluation).encode())


def write_plot(result: Evaluation | Study | Explanation, file: StrPath) -> None:
    """Draws an evaluation's early-detection curves, a study or an explanation, as PNG, SVG or PDF by the file's name.

    >>> api.write_plot(api.explain(api.simulate(cascades=8, seed=0), "sim0-3"), "explanation.png")
    """
    from rumorwatch.evaluation.plots import early_detection, rendered, study_plot
    from rumorwatch.explain.plots import explanation_plot

    if isinstance(result, Evaluation):
        figure = early_detection(result)
    else:
        figure = study_plot(result) if isinstance(result, Study) else explanation_plot(result)
    content = rendered(figure, Path(file).suffix)
    with replacing(Path(file)) as output:
        output.write(content)
