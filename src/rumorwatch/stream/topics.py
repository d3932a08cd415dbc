"""The topics of one prefix, and the admin requests that create and inspect them."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from kafka import KafkaAdminClient
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    GroupIdNotFoundError,
    KafkaError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
    for_code,
)

from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.run import partition_count_changed

DEFAULT_PARTITIONS = 4
CONNECT_TIMEOUT_MS = 4000
_HOUR_MS = 3_600_000


class Topics:
    def __init__(self, prefix: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", prefix):
            raise RumorwatchError(f"the prefix {prefix!r} must be 1 to 200 letters, digits, '.', '_' or '-'")
        self.prefix = self.group = prefix
        self.events, self.scores = f"{prefix}.events", f"{prefix}.scores"
        self.alerts = f"{prefix}.alerts"
        self.rejected, self.receipts = f"{prefix}.rejected", f"{prefix}.receipts"
        self.forward, self.state = f"{prefix}.forward", f"{prefix}.state"
        self.configs: dict[str, dict[str, str]] = {
            self.events: {},
            self.scores: {"cleanup.policy": "compact"},
            self.alerts: {},
            f"{prefix}.labels": {"cleanup.policy": "compact"},
            self.rejected: {},
            self.receipts: {"retention.ms": str(24 * _HOUR_MS)},
            self.forward: {},
            # Kafka never compacts the open segment, and by default keeps one open for a week.
            self.state: {"cleanup.policy": "compact", "segment.ms": str(_HOUR_MS)},
        }


class Admin:
    def __init__(self, client: KafkaAdminClient, topics: Topics) -> None:
        self._client, self._topics = client, topics

    def partition_counts(self) -> dict[str, int]:
        """Of those topics that exist."""
        # Asking for a topic by name would make some brokers create it, with their own settings.
        existing = [name for name in self._client.list_topics() if name in self._topics.configs]
        described = self._client.describe_topics(existing) if existing else []
        return {topic["name"]: len(topic["partitions"]) for topic in described if topic["partitions"]}

    def create_topics(self, partitions: int | None) -> dict[str, int]:
        """Creates what is missing, and returns each topic's number of partitions."""
        topics, counts = self._topics, self.partition_counts()
        wanted = counts.get(topics.events, partitions or DEFAULT_PARTITIONS)
        if missing := [name for name in topics.configs if name not in counts]:
            replicas = min(3, len(self._client.describe_cluster()["brokers"]))
            settings = {"num_partitions": wanted, "replication_factor": replicas}
            request = {name: settings | {"configs": topics.configs[name]} for name in missing}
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

    def wait_for_workers(self, seconds: float, is_hopeless: Callable[[], bool] = lambda: False) -> bool:
        """Whether a worker has joined the group in time."""
        deadline = time.monotonic() + seconds
        while not self._has_workers():
            if is_hopeless() or time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.describe_groups([self._topics.group])[self._topics.group]["members"])
        except _NO_GROUP:
            return False

    def delete_everything(self) -> None:
        self._client.delete_topics(list(self.partition_counts()), raise_errors=False)
        try:
            self._client.delete_groups([self._topics.group])
        except _NO_GROUP:
            return


_NO_GROUP = (CoordinatorLoadInProgressError, CoordinatorNotAvailableError, GroupIdNotFoundError, NotCoordinatorError)


@contextmanager
def connect(broker: str, topics: Topics) -> Iterator[Admin]:
    for address in broker.split(","):
        host, _, port = address.rpartition(":")
        if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
            raise RumorwatchError(f"the broker {address!r} must be given as HOST:PORT")
    try:
        client = KafkaAdminClient(bootstrap_servers=broker.split(","), bootstrap_timeout_ms=CONNECT_TIMEOUT_MS)
    except KafkaError:
        raise RumorwatchError(f"no Kafka broker answers at {broker}") from None
    with closing(client):
        try:
            yield Admin(client, topics)
        except KafkaError as error:
            raise RumorwatchError(f"Kafka at {broker}: {error}") from None
