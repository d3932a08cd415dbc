"""An engine's state as a series of changes. A change grows with what happened, not with the size of the state."""

import msgspec
import numpy as np

from rumorwatch.features.batch import join_rows, take_rows, unpack_rows
from rumorwatch.features.compiled import Array
from rumorwatch.windows import END_OF_TIME


def status_dtype(windows: int) -> np.dtype[np.void]:
    """The row that an engine keeps for each cascade, beside its events."""
    return np.dtype(
        [
            ("serial", "<u8"),  # numbers cascades as they arrive; unlike a key, a serial is never reused
            ("key", "<u8"),
            ("wait_ends", "<i8"),  # when the cascade is dropped if it still has no root
            ("scored_from", "<i8"),  # the end of the first window scored in this change
            ("scores", "<u4", (windows,)),  # how many scores each window has had
            ("closed", "u1"),  # how many windows have closed
            ("freed", "?"),
        ]
    )


class Changes(msgspec.Struct):
    """What changed in an engine between two calls of `Engine.drain_changes`. This is a stored format."""

    events: bytes
    """The rows that were applied, each with its cascade's serial in place of the cascade's key."""
    status: bytes
    """A row for each cascade that arrived, was scored or was freed. A later row replaces an earlier one."""
    names: dict[int, str]
    """The id, by serial, of each cascade whose root arrived."""
    gc_watermark: int = msgspec.field(name="settled")
    oldest_root: int
    """Roots before this time have expired. It is stored so that a longer grace period cannot bring them back."""
    first_live_serial: int
    next_serial: int
    accounts: bytes = b""
    """The follower counts of `events`, if any is known."""
    authors: bytes = b""
    """The hashes of the authors of `events`, if any is known."""
    alerted: list[int] = []
    """The serials of the cascades that have raised their alert since the previous change."""


class Alerted:
    """The live cascades that have raised their alert, by serial."""

    def __init__(self) -> None:
        self.serials: set[int] = set()
        self.unsaved: list[int] = []

    def claim(self, serial: int) -> bool:
        """Records that the cascade has raised its alert. Returns False if it had already."""
        if serial in self.serials:
            return False
        self.serials.add(serial)
        self.unsaved.append(serial)
        return True


def live_state(history: list[Changes], dtype: np.dtype[np.void]) -> tuple[Array, Array, dict[int, str]]:
    """The status, events and names of the cascades that are live after `history`."""
    status = np.frombuffer(bytearray().join(changes.status for changes in history), dtype)
    status["scored_from"][: len(status) - len(history[-1].status) // dtype.itemsize] = END_OF_TIME
    _, latest = np.unique(status["serial"][::-1], return_index=True)
    status = status[::-1][latest]
    status = status[~status["freed"]]

    rows = join_rows([unpack_rows(changes.events, changes.accounts, changes.authors) for changes in history])
    rows = take_rows(rows, np.isin(rows["cascade"], status["serial"]))
    rows["cascade"] = status["key"][np.searchsorted(status["serial"], rows["cascade"])]

    live = set(status["serial"].tolist())
    names = {serial: name for changes in history for serial, name in changes.names.items() if serial in live}
    return status, rows, names
