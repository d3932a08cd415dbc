"""Turns the windows that the engine has cut into score records."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from rumorwatch.events import Score
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.model import Model
from rumorwatch.stream.engine import Cuts

SLICE = 8192
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = ((limit.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND for limit in (datetime.min, datetime.max))


def score_cuts(cuts: Cuts, model: Model, run: str | None = None) -> Iterator[list[Score]]:
    """The scores in slices, so that a million windows closing at once need little memory."""
    for start in range(0, len(cuts.cascades), SLICE):
        part = np.arange(start, min(start + SLICE, len(cuts.cascades)))
        evidence = Evidence.of(cuts.counts.take(part), None if cuts.trees is None else cuts.trees.take(part))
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
            )
            for cascade, window, revision, as_of, size, veracity, row in zip(
                cuts.cascades[start : start + SLICE],
                cuts.windows[part].tolist(),
                cuts.revisions[part].tolist(),
                cuts.as_of[part].clip(_FIRST, _LAST).tolist(),
                cuts.sizes[part].tolist(),
                [None] * len(part) if veracities is None else veracities.tolist(),
                probabilities.tolist(),
                strict=True,
            )
        ]
