"""The Kernel of Truth's experiments. Each varies one thing, and measures the F1 of the minority class."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.cautions import cautions
from rumorwatch.evaluation.figures import interval, point, samples_of
from rumorwatch.evaluation.protocol import EvaluationProtocol
from rumorwatch.evaluation.results import span
from rumorwatch.evaluation.selection import Selection, select_patterns
from rumorwatch.evaluation.tasks import for_task, minority
from rumorwatch.evaluation.validation import Validation
from rumorwatch.features.compiled import Array
from rumorwatch.features.snapshot import Trees
from rumorwatch.features.tags import FOLLOWEES, FOLLOWERS, MAX_ITERATIONS, known_counts, require_counts
from rumorwatch.features.wl_batch import count_patterns
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.detector import Detector
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.metrics import ratio
from rumorwatch.models.per_window import PerWindowDetector
from rumorwatch.replay.report import aligned, decimal
from rumorwatch.sources.source import Source
from rumorwatch.training.collecting import collect
from rumorwatch.windows import FOREVER, parse_windows

log = logging.getLogger("rumorwatch")

SIZES = range(200, 801, 100)
DURATIONS = ("1h", "3h", "6h", "12h", "24h", "72h")
DEPTHS = range(1, 7)
SINGLE_ATTRIBUTES = ("size", "depth", "width", "root_degree", "leaves", "nodes_1d", "nodes_1w")
PAIR = ("wl-linear", "wl")
NO_INFORMATION, WHOLE = "no-information", "all"


@dataclass(frozen=True)
class Point:
    """The F1 of one detector at one setting of a study, with its 95% interval."""

    setting: str
    detector: str
    cascades: int
    f1: float | None
    interval: tuple[float, float] | None
    share_of_full: float | None = None
    """In the studies `time` and `depth`, this F1 as a share of the F1 on whole cascades."""
    share_of_nodes: float | None = None
    """In those studies, the share of all nodes that the truncated cascades keep."""


@dataclass
class Study:
    """The results of one of the Kernel of Truth's experiments. `api.study` returns one.

    `points` has the F1 of the `minority` class for each detector, at each setting of what the study `varies`. The
    study `patterns` has a `selection` instead. Read `notes` before relying on the figures.

    `table()` formats it for a terminal, `api.write_plot` draws it, and `api.to_frame` gives a data frame.
    """

    name: str
    sources: list[str]
    varies: str
    minority: str = ""
    notes: list[str] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    selection: Selection | None = None

    def __post_init__(self) -> None:
        self._samples: dict[tuple[str, str], Array] = {}

    @property
    def title(self) -> str:
        what = "what distinguishes" if self.selection else "F1 of"
        return f"{self.name} on {', '.join(self.sources)}: {what} the class {self.minority}"

    def difference(
        self, one: tuple[str, str], other: tuple[str, str]
    ) -> tuple[float | None, tuple[float, float] | None]:
        """Returns the F1 of `one` minus that of `other`, with the 95% interval of that difference.

        Each names a point by its setting and detector, as in `("2", "wl")`. Both must have the same cascades.
        """
        values = self._samples[one] - self._samples[other]
        return point(values), interval(values)

    def table(self) -> str:
        """Returns the table that `rumorwatch study` prints."""
        if self.selection:
            return self.selection.table()
        is_truncation = self.name in ("time", "depth")
        cells = [[self.varies, "detector", "cascades", "F1", "95%", *["of full F1", "of nodes"] * is_truncation]]
        for one in self.points:
            shares = ["-" if share is None else f"{share:.0%}" for share in (one.share_of_full, one.share_of_nodes)]
            figures = [str(one.cascades), decimal(one.f1), span(one.interval), *shares * is_truncation]
            cells.append([one.setting, one.detector, *figures])
        return aligned(cells, left=2)


Cell = tuple[str, Validation, Trees, Detector]
"""One measurement to make: the name of its setting, the folds, the trees and the detector."""


@dataclass(frozen=True)
class _Plan:
    """What a study starts from. The last window of the examples holds the whole cascades."""

    study: Study
    validation: Validation
    config: TrainConfig

    def baseline(self, name: str) -> Detector:
        return PerWindowDetector(name, self.config if name in PAIR else replace(self.config, tag=None))

    def pair(self, setting: str, validation: Validation, trees: Trees, **changes: int) -> Iterator[Cell]:
        """Yields the cells of one setting: both WL detectors, and the control without information."""
        for name in PAIR:
            yield setting, validation, trees, PerWindowDetector(name, replace(self.config, **changes))  # type: ignore[arg-type]
        yield setting, validation, trees, self.baseline(NO_INFORMATION)


def _baselines(plan: _Plan) -> Iterator[Cell]:
    validation = plan.validation
    trees = validation.examples.trees(-1)
    known = known_counts(trees.entries)
    medians = [f"{name}_median" for name, tag in (("followers", FOLLOWERS), ("followees", FOLLOWEES)) if known & tag]
    names = [NO_INFORMATION, *(f"attribute:{name}" for name in (*SINGLE_ATTRIBUTES, *medians))]
    names += ["attributes-linear", "attributes", "wl-linear", "wl"]
    if known & FOLLOWEES:
        names += ["wl-linear-followees", "wl-followees"]
    else:
        plan.study.notes.append("the source has no counts of followees, so the detectors that need them are left out")
    return ((validation.examples.windows[-1].name, validation, trees, plan.baseline(name)) for name in names)


def _iterations(plan: _Plan) -> Iterator[Cell]:
    validation = plan.validation
    for iterations in range(MAX_ITERATIONS + 1):
        yield from plan.pair(str(iterations), validation, validation.examples.trees(-1), iterations=iterations)


def _min_size(plan: _Plan) -> Iterator[Cell]:
    for size in SIZES:
        validation = replace(plan.validation, examples=plan.validation.examples.at_least(size, -1))
        try:
            validation.folds  # noqa: B018
        except RumorwatchError as error:
            plan.study.notes.append(f"the study stops short of {size} nodes: {error}")
            return
        yield from plan.pair(str(size), validation, validation.examples.trees(-1))


def _time(plan: _Plan) -> Iterator[Cell]:
    validation = plan.validation
    for number, window in enumerate(validation.examples.windows):
        yield from plan.pair(window.name, validation, validation.examples.trees(number))


def _depth(plan: _Plan) -> Iterator[Cell]:
    validation = plan.validation
    whole = validation.examples.trees(-1)
    for depth in DEPTHS:
        yield from plan.pair(str(depth), validation, whole.to_depth(depth))
    yield from plan.pair(WHOLE, validation, whole)


STUDIES: dict[str, tuple[str, Callable[[_Plan], Iterator[Cell]] | None]] = {
    "baselines": ("window", _baselines),
    "iterations": ("iterations", _iterations),
    "min-size": ("minimum size", _min_size),
    "time": ("time", _time),
    "depth": ("depth", _depth),
    "patterns": ("pattern", None),
}
"""By each study's name, what it varies and the function that lists its cells."""


