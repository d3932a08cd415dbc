"""Downloads from Hugging Face, whose cache may be damaged, read-only or full."""

import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rumorwatch.errors import RumorwatchError, first_line
from rumorwatch.files import naming_full_disk

log = logging.getLogger("rumorwatch")


class _DownloadError(RumorwatchError):
    """The download itself failed, as opposed to giving unusable files."""


def fetch[T](name: str, patterns: list[str], open_folder: Callable[[Path], T]) -> T:
    """Downloads a model's files, and opens them with `open_folder`.

    `open_folder` raises `RumorwatchError` if the files are missing or unusable. They are then downloaded again.
    """
    log.info("fetching the encoder %s, unless it is in Hugging Face's cache", name)
    try:
        folder = _download(name, patterns)
        try:
            return open_folder(folder)
        except RumorwatchError as error:
            log.warning("%s; fetching it again, in case the cached copy is damaged", str(error).rstrip("."))
            return open_folder(_download(name, patterns, force_download=True))
    except _DownloadError as error:
        # The client's own errors, such as that of a missing model, are OSErrors with no number.
        if not (isinstance(error.__cause__, OSError) and error.__cause__.errno):
            raise
        log.warning("Hugging Face's cache cannot be used, so the download is not kept: %s", error.__cause__)
    with TemporaryDirectory(prefix="rumorwatch-") as temporary:
        return open_folder(_download(name, patterns, cache_dir=temporary))


def _download(name: str, patterns: list[str], **options: Any) -> Path:
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        with naming_full_disk(options.get("cache_dir", constants.HF_HUB_CACHE)):
            return Path(snapshot_download(name, allow_patterns=patterns, **options))
    except Exception as error:  # the client passes on the errors of whichever HTTP library it is built on
        raise _DownloadError(
            f"the encoder {name} could not be fetched from Hugging Face: {first_line(error)} "
            "Give a transformer's folder instead, or static, which needs no download"
        ) from error
