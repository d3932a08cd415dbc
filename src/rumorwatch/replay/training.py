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
from rumorwatch.models.recipe import Recipe
from rumorwatch.models.semantic.settings import COLLAPSED, VARIANTS
from rumorwatch.models.window_model import Stored, WindowModel, fit_window
from rumorwatch.replay.examples import Examples
from rumorwatch.replay.fusing import fusion_to_serve
from rumorwatch.replay.parallel import in_parallel
from rumorwatch.windows import TIMELESS

if TYPE_CHECKING:
    from rumorwatch.models.semantic.fitting import Fitted

log = logging.getLogger("rumorwatch")


def train(examples: Examples, recipe: Recipe) -> Model:
    require_learnable(examples, recipe)
    log.info("training on %d cascades", len(examples))
    if recipe.is_fused:
        return fused_model(examples, recipe)
    if recipe.is_semantic:
        fitted = fit_graph(examples, np.arange(len(examples)), examples.targets, recipe)
        if fitted.training.has_collapsed:
            log.warning("note: %s", COLLAPSED)
        return semantic_model(examples, recipe, fitted)

    def fit(window: int) -> Stored:
        evidence = evidence_of(examples, window, recipe)
        stored = fit_window(recipe, evidence, examples.targets, examples.groups, examples.classes)
        stored.motifs = find_motifs(WindowModel(stored).patterns, examples.trees[window], recipe.spec)
        return stored

    names = [window.name for window in examples.windows]
    weights = msgspec.json.encode(dict(zip(names, in_parallel("training", fit, range(len(names))), strict=True)))
    return Model(_manifest(examples, recipe, weights), weights)


def fused_model(examples: Examples, recipe: Recipe) -> Model:
    fusion, encoders = fusion_to_serve(examples, recipe)
    weights = msgspec.msgpack.encode(fusion)
    manifest = _manifest(examples, recipe, weights, encoders=[encoder.origin for encoder in encoders])
    return Model(manifest, weights, BagEncoder(lambda: encoders))


def fit_graph(examples: Examples, rows: Array, targets: Array, recipe: Recipe) -> "Fitted":
    """One Semantic Graph for all windows. `targets` are those of the rows, and skip no number."""
    from rumorwatch.models.semantic.fitting import fit
    from rumorwatch.models.semantic.network import SemanticGraph

    assert isinstance(examples.encoding, PostEncoder)
    blank = SemanticGraph(examples.encoding.widths, targets.max() + 1, recipe.settings, VARIANTS[recipe.variant])
    cuts = [[threads[row] for threads in examples.threads] for row in rows.tolist()]
    return fit(blank, cuts, targets, examples.groups[rows], recipe.seed)


def semantic_model(examples: Examples, recipe: Recipe, fitted: "Fitted") -> Model:
    from rumorwatch.models.semantic.export import export_network

    assert isinstance(examples.encoding, PostEncoder)
    posts, root, weights = examples.encoding.posts, examples.encoding.root, export_network(fitted.network)
    semantic = Semantic(posts.origin, root.origin if root else None, recipe.variant, recipe.settings, fitted.training)
    return Model(_manifest(examples, recipe, weights, semantic), weights, examples.encoding)


def _manifest(
    examples: Examples,
    recipe: Recipe,
    weights: bytes,
    semantic: Semantic | None = None,
    encoders: list[Origin] | None = None,
) -> Manifest:
    spec = recipe.spec
    manifest = Manifest(
        format_version=SEMANTIC_VERSION if semantic else FUSION_VERSION if recipe.is_fused else SHAPE_VERSION,
        id="",
        detector=recipe.detector.lower(),
        features=Features(spec.iterations, "+".join(tag_names(spec.tags)), "both" if spec.with_parent else "children"),
        windows=[window.name for window in examples.windows],
        classes=examples.classes,
        training_data=[
            TrainingData(name, dict(Counter(row.label for row in examples.rows if row.source == number)))
            for number, name in enumerate(examples.sources)
        ],
        seen=Seen.of(
            (row.cascade for row in examples.rows), (row.group for row in examples.rows if row.group), recipe.shareable
        ),
        semantic=semantic,
        encoders=encoders,
    )
    manifest.id = model_id(manifest, weights)
    return manifest


def evidence_of(examples: Examples, window: int, recipe: Recipe) -> Evidence:
    return Evidence.of(examples.counts[window], examples.trees[window] if recipe.parts.attributes else None)


def require_learnable(examples: Examples, recipe: Recipe) -> None:
    if len(classes := examples.classes) < 2:
        found = f"all are {classes[0]}" if classes else "there are none"
        raise RumorwatchError(f"training needs cascades of at least two classes, and {found}")
    if recipe.is_semantic and not any(post.vector for thread in examples.threads[-1] for post in thread):
        raise RumorwatchError(f"{examples.name}: no labelled cascade has text, which is all that `semantic` reads")
    nodes = examples.trees[-1].entries
    delays = nodes["delay"][nodes["depth"] > 0]
    if recipe.spec.tags & DELAY and not recipe.is_fused and len(delays) and (delays == TIMELESS).all():
        raise RumorwatchError(f"{examples.name}: no reply has a time, which the tag `delay` needs; give another --tag")
    if recipe.parts.learner == "threshold":
        (name,), values = recipe.parts.attributes, evidence_of(examples, -1, recipe).attributes
        if values is not None and np.isnan(values[:, ATTRIBUTES.index(name)]).all():
            raise RumorwatchError(f"{examples.name}: no cascade has the attribute `{name}`")
