"""Trains a model on the windows that the engine cuts, so that it learns from what it will be served."""

import logging
from collections import Counter
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.attributes import ATTRIBUTES
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import DELAY, tag_names
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.encoders.bag_encoder import BagEncoder
from rumorwatch.models.encoders.encoder import Origin
from rumorwatch.models.encoders.post_encoder import PostEncoder
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.manifest import (
    FUSION_VERSION,
    SEMANTIC_VERSION,
    SHAPE_VERSION,
    Features,
    Manifest,
    Seen,
    Semantic,
    TrainingData,
    model_id,
)
from rumorwatch.models.model import Model
from rumorwatch.models.motifs import find_motifs
from rumorwatch.models.semantic.settings import COLLAPSED, VARIANTS
from rumorwatch.models.window_model import Stored, WindowModel, fit_window
from rumorwatch.training.examples import Examples
from rumorwatch.training.fusing import fusion_to_serve
from rumorwatch.training.parallel import in_parallel
from rumorwatch.windows import TIMELESS

if TYPE_CHECKING:
    from rumorwatch.models.semantic.fitting import Fitted

log = logging.getLogger("rumorwatch")


def train(examples: Examples, config: TrainConfig) -> Model:
    require_learnable(examples, config)
    log.info("training on %d cascades", len(examples))
    if config.is_fused:
        return fused_model(examples, config)
    if config.is_semantic:
        fitted = fit_graph(examples, np.arange(len(examples)), examples.targets, config)
        if fitted.training.has_collapsed:
            log.warning("note: %s", COLLAPSED)
        return semantic_model(examples, config, fitted)

    def fit(window: int) -> Stored:
        evidence = evidence_of(examples, window, config)
        stored = fit_window(config, evidence, examples.targets, examples.groups, examples.classes)
        stored.motifs = find_motifs(WindowModel(stored).patterns, examples.trees[window], config.spec)
        return stored

    names = [window.name for window in examples.windows]
    weights = msgspec.json.encode(dict(zip(names, in_parallel("training", fit, range(len(names))), strict=True)))
    return Model(_manifest(examples, config, weights), weights)


def fused_model(examples: Examples, config: TrainConfig) -> Model:
    fusion, encoders = fusion_to_serve(examples, config)
    weights = msgspec.msgpack.encode(fusion)
    manifest = _manifest(examples, config, weights, encoders=[encoder.origin for encoder in encoders])
    return Model(manifest, weights, BagEncoder(lambda: encoders))


def fit_graph(examples: Examples, rows: Array, targets: Array, config: TrainConfig) -> "Fitted":
    """One Semantic Graph for all windows. `targets` are those of the rows, and skip no number."""
    from rumorwatch.models.semantic.fitting import fit
    from rumorwatch.models.semantic.network import SemanticGraph

    assert isinstance(examples.encoding, PostEncoder)
    blank = SemanticGraph(examples.encoding.widths, targets.max() + 1, config.settings, VARIANTS[config.variant])
    fired = [[threads[row] for threads in examples.threads] for row in rows.tolist()]
    return fit(blank, fired, targets, examples.groups[rows], config.seed)


def semantic_model(examples: Examples, config: TrainConfig, fitted: "Fitted") -> Model:
    from rumorwatch.models.semantic.export import export_network

    assert isinstance(examples.encoding, PostEncoder)
    posts, root, weights = examples.encoding.posts, examples.encoding.root, export_network(fitted.network)
    semantic = Semantic(posts.origin, root.origin if root else None, config.variant, config.settings, fitted.training)
    return Model(_manifest(examples, config, weights, semantic), weights, examples.encoding)


def _manifest(
    examples: Examples,
    config: TrainConfig,
    weights: bytes,
    semantic: Semantic | None = None,
    encoders: list[Origin] | None = None,
) -> Manifest:
    spec = config.spec
    manifest = Manifest(
        format_version=SEMANTIC_VERSION if semantic else FUSION_VERSION if config.is_fused else SHAPE_VERSION,
        id="",
        detector=config.detector.lower(),
        features=Features(spec.iterations, "+".join(tag_names(spec.tags)), "both" if spec.with_parent else "children"),
        windows=[window.name for window in examples.windows],
        classes=examples.classes,
        training_data=[
            TrainingData(name, dict(Counter(row.label for row in examples.rows if row.source == number)))
            for number, name in enumerate(examples.sources)
        ],
        seen=Seen.of(
            (row.cascade for row in examples.rows), (row.group for row in examples.rows if row.group), config.shareable
        ),
        semantic=semantic,
        encoders=encoders,
    )
    manifest.id = model_id(manifest, weights)
    return manifest


def evidence_of(examples: Examples, window: int, config: TrainConfig) -> Evidence:
    return Evidence.of(examples.counts[window], examples.trees[window] if config.parts.attributes else None)


def require_learnable(examples: Examples, config: TrainConfig) -> None:
    if len(classes := examples.classes) < 2:
        found = f"all are {classes[0]}" if classes else "there are none"
        raise RumorwatchError(f"training needs cascades of at least two classes, and {found}")
    if config.is_semantic and not any(post.vector for thread in examples.threads[-1] for post in thread):
        raise RumorwatchError(f"{examples.name}: no labelled cascade has text, which is all that `semantic` reads")
    nodes = examples.trees[-1].entries
    delays = nodes["delay"][nodes["depth"] > 0]
    if config.spec.tags & DELAY and not config.is_fused and len(delays) and (delays == TIMELESS).all():
        raise RumorwatchError(f"{examples.name}: no reply has a time, which the tag `delay` needs; give another --tag")
    if config.parts.learner == "threshold":
        (name,), values = config.parts.attributes, evidence_of(examples, -1, config).attributes
        if values is not None and np.isnan(values[:, ATTRIBUTES.index(name)]).all():
            raise RumorwatchError(f"{examples.name}: no cascade has the attribute `{name}`")
