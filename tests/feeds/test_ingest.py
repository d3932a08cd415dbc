"""`rumorwatch ingest` between a local feed and a real Kafka."""

import gzip
import json
import os
import re
import shlex
import subprocess
import time
import urllib.request

import pytest
from aiokafka.partitioner import murmur2

from feed_server import TOKEN, FeedServer, Ingest, iso, tweet
from harness import COMMAND, PARTITIONS, REPO, Cluster, eventually, run


@pytest.fixture
def cluster(broker, tmp_path):
    """No worker runs, so it needs no model."""
    with Cluster(broker, None, tmp_path) as cluster:
        cluster.create_topics()
        yield cluster


@pytest.fixture
def server():
    with FeedServer() as server:
        yield server


def events_in(cluster):
    events = []
    for record in cluster.read(cluster.topics.events):
        events.append(json.loads(record.value))
        assert record.key.decode() == events[-1]["cascade"]
        assert record.partition == (murmur2(record.key) & 0x7FFFFFFF) % PARTITIONS
    return events


def links(events):
    return {(event["cascade"], event["id"], event["kind"]) for event in events}


def wait_for(cluster, expected):
    eventually(lambda: links(events_in(cluster)) >= expected, 30)
    events = events_in(cluster)
    assert links(events) == expected
    return events


def test_bluesky_outlasts_rate_limits_drops_repeats_and_broken_records(cluster, server):
    server.refusals, server.drop_after = [(429, {"Retry-After": "1"})], [3, 2, 4]
    start = time.time() - 30
    root = server.post("alice", "The dam has burst", at=start)
    answer = server.reply("bob", "source?", root, at=start + 0.1)
    server.records.append(server.records[-1])
    for broken in (b'{"did": "cut', b'{"did": "\xff"}', b'{"did": "' + b"x" * 2**20 + b'"}'):
        server.send(broken, start + 0.2)
    server.send({"$type": "error", "error": "ConsumerTooSlow"}, start + 0.2)
    huge = server.reply("eve", "x" * 300_000, root, at=start + 0.3)
    shared = server.repost("carol", answer, at=start + 0.4)
    server.delete(answer, at=start + 0.5)

    with Ingest(cluster, "bluesky", "--url", server.jetstream_url, "--since", "1m", "--port", 0) as ingest:
        expected = [(root, "post"), (answer, "reply"), (shared, "retweet"), (answer, "delete")]
        events = wait_for(cluster, {(root, *pair) for pair in expected})
        address = re.search(r"http://\S+/metrics", ingest.log.read_text())[0]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
            metrics = page.read().decode()
        log = ingest.stop()

    assert [(event["id"], event["kind"]) for event in events] == expected
    assert events[0]["time"] == pytest.approx(start, abs=1e-5)
    assert "rumorwatch_ingest_reconnects_total 4.0" in metrics
    assert re.search(r"HTTP 429 .* again in 1\.\d s", log)
    assert re.search(r'record \d+ of bluesky, which starts {"did": "cut: the JSON is cut short', log)
    for said in ("limit of 1 MiB", f"{huge}: the event is longer", "Jetstream says: ConsumerTooSlow"):
        assert said in log


def test_neither_a_refused_write_nor_a_kill_leaves_a_gap(cluster, server):
    start = time.time() - 3000
    root = server.post("alice", "The dam has burst", at=start)
    answer = server.reply("bob", "source?", root, at=start + 1)
    expected = {(root, root, "post"), (root, answer, "reply")}
    arguments = ["bluesky", "--url", server.xrpc_url, "--since", "1h", "--keyword", "dam"]

    def repost(seconds):
        expected.update((root, server.repost("carol", answer, at=start + later), "retweet") for later in seconds)

    with Ingest(cluster, *arguments) as refused:
        wait_for(cluster, expected)
        cluster.configure(cluster.topics.events, {"max.message.bytes": "100"})
        time.sleep(0.3)
        repost(range(20, 400, 20))  # further apart than a reconnection rewinds
        assert refused.process.wait(30) == 1
        assert "stopped without moving the cursor" in refused.log.read_text()
    cluster.configure(cluster.topics.events, {"max.message.bytes": "1048588"})

    with Ingest(cluster, *arguments) as killed:
        server.wait_for_client()
        for second in range(400, 900, 10):
            repost([second + tenth / 10 for tenth in range(40)])
            time.sleep(0.01)
        killed.kill()
    server.delete(answer)
    with Ingest(cluster, *arguments):
        wait_for(cluster, expected | {(root, answer, "delete")})
    assert int(server.requests[1].query["cursor"]) == pytest.approx((start + 1 - 5) * 1e6, abs=2)


