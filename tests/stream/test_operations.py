"""Running workers under model changes, slow topics, aborted transactions, retention and long replays."""

import asyncio
import json
import shutil
import signal
import time
from contextlib import closing

import msgspec
from aiokafka import AIOKafkaProducer
from kafka import KafkaAdminClient, TopicPartition

from harness import PARTITIONS, embedded, eventually, finals, keyed, run, wait_for_finals
from rumorwatch import api
from rumorwatch.stream import wire
from rumorwatch.stream.topics import Topics
from rumorwatch.windows import SECOND
from streams import HOUR, T0, post, recent_events, reply

STATE_BYTES = "rumorwatch_state_bytes"


def test_a_new_model_takes_over_live_cascades_on_sighup_and_an_incompatible_one_scores_only_as_a_shadow(
    cluster, unseen
):
    folder, incompatible, compatible = (cluster.folder / name for name in ("served", "incompatible", "compatible"))
    api.train(unseen, detector="wl", windows=["2h"]).save(incompatible)
    api.train(unseen, detector="wl", iterations=1).save(compatible)
    shutil.copytree(cluster.model, folder)
    (worker,) = cluster.start(1, "--log-format", "json", model=folder)
    cluster.launch("--shadow", "next", model=incompatible)
    start = time.time() - 80 * HOUR
    events = [post("c", start), reply("c", "a", start + 1), reply("c", "b", start + 2, "a")]
    cluster.send(keyed(events[:2]))
    wait_for_finals(cluster, embedded(events[:2], cluster.model))

    def offer(model):
        shutil.copytree(model, folder, dirs_exist_ok=True)
        worker.process.send_signal(signal.SIGHUP)

    offer(incompatible)
    eventually(lambda: worker.total("refused_models_total"))
    offer(compatible)
    eventually(lambda: worker.total("model_info", id=api.Model.load(compatible).id))
    cluster.send(keyed(events[2:]))
    wait_for_finals(cluster, embedded(events, compatible))
    shadow = Topics(cluster.topics.prefix, shadow="next").scores
    eventually(
        lambda: finals(json.loads(record.value) for record in cluster.read(shadow)) == embedded(events, incompatible)
    )

    worker.stop()
    lines = [json.loads(line) for line in worker.log.read_text().splitlines()]
    (refusal,) = (line["message"] for line in lines if line["level"] == "error")
    restart = run("worker", *cluster.arguments, "--model", incompatible, "--port", 0, "--log-format", "json", status=1)
    assert "other windows" in refusal
    assert "other windows" in json.loads(restart.stderr.splitlines()[-1])["message"]


def test_a_slow_topic_holds_windows_back_and_forwarded_records_are_deleted(cluster):
    replies, events = f"{cluster.topics.prefix}-replies", recent_events(60, seed=6)
    assert "no topic" in run("worker", *cluster.arguments, "--topic", replies, status=1).stderr
    with closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
        admin.create_topics({replies: {"num_partitions": 1, "replication_factor": 1}}, wait_for_metadata=True)
    # Only their events can move the clocks, until the last ones show that every window is over.
    workers = cluster.start(2, "--topic", replies, "--quiet-after", "1h")
    last = [record for _, record in keyed(reply("rootless", n, time.time()) for n in range(8))]
    cluster.send([*keyed(e for e in events if e.kind != "reply"), *((n, r) for n in range(PARTITIONS) for r in last)])
    slow = [record._replace(key=None) for _, record in keyed(e for e in events if e.kind == "reply")] + last
    for start in range(0, len(slow), step := len(slow) // 5):
        time.sleep(0.6)
        cluster.send([(0, record) for record in slow[start : start + step]], topic=replies)
    scores = wait_for_finals(cluster, embedded(events, cluster.model))
    assert {score["revision"] for score in scores} == {0}
    assert sum(worker.total("orphan_events") for worker in workers) == 8

    def forwarded_events():
        return any(msgspec.msgpack.decode(record.value).get("rows") for record in cluster.read(cluster.topics.forward))

    assert sum(worker.total("events_total", outcome="forwarded") for worker in workers)
    eventually(lambda: not forwarded_events())


def test_aborted_events_are_not_read_and_events_lost_to_retention_are_reported(cluster):
    (worker,) = cluster.start()
    start, events = time.time() - 2 * HOUR, cluster.topics.events

    async def in_transactions():
        async with AIOKafkaProducer(bootstrap_servers=cluster.broker, transactional_id=events) as producer:
            for name, end in (("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)):
                await producer.begin_transaction()
                await producer.send_and_wait(events, msgspec.json.encode(post(name, start)), partition=0)
                await end()

    asyncio.run(in_transactions())
    assert [score["cascade"] for score in eventually(cluster.scores)] == ["committed"]
    assert (worker.get("/healthz"), worker.get("/readyz")) == ((200, "ok\n"), (200, "ok\n"))
    assert worker.get("/ready")[0] == 404
    worker.stop()

    cluster.send((0, record) for _, record in keyed(post(number, start) for number in range(3)))
    with closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
        admin.delete_records({TopicPartition(events, 0): 6})
    worker = cluster.launch()
    assert eventually(lambda: worker.get("/readyz")[0]) == 503
    eventually(lambda: worker.total("records_total") == 1)
    assert worker.total("skipped_records_total") == 2
    assert "Kafka deleted 2 records" in worker.log.read_text()

    cluster.configure(cluster.topics.state, {"cleanup.policy": "delete"})
    assert "cleanup.policy=compact" in run("worker", *cluster.arguments, "--model", cluster.model, status=1).stderr


def test_memory_and_the_changelog_stay_flat_over_a_replay_of_30_days(cluster):
    (worker,) = cluster.start()
    headers, seen = [(wire.RUN_HEADER, b"month")], []
    for day in range(30):
        start = T0 + day * 24 * HOUR
        cascades = [f"{day}-{number}" for number in range(200)]
        events = [post(name, start) for name in cascades]
        events += [reply(name, node, start + node) for name in [*cascades, f"{day}-orphan"] for node in range(100)]
        end = msgspec.json.encode(wire.ReplayWatermark((start + 24 * HOUR - 1) * SECOND))
        watermarks = [(n, wire.Record(None, end, [*headers, (wire.WATERMARK_HEADER, b"")])) for n in range(PARTITIONS)]
        cluster.send([*((owner, record._replace(headers=headers)) for owner, record in keyed(events)), *watermarks])
        eventually(lambda day=day: worker.total("scores_total", window="1h") == 200 * (day + 1))
        seen.append(worker.metrics())

    def peak(name, days):
        return max(metrics[name] for metrics in seen[days])

    early, late = slice(7, 15), slice(20, 30)
    assert 0 < peak("rumorwatch_live_events", late) < 1.3 * peak("rumorwatch_live_events", early)
    # Keeping these days' events would take more than 30 MiB. RocksDB's write buffers have yet to fill up.
    resident, stored = (peak(name, late) - peak(name, early) for name in ("process_resident_memory_bytes", STATE_BYTES))
    assert resident - stored < 12 * 2**20
    compacted = {record.key: record.value for record in cluster.read(cluster.topics.state)}
    assert sum(len(value or b"") for value in compacted.values()) < 50 * peak("rumorwatch_live_events", early)
