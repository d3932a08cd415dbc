"""Checks that the `train` extra is installed, for the jobs that need it."""

from importlib.util import find_spec

from rumorwatch.errors import RumorwatchError


def require_train_extra(job: str) -> None:
    if not all(map(find_spec, ("torch", "onnxscript", "transformers"))):
        raise RumorwatchError(
            f"{job} needs the `train` extra, which has torch: `uv tool install 'PATH_TO_THE_CLONE[train]'`, "
            "or in the clone `uv pip install -e '.[train]'`"
        )
