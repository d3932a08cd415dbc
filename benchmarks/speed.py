"""Events per CPU-second of `score` and of a worker, each beside its yardstick in the same run.

    .venv/bin/python benchmarks/speed.py [SOURCE]

SOURCE is a labelled source such as Twitter15; without one, cascades are simulated. A broker of
its own is started on loopback. The exit status is 1 if a target is missed.
"""

import asyncio
import gc
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from harness import COMMAND, PARTITIONS, Cluster, eventually, finals, keyed, local_kafka, write_events
from rumorwatch import api
from streams import T0, post, reply

REPEATS = 3
JSON_LOOP = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"


class BareEvent(msgspec.Struct, gc=False):
    """Decodes the fields and checks nothing: not even the time is parsed."""

    cascade: str
    id: str
    kind: str
    time: str
    parent: str | None = None
    author: str | None = None
    text: str | None = None


def cpu_of_process(*command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cpu_of_scoring(path, model):
    began = time.process_time()
    for score in api.score(path, model):
        msgspec.json.encode(score)
    return time.process_time() - began


async def bare_loop(cluster, total):
    decode = msgspec.json.Decoder(BareEvent).decode_lines
    async with AIOKafkaConsumer(bootstrap_servers=cluster.broker, auto_offset_reset="earliest") as consumer:
        consumer.assign([TopicPartition(cluster.topics.events, number) for number in range(PARTITIONS)])
        began, count = time.process_time(), 0
        while count < total:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                count += len(decode(b"\n".join([record.value for record in records])))
        return time.process_time() - began


def worker_and_bare_loop(broker, model, folder, records, expected):
    """CPU seconds of each on the same full topic. The worker's run from before it joins to its last score."""
    with Cluster(broker, model, folder) as cluster:
        cluster.create_topics()
        cluster.send(records)
        bare = asyncio.run(bare_loop(cluster, len(records)))
        worker = cluster.launch()
        eventually(lambda: "joining" in worker.log.read_text())
        began = worker.metrics()["process_cpu_seconds_total"]
        while sum(n for name, n in worker.metrics().items() if "scores_total" in name) < len(expected):
            time.sleep(0.5)
        ended = worker.metrics()["process_cpu_seconds_total"]
        assert finals(cluster.scores()) == expected, "the worker's scores differ from the embedded run's"
        worker.log.write_text("")
        return ended - began, bare


def compare(name, yardstick, events, pairs, target):
    ours, theirs = (events / statistics.median(seconds) for seconds in zip(*pairs, strict=True))
    ratio = statistics.median(their_s / our_s for our_s, their_s in pairs)
    print(f"{name:28}{ours:>10,.0f}   {yardstick:12}{theirs:>10,.0f}   ratio {ratio:.2f} (target {target})", flush=True)
    return ratio >= target


def growth(shape, parent_of, order, folder, model):
    per_event = []
    for size in (100_000, 1_000_000):
        events = [post("c")] + [reply("c", node, T0 + node * 0.25, parent_of(node)) for node in range(1, size)]
        path = write_events(folder / "shape.jsonl", events[::order])
        per_event.append(statistics.median(cpu_of_scoring(path, model) for _ in range(REPEATS)) / size * 1e6)
    small, large = per_event
    print(f"{shape:28}{small:.2f} µs per node at 100,000, {large:.2f} at 1,000,000: ratio {large / small:.2f}")
    return large / small < 2


def main(folder, source):
    total = api.convert(source, folder / "source")
    path, model = folder / "source" / "events.jsonl", folder / "model"
    api.train(folder / "source", detector="wl").save(model)
    print(f"{total:,} events of {path.stat().st_size // total} bytes; per CPU-second, median of {REPEATS}\n")

    loaded, score = api.Model.load(model), [*COMMAND, "score", path, "--model", model]
    expected = finals(json.loads(msgspec.json.encode(one)) for one in api.score(path, loaded))
    whole, inside = [], []
    for _ in range(REPEATS):
        loop = cpu_of_process(sys.executable, "-c", JSON_LOOP, path)
        whole.append((cpu_of_process(*score), loop))
        inside.append((cpu_of_scoring(path, loaded), loop))
    met = [
        compare("score, whole process", "json.loads", total, whole, 0.5),
        compare("score, start-up aside", "json.loads", total, inside, 0.5),
    ]

    records = list(keyed(event for events in api.open_source(path).read() for event in events))
    gc.freeze()  # or the bare loop's collections would have to look through all these records
    with local_kafka(folder / "kafka") as broker:
        pairs = [worker_and_bare_loop(broker, model, folder, records, expected) for _ in range(REPEATS)]
    met.append(compare("one worker", "bare loop", total, pairs, 0.2))

    print()
    met.append(growth("star", lambda node: None, 1, folder, loaded))
    met.append(growth("chain", lambda node: node - 1, 1, folder, loaded))
    met.append(growth("chain, last node first", lambda node: node - 1, -1, folder, loaded))
    shape = api.train(folder / "source", detector="shape")
    met.append(growth("star, with attributes", lambda node: None, 1, folder, shape))
    met.append(growth("chain, with attributes", lambda node: node - 1, 1, folder, shape))
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), sys.argv[1] if sys.argv[1:] else api.simulate(9000, seed=0)))
