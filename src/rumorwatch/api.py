"""The commands' jobs as functions. Messages and progress go to the logger "rumorwatch"."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event, Score
from rumorwatch.features.wl import pattern_name
from rumorwatch.files import StrPath
from rumorwatch.models.model import Model
from rumorwatch.rejections import Rejections
from rumorwatch.replay import embedded, inspection, replayer, training
from rumorwatch.replay.convert import write_folder
from rumorwatch.replay.history import History
from rumorwatch.replay.inspection import Inspection
from rumorwatch.replay.readers.detect import open_source
from rumorwatch.replay.report import Report, measure
from rumorwatch.replay.simulate import simulate
from rumorwatch.replay.source import Label, Source
from rumorwatch.stream.rules import Rules, require_finite
from rumorwatch.windows import DEFAULT_WINDOWS, parse_windows

__all__ = [
    "Event",
    "Features",
    "Inspection",
    "Label",
    "Model",
    "Rejections",
    "Report",
    "RumorwatchError",
    "Score",
    "Source",
    "convert",
    "features",
    "inspect",
    "open_source",
    "replay",
    "score",
    "simulate",
    "train",
]


class Features(msgspec.Struct):
    cascade: str
    window: str
    size: int
    wl: dict[str, int]


def convert(source: Source | StrPath, folder: StrPath) -> int:
    """Writes a cascade folder, and returns the number of events."""
    return write_folder(_source(source), Path(folder))


def features(
    source: Source | StrPath, windows: Iterable[str] = DEFAULT_WINDOWS, iterations: int = 2, min_size: int = 1
) -> Iterator[Features]:
    """The WL counts of each cascade in each window."""
    cut_at = parse_windows(windows)
    for cuts in embedded.cut_source(_source(source), cut_at, iterations, Rules(min_size)):
        ends = cuts.counts.ends.tolist()
        for row, cascade in enumerate(cuts.cascades):
            counts = sorted(cuts.counts.entries[ends[row] : ends[row + 1]].tolist())
            wl = {pattern_name(pattern): count for pattern, count in counts}
            yield Features(cascade, cut_at[cuts.windows[row]].name, int(cuts.sizes[row]), wl)


def inspect(source: Source | StrPath, windows: Iterable[str] = DEFAULT_WINDOWS) -> Inspection:
    """What a source holds, and what became of each of its records."""
    cut_at = parse_windows(windows)
    return inspection.inspect(_source(source), cut_at)


def train(
    *sources: Source | StrPath, windows: Iterable[str] = DEFAULT_WINDOWS, iterations: int = 2, seed: int = 0
) -> Model:
    return training.train([_source(source) for source in sources], parse_windows(windows), iterations, seed)


def score(source: Source | StrPath, model: Model | StrPath, min_size: int = 1) -> Iterator[Score]:
    """One score per cascade and window. The events may be in any order."""
    return chain.from_iterable(embedded.score_source(_source(source), _model(model), Rules(min_size)))


def replay(
    source: Source | StrPath,
    model: Model | StrPath | None = None,
    *,
    broker: str | None = None,
    prefix: str = "rumorwatch",
    speed: float | None = None,
    timeout_s: float = 60,
    min_size: int = 1,
    windows: Iterable[str] = DEFAULT_WINDOWS,
    iterations: int = 2,
    seed: int = 0,
) -> Report:
    """Streams history in time order, and measures the scores on cascades that the model has not seen.

    With no model it trains on some groups, with `windows`, `iterations` and `seed`, and replays the others.
    """
    source, rules = _source(source), Rules(min_size)
    given = None if model is None else _model(model)
    cut_at = given.windows if given else parse_windows(windows)
    with ExitStack() as stack:
        cluster = None
        if broker is not None:
            from rumorwatch.replay.cluster import open_cluster  # only this job needs Kafka's clients

            require_finite(cut_at)
            cluster = stack.enter_context(open_cluster(broker, prefix, private=given is None))
        history = History(source)
        if not history.size:
            raise RumorwatchError(f"{source.name}: no events to replay")
        if given:
            model, events = given, replayer.within_reach(history.read(), given)
        else:
            learned, held = replayer.hold_out(source, history, seed)
            model = training.train([learned], cut_at, iterations, seed)
            events = replayer.within_reach(held(), model)
        if cluster:
            scores = cluster.replay(events, model, rules, speed, timeout_s)
        else:
            scores = replayer.replay_embedded(events, model, rules, speed)
    return measure((score for score in scores if score.size >= min_size), source.labels, model)


def _source(source: Source | StrPath) -> Source:
    return source if isinstance(source, Source) else open_source(source)


def _model(model: Model | StrPath) -> Model:
    return model if isinstance(model, Model) else Model.load(model)
