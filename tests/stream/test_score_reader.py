import asyncio
import threading
from datetime import UTC, datetime

import pytest
from aiokafka import AIOKafkaProducer

from rumorwatch.api import follow_scores
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Score
from rumorwatch.stream.wire import Record, score_records


def score(cascade, run=None):
    return Score(cascade, "1h", 0, datetime(2026, 1, 7, tzinfo=UTC), 1, 0.5, {"true": 0.5, "false": 0.5}, "m", run)


def write(cluster, partition, *scores):
    cluster.send([(partition, record) for record in score_records(scores)], topic=cluster.topics.scores)


def test_only_committed_live_scores_are_read_by_either_kind_of_loop(cluster, caplog):
    cluster.create_topics()
    topic = cluster.topics.scores
    write(cluster, 0, score("replayed", run="r1"))
    cluster.send([(0, Record(b"k", None)), (0, Record(b"k", b"not a score"))], topic=topic)

    async def notebook():
        async with AIOKafkaProducer(bootstrap_servers=cluster.broker, transactional_id=topic) as producer:
            for name in ("aborted", "committed", "aborted"):
                await producer.begin_transaction()
                ((key, value, _),) = score_records([score(name)])
                await producer.send_and_wait(topic, value, key, partition=0)
                await (producer.abort_transaction if name == "aborted" else producer.commit_transaction)()
        reader = follow_scores(cluster.broker, cluster.topics.prefix, idle_timeout_s=0)
        assert list(reader) == [score("committed")]
        assert reader.rejections.count == 1
        assert [found async for found in reader] == [score("committed")]

    asyncio.run(notebook())
    assert f"{topic}, partition 0, offset 2: JSON is malformed" in caplog.text


def test_a_reader_can_start_at_the_present_waits_for_more_and_closes_when_the_loop_is_left(cluster, caplog):
    cluster.create_topics()
    write(cluster, 1, score("before"))
    reader, seen = follow_scores(cluster.broker, cluster.topics.prefix, from_start=False), []
    write(cluster, 1, score("after the call"))
    for found in reader:
        seen.append(found.cascade)
        if len(seen) == 2:
            break
        write(cluster, 3, score("during the loop"))
    assert seen == ["after the call", "during the loop"]
    assert "rumorwatch-kafka" not in [thread.name for thread in threading.enumerate()]
    assert "Unclosed" not in caplog.text


def test_a_missing_topic_or_a_negative_timeout_is_an_error_at_once(cluster):
    with pytest.raises(RumorwatchError, match=f"there is no topic {cluster.topics.scores}"):
        follow_scores(cluster.broker, cluster.topics.prefix)
    with pytest.raises(RumorwatchError, match="idle_timeout_s"):
        follow_scores(cluster.broker, idle_timeout_s=-1)
