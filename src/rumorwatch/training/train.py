"""Trains a model: makes the detector, fits it to the examples, and describes the result in a manifest."""

import logging
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.models.config import TrainConfig, pattern_settings
from rumorwatch.models.detector import Detector, Saved
from rumorwatch.models.folder import require_file_names
from rumorwatch.models.manifest import DataSetSummary, Manifest, PatternSettings, Seen, model_id
from rumorwatch.models.model import Model
from rumorwatch.models.registry import DetectorChoice, make_detector, require_applicable
from rumorwatch.models.training_data import TrainingData
from rumorwatch.training.encoders.choice import open_encoder
from rumorwatch.training.examples import Examples

log = logging.getLogger("rumorwatch")


def make_detectors(choices: Iterable[DetectorChoice], config: TrainConfig, given: Mapping[str, Any]) -> list[Detector]:
    """Makes the detectors, and refuses any option that the user has `given` and none of them reads."""
    detectors = [make_detector(choice, config, open_encoder) for choice in choices]
    defaults = vars(TrainConfig())
    require_applicable(
        detectors, [name for name in defaults if name != "seed" and given.get(name, defaults[name]) != defaults[name]]
    )
    for detector in detectors:
        detector.spec  # noqa: B018  (a wrong tag fails now, before any long work)
    return detectors


def train(examples: Examples, detector: Detector, config: TrainConfig) -> Model:
    """Fits a copy of the detector to all the examples, and logs its notes."""
    data, fitted = examples.training_data(config.seed), detector.clone()
    require_learnable(data, detector)
    log.info("training on %d cascades", len(data))
    fitted.fit(data)
    for note in detector.notes(data, [fitted.fit_report]):
        log.warning("note: %s", note)
    return model_of(fitted, examples, config)


def model_of(fitted: Detector, examples: Examples, config: TrainConfig) -> Model:
    """Makes a model of a detector that has been fitted to the examples."""
    if (saved := fitted.save()) is None:
        # There are no files to digest, so random bytes keep the ids of two such models apart.
        return Model(_manifest(examples, fitted, Saved({"nonce": uuid.uuid4().bytes}), config), fitted, None)
    require_file_names(saved, fitted.name)
    manifest = _manifest(examples, fitted, saved, config)
    # The model scores with what it would load from its folder, so that saving it changes no score.
    return Model(manifest, fitted.load(saved, manifest), saved)


def require_learnable(data: TrainingData, detector: Detector) -> None:
    """Refuses data that has fewer than two classes, or that the detector's own `check` refuses."""
    if len(data.classes) < 2:
        found = f"all are {data.classes[0]}" if data.classes else "there are none"
        raise RumorwatchError(f"training needs cascades of at least two classes, and {found}")
    detector.check(data)


def _manifest(examples: Examples, detector: Detector, saved: Saved, config: TrainConfig) -> Manifest:
    rows = examples.rows
    manifest = Manifest(
        id="",
        detector=detector.name,
        kind=detector.kind,
        files=list(saved.files),
        features=msgspec.convert(pattern_settings(detector.spec), PatternSettings),
        windows=[window.name for window in examples.windows],
        classes=examples.classes,
        encoders=[encoder.origin if encoder else None for encoder in saved.encoders],
        details=saved.details,
        training_data=[
            DataSetSummary(name, dict(Counter(row.label for row in rows if row.source == number)))
            for number, name in enumerate(examples.sources)
        ],
        seen=Seen.of((row.cascade for row in rows), (row.group for row in rows if row.group), config.shareable),
    )
    manifest.id = model_id(manifest, saved.files)
    return manifest
