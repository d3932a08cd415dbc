"""The Semantic Graph in real workers."""

import re
import subprocess
import time
from pathlib import Path

import numpy as np

from harness import COMMAND, PARTITIONS, embedded, eventually, keyed, parse_lines, wait_for_finals
from rumorwatch import api
from rumorwatch.models.config import TrainConfig
from rumorwatch.training import train as training
from rumorwatch.training.collecting import collect
from rumorwatch.windows import DEFAULT_WINDOWS, parse_windows
from streams import HOUR, post, reply, viral


def test_pheme_through_kafka_gives_the_torch_models_scores_with_and_without_a_kill(published, cluster, tmp_path):
    config, pheme = TrainConfig(encoder="static"), published("pheme9")
    (detector,) = training.make_detectors(["semantic"], config, {})
    (examples,) = collect([api.open_source(pheme)], parse_windows(DEFAULT_WINDOWS), [detector])
    some = examples.take(np.arange(0, len(examples), 40))
    detector.fit(some.training_data(config.seed))
    training.model_of(detector, some, config).save(folder := tmp_path / "model")
    of_torch = {
        (row.cascade, window): found
        for window, evidence in zip(DEFAULT_WINDOWS, examples.evidence, strict=True)
        for row, found in zip(examples.rows, detector.predict(evidence, window), strict=True)
    }
    workers = cluster.start(2, model=folder)

    def read():
        return sum(worker.metrics()["rumorwatch_records_total"] for worker in workers)

    def replay(meanwhile):
        command = [*COMMAND, "replay", pheme, "--model", folder, *cluster.arguments, "--scores", tmp_path / "scores"]
        with subprocess.Popen(command) as process:
            meanwhile()
        assert process.returncode == 0
        scores = parse_lines((tmp_path / "scores").read_text())
        return {(score["cascade"], score["window"]): list(score["rumor_class"].values()) for score in scores}

    def kill_halfway():
        eventually(lambda: read() > 1.35 * total)
        assert read() < 2 * total
        workers[0].kill()

    whole = replay(lambda: None)
    total = read()
    assert whole.keys() == of_torch.keys()
    assert np.abs(np.array([whole[key] - of_torch[key] for key in whole])).max() < 1e-3
    assert np.std(list(whole.values()), axis=0).min() > 0.01
    assert replay(kill_halfway) == whole


def test_a_thread_of_100000_replies_causes_no_rebalance_and_needs_less_than_1_gib(cluster, default_semantic_model):
    (worker,) = cluster.start(model=default_semantic_model)
    events = list(viral(100_000, time.time() - 80 * HOUR))
    cluster.send(keyed(events))
    scores = wait_for_finals(cluster, embedded(events, default_semantic_model))
    assert (scores[-1]["size"], scores[-1]["at_post_limit"]) == (100_001, True)
    assert worker.log.read_text().count("ready: serving") == 1
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 2**20
    assert "libtorch" not in Path(f"/proc/{worker.process.pid}/maps").read_text()


def test_forwarded_text_is_read_and_a_delete_takes_it_and_its_vector_out_of_the_compacted_state(
    cluster, semantic_model
):
    def compacted():
        latest = {record.key: record.value for record in cluster.read(cluster.topics.state)}
        return b"".join(value for value in latest.values() if value)

    (worker,) = cluster.start(model=semantic_model)
    start = time.time() - 80 * HOUR
    events = [
        post("c", start, text="word1"),
        reply("c", "a", start + 1, text="hoax"),
        reply("c", "b", start, text="word2"),
    ]
    (hoax, _), (kept, _) = api.Model.load(semantic_model).spec.encoding.embed(["hoax", "word2"], [False] * 2)
    cluster.send(((owner + 1) % PARTITIONS, record) for owner, record in keyed(events))
    before = embedded(events, semantic_model)
    wait_for_finals(cluster, before)
    assert hoax in compacted()

    events.append(reply("c", "a", start + 2 * HOUR, kind="delete"))
    cluster.send(keyed(events[-1:]))
    after = embedded(events, semantic_model)
    assert [before[key] == after[key] for key in after] == [True, False, False]
    wait_for_finals(cluster, after)
    eventually(lambda: hoax not in compacted())
    assert kept in compacted()
    assert b"hoax" not in compacted()
    assert worker.total("events_total", outcome="deleted") == 1
