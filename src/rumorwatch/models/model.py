"""A trained model: a fitted detector and the manifest that describes it."""

import copy
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import parse_spec
from rumorwatch.files import StrPath
from rumorwatch.models.detector import Detector, Saved, checked_predict
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.folder import read_folder, unsavable, write_folder
from rumorwatch.models.manifest import Manifest
from rumorwatch.models.motifs import Motif
from rumorwatch.models.registry import find_kind
from rumorwatch.models.risk import reweighted, reweighting
from rumorwatch.windows import DEFAULT_WINDOWS, parse_windows

DEFAULT_NAME = "default"
DEFAULT_FOLDER = Path(__file__).parent / "default"


class Model:
    """A trained detector that scores cascades. `api.train` makes one, and `Model.load` opens one.

    `id` is the name that its scores carry. `classes` are the classes that it predicts, and `windows` are the windows
    that it scores. `manifest` describes its training, and `detector` is the fitted `Detector`.

    Pass a model to `api.score`, `api.alerts`, `api.explain` or `api.Scorer`.
    """

    def __init__(self, manifest: Manifest, detector: Detector, saved: Saved | None) -> None:
        self.manifest, self.detector, self._saved = manifest, detector, saved
        self.id, self.classes = manifest.id, manifest.classes
        self.windows = parse_windows(manifest.windows)
        self.base_rate: float | None = None
        patterns = parse_spec(manifest.features.iterations, manifest.features.tag, manifest.features.neighbours)
        self.spec = patterns._replace(with_trees=detector.spec.with_trees, encoding=detector.spec.encoding)

    @property
    def trained_on(self) -> Array:
        """The number of training cascades of each class, in the order of `classes`."""
        counts = sum((Counter(data.cascades) for data in self.manifest.training_data), Counter[str]())
        return np.array([counts[name] for name in self.classes])

    def adjusted(self, windows: Iterable[str] = (), base_rate: float | None = None) -> Model:
        """Returns a copy that scores only some windows, or that assumes another share of rumors.

        `windows` must be among those that the model was trained on, such as `["5m", "1h"]`. `base_rate` is the share
        of rumors in the stream to be scored. It reweights the probabilities, and is appended to the copy's id.
        """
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
        """Returns the probabilities of `classes` for each cascade of `evidence`.

        `windows` gives each cascade's window, as a position in `self.windows`.
        """
        probabilities = np.empty((len(windows), len(self.classes)))
        for window in np.unique(windows):
            rows, name = np.flatnonzero(windows == window), self.windows[window].name
            found = checked_predict(
                self.detector, evidence if len(rows) == len(windows) else evidence.take(rows), name, len(self.classes)
            )
            probabilities[rows] = self.at_base_rate(found, name)
        return probabilities

    def prior(self, window: str) -> Array:
        """Returns the class probabilities without any evidence, and before a base rate is applied."""
        prior = self.detector.prior(window)
        return self.trained_on / self.trained_on.sum() if prior is None else prior

    def at_base_rate(self, probabilities: Array, window: str) -> Array:
        """Reweights the detector's probabilities to the model's base rate. Without one, they stay as they are."""
        if self.base_rate is None:
            return probabilities
        return reweighted(probabilities, reweighting(self.prior(window), self.classes, self.base_rate))

    def motifs(self, window: str) -> dict[str, Motif]:
        """Returns a description of each WL pattern that is used in this window.

        A model of format version 1 has none.
        """
        return self.detector.motifs(window)

    def veracity(self, probabilities: Array) -> Array | None:
        """Returns each row's probability of true rather than false, or None if the model lacks those classes.

        In a model without the class `true`, `non-rumor` stands in for it.
        """
        truth = "true" if "true" in self.classes else "non-rumor"
        if truth not in self.classes or "false" not in self.classes:
            return None
        true, false = (probabilities[:, self.classes.index(name)] for name in (truth, "false"))
        # A user's detector may rule out both classes, which leaves them even.
        return np.asarray(np.divide(true, true + false, out=np.full(len(true), 0.5), where=true + false > 0))

    def save(self, folder: StrPath) -> None:
        """Writes the model to a folder, and replaces any model that is there.

        The model is written as it was trained, without what `adjusted` changed. A detector that has no `save`, such
        as a scikit-learn classifier, raises `RumorwatchError`.
        """
        if self._saved is None:
            raise unsavable(self.detector)
        write_folder(Path(folder), self.manifest, self._saved)

    @staticmethod
    def of(model: Model | StrPath | None) -> Model:
        """Returns a model as it is, and opens a folder as `load` does."""
        return model if isinstance(model, Model) else Model.load(model)

    @staticmethod
    def load(folder: StrPath | None = None) -> Model:
        """Opens a model folder of any format version, or by default the model that comes with the package.

        Opening a folder never imports code, so the class of a user's detector must already be defined.
        """
        if folder is None or (str(folder) == DEFAULT_NAME and not Path(folder).exists()):
            return Model.load(DEFAULT_FOLDER).adjusted(DEFAULT_WINDOWS)
        manifest, saved = read_folder(Path(folder))
        return Model(manifest, find_kind(manifest.kind, Path(folder)).load(saved, manifest), saved)
