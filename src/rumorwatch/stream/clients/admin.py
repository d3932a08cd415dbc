"""The admin requests that create, inspect and trim a prefix's topics.

They use kafka-python. The admin client of aiokafka cannot delete a group or wait for a new topic, and it
leaves most error codes for its caller to find in the raw responses.
"""

import logging
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import aiokafka.errors
from aiokafka.conn import create_conn
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    GroupIdNotFoundError,
    KafkaError,
    NotCoordinatorError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    for_code,
)

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.clients.background import run_blocking
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.topics import COMPACTED_WITHIN_MS, RESULT_SETTINGS, Topics, partition_count_changed

log = logging.getLogger("rumorwatch")

DEFAULT_PARTITIONS = 4
CONNECT_TIMEOUT_MS = 4000


class Admin:
    """Admin requests about the topics and the group of one prefix. `connect` makes one."""

    def __init__(self, client: KafkaAdminClient, topics: Topics) -> None:
        self._client, self._topics = client, topics

    def partition_counts(self) -> dict[str, int]:
        """The number of partitions of each of the prefix's topics that exists."""
        # Asking for a topic by name would make some brokers create it, with their own settings.
        existing = [
            name for name in self._client.list_topics() if name in {*self._topics.configs, *self._topics.others}
        ]
        described = self._client.describe_topics(existing) if existing else []
        return {topic["name"]: len(topic["partitions"]) for topic in described if topic["partitions"]}

    def create_topics(self, partitions: int | None, replicas: int | None = None) -> dict[str, int]:
        """Creates what is missing, and returns each topic's number of partitions."""
        topics, counts = self._topics, self.partition_counts()
        if absent := [name for name in topics.others if name not in counts]:
            raise RumorwatchError(f"there is no topic {absent[0]}, or this user may not see it")
        if topics.state in counts:
            self._check_state_topic()
        if topics.labels in counts:
            self._check_labels_topic()
        if topics.scores in counts:
            self._check_scores_topic()
        wanted = counts.get(topics.events, partitions or DEFAULT_PARTITIONS)
        if missing := [name for name in topics.configs if name not in counts]:
            replicas = replicas or self._suitable_replicas()
            # Without this setting, a write that only one broker has would be acknowledged.
            safe = {"min.insync.replicas": "2"} if replicas >= 3 else {}
            settings = {"num_partitions": wanted, "replication_factor": replicas}
            request = {name: settings | {"configs": topics.configs[name] | safe} for name in missing}
            for result in self._client.create_topics(request, raise_errors=False)["topics"]:
                if result["error_code"] not in (0, TopicAlreadyExistsError.errno):
                    cause = result["error_message"] or for_code(result["error_code"]).__name__
                    raise RumorwatchError(f"could not create the topic {result['name']}: {cause}")
            self._client.wait_for_topics(missing)
            counts = self.partition_counts()

        found = counts[topics.events]
        for internal in (topics.state, topics.forward):
            if counts[internal] != found:
                raise partition_count_changed(counts[internal], found)
        if partitions not in (None, found):
            raise RumorwatchError(
                f"{topics.events} already has {found} partitions, not {partitions}. That number cannot "
                "change without splitting cascades; leave out --partitions, or use a new --prefix"
            )
        return counts

    def _suitable_replicas(self) -> int:
        """Three replicas, or one for each broker of a smaller cluster, but never fewer than the cluster's default."""
        brokers = self._client.describe_cluster()["brokers"]
        default = self._settings("broker", str(brokers[0]["broker_id"])).get("default.replication.factor", "1")
        return max(min(3, len(brokers)), int(default))

    def _check_state_topic(self) -> None:
        name = self._topics.state
        settings = self._settings("topic", name)
        if settings.get("cleanup.policy", "compact") != "compact":
            raise RumorwatchError(f"{name} must have cleanup.policy=compact, or Kafka would delete live cascades")
        if int(settings.get("max.compaction.lag.ms", 0)) > COMPACTED_WITHIN_MS:
            log.warning("%s may keep deleted posts until it has max.compaction.lag.ms=%d", name, COMPACTED_WITHIN_MS)

    def _check_labels_topic(self) -> None:
        """Only warns, since a worker does not use the labels."""
        name = self._topics.labels
        settings = self._settings("topic", name)
        has_limit = any(int(settings.get(limit, -1)) >= 0 for limit in ("retention.ms", "retention.bytes"))
        if has_limit and "delete" in settings["cleanup.policy"]:
            log.warning("Kafka will delete the verdicts in %s unless you give it cleanup.policy=compact", name)

    def _check_scores_topic(self) -> None:
        """The scores that are there belong to the user, so the topic's settings are never changed."""
        name = self._topics.scores
        if self._settings("topic", name).get("cleanup.policy") == "compact":
            wanted = " ".join(f"{setting}={value}" for setting, value in RESULT_SETTINGS.items())
            log.warning("%s keeps its scores for ever; to keep them for a week, give it %s", name, wanted)

    def _settings(self, kind: str, name: str) -> dict[str, str]:
        """The settings of a topic or a broker. They are empty if this user may not see them."""
        described = self._client.describe_configs([ConfigResource(kind, name)], config_filter="all")
        return {key: setting["value"] for key, setting in described[kind][name].items()}

    def purge_forwarded(self) -> bool:
        """Deletes the forwarded records whose offsets are committed. Returns False if this user may not."""
        committed = self._client.list_group_offsets(self._topics.group)[self._topics.group]
        try:
            if done := {tp: at.offset for tp, at in committed.items() if tp.topic == self._topics.forward}:
                self._client.delete_records(done)
        except TopicAuthorizationFailedError, PolicyViolationError:
            return False
        return True

    def wait_for_workers(self, seconds: float, is_hopeless: Callable[[], bool] = lambda: False) -> bool:
        """Waits for a worker to join the group, and returns whether one did. It gives up early if `is_hopeless`."""
        deadline = time.monotonic() + seconds
        while not self.has_workers():
            if is_hopeless() or time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True

    def has_workers(self) -> bool:
        try:
            return bool(self._client.describe_groups([self._topics.group])[self._topics.group]["members"])
        except _NO_GROUP:
            return False

    def delete_everything(self) -> None:
        """Deletes the prefix's own topics and its group. The user's further topics stay."""
        self._client.delete_topics(list(self.partition_counts().keys() - self._topics.others), raise_errors=False)
        try:
            self._client.delete_groups([self._topics.group])
        except _NO_GROUP:
            return


