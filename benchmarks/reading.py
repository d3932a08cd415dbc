"""Speed and memory of reading, for each format, beside a loop that only parses the same file.

    .venv/bin/python benchmarks/reading.py [EVENTS]

The events are made up and in random order, in cascades of 100. The default is a million of them.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

COMMAND = [sys.executable, "-m", "rumorwatch"]
FIELDS = ["cascade", "id", "parent", "kind", "time", "author", "text"]
FIRST_ID = 1_500_000_000_000_000_000
JSON_LOOP = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
CSV_LOOP = "import csv, sys\nfor row in csv.DictReader(open(sys.argv[1], newline='')): pass"
PARQUET_LOOP = (
    "import pyarrow.parquet as q, sys\nfor rows in q.ParquetFile(sys.argv[1]).iter_batches(): rows.to_pylist()"
)
TO_PARQUET = """import pyarrow.csv as c, pyarrow.parquet as q, sys
rows = c.open_csv(sys.argv[1])
with q.ParquetWriter(sys.argv[2], rows.schema) as file:
    for some in rows: file.write(some)"""


def events(count):
    rng = np.random.default_rng(0)
    for numbers in np.array_split(rng.permutation(count), 100):
        for number, chance in zip(numbers.tolist(), rng.random(len(numbers)).tolist(), strict=True):
            rank = number % 100
            root = FIRST_ID + number - rank
            time = datetime.fromtimestamp(1_700_000_000 + number // 2000 + 400 * rank, UTC).isoformat()
            parent = str(root + int(chance**2 * rank)) if rank else None
            kind, text = ("retweet", None) if rank else ("post", "something has happened")
            yield [str(root), str(root + rank), parent, kind, time, f"u{number % 999_983}", text]


def as_event(row):
    return {name: value for name, value in zip(FIELDS, row, strict=True) if value}


def as_tweet(row):
    cascade, id, parent, _, time, author, _ = row
    tweet = {"id": id, "text": "a reply " * 10, "created_at": time, "author_id": author, "conversation_id": cascade}
    return {"data": tweet | {"referenced_tweets": [{"type": "replied_to", "id": parent}] if parent else []}}


def write(form, path, count):
    with open(path, "w", newline="") as file:
        if form == "csv":
            csv.writer(file).writerow(FIELDS)
            csv.writer(file).writerows(events(count))
        else:
            file.writelines(json.dumps({"events": as_event, "x": as_tweet}[form](row)) + "\n" for row in events(count))


def measure(*command):
    """Runs the command, and returns its CPU seconds and its peak memory in MiB."""
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(folder, count):
    measure(*COMMAND, "demo", "-o", folder / "demo")
    measure(*COMMAND, "train", folder / "demo", "--detector", "wl", "-o", folder / "model")
    # Other processes write the files, because a child's peak memory starts at its parent's.
    own = [sys.executable, __file__]
    jobs = {"score": ["--model", folder / "model"], "convert": ["-o", folder / "out"], "inspect": []}
    for name, writer, loop in [
        ("events.jsonl", [*own, count, "events"], JSON_LOOP),
        ("events.csv", [*own, count, "csv"], CSV_LOOP),
        ("events.parquet", [sys.executable, "-c", TO_PARQUET, folder / "events.csv"], PARQUET_LOOP),
        ("x.jsonl", [*own, count, "x"], JSON_LOOP),
    ]:
        measure(*writer, folder / name)
        bare, _ = measure(sys.executable, "-c", loop, folder / name)
        for job, options in jobs.items():
            seconds, peak = measure(*COMMAND, job, folder / name, *options)
            rate = f"{count / seconds:>9,.0f} events per CPU-second"
            print(f"{name:16}{job:9}{rate}   ratio {bare / seconds:.2f}   {peak:5.0f} MiB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 4:
        write(sys.argv[2], sys.argv[3], int(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
