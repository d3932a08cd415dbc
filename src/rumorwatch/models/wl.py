"""The `wl` detector: LightGBM on the counts of WL patterns in one window."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.features.forest import Counts
from rumorwatch.features.wl import parse_pattern, pattern_name
from rumorwatch.models.folds import grouped_folds

MAX_ROUNDS = 100
ROUNDS_WITHOUT_FOLDS = 20
INNER_FOLDS = 3


class Stored(msgspec.Struct):
    patterns: list[str]
    """The booster's columns."""
    booster: str
    """LightGBM's own text format."""


class WindowModel:
    def __init__(self, stored: Stored) -> None:
        self._patterns = np.array([parse_pattern(name) for name in stored.patterns], np.uint64)
        self._booster = lightgbm.Booster(model_str=stored.booster)

    def predict(self, counts: Counts) -> Array:
        """A row of class probabilities per tree."""
        # More threads would spin between the short calls of a stream, and gain nothing.
        return np.asarray(self._booster.predict(_matrix(counts, self._patterns), num_threads=1))


def fit(counts: Counts, labels: Sequence[str], groups: Sequence[str], classes: list[str], seed: int) -> Stored:
    """Trains on one tree per label. The number of rounds is chosen on inner folds of whole groups."""
    leaf_size = int(np.clip(len(labels) // 20, 1, 20))
    patterns, trees = np.unique(counts.entries["pattern"], return_counts=True)
    patterns = patterns[trees >= leaf_size]  # a rarer pattern could never be split on
    parameters = {
        "objective": "multiclass",
        "num_class": len(classes),
        "learning_rate": 0.1,
        "num_leaves": 8,
        "min_data_in_leaf": leaf_size,
        "min_data_in_bin": 1,
        "feature_fraction": 0.5,
        "lambda_l2": 5.0,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    targets = np.array([classes.index(label) for label in labels])
    data = lightgbm.Dataset(_matrix(counts, patterns), targets, params=parameters, free_raw_data=False)
    rounds = _best_rounds(parameters, data, targets, grouped_folds(labels, groups, INNER_FOLDS, seed))
    booster = lightgbm.train(parameters, data, rounds)
    return Stored([pattern_name(pattern) for pattern in patterns.tolist()], booster.model_to_string())


def _best_rounds(parameters: dict[str, Any], data: lightgbm.Dataset, targets: Array, fold: Array) -> int:
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    # A fold that tests a class it could not learn says nothing about when to stop.
    splits = [(train, test) for train, test in splits if set(targets[train]) == set(targets)]
    if not splits:
        return ROUNDS_WITHOUT_FOLDS
    stop = lightgbm.early_stopping(10, verbose=False, min_delta=1e-3)
    losses: Any = lightgbm.cv(parameters, data, MAX_ROUNDS, folds=splits, callbacks=[stop])
    return int(np.argmin(losses["valid multi_logloss-mean"])) + 1


def _matrix(counts: Counts, patterns: Array) -> csr_matrix:
    found = counts.entries["pattern"]
    columns = np.searchsorted(patterns, found).clip(max=len(patterns) - 1)
    known = patterns[columns] == found
    ends = np.concatenate([[0], known.cumsum()])[counts.ends]
    values = counts.entries["count"][known].astype(np.float64)
    return csr_matrix((values, columns[known], ends), shape=(len(counts), len(patterns)))
