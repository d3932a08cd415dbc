"""Finds the workers for a replay through Kafka: either those already running, or a private one that it starts."""

import logging
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rumorwatch.engine.config import EngineConfig
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Score
from rumorwatch.models.model import Model
from rumorwatch.replay.private_worker import private_worker
from rumorwatch.replay.through_kafka import KafkaReplay
from rumorwatch.sources.history import EventLines
from rumorwatch.stream.clients.admin import Admin, connect
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.topics import Topics

log = logging.getLogger("rumorwatch")

WORKERS_MAY_START_S = 12


@dataclass(frozen=True)
class Cluster:
    """The broker and topics of a replay. If `private`, the topics and their worker exist for this replay alone."""

    broker: Broker
    topics: Topics
    admin: Admin
    private: bool

    def replay(
        self,
        events: Iterable[EventLines],
        names: dict[int, str],
        model: Model,
        config: EngineConfig,
        speed: float | None,
        timeout_s: float,
    ) -> list[Score]:
        """Sends the events through the workers, and returns their scores. `names` are the cascades' ids by key."""
        with ExitStack() as stack:
            if self.private:
                log.info("starting a worker on the private prefix %s", self.topics.prefix)
                stack.callback(self.admin.delete_everything)
                stack.enter_context(private_worker(self.admin, self.broker, self.topics, model, config))
            counts = self.admin.partition_counts()
            return KafkaReplay(self.broker, self.topics, counts, model.id, timeout_s).run(events, names, speed)


@contextmanager
def open_cluster(broker: Broker, prefix: str, private: bool) -> Iterator[Cluster]:
    """Connects to the broker. It fails now, before any long work, if the broker or the workers are missing."""
    topics = Topics(f"{prefix}-replay-{secrets.token_hex(4)}" if private else prefix)
    with connect(broker, topics) as admin:
        if not private and not admin.wait_for_workers(WORKERS_MAY_START_S):
            raise RumorwatchError(
                f"no worker reads {topics.events} at {broker}; start one with `rumorwatch worker`, "
                "or leave out --model to have replay train a model and start its own"
            )
        yield Cluster(broker, topics, admin, private)
