import asyncio
import json
import random
import signal
import subprocess
import time

import pytest
from aiokafka.errors import MessageSizeTooLargeError
from kafka import KafkaAdminClient

from harness import COMMAND, eventually, finals, keyed, parse_lines, run, write_events
from rumorwatch import api
from rumorwatch.stream.wire import Record
from streams import HOUR, T0, post, reply


def replay(cluster, source, *options, status=0):
    scores = cluster.folder / "scores.jsonl"
    done = run(
        "replay", source, *cluster.arguments, "--model", cluster.model, "--scores", scores, *options, status=status
    )
    return done, None if status else finals(parse_lines(scores.read_text()))


def embedded(source, model):
    return finals(parse_lines(run("score", source, "--model", model).stdout))


def test_twitter15_through_four_partitions_and_two_workers_equals_the_embedded_run(cluster, twitter, twitter15):
    cluster.model = cluster.folder / "model"
    api.train(twitter / "twitter16", detector="wl").save(cluster.model)
    workers = cluster.start(2)
    done, scores = replay(cluster, twitter15)

    assert len(scores) == 3 * 1490
    assert scores == embedded(twitter / "twitter15", cluster.model)
    assert "seen them in training: 169 cascades" in done.stderr
    assert done.stdout.splitlines()[1].split()[:2] == ["1h", str(1490 - 169)]
    assert all(worker.metrics()["rumorwatch_records_total"] > 200_000 for worker in workers)


def test_replays_from_the_command_or_a_running_loop_are_scored_beside_live_traffic_and_leave_no_state(cluster, unseen):
    (worker,) = cluster.start()
    # The same id as a replayed cascade, with its first window still open.
    start = time.time() - HOUR / 2
    cluster.send(keyed([post("sim2-0", start), reply("sim2-0", "live", start)]))
    expected = embedded(unseen, cluster.model)
    table = run("replay", unseen, "--model", cluster.model).stdout
    for options in ([], ["--speed", 1_000_000]):
        done, scores = replay(cluster, unseen, *options)
        assert scores == expected
        assert done.stdout == table

    async def notebook():
        report = api.replay(unseen, cluster.model, broker=cluster.broker, prefix=cluster.topics.prefix)
        assert report.table() == table.rstrip("\n")
        assert api.provisional("sim2-0", cluster.broker, cluster.topics.prefix).size == 2

    asyncio.run(notebook())
    assert len({score["run"] for score in cluster.scores()}) == 3
    eventually(lambda: worker.metrics()["rumorwatch_live_events"] == 2)
    entries = {record.key: record.value for record in cluster.read(cluster.topics.state)}
    assert sum(len(value) for value in entries.values() if value) < 40_000


def test_a_replay_outlives_a_killed_worker(cluster, unseen):
    victim, _ = cluster.start(2)
    scores = cluster.folder / "scores.jsonl"
    arguments = ["replay", unseen, *cluster.arguments, "--model", cluster.model, "--scores", scores, "--speed", 600_000]
    with subprocess.Popen([*COMMAND, *map(str, arguments)]) as process:
        eventually(lambda: victim.total("scores_total", window="24h"))
        victim.kill()
        assert process.wait(90) == 0
    assert finals(parse_lines(scores.read_text())) == embedded(unseen, cluster.model)


def test_without_a_model_replay_brings_its_own_worker_and_clears_up(cluster, simulated):
    assert run("replay", simulated, *cluster.arguments).stdout == run("replay", simulated).stdout
    admin = KafkaAdminClient(bootstrap_servers=cluster.broker)
    eventually(lambda: not any(topic.startswith(cluster.topics.prefix) for topic in admin.list_topics()))
    admin.close()


def test_replay_fails_clearly_with_no_workers(cluster, unseen):
    done, _ = replay(cluster, unseen, status=1)
    assert done.stderr.startswith(f"error: no worker reads {cluster.topics.events}")


def test_replay_fails_clearly_on_another_model_or_a_stuck_worker(cluster, unseen):
    api.train(unseen, detector="wl").save(cluster.folder / "other")
    (worker,) = cluster.start(model=cluster.folder / "other")
    done, _ = replay(cluster, unseen, status=1)
    assert "another model" in done.stderr
    assert cluster.scores() == []

    worker.process.send_signal(signal.SIGSTOP)
    done, _ = replay(cluster, unseen, "--timeout", 2, status=1)
    assert "have not answered for 2 seconds" in done.stderr


def test_topics_that_take_only_256_kib_get_events_state_scores_and_rejections(cluster, tmp_path):
    cluster.create_topics()
    for topic in cluster.topics.configs:
        cluster.configure(topic, {"max.message.bytes": "262144"})
    (worker,) = cluster.start()
    # Random ids and times, so that no delta of the state can be compressed to one small page.
    rng = random.Random(0)
    events = [post(f"{rng.getrandbits(256):x}", T0 + rng.randrange(1000) / 1000) for _ in range(20_000)]
    source = write_events(tmp_path / "events.jsonl", events)
    assert replay(cluster, source)[1] == embedded(source, cluster.model)

    cluster.send([(0, Record(b"\x01" * 70_000, b"\x01" * 70_000))])
    (rejected,) = eventually(lambda: cluster.read(cluster.topics.rejected))
    assert json.loads(rejected.value)["value"].startswith("\x01" * 1000)
    with pytest.raises(MessageSizeTooLargeError, match=r"events refuses a record of 300,\d+ bytes"):
        cluster.send([(0, Record(None, bytes(300_000)))])
    worker.stop()
