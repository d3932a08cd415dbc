"""Reads model folders of format versions 1 to 4 as if they were of the current version."""

from typing import Any

import msgspec

from rumorwatch.models.learners.boosted import Booster
from rumorwatch.models.per_window import WEIGHTS, StoredWindow

# Each of these versions was written by one kind of detector, which had one file.
LAYOUTS = {
    1: ("per-window", "wl.json"),
    2: ("per-window", "weights.json"),
    3: ("semantic", "network.onnx"),
    4: ("fused", "fusion.msgpack"),
}


def migrate_manifest(old: dict[str, Any]) -> dict[str, Any]:
    """Adds the fields that an old manifest lacks."""
    kind, file = LAYOUTS[old["format_version"]]
    new = {"kind": kind, "files": [file], "encoders": [], "details": {}} | old
    if isinstance(semantic := old.get("semantic"), dict):
        new["encoders"] = [semantic.pop("encoder", None), semantic.pop("root_encoder", None)]
        new["details"] = semantic
    return new


class _Version1Window(msgspec.Struct):
    patterns: list[str]
    booster: str


def migrate_files(version: int, files: dict[str, bytes]) -> dict[str, bytes]:
    """Converts the weights of version 1. Those of later versions are read as they are."""
    if version > 1:
        return files
    old = msgspec.json.decode(files["wl.json"], type=dict[str, _Version1Window])
    windows = {name: StoredWindow(one.patterns, [], Booster(one.booster)) for name, one in old.items()}
    return {WEIGHTS: msgspec.json.encode(windows)}
