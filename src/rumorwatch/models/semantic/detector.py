"""The detector `semantic`: one Semantic Graph for all windows, trained with torch and served with ONNX Runtime."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import Spec
from rumorwatch.models.attribution import MAX_LEFT_OUT, Attribution
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.detector import Detector, OpenEncoder, Saved
from rumorwatch.models.encoders.post_encoder import PostEncoder
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.extra import require_train_extra
from rumorwatch.models.manifest import Manifest
from rumorwatch.models.semantic.served import ServedGraph
from rumorwatch.models.semantic.settings import COLLAPSED, PRESETS, VARIANTS, FitReport
from rumorwatch.models.training_data import TrainingData

if TYPE_CHECKING:
    from rumorwatch.models.semantic.fitting import FittedGraph

WEIGHTS = "network.onnx"


class SemanticDetector(Detector):
    kind = "semantic"
    is_thread_safe = True
    # This detector counts no WL patterns. It accepts `iterations` and `neighbours`, and ignores them.
    options = frozenset({"preset", "variant", "encoder", "root_encoder", "ablation", "iterations", "neighbours"})

    def __init__(self, config: TrainConfig, encoding: PostEncoder) -> None:
        self._config, self._encoding = config, encoding
        self._network: FittedGraph | ServedGraph
        """The network is in torch after `fit`, and in ONNX after `load`."""
        self._loaded_from: Saved

    @classmethod
    def from_config(cls, config: TrainConfig, open_encoder: OpenEncoder) -> Self:
        for option, value, known in (
            ("variant", config.variant, VARIANTS),
            ("preset", config.preset or "tuned", PRESETS),
        ):
            if value not in known:
                raise RumorwatchError(f"the {option} {value!r} is not one of {', '.join(known)}")
        require_train_extra("training the detector semantic")
        posts_name, root_name = _encoder_names(config)
        posts = open_encoder(posts_name)
        root = posts if root_name == posts_name else open_encoder(root_name) if root_name else None
        is_same = root and root.origin.identity == posts.origin.identity
        return cls(config, PostEncoder(posts, posts if is_same else root))

    def clone(self) -> Self:
        return copy.copy(self)  # the encoders are large, and never change

    def variants(self) -> dict[str, Self]:
        """Returns the detectors of the paper's ablation, which read the same evidence as this one."""
        return {
            name: self
            if name == self._config.variant
            else type(self)(replace(self._config, variant=name), self._encoding)
            for name in VARIANTS
        }

    @property
    def spec(self) -> Spec:
        return Spec(iterations=0, encoding=self._encoding)

    def settings(self) -> dict[str, str | int]:
        posts_name, root_name = _encoder_names(self._config)
        encoders = {"encoder": Path(posts_name).name, "root_encoder": Path(root_name or "none").name}
        return {"preset": self._config.preset or "tuned", "variant": self._config.variant, **encoders}

    def check(self, data: TrainingData) -> None:
        if data.focus:
            raise RumorwatchError("--goal minority-f1 does not apply to the detector semantic")
        if not any(post.vector for thread in data.last_window.threads or [] for post in thread):
            raise RumorwatchError(f"{data.name}: no labelled cascade has text, which is all that `semantic` reads")

    def notes(self, data: TrainingData, fit_reports: Sequence[FitReport]) -> list[str]:
        notes = []
        if collapsed := sum(one.has_collapsed for one in fit_reports):
            notes.append(COLLAPSED if data.is_final else f"in {collapsed} of {len(fit_reports)} fits {COLLAPSED}")
        if all(len(thread) == 1 for thread in data.last_window.threads or []):
            notes.append(f"no reply within the window {[*data.windows][-1]} has text, so only roots are read")
        return notes

    def fit(self, data: TrainingData) -> None:
        from rumorwatch.models.semantic.fitting import fit
        from rumorwatch.models.semantic.network import SemanticGraph

        settings, variant = PRESETS[self._config.preset or "tuned"], VARIANTS[self._config.variant]
        blank = SemanticGraph(self._encoding.widths, len(data.classes), settings, variant)
        threads = list(zip(*(evidence.threads or [] for evidence in data.windows.values()), strict=True))
        self._network = fitted = fit(blank, threads, data.targets, data.groups, data.seed)
        self.fit_report = fitted.report

    def predict(self, evidence: Evidence, window: str) -> Array:
        return self._network.predict(evidence.threads or [])

    def explain(self, evidence: Evidence, window: str) -> Attribution:
        """Leaves out, in turn, the root and the replies that get the most attention.

        Attention alone would mislead, because a reply that gets much of it may still change nothing.
        """
        assert isinstance(self._network, ServedGraph)
        (thread,) = evidence.threads or []
        attention = self._network.attention(thread)
        posts = [0, *(np.argsort(-attention.weights[1:], kind="stable")[:MAX_LEFT_OUT] + 1).tolist()]
        without = np.vstack([self.predict(some, window) for some in evidence.without_texts(posts)])
        return Attribution(posts, without, attention=attention, explains_risk=False)

    def save(self) -> Saved:
        if isinstance(self._network, ServedGraph):
            return self._loaded_from
        from rumorwatch.models.semantic.export import export_network

        network = self._network.network
        details = {"variant": self._config.variant, "settings": network.settings, "training": self.fit_report}
        encoders = [self._encoding.posts, self._encoding.root]
        return Saved({WEIGHTS: export_network(network)}, encoders, msgspec.to_builtins(details))

    @classmethod
    def load(cls, saved: Saved, manifest: Manifest) -> Self:
        posts, root = saved.encoders
        assert posts
        detector = cls(TrainConfig(variant=saved.details["variant"]), PostEncoder(posts, root))
        detector._network = ServedGraph(saved.files[WEIGHTS], detector._encoding.widths)
        detector._loaded_from = saved
        return detector


def _encoder_names(config: TrainConfig) -> tuple[str, str | None]:
    """Returns the names of the encoder for all posts and of the one for the root's summary.

    The paper's model has no summary, so the second may be None.
    """
    root = str(config.root_encoder or ("none" if config.preset == "paper" else config.encoder or "minilm"))
    return str(config.encoder or "static"), None if root.lower() == "none" else root
