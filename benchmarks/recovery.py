"""How long scoring stops when the worker that holds the live events is killed and started again.

    .venv/bin/python benchmarks/recovery.py [EVENTS=1000000]

The time runs from `kill -9` until a late reply, sent just after it, has revised a score in Kafka. It is measured
with the detector `wl`, and with the packaged model on events that all have text, in large cascades and in tiny ones.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from harness import Cluster, eventually, keyed, local_kafka
from rumorwatch import api
from streams import HOUR, post, reply

TARGET_S = 30
CASES = [("wl", 100), ("wl", 2), ("packaged", 100), ("packaged", 2)]
CLAIM = "The bridge {} across the river has been closed since this morning, and witnesses say that a pillar has cracked"


def measure(cluster, count, size):
    start, cascades = time.time() - 2 * HOUR, count // size
    (worker,) = cluster.start()
    idle = worker.metrics()["process_resident_memory_bytes"]
    cluster.send(keyed(post(number, start, text=CLAIM.format(number)) for number in range(cascades)))
    for node in range(1, size):
        text = f"Is that so? I am number {node} to ask for a source, and nobody has given one"
        cluster.send(keyed(reply(number, f"r{node}", start + node, text=text) for number in range(cascades)))
    eventually(lambda: worker.total("live_events") == count and worker.total("scores_total") >= cascades, 600)
    time.sleep(2)
    memory, state = worker.metrics()["process_resident_memory_bytes"] - idle, worker.total("state_bytes")

    killed_at = time.monotonic()
    worker.kill()
    worker = cluster.launch()
    cluster.send(keyed([reply(0, "late", start)]))
    eventually(lambda: time.sleep(0.2) or worker.total("scores_total"), 600)
    stopped_s = time.monotonic() - killed_at
    assert worker.total("live_events") == count + 1
    assert max(score["size"] for score in cluster.scores()) == size + 1
    print(
        f"scoring resumed after {stopped_s:.1f} s, of which loading took {worker.total('recovery_seconds'):.1f} s; "
        f"bytes per event: {memory / count:.0f} in memory, {state / count:.0f} in the changelog"
    )
    for one in cluster.workers:
        one.log.write_text("")
    return stopped_s <= TARGET_S


def main(folder, count):
    api.train(api.simulate(240, seed=1), detector="wl").save(folder / "wl")
    met = []
    with local_kafka(folder / "kafka") as broker:
        for name, size in CASES:
            print(f"{count:,} live events in cascades of {size}, {name}: ", end="", flush=True)
            with Cluster(broker, folder / name if name == "wl" else None, folder) as cluster:
                met.append(measure(cluster, count, size))
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
