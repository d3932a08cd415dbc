import time
from contextlib import closing

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource

from consoles import Console, score
from harness import PARTITIONS, eventually, keyed
from rumorwatch.api import follow_scores
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import score_records
from streams import HOUR, post

WEEK_MS = str(168 * HOUR * 1000)


def settings(broker, topic, *names):
    with closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        found = admin.describe_configs([ConfigResource("topic", topic)], config_filter="modified")["topic"][topic]
    return tuple(found[name]["value"] if name in found else None for name in names)


def test_every_output_is_bounded_and_verdicts_are_kept(cluster, caplog):
    topics = Topics(cluster.topics.prefix, shadow="next")
    for _ in range(2):
        with connect(cluster.broker, topics) as admin:
            admin.create_topics(1)
    expected = {
        topics.scores: ("compact,delete", WEEK_MS, "86400000"),
        topics.alerts: ("compact,delete", WEEK_MS, "86400000"),
        topics.rejected: ("delete", WEEK_MS, "86400000"),
        topics.forward: ("delete", WEEK_MS, "3600000"),
        topics.receipts: ("delete", "10800000", "3600000"),
        topics.labels: ("compact", None, None),
    }
    names = "cleanup.policy", "retention.ms", "segment.ms"
    assert {topic: settings(cluster.broker, topic, *names) for topic in expected} == expected
    assert not [record for record in caplog.records if record.name == "rumorwatch"]


def test_unbounded_scores_and_expiring_verdicts_are_reported_and_left_as_they_are(cluster, caplog):
    topics = cluster.topics
    policies = {topics.scores: "compact", topics.labels: "delete"}
    with closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
        shape = {"num_partitions": PARTITIONS, "replication_factor": 1}
        admin.create_topics({name: shape | {"configs": {"cleanup.policy": one}} for name, one in policies.items()})
        admin.wait_for_topics(list(policies))
    cluster.create_topics()
    assert [record.getMessage() for record in caplog.records if record.name == "rumorwatch"] == [
        f"Kafka will delete the verdicts in {topics.labels} unless you give it cleanup.policy=compact",
        f"{topics.scores} keeps its scores for ever; to keep them for a week, give it "
        "cleanup.policy=compact,delete retention.ms=604800000 segment.ms=86400000",
    ]
    for topic, policy in policies.items():
        assert settings(cluster.broker, topic, "cleanup.policy", "retention.ms") == (policy, None)


def test_readers_go_on_when_the_scores_at_their_place_have_been_deleted(cluster, tmp_path):
    cluster.create_topics()
    topics, now = cluster.topics, time.time()

    def write(*names):
        scores = [score(name) for name in names]
        cluster.send([(0, record) for record in score_records(scores)], topic=topics.scores)

    def delete_before(offset):
        with closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
            admin.delete_records({TopicPartition(topics.scores, 0): offset})

    def scored(console):
        return {row["cascade"] for row in console.get("queue", state="all")["rows"] if row["risk"] is not None}

    cluster.send(keyed(post(name, now) for name in "abc"))
    write("a")
    with Console(tmp_path, *cluster.arguments) as console:
        eventually(lambda: scored(console) == {"a"})
    readers = [follow_scores(cluster.broker, topics.prefix, from_start=one, idle_timeout_s=0) for one in (True, False)]
    write("b", "c")
    delete_before(2)
    assert [[one.cascade for one in reader] for reader in readers] == [["c"], ["c"]]
    with Console(tmp_path, *cluster.arguments) as console:
        eventually(lambda: scored(console) == {"a", "c"})
    delete_before(3)
    assert [list(reader) for reader in readers] == [[], []]
