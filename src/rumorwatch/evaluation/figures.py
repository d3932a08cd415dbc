"""The figures of a set of predictions, with intervals from resampling whole groups."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.metrics import accuracy, confusion, f1_scores, log_loss, mean_of_defined, ratio

BINS = 10
RESAMPLES = 1000
MIN_GROUPS = 5
_CELLS_AT_A_TIME = 4_000_000


class PooledPredictions(NamedTuple):
    """One repeat's predictions, pooled over its folds."""

    rows: Array
    folds: Array
    probabilities: Array


class Bin(msgspec.Struct):
    """One bin of a reliability curve: the mean probability of the predicted class, and the share that was right."""

    cascades: int
    confidence: float
    accuracy: float


class Figures(msgspec.Struct):
    """The figures of one detector or control. Each is the mean over the repeats, and None where it is not defined."""

    accuracy: float | None
    macro_f1: float | None
    minority_f1: float | None
    roc_auc: float | None
    calibration_error: float | None
    log_loss: float | None
    f1: dict[str, float | None]
    intervals: dict[str, tuple[float, float]]
    """The 95% intervals, by the figure's name. `f1 true` names the F1 of the class `true`.

    There are none if fewer than five groups were tested.
    """
    confusion: list[list[int]]
    """A row for each true class, summed over the repeats."""
    reliability: list[Bin]


class Difference(msgspec.Struct):
    """One detector's figure minus another's, on the same cascades."""

    value: float | None
    interval: tuple[float, float] | None
    """The 95% interval, from resampling the same groups for both detectors."""


def resampled(
    repeats: Sequence[PooledPredictions], targets: Array, groups: Array, classes: Sequence[str], seed: int
) -> dict[str, Array]:
    """Returns an array for each figure, with its observed value and then its value in each bootstrap resample.

    The same groups and seed give the same resamples.
    """
    stories = np.unique(groups[np.concatenate([tested.rows for tested in repeats])])
    count = RESAMPLES if len(stories) >= MIN_GROUPS else 0
    rng, step = np.random.default_rng(seed), max(1, _CELLS_AT_A_TIME // len(targets))
    parts = []
    for start in [None, *range(0, count, step)]:
        draws = np.ones((1, len(stories)))
        if start is not None:
            draws = rng.multinomial(len(stories), draws[0] / len(stories), min(step, count - start)).astype(float)
        each = [
            _figures(draws, np.searchsorted(stories, groups[rows]), targets[rows], probabilities, classes)
            for rows, _, probabilities in repeats
        ]
        parts.append({name: mean_of_defined(np.array([one[name] for one in each]), axis=0) for name in each[0]})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _figures(
    draws: Array, group: Array, truth: Array, probabilities: Array, classes: Sequence[str]
) -> dict[str, Array]:
    """Computes each figure for each row of `draws`, which says how often each group counts in one resample."""

    def totals(cell: Array, values: Array | float, cells: int) -> Array:
        by_group = csr_matrix(
            (np.broadcast_to(values, len(cell)).astype(float), (group, cell)), (draws.shape[1], cells)
        )
        return np.asarray(draws @ by_group)

    predicted, confidence, k = probabilities.argmax(axis=1), probabilities.max(axis=1), len(classes)
    confusions = totals(truth * k + predicted, 1, k * k).reshape(-1, k, k)
    size, f1 = confusions.sum(axis=(1, 2)), f1_scores(confusions)
    # A class that is not tested has no F1. Otherwise it would count as 0 for a detector that predicts it, and be left
    # out for one that does not.
    tested_f1 = np.where(confusions.sum(axis=2) > 0, f1, np.nan)
    areas = []
    for number in range(k) if k > 2 else [1]:
        levels, level = np.unique(probabilities[:, number], return_inverse=True)
        positive, negative = (totals(level, side, len(levels)) for side in (truth == number, truth != number))
        outranked = negative.cumsum(axis=1) - negative / 2
        areas.append(ratio((positive * outranked).sum(axis=1), positive.sum(axis=1) * negative.sum(axis=1)))
    gaps = totals(_bins(confidence), confidence - (predicted == truth), BINS)
    return {
        "accuracy": accuracy(confusions),
        "macro_f1": mean_of_defined(f1),
        "roc_auc": mean_of_defined(np.array(areas), axis=0),
        "calibration_error": ratio(np.abs(gaps).sum(axis=1), size),
        "log_loss": ratio(totals(0 * truth, log_loss(truth, probabilities), 1)[:, 0], size),
    } | {f"f1 {name}": tested_f1[:, number] for number, name in enumerate(classes)}


def _bins(confidence: Array) -> Array:
    return np.asarray(np.minimum(confidence * BINS, BINS - 1), int)


def point(values: Array) -> float | None:
    """Returns the observed value from an array of `resampled`."""
    return None if np.isnan(values[0]) else float(values[0])


def interval(values: Array) -> tuple[float, float] | None:
    """Returns the 95% interval from an array of `resampled`."""
    defined = values[1:][~np.isnan(values[1:])]
    return (float(np.quantile(defined, 0.025)), float(np.quantile(defined, 0.975))) if len(defined) else None


def samples_of(
    repeats: Sequence[PooledPredictions],
    targets: Array,
    groups: Array,
    classes: Sequence[str],
    minority: str,
    seed: int,
) -> dict[str, Array]:
    """Like `resampled`, with the F1 of the minority class under a name of its own."""
    found = resampled(repeats, targets, groups, classes, seed)
    return found | {"minority_f1": found.get(f"f1 {minority}", np.array([np.nan]))}


def differences(samples: dict[str, Array], reference: dict[str, Array]) -> dict[str, Difference]:
    """Subtracts the reference's figures. Both were resampled alike, so the intervals are paired."""
    gaps = {name: values - reference[name] for name, values in samples.items()}
    return {name: Difference(point(values), interval(values)) for name, values in gaps.items()}


def measure(
    repeats: Sequence[PooledPredictions],
    targets: Array,
    groups: Array,
    classes: Sequence[str],
    minority: str,
    seed: int,
) -> Figures:
    """Returns the figures of some predictions, with their intervals."""
    return summarise(samples_of(repeats, targets, groups, classes, minority, seed), repeats, targets, classes)


def summarise(
    found: dict[str, Array], repeats: Sequence[PooledPredictions], targets: Array, classes: Sequence[str]
) -> Figures:
    """Turns the result of `samples_of` into figures with intervals."""
    truth = targets[np.concatenate([tested.rows for tested in repeats])]
    probabilities = np.vstack([tested.probabilities for tested in repeats])
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    members = (_bins(confidence) == number for number in range(BINS))
    return Figures(
        **{name: point(values) for name, values in found.items() if not name.startswith("f1 ")},
        f1={name: point(found[f"f1 {name}"]) for name in classes},
        intervals={name: bounds for name, values in found.items() if (bounds := interval(values))},
        confusion=confusion(truth, predicted, len(classes)).tolist(),
        reliability=[
            Bin(int(inside.sum()), float(confidence[inside].mean()), float((predicted == truth)[inside].mean()))
            for inside in members
            if inside.any()
        ],
    )
