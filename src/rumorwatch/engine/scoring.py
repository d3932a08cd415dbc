"""Turns the windows that the engine has cut into score records."""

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
class Scored:
    """Some of the cuts, with their probabilities."""

    fired: FiredWindows
    rows: Array
    probabilities: Array
    model: Model
    run: str | None

    def scores(self) -> list[Score]:
        kinds, veracities, by_class = self._verdicts()
        return self._records(map(veracities.__getitem__, kinds), map(dict.copy, map(by_class.__getitem__, kinds)))

    def for_json(self) -> list[Score]:
        """Good only for encoding: the numbers of each distinct verdict are spelled once."""
        kinds, *verdicts = self._verdicts()
        spelled = (list(map(msgspec.Raw, map(_encode, each))) for each in verdicts)
        return self._records(*(map(each.__getitem__, kinds) for each in spelled))

    def take(self, positions: Array) -> "Scored":
        return replace(self, rows=self.rows[positions], probabilities=self.probabilities[positions])

    def alertable(self) -> "Scored":
        """A cascade whose root has been deleted still gets its scores, but there is nothing left to check."""
        return self.take(np.flatnonzero(~self.fired.is_root_deleted[self.rows]))

    def _verdicts(self) -> tuple[list[Any], list[Any], list[Any]]:
        """Which verdict each row has, and each one's veracity and classes. Tiny cascades come in few shapes."""
        fingerprints = self.probabilities.view(np.uint64) @ _ODD ** np.arange(self.probabilities.shape[1], dtype="u8")
        _, first, kinds = np.unique(fingerprints, return_index=True, return_inverse=True)
        distinct = self.probabilities[first]
        veracities = self.model.veracity(distinct)
        by_class = list(map(dict, map(zip, repeat(self.model.classes), distinct.tolist())))
        return kinds.tolist(), [None] * len(by_class) if veracities is None else veracities.tolist(), by_class

    def _records(self, veracities: Iterable[Any], by_class: Iterable[Any]) -> list[Score]:
        fired, names = self.fired, [window.name for window in self.model.windows]
        since_epoch = fired.as_of[self.rows].clip(_FIRST, _LAST).view("timedelta64[us]").tolist()
        columns: list[Iterable[Any]] = [
            fired.names[self.rows].tolist(),
            map(names.__getitem__, fired.windows[self.rows].tolist()),
            fired.revisions[self.rows].tolist(),
            map(add, repeat(_EPOCH), since_epoch),
            fired.sizes[self.rows].tolist(),
            *(veracities, by_class, repeat(self.model.id), repeat(self.run)),
            repeat(False) if fired.threads is None else [len(fired.threads[row]) == MAX_POSTS for row in self.rows],
        ]
        return list(map(Score, *columns))


def predict_cuts(fired: FiredWindows, model: Model, run: str | None = None) -> Iterator[Scored]:
    """In slices, so that a million windows closing at once need little memory."""
    for rows in _slices(fired):
        probabilities = np.ascontiguousarray(model.predict(fired.windows[rows], evidence_at(fired, rows)), float)
        yield Scored(fired, rows, probabilities, model, run)


def score_windows(fired: FiredWindows, model: Model, run: str | None = None) -> Iterator[list[Score]]:
    return map(Scored.scores, predict_cuts(fired, model, run))


def provisional(fired: FiredWindows, model: Model) -> Score:
    """By the detector of the window that is nearest to the cascade's age, among all that the model was trained on."""
    model = model.adjusted(model.manifest.windows)
    age, lengths = fired.as_of - fired.root_times, np.array([window.length for window in model.windows])
    nearest = np.abs(np.log1p(lengths) - np.log1p(age)).argmin(keepdims=True)
    ((score,),) = score_windows(replace(fired, windows=nearest), model)
    score.window = PROVISIONAL
    return score


def evidence_at(fired: FiredWindows, rows: Array) -> Evidence:
    return Evidence(fired.counts, fired.trees, fired.threads).take(rows).detached()


def _slices(fired: FiredWindows) -> list[Array]:
    """A long thread counts as many windows, so that no slice holds a worker up."""
    weights = np.ones(len(fired.names), int)
    if fired.threads:
        weights += np.fromiter(map(len, fired.threads), int) // _POSTS_PER_WINDOW
    starts = np.flatnonzero(np.diff(weights.cumsum() // SLICE)) + 1
    return np.split(np.arange(len(weights)), starts) if len(weights) else []
