import json
import random
import signal
import time

import msgspec
import pytest
from kafka import KafkaAdminClient

from harness import PARTITIONS, embedded, eventually, finals, keyed, run, wait_for_finals
from rumorwatch import api
from rumorwatch.stream.wire import Record
from streams import HOUR, post, reply


def recent_events(cascades, seed):
    """In time order, with every root about 80 hours ago: all windows are due, and none has expired."""
    events = next(api.simulate(cascades, seed).read())
    now = time.time()
    shifts = {e.cascade: now - 80 * HOUR + 9 * n - e.time for n, e in enumerate(e for e in events if e.kind == "post")}
    events = [msgspec.structs.replace(e, time=round(e.time + shifts[e.cascade], 3)) for e in events]
    return sorted((e for e in events if e.time < now), key=lambda event: event.time)


def test_a_quiet_stream_closes_its_due_windows_and_a_late_event_revises_them(cluster):
    (worker,) = cluster.start()
    start = time.time() - 2 * HOUR
    events = [post("c", start), reply("c", "a", start + 5, text="a secret"), post("young", time.time())]
    cluster.send(keyed(events))
    (score,) = eventually(cluster.scores)
    assert (score["cascade"], score["window"], score["revision"], score["size"]) == ("c", "1h", 0, 2)

    # The old root shares c's partition, whose clock is known to have moved.
    cluster.send(keyed([events[1], reply("c", "b", start + 9, "a"), post("ancient0", start - 200 * HOUR)]))
    eventually(lambda: len(cluster.scores()) == 2)
    record = cluster.read(cluster.topics.scores)[1]
    assert json.loads(record.key) == [None, "c", "1h"]
    assert (json.loads(record.value)["revision"], json.loads(record.value)["size"]) == (1, 3)

    expected = {
        "rumorwatch_records_total": 6,
        "rumorwatch_events_total applied": 4,
        "rumorwatch_events_total repeated": 1,
        "rumorwatch_events_total expired": 1,
        "rumorwatch_scores_total 1h": 2,
        "rumorwatch_live_cascades": 2,
        "rumorwatch_live_events": 4,
        f"rumorwatch_model_info {score['model']}": 1,
    }
    eventually(lambda: expected.items() <= worker.metrics().items(), 10)
    state = cluster.read(cluster.topics.state)
    assert state
    assert not any(b"secret" in record.value for record in state)
    assert "ERROR" not in worker.log.read_text()


def test_every_compression_is_read_and_unusable_records_go_to_the_rejected_topic(cluster):
    cluster.start()
    start = time.time() - 80 * HOUR
    events = [post(codec, start) for codec in ("gzip", "snappy", "lz4", "zstd")]
    for event in events:
        cluster.send(keyed([event, reply(event.cascade, "a", start)]), compression=event.cascade)
    bad = {
        b'{"cascade": "c"': "cut short",
        b"\xff\xfe": "UTF-8",
        b"": "empty",
        None: "empty",
        b'{"x": ' + b"[" * 100_000: "nested",
        b'{"cascade": "c", "id": "c", "kind": "post", "time": NaN}': "malformed",
        msgspec.json.encode(post("future", time.time() + 48 * HOUR)): "ahead",
        msgspec.json.encode(post("a", start)) + b"\n" + msgspec.json.encode(post("b", start)): "trailing",
    }
    indented = msgspec.json.format(msgspec.json.encode(post("indented", start)))
    bad_run = Record(None, indented, [("rumorwatch-run", b"no/such")])
    traced = Record(None, indented, [("traceparent", b"00")])
    cluster.send([(0, Record(b"k", value)) for value in bad] + [(0, bad_run), (0, traced)])

    events += [reply(event.cascade, "a", start) for event in events] + [post("indented", start)]
    wait_for_finals(cluster, embedded(events, cluster.model))
    originals = {record.offset: record for record in cluster.read(cluster.topics.events) if record.partition == 0}
    rejected = [json.loads(record.value) for record in cluster.read(cluster.topics.rejected)]
    assert len(rejected) == len(bad) + 1
    for record in rejected:
        assert (record["topic"], record["partition"]) == (cluster.topics.events, 0)
        assert (bad | {indented: "header"})[originals[record["offset"]].value] in record["reason"]


