"""Finds a detector by its name, and a detector's class by the kind that a manifest names."""

import importlib
import importlib.util
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from rumorwatch.errors import RumorwatchError
from rumorwatch.models.config import PATTERN_OPTIONS, TrainConfig
from rumorwatch.models.detector import KINDS, Detector, OpenEncoder
from rumorwatch.models.fusion.detector import FusedDetector
from rumorwatch.models.per_window import DESIGNS, PerWindowDetector, find_design
from rumorwatch.models.semantic.detector import SemanticDetector

DEFAULT_DETECTOR = FusedDetector.kind
NAMES = [FusedDetector.kind, *DESIGNS, SemanticDetector.kind]
"""The built-in detectors that need no argument."""


class Classifier(Protocol):
    """A scikit-learn classifier or pipeline."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


DetectorChoice = str | Detector | type[Detector] | Classifier


def make_detector(choice: DetectorChoice, config: TrainConfig, open_encoder: OpenEncoder) -> Detector:
    """Makes an unfitted detector from a name, `FILE.py:NAME`, a `Detector`, its class, or a classifier."""
    if isinstance(choice, str):
        if find_design(name := choice.lower()):
            return PerWindowDetector(name, config)
        choice = _imported(choice) if ":" in choice else _by_name(choice)
    if isinstance(choice, Detector):
        return choice
    if isinstance(choice, type) and issubclass(choice, Detector):
        if missing := sorted(choice.__abstractmethods__):
            raise RumorwatchError(f"the detector {choice.kind} has no method `{missing[0]}`")
        return choice.from_config(config, open_encoder)
    if hasattr(choice, "__sklearn_tags__"):
        from rumorwatch.models.classifier import ClassifierDetector  # scikit-learn is slow to import

        return ClassifierDetector(choice() if isinstance(choice, type) else choice, config)
    raise RumorwatchError(f"a detector is a name, a `Detector` or a scikit-learn classifier, not {choice!r}")


def find_kind(kind: str, folder: Path) -> type[Detector]:
    """Returns the detector class that a manifest names.

    It never imports anything, because opening a stranger's model must not run their code.
    """
    if kind not in KINDS:
        raise RumorwatchError(
            f"{folder}: the model's detector, {kind!r}, is not built in; import the module that defines it, "
            "as in `rumorwatch --plugin FILE.py COMMAND`"
        )
    return KINDS[kind]


def import_plugin(location: str) -> ModuleType:
    """Imports a Python file, or a module by its name. Doing so registers the detectors that it defines."""
    if not location.endswith(".py"):
        try:
            return importlib.import_module(location)
        except (ModuleNotFoundError, TypeError, ValueError) as error:
            raise RumorwatchError(f"{location}: is no .py file, and cannot be imported: {error}") from None
    path = Path(location).expanduser().resolve(strict=True)
    name = f"{path.stem}_{zlib.crc32(bytes(path)):08x}"  # so that the file cannot stand in for a library
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec
        assert spec.loader
        sys.path.append(str(path.parent))  # like a script, it may import the files beside it
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException as error:
            del sys.modules[name]
            if isinstance(error, ModuleNotFoundError):
                raise RumorwatchError(f"{location}: needs the package {error.name}, which is not installed") from None
            raise
    return sys.modules[name]


def plugins_for(detector: Detector) -> list[str]:
    """Returns the files that another process must import to open a model of this detector."""
    if detector.is_built_in():
        return []
    if (module := type(detector).__module__) == "__main__":  # importing a script would run it again
        raise RumorwatchError(f"a worker can import the detector {detector.name} only if it is in a module of its own")
    return [module if "." in module else str(sys.modules[module].__file__)]  # a package's module needs its package


def require_applicable(detectors: Iterable[Detector], options: Iterable[str]) -> None:
    """Refuses an option that none of the detectors would read."""
    detectors = list(detectors)
    for option in options:
        if not any(option in detector.options for detector in detectors):
            names = " or ".join(detector.name for detector in detectors)
            owners = " and ".join(kind for kind, found in KINDS.items() if option in found.options)
            hint = "" if option in {*PATTERN_OPTIONS, "trials"} else f"; it is for {owners}"
            raise RumorwatchError(f"--{option.replace('_', '-')} does not apply to the detector {names}{hint}")


def _by_name(name: str) -> type[Detector]:
    known = {kind.lower(): found for kind, found in KINDS.items() if kind in NAMES or not found.is_built_in()}
    if name.lower() not in known:
        names = ", ".join(dict.fromkeys([*NAMES, *known]))
        raise RumorwatchError(f"the detector {name!r} is not one of {names}, attribute:NAME or FILE.py:NAME")
    return known[name.lower()]


def _imported(reference: str) -> Any:
    location, _, name = reference.rpartition(":")
    if not hasattr(module := import_plugin(location), name):
        raise RumorwatchError(f"{location}: defines no {name!r}")
    return getattr(module, name)
