"""The manifest: what a model folder says about the model that it holds."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from rumorwatch.models.config import TrainConfig
from rumorwatch.models.encoders.encoder import Origin

MANIFEST = "manifest.json"
FORMAT_VERSION = 5
FileName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*\Z")]
"""A name without a path, so that a manifest cannot make us read or remove a file outside its folder."""


class PatternSettings(msgspec.Struct):
    """The WL patterns that the model reads."""

    iterations: int
    tag: str = "children"
    neighbours: str = "children"

    def config(self) -> TrainConfig:
        return TrainConfig(self.iterations, self.tag, self.neighbours)


class DataSetSummary(msgspec.Struct):
    """One data set that the model was trained on."""

    name: str = msgspec.field(name="source")
    cascades: dict[str, int]
    """The number of cascades of each class."""


class Seen(msgspec.Struct, omit_defaults=True):
    """The cascades and groups that the model was trained on. A shareable model has only hashes of their names."""

    cascades: list[str]
    groups: list[str]
    hashed: bool = False

    @staticmethod
    def of(cascades: Iterable[str], groups: Iterable[str], hashed: bool) -> Seen:
        ids, stories = (sorted({_stored_name(name, hashed) for name in names}) for names in (cascades, groups))
        return Seen(ids, stories, hashed)

    def exclude_from(self, cascades: Iterable[str]) -> set[str]:
        """Returns those of the cascades that the model has not seen."""
        seen = set(self.cascades)
        return {name for name in cascades if _stored_name(name, self.hashed) not in seen}

    def count_in_groups(self, groups: Iterable[str | None]) -> int:
        """Counts the cascades whose group the model has seen. `groups` has one entry for each cascade."""
        seen = set(self.groups)
        return sum(_stored_name(name, self.hashed) in seen for name in groups if name)


def _stored_name(name: str, hashed: bool) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:12] if hashed else name


class Manifest(msgspec.Struct, kw_only=True):
    """The contents of a model folder's `manifest.json`, which describes the model and its training."""

    format_version: int = FORMAT_VERSION
    id: str
    detector: str
    """The detector's name, such as `wl-linear`."""
    kind: str
    """The kind of the `Detector` class that loads the files."""
    files: list[FileName]
    features: PatternSettings
    windows: list[str]
    classes: list[str]
    encoders: list[Origin | None]
    details: dict[str, Any]
    """What the detector's `save` reported about the training."""
    training_data: list[DataSetSummary]
    seen: Seen


def model_id(manifest: Manifest, files: dict[str, bytes]) -> str:
    """Returns the detector's name, followed by a digest of everything that decides a score."""
    digest = hashlib.sha256(
        msgspec.json.encode([manifest.features, manifest.windows, manifest.classes, *manifest.encoders])
    )
    for name in manifest.files:
        digest.update(files[name])
    return f"{manifest.detector}-{digest.hexdigest()[:12]}"