def test_records_on_the_wrong_partition_split_no_cascade_and_close_no_window_early(cluster):
    events, rng = recent_events(200, seed=3), random.Random(0)
    cluster.create_topics()
    cluster.send((rng.randrange(PARTITIONS), record._replace(key=None)) for _, record in keyed(events))
    workers = cluster.start(2)
    scores = wait_for_finals(cluster, embedded(events, cluster.model))
    expected = finals(scores)
    assert all(score["size"] == expected[score["cascade"], score["window"]]["size"] for score in scores)
    assert sum(worker.metrics()["rumorwatch_events_total forwarded"] for worker in workers) > len(events) / 2


def test_final_scores_survive_a_kill_a_handover_and_a_restart(cluster):
    events, rng = recent_events(400, seed=4), random.Random(1)
    records = [(home if rng.random() < 0.8 else rng.randrange(PARTITIONS), record) for home, record in keyed(events)]
    parts = [records[n * len(records) // 4 : (n + 1) * len(records) // 4] for n in range(4)]
    first, second = cluster.start(2)
    cluster.send(parts[0])
    eventually(lambda: first.metrics()["rumorwatch_live_events"])
    cluster.send(parts[1])
    first.kill()
    eventually(lambda: second.metrics()["rumorwatch_partitions"] == PARTITIONS)
    (third,) = cluster.start()
    cluster.send(parts[2])
    for worker in (second, third):
        worker.process.send_signal(signal.SIGTERM)
        assert worker.process.wait(30) == 0
    cluster.send(parts[3])
    cluster.start()
    wait_for_finals(cluster, embedded(events, cluster.model))


def test_a_refused_changelog_write_stops_the_worker_and_loses_nothing(cluster):
    events = recent_events(100, seed=5)
    admin = KafkaAdminClient(bootstrap_servers=cluster.broker)
    settings = {"num_partitions": PARTITIONS, "replication_factor": 1}
    tiny = {"cleanup.policy": "compact", "max.message.bytes": "200"}
    admin.create_topics({cluster.topics.state: settings | {"configs": tiny}}, wait_for_metadata=True)
    (worker,) = cluster.start()
    cluster.send(keyed(events))
    assert worker.process.wait(60) == 1
    assert "without committing" in worker.log.read_text().splitlines()[-1]
    assert cluster.scores() == []

    admin.delete_topics([cluster.topics.state])
    eventually(lambda: cluster.topics.state not in admin.list_topics())
    admin.close()
    cluster.start()
    wait_for_finals(cluster, embedded(events, cluster.model))


def test_a_changed_partition_count_is_refused_while_running_and_at_the_start(cluster):
    (worker,) = cluster.start()
    admin = KafkaAdminClient(bootstrap_servers=cluster.broker)
    admin.create_partitions({cluster.topics.events: 6})
    admin.close()
    assert worker.process.wait(90) == 1
    restart = run("worker", *cluster.arguments, "--model", cluster.model, status=1)
    for message in (worker.log.read_text(), restart.stderr):
        assert "has 6 partitions, but the state was stored for 4" in message


def test_options_come_from_the_environment_too(cluster):
    cluster.start(env={"RUMORWATCH_MIN_SIZE": "2", "RUMORWATCH_LATENESS": "0s"})
    start = time.time() - HOUR
    cluster.send(keyed([post("small", start - 1), post("large", start), reply("large", "a", start)]))
    assert [score["cascade"] for score in eventually(cluster.scores, 25)] == ["large"]


@pytest.mark.parametrize(("options", "message"), [(["--partitions", 2], "already has 4"), ([], "another --port")])
def test_a_second_worker_that_cannot_start_says_why(cluster, options, message):
    (worker,) = cluster.start()
    done = run("worker", *cluster.arguments, "--model", cluster.model, "--port", worker.port, *options, status=1)
    assert message in done.stderr


def test_a_spare_worker_waits_and_then_takes_over(cluster):
    first = cluster.launch("--partitions", 1)
    eventually(lambda: first.metrics()["rumorwatch_partitions"])
    start = time.time() - 2 * HOUR
    cluster.send((0, record) for _, record in keyed([post("c", start)]))
    eventually(lambda: first.metrics()["rumorwatch_scores_total 1h"])
    second = cluster.launch()
    eventually(lambda: "no partition" in first.log.read_text() + second.log.read_text())
    spare, active = (first, second) if "no partition" in first.log.read_text() else (second, first)

    active.process.send_signal(signal.SIGTERM)
    assert active.process.wait(30) == 0
    cluster.send((0, record) for _, record in keyed([reply("c", "a", start)]))
    eventually(lambda: spare.metrics()["rumorwatch_live_events"] == 2)
