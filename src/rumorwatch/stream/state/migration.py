"""Converts one partition's state from versions 1 to 3 to the present format.

It takes many transactions, and may be interrupted after any. A run's record is written after its cascades, and its
journal is deleted after that. So a run without a record is converted again, to the very same keys.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.stored import NO_ALERT, TIMER, WINDOWS, StoredCascade, pack_events, stored_status
from rumorwatch.features.batch import POST, TOMBSTONE, join_rows, take_rows, unpack_rows
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Post, identity_code
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.entries import Entries
from rumorwatch.stream.state.journal import Delta, EncodedPost, Key, read_journal
from rumorwatch.stream.state.record import RunRecord, stored_runs
from rumorwatch.stream.state.table import EVERYTHING, Store, Table, Writes
from rumorwatch.stream.state.timers import Timers
from rumorwatch.windows import END_OF_TIME, START_OF_TIME

CASCADES_AT_A_TIME = 10_000
# Earlier releases take this for a key of theirs, and so stop with the advice to upgrade.
_NOTICE = msgspec.json.encode([keys.FORMAT_VERSION])


class Migration:
    """What is left to convert in a store. `records` are those that its runs will have."""

    def __init__(self, store: Store, config: EngineConfig) -> None:
        self._store, self._old_keys = store, list[bytes]()
        self._cascades: dict[str, list[StoredCascade]] = {}
        self.records = stored_runs(store)
        by_run: defaultdict[str, dict[Key, bytes]] = defaultdict(dict)
        for raw, value in store.scan(keys.JOURNAL, EVERYTHING):
            key = Key(*msgspec.json.decode(raw))
            by_run[key.run][key] = value
            self._old_keys.append(raw)
        for run in by_run.keys() - self.records.keys():
            deltas, posts = read_journal(by_run.pop(run))
            if deltas:
                self.records[run], self._cascades[run] = _convert(deltas, posts, config)

    def transactions(self) -> Iterator[Writes]:
        """Yields the writes of each transaction in turn."""
        if self._old_keys:
            yield {_NOTICE: None}
        table = Table(self._store)
        for run, cascades in self._cascades.items():
            timers = Timers(table, keys.timer_prefix(run, WINDOWS), 0)
            for start in range(0, len(cascades), CASCADES_AT_A_TIME):
                entries, some = Entries(table, run), cascades[start : start + CASCADES_AT_A_TIME]
                for cascade in some:
                    entries.save(cascade)
                # Each is woken once, and the engine then sets the timer that it needs.
                timers.add(np.array([(START_OF_TIME, cascade.key) for cascade in some], TIMER))
                yield table.drain_writes()
            self.records[run].next_page = timers.next_page
            yield {keys.run_key(run): self.records[run].encode()}
        for start in range(0, len(self._old_keys), CASCADES_AT_A_TIME):
            yield dict.fromkeys(self._old_keys[start : start + CASCADES_AT_A_TIME])


def _convert(
    deltas: list[Delta], posts: Iterable[EncodedPost], config: EngineConfig
) -> tuple[RunRecord, list[StoredCascade]]:
    last, history = deltas[-1], [delta.changes for delta in deltas]
    old = _live_status(deltas)
    rows = join_rows([unpack_rows(changes.events, changes.accounts, changes.authors) for changes in history])
    rows = take_rows(rows, np.isin(rows["cascade"], old["serial"]))
    places = np.searchsorted(old["serial"], rows["cascade"])
    root_times = np.full(len(old), END_OF_TIME)
    np.minimum.at(root_times, places[rows["kind"] == POST], rows["time"][rows["kind"] == POST])
    has_root = root_times != END_OF_TIME

    status = np.zeros(len(old), stored_status(len(last.windows)))
    status["expires"] = np.where(has_root, root_times + last.windows[-1] + config.lateness - 1, old["wait_ends"])
    status["changed_from"], status["closed"], status["scores"] = old["scored_from"], old["closed"], old["scores"]
    status["root_time"], status["last_delete"] = np.where(has_root, root_times, START_OF_TIME), START_OF_TIME
    np.maximum.at(status["last_delete"], places[rows["kind"] == TOMBSTONE], rows["time"][rows["kind"] == TOMBSTONE])
    nodes = np.unique(rows[["cascade", "id"]])["cascade"]
    status["size"] = np.bincount(np.searchsorted(old["serial"], nodes), minlength=len(old))
    # Which window raised an alert was not stored. Only a revision of the first one is sure to reconsider them all.
    status["alert"] = np.where(np.isin(old["serial"], [one for each in history for one in each.alerted]), 0, NO_ALERT)

    threads: defaultdict[int, dict[int, Post]] = defaultdict(dict)
    code = identity_code(last.encoding)
    for one in posts if last.encoding else ():
        embedding = (one.vector, one.summary, code) if one.vector else (b"", b"", 0)
        threads[one.serial][one.id] = Post(one.id, one.time, one.length, one.digest, "", *embedding)
    names = {serial: name for changes in history for serial, name in changes.names.items()}
    events = pack_events(rows)
    cascades = [
        StoredCascade(key, names.get(serial, ""), own.tobytes(), events[serial], list(threads[serial].values()))
        for (serial, key), own in zip(old[["serial", "key"]].tolist(), status, strict=True)
    ]

    record = RunRecord(last.windows, last.inputs, last.written_at, last.changes.gc_watermark, last.changes.oldest_root)
    record.cascades, record.events = len(old), len(nodes)
    record.orphans = int(status["size"][~has_root].sum())
    record.migrated_encoding = last.encoding
    record.migrated_until = int(status["expires"].max(initial=START_OF_TIME))
    return record, cascades


def _live_status(deltas: list[Delta]) -> Array:
    """The latest status of each cascade that was not freed, in order of serial number."""
    fields = [("serial", "<u8"), ("key", "<u8"), ("wait_ends", "<i8"), ("scored_from", "<i8")]
    dtype = np.dtype([*fields, ("scores", "<u4", (len(deltas[-1].windows),)), ("closed", "u1"), ("freed", "?")])
    # The windows could change only when no cascade was live, or when a replay was given up.
    parts = [delta.changes.status for delta in deltas if delta.windows == deltas[-1].windows]
    status = np.frombuffer(bytearray().join(parts), dtype)
    # Only the scores of the last delta may not have gone out.
    status["scored_from"][: len(status) - len(parts[-1]) // dtype.itemsize] = END_OF_TIME
    _, latest = np.unique(status["serial"][::-1], return_index=True)
    status = status[::-1][latest]
    return np.asarray(status[~status["freed"]])
