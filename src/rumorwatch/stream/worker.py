"""Starts a worker and runs it until it is told to stop."""

import asyncio
import gc
import logging
import signal

from aiokafka.errors import KafkaError

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.features.batch import to_batch
from rumorwatch.models.model import Model
from rumorwatch.stream.engine import Engine
from rumorwatch.stream.faust_adapter import WorkerApp
from rumorwatch.stream.host import Host
from rumorwatch.stream.metrics import Metrics
from rumorwatch.stream.rules import DEFAULT_RULES, Rules, require_finite
from rumorwatch.stream.scoring import score_cuts
from rumorwatch.stream.sender import open_sender
from rumorwatch.stream.topics import Topics, connect
from rumorwatch.stream.wire import home_partitions
from rumorwatch.windows import END_OF_TIME

log = logging.getLogger("rumorwatch")


def run_worker(
    broker: str,
    model: Model,
    prefix: str = "rumorwatch",
    rules: Rules = DEFAULT_RULES,
    partitions: int | None = None,
    host: str = "127.0.0.1",
    port: int = 6066,
) -> None:
    """Serves until SIGINT or SIGTERM. It takes over the process: call it from the main thread."""
    require_finite(model.windows)
    topics = Topics(prefix)
    with connect(broker, topics) as admin:
        counts = admin.create_topics(partitions)
    metrics = Metrics(model)
    port = metrics.serve(host, port)
    log.info("model %s reads %s; metrics are at http://%s:%d/metrics", model.id, topics.events, host, port)
    _warm_up(model)
    # Each fetch makes tens of thousands of short-lived objects, which would set off collection after collection.
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    log.info("joining the group %s", topics.group)

    async def serve() -> BaseException | None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with open_sender(broker) as sender:
            return await WorkerApp(broker, Host(model, rules, topics, counts, sender, metrics)).run_until(stop)

    failure = asyncio.run(serve())
    if isinstance(failure, KafkaError):
        raise RumorwatchError(f"Kafka at {broker}: {failure}; stopped without committing the input")
    if failure:
        raise failure


def _warm_up(model: Model) -> None:
    """Compiles now, so that it does not hold up the first records."""
    root = [Event(cascade="warm-up", id="warm-up", kind="post", time=0.0, text="warm-up")]
    home_partitions(root, 1)
    engine = Engine(model.windows, model.spec)
    engine.add(to_batch(root, model.spec.with_texts))
    list(score_cuts(engine.tick(END_OF_TIME), model))
