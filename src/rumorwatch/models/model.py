"""A trained model, and the folder that holds it."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import parse_spec
from rumorwatch.files import StrPath, replacing
from rumorwatch.models.boosted import Booster
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.motifs import Motif
from rumorwatch.models.window_model import Stored, WindowModel
from rumorwatch.windows import parse_windows

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
WEIGHTS = {1: "wl.json", 2: "weights.json"}


class Features(msgspec.Struct):
    iterations: int
    tag: str = "children"
    neighbours: str = "children"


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
    detector: str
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
        stored = _decode_weights(weights, manifest.format_version)
        self._detectors = [WindowModel(stored[window.name]) for window in self.windows]
        features, needs_trees = manifest.features, any(one.attributes for one in stored.values())
        self.spec = parse_spec(features.iterations, features.tag, features.neighbours)._replace(with_trees=needs_trees)

    def predict(self, windows: Array, evidence: Evidence) -> Array:
        """The probabilities of `classes` for each tree, given the number of its window."""
        probabilities = np.empty((len(windows), len(self.classes)))
        # Most cascades of a real stream are tiny, and tiny cascades come in few shapes.
        kinds = evidence.counts.fingerprints() if evidence.attributes is None else np.arange(len(windows))
        for window in np.unique(windows):
            trees = np.flatnonzero(windows == window)
            _, first, shape = np.unique(kinds[trees], return_index=True, return_inverse=True)
            probabilities[trees] = self._detectors[window].predict(evidence.take(trees[first]))[shape]
        return probabilities

    def motifs(self, window: str) -> dict[str, Motif]:
        """What the patterns of one window's detector look like. A model of format version 1 has none."""
        return self._detectors[self.manifest.windows.index(window)].stored.motifs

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
        name = WEIGHTS[self.manifest.format_version]
        with replacing(folder / MANIFEST) as manifest, replacing(folder / name) as weights:
            manifest.write(msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n")
            weights.write(self._weights)
        for outdated in set(WEIGHTS.values()) - {name}:
            (folder / outdated).unlink(missing_ok=True)

    @staticmethod
    def load(folder: StrPath) -> "Model":
        folder = Path(folder)
        if not (folder / MANIFEST).is_file():
            cause = f"not a model folder: it has no {MANIFEST}" if folder.exists() else "no such model folder"
            raise RumorwatchError(f"{folder}: {cause}; `rumorwatch train` makes one")
        try:
            text = (folder / MANIFEST).read_bytes()
            version = msgspec.json.decode(text, type=Versioned).format_version
            if version not in WEIGHTS:
                raise RumorwatchError(
                    f"{folder}: the model has format version {version}, and this release reads "
                    f"versions up to {FORMAT_VERSION}; upgrade rumorwatch"
                )
            manifest = msgspec.json.decode(text, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise RumorwatchError(f"{folder / MANIFEST}: not a model's manifest: {error}") from None
        weights = (folder / WEIGHTS[version]).read_bytes()
        if model_id(manifest, weights) != manifest.id:
            raise RumorwatchError(f"{folder}: the model's files were damaged or changed after training")
        return Model(manifest, weights)


class _StoredVersion1(msgspec.Struct):
    patterns: list[str]
    booster: str


def _decode_weights(weights: bytes, version: int) -> dict[str, Stored]:
    if version == 1:
        old = msgspec.json.decode(weights, type=dict[str, _StoredVersion1])
        return {window: Stored(one.patterns, [], Booster(one.booster)) for window, one in old.items()}
    return msgspec.json.decode(weights, type=dict[str, Stored])


def model_id(manifest: Manifest, weights: bytes) -> str:
    """A digest of all that decides a score."""
    settings = msgspec.json.encode([manifest.features, manifest.windows, manifest.classes])
    return f"{manifest.detector}-{hashlib.sha256(settings + weights).hexdigest()[:12]}"


def require_writable(folder: Path) -> None:
    """A model may replace another model, but nothing else."""
    if folder.exists() and not folder.is_dir():
        raise RumorwatchError(f"{folder}: is a file, and a model is a folder")
    if (folder / MANIFEST).exists() != any((folder / name).exists() for name in WEIGHTS.values()):
        raise RumorwatchError(f"{folder}: has a {MANIFEST} or weights that are not a model's; choose another")
