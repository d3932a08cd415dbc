"""The local store on a real RocksDB, and the assignment of standbys."""

import asyncio
import os
import random
import resource
import time
from contextlib import contextmanager
from types import SimpleNamespace

import faust
import pytest
from faust.assignor.client_assignment import ClientAssignment
from faust.assignor.copartitioned_assignor import CopartitionedAssignor
from hypothesis import given
from hypothesis import strategies as st

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.app.faust_assignor import balance
from rumorwatch.stream.app.faust_store import MAINTAIN_EVERY_S, SLICES, LocalStores
from rumorwatch.stream.app.state_folder import UNUSED_STORE_S, own_folder
from rumorwatch.stream.state.keys import cascade_prefix
from rumorwatch.stream.state.table import DamagedStoreError

KEYS = [b"k%05d" % number for number in range(2000)]


@pytest.fixture
def opened(tmp_path):
    """Opens partition 0 as a new worker would."""

    @contextmanager
    def open_stores():
        with own_folder(tmp_path, "p") as folder, asyncio.Runner() as runner:
            app = faust.App("p", store="rocksdb://", datadir=folder, tabledir=folder, loop=runner.get_loop())
            stores = LocalStores(app.Table("cascades", changelog_topic=app.topic("p.state")), folder, 1)
            try:
                stores.keep_only([0])
                yield SimpleNamespace(stores=stores, replica=stores.replicas[0], store=stores.replicas[0].store)
            finally:
                stores.keep_only([])

    return open_stores


def write(replica, writes):
    replica.apply(replica.stamped(writes, 0), replica.position + len(writes))


def filled(opened):
    with opened() as first:
        write(first.replica, {key: random.Random(key).randbytes(100) for key in KEYS})
        return first.store.path


def test_a_store_is_found_again_and_faust_reads_its_offset(opened, tmp_path):
    path = filled(opened)
    with opened() as again, opened() as second:
        assert (again.replica.position, again.store.path) == (len(KEYS), path)
        assert [key for key, _ in again.store.scan(b"k001", 3, b"k00198")] == [b"k00198", b"k00199"]
        assert second.replica.is_rebuilding
    assert (tmp_path / "p" / "0").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("files", ["*.sst", "MANIFEST*", "CURRENT", "OPTIONS*", "*.json", "*"])
@pytest.mark.parametrize("harm", ["garble", "cut", "remove"])
def test_a_damaged_store_is_either_whole_or_emptied(opened, files, harm):
    for file in filled(opened).glob(files):
        data = file.read_bytes()
        half = len(data) // 2
        file.write_bytes(data[:half] + (b"\xa5" * 9 + data[half + 9 :] if harm == "garble" else b""))
        if harm == "remove":
            file.unlink()
    with opened() as again:
        try:
            count = len(again.store.scan(b"k", 10**6))
        except DamagedStoreError:
            with pytest.raises(DamagedStoreError):
                again.store.get(KEYS)
            again.stores.keep_only([0])
            count = len(again.stores.replicas[0].store.scan(b"k", 10**6))
        assert (count, again.stores.replicas[0].is_rebuilding) in [(len(KEYS), False), (0, True)]
        assert count == 0 or files != "*.sst"


def test_a_full_disk_is_named_and_leaves_the_store_as_it_was(opened):
    filled(opened)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with opened() as again:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
        try:
            with pytest.raises(RumorwatchError, match=r"cannot write the local store .*Nothing is lost"):  # noqa: PT012
                for number in range(500):
                    write(again.replica, {KEYS[number]: os.urandom(2**20)})
        finally:
            again.stores.keep_only([])
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with opened() as last:
        assert (last.replica.position, len(last.store.get(KEYS[:1])[0])) == (len(KEYS), 100)


def test_erased_texts_leave_the_files_within_one_round_of_the_slices(opened):
    prefixes = [cascade_prefix(run) + bytes([byte]) for run in ("", "-replay", "replay") for byte in (0, 4, 99, 255)]
    secrets = {prefix + b"cascade": random.Random(prefix).randbytes(200) for prefix in prefixes}

    def count_on_disk():
        data = b"".join(file.read_bytes() for file in first.store.path.iterdir())
        return sum(secret in data for secret in secrets.values())

    with opened() as first:
        write(first.replica, secrets)
        first.store.compact(None, None)
        write(first.replica, dict.fromkeys(secrets, b"erased") | dict.fromkeys(list(secrets)[::2]))
        assert count_on_disk() == len(secrets)
        for number in range(SLICES):
            first.stores.maintain(1e9 + number * MAINTAIN_EVERY_S)
        assert count_on_disk() == 0


def test_a_store_that_no_worker_has_open_is_removed_in_time(opened):
    with opened() as first:
        with opened() as second:
            unused = second.store.path
        first.stores.maintain(0)
        assert unused.exists()
        for path in (unused, first.store.path):
            os.utime(path, (0, time.time() - UNUSED_STORE_S - 1))
        first.stores.maintain(0)
        assert (unused.exists(), first.store.path.exists()) == (False, True)


@given(st.integers(1, 12), st.lists(st.booleans(), max_size=14), st.randoms(use_true_random=True))
def test_partitions_stay_evenly_shared_with_one_standby_each_as_workers_come_and_go(count, joins, rng):
    topics, workers = {"events", "state"}, {}
    for step, is_joining in enumerate([True, *joins]):
        if is_joining or len(workers) == 1:
            workers[step] = ClientAssignment(actives={}, standbys={})
        else:
            del workers[rng.choice(list(workers))]
        before = {name: worker.copartitioned_assignment(topics) for name, worker in workers.items()}
        for name, own in CopartitionedAssignor(topics, before, count, replicas=1).get_assignment().items():
            workers[name] = ClientAssignment(actives={}, standbys={})
            workers[name].add_copartitioned_assignment(own)
        balance(list(workers.values()), sorted(topics))

        actives = [worker.actives["state"] for worker in workers.values()]
        standbys = [worker.standbys["state"] for worker in workers.values()]
        assert actives == [worker.actives["events"] for worker in workers.values()]
        assert sorted(number for own in actives for number in own) == list(range(count))
        assert sorted(number for own in standbys for number in own) == list(range(count * (len(workers) > 1)))
        assert max(map(len, actives)) - min(map(len, actives)) <= 1
        assert not any({*own} & {*spare} for own, spare in zip(actives, standbys, strict=True))
