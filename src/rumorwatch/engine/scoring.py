"""Turns the windows that the engine has fired into score records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import add
from typing import Any

import msgspec
import numpy as np

from rumorwatch.engine.fired import FiredWindows
from rumorwatch.events import PROVISIONAL, Score
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import MAX_POSTS
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.model import Model

SLICE = 16_384
_ODD = np.uint64(0x9E3779B97F4A7C15)
_encode = msgspec.json.Encoder().encode
_POSTS_PER_WINDOW = 4
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = ((limit.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND for limit in (datetime.min, datetime.max))


@dataclass(frozen=True)
class ScoredWindows:
    """Some rows of the fired windows, with their class probabilities."""

    fired: FiredWindows
    rows: Array
    probabilities: Array
    model: Model
    run: str | None

    def scores(self) -> list[Score]:
        distinct_of_row, veracities, by_class = self._distinct_rows()
        return self._records(
            map(veracities.__getitem__, distinct_of_row), map(dict.copy, map(by_class.__getitem__, distinct_of_row))
        )

    def for_json(self) -> list[Score]:
        """Returns scores that are good only for encoding as JSON.

        Each distinct row of probabilities is encoded once, and the scores hold that raw JSON.
        """
        distinct_of_row, *values = self._distinct_rows()
        encoded = (list(map(msgspec.Raw, map(_encode, each))) for each in values)
        return self._records(*(map(each.__getitem__, distinct_of_row) for each in encoded))

    def take(self, positions: Array) -> ScoredWindows:
        return replace(self, rows=self.rows[positions], probabilities=self.probabilities[positions])

    def alertable(self) -> ScoredWindows:
        """Drops the rows whose root has been deleted. They still get scores, but nothing is left to check."""
        return self.take(np.flatnonzero(~self.fired.is_root_deleted[self.rows]))

    def _distinct_rows(self) -> tuple[list[Any], list[Any], list[Any]]:
        """Finds the distinct rows of probabilities. They are few, because tiny cascades come in few shapes.

        Returns each row's position among the distinct ones, and then their veracities and probabilities by class.
        """
        fingerprints = self.probabilities.view(np.uint64) @ _ODD ** np.arange(self.probabilities.shape[1], dtype="u8")
        _, first, distinct_of_row = np.unique(fingerprints, return_index=True, return_inverse=True)
        distinct = self.probabilities[first]
        veracities = self.model.veracity(distinct)
        by_class = list(map(dict, map(zip, repeat(self.model.classes), distinct.tolist())))
        return distinct_of_row.tolist(), [None] * len(by_class) if veracities is None else veracities.tolist(), by_class

    def _records(self, veracities: Iterable[Any], by_class: Iterable[Any]) -> list[Score]:
        fired, names = self.fired, [window.name for window in self.model.windows]
        columns: list[Iterable[Any]] = [
            fired.names[self.rows].tolist(),
            map(names.__getitem__, fired.windows[self.rows].tolist()),
            fired.revisions[self.rows].tolist(),
            datetimes_of(fired.as_of[self.rows]),
            fired.sizes[self.rows].tolist(),
            *(veracities, by_class, repeat(self.model.id), repeat(self.run)),
            repeat(False) if fired.threads is None else [len(fired.threads[row]) == MAX_POSTS for row in self.rows],
        ]
        return list(map(Score, *columns, strict=False))


def datetimes_of(times: Array) -> list[datetime]:
    """Converts Unix microseconds, which are clipped to the years that a datetime can hold."""
    return list(map(add, repeat(_EPOCH), times.clip(_FIRST, _LAST).view("timedelta64[us]").tolist()))


def predict_windows(fired: FiredWindows, model: Model, run: str | None = None) -> Iterator[ScoredWindows]:
    """Predicts the fired windows in slices, so that a million windows closing at once need little memory."""
    for rows in _slices(fired):
        probabilities = np.ascontiguousarray(model.predict(fired.windows[rows], evidence_at(fired, rows)), float)
        yield ScoredWindows(fired, rows, probabilities, model, run)


def score_windows(fired: FiredWindows, model: Model, run: str | None = None) -> Iterator[list[Score]]:
    return map(ScoredWindows.scores, predict_windows(fired, model, run))


def provisional(fired: FiredWindows, model: Model) -> Score:
    """Scores one cascade as it stands now.

    It uses the window that is nearest to the cascade's age, among all that the model was trained on.
    """
    model = model.adjusted(model.manifest.windows)
    age, lengths = fired.as_of - fired.root_times, np.array([window.length for window in model.windows])
    nearest = np.abs(np.log1p(lengths) - np.log1p(age)).argmin(keepdims=True)
    ((score,),) = score_windows(replace(fired, windows=nearest), model)
    score.window = PROVISIONAL
    return score


def evidence_at(fired: FiredWindows, rows: Array) -> Evidence:
    """Returns what a detector may see of these rows of the fired windows."""
    return Evidence(fired.counts, fired.trees, fired.threads).take(rows).detached()


def _slices(fired: FiredWindows) -> list[Array]:
    """Divides the rows into slices of bounded work. A long thread counts as many rows, so no slice stalls a worker."""
    weights = np.ones(len(fired.names), int)
    if fired.threads:
        weights += np.fromiter(map(len, fired.threads), int) // _POSTS_PER_WINDOW
    starts = np.flatnonzero(np.diff(weights.cumsum() // SLICE)) + 1
    return np.split(np.arange(len(weights)), starts) if len(weights) else []
