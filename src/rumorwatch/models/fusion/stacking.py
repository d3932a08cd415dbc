"""Fits the experts, and how far to trust each: on inner folds that are split as the test will be."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.special import log_softmax, softmax

from rumorwatch.features.compiled import Array
from rumorwatch.features.wl import pattern_name
from rumorwatch.models import boosted
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.folds import Fold, effective_sample_size
from rumorwatch.models.fusion.channels import BAGS, HALF, EmbeddingFeatures, TfidfFeatures, meanings
from rumorwatch.models.fusion.fused import (
    ACCOUNTS,
    REPLIES,
    ROOT_TEXT,
    SHAPE,
    SHAPE_ATTRIBUTES,
    BaseLearner,
    Fusion,
    HeldOut,
    WindowFusion,
)
from rumorwatch.models.fusion.learners import Labelled, records, ridge
from rumorwatch.models.fusion.shape import ShapeExpert, fit_shape
from rumorwatch.models.training_set import TrainingSet, leaf_size
from rumorwatch.models.tuning import tune

# The fewest cascades that must have a token, and the most tokens of one kind.
OWN_VOCABULARY, SHAREABLE_VOCABULARY = (1, 1_000_000), (5, 120_000)
# Where the inner folds say little, an expert is trusted a little, alike for all classes, and the class shares are not.
USUAL_TRUST, PULL, PULL_TOGETHER = 0.2, 2.0, 5.0
_NEVER = 1e-6

Each = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""A `map`, which may be a parallel one."""


class _Plan(NamedTuple):
    name: str
    source: str
    channel: TfidfFeatures | EmbeddingFeatures
    learn: Callable[[csr_matrix, Labelled], Array]
    matrices: list[csr_matrix]
    """Of the training cascades, in each window."""
    taught_in: tuple[int, ...]


def _plans(windows: list[Evidence], widths: Sequence[int], shareable: bool) -> Iterator[_Plan]:
    """One expert serves all windows. What grows is learned in the first and in the last, which knows the most."""
    limits = SHAREABLE_VOCABULARY if shareable else OWN_VOCABULARY
    both = tuple(sorted({0, len(windows) - 1}))

    def tokens(bag: str, source: str, strength: float, taught_in: tuple[int, ...]) -> _Plan:
        channel = TfidfFeatures.of(bag, BAGS[bag].read(windows[taught_in[-1]]), *limits)
        learn = partial(ridge, strength=strength * len(taught_in))
        return _Plan(bag, source, channel, learn, list(map(channel.matrix, windows)), taught_in)

    yield tokens("wording", ROOT_TEXT, 0.3, (0,))
    for number, channel in enumerate(meanings(widths, windows[0])):
        matrices = list(map(channel.matrix, windows))
        yield _Plan(f"meaning {number}", ROOT_TEXT, channel, partial(ridge, strength=20), matrices, (0,))
    yield tokens("replies", REPLIES, 2, both)
    if not shareable:
        yield tokens("poster", ACCOUNTS, 1, (0,))
        yield (spreaders := tokens("spreaders", ACCOUNTS, 1, both))
        yield spreaders._replace(name="records", learn=records, taught_in=both[-1:])


@dataclass(frozen=True)
class _Experts:
    """As fitted to some of the training cascades."""

    weights: list[Array]
    boosters: list[str]


