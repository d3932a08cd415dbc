"""Measures rumorwatch and its peers in one run, on the same broker and data, and checks that their outputs agree.

DATA is the folder of unpacked data sets: twitter15_16, weibo_ced and pheme9. It needs Linux and the extra `bench`.
A broker of its own is started on loopback. The exit status is 1 if any outputs disagree.
"""

import argparse
import json
import logging
import time
from pathlib import Path

from harness import REPO
from pages import DOCS, write_sections
from speed import plot, tables
from speed.bench import Bench
from speed.inputs import Inputs
from speed.sections import commands, embedded, latency, streaming, text
from speed.usage import hardware

SECTIONS = {
    "peers": streaming.peers,
    "workloads": streaming.workloads,
    "wide": streaming.wide,
    "workers": streaming.workers,
    "replay": streaming.replay,
    "latency": latency.measure,
    "embedded": embedded.against_json,
    "grakel": embedded.against_grakel,
    "growth": embedded.growth,
    "text": text.measure,
    "start": commands.start,
    "commands": commands.growth,
}
LIBRARIES = ("rumorwatch", "faust-streaming", "aiokafka", "quixstreams", "grakel")


def parse_arguments():
    parser = argparse.ArgumentParser("benchmarks/speed", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "--only",
        action="append",
        choices=[*SECTIONS, "report"],
        help="a section to measure; may be repeated. `report` only rewrites the tables and the plot",
    )
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the inputs, such as 0.05")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each headline figure (3)")
    parser.add_argument("--work", type=Path, default=REPO / ".cache/speed", help="the folder for inputs and models")
    parser.add_argument(
        "--out", type=Path, help="the folder for speed.json and speed.png (docs/results, or WORK if scaled)"
    )
    arguments = parser.parse_args()
    if not 0 < arguments.scale <= 1 or arguments.repeats < 1:
        parser.error("--scale must be above 0 and at most 1, and --repeats at least 1")
    return arguments


def main():
    arguments = parse_arguments()
    logging.disable(logging.WARNING)  # such as each retry while a new topic finds its leader
    inputs = Inputs(arguments.data.resolve(), arguments.work.resolve(), arguments.scale)
    out = arguments.out or (DOCS / "results" if inputs.scale == 1 else inputs.folder)
    out.mkdir(parents=True, exist_ok=True)
    file = out / "speed.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    with Bench(inputs, arguments.repeats) as bench:
        for name in (name for name in SECTIONS if name in (arguments.only or SECTIONS)):
            began = time.monotonic()
            figures = SECTIONS[name](bench)
            took_s = round(time.monotonic() - began)
            results[name] = {
                "hardware": hardware(LIBRARIES),
                "scale": inputs.scale,
                "took_s": took_s,
                "figures": figures,
            }
            file.write_text(json.dumps(results, indent=1) + "\n")
            print(f"{name}: {took_s} s", flush=True)
    sections = tables.sections({name: results[name] for name in SECTIONS if name in results})
    if out == DOCS / "results":
        write_sections(DOCS / "benchmarks.md", sections)
    if "peers" in results:
        plot.draw(results["peers"]["figures"], out / "speed.png")
    for name, markdown in sections.items():
        print(f"\n{name}\n{markdown}")
    print(f"\nWritten to {out}")
