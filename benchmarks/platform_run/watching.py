"""What can be seen of a worker and of the broker from outside."""

import re
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

CURRENT_WITHIN_S = 15
CURRENT_WITHIN_RECORDS = 10_000
KEPT_RECORDS = 100_000


class Scrape:
    """One reading of a worker's metrics. It is empty if the worker did not answer, and raises if it has exited."""

    def __init__(self, worker):
        try:
            self._samples = worker.samples()
        except OSError, HTTPException:
            self._samples = []

    def _named(self, name):
        return [sample for sample in self._samples if sample.name == f"rumorwatch_{name}"]

    def has(self, name):
        return bool(self._named(name))

    def total(self, name):
        return sum(sample.value for sample in self._named(name))

    def buckets(self, name):
        """A histogram's cumulative count for each upper bound, over all its labels."""
        samples = self._named(f"{name}_bucket")
        bounds = dict.fromkeys(sample.labels["le"] for sample in samples)
        return {bound: sum(sample.value for sample in samples if sample.labels["le"] == bound) for bound in bounds}

    @property
    def is_current(self):
        """Whether the worker serves, has read about all its input, and has a watermark close to the clock."""
        has_read = self.total("ready") and self.total("consumer_lag_records") < CURRENT_WITHIN_RECORDS
        return bool(has_read) and self.total("watermark_delay_seconds") < CURRENT_WITHIN_S


def peak_memory_bytes(worker):
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())
    assert found, worker.log.read_text()
    return int(found[1]) * 1024


def allocated_bytes(folder, pattern="**/*"):
    """The disk space of the matching files. Compaction may delete one of them at any time."""
    total = 0
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def delete_read_input(cluster):
    """Frees the disk of input that was committed a while ago. If the broker is busy, the next call does it."""
    topics = cluster.topics
    with suppress(KafkaError), closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
        committed = admin.list_group_offsets(topics.group)[topics.group]
        read = {place: at.offset - KEPT_RECORDS for place, at in committed.items() if place.topic == topics.events}
        if old := {place: offset for place, offset in read.items() if offset > 0}:
            admin.delete_records(old)
