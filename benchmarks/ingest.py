"""Times `rumorwatch ingest bluesky` as it catches up on made-up traffic: python benchmarks/ingest.py [RECORDS]"""

import random
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from feed_server import FeedServer, Ingest
from harness import Cluster, eventually, free_ports, local_kafka

RECORDS_PER_SECOND = 200
TEXT = "The dam above the town has burst, and they say that the bridge is next. Share this before it goes. "


def make_up(feed, count):
    """A quarter roots, a fifth replies, half reposts, and some quotes and deletes. A tenth point at unseen posts."""
    chance, start, posts = random.Random(0), time.time() - count / RECORDS_PER_SECOND, []
    for number in range(count):
        author, at, draw = f"{chance.getrandbits(96):024x}", start + number / RECORDS_PER_SECOND, chance.random()
        if draw < 0.25 or not posts:
            posts.append((feed.post(author, TEXT, at=at),) * 2)
            continue
        unseen = f"at://did:plc:{author}/app.bsky.feed.post/unseen"
        root, post = chance.choice(posts) if chance.random() > 0.1 else (unseen, unseen)
        if draw < 0.45:
            posts.append((root, feed.reply(author, TEXT, root, post, at=at)))
        elif draw < 0.95:
            feed.repost(author, post, at=at)
        elif draw < 0.98:
            feed.quote(author, TEXT, post, at=at)
        else:
            feed.delete(post, at=at)
    return at


def metrics(port):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}") as page:
        return {s.name: s.value for f in text_string_to_metric_families(page.read().decode()) for s in f.samples}


def main(count):
    with tempfile.TemporaryDirectory() as name, local_kafka(Path(name, "kafka")) as broker, FeedServer() as server:
        last, (port,), state = make_up(server, count), free_ports(1), Path(name, "state.sqlite")
        options = ["--url", server.jetstream_url, "--since", "36h", "--state", state, "--port", port]
        with Ingest(Cluster(broker, None, Path(name)), "bluesky", *options) as ingest:
            server.wait_for_client()
            before, began = metrics(port), time.monotonic()
            eventually(lambda: metrics(port)["rumorwatch_ingest_cursor_timestamp_seconds"] > last - 1e-3, 3600)
            after, seconds = metrics(port), time.monotonic() - began
            ingest.stop()
        cpu_s = after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]
        print(f"{count / cpu_s:,.0f} records per CPU-second, {count / seconds:,.0f} per second")
        print(f"{after['process_resident_memory_bytes'] / 2**20:.0f} MiB of memory at the end")
        print(f"{state.stat().st_size / count:.0f} bytes of state per record")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500_000)
