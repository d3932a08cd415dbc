"""A trained model, and the folder that holds it."""

from pathlib import Path

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import parse_spec
from rumorwatch.files import StrPath, replacing
from rumorwatch.models.boosted import Booster
from rumorwatch.models.encoders.encoder import Encoder, remove_unused
from rumorwatch.models.encoders.post_encoder import PostEncoder
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.manifest import MANIFEST, WEIGHTS, Manifest, model_id, read_manifest
from rumorwatch.models.motifs import Motif
from rumorwatch.models.semantic.served import ServedGraph
from rumorwatch.models.window_model import Stored, WindowModel
from rumorwatch.windows import parse_windows


class Model:
    """A detector for each window, or one Semantic Graph for them all."""

    def __init__(self, manifest: Manifest, weights: bytes, encoding: PostEncoder | None = None) -> None:
        self.manifest, self._weights = manifest, weights
        self._encoders = encoding.encoders if encoding else []
        self.id, self.classes = manifest.id, manifest.classes
        self.windows = parse_windows(manifest.windows)
        self.graph = ServedGraph(weights, encoding.widths) if encoding else None
        stored = {} if encoding else _decode_weights(weights, manifest.format_version)
        self._detectors = {name: WindowModel(one) for name, one in stored.items()}
        spec = parse_spec(manifest.features.iterations, manifest.features.tag, manifest.features.neighbours)
        self.spec = spec._replace(with_trees=any(one.attributes for one in stored.values()), encoding=encoding)

    def predict(self, windows: Array, evidence: Evidence) -> Array:
        """The probabilities of `classes` for each tree, given the number of its window."""
        if self.graph:
            return self.graph.predict(evidence.threads or [])
        probabilities = np.empty((len(windows), len(self.classes)))
        # Most cascades of a real stream are tiny, and tiny cascades come in few shapes.
        kinds = evidence.counts.fingerprints() if evidence.attributes is None else np.arange(len(windows))
        for window in np.unique(windows):
            trees = np.flatnonzero(windows == window)
            _, first, shape = np.unique(kinds[trees], return_index=True, return_inverse=True)
            detector = self._detectors[self.windows[window].name]
            probabilities[trees] = detector.predict(evidence.take(trees[first]))[shape]
        return probabilities

    def motifs(self, window: str) -> dict[str, Motif]:
        """What the patterns of one window's detector look like. A model of format version 1 has none."""
        return {} if self.graph else self._detectors[window].stored.motifs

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
            for encoder in self._encoders:
                encoder.save(folder)
        for outdated in set(WEIGHTS.values()) - {name}:
            (folder / outdated).unlink(missing_ok=True)
        remove_unused(folder, self._encoders)

    @staticmethod
    def load(folder: StrPath) -> "Model":
        folder = Path(folder)
        manifest = read_manifest(folder)
        weights = (folder / WEIGHTS[manifest.format_version]).read_bytes()
        if model_id(manifest, weights) != manifest.id:
            raise RumorwatchError(f"{folder}: the model's files were damaged or changed after training")
        if not (semantic := manifest.semantic):
            return Model(manifest, weights)
        posts, origin = Encoder.load(semantic.encoder, folder), semantic.root_encoder
        root = posts if origin == posts.origin else Encoder.load(origin, folder) if origin else None
        return Model(manifest, weights, PostEncoder(posts, root))


class _StoredVersion1(msgspec.Struct):
    patterns: list[str]
    booster: str


def _decode_weights(weights: bytes, version: int) -> dict[str, Stored]:
    if version == 1:
        old = msgspec.json.decode(weights, type=dict[str, _StoredVersion1])
        return {window: Stored(one.patterns, [], Booster(one.booster)) for window, one in old.items()}
    return msgspec.json.decode(weights, type=dict[str, Stored])


def require_writable(folder: Path) -> None:
    """A model may replace another model, but nothing else."""
    if folder.exists() and not folder.is_dir():
        raise RumorwatchError(f"{folder}: is a file, and a model is a folder")
    if (folder / MANIFEST).exists() != any((folder / name).exists() for name in WEIGHTS.values()):
        raise RumorwatchError(f"{folder}: has a {MANIFEST} or weights that are not a model's; choose another")
