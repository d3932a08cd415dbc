"""Speed and memory of the detectors that read text, each beside its encoding alone in the same run.

    .venv/bin/python benchmarks/text.py PHEME

A broker of its own is started on loopback. It takes about ten minutes on two cores.
"""

import gc
import json
import sys
import tempfile
import time
from pathlib import Path

import msgspec

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from harness import COMMAND, finals, keyed, local_kafka, output_and_peak, write_events
from rumorwatch import api
from speed import worker_and_bare_loop
from streams import T0, viral


def main(folder, source):
    api.convert(source, folder / "source")
    path, whole = folder / "source" / "events.jsonl", api.open_source(folder / "source")
    events = [event for some in whole.read() for event in some]
    worded, records = [event for event in events if event.text], list(keyed(events))
    thread = write_events(folder / "viral.jsonl", list(viral(100_000, T0)))
    api.Model.load().save(folder / "packaged")
    for detector in ("fused", "semantic"):
        api.train(whole, detector=detector).save(folder / detector)
    gc.freeze()

    print("model      events per CPU-second: encoding alone, score, worker, bare loop; peak memory for 100,000 replies")
    with local_kafka(folder / "kafka") as broker:
        for name in ("packaged", "fused", "semantic"):
            model = api.Model.load(folder / name)
            list(api.score(api.simulate(4, 0), model))
            began = time.process_time()
            model.spec.encoding.encode([event.text for event in worded], [event.kind == "post" for event in worded])
            encoded = time.process_time()
            scores = [msgspec.json.encode(score) for score in api.score(path, model)]
            seconds = [encoded - began, time.process_time() - encoded]
            seconds += worker_and_bare_loop(broker, folder / name, folder, records, finals(map(json.loads, scores)))
            _, mebibytes = output_and_peak(*COMMAND, "score", thread, "--model", folder / name)
            rates = "".join(f"{len(events) / each:>10,.0f}" for each in seconds)
            print(f"{name:10}{rates}   {mebibytes:.0f} MiB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1])
