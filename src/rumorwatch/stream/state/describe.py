"""Puts what the table holds for one live cascade into words and numbers, for `rumorwatch state`."""

from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from rumorwatch.engine.scoring import datetimes_of
from rumorwatch.engine.stored import NO_ALERT, StoredCascade, stored_status, unpack_events
from rumorwatch.features.batch import POST, TOMBSTONE
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import VECTOR, Post
from rumorwatch.features.rows import KINDS
from rumorwatch.features.wl import pattern_name
from rumorwatch.features.wl_state import read_state
from rumorwatch.models.model import Model
from rumorwatch.stream.state.entries import Entries
from rumorwatch.stream.state.table import Table
from rumorwatch.stream.wire import LIVE

# With these limits, even posts whose every character needs an escape leave the answer small enough for one record.
SHOWN, SHOWN_POSTS = 100, 30


def describe(table: Table, cascade: int, model: Model) -> dict[str, Any] | None:
    """Reads the cascade from the table, not from memory. Returns None if the table has nothing for it."""
    entries = Entries(table, LIVE)
    live, ended = entries.find([cascade])
    if not live:
        return {"key": _hex(cascade), "state": "ended", "root_time": _date(ended[cascade])} if ended else None
    (stored,) = entries.load(live)
    parts = table.get(entries.parts(cascade, live[cascade]) + entries.inbox_parts(cascade, live[cascade]))
    (status,) = np.frombuffer(stored.status, stored_status(len(model.windows)))
    rows = unpack_events(np.array([cascade], np.uint64), [stored.events])
    root_times = rows["time"][rows["kind"] == POST]
    return {
        "key": _hex(cascade),
        "state": "live" if len(root_times) else "waiting for its root",
        "root_time": _date(root_times.min()) if len(root_times) else None,
        "expires": _date(status["expires"]) if status["in_grace"] or not len(root_times) else None,
        "windows": {
            name: {"closed": bool(at < status["closed"]), "scores": int(status["scores"][at])}
            for at, (name, _) in enumerate(model.windows)
        },
        "alert": None if status["alert"] == NO_ALERT else model.windows[status["alert"]].name,
        "chunks": len(parts),
        "bytes": len(msgspec.msgpack.encode(live[cascade])) + sum(len(part or b"") for part in parts),
        "tree": {"events": len(rows), "earliest": _events(rows)},
        "inbox": {"events": live[cascade].waiting, "earliest": _events(entries.read_inboxes(live).rows)},
        "wl": _wl_state(stored),
        "thread": {
            "posts": len(stored.posts),
            "embedded": sum(bool(post.embedded_by) for post in stored.posts),
            "earliest": list(map(_post, sorted(stored.posts, key=lambda post: post.time)[:SHOWN_POSTS])),
        },
    }


def _events(rows: Array) -> list[dict[str, Any]]:
    earliest = rows[np.argsort(rows["time"], kind="stable")[:SHOWN]][["id", "parent", "kind", "time"]].tolist()
    return [
        {"id": _hex(~node % 2**64), "kind": "delete", "time": _date(time)}
        if kind == TOMBSTONE
        else {
            "id": _hex(node),
            "parent": None if kind == POST else _hex(parent),
            "kind": KINDS[kind],
            "time": _date(time),
        }
        for node, parent, kind, time in earliest
    ]


def _wl_state(stored: StoredCascade) -> dict[str, Any] | None:
    if not stored.wl:
        return None
    cutoff, counts, inner_nodes = read_state(stored.wl)
    commonest = sorted(counts.tolist(), key=lambda entry: (-entry[1], entry[0]))[:SHOWN]
    return {
        "as_of": _date(cutoff),
        "nodes_with_label_sums": inner_nodes,
        "patterns": len(counts),
        "commonest": {pattern_name(pattern): count for pattern, count in commonest},
    }


def _post(post: Post) -> dict[str, Any]:
    dimensions = (len(post.vector) + len(post.summary)) // VECTOR.itemsize
    return {"id": _hex(post.id), "time": _date(post.time), "text": post.text or None, "dimensions": dimensions}


def _hex(key: int) -> str:
    return f"{key:016x}"


def _date(time: int) -> datetime:
    return datetimes_of(np.array([time]))[0]
