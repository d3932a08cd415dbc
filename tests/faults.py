"""Breaks real workers and their broker under load, and then compares the final scores with the embedded run's.

    .venv/bin/python tests/faults.py [FAULTS=50] [SEED=0] [MODEL]

The load is live traffic on two topics, a fifth of it on the wrong partition, beside a replay whose cascades expire.
"""

import asyncio
import json
import logging
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from aiokafka.errors import KafkaError
from kafka import KafkaAdminClient

from harness import PARTITIONS, Cluster, Node, embedded, eventually, keyed, wait_until_shared
from rumorwatch import api
from rumorwatch.stream import wire
from rumorwatch.stream.clients.batch_producer import open_producer
from rumorwatch.windows import END_OF_TIME, SECOND
from streams import recent_events

REPLY_PARTITIONS = 3
FULL_BYTES = 4096
CASCADES_PER_FAULT, SLICES_PER_BURST, BURSTS_PER_FAULT = 60, 20, 2
RUN = [(wire.RUN_HEADER, b"faults")]
# With these settings the broker compacts all the time.
EAGER_CLEANER = "log.cleaner.backoff.ms=300"
EAGERLY_COMPACTED = {"segment.ms": "500", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "5000"}


class Load:
    def __init__(self, cluster, faults, seed):
        self.broker, self.topics, self.rng = cluster.broker, cluster.topics, random.Random(seed)
        self.replies = f"{cluster.topics.prefix}-replies"
        self.live = recent_events(CASCADES_PER_FAULT * faults, seed)
        self.history = sorted(next(api.simulate(CASCADES_PER_FAULT * faults, seed + 1).read()), key=lambda e: e.time)
        count = faults * BURSTS_PER_FAULT * SLICES_PER_BURST
        self.slices = [self.slice(number, count) for number in range(count)]

    def slice(self, number, count):
        records = defaultdict(list)
        for events, headers in ((self.live, []), (self.history, RUN)):
            start, end = (n * len(events) // count for n in (number, number + 1))
            for event, (owner, record) in zip(events[start:end], keyed(events[start:end]), strict=True):
                place = self.topics.events, owner if self.rng.random() < 0.8 else self.rng.randrange(PARTITIONS)
                if event.kind == "reply" and not headers:
                    place = self.replies, self.rng.randrange(REPLY_PARTITIONS)
                records[place].append(record._replace(headers=headers))
        sent_up_to = round(self.history[end].time * SECOND) - 2 if end < len(self.history) else END_OF_TIME
        watermark = wire.Record(
            None, msgspec.json.encode(wire.ReplayWatermark(sent_up_to)), [*RUN, (wire.WATERMARK_HEADER, b"")]
        )
        for partition in range(PARTITIONS):
            records[self.topics.events, partition].append(watermark)
        return records

    def send(self, slices):
        """Retries for as long as the broker is away, as a real producer does. It may therefore repeat records."""

        async def send():
            async with open_producer(self.broker) as producer:
                while slices:
                    await asyncio.wait_for(producer.send(slices[0]), 10)
                    await asyncio.sleep(0.05, slices.pop(0))

        while slices:
            with suppress(KafkaError, TimeoutError):
                asyncio.run(send())
            time.sleep(0.2)


class Trial:
    """The faults, as methods. Two workers are running before each one."""

    def __init__(self, node, cluster, faults, seed):
        self.node, self.cluster, self.rng = node, cluster, random.Random(seed)
        self.load, self.pool, self.workers = Load(cluster, faults, seed), ThreadPoolExecutor(1), []
        self.local = cluster.folder / "local"
        cluster.create_topics()
        cluster.configure(cluster.topics.state, EAGERLY_COMPACTED)
        with closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
            settings = {"num_partitions": REPLY_PARTITIONS, "replication_factor": 1}
            admin.create_topics({self.load.replies: settings}, wait_for_metadata=True)
        self.scale_to(2)

    def burst(self):
        """Starts a second of traffic, and returns at a random moment of it."""
        slices, self.load.slices = self.load.slices[:SLICES_PER_BURST], self.load.slices[SLICES_PER_BURST:]
        sending = self.pool.submit(self.load.send, slices)
        time.sleep(self.rng.uniform(0.1, 1))
        return sending

    def scale_to(self, count):
        while len(self.workers) > count:
            self.victim().stop()
        while len(self.workers) < count:
            self.workers.append(self.launch())
        wait_until_shared(self.workers)

    def launch(self):
        self.local.mkdir(exist_ok=True)
        env = dict.fromkeys(["HOME", "TMPDIR", "RUMORWATCH_CACHE", "RUMORWATCH_STATE"], str(self.local))
        return self.cluster.launch("--topic", self.load.replies, env=env)

    def stop_all(self):
        """Only a clean stop is sure to leave a worker's stores on the disk."""
        while self.workers:
            self.victim().stop()

    def victim(self):
        return self.workers.pop(self.rng.randrange(len(self.workers)))

    def kill(self):
        self.burst()
        self.victim().kill()
        self.burst()

    def terminate(self):
        """The second signal may come in the middle of the rebalance that the first has caused."""
        self.burst()
        (first := self.victim()).process.terminate()
        self.burst()
        self.victim().stop()
        assert first.process.wait(30) == 0

    def grow_and_shrink(self):
        self.scale_to(1)
        rebalances, newcomers = self.workers[0].total("rebalances_total"), self.pool.submit(self.scale_to, 3)
        eventually(lambda: self.workers[0].total("rebalances_total") > rebalances)
        self.load.send([self.load.slices.pop(0) for _ in range(SLICES_PER_BURST)])
        newcomers.result()
        self.burst()
        self.scale_to(1)

    def pause(self):
        self.burst()
        sleeper = self.victim()
        sleeper.process.send_signal(signal.SIGSTOP)
        wait_until_shared(self.workers)
        self.burst().result()
        sleeper.process.send_signal(signal.SIGCONT)
        self.workers.append(sleeper)

    def restart_broker(self):
        self.burst()
        if self.rng.random() < 0.5:
            self.node.kill()
        self.node.do("stop")
        sending = self.burst()
        self.node.do("start")
        sending.result()

    def refuse_changelog(self):
        self.cluster.configure(self.cluster.topics.state, {"max.message.bytes": "200"})
        self.burst()
        self.burst().result()
        while self.workers:
            worker = self.victim()
            assert worker.process.wait(90) == 1
            assert "without committing" in worker.log.read_text().splitlines()[-1], worker.log.read_text()
        self.cluster.configure(self.cluster.topics.state, {"max.message.bytes": "1048588"})

    def wipe_local_folder(self):
        self.burst()
        while self.workers:
            self.victim().kill()
        shutil.rmtree(self.local)
        self.burst()

    def restore_stale_stores(self):
        """They are from the start of the previous such fault, or else of this one."""
        self.burst()
        self.stop_all()
        kept, fresh = (self.cluster.folder / name for name in ("stale", "fresh"))
        shutil.copytree(self.local, fresh if kept.exists() else kept)
        self.scale_to(1)
        self.burst().result()
        self.stop_all()
        shutil.rmtree(self.local)
        kept.rename(self.local)
        if fresh.exists():
            fresh.rename(kept)
        else:
            shutil.copytree(self.local, kept)

    def damage_stores(self):
        self.burst()
        self.stop_all()
        for store in self.local.glob("*/*/*.db"):
            file = self.rng.choice(sorted([*store.glob("*.sst"), *store.glob("MANIFEST*"), store / "CURRENT"]))
            data, at = file.read_bytes(), self.rng.randrange(file.stat().st_size)
            file.write_bytes(data[:at] + self.rng.choice([b"", self.rng.randbytes(64) + data[at + 64 :]]))
        self.burst()

    def fill_disk(self):
        """A limit on the size of files stands in for a full disk. It meets one worker's flush, and another's start."""
        self.burst()
        running, starting = self.victim(), self.launch()
        for worker in (running, starting):
            resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (FULL_BYTES, FULL_BYTES))
        assert starting.process.wait(90) == 1
        assert "cannot write the local store" in starting.log.read_text().splitlines()[-1], starting.log.read_text()
        self.burst()
        running.process.terminate()
        running.process.wait(30)

    def compact(self):
        def stored():
            return {(record.partition, record.offset) for record in self.cluster.read(self.cluster.topics.state)}

        self.burst()
        before = stored()
        self.burst().result()
        eventually(lambda: (now := stored(), lost := before - now, before.update(now)) and lost)
        self.stop_all()

    def check(self):
        """Reads as a consumer with default settings does, so even aborted scores must be in order."""
        self.pool.shutdown()
        runs = {None: self.load.live, "faults": self.load.history}
        expected = {
            (run, *key): score
            for run, events in runs.items()
            for key, score in embedded(events, self.cluster.model).items()
        }

        def differences():
            last = {}
            for record in self.cluster.read(self.cluster.topics.scores):
                key, score = tuple(json.loads(record.key)), json.loads(record.value)
                assert key not in last or score["revision"] > last[key]["revision"], f"{key} was overtaken"
                last[key] = {name: value for name, value in score.items() if name != "run"}
            found = {key: score | {"revision": None} for key, score in last.items()}
            return [key for key in expected | found if found.get(key) != expected.get(key)]

        with suppress(AssertionError):
            eventually(lambda: time.sleep(1) or not differences(), 90)
        assert differences() == []
        assert self.cluster.read(self.cluster.topics.rejected) == []
        return len(expected)


