import json
import random
import time

import msgspec
import pytest
from kafka import KafkaAdminClient

from harness import PARTITIONS, embedded, eventually, finals, keyed, run, wait_for_finals
from rumorwatch.stream.wire import Record
from streams import HOUR, post, recent_events, reply


def test_an_idle_stream_closes_its_due_windows_and_a_late_event_revises_them(cluster):
    (worker,) = cluster.start()
    start = time.time() - 2 * HOUR
    events = [post("c", start), reply("c", "a", start + 5, text="a secret"), post("young", time.time())]
    cluster.send(keyed(events))
    (score,) = eventually(cluster.scores)
    assert (score["cascade"], score["window"], score["revision"], score["size"]) == ("c", "1h", 0, 2)

    cluster.send(keyed([events[1], reply("c", "b", start + 9, "a")]))
    eventually(lambda: len(cluster.scores()) == 2)
    record = cluster.read(cluster.topics.scores)[1]
    assert json.loads(record.key) == [None, "c", "1h"]
    assert (json.loads(record.value)["revision"], json.loads(record.value)["size"]) == (1, 3)

    expected = {
        "rumorwatch_records_total": 5,
        "rumorwatch_events_total post applied": 2,
        "rumorwatch_events_total reply applied": 2,
        "rumorwatch_events_total reply repeated": 1,
        "rumorwatch_revisions_total 1h": 1,
        "rumorwatch_score_delay_seconds_count 1h": 1,
        "rumorwatch_score_delay_seconds_bucket 1800.0 1h": 0,
        "rumorwatch_score_risk_count live 1h": 2,
        "rumorwatch_live_cascades": 2,
        "rumorwatch_live_events": 4,
        f"rumorwatch_model_info {score['model']}": 1,
    }
    eventually(lambda: expected.items() <= worker.metrics().items(), 10)
    assert worker.total(
        "scores_total", window="1h", **{"class": max(score["rumor_class"], key=score["rumor_class"].get)}
    )
    eventually(lambda: worker.total("watermark_delay_seconds") < 30, 20)  # once its input is idle again
    assert worker.total("state_bytes") > 0
    entry = json.loads(run("state", "c", *cluster.arguments).stdout)
    assert (entry["cascade"], entry["state"], entry["windows"]["1h"]) == ("c", "live", {"closed": True, "scores": 2})
    root, first, second = entry["tree"]["earliest"]
    assert (root["parent"], first["parent"], second["parent"]) == (None, root["id"], first["id"])
    assert sum(entry["wl"]["commonest"].values()) == 3 * 3
    assert [one["text"] for one in entry["thread"]["earliest"]] == ["a secret"]
    assert "holds nothing" in run("state", "unknown", *cluster.arguments, status=1).stderr
    assert "ERROR" not in worker.log.read_text()


def test_every_compression_is_read_and_unusable_records_go_to_the_rejected_topic(cluster):
    cluster.start()
    start = time.time() - 80 * HOUR
    huge = msgspec.json.encode(post("huge", start, text="x" * 20_000_000))
    cluster.send([(0, Record(None, huge))], compression="zstd")
    events = [post(codec, start) for codec in ("gzip", "snappy", "lz4", "zstd")]
    for event in events:
        cluster.send(keyed([event, reply(event.cascade, "a", start)]), compression=event.cascade)
    bad = {
        b'{"cascade": "c"': "cut short",
        b"\xff\xfe": "UTF-8",
        b"": "empty",
        b'{"cascade": "\\ud800", "id": "a", "kind": "reply", "time": 1}': "surrogate",
        b'{"cascade": "c", "id": "c", "kind": "post", "time": "9999-12-31T23:59:59Z"}': "ahead",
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
    assert len(rejected) == len(bad) + 2
    for record in rejected:
        assert (record["topic"], record["partition"]) == (cluster.topics.events, 0)
        assert (bad | {indented: "header", huge: "1 MiB"})[originals[record["offset"]].value] in record["reason"]


def test_records_on_the_wrong_partition_split_no_cascade_and_close_no_window_early(cluster):
    events, rng = recent_events(200, seed=3), random.Random(0)
    workers = cluster.start(2, "--quiet-after", "8s")
    cluster.send((rng.randrange(PARTITIONS), record._replace(key=None)) for _, record in keyed(events))
    scores = wait_for_finals(cluster, embedded(events, cluster.model))
    expected = finals(scores)
    assert all(score["size"] == expected[score["cascade"], score["window"]]["size"] for score in scores)
    assert sum(worker.total("events_total", outcome="forwarded") for worker in workers) > len(events) / 3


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
    eventually(lambda: first.total("scores_total"))
    second = cluster.launch()
    eventually(lambda: "no partition" in first.log.read_text() + second.log.read_text())
    spare, active = (first, second) if "no partition" in first.log.read_text() else (second, first)

    eventually(lambda: spare.get("/readyz")[0] == 200)
    active.stop()
    cluster.send((0, record) for _, record in keyed([reply("c", "a", start)]))
    eventually(lambda: spare.metrics()["rumorwatch_live_events"] == 2)
