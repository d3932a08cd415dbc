"""Live traffic under default settings, with stray workers, history, backfills and long stops."""

import json
import time
from contextlib import closing

import msgspec
from kafka import KafkaAdminClient, TopicPartition

from harness import PARTITIONS, embedded, eventually, finals, keyed, run, wait_for_finals, wait_until_shared
from rumorwatch import api
from streams import HOUR, post, recent_events, reply


def test_a_stray_worker_with_another_model_destroys_nothing_and_stops_nobody(cluster, unseen):
    wl, cluster.model = cluster.model, None
    api.train(unseen, detector="wl", windows=["2h"]).save(other_windows := cluster.folder / "other")
    (healthy,) = cluster.start()
    misfit = run("worker", *cluster.arguments, "--model", other_windows, "--port", 0, status=1)
    assert "other windows" in misfit.stderr

    start, names = time.time() - 80 * HOUR, [f"c{number}" for number in range(12)]
    events = [post(name, start, text=f"Bridge {name} is closed", author="ann") for name in names]
    cluster.send(keyed(events))
    wait_for_finals(cluster, embedded(events, None))
    (stray,) = cluster.start(model=wl)
    more = [reply(name, "a", start + 1, text="That is a hoax", author="bob") for name in names]
    cluster.send(((owner + 1) % PARTITIONS, record) for owner, record in keyed(more))
    eventually(lambda: {score["size"] for score in finals(cluster.scores()).values()} == {2})
    assert stray.total("scores_total") > 0
    eventually(lambda: healthy.metrics().keys() & {f"rumorwatch_standby_lag_records {n}" for n in range(PARTITIONS)})
    rebuilt = healthy.log.read_text().count("rebuilt")
    stray.stop()
    wait_until_shared([healthy])
    last = [reply(name, "b", start + 2, text="Is there a source?") for name in names]
    cluster.send(keyed(last))
    wait_for_finals(cluster, embedded(events + more + last, None))
    assert healthy.log.read_text().count("rebuilt") == rebuilt, "its standbys had the state"


def test_twenty_days_of_history_get_the_scores_and_alerts_of_the_file(cluster):
    events = recent_events(40, seed=4)
    ages = {cascade: number * 10 * HOUR for number, cascade in enumerate({e.cascade: None for e in events})}
    events = sorted((msgspec.structs.replace(e, time=e.time - ages[e.cascade]) for e in events), key=lambda e: e.time)
    threshold = sorted(score.risk for score in api.score(events, cluster.model))[60]
    (worker,) = cluster.start(1, "--alert-risk", threshold, "--quiet-after", "1s")
    cluster.send(keyed(post(f"live{number}", time.time()) for number in range(40)))
    eventually(lambda: worker.total("watermark_delay_seconds") < 5)
    # Each part is scored before the next comes, so the first scores are of partial windows.
    for part in ([e for e in events if e.kind == "post"], events[: len(events) // 2], events[len(events) // 2 :]):
        scored = worker.total("scores_total")
        cluster.send(keyed(part))
        eventually(lambda scored=scored: worker.total("scores_total") > scored)
    wait_for_finals(cluster, embedded(events, cluster.model))

    latest = {record.key: record.value for record in cluster.read(cluster.topics.alerts)}
    standing = sorted(value for value in latest.values() if value)
    assert standing == sorted(map(msgspec.json.encode, api.alerts(events, cluster.model, risk=threshold)))
    assert worker.total("withdrawn_alerts_total") >= len(latest) - len(standing) > 0
    assert cluster.read(cluster.topics.rejected) == []


def test_records_lost_in_a_stop_that_outlasts_the_groups_offsets_are_reported(cluster):
    (worker,) = cluster.start()
    start = time.time() - 2 * HOUR
    cluster.send((0, record) for _, record in keyed(post(f"read{number}", start) for number in range(7)))
    eventually(lambda: worker.total("records_total") == 7)
    worker.stop()

    cluster.send((0, record) for _, record in keyed(post(number, start) for number in range(401)))
    with closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
        admin.delete_records({TopicPartition(cluster.topics.events, 0): 407})
        admin.delete_groups([cluster.topics.group])
        assert not admin.list_group_offsets(cluster.topics.group)[cluster.topics.group]
    worker = cluster.launch()
    eventually(lambda: worker.total("records_total") == 1)
    assert worker.total("skipped_records_total") == 400
    assert "Kafka deleted 400 records" in worker.log.read_text()
    assert "rebuilt" not in worker.log.read_text()
    assert json.loads(run("state", "read0", *cluster.arguments).stdout)["state"] == "live"
