"""Runs a worker or a peer over a topic, and measures each in the same way: from ready to its last write."""

import http.client
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager

from harness import PARTITIONS, REPO, Worker, eventually
from rumorwatch.stream.topics import Topics
from speed.agreement import fingerprint, require, require_same
from speed.broker import committed, end_of
from speed.usage import cpu_s

POLL_S = 0.1
SETTLED_AFTER_S = 1.5  # workers tell each other their watermarks once a second
BUSY_SHARE = 0.3
PATIENCE_S = 120
# Backlogs close their windows by event time. A worker that waits for its first record must not do so by the clock.
NEVER_QUIET = ("--quiet-after", "1h")


def finish(broker, processes, topics, changelog, least_scores, log):
    """The CPU seconds and the time at which the input was committed and the last score and state were written."""
    with broker.client(topics.group) as client:
        records, seen = end_of(client, topics.events), None
        while True:
            require(all(process.poll() is None for process in processes), f"an engine stopped: {log.read_text()}")
            progress = committed(client, topics.events), broker.written(topics.scores), broker.written(changelog)
            cpu, now = cpu_s(processes), time.monotonic()
            if progress != seen:
                seen, last_cpu, last_at = progress, cpu, now
            still_s = now - last_at
            is_idle = still_s > SETTLED_AFTER_S and cpu - last_cpu < BUSY_SHARE * still_s
            if is_idle and progress[0] >= records and end_of(client, topics.scores) >= least_scores:
                return last_cpu, last_at
            require(still_s < PATIENCE_S, f"an engine is stuck at {progress[0]:,} of {records:,}: {log.read_text()}")
            time.sleep(POLL_S)


def check_scores(broker, topics, expected, who):
    require_same(fingerprint(broker.latest(topics.scores).values()), expected, who)


def _is_ready(worker):
    require(worker.process.poll() is None, f"a worker stopped: {worker.log.read_text()}")
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", worker.port, timeout=PATIENCE_S)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except OSError:
        return False


class Workers:
    """Running workers. Their clock starts just before they are ready, since they start on a backlog at once."""

    def __init__(self, bench, topics, members):
        self._broker, self._topics, self._members = bench.broker, topics, members
        self.processes = [worker.process for worker in members]
        self.restart_clock()

    def restart_clock(self):
        self._began = self._now()

    def _now(self):
        return cpu_s(self.processes), time.monotonic()

    def wait_until_ready(self):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            before = self._now()
            if all(map(_is_ready, self._members)):
                return
            require(time.monotonic() < deadline, f"a worker is not ready: {self._members[0].log.read_text()}")
            self._began = before
            time.sleep(0.02)

    def wait_until_balanced(self):
        def is_balanced():
            shares = [worker.metrics()["rumorwatch_partitions"] for worker in self._members]
            return shares == [PARTITIONS / len(shares)] * len(shares)

        eventually(is_balanced, PATIENCE_S)
        self.wait_until_ready()
        self.restart_clock()

    def measure(self, events, expected):
        topics, (first_cpu, first_at) = self._topics, self._began
        cpu, at = finish(self._broker, self.processes, topics, topics.state, len(expected), self._members[0].log)
        return {
            "events": events,
            "cpu_s": cpu - first_cpu,
            "wall_s": at - first_at,
            "scores": len(expected),
            "live_events": self._total("rumorwatch_live_events"),
            "live_cascades": self._total("rumorwatch_live_cascades"),
        }

    def _total(self, metric):
        return round(sum(worker.metrics()[metric] for worker in self._members))


@contextmanager
def running(bench, topics, model, *options, count=1):
    arguments = ["--broker", bench.broker.address, "--prefix", topics.prefix, "--model", model, *options]
    with ExitStack() as stack:
        members = []
        for number in range(count):
            state = stack.enter_context(tempfile.TemporaryDirectory(prefix="state-", dir=bench.scratch))
            log = bench.scratch / f"{topics.group}-{number}.log"
            members.append(Worker(arguments, log, {"RUMORWATCH_STATE": state}))
            stack.callback(members[-1].kill)
        yield Workers(bench, topics, members)


def _own_topics(bench, filled):
    """Creates a shadow's topics, which share the input but have their own group and outputs."""
    name = secrets.token_hex(4)
    return name, bench.broker.create(Topics(filled.topics.prefix, shadow=name))


def run_worker(bench, filled, model, expected, *options):
    name, topics = _own_topics(bench, filled)
    with running(bench, topics, model, "--shadow", name, *NEVER_QUIET, *options) as workers:
        workers.wait_until_ready()
        figures = workers.measure(filled.records, expected)
    check_scores(bench.broker, topics, expected, "the worker")
    return figures


@contextmanager
def _peer(bench, name, topics, **settings):
    log = bench.scratch / f"{topics.group}-{name}.log"
    settings |= {"broker": bench.broker.address, "group": topics.group, "folder": str(bench.scratch)}
    settings |= {"events": topics.events, "scores": topics.scores, "partitions": PARTITIONS}
    command = [sys.executable, "-m", f"speed.peers.{name}", json.dumps(settings)]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=REPO / "benchmarks", stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            require(began := process.stdout.readline(), f"{name} did not start: {log.read_text()}")
            yield process, float(began), log
        finally:
            process.kill()


def run_bare_loop(bench, filled):
    with _peer(bench, "bare_loop", filled.topics, records=filled.records) as (process, began, log):
        require(ended := process.stdout.readline(), f"the bare loop failed: {log.read_text()}")
    return {"events": filled.records, "cpu_s": float(ended) - began}


def run_peer(bench, name, filled, model=None, expected=()):
    """Runs a peer. Without a model it only counts, and its changelog must then account for every record."""
    _, topics = _own_topics(bench, filled)
    changelog = f"changelog__{topics.group}--{topics.events}--default" if name == "quix" else topics.state
    with _peer(bench, name, topics, model=model and os.fspath(model), changelog=changelog) as (process, began, log):
        cpu, _ = finish(bench.broker, [process], topics, changelog, len(expected), log)
    require(changelog_bytes := bench.broker.written(changelog), f"{name} wrote no changelog")
    if model:
        check_scores(bench.broker, topics, expected, name)
    else:
        counted = sum(map(int, bench.broker.latest(changelog).values()))
        require(counted == filled.records, f"{name} counted {counted:,} of {filled.records:,} events")
    return {"events": filled.records, "cpu_s": cpu - began, "changelog_bytes": changelog_bytes}
