"""How a worker reads its input: beside other consumers, after a loss, with repeats, and while it is too busy."""

import asyncio
import json
import sys
import time
from contextlib import closing

import aiokafka
import faust
from faust.types import TP
from kafka import KafkaAdminClient, TopicPartition

import harness
from harness import eventually, keyed
from rumorwatch.stream.app.faust_thread import FetchingTransport
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.wire import Record
from streams import HOUR, post

# This worker is full and behind while the file `full` exists. It fails if two checkpoints overlap.
BUSY_WORKER = """
import asyncio, pathlib, sys
from rumorwatch.cli.main import main
from rumorwatch.stream.app import health
from rumorwatch.stream.app.processor import Processor

full, write, running = pathlib.Path(sys.argv.pop(1)), Processor.checkpoint, []

async def checkpoint(self):
    assert not running, "two checkpoints overlap"
    running.append(self)
    await asyncio.sleep(0.02)
    offsets = await write(self)
    running.clear()
    return offsets

health.SILENT_AFTER_S = 2
Processor.checkpoint = checkpoint
Processor.has_room = property(lambda _: not full.exists())
Processor.is_behind = property(lambda _: full.exists())
main()
"""


def delete_before(cluster, partition, offset):
    with closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
        admin.delete_records({TopicPartition(cluster.topics.events, partition): offset})


def test_inputs_resume_where_they_were_left_and_a_stock_consumer_works_beside_them(cluster):
    cluster.create_topics()
    cluster.send((partition, Record(None, b"%d" % offset)) for partition in range(4) for offset in range(6))
    committed, remembered, lost, unknown = inputs = [TP(cluster.topics.events, number) for number in range(4)]
    for partition in (lost, unknown):
        delete_before(cluster, partition.partition, 3)

    async def read():
        group = {"group_id": cluster.topics.group, "enable_auto_commit": False}
        async with aiokafka.AIOKafkaConsumer(bootstrap_servers=cluster.broker, **group) as stock:
            stock.assign([aiokafka.TopicPartition(*committed)])
            await stock.commit({aiokafka.TopicPartition(*committed): 5})
        app = faust.App(cluster.topics.group, broker="kafka://", loop=asyncio.get_running_loop())
        app.broker, app.transport = Broker(cluster.broker), FetchingTransport(app.conf.broker_consumer, app)
        thread, found = app.consumer._thread, {tp: (0, []) for tp in inputs}
        async with thread, asyncio.timeout(60):
            resumed = await thread.resume(set(inputs), {committed: 1, remembered: 4, lost: 1})
            assert resumed == {committed: 5, remembered: 4, lost: 1, unknown: 3}
            while not all(values for _, values in found.values()):
                for fetch in await thread.fetch(set(inputs), 0.1):
                    deleted, values = found[fetch.topic, fetch.partition]
                    found[fetch.topic, fetch.partition] = deleted + fetch.deleted, values + fetch.column("value")
            return found, await asyncio.to_thread(cluster.read, cluster.topics.events)

    found, records = asyncio.run(read())
    rest = [b"3", b"4", b"5"]
    assert found == {committed: (0, rest[2:]), remembered: (0, rest[1:]), lost: (2, rest), unknown: (0, rest)}
    assert sorted(record.value for record in records if record.partition == 3) == rest


def test_a_full_worker_stays_ready_and_reports_what_it_lost_and_repeats_hold_no_window_back(cluster, monkeypatch):
    full = cluster.folder / "full"
    monkeypatch.setattr(harness, "COMMAND", [sys.executable, "-c", BUSY_WORKER, str(full)])
    (worker,) = cluster.start(1, "--quiet-after", "2s")
    full.touch()
    time.sleep(3)  # the last request ends, and the broker has been silent for longer than /readyz allows
    eventually(lambda: worker.get("/readyz") == (200, "ok\n"))
    start = time.time() - 2 * HOUR
    cluster.send((0, record) for _, record in keyed(post(number, start) for number in range(3)))
    delete_before(cluster, 0, 2)
    full.unlink()

    repeat = list(keyed([post("repeated", start + 1)]))
    eventually(lambda: cluster.send(repeat) or worker.total("scores_total") >= 2)
    eventually(lambda: cluster.send(repeat) or worker.total("watermark_delay_seconds") < 60)
    assert {json.loads(record.key)[1] for record in cluster.read(cluster.topics.scores)} == {"2", "repeated"}
    assert worker.total("skipped_records_total") == 2
    assert f"Kafka deleted 2 records of {cluster.topics.events}, partition 0," in worker.log.read_text()
    full.touch()
    worker.stop()
