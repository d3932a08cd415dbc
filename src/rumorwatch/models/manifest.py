"""What a model folder says of itself."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.models.encoders.encoder import Origin
from rumorwatch.models.semantic.settings import Settings, Training

MANIFEST = "manifest.json"
# A model has the first version that can hold it, so that workers need no upgrade that they do not gain from.
SHAPE_VERSION, SEMANTIC_VERSION, FUSION_VERSION = 2, 3, 4
WEIGHTS = {
    1: "wl.json",
    SHAPE_VERSION: "weights.json",
    SEMANTIC_VERSION: "network.onnx",
    FUSION_VERSION: "fusion.msgpack",
}


class Features(msgspec.Struct):
    iterations: int
    tag: str = "children"
    neighbours: str = "children"


class TrainingData(msgspec.Struct):
    source: str
    cascades: dict[str, int]
    """How many of each class."""


class Seen(msgspec.Struct, omit_defaults=True):
    cascades: list[str]
    groups: list[str]
    hashed: bool = False

    @staticmethod
    def of(cascades: Iterable[str], groups: Iterable[str], hashed: bool) -> "Seen":
        ids, stories = (sorted({_spelled(name, hashed) for name in names}) for names in (cascades, groups))
        return Seen(ids, stories, hashed)

    def others(self, cascades: Iterable[str]) -> set[str]:
        seen = set(self.cascades)
        return {name for name in cascades if _spelled(name, self.hashed) not in seen}

    def count_in_groups(self, groups: Iterable[str | None]) -> int:
        seen = set(self.groups)
        return sum(_spelled(name, self.hashed) in seen for name in groups if name)


def _spelled(name: str, hashed: bool) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:12] if hashed else name


class Semantic(msgspec.Struct):
    encoder: Origin
    root_encoder: Origin | None
    variant: str
    settings: Settings
    training: Training


class Versioned(msgspec.Struct):
    format_version: int


class Manifest(Versioned, omit_defaults=True):
    id: str
    detector: str
    features: Features
    windows: list[str]
    classes: list[str]
    training_data: list[TrainingData]
    seen: Seen
    semantic: Semantic | None = None
    encoders: list[Origin] | None = None
    """Of a fusion."""


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        cause = f"not a model folder: it has no {MANIFEST}" if folder.exists() else "no such model folder"
        raise RumorwatchError(f"{folder}: {cause}; `rumorwatch train` makes one")
    try:
        text = (folder / MANIFEST).read_bytes()
        version = msgspec.json.decode(text, type=Versioned).format_version
        if version not in WEIGHTS:
            raise RumorwatchError(
                f"{folder}: the model has format version {version}, and this release reads "
                f"versions up to {max(WEIGHTS)}; upgrade rumorwatch"
            )
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RumorwatchError(f"{folder / MANIFEST}: not a model's manifest: {error}") from None


def model_id(manifest: Manifest, weights: bytes) -> str:
    """A digest of all that decides a score."""
    encoders = (
        [manifest.semantic.encoder, manifest.semantic.root_encoder] if manifest.semantic else manifest.encoders or []
    )
    settings = msgspec.json.encode([manifest.features, manifest.windows, manifest.classes, *encoders])
    return f"{manifest.detector}-{hashlib.sha256(settings + weights).hexdigest()[:12]}"
