"""Measures the time from a window being due to its score reaching a consumer, at half of a worker's full load.

The traffic is Twitter15 over and over, with its windows of 1h, 24h and 72h squeezed into 1s, 2s and 3s.
"""

import asyncio
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import chain, cycle

import msgspec
import numpy as np

from harness import PARTITIONS
from rumorwatch import api
from rumorwatch.stream.wire import owning_partitions
from speed import producing
from speed.agreement import fingerprint_scores, require
from speed.engines import check_scores, running
from speed.inputs import kept
from speed.sections.streaming import with_wl
from speed.usage import cpu_s

HOURS, SECONDS = (0, 1, 24, 72), (0, 1, 2, 3)
LATENESS_S, WARM_UP_S, MEASURED_S = 1, 4, 10
TICK_S = 0.01
ROOT, NOW = "<root>", "<now>"


def _squeezed(folder):
    """Each cascade's events up to its last window, with their delays as times."""
    cascades = defaultdict(list)
    for events in api.open_source(folder).read():
        for event in events:
            cascades[event.cascade].append(event)
    for events in cascades.values():
        hours = np.array([(event.time - events[0].time).total_seconds() / 3600 for event in events])
        for event, delay in zip(events, np.interp(hours, HOURS, SECONDS).tolist(), strict=True):
            event.time = delay
        yield events[: np.searchsorted(hours, HOURS[-1], "right")]


def _train(folder, target):
    source = api.Source("squeezed", api.open_source(folder).labels, lambda: _squeezed(folder))
    api.train(source, windows=[f"{length}s" for length in SECONDS[1:]], detector="wl").save(target)


def _template(events):
    """A cascade's size and its lines by tick, with placeholders for the cascade's id and the time."""
    by_tick, name = defaultdict(list), events[0].cascade.encode()
    for event in events:
        by_tick[int(event.time / TICK_S)].append(msgspec.structs.replace(event, time=NOW))
    encode = msgspec.json.Encoder().encode_lines
    return len(events), {tick: encode(some).replace(name, ROOT.encode()) for tick, some in by_tick.items()}


def _plan(folder, rate, seconds):
    """The cascades and lines for each tick and partition. They are made ahead, so the producer needs little CPU."""
    plan, events = [[[] for _ in range(PARTITIONS)] for _ in range(round(seconds / TICK_S))], 0
    for number, (size, template) in enumerate(cycle(map(_template, _squeezed(folder)))):
        if (start := int(events / rate / TICK_S)) >= len(plan):
            return plan
        name, events = str(10**17 + number), events + size
        (owner,) = owning_partitions([api.Event(cascade=name, id=name, kind="post", time=0)], PARTITIONS)
        for tick, lines in template.items():
            if start + tick < len(plan):
                plan[start + tick][owner].append((name.encode(), lines.replace(ROOT.encode(), name.encode())))


async def _play(address, topic, plan):
    """An event is dated as it is sent, so the producer's own delays add no latency. Overdue ticks go together."""
    sent = []
    async with producing.open_producer(address, producing.BATCHES["1 MB"]) as producer:
        began, tick = time.time(), 0
        while tick < len(plan):
            await asyncio.sleep(began + tick * TICK_S - time.time())
            due = plan[tick : max(tick, int((time.time() - began) / TICK_S)) + 1]
            tick += len(due)
            partitions = map(chain.from_iterable, zip(*due, strict=True))
            blank, now = NOW.encode(), datetime.now(UTC).isoformat().encode()
            dated = [[(key, lines.replace(blank, now)) for key, lines in some] for some in partitions]
            records = [[(key, line) for key, lines in some for line in lines.splitlines()] for some in dated]
            await producing.send(producer, topic, records)
            sent.append((time.time(), sum(map(len, records)), [lines for some in dated for _, lines in some]))
    return began, sent


def _listen(broker, topic, stop):
    heard = []
    with broker.reader(topic) as consumer:
        while not stop.is_set():
            if (message := consumer.poll(0.1)) is not None:
                heard.append((time.time(), message.value()))
    return [(at, msgspec.json.decode(value, type=api.Score)) for at, value in heard]


def measure(bench):
    folder, broker, stop = bench.inputs.workload("twitter15"), bench.broker, threading.Event()
    model = kept(bench.inputs.work / "model-squeezed", lambda to: _train(bench.inputs.whole("twitter15"), to))
    full = with_wl(bench, "twitter15")
    full_rate = full["events"] / full["cpu_s"]
    plan, topics = _plan(folder, full_rate / 2, WARM_UP_S + max(3, bench.inputs.scaled(MEASURED_S))), broker.create()
    with running(bench, topics, model, "--lateness", f"{LATENESS_S}s") as group, ThreadPoolExecutor() as pool:
        group.wait_until_balanced()
        listening, idle_cpu = pool.submit(_listen, broker, topics.scores, stop), cpu_s(group.processes)
        try:
            began, sent = asyncio.run(_play(broker.address, topics.events, plan))
            busy_s, ended = cpu_s(group.processes) - idle_cpu, sent[-1][0]
            decode = msgspec.json.Decoder(api.Event).decode_lines
            time.sleep(1)  # so that the embedded run does not compete for the last scores that count
            source = api.Source("sent", {}, lambda: (decode(b"".join(lines)) for *_, lines in sent if lines))
            expected = fingerprint_scores(api.score(source, model))
            group.measure(0, expected)
        finally:
            stop.set()
    check_scores(broker, topics, expected, "the live worker")

    # Windows that are due at the very end would wait for the stream to fall quiet, which is another rule.
    first, last = began + WARM_UP_S, ended - SECONDS[1]
    dues = [(at, score.as_of.timestamp() + LATENESS_S) for at, score in listening.result() if not score.revision]
    require(delays := [1000 * (at - due) for at, due in dues if first <= due <= last], "no window was due in time")
    return {
        "full_rate": full_rate,
        "rate": sum(count for at, count, _ in sent if at >= first) / (ended - first),
        "worker_busy": busy_s / (ended - began),
        "lateness_s": LATENESS_S,
        "windows": len(delays),
        **{f"p{rank}_ms": float(np.percentile(delays, rank)) for rank in (50, 99, 100)},
    }
