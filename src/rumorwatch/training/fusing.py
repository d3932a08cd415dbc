"""Fits the default detector to some of the examples, on inner folds that mirror the split it will be tested by."""

import logging
from functools import partial
from itertools import compress

import numpy as np
from scipy.sparse.csgraph import connected_components

from rumorwatch.features.compiled import Array
from rumorwatch.features.wl import parse_pattern
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.encoders.bag_encoder import BagEncoder
from rumorwatch.models.encoders.encoder import Encoder
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.folds import Fold, each_left_out, grouped_folds
from rumorwatch.models.fusion.channels import EmbeddingFeatures
from rumorwatch.models.fusion.fused import Fusion
from rumorwatch.models.fusion.learners import Labelled
from rumorwatch.models.fusion.shape import ShapeExpert
from rumorwatch.models.fusion.stacking import Each, fit_fusion
from rumorwatch.models.motifs import find_motifs
from rumorwatch.training.examples import Examples
from rumorwatch.training.parallel import in_parallel

log = logging.getLogger("rumorwatch")

INNER_FOLDS = 5
# So few groups are left out one by one.
FEW_GROUPS = 10
PERIODS, FIRST_TESTED_PERIOD = 6, 2


def evidences_of(examples: Examples) -> list[Evidence]:
    return list(map(Evidence.of, examples.counts, examples.trees, examples.threads))


def fuse(
    examples: Examples,
    evidences: list[Evidence],
    rows: Array,
    targets: Array,
    config: TrainConfig,
    split: str,
    each: Each = lambda work, items: list(map(work, items)),
) -> Fusion:
    """`targets` are those of the rows, and skip no number."""
    sources = np.array([examples.rows[row].source for row in rows.tolist()])
    strata = comparable_sources(sources, targets, len(examples.sources))
    labelled = Labelled(targets, examples.groups[rows], strata[sources], targets.max() + 1)
    widths = [encoder.runner.width for encoder in _encoders(examples)]
    names, taken = [window.name for window in examples.windows], [evidence.take(rows) for evidence in evidences]
    folds, stories = inner_folds(labelled, split, config.seed), _kept_whole(labelled, split)
    fusion = fit_fusion(names, taken, labelled, folds, stories, widths, config, each)
    for number in np.unique(labelled.sources).tolist():
        fusion.held_out.names[number] = " and ".join(compress(examples.sources, strata == number))
    return fusion


def comparable_sources(sources: Array, targets: Array, count: int) -> Array:
    """For each source, the first of those that count as one with it.

    Experts learn within a source, which one of a single class does not allow, such as a folder of fake news beside
    one of real news. Those count as one. All do if some classes could still never be compared.
    """
    has = np.zeros((count, targets.max() + 1), int)
    has[sources, targets] = 1
    is_single = has.sum(axis=1) == 1
    strata = np.where(is_single, is_single.argmax(), np.arange(count))
    joined = np.array([has[strata == number].any(axis=0) for number in np.unique(strata[sources])], int)
    is_enough = joined.sum(axis=1).min() > 1 and connected_components(joined.T @ joined)[0] == 1
    return strata if is_enough else 0 * strata


def inner_folds(labelled: Labelled, split: str, seed: int) -> list[Fold]:
    """The cascades are in order of time. A published split is taken for one that keeps groups apart."""
    count, stories = len(labelled.targets), _kept_whole(labelled, split)
    if split == "time":
        period = np.arange(count) * PERIODS // count
        tested = np.unique(period[period >= FIRST_TESTED_PERIOD])
        return [Fold(np.flatnonzero(period < k), np.flatnonzero(period == k)) for k in tested]
    if len(np.unique(stories)) <= FEW_GROUPS:
        return each_left_out(stories)
    return each_left_out(grouped_folds(labelled.targets, stories, INNER_FOLDS, seed))


def _kept_whole(labelled: Labelled, split: str) -> Array:
    is_loose = split == "random" or len(np.unique(labelled.groups)) == 1
    return np.arange(len(labelled.groups)) if is_loose else labelled.groups


def fusion_to_serve(examples: Examples, config: TrainConfig) -> tuple[Fusion, list[Encoder]]:
    """With its motifs, and with only the encoders that it came to trust."""
    if len(set(examples.groups.tolist())) == 1:
        log.warning("note: all cascades are of one group, so the model will be too sure of other stories")
    rows, each = np.arange(len(examples)), partial(in_parallel, "training")
    fusion = fuse(examples, evidences_of(examples), rows, examples.targets, config, "event", each)
    for window, trees in zip(fusion.windows.values(), examples.trees, strict=False):
        is_used = ShapeExpert(window.booster, len(window.prior)).used_columns()
        used = [parse_pattern(name) for name, chosen in zip(window.patterns, is_used, strict=False) if chosen]
        window.motifs = find_motifs(np.array(used, np.uint64), trees, config.spec)
    # Summaries lie end to end, so only those at the end can go.
    last = max([0, *(channel.start for channel in fusion.channels if isinstance(channel, EmbeddingFeatures))])
    encoders = _encoders(examples)
    starts = np.cumsum([0, *(encoder.runner.width for encoder in encoders)])
    return fusion, [encoder for encoder, start in zip(encoders, starts, strict=False) if start <= last]


def _encoders(examples: Examples) -> list[Encoder]:
    """None has been opened if no root has text."""
    assert isinstance(examples.encoding, BagEncoder)
    return examples.encoding.encoders if any(thread[0].summary for thread in examples.threads[0]) else []