def run_study(name: str, sources: Sequence[Source], protocol: EvaluationProtocol, config: TrainConfig) -> Study:
    if name not in STUDIES:
        raise RumorwatchError(f"the study {name!r} is not one of {', '.join(STUDIES)}")
    (varies, cells), windows = STUDIES[name], parse_windows(protocol.windows)
    if name == "time" and len(windows) == 1:
        windows = parse_windows([*(DURATIONS if windows[0].length == FOREVER else [windows[0].name]), WHOLE])
    elif name != "time" and len(windows) > 1:
        raise RumorwatchError(f"the study {name} takes one --window")
    examples = for_task(collect(sources, windows, [PerWindowDetector(NO_INFORMATION, config)])[0], protocol.task)
    study = Study(name, examples.sources, varies)
    known = known_counts(examples.trees(-1).entries)
    if not config.tag and name != "baselines":
        config = replace(config, tag="followees" if known & FOLLOWEES else "children")
        study.notes.append(f"nodes are tagged with their {config.tag}; --tag chooses another")
    require_counts(config.spec("children"), known, examples.name)

    examples = examples.at_least(SIZES[0] if name == "min-size" else protocol.min_size, -1)
    validation = Validation(examples, protocol.split, protocol.repeats, config.seed)
    study.notes += cautions(validation)
    study.minority = minority(examples)
    if name == "time" and protocol.min_size > 1:
        study.notes.append("as in the paper, cascades are chosen by their final size, which is not known early on")
    validation = replace(validation, focus=study.minority if protocol.goal == "minority-f1" else None)
    if cells:
        _measure(study, cells(_Plan(study, validation, config)))
    else:
        study.selection = select_patterns(validation, config, study.minority)
    return study


def _measure(study: Study, cells: Iterator[Cell]) -> None:
    """Cross-validates each cell, and adds its point to the study."""
    nodes = {}
    for setting, validation, trees, detector in cells:
        log.info("%s %s: %s", study.varies, setting, detector.name)
        examples = validation.examples
        evidence = Evidence(count_patterns(trees, detector.spec), trees if detector.spec.with_trees else None)
        data = replace(validation.training_data(examples), windows={setting: evidence})
        tested = validation.tested(validation.fit(detector, data), setting)
        found = samples_of(tested, examples.targets, examples.groups, examples.classes, study.minority, validation.seed)
        f1 = study._samples[setting, detector.name] = found["minority_f1"]
        study.points.append(Point(setting, detector.name, len(examples), point(f1), interval(f1)))
        nodes[setting] = len(trees.entries)
    if study.name in ("time", "depth"):
        full = study.points[-1].setting
        study.points = [
            replace(
                one,
                share_of_full=point(
                    ratio(study._samples[one.setting, one.detector], study._samples[full, one.detector])
                ),
                share_of_nodes=nodes[one.setting] / nodes[full],
            )
            for one in study.points
        ]
