"""The forms in which a paged engine hands cascades to its host, and takes them back. These are stored formats."""

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Post
from rumorwatch.features.rows import ROW

EVENT = np.dtype(ROW.descr[1:])
"""A row without its cascade's key."""
_KEY_AND_EVENT = np.dtype([("cascade", "<u8"), ("event", np.void, EVENT.itemsize)])
NO_ALERT = -1

TIMER = np.dtype([("time", "<i8"), ("cascade", "<u8")])
# The queues of timers. The first follows the watermark, and the others the gc watermark.
WINDOWS, EXPIRY, ORPHANS = range(3)


def stored_status(windows: int) -> np.dtype[np.void]:
    """What is stored of a cascade's progress."""
    return np.dtype(
        [
            ("expires", "<i8"),  # when an orphan is dropped, or when the grace period starts or ends
            ("changed_from", "<i8"),  # the earliest event time that has changed since its windows were last checked
            ("root_time", "<i8"),  # START_OF_TIME while it has no root
            ("last_delete", "<i8"),  # the time of its latest delete, or START_OF_TIME
            ("size", "<i4"),  # the number of its distinct events
            ("in_grace", "?"),
            ("closed", "u1"),  # how many windows have closed
            ("alert", "i1"),  # the position of the window whose alert stands, or NO_ALERT
            ("scores", "<u4", (windows,)),  # how many scores each window has had
        ]
    )


class StoredCascade(msgspec.Struct, gc=False):
    """A whole cascade, or what has changed in it. A change has the new events, and the new and changed posts."""

    key: int
    name: str
    """The cascade's id, which is empty until its root comes."""
    status: bytes
    events: bytes
    """The rows that were applied, as EVENT, in order of arrival. They include tombstones and better duplicates."""
    posts: list[Post]
    wl: bytes = b""
    """The WL state at the last window that closed. In a change, it is empty if the stored one still holds."""


def pack_events(rows: Array) -> dict[int, bytes]:
    """Groups rows by their cascade's key, each group in its present order."""
    order = np.argsort(rows["cascade"], kind="stable")
    keys, data = rows["cascade"][order], rows.view(_KEY_AND_EVENT)["event"].take(order).tobytes()
    ends = np.flatnonzero(np.append(keys[1:] != keys[:-1], len(keys) > 0)) + 1
    bounds = [0, *(ends * EVENT.itemsize).tolist()]
    return {key: data[bounds[at] : bounds[at + 1]] for at, key in enumerate(keys[ends - 1].tolist())}


def unpack_events(keys: Array, events: list[bytes]) -> Array:
    """Returns the rows of several cascades, given each one's key and packed events."""
    sizes = np.fromiter(map(len, events), np.int64, len(events)) // EVENT.itemsize
    rows = np.empty(sizes.sum(), _KEY_AND_EVENT)
    rows["cascade"], rows["event"] = np.repeat(keys, sizes), np.frombuffer(b"".join(events), _KEY_AND_EVENT["event"])
    return rows.view(ROW)
