"""Fits the base learners, and then their stacking weights on out-of-fold logits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.special import log_softmax, softmax

from rumorwatch.features.compiled import Array
from rumorwatch.features.sparse import to_scipy
from rumorwatch.features.wl import pattern_name
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.folds import Fold, effective_sample_size
from rumorwatch.models.fusion.evidence_sources import EVIDENCE_SOURCES
from rumorwatch.models.fusion.evidence_sources.base import LinearLearner, TrainingWindows
from rumorwatch.models.fusion.inner_folds import comparable_data_sets, fold_units, inner_folds
from rumorwatch.models.fusion.linear_learners import Labels
from rumorwatch.models.fusion.shape import SHAPE, SHAPE_ATTRIBUTES, ShapeLearner, fit_shape
from rumorwatch.models.fusion.stored import BaseLearner, Fusion, StoredOutOfFold, WindowFusion
from rumorwatch.models.fusion.vectorizers import HALF
from rumorwatch.models.learners import boosted
from rumorwatch.models.learners.training_matrix import leaf_size
from rumorwatch.models.learners.tuning import tune
from rumorwatch.models.training_data import TrainingData

# Where the inner folds say little, these pull each learner towards a small weight that is the same for all
# classes, and pull the weight of the class shares towards 0.
USUAL_WEIGHT, PENALTY, PENALTY_BETWEEN_CLASSES = 0.2, 2.0, 5.0
_NEVER = 1e-6


class _Candidate(NamedTuple):
    """A linear learner with its inputs. It is kept if stacking gives it any weight."""

    learner: LinearLearner
    source: str
    matrices: list[csr_matrix]
    """The training cascades in each window."""


class _FittedLearners(NamedTuple):
    """The base learners, as fitted to some of the training cascades."""

    weights: list[Array]
    boosters: list[str]


def _candidates(windows: TrainingWindows) -> Iterator[_Candidate]:
    """Yields the linear learners of all sources, except those whose evidence no training cascade has."""
    for source in EVIDENCE_SOURCES:
        features, matrices = None, []
        for learner in source.learners(windows):
            if learner.features is not features:
                features = learner.features
                matrices = [to_scipy(source.transform(features, evidence)) for evidence in windows.evidence]
            if matrices[learner.learns_from[-1]].nnz:
                yield _Candidate(learner, source.name, matrices)


def fit_fusion(data: TrainingData, encoder_widths: Sequence[int], config: TrainConfig) -> Fusion[Any]:
    """Fits the base learners on each inner fold and on all cascades, and then the stacking weights of each window."""
    strata, classes = comparable_data_sets(data.data_sets, data.targets, len(data.data_set_names)), len(data.classes)
    labels = Labels(data.targets, data.groups, strata[data.data_sets], classes)
    folds = inner_folds(labels, data.split, data.seed)
    evidence = [*data.windows.values(), *([] if data.hindsight is None else [data.hindsight])]
    candidates = list(_candidates(TrainingWindows(evidence, encoder_widths, config.shareable)))
    patterns = [one.common_patterns(leaf_size(len(data))) for one in data.windows.values()]
    unweighted = replace(data, focus=None)  # a focus changes only the weight of the prior, below
    shapes = [
        unweighted.training_matrix(one.matrix(own, SHAPE_ATTRIBUTES), len(own))
        for one, own in zip(data.windows.values(), patterns, strict=True)
    ]
    settings = [tune(boosted, shape, config.trials) if config.trials else {} for shape in shapes]

    def fit_learners(rows: Array) -> _FittedLearners:
        weights = []
        for learner, _, matrices in candidates:
            matrix = vstack([matrices[window][rows] for window in learner.learns_from], "csr")
            weights.append(learner.fit(matrix, labels.take(np.tile(rows, len(learner.learns_from)))))
        by_window = zip(shapes, settings, strict=True)
        return _FittedLearners(
            weights, [fit_shape(shape.take(rows), labels.take(rows), own) for shape, own in by_window]
        )

    def out_of_fold_logits(window: int) -> Array:
        """Returns an array with the axes held-out cascade, class and base learner."""
        found = [np.zeros((0, classes, 1 + len(candidates)))]
        for (_, test), fitted in zip(folds, inner, strict=True):
            shape = ShapeLearner(fitted.boosters[window], classes).logits(shapes[window].matrix[test])
            linear = (one.matrices[window][test] @ own for one, own in zip(candidates, fitted.weights, strict=True))
            found.append(np.stack([shape, *linear], axis=2))
        return np.concatenate(found)

    final, *inner = data.map(fit_learners, [np.arange(len(data)), *(fold.train for fold in folds)])
    tested = np.concatenate([np.empty(0, int), *(fold.test for fold in folds)])
    story = np.unique(fold_units(labels, data.split)[tested], return_inverse=True)[1]
    sizes = np.bincount(story)[story]
    own_priors, pooled_priors = _priors(labels, folds)
    windows, probabilities = {}, []
    for window, name in enumerate(data.windows):
        logits = out_of_fold_logits(window)
        prior_weight, stacking = _stacking_weights(
            own_priors, logits, data.targets[tested], effective_sample_size(sizes) / sizes
        )
        prior_weight *= data.focus is None  # where one class's F1 is the goal, all classes weigh the same
        probabilities.append(softmax(prior_weight * pooled_priors + (logits * stacking).sum(axis=2), axis=1))
        windows[name] = WindowFusion(
            softmax(prior_weight * _log_shares(data.targets, classes)).tolist(),
            dict(zip([SHAPE, *(one.learner.name for one in candidates)], stacking.T.tolist(), strict=True)),
            list(map(pattern_name, patterns[window].tolist())),
            SHAPE_ATTRIBUTES,
            final.boosters[window],
        )

    features: list[Any] = []
    learners = []
    for (learner, source, _), weights in zip(candidates, final.weights, strict=True):
        if any(any(one.stacking_weights[learner.name]) for one in windows.values()):
            features += [] if features and features[-1] is learner.features else [learner.features]
            learners.append(BaseLearner(learner.name, source, len(features) - 1, weights.astype(HALF).tobytes()))
    assert evidence[-1].trees is not None
    out_of_fold = StoredOutOfFold(
        data.targets[tested].tolist(),
        labels.data_sets[tested].tolist(),
        story.tolist(),
        np.array(probabilities, np.float32).tobytes(),
        evidence[-1].trees.spread_seconds()[tested].tolist(),
        {n: " and ".join(compress(data.data_set_names, strata == n)) for n in np.unique(labels.data_sets).tolist()},
    )
    return Fusion(features, learners, windows, out_of_fold)


def _log_shares(targets: Array, classes: int) -> Array:
    return np.asarray(np.log((np.bincount(targets, minlength=classes) + 0.5) / (len(targets) + classes / 2)))


def _priors(labels: Labels, folds: list[Fold]) -> tuple[Array, Array]:
    """Returns two sets of log class shares for each held-out cascade, both from its fold's training part.

    The first is within the cascade's data set, and the second is over all data sets. In the first, a class that the
    data set never has is ruled out, so that no learner gains weight for telling data sets apart.
    """
    own, pooled = ([np.zeros((0, labels.classes))] for _ in range(2))
    for train, test in folds:
        data_sets, trained = labels.data_sets[test], labels.take(train)
        by_data_set = [
            _log_shares(trained.targets[trained.data_sets == n], labels.classes) for n in range(data_sets.max() + 1)
        ]
        own.append(np.where(labels.shares(data_sets) < _NEVER, -np.inf, np.array(by_data_set)[data_sets]))
        pooled.append(np.tile(_log_shares(trained.targets, labels.classes), (len(test), 1)))
    return np.concatenate(own), np.concatenate(pooled)


def _stacking_weights(priors: Array, logits: Array, targets: Array, weights: Array) -> tuple[float, Array]:
    """Finds the weights with the least log loss: one for the class shares, and one for each class and base learner.

    This also calibrates the probabilities. No weight is negative. A learner can be consistently wrong on the held-out
    stories, but inverting it would not carry over to other stories.
    """
    from scipy.optimize import minimize  # slow to import, and only training needs it

    is_ruled_out = np.isinf(priors)
    priors, one_hot = np.where(is_ruled_out, 0, priors), np.eye(priors.shape[1])[targets]

    def loss(flat: Array) -> tuple[float, Array]:
        prior_weight, stacking = flat[0], flat[1:].reshape(logits.shape[1:])
        logs = log_softmax(prior_weight * priors + (logits * stacking).sum(axis=2) - 50 * is_ruled_out, axis=1)
        errors, overall = (np.exp(logs) - one_hot) * weights[:, None], stacking.mean(axis=0)
        penalty = PENALTY * (prior_weight**2 + ((overall - USUAL_WEIGHT) ** 2).sum())
        penalty += PENALTY_BETWEEN_CLASSES * ((stacking - overall) ** 2).sum()
        slopes = np.einsum("nk,nke->ke", errors, logits) + 2 * PENALTY * (overall - USUAL_WEIGHT) / len(stacking)
        slopes += 2 * PENALTY_BETWEEN_CLASSES * (stacking - overall)
        return penalty - weights @ (logs * one_hot).sum(axis=1), np.append(
            (errors * priors).sum() + 2 * PENALTY * prior_weight, slopes
        )

    count = logits.shape[1] * logits.shape[2]
    best = minimize(loss, [1.0] + [USUAL_WEIGHT] * count, jac=True, bounds=[(0, 1)] + [(0, None)] * count).x
    return float(best[0]), best[1:].reshape(logits.shape[1:])
