"""The CPU time that one late reply costs a default worker, in a cascade of 200,000 posts whose windows have closed.

Every post has text. Each late reply is dated in the first hour, so it revises all three windows. The time that the
worker uses while idle is taken off. DATA is the folder that holds ordinary_posts.
"""

import argparse
import sys
import time
from itertools import count
from pathlib import Path
from statistics import mean

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from harness import eventually, finals, keyed
from platform_run import setting
from platform_run.posts import Texts, authors_and_ids
from rumorwatch.events import Event
from speed.usage import cpu_s

POSTS, LATE_REPLIES = 200_000, 10
AGE_S, SPAN_S = 73 * 3600, 71 * 3600
IDLE_S, AFTERMATH_S, PATIENCE_S = 10, 1, 900


def posts(texts):
    """The root, the replies that come in time, and then the late ones. Half of the replies answer another reply."""
    random, numbers = np.random.default_rng(0), np.arange(POSTS + LATE_REPLIES + 1)
    delays = np.where(numbers < POSTS, SPAN_S * (numbers / POSTS) ** 3, random.uniform(1, 3000, len(numbers)))
    times = time.time() - AGE_S + delays
    parents = (numbers * random.random(len(numbers))).astype(int) * (numbers % 2) * (numbers < POSTS)
    authors, ids = authors_and_ids(numbers, times * 1e6, np.zeros(len(numbers), bool))
    for own, at, parent, author, text in zip(
        ids, times.tolist(), parents.tolist(), authors, texts.draw(random, len(numbers)), strict=True
    ):
        kind, parent = ("post", None) if own == ids[0] else ("reply", ids[parent])
        yield Event(cascade=ids[0], id=own, parent=parent, kind=kind, time=at, author=author, text=text)


def measure(cluster, env, events):
    sizes = count(POSTS)

    def send_and_wait(some):
        """It watches the topic, since a scrape would cost the worker CPU time."""
        cluster.send(keyed(some), "lz4")
        size, last_window = next(sizes), (events[0].cascade, "72h")
        eventually(lambda: finals(cluster.scores()).get(last_window, {}).get("size") == size, PATIENCE_S)
        time.sleep(AFTERMATH_S)

    def usage(job, *arguments):
        cpu, began = cpu_s([worker.process]), time.monotonic()
        job(*arguments)
        return cpu_s([worker.process]) - cpu, time.monotonic() - began

    def costs_ms(replies):
        time.sleep(IDLE_S)  # for the work that is left from the start, or from the cascade's arrival
        idle_cpu, idle_s = usage(time.sleep, IDLE_S)
        spent = [usage(send_and_wait, [reply]) for reply in replies]
        return [1000 * (cpu - seconds * idle_cpu / idle_s) for cpu, seconds in spent]

    (worker,) = cluster.start(env=env)
    send_and_wait(events[:POSTS])
    costs = costs_ms(events[POSTS:-1])
    print(f"a late reply: {mean(costs):,.0f} ms of CPU time, from {min(costs):,.0f} to {max(costs):,.0f}", flush=True)
    worker.stop()
    (worker,) = cluster.start(env=env)
    print(f"the first one after a restart: {costs_ms(events[-1:])[0]:,.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    setting.add_options(parser)
    given = parser.parse_args()
    events = list(posts(Texts(given.data / "ordinary_posts")))
    with setting.own_cluster(given) as (cluster, _, env):
        measure(cluster, env | {"RUMORWATCH_STATE": str(cluster.folder / "state")}, events)


if __name__ == "__main__":
    main()
