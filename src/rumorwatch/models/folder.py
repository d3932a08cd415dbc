"""Reads and writes a model folder: the manifest, the detector's files and the encoders."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.files import replacing
from rumorwatch.models.detector import Detector, Saved
from rumorwatch.models.encoders.encoder import Encoder, remove_unused
from rumorwatch.models.manifest import FORMAT_VERSION, MANIFEST, FileName, Manifest, model_id
from rumorwatch.models.migrations import LAYOUTS, migrate_files, migrate_manifest


class _Versioned(msgspec.Struct):
    format_version: int


def read_folder(folder: Path) -> tuple[Manifest, Saved]:
    """Reads a folder of any format version, and checks its files against the model's id."""
    manifest = _read_manifest(folder)
    files = {name: (folder / name).read_bytes() for name in manifest.files}
    if model_id(manifest, files) != manifest.id:
        raise RumorwatchError(f"{folder}: the model's files were damaged or changed after training")
    encoders: list[Encoder | None] = []
    for origin in manifest.encoders:
        loaded = next((encoder for encoder in encoders if encoder and encoder.origin == origin), None)
        encoders.append(loaded or (Encoder.load(origin, folder) if origin else None))
    return manifest, Saved(migrate_files(manifest.format_version, files), encoders, manifest.details)


def _read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        cause = f"not a model folder: it has no {MANIFEST}" if folder.exists() else "no such model folder"
        raise RumorwatchError(f"{folder}: {cause}; `rumorwatch train` makes one")
    try:
        fields = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict[str, Any])
        version = msgspec.convert(fields, _Versioned).format_version
        if version != FORMAT_VERSION and version not in LAYOUTS:
            raise RumorwatchError(
                f"{folder}: the model has format version {version}, and this release reads "
                f"versions up to {FORMAT_VERSION}; upgrade rumorwatch"
            )
        return msgspec.convert(fields if version == FORMAT_VERSION else migrate_manifest(fields), Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RumorwatchError(f"{folder / MANIFEST}: not a model's manifest: {error}") from None


def write_folder(folder: Path, manifest: Manifest, saved: Saved) -> None:
    """Writes the current format version, and removes the files of the model that was there."""
    outdated = _files_of_present_model(folder)
    for name in saved.files:
        if name not in outdated and (folder / name).exists():
            raise RumorwatchError(f"{folder}: has a {name} that is not a model's; choose another folder")
    manifest = msgspec.structs.replace(manifest, format_version=FORMAT_VERSION, files=list(saved.files))
    manifest.id = model_id(manifest, saved.files)
    encoders = list(dict.fromkeys(filter(None, saved.encoders)))
    contents = {MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"} | saved.files
    with ExitStack() as stack:  # no file is replaced until all are written, and the manifest is replaced last
        for name, data in contents.items():
            stack.enter_context(replacing(folder / name)).write(data)
        for encoder in encoders:
            encoder.save(folder)
    for name in outdated - saved.files.keys():
        (folder / name).unlink(missing_ok=True)
    remove_unused(folder, encoders)


def require_file_names(saved: Saved, detector: str) -> None:
    """Refuses what a detector saved, unless it is bytes under plain names that the folder does not use itself."""
    for name, data in saved.files.items():
        try:
            is_usable = msgspec.convert(name, FileName).lower() not in (MANIFEST, "encoders")
        except msgspec.ValidationError:
            is_usable = False
        if not is_usable or not isinstance(data, bytes):
            raise RumorwatchError(f"the detector {detector} must save bytes under a plain file name, and not {name!r}")


def require_savable(detector: Detector) -> None:
    """Fails before a long training whose result could not be written."""
    if type(detector).save is Detector.save:
        raise unsavable(detector)


def unsavable(detector: Detector) -> RumorwatchError:
    return RumorwatchError(
        f"a model of {detector.name} lives in memory only, since nothing is pickled; "
        "to save it, write a `Detector` with `save` and `load`"
    )


def require_writable(folder: Path) -> None:
    """Refuses a folder in which saving would overwrite files that are not a model's."""
    _files_of_present_model(folder)


def _files_of_present_model(folder: Path) -> set[str]:
    if folder.exists() and not folder.is_dir():
        raise RumorwatchError(f"{folder}: is a file, and a model is a folder")
    # The built-in detectors' files are known by name, so a model whose manifest is damaged can be replaced too.
    files = {file for _, file in LAYOUTS.values() if (folder / file).exists()}
    if not (folder / MANIFEST).exists() and not files:
        return set()
    try:
        return set(_read_manifest(folder).files)
    except RumorwatchError:
        if (folder / MANIFEST).exists() and files:
            return files
        raise RumorwatchError(f"{folder}: has a {MANIFEST} or weights that are not a model's; choose another") from None
