"""Trains a model on the windows that the engine cuts, so that it learns from what it will be served."""

import logging
from collections import Counter

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.attributes import ATTRIBUTES
from rumorwatch.features.tags import DELAY, tag_names
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.model import FORMAT_VERSION, Features, Manifest, Model, Seen, TrainingData, model_id
from rumorwatch.models.motifs import find_motifs
from rumorwatch.models.recipe import Recipe
from rumorwatch.models.window_model import Stored, WindowModel, fit_window
from rumorwatch.replay.examples import Examples
from rumorwatch.replay.parallel import in_parallel
from rumorwatch.windows import TIMELESS

log = logging.getLogger("rumorwatch")


def train(examples: Examples, recipe: Recipe) -> Model:
    require_learnable(examples, recipe)
    log.info("training on %d cascades", len(examples))

    def fit(window: int) -> Stored:
        evidence = evidence_of(examples, window, recipe)
        stored = fit_window(recipe, evidence, examples.targets, examples.groups, examples.classes)
        stored.motifs = find_motifs(WindowModel(stored).patterns, examples.trees[window], recipe.spec)
        return stored

    names, spec = [window.name for window in examples.windows], recipe.spec
    weights = msgspec.json.encode(dict(zip(names, in_parallel("training", fit, range(len(names))), strict=True)))
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        id="",
        detector=recipe.detector.lower(),
        features=Features(spec.iterations, "+".join(tag_names(spec.tags)), "both" if spec.with_parent else "children"),
        windows=names,
        classes=examples.classes,
        training_data=[
            TrainingData(name, dict(Counter(row.label for row in examples.rows if row.source == number)))
            for number, name in enumerate(examples.sources)
        ],
        seen=Seen(
            cascades=sorted({row.cascade for row in examples.rows}),
            groups=sorted({row.group for row in examples.rows if row.group}),
        ),
    )
    manifest.id = model_id(manifest, weights)
    return Model(manifest, weights)


def evidence_of(examples: Examples, window: int, recipe: Recipe) -> Evidence:
    return Evidence.of(examples.counts[window], examples.trees[window] if recipe.parts.attributes else None)


def require_learnable(examples: Examples, recipe: Recipe) -> None:
    if len(classes := examples.classes) < 2:
        found = f"all are {classes[0]}" if classes else "there are none"
        raise RumorwatchError(f"training needs cascades of at least two classes, and {found}")
    nodes = examples.trees[-1].entries
    delays = nodes["delay"][nodes["depth"] > 0]
    if recipe.spec.tags & DELAY and len(delays) and (delays == TIMELESS).all():
        raise RumorwatchError(f"{examples.name}: no reply has a time, which the tag `delay` needs; give another --tag")
    if recipe.parts.learner == "threshold":
        (name,), values = recipe.parts.attributes, evidence_of(examples, -1, recipe).attributes
        if values is not None and np.isnan(values[:, ATTRIBUTES.index(name)]).all():
            raise RumorwatchError(f"{examples.name}: no cascade has the attribute `{name}`")
