"""How an engine's state is written down: as a series of changes, each in proportion to what happened."""

import msgspec
import numpy as np

from rumorwatch.features.batch import join_rows, take_rows, unpack_rows
from rumorwatch.features.compiled import Array
from rumorwatch.windows import END_OF_TIME


def status_dtype(windows: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("serial", "<u8"),  # numbers cascades as they arrive; unlike a key, it is never seen again
            ("key", "<u8"),
            ("wait_ends", "<i8"),  # when it is dropped if it still has no root
            ("scored_from", "<i8"),  # the end of the first window scored in this change
            ("scores", "<u4", (windows,)),  # how many each window has had
            ("closed", "u1"),  # how many windows have closed
            ("freed", "?"),
        ]
    )


class Changes(msgspec.Struct):
    events: bytes
    """Rows that were applied, with their cascade's serial in place of its key."""
    status: bytes
    """A row for each cascade that arrived, was scored or was freed. A later row replaces an earlier one."""
    names: dict[int, str]
    """The id, by serial, of each cascade whose root arrived."""
    settled: int
    oldest_root: int
    """Earlier roots are expired. It is stored so that a longer grace period cannot bring them back."""
    first_live_serial: int
    next_serial: int
    accounts: bytes = b""
    """The follower counts of `events`, if any is known."""
    authors: bytes = b""
    """Likewise the hashes of their authors."""
    alerted: list[int] = []
    """The serials of the cascades that have raised their alert since the change before."""


class Alerted:
    """The live cascades that have raised their alert, by serial."""

    def __init__(self) -> None:
        self.serials: set[int] = set()
        self.unsaved: list[int] = []

    def claim(self, serial: int) -> bool:
        """True the first time."""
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