FAULTS = [
    Trial.kill,
    Trial.grow_and_shrink,
    Trial.pause,
    Trial.restart_broker,
    Trial.refuse_changelog,
    Trial.wipe_local_folder,
    Trial.restore_stale_stores,
    Trial.damage_stores,
    Trial.fill_disk,
    Trial.compact,
    Trial.terminate,
]


def run_faults(count, seed, model, folder):
    """Each kind of fault comes as often as any other. Returns how many final scores were compared."""
    faults = (FAULTS * count)[:count]
    random.Random(seed).shuffle(faults)
    with Node(folder / "kafka", EAGER_CLEANER) as node, Cluster(node.address, model, folder) as cluster:
        trial = Trial(node, cluster, count, seed)
        for number, fault in enumerate(faults, 1):
            began = time.monotonic()
            fault(trial)
            trial.scale_to(2)
            print(f"{number:3} {fault.__name__:20}{time.monotonic() - began:4.0f} s", flush=True)
        return trial.check()


def main(count=50, seed=0, model=None):
    logging.disable(logging.ERROR)  # the producer logs each retry while the broker is away
    with tempfile.TemporaryDirectory() as scratch:
        if not model:
            api.train(api.simulate(240, seed=1), detector="wl").save(model := Path(scratch, "model"))
        compared = run_faults(int(count), int(seed), model, Path(scratch))
    print(f"after {count} faults, none of {compared:,} final scores is missing or different")


if __name__ == "__main__":
    main(*sys.argv[1:])
