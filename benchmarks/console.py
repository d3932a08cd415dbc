"""Times the console with a long queue and a large tree, as a real browser sees it.

python benchmarks/console.py [CASCADES] [NODES]
"""

import random
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from consoles import Console, browsing, fill, score
from harness import free_ports
from rumorwatch import api
from rumorwatch.console.grouping import group_stories
from rumorwatch.console.store import open_store
from rumorwatch.sources.simulated_text import reply_text, root_text
from streams import HOUR, T0, post, reply

REPEATS = 15
QUERIES = {
    "Queue, grouped": {},
    "Queue, not grouped": {"grouped": False},
    "Queue, 20,000 rows down": {"offset": 20_000},
    "Queue, by one window": {"window": "1h"},
    "Queue, search": {"search": "bridge closed"},
}
# Reading a pixel makes the browser finish its drawing.
SLIDING = """async () => {
    const slider = document.getElementById("slider"), times = [];
    const pen = document.getElementById("tree").getContext("2d");
    for (let step = 0; step < 200; step++) {
        await new Promise(requestAnimationFrame);
        const began = performance.now();
        slider.value = (step * 617) % 1001;
        slider.dispatchEvent(new Event("input"));
        pen.getImageData(0, 0, 1, 1);
        times.push(performance.now() - began);
    }
    return times;
}"""


def large_tree(nodes, rng):
    events = [post("large", text="One very large cascade")]
    for number in range(1, nodes):
        parent = events[0] if rng.random() < 0.4 else events[int(number * rng.random() ** 3)]
        text = reply_text("false", rng) if rng.random() < 0.1 else None
        at = parent.time + min(20 * HOUR, rng.lognormvariate(7, 1.6))
        events.append(reply("large", number, at, parent.id, "reply" if text else "retweet", text=text))
    return events


def build(path, cascades, nodes):
    rng, model, spent = random.Random(0), api.Model.load(), 0.0
    with open_store(path, "the topics of rumorwatch") as store:
        for start in range(0, cascades, 1000):
            names = [f"c{number}" for number in range(start, start + 1000)]
            events = [post(name, text=root_text(str((start + n) // 4), "false", rng)) for n, name in enumerate(names)]
            events += [reply(name, n, T0 + rng.uniform(0, 9 * HOUR)) for name in names for n in range(3)]
            scores = [score(name, window, false=rng.random()) for name in names for window in ("1h", "24h")]
            began = time.process_time()
            fill(store, model, events, scores, now=T0 + 9 * HOUR)
            spent += time.process_time() - began
        print(f"Storing: {6 * cascades / spent:,.0f} events and scores per CPU-second")
        events = large_tree(nodes, rng)
        fill(store, model, events, api.score(api.Source("large", {}, lambda: iter([events])), model))
        began = time.process_time()
        while group_stories(store):
            pass
        print(f"Grouping: {cascades / (time.process_time() - began):,.0f} cascades per CPU-second")
        with store.writing() as db:  # with an offset, the console starts without a broker
            db.execute("INSERT INTO offsets VALUES ('rumorwatch.events', 0, 0)")
    print(f"Store: {path.stat().st_size / 2**20:.0f} MiB")


def report(name, times_ms):
    print(f"{name}: median {statistics.median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms")


def timed(name, work, repeats=REPEATS):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    report(name, times)


def main(cascades=100_000, nodes=30_000):
    with TemporaryDirectory() as name:
        folder = Path(name)
        build(folder / "rumorwatch.reviews.sqlite", cascades, nodes)
        with Console(folder, "--broker", f"127.0.0.1:{free_ports(1)[0]}") as console:
            console.get("why", id="large", window="1h")
            for title, query in QUERIES.items():
                timed(title, lambda query=query: console.get("queue", **query))
            unreviewed = (f"c{number}" for number in range(cascades))
            timed("Saving a verdict", lambda: console.post("review", cascades=[next(unreviewed)], label="false"))
            timed("Reasons for the large tree", lambda: console.get("why", id="large", window="72h"), 5)
            with browsing(console) as page:
                page.wait_for_selector("#rows a")

                def open_tree():
                    for cascade, size in (("c1", 4), ("large", nodes)):
                        page.evaluate(f"location.hash = 'cascade={cascade}'")
                        page.wait_for_selector(f"#moment:text('{size:,} posts')")

                timed("Opening a small tree and then the large one", open_tree, 5)
                page.wait_for_selector("#why .steps")
                report("A jump of the slider", page.evaluate(SLIDING))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
