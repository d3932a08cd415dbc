"""Runs the real command, a real broker and real workers, all on loopback. The benchmarks use it too."""

import asyncio
import itertools
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.partitioner import murmur2
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from prometheus_client.parser import text_string_to_metric_families

from rumorwatch import api
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.clients.batch_producer import open_producer
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import Record

REPO = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "rumorwatch"]
PARTITIONS = 4


def run(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def output_and_peak(*command):
    """Runs a command, and returns its output and its peak memory in MiB.

    A child's peak starts at its parent's, so a small process in between starts the command.
    """
    measuring = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", measuring, *map(str, command)], text=True)
    lines, _, peak_kib = output.rstrip().rpartition("\n")
    return lines, int(peak_kib) / 1024


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_events(path, events):
    path.write_bytes(msgspec.json.Encoder().encode_lines(events))
    return path


def finals(scores):
    """Each window's score with the highest revision. The revision itself is blanked out."""
    latest = {(s["cascade"], s["window"]): s for s in sorted(scores, key=lambda s: s["revision"])}
    return {key: score | {"revision": None} for key, score in latest.items()}


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


def embedded(events, model):
    scores = api.score(api.Source("events", {}, lambda: iter([events])), model)
    return finals(msgspec.json.decode(msgspec.json.encode(score)) for score in scores)


def wait_for_finals(cluster, expected):
    try:
        eventually(lambda: finals(cluster.scores()) == expected)
    finally:
        scores = cluster.scores()
        assert finals(scores) == expected
    revisions = {}
    for score in scores:
        assert score["revision"] > revisions.get((score["cascade"], score["window"]), -1)
        revisions[score["cascade"], score["window"]] = score["revision"]
    return scores


# These are below the ports of outgoing connections, which could take a port before its server has started.
_ports = (20_000 + step % 12_000 for step in itertools.count(secrets.randbelow(12_000)))


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def free_ports(count):
    return list(itertools.islice(filter(_is_free, _ports), count))


class Node:
    """One Kafka node, started by deploy/kafka on free ports, and wiped when the block ends."""

    def __init__(self, folder, properties=""):
        self.folder, self.properties = folder, properties
        self.port, self.controller_port = free_ports(2)
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        try:
            self.do("start")
        except BaseException:
            self.do("wipe")
            raise
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self.kill()
        self.do("wipe")

    def do(self, action):
        settings = {"DIR": self.folder, "PORT": self.port, "CONTROLLER_PORT": self.controller_port}
        env = {f"KAFKA_{name}": str(value) for name, value in (settings | {"PROPERTIES": self.properties}).items()}
        subprocess.run([REPO / "deploy/kafka", action], env=os.environ | env, check=True, stdout=subprocess.DEVNULL)

    def kill(self):
        os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)


@contextmanager
def local_kafka(folder):
    with Node(folder) as node:
        yield node.address


class Service:
    """The base of a running command. A subclass sets `process`, and the `log` file that it writes."""

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Stops it with SIGTERM, checks that it exits cleanly, and returns its log."""
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()
        return self.log.read_text()


class Worker(Service):
    def __init__(self, arguments, log, env):
        (self.port,), self.log = free_ports(1), log
        with log.open("w") as output:
            command = [*COMMAND, "worker", "--port", str(self.port), *map(str, arguments)]
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, env=os.environ | env, cwd=env.get("HOME")
            )

    def get(self, path):
        """The HTTP status and the text. The status is 0 while the worker is not listening."""
        assert self.process.poll() is None, self.log.read_text()
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            answer = opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=30)
        except urllib.error.HTTPError as error:
            answer = error
        except OSError:
            return 0, ""
        with answer:
            return answer.status, answer.read().decode()

    def samples(self):
        return [s for family in text_string_to_metric_families(self.get("/metrics")[1]) for s in family.samples]

    def metrics(self):
        """Each sample's value. Its key is the metric's name, followed by any label values."""
        return defaultdict(float, {" ".join([s.name, *s.labels.values()]): s.value for s in self.samples()})

    def total(self, name, **labels):
        return sum(
            s.value for s in self.samples() if s.name == f"rumorwatch_{name}" and labels.items() <= s.labels.items()
        )

    def stop(self):
        assert "without handing over" not in super().stop()


def wait_until_shared(workers):
    def is_shared():
        counts = [worker.total("partitions") for worker in workers]
        return all(counts) and sum(counts) == PARTITIONS

    eventually(is_shared, 120)


class Cluster:
    """A fresh prefix on a broker, and its workers, which are killed when the block ends."""

    def __init__(self, broker, model, folder):
        self.broker, self.model, self.folder = broker, model, folder
        self.topics = Topics(f"test-{secrets.token_hex(4)}")
        self.arguments = ["--broker", broker, "--prefix", self.topics.prefix]
        self.workers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            sys.stderr.write(worker.log.read_text())

    def create_topics(self):
        with connect(self.broker, self.topics) as admin:
            admin.create_topics(PARTITIONS)

    def launch(self, *options, model=None, env=None):
        chosen = ["--model", model or self.model] if model or self.model else []
        arguments = [*self.arguments, *chosen, *options]
        env = {"RUMORWATCH_STATE": str(self.folder / "state")} | (env or {})
        self.workers.append(Worker(arguments, self.folder / f"{self.topics.prefix}-{len(self.workers)}.log", env))
        return self.workers[-1]

    def start(self, count=1, *options, **settings):
        """Returns once the partitions are shared out among all running workers."""
        started = [self.launch(*options, **settings) for _ in range(count)]
        wait_until_shared([worker for worker in self.workers if worker in started or worker.process.poll() is None])
        return started

    def send(self, placed, compression=None, topic=None):
        """Sends pairs of a partition and a record."""
        records = defaultdict(list)
        for partition, record in placed:
            records[topic or self.topics.events, partition].append(record)

        async def send():
            async with open_producer(self.broker, compression) as producer:
                await producer.send(records)

        asyncio.run(send())

    def configure(self, topic, settings):
        with closing(KafkaAdminClient(bootstrap_servers=self.broker)) as admin:
            admin.alter_configs([ConfigResource("topic", topic, settings)])

    def read(self, topic):
        async def read():
            partitions, records = [TopicPartition(topic, number) for number in range(PARTITIONS)], []
            async with AIOKafkaConsumer(
                bootstrap_servers=self.broker, auto_offset_reset="earliest", fetch_max_wait_ms=50
            ) as consumer:
                consumer.assign(partitions)
                for partition, end in (await consumer.end_offsets(partitions)).items():
                    while await consumer.position(partition) < end:
                        records += [r for some in (await consumer.getmany(timeout_ms=100)).values() for r in some]
            return records

        return asyncio.run(read())

    def scores(self):
        return [json.loads(record.value) for record in self.read(self.topics.scores)]


def keyed(events):
    """Pairs each event's record with the partition that Kafka's default partitioner gives its cascade."""
    owners = {}
    for event in events:
        key = str(event.cascade).encode()
        if key not in owners:
            owners[key] = (murmur2(key) & 0x7FFFFFFF) % PARTITIONS
        yield owners[key], Record(key, msgspec.json.encode(event))
