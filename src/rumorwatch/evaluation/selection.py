"""The patterns that an L1 penalty keeps, and how much that choice changes from split to split."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np

from rumorwatch.evaluation.validation import Validation
from rumorwatch.features.wl import parse_pattern, pattern_name
from rumorwatch.features.wl_batch import count_patterns
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.folds import Fold
from rumorwatch.models.learners import linear
from rumorwatch.models.learners.training_matrix import TrainingMatrix, leaf_size
from rumorwatch.models.motifs import Motif, find_motifs
from rumorwatch.models.parallel import in_turn
from rumorwatch.replay.report import aligned, decimal

SHOWN = 9


@dataclass(frozen=True)
class SelectedPattern:
    pattern: str
    selected: float
    """The share of the fits that kept the pattern."""
    weight: float
    """The pattern's mean weight over all fits. A positive one speaks for the minority class."""


@dataclass(frozen=True)
class Selection:
    """The result of the study `patterns`: the patterns that were kept, and how well the fits agree."""

    fits: int
    mean_selected: float
    stability: float | None
    """The mean Jaccard index between the patterns of two fits. Pairs in which neither kept any are left out."""
    share_of_iteration_0: float | None
    patterns: list[SelectedPattern]
    """The patterns that were kept most often. Ties go to the larger absolute weight."""
    motifs: dict[str, Motif]

    def table(self) -> str:
        cells = [["pattern", "its node", "neighbours", "selected", "weight"]]
        for one in self.patterns:
            motif = self.motifs[one.pattern]
            neighbours = "-" if one.pattern.startswith("0:") else str(sum(motif.neighbours.values()))
            cells.append([one.pattern, motif.tag, neighbours, f"{one.selected:.0%}", f"{one.weight:+.3f}"])
        return (
            f"{aligned(cells, left=2)}\n\n{self.fits} fits kept {self.mean_selected:.1f} patterns on average. "
            f"Jaccard index between two fits: {decimal(self.stability)}. "
            f"Share of iteration 0: {decimal(self.share_of_iteration_0)}."
        )


def select_patterns(validation: Validation, config: TrainConfig, minority: str) -> Selection:
    """Fits an L1 logistic regression of the minority class against the rest, on each training part."""
    examples, spec = validation.examples, config.spec("children")
    evidence = Evidence(count_patterns(examples.trees(-1), spec))
    is_minority = np.array([row.label == minority for row in examples.rows], int)

    def fit(fold: Fold) -> dict[str, float]:
        train, part = fold.train, evidence.take(fold.train)
        patterns, focus = part.common_patterns(leaf_size(len(train))), 1 if validation.focus else None
        data = TrainingMatrix(
            part.matrix(patterns), len(patterns), is_minority[train], examples.groups[train], 2, focus, config.seed
        )
        if not len(patterns) or len(set(data.targets)) < 2:
            return {}
        # A leaf may give the same column at every iteration, and L1 would divide its weight among those. So duplicate
        # columns are dropped. A random projection finds them.
        mixture = np.random.default_rng(0).integers(2**20, size=(2, len(train)))
        distinct = np.sort(np.unique(mixture @ data.matrix, return_index=True, axis=1)[1])
        data, patterns = (
            replace(data, matrix=data.matrix[:, distinct], patterns=len(distinct)),
            patterns[distinct],
        )
        weights = linear.fit(data, linear.choose(data, "l1")).weights[1]
        return {
            pattern_name(pattern): weight for pattern, weight in zip(patterns.tolist(), weights, strict=True) if weight
        }

    # Each distinct training part is fitted once. A repeated one would agree with itself, and inflate the stability.
    # The fits take turns, since liblinear has one random generator for the whole process.
    fits = in_turn("selecting", fit, list({f.train.tobytes(): f for folds in validation.folds for f in folds}.values()))
    weights = defaultdict(list)
    for chosen in fits:
        for name, weight in chosen.items():
            weights[name].append(weight)
    strongest = [SelectedPattern(name, len(each) / len(fits), sum(each) / len(fits)) for name, each in weights.items()]
    strongest = sorted(strongest, key=lambda one: (-one.selected, -abs(one.weight)))[:SHOWN]
    overlaps = [len(a.keys() & b) / len(a | b) for a, b in combinations(fits, 2) if a or b]
    shown = np.array([parse_pattern(one.pattern) for one in strongest], np.uint64)
    return Selection(
        fits=len(fits),
        mean_selected=fmean(map(len, fits)),
        stability=fmean(overlaps) if overlaps else None,
        share_of_iteration_0=fmean(name.startswith("0:") for chosen in fits for name in chosen) if weights else None,
        patterns=strongest,
        motifs=find_motifs(shown, examples.trees(-1), spec),
    )