_NO_GROUP = (CoordinatorLoadInProgressError, CoordinatorNotAvailableError, GroupIdNotFoundError, NotCoordinatorError)


async def _why_unreachable(broker: Broker) -> str:
    """Finds out why connecting failed by trying the first address again. kafka-python says only that it gave up."""
    settings = dict(broker.settings)
    host, _, port = settings.pop("bootstrap_servers")[0].rpartition(":")
    try:
        connection = await create_conn(host.strip("[]"), int(port), request_timeout_ms=2000, **settings)
        connection.close()
    except ssl.SSLError as error:
        return f"TLS to {broker} failed: {error}"
    except aiokafka.errors.BrokerResponseError as error:
        return f"Kafka at {broker} refused the user: {error}"
    except (OSError, aiokafka.errors.KafkaError) as error:
        if isinstance(error, ConnectionRefusedError | socket.gaierror):
            return f"no Kafka broker answers at {broker}"
    return f"no Kafka broker answers at {broker}; check whether that port needs TLS, a client certificate or SASL"


@contextmanager
def connect(broker: Broker | str, topics: Topics) -> Iterator[Admin]:
    """Connects an admin client. Kafka's errors, here or inside the block, become ones that name the broker."""
    broker = Broker.of(broker)
    try:
        client = KafkaAdminClient(**broker.settings, client_id="rumorwatch", bootstrap_timeout_ms=CONNECT_TIMEOUT_MS)
    except KafkaError:
        raise RumorwatchError(run_blocking(_why_unreachable(broker))) from None
    with closing(client):
        try:
            yield Admin(client, topics)
        except KafkaError as error:
            raise RumorwatchError(f"Kafka at {broker}: {error}") from None
