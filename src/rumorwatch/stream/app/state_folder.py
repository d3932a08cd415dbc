"""The folder in which workers keep their local stores. Several workers may share it, and each locks a part."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from rumorwatch.errors import RumorwatchError

# No delete reaches a store that no worker has open, so such a store must not stay for long.
UNUSED_STORE_S = 12 * 3600


@contextmanager
def own_folder(state: Path, group: str) -> Iterator[Path]:
    """Locks the first of the group's numbered folders that no other worker has, so a restart finds its stores again."""
    for number in count():
        folder = state / group / str(number)
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            lock = (folder / "lock").open("w")
        except OSError as error:
            raise RumorwatchError(f"cannot keep the state in {state}: {error.strerror}; give another --state") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield folder
            return


def remove_unused_stores(own: Path, in_use: list[Path]) -> None:
    """Marks the stores that are in use, and removes those of the group that no worker has marked for a long time."""
    with suppress(OSError):  # another worker may be removing them too, or they may be another user's
        for store in in_use:
            os.utime(store)
        for store in own.parent.glob("*/*.db"):
            if time.time() - store.stat().st_mtime > UNUSED_STORE_S:
                shutil.rmtree(store)