def fit_fusion(
    windows: list[str],
    evidences: list[Evidence],
    labelled: Labelled,
    folds: list[Fold],
    stories: Array,
    widths: Sequence[int],
    config: TrainConfig,
    each: Each,
) -> Fusion:
    """There is evidence for each window, and there may be one more, of later, which is only learned from.

    `stories` are what the folds keep whole.
    """
    classes = labelled.classes
    plans = [plan for plan in _plans(evidences, widths, config.shareable) if plan.matrices[plan.taught_in[-1]].nnz]
    patterns = [evidence.common_patterns(leaf_size(len(labelled.targets))) for evidence in evidences[: len(windows)]]
    training_sets = [
        TrainingSet(
            one.matrix(own, SHAPE_ATTRIBUTES), len(own), labelled.targets, labelled.groups, classes, None, config.seed
        )
        for one, own in zip(evidences, patterns, strict=False)
    ]
    settings = [tune(boosted, data, config.trials) if config.trials else {} for data in training_sets]

    def learn(rows: Array) -> _Experts:
        weights = []
        for plan in plans:
            matrix = vstack([plan.matrices[window][rows] for window in plan.taught_in], "csr")
            weights.append(plan.learn(matrix, labelled.take(np.tile(rows, len(plan.taught_in)))))
        shapes = zip(training_sets, settings, strict=True)
        return _Experts(weights, [fit_shape(data.take(rows), labelled.take(rows), own) for data, own in shapes])

    def opinions(window: int) -> Array:
        """On the cascades that each fold held out, by cascade, class and expert."""
        found = [np.zeros((0, classes, 1 + len(plans)))]
        for (_, test), experts in zip(folds, inner, strict=True):
            shape = ShapeExpert(experts.boosters[window], classes).logits(training_sets[window].matrix[test])
            linear = (plan.matrices[window][test] @ own for plan, own in zip(plans, experts.weights, strict=True))
            found.append(np.stack([shape, *linear], axis=2))
        return np.concatenate(found)

    final, *inner = each(learn, [np.arange(len(labelled.targets)), *(fold.train for fold in folds)])
    tested = np.concatenate([np.empty(0, int), *(fold.test for fold in folds)])
    story = np.unique(stories[tested], return_inverse=True)[1]
    sizes = np.bincount(story)[story]
    own_priors, pooled_priors = _priors(labelled, folds)
    fusions, held_out = {}, []
    for window, name in enumerate(windows):
        found = opinions(window)
        prior_trust, trust = _weigh(own_priors, found, labelled.targets[tested], effective_sample_size(sizes) / sizes)
        prior_trust *= config.focus is None  # where one class's F1 is the goal, all classes weigh the same
        held_out.append(softmax(prior_trust * pooled_priors + (found * trust).sum(axis=2), axis=1))
        fusions[name] = WindowFusion(
            softmax(prior_trust * _log_shares(labelled.targets, classes)).tolist(),
            dict(zip([SHAPE, *(plan.name for plan in plans)], trust.T.tolist(), strict=True)),
            list(map(pattern_name, patterns[window].tolist())),
            SHAPE_ATTRIBUTES,
            final.boosters[window],
        )

    trusted = [n for n, plan in enumerate(plans) if any(any(one.trust[plan.name]) for one in fusions.values())]
    channels = list({id(plans[n].channel): plans[n].channel for n in trusted}.values())
    experts = [
        BaseLearner(*plans[n][:2], channels.index(plans[n].channel), final.weights[n].astype(HALF).tobytes())
        for n in trusted
    ]
    assert evidences[-1].trees is not None
    spread = evidences[-1].trees.spread_seconds()[tested].tolist()
    judged = HeldOut(
        labelled.targets[tested].tolist(),
        labelled.sources[tested].tolist(),
        story.tolist(),
        np.array(held_out, np.float32).tobytes(),
        spread,
    )
    return Fusion(channels, experts, fusions, judged)


def _log_shares(targets: Array, classes: int) -> Array:
    return np.asarray(np.log((np.bincount(targets, minlength=classes) + 0.5) / (len(targets) + classes / 2)))


def _priors(labelled: Labelled, folds: list[Fold]) -> tuple[Array, Array]:
    """For each held-out cascade, the log shares of the classes in its fold's training part: in its source, and in all.

    A class that its source never has is ruled out, so that no expert is trusted for telling sources apart.
    """
    own, pooled = ([np.zeros((0, labelled.classes))] for _ in range(2))
    for train, test in folds:
        sources, taught = labelled.sources[test], labelled.take(train)
        by_source = [
            _log_shares(taught.targets[taught.sources == n], labelled.classes) for n in range(sources.max() + 1)
        ]
        own.append(np.where(labelled.shares(sources) < _NEVER, -np.inf, np.array(by_source)[sources]))
        pooled.append(np.tile(_log_shares(taught.targets, labelled.classes), (len(test), 1)))
    return np.concatenate(own), np.concatenate(pooled)


def _weigh(priors: Array, opinions: Array, targets: Array, weights: Array) -> tuple[float, Array]:
    """The trust in the class shares, and by class in each expert, with the least log loss. This is the calibration too.

    None is negative: on unseen stories an expert can be wrong by habit, and that would not carry over.
    """
    from scipy.optimize import minimize  # slow to import, and only training needs it

    is_ruled_out = np.isinf(priors)
    priors, answers = np.where(is_ruled_out, 0, priors), np.eye(priors.shape[1])[targets]

    def loss(flat: Array) -> tuple[float, Array]:
        in_shares, trust = flat[0], flat[1:].reshape(opinions.shape[1:])
        logs = log_softmax(in_shares * priors + (opinions * trust).sum(axis=2) - 50 * is_ruled_out, axis=1)
        errors, overall = (np.exp(logs) - answers) * weights[:, None], trust.mean(axis=0)
        penalty = PULL * (in_shares**2 + ((overall - USUAL_TRUST) ** 2).sum())
        penalty += PULL_TOGETHER * ((trust - overall) ** 2).sum()
        slopes = np.einsum("nk,nke->ke", errors, opinions) + 2 * PULL * (overall - USUAL_TRUST) / len(trust)
        slopes += 2 * PULL_TOGETHER * (trust - overall)
        return penalty - weights @ (logs * answers).sum(axis=1), np.append(
            (errors * priors).sum() + 2 * PULL * in_shares, slopes
        )

    count = opinions.shape[1] * opinions.shape[2]
    best = minimize(loss, [1.0] + [USUAL_TRUST] * count, jac=True, bounds=[(0, 1)] + [(0, None)] * count).x
    return float(best[0]), best[1:].reshape(opinions.shape[1:])
