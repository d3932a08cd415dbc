"""Stores and loads an encoder's files, and checks that they are the ones that the model was trained with."""

import hashlib
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.files import replacing
from rumorwatch.models.encoders.tables import TOKENIZER, VECTORS, WORDS, TokenTable, VectorTable, WordTable
from rumorwatch.models.encoders.transformer import GRAPH, Transformer

FOLDER = "encoders"
IDENTITY_DIGITS = 16
STATIC, PACKAGE, RELEASE = "static", "wordllama", "0.4.0.post1"
_IN_PACKAGE = {
    TOKENIZER: "wordllama/tokenizers/l2_supercat_tokenizer_config.json",
    VECTORS: "wordllama/weights/l2_supercat_256.safetensors",
}
_REINSTALL = f"`uv pip install --reinstall {PACKAGE}=={RELEASE}` brings the vectors"

Kind = Literal["static", "words", "transformer"]
_RUNNERS: dict[Kind, type[TokenTable | WordTable | Transformer]] = {
    "static": TokenTable,
    "words": WordTable,
    "transformer": Transformer,
}
Name = Annotated[str, msgspec.Meta(pattern=r"^\w+(\.\w+)?$")]


class Origin(msgspec.Struct, frozen=True):
    """The manifest's description of an encoder."""

    name: str
    kind: Kind
    identity: Name
    """A digest of the weights and the vocabulary. Two exports of the same encoder have the same identity."""
    files: dict[Name, str]
    """The SHA-256 of each file, by its name."""


class Encoder:
    """An encoder's files, and the `runner` that turns texts into vectors with them."""

    def __init__(self, origin: Origin, files: dict[str, bytes]) -> None:
        self.origin, self._files = origin, files
        self.runner: VectorTable | Transformer = _RUNNERS[origin.kind](files)

    @staticmethod
    def of(name: str, kind: Kind, files: dict[str, bytes], identity: str | None = None) -> Encoder:
        digests = {file: digest(data) for file, data in sorted(files.items())}
        identity = identity or digest(msgspec.json.encode(digests))
        return Encoder(Origin(name, kind, identity[:IDENTITY_DIGITS], digests), files)

    @staticmethod
    def static() -> Encoder:
        return Encoder.of(STATIC, "static", {name: _read(path, _REINSTALL) for name, path in _installed().items()})

    @staticmethod
    def load(origin: Origin, model: Path) -> Encoder:
        subfolder = Path(FOLDER, origin.identity)
        paths = {name: model / subfolder / name for name in origin.files}
        remedy = f"copy the model's folder whole, with {subfolder}, or train again with the encoder {origin.name}"
        if origin.kind == STATIC:
            paths, remedy = _installed(), _REINSTALL
        files = {name: _read(path, remedy) for name, path in paths.items()}
        for name, data in files.items():
            if digest(data) != origin.files.get(name):
                raise RumorwatchError(f"{paths[name]}: the encoder has changed since the model was trained; {remedy}")
        return Encoder(origin, files)

    def save(self, model: Path) -> None:
        """Writes the files into a model folder. The static vectors are not written, as they stay in their package."""
        for name, data in self._files.items() if self.origin.kind != STATIC else ():
            with replacing(model / FOLDER / self.origin.identity / name) as file:
                file.write(data)


def remove_unused(model: Path, used: list[Encoder]) -> None:
    """Removes the encoders that an earlier model left in this folder. It touches no other files."""
    for subfolder in (model / FOLDER).glob("[0-9a-f]" * IDENTITY_DIGITS):
        if subfolder.name not in [encoder.origin.identity for encoder in used]:
            for name in (TOKENIZER, WORDS, VECTORS, GRAPH):
                (subfolder / name).unlink(missing_ok=True)
            with suppress(OSError):
                subfolder.rmdir()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _installed() -> dict[str, Path]:
    """Finds the static vectors without importing their package, whose own loader would contact a model hub."""
    try:
        return {name: Path(str(distribution(PACKAGE).locate_file(path))) for name, path in _IN_PACKAGE.items()}
    except PackageNotFoundError:
        raise RumorwatchError(f"the encoder {STATIC} is missing; {_REINSTALL}") from None


def _read(path: Path, remedy: str) -> bytes:
    if not path.is_file():
        raise RumorwatchError(f"{path}: the encoder's file is missing; {remedy}")
    return path.read_bytes()
