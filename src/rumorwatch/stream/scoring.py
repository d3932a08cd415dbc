"""Turns the windows that the engine has cut into score records."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from rumorwatch.events import PROVISIONAL, Score
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import MAX_POSTS
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.model import Model
from rumorwatch.stream.engine import Cuts

SLICE = 8192
_POSTS_PER_WINDOW = 4
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = ((limit.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND for limit in (datetime.min, datetime.max))


def score_cuts(cuts: Cuts, model: Model, run: str | None = None) -> Iterator[list[Score]]:
    """The scores in slices, so that a million windows closing at once need little memory."""
    for part in _slices(cuts):
        start, end = part[0], part[-1] + 1
        evidence = evidence_at(cuts, part)
        threads = evidence.threads
        probabilities = model.predict(cuts.windows[part], evidence)
        veracities = model.veracity(probabilities)
        yield [
            Score(
                cascade,
                model.windows[window].name,
                revision,
                _EPOCH + as_of * _MICROSECOND,
                size,
                veracity,
                dict(zip(model.classes, row, strict=True)),
                model.id,
                run,
                at_limit,
            )
            for cascade, window, revision, as_of, size, veracity, row, at_limit in zip(
                cuts.cascades[start:end],
                cuts.windows[part].tolist(),
                cuts.revisions[part].tolist(),
                cuts.as_of[part].clip(_FIRST, _LAST).tolist(),
                cuts.sizes[part].tolist(),
                [None] * len(part) if veracities is None else veracities.tolist(),
                probabilities.tolist(),
                [False] * len(part) if threads is None else [len(thread) == MAX_POSTS for thread in threads],
                strict=True,
            )
        ]


def provisional(cuts: Cuts, model: Model) -> Score:
    """By the detector of the window that is nearest to the cascade's age, among all that the model was trained on."""
    model = model.adjusted(model.manifest.windows)
    age, lengths = cuts.as_of - cuts.root_times, np.array([window.length for window in model.windows])
    nearest = np.abs(np.log1p(lengths) - np.log1p(age)).argmin(keepdims=True)
    ((score,),) = score_cuts(replace(cuts, windows=nearest), model)
    score.window = PROVISIONAL
    return score


def evidence_at(cuts: Cuts, rows: Array) -> Evidence:
    trees = None if cuts.trees is None else cuts.trees.take(rows)
    threads = None if cuts.threads is None else list(map(cuts.threads.__getitem__, rows.tolist()))
    return Evidence.of(cuts.counts.take(rows), trees, threads)


def _slices(cuts: Cuts) -> list[Array]:
    """A long thread counts as many windows, so that no slice holds a worker up."""
    weights = np.ones(len(cuts.cascades), int)
    if cuts.threads:
        weights += np.fromiter(map(len, cuts.threads), int) // _POSTS_PER_WINDOW
    starts = np.flatnonzero(np.diff(weights.cumsum() // SLICE)) + 1
    return np.split(np.arange(len(weights)), starts) if len(weights) else []
