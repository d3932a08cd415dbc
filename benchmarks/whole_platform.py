"""Runs 72 hours of traffic like Bluesky's through one default worker and a real broker, and then kills the worker.

The traffic starts 72 hours ago and goes on live, so the worker reads a backlog until it has caught up with the clock.
DATA is the folder that holds ordinary_posts. A full run needs Linux and up to 60 GB of disk. It rewrites its tables in
the manual, unless a check of the scores fails: the exit status is then 1.
"""

import argparse
import json
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from pages import DOCS, write_sections
from platform_run import report, setting
from platform_run.posts import Texts
from platform_run.sending import Sender
from platform_run.stages import Run
from platform_run.traffic import Traffic
from speed.usage import hardware

HOURS, RATE = 72, 120
SPARE_HOURS = 24
"""The traffic goes on for this long after the run has begun."""


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA", nargs="?")
    parser.add_argument("--hours", type=float, default=HOURS, help="hours of past traffic (72)")
    parser.add_argument("--rate", type=float, default=RATE, help="events a second (120)")
    parser.add_argument("--no-recovery", action="store_true", help="stop before the worker is killed")
    parser.add_argument("--out", type=Path, help="a trial's folder for platform.json and platform.png")
    parser.add_argument("--report", action="store_true", help="only rewrite the tables and the plot from platform.json")
    setting.add_options(parser)
    given = parser.parse_args()
    if not (given.data or given.report):
        parser.error("give DATA, or --report")
    if given.hours < 1.1 or given.rate < 1:
        parser.error("--hours must be at least 1.1, so that windows close, and --rate at least 1")
    if not given.out and (given.hours != HOURS or given.rate != RATE or given.worker_path or given.no_recovery):
        parser.error("the manual shows only a full run, so a trial needs --out")
    return given


def measure(given, file):
    results = {"hardware": hardware(["rumorwatch"]), "options": {"hours": given.hours, "rate": given.rate}}

    def save(stage, figures):
        results.setdefault(stage, {}).update(figures)
        (draft := file.with_suffix(".part")).write_text(json.dumps(results) + "\n")
        draft.replace(file)
        if stage != "backlog":
            print(stage, json.dumps(figures), flush=True)

    texts = Texts(given.data / "ordinary_posts")
    traffic = Traffic(texts, time.time() - given.hours * 3600, given.hours, given.rate, SPARE_HOURS)
    with setting.own_cluster(given) as (cluster, kafka_folder, env), Sender(cluster, traffic) as sender:
        run = Run(cluster, traffic, sender, kafka_folder, env, save)
        run.backlog()
        run.live()
        run.check("check")
        if not given.no_recovery:
            run.recover()
            run.check("check_after_recovery")


def main():
    given = parse_arguments()
    out = given.out or DOCS / "results"
    out.mkdir(parents=True, exist_ok=True)
    file = out / "platform.json"
    if not given.report:
        measure(given, file)
    results = json.loads(file.read_text())
    report.draw(results["backlog"]["series"], out / "platform.png")
    sections = report.sections(results)
    for name, markdown in sections.items():
        print(f"\n{name}\n{markdown}")
    if faults := report.faults_of(results):
        sys.exit("the benchmark is void: " + "; ".join(faults))
    if not given.out:
        for name, markdown in sections.items():
            write_sections(DOCS / report.PAGES[name], {name: markdown})


if __name__ == "__main__":
    main()
