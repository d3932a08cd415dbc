"""The table's local copy, in Faust's RocksDB store, which has a database for each partition.

Faust's table reads and writes one key at a time, and only while a record is current. So we use its databases directly.
"""

import logging
import re
import shutil
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import rocksdict
from faust.stores import rocksdb
from faust.types import TP

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.app.state_folder import remove_unused_stores
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.replica import Replica
from rumorwatch.stream.state.table import DamagedStoreError
from rumorwatch.stream.wire import LIVE

log = logging.getLogger("rumorwatch")

_MIB = 2**20
# The memory for all of a worker's databases. Each has two write buffers, and they share the cache of blocks.
WRITE_BUFFER_BYTES, BLOCK_CACHE_BYTES = 64 * _MIB, 64 * _MIB
# An erased text is in the files until a compaction meets it. So each round of maintenance compacts one slice of
# the keys, which covers them all in under 11 hours.
MAINTAIN_EVERY_S, SLICES = 600, 64
# The errors that a new copy would meet again. RocksDB's have no types, so they are told by their words.
_NOT_DAMAGE = re.compile("No space left|quota|File too large|Read-only|Permission denied|Too many open files")


class BoundedOptions(rocksdb.RocksDBOptions):
    """Options under which memory does not grow with the state. Faust's have a cache of 2 GiB for each partition."""

    def __init__(self, partitions: int) -> None:
        super().__init__(
            max_open_files=max(32, (rocksdb.DEFAULT_MAX_OPEN_FILES or 0) // (partitions + 1)),
            write_buffer_size=WRITE_BUFFER_BYTES // max(4, partitions),
            max_write_buffer_number=2,
            target_file_size_base=32 * _MIB,
        )
        self._cache = rocksdict.Cache(BLOCK_CACHE_BYTES)

    def open(self, path: Path, *, read_only: bool = False) -> Any:
        blocks = rocksdict.BlockBasedOptions()
        blocks.set_block_cache(self._cache)
        blocks.set_bloom_filter(10, False)  # every new cascade is looked up in vain
        blocks.set_index_type(rocksdict.BlockBasedIndexType.two_level_index_search())
        blocks.set_partition_filters(True)
        blocks.set_cache_index_and_filter_blocks(True)
        blocks.set_pin_l0_filter_and_index_blocks_in_cache(True)
        options: Any = self.as_options()
        options.set_block_based_table_factory(blocks)
        options.set_memtable_prefix_bloom_ratio(0.02)
        options.set_memtable_whole_key_filtering(True)
        options.set_compression_type(rocksdict.DBCompressionType.lz4())
        options.set_max_bytes_for_level_base(128 * _MIB)
        options.set_keep_log_file_num(2)
        options.set_max_log_file_size(_MIB)
        # Unless its column family is named, a database that exists is opened with a cache of its own.
        database = rocksdict.Rdict(str(path), options, {"default": options})
        # The changelog is the write-ahead log. After a crash the database is merely stale, by one write buffer or two.
        unlogged: Any = rocksdict.WriteOptions()
        unlogged.disable_wal = True
        database.set_write_options(unlogged)
        return database


class LocalStore:
    """One partition's database. An error becomes DamagedStoreError, or RumorwatchError if a new copy is no cure."""

    def __init__(self, faust_store: Any, tp: TP) -> None:
        self.path: Path = faust_store.partition_path(tp.partition)
        self.is_damaged = False
        self._faust, self._tp, self._compacting = faust_store, tp, threading.Lock()
        with self._classifying_errors():
            self._database = faust_store._db_for_partition(tp.partition)

    @property
    def offset(self) -> int | None:
        with self._classifying_errors():
            return self._faust.persisted_offset(self._tp)  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        """The bytes in its files and in its write buffers."""
        names = ("rocksdb.total-sst-files-size", "rocksdb.cur-size-all-mem-tables")
        return sum(map(self._database.property_int_value, names))

    def get(self, wanted: list[bytes]) -> list[bytes | None]:
        with self._classifying_errors():
            return self._database.get(wanted)  # type: ignore[no-any-return]

    def scan(self, prefix: bytes, limit: int, start: bytes = b"") -> list[tuple[bytes, bytes]]:
        found: list[tuple[bytes, bytes]] = []
        with self._classifying_errors():
            cursor = self._database.iter()
            try:
                cursor.seek(max(prefix, start))
                while len(found) < limit and cursor.valid() and (key := cursor.key()).startswith(prefix):
                    found.append((key, cursor.value()))
                    cursor.next()
                cursor.status()  # a damaged block would otherwise look like the end
            finally:
                del cursor  # or an error's traceback would keep the database open
        return found

    def write(self, writes: Iterable[tuple[bytes, bytes | None]], offset: int | None) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in writes:
            if value is None:
                del batch[key]
            else:
                batch[key] = value
        if offset is not None:
            batch[self._faust.offset_key] = str(offset).encode()
        with self._classifying_errors():
            self._database.write(batch)

    def compact(self, start: bytes | None, end: bytes | None) -> None:
        """Flushes, and drops what was replaced or deleted between two keys. Any thread may call it."""
        with self._compacting, suppress(Exception):  # it may have been closed; any other error meets the next write
            self._database.flush()
            self._database.compact_range(start, end)

    def close(self) -> None:
        with self._compacting, suppress(Exception):  # a database that cannot be flushed is only stale
            self._database.close()
        self._faust.revoke_partitions(self._faust.table, {self._tp})
        if self.is_damaged:
            shutil.rmtree(self.path, ignore_errors=True)

    def damaged(self, cause: str) -> DamagedStoreError:
        self.is_damaged = True
        return DamagedStoreError(f"the local store {self.path} is rebuilt from the changelog, because {cause}")

    @contextmanager
    def _classifying_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if cause := _NOT_DAMAGE.search(str(error)):
                raise RumorwatchError(
                    f"cannot write the local store {self.path}: {str(error)[cause.start() :]}. Nothing is lost; "
                    "make room there or give another --state, and start the worker again"
                ) from None
            raise self.damaged(f"RocksDB says: {error}") from None


class LocalStores:
    """The replicas of the partitions that a worker owns or stands by for, by number."""

    def __init__(self, table: Any, folder: Path, partitions: int) -> None:
        self.replicas: dict[int, Replica] = {}
        self._table, self._folder, self._options = table, folder, BoundedOptions(partitions)
        self._open: dict[int, LocalStore] = {}

    @property
    def size(self) -> int:
        return sum(store.size for store in self._open.values())

    def keep_only(self, numbers: Collection[int]) -> None:
        """Opens these partitions and closes the others. One that was found to be damaged starts empty."""
        for number in [number for number, store in self._open.items() if number not in numbers or store.is_damaged]:
            del self.replicas[number]
            self._open.pop(number).close()
        self._table.data.rocksdb_options = self._options
        for number in sorted(set(numbers) - self._open.keys()):
            tp = TP(self._table.changelog_topic.get_topic_name(), number)
            store = self._open_if_complete(tp)
            if not store:
                shutil.rmtree(self._table.data.partition_path(number), ignore_errors=True)
                try:
                    store = LocalStore(self._table.data, tp)
                except DamagedStoreError as error:
                    raise RumorwatchError(f"cannot create a local store: {error}") from None
            self.replicas[number], self._open[number] = Replica(store), store

    def _open_if_complete(self, tp: TP) -> LocalStore | None:
        """A store whose rebuilding was cut short has no offset, and is of no use."""
        store = None
        try:
            if self._table.data.partition_path(tp.partition).exists():
                store = LocalStore(self._table.data, tp)
                if not Replica(store).is_rebuilding:
                    return store
        except DamagedStoreError as error:
            log.warning("%s", error)
        if store:
            store.close()
        return None

    def maintain(self, now_s: float) -> None:
        """Compacts a slice of each open store, and removes unused stores. It takes seconds, so call it in a thread.

        The slice follows from the time, so that a worker that often restarts does not keep to the first ones.
        """
        stores, number = list(self._open.values()), int(now_s // MAINTAIN_EVERY_S) % SLICES
        bounds = [None, *(keys.cascade_prefix(LIVE) + bytes([256 * at // SLICES]) for at in range(1, SLICES)), None]
        for store in stores:
            store.compact(bounds[number], bounds[number + 1])
        remove_unused_stores(self._folder, [store.path for store in stores])