def test_x_recovers_and_backfills_after_a_drop_and_logs_no_token(cluster, server, tmp_path):
    server.refusals = [(429, {"x-rate-limit-remaining": "0", "x-rate-limit-reset": str(int(time.time()))})]
    server.drop_after = [1]
    now = time.time()
    root = tweet("The dam has burst", now - 3600)
    cascade = root["data"]["id"]
    answer = tweet("source?", now - 1800, [root], replied_to=cascade, conversation_id=cascade)
    with Ingest(cluster, "x", "--url", server.x_url, "--backfill") as ingest:
        server.wait_for_client()
        server.send(root, now - 3600)
        server.send(answer, now - 1800)
        eventually(lambda: "backfill_minutes" in server.requests[-1].query)
        server.send(b"x" * (3 << 20))
        shared = server.send(tweet("RT", retweeted=answer["data"]["id"]))
        kinds = [(root, "post"), (answer, "reply"), (shared, "retweet")]
        events = wait_for(cluster, {(cascade, line["data"]["id"], kind) for line, kind in kinds})
        log = ingest.stop()

    assert [event["followers"] for event in events] == [12, 12, 12]
    assert server.requests[2].query["start_time"] < iso(now - 3600)
    assert "referenced_tweets.id" in server.requests[0].query["expansions"]
    assert "limit of 1 MiB" in log
    assert "HTTP 429" in log
    assert TOKEN not in log


def test_the_examples_of_the_manual_run(cluster, server, tmp_path):
    root = tweet("A flood!")
    cascade = root["data"]["id"]
    answer = tweet("source?", replied_to=cascade, conversation_id=cascade)
    page = {"data": [line["data"] for line in (answer, tweet("Eine Flut", lang="de"), root)], "meta": {}}
    (tmp_path / "tweets.jsonl.gz").write_bytes(gzip.compress(json.dumps(page).encode()))
    (tmp_path / "token.txt").write_text(f"{TOKEN}\n")
    expected = {(cascade, cascade, "post"), (cascade, answer["data"]["id"], "reply")}
    post = server.post("alice", "FLOOD warning")
    server.post("bob", "floodlights")

    (script,) = re.findall(r"```sh\n(rumorwatch ingest.*?)```", (REPO / "docs/feeds.md").read_text(), re.DOTALL)
    bluesky, stream, files = (shlex.split(line, comments=True)[2:] for line in script.splitlines())
    with Ingest(cluster, *bluesky, "--url", server.jetstream_url):
        wait_for(cluster, expected_so_far := {(post, post, "post")})
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    run("ingest", *files, *cluster.arguments, "--url", server.x_url, cwd=tmp_path, env=env)
    assert links(events_in(cluster)) == expected_so_far | expected

    # The stream goes on with the index that the file has left.
    command = [*COMMAND, "ingest", *stream, *cluster.arguments, "--url", server.x_url]
    eventually(lambda: not server.clients)
    with subprocess.Popen(command, cwd=tmp_path, env=env) as process:
        try:
            server.wait_for_client()
            server.send({"data": {"delete": {"tweet": {"id": answer["data"]["id"]}, "event_at": iso(time.time())}}})
            wait_for(cluster, expected_so_far | expected | {(cascade, answer["data"]["id"], "delete")})
        finally:
            process.kill()
