"""A trained model, and the folder that holds it."""

import copy
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import parse_spec
from rumorwatch.files import StrPath, replacing
from rumorwatch.models.encoders.bag_encoder import BagEncoder
from rumorwatch.models.encoders.encoder import Encoder, remove_unused
from rumorwatch.models.encoders.post_encoder import PostEncoder
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.fused import Fused, Fusion
from rumorwatch.models.manifest import MANIFEST, WEIGHTS, Manifest, model_id, read_manifest
from rumorwatch.models.motifs import Motif
from rumorwatch.models.risk import reweighted, reweighting
from rumorwatch.models.semantic.served import ServedGraph
from rumorwatch.models.window_model import WindowModel, decode_weights
from rumorwatch.windows import DEFAULT_WINDOWS, parse_windows

DEFAULT_NAME = "default"
DEFAULT_FOLDER = Path(__file__).parent / "default"


class Model:
    """It has a fusion, a Semantic Graph, or else a detector for each window."""

    def __init__(self, manifest: Manifest, weights: bytes, encoding: PostEncoder | BagEncoder | None = None) -> None:
        self.manifest, self._weights = manifest, weights
        self._encoders = encoding.encoders if encoding else []
        self.id, self.classes = manifest.id, manifest.classes
        self.windows = parse_windows(manifest.windows)
        self.base_rate: float | None = None
        self.graph = ServedGraph(weights, encoding.widths) if isinstance(encoding, PostEncoder) else None
        self.fused = Fused(msgspec.msgpack.decode(weights, type=Fusion)) if isinstance(encoding, BagEncoder) else None
        stored = {} if encoding else decode_weights(weights, manifest.format_version)
        self._detectors = {name: WindowModel(one) for name, one in stored.items()}
        spec = parse_spec(manifest.features.iterations, manifest.features.tag, manifest.features.neighbours)
        with_trees = bool(self.fused) or any(one.attributes for one in stored.values())
        self.spec = spec._replace(with_trees=with_trees, encoding=encoding)

    @property
    def trained_on(self) -> Array:
        """The number of cascades of each class."""
        counts = sum((Counter(data.cascades) for data in self.manifest.training_data), Counter[str]())
        return np.array([counts[name] for name in self.classes])

    def adjusted(self, windows: Iterable[str] = (), base_rate: float | None = None) -> "Model":
        """The same model for some of the windows that it was trained on, or for streams with this share of rumors."""
        model = copy.copy(self)
        if windows:
            trained = {window.length: window for window in parse_windows(self.manifest.windows)}
            for name, length in (wanted := parse_windows(windows)):
                if length not in trained:
                    known = ", ".join(self.manifest.windows)
                    raise RumorwatchError(f"the window {name!r} is not one of the model's: {known}")
            model.windows = tuple(trained[window.length] for window in wanted)
        if base_rate is not None:
            reweighting(self.trained_on, self.classes, base_rate)  # fails now, before any long work
            model.base_rate, model.id = base_rate, f"{self.manifest.id}@{base_rate:g}"
        return model

    def predict(self, windows: Array, evidence: Evidence) -> Array:
        """The probabilities of `classes` for each tree, given the number of its window."""
        if self.graph:
            return self.at_base_rate(self.graph.predict(evidence.threads or []))
        probabilities = np.empty((len(windows), len(self.classes)))
        # Most cascades of a real stream are tiny, and tiny cascades come in few shapes.
        kinds = evidence.counts.fingerprints() if evidence.attributes is None else np.arange(len(windows))
        for window in np.unique(windows):
            trees, name = np.flatnonzero(windows == window), self.windows[window].name
            _, first, shape = np.unique(kinds[trees], return_index=True, return_inverse=True)
            distinct = evidence.take(trees[first])
            found = self.fused.predict(name, distinct) if self.fused else self._detectors[name].predict(distinct)
            probabilities[trees] = self.at_base_rate(found, name)[shape]
        return probabilities

    def prior(self, window: str = "") -> Array:
        """What it says without any evidence, before a base rate. A fusion may not go by its training data's shares."""
        return (
            np.array(self.fused.stored.windows[window].prior) if self.fused else self.trained_on / self.trained_on.sum()
        )

    def at_base_rate(self, probabilities: Array, window: str = "") -> Array:
        if self.base_rate is None:
            return probabilities
        return reweighted(probabilities, reweighting(self.prior(window), self.classes, self.base_rate))

    def motifs(self, window: str) -> dict[str, Motif]:
        """What the patterns of one window's detector look like. A model of format version 1 has none."""
        if self.fused:
            return self.fused.stored.windows[window].motifs
        return {} if self.graph else self._detectors[window].stored.motifs

    def veracity(self, probabilities: Array) -> Array | None:
        """The probability of true rather than false, if the classes allow one."""
        truth = "true" if "true" in self.classes else "non-rumor"
        if truth not in self.classes or "false" not in self.classes:
            return None
        true, false = (probabilities[:, self.classes.index(name)] for name in (truth, "false"))
        return np.asarray(true / (true + false))

    def save(self, folder: StrPath) -> None:
        """As it was trained, whatever was adjusted."""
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
    def load(folder: StrPath | None = None) -> "Model":
        """By default the one that comes with the package."""
        if folder is None or (str(folder) == DEFAULT_NAME and not Path(folder).exists()):
            return Model.load(DEFAULT_FOLDER).adjusted(DEFAULT_WINDOWS)
        folder = Path(folder)
        manifest = read_manifest(folder)
        weights = (folder / WEIGHTS[manifest.format_version]).read_bytes()
        if model_id(manifest, weights) != manifest.id:
            raise RumorwatchError(f"{folder}: the model's files were damaged or changed after training")
        if manifest.encoders is not None:
            encoders = [Encoder.load(origin, folder) for origin in manifest.encoders]
            return Model(manifest, weights, BagEncoder(lambda: encoders))
        if not (semantic := manifest.semantic):
            return Model(manifest, weights)
        posts, origin = Encoder.load(semantic.encoder, folder), semantic.root_encoder
        root = posts if origin == posts.origin else Encoder.load(origin, folder) if origin else None
        return Model(manifest, weights, PostEncoder(posts, root))


def require_writable(folder: Path) -> None:
    """A model may replace another model, but nothing else."""
    if folder.exists() and not folder.is_dir():
        raise RumorwatchError(f"{folder}: is a file, and a model is a folder")
    if (folder / MANIFEST).exists() != any((folder / name).exists() for name in WEIGHTS.values()):
        raise RumorwatchError(f"{folder}: has a {MANIFEST} or weights that are not a model's; choose another")
