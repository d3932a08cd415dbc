"""A trained model, and the folder that holds it."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.forest import Counts
from rumorwatch.files import StrPath, replacing
from rumorwatch.models import wl
from rumorwatch.windows import parse_windows

FORMAT_VERSION = 1
MANIFEST, WEIGHTS = "manifest.json", "wl.json"


class Features(msgspec.Struct):
    iterations: int
    tag: Literal["children"] = "children"
    neighbours: Literal["children"] = "children"


class TrainingData(msgspec.Struct):
    source: str
    cascades: dict[str, int]
    """How many of each class."""


class Seen(msgspec.Struct):
    cascades: list[str]
    groups: list[str]


class Versioned(msgspec.Struct):
    format_version: int


class Manifest(Versioned):
    id: str
    detector: Literal["wl"]
    features: Features
    windows: list[str]
    classes: list[str]
    training_data: list[TrainingData]
    seen: Seen


class Model:
    """One detector per window."""

    def __init__(self, manifest: Manifest, weights: bytes) -> None:
        self.manifest, self._weights = manifest, weights
        self.id, self.classes = manifest.id, manifest.classes
        self.windows = parse_windows(manifest.windows)
        self.iterations = manifest.features.iterations
        stored = msgspec.json.decode(weights, type=dict[str, wl.Stored])
        self._detectors = [wl.WindowModel(stored[window.name]) for window in self.windows]

    def predict(self, windows: Array, counts: Counts) -> Array:
        """The probabilities of `classes` for each tree, given the number of its window."""
        probabilities = np.empty((len(counts), len(self.classes)))
        fingerprints = counts.fingerprints()
        for window in np.unique(windows):
            trees = np.flatnonzero(windows == window)
            # Most cascades of a real stream are tiny, and tiny cascades come in few shapes.
            _, first, shape = np.unique(fingerprints[trees], return_index=True, return_inverse=True)
            probabilities[trees] = self._detectors[window].predict(counts.take(trees[first]))[shape]
        return probabilities

    def veracity(self, probabilities: Array) -> Array | None:
        """The probability of true rather than false, if the classes allow one."""
        truth = "true" if "true" in self.classes else "non-rumor"
        if truth not in self.classes or "false" not in self.classes:
            return None
        true, false = (probabilities[:, self.classes.index(name)] for name in (truth, "false"))
        return np.asarray(true / (true + false))

    def save(self, folder: StrPath) -> None:
        folder = Path(folder)
        require_writable(folder)
        with replacing(folder / MANIFEST) as manifest, replacing(folder / WEIGHTS) as weights:
            manifest.write(msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n")
            weights.write(self._weights)

    @staticmethod
    def load(folder: StrPath) -> "Model":
        folder = Path(folder)
        if not (folder / MANIFEST).is_file():
            cause = f"not a model folder: it has no {MANIFEST}" if folder.exists() else "no such model folder"
            raise RumorwatchError(f"{folder}: {cause}; `rumorwatch train` makes one")
        try:
            text = (folder / MANIFEST).read_bytes()
            version = msgspec.json.decode(text, type=Versioned).format_version
            if version != FORMAT_VERSION:
                raise RumorwatchError(
                    f"{folder}: the model has format version {version}, and this release reads "
                    f"version {FORMAT_VERSION}; upgrade rumorwatch"
                )
            manifest = msgspec.json.decode(text, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise RumorwatchError(f"{folder / MANIFEST}: not a model's manifest: {error}") from None
        weights = (folder / WEIGHTS).read_bytes()
        if model_id(manifest, weights) != manifest.id:
            raise RumorwatchError(f"{folder}: the model's files were damaged or changed after training")
        return Model(manifest, weights)


def model_id(manifest: Manifest, weights: bytes) -> str:
    """A digest of all that decides a score."""
    settings = msgspec.json.encode([manifest.features, manifest.windows, manifest.classes])
    return f"{manifest.detector}-{hashlib.sha256(settings + weights).hexdigest()[:12]}"


def require_writable(folder: Path) -> None:
    """A model may replace another model, but nothing else."""
    if folder.exists() and not folder.is_dir():
        raise RumorwatchError(f"{folder}: is a file, and a model is a folder")
    if (folder / MANIFEST).exists() != (folder / WEIGHTS).exists():
        raise RumorwatchError(f"{folder}: has a {MANIFEST} or {WEIGHTS} that is not a model's; choose another")
