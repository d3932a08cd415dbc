"""The stages of a run. The traffic never stops between them."""

import shutil
import time

from harness import PARTITIONS
from platform_run.checking import ScoreCheck, faults
from platform_run.watching import CURRENT_WITHIN_S, Scrape, allocated_bytes, delete_read_input, peak_memory_bytes
from rumorwatch.engine.config import DEFAULT_CONFIG
from rumorwatch.windows import SECOND
from speed.agreement import require
from speed.usage import cpu_s, resident_bytes

HEAD_START_EVENTS = 1_000_000
POINTS = 288
CHECK_TRIES = 3
SAMPLE_EVERY_S, POLL_S = 2, 0.2
SETTLE_S, LIVE_S = 15, 30
STALLED_AFTER_S, SCORES_WAIT_S, PATIENCE_S = 1800, 300, 2 * 3600
STANDBY_LAG = "standby_lag_records"
SPARE_DISK_BYTES = 4e9


def _closed_by_now():
    """Every window that ended by this time has a score, if the worker is current."""
    return time.time() - DEFAULT_CONFIG.lateness / SECOND - 2 * CURRENT_WITHIN_S


class Run:
    """One worker on the traffic. `save` takes a stage's name and some of its figures, as soon as they are known."""

    def __init__(self, cluster, traffic, sender, kafka_folder, env, save):
        self._cluster, self._traffic, self._sender, self._env, self._save = cluster, traffic, sender, env, save
        self._kafka_folder, self._state = kafka_folder, cluster.folder / "state"
        self._scores, self._worker = ScoreCheck(traffic), None

    def _launch(self, state):
        return self._cluster.launch(env=self._env | {"RUMORWATCH_STATE": str(state)})

    def _free_bytes(self):
        return shutil.disk_usage(self._cluster.folder).free

    def _topic_bytes(self, topic):
        return allocated_bytes(self._kafka_folder, f"data/{topic}-[0-9]/*.log")

    def _wait(self, what, is_so):
        began = told = time.monotonic()
        while not is_so():
            self._sender.sent()
            require((now := time.monotonic()) - began < PATIENCE_S, f"waited in vain for {what}")
            if now - told >= 60:
                told = now
                print(f"{now - began:.0f} s of waiting for {what}; {self._free_bytes() / 1e9:.0f} GB free", flush=True)
            time.sleep(POLL_S)

    def _wait_until_caught_up(self, worker):
        self._wait("the worker to catch up", lambda: Scrape(worker).is_current)

    def _start(self):
        """Starts the worker behind the sender. Returns its CPU seconds and the time, from just before it was ready."""
        self._wait("the sender's head start", lambda: self._sender.is_live or self._sender.sent() >= HEAD_START_EVENTS)
        worker = self._worker = self._launch(self._state)
        readings = [(0, time.monotonic())]

        def has_started():
            reading, scrape = (cpu_s([worker.process]), time.monotonic()), Scrape(worker)
            if not (is_so := scrape.total("ready") or scrape.total("records_total")):
                readings[0] = reading
            return is_so

        self._wait("the worker to start", has_started)
        return readings[0]

    def backlog(self):
        """Follows the worker until it has caught up with the clock."""
        (first_cpu, began), worker, topics = self._start(), self._worker, self._cluster.topics
        series, records, scores, peak_disk, answered = [], 0, 0, 0, Scrape(worker)
        told = moved = behind = began
        while True:
            time.sleep(SAMPLE_EVERY_S)
            scrape, now, sent = Scrape(worker), time.monotonic(), self._sender.sent()
            if scrape.has("records_total"):
                progress = round(scrape.total("records_total")), round(scrape.total("scores_total"))
                moved = moved if progress == (records, scores) else now
                (records, scores), answered = progress, scrape
            events = min(records, sent)  # a worker that is interrupted reads some records again
            behind = behind if scrape.is_current else now
            # If scores are missing for good, the run goes on, and the check says so.
            is_over = scrape.is_current and (
                scores >= sum(self._scores.due(_closed_by_now()).values()) or now - behind > SCORES_WAIT_S
            )
            peak_memory, disk = peak_memory_bytes(worker), allocated_bytes(self._state)
            peak_disk, hours = max(peak_disk, disk), events / self._traffic.rate / 3600
            if is_over or events >= len(series) * self._traffic.planned / POINTS:
                series.append([round(hours, 2), resident_bytes([worker.process]), disk])
            if is_over or now - told >= 60:
                told = now
                figures = {
                    "events": events,
                    "scores": scores,
                    "cascades": round(answered.total("live_cascades")),
                    "revisions": round(answered.total("revisions_total")),
                    "interruptions": round(answered.total("interruptions_total")),
                    "cpu_s": cpu_s([worker.process]) - first_cpu,
                    "wall_s": now - began,
                    "peak_memory_bytes": peak_memory,
                    "peak_disk_bytes": peak_disk,
                    "disk_bytes": disk,
                    "changelog_bytes": self._topic_bytes(topics.state),
                    "scores_bytes": self._topic_bytes(topics.scores),
                }
                self._save("backlog", figures | {"is_over": is_over, "series": series})
                shown = ", ".join(f"{name} {value:,.0f}" for name, value in figures.items())
                print(f"{hours:.1f} h: {shown}; sent {sent:,}; {self._free_bytes() / 1e9:.0f} GB free", flush=True)
                delete_read_input(self._cluster)
            if is_over:
                return
            require(now - moved < STALLED_AFTER_S, "the worker is stuck")

    def live(self):
        """Measures the worker while events come at their own pace. It is scraped only before and after."""
        worker, readings = self._worker, []

        def has_answered():
            if is_so := (scrape := Scrape(worker)).has("scores_total"):
                readings.append((scrape, cpu_s([worker.process]), time.monotonic()))
            return is_so

        for seconds in (SETTLE_S, LIVE_S):
            time.sleep(seconds)
            self._wait("the worker's metrics", has_answered)
        (before, first_cpu, began), (after, last_cpu, ended) = readings
        earlier, later = (scrape.buckets("score_delay_seconds") for scrape in (before, after))
        figures = {
            "core_share": (last_cpu - first_cpu) / (ended - began),
            "delay_sum_s": after.total("score_delay_seconds_sum") - before.total("score_delay_seconds_sum"),
            "scores_within_s": {bound: round(total - earlier.get(bound, 0)) for bound, total in later.items()},
        }
        self._save("live", figures)

    def check(self, stage):
        self._wait_until_caught_up(self._worker)
        until_s = _closed_by_now()
        for _ in range(CHECK_TRIES):  # a worker that has just caught up may still be writing old scores
            self._save(stage, found := self._scores.run(self._cluster, self._sender.sample, until_s))
            if not faults(found):
                break
            time.sleep(LIVE_S)
        if stage == "check":
            self._save(stage, {"peak_memory_bytes": peak_memory_bytes(self._worker)})

    def _replace_worker(self, stage, successor):
        """Kills the worker, and times its successor until that has all partitions and has written a score since."""
        killed = time.monotonic()
        self._worker.kill()
        worker = self._worker = successor()
        counts = []

        def has_scored():
            scrape = Scrape(worker)
            if scrape.total("partitions") == PARTITIONS:
                counts.append(scrape.total("scores_total"))
            return counts and counts[-1] > counts[0]

        self._wait(f"the first score after the {stage}", has_scored)
        self._save(stage, {"next_score_s": time.monotonic() - killed})
        self._wait_until_caught_up(worker)
        self._save(stage, {"caught_up_s": time.monotonic() - killed, "peak_memory_bytes": peak_memory_bytes(worker)})
        time.sleep(SETTLE_S)

    def recover(self):
        """Kills the worker three times. The first folder serves again for the standby, if the disk has room for two."""
        self._replace_worker("restart", lambda: self._launch(self._state))
        has_room = self._free_bytes() > 1.3 * allocated_bytes(self._state) + SPARE_DISK_BYTES
        if not has_room:
            print("no standby is measured, since the disk is too full")

        def without_a_store():
            worker = self._launch(self._cluster.folder / "empty-state")
            if not has_room:
                shutil.rmtree(self._state, ignore_errors=True)  # a release that keeps no state has made no folder
            return worker

        self._replace_worker("takeover", without_a_store)
        if has_room:
            second = self._launch(self._state)
            for _ in range(2):  # the gauges may still be those from before the rebalance
                self._wait("the standbys", lambda: self._have_standbys([self._worker, second]))
                time.sleep(SETTLE_S)
            self._replace_worker("failover", lambda: second)

    def _have_standbys(self, workers):
        """Under live traffic a standby trails a little, so a few seconds of records count as caught up."""
        scrapes = list(map(Scrape, workers))
        shares = [scrape.total("partitions") for scrape in scrapes]
        are_close = (one.has(STANDBY_LAG) and one.total(STANDBY_LAG) <= 3 * self._traffic.rate for one in scrapes)
        return all(shares) and sum(shares) == PARTITIONS and all(are_close) and all(one.is_current for one in scrapes)
