"""Starts a worker and runs it until it is told to stop."""

import asyncio
import ctypes
import gc
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from aiokafka.errors import KafkaError

from rumorwatch.engine.config import DEFAULT_CONFIG, require_finite
from rumorwatch.engine.paging import PagedEngine
from rumorwatch.engine.scoring import score_windows
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.features.batch import to_batch
from rumorwatch.models.model import Model
from rumorwatch.stream.app.faust_adapter import WorkerApp
from rumorwatch.stream.app.health import Health, serve_http
from rumorwatch.stream.app.metrics import Metrics
from rumorwatch.stream.app.processor import Processor, Setup, Stores
from rumorwatch.stream.app.state_folder import own_folder
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.clients.broker import Broker
from rumorwatch.stream.clients.producer_pool import ProducerPool
from rumorwatch.stream.fetch import read_fetch
from rumorwatch.stream.topics import Topics
from rumorwatch.stream.wire import owning_partitions
from rumorwatch.windows import END_OF_TIME

log = logging.getLogger("rumorwatch")

PURGE_EVERY_S = 10
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def run_worker(
    broker: Broker,
    load: Callable[[], Setup],
    topics: Topics,
    state: Path,
    partitions: int | None = None,
    replication_factor: int | None = None,
    host: str = "127.0.0.1",
    port: int = 6066,
) -> None:
    """Runs a worker until SIGINT or SIGTERM, with its local store under `state`. It calls `load` again on SIGHUP.

    It needs a process of its own, since it sets signal handlers and tunes the garbage collector and malloc.
    """
    _tune_malloc()
    must_reload = threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: must_reload.set())
    setup = load()
    require_finite(setup.model.windows)
    with connect(broker, topics) as admin:
        counts = admin.create_topics(partitions, replication_factor)
        is_first = not admin.has_workers()
    count, metrics, health = counts[topics.events], Metrics(setup.model), Health()
    metrics_url = serve_http(metrics, health, host, port)
    log.info("model %s reads %s", setup.model.id, ", ".join(topics.inputs))
    log.info("metrics are at %s", metrics_url)
    setup = _prepared(setup, metrics)
    # Each fetch makes tens of thousands of short-lived objects, which would set off collection after collection.
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    sys.setswitchinterval(0.001)  # the consumer's thread and this one wait for each other many times in a checkpoint
    threading.Thread(target=_purge_forwarded, args=(broker, topics), daemon=True).start()
    log.info("joining the group %s", topics.group)

    def make_processor(stores: Stores) -> Processor:
        processor = Processor(setup, topics, count, ProducerPool(broker, topics, counts), stores, metrics)
        # A worker that joins others must have their windows, or it would store cascades that they could not take back.
        processor.may_change_windows = is_first
        return processor

    async def reload_when_asked(app: WorkerApp) -> None:
        while await asyncio.sleep(0.2, True):
            if must_reload.is_set():
                must_reload.clear()
                try:
                    app.processor.offer(await asyncio.to_thread(lambda: _prepared(load(), metrics)))
                    app.rejoin()
                except Exception as error:  # no fault in the new model may stop the present one
                    log.error("the new model is refused, and the present one goes on: %s", error)
                    metrics.refused_models.inc()

    async def serve(folder: Path) -> BaseException | None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        app = WorkerApp(broker, topics, make_processor, health, folder, count)
        reloading = asyncio.ensure_future(reload_when_asked(app))
        failure = await app.run_until(stop)
        reloading.cancel()
        return failure

    with own_folder(state, topics.group) as folder:
        log.info("the local store is in %s", folder)
        failure = asyncio.run(serve(folder))
    if isinstance(failure, KafkaError):
        raise RumorwatchError(f"Kafka at {broker}: {failure}; stopped without committing the input")
    if failure:
        raise failure


def _prepared(setup: Setup, metrics: Metrics) -> Setup:
    require_finite(setup.model.windows)
    warm_up(setup.model)
    return setup._replace(model=metrics.with_timed_encoding(setup.model))


def warm_up(model: Model) -> None:
    """Compiles the code that this model needs, so that compiling does not hold up the first records."""
    root = [Event(cascade="warm-up", id="warm-up", kind="post", time=0.0, text="warm-up")]
    read_fetch("", 0, b"", 0)
    owning_partitions(root, 1)
    engine, again = (PagedEngine(model.windows, model.spec, DEFAULT_CONFIG, max_work=1) for _ in range(2))
    engine.add(to_batch(root, with_texts=True))
    list(score_windows(engine.tick(END_OF_TIME), model))
    again.load(engine.drain_changes(0).updated)


def _tune_malloc() -> None:
    """By default glibc moves to putting arrays of up to 32 MB on the heap, and never returns the holes they leave."""
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        tune(_M_MMAP_THRESHOLD, 1200 * 1024)  # just above a fetch
        tune(_M_TRIM_THRESHOLD, 8 * 2**20)
        tune(_M_ARENA_MAX, 2)  # or each of RocksDB's threads keeps the blocks that it has freed


def _purge_forwarded(broker: Broker, topics: Topics) -> None:
    """Keeps deleting the forwarded records that have been applied. They may hold text, which no delete could erase."""
    while True:
        with suppress(RumorwatchError), connect(broker, topics) as admin:  # the worker itself reports an absent broker
            while True:
                time.sleep(PURGE_EVERY_S)
                if not admin.purge_forwarded():
                    log.warning("may not delete from %s, so forwarded text stays for its retention", topics.forward)
                    return
        time.sleep(PURGE_EVERY_S)
