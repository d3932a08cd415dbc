"""The benchmark's broker, and what can be seen of an engine's work from outside it."""

import secrets
from contextlib import closing, contextmanager

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from harness import PARTITIONS
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.topics import Topics


class Broker:
    def __init__(self, address, folder):
        self.address, self._folder = address, folder

    def create(self, topics=None):
        topics = topics or Topics(f"bench-{secrets.token_hex(4)}")
        with connect(self.address, topics) as admin:
            admin.create_topics(PARTITIONS)
        return topics

    def written(self, pattern):
        """Bytes in the logs of these topics, with all of Kafka's framing. No run lasts until they are compacted."""
        return sum(file.stat().st_size for file in self._folder.glob(f"data/{pattern}-[0-9]/*.log"))

    def client(self, group="onlooker", **settings):
        """A consumer for looking at a group and its topics. It never joins the group, and never commits."""
        fixed = {"bootstrap.servers": self.address, "group.id": group, "enable.auto.commit": False}
        return closing(Consumer(fixed | settings))

    @contextmanager
    def reader(self, topic, **settings):
        with self.client(**{"fetch.queue.backoff.ms": 1, "fetch.wait.max.ms": 50} | settings) as consumer:
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
            yield consumer

    def latest(self, topic):
        """Each key's last committed value."""
        values, ended = {}, set()
        with self.reader(topic, **{"enable.partition.eof": True}) as consumer:
            while len(ended) < PARTITIONS:
                for message in consumer.consume(10_000, 0.05):
                    if not (error := message.error()):
                        values[message.key()] = message.value()
                    elif error.code() == KafkaError._PARTITION_EOF:
                        ended.add(message.partition())
                    else:
                        raise KafkaException(error)
        return values


def partitions_of(topic):
    return [TopicPartition(topic, number) for number in range(PARTITIONS)]


def end_of(client, topic):
    return sum(client.get_watermark_offsets(partition, 30)[1] for partition in partitions_of(topic))


def committed(client, topic):
    return sum(max(0, partition.offset) for partition in client.committed(partitions_of(topic), 30))
