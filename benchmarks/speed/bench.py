"""What the sections of one run share: the inputs, the broker, its filled topics, and the embedded run's scores."""

import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness import local_kafka
from rumorwatch.stream.topics import Topics
from speed import producing
from speed.broker import Broker
from speed.scoring import score_file


class Filled(NamedTuple):
    topics: Topics
    records: int


class Bench(ExitStack):
    def __init__(self, inputs, repeats):
        super().__init__()
        self.inputs, self.repeats = inputs, repeats
        self._filled, self._scored = {}, {}
        self.worker_runs = {}
        """The figures of each kind of worker run, kept so that a later section need not repeat it."""

    @cached_property
    def scratch(self):
        self.inputs.work.mkdir(parents=True, exist_ok=True)
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=self.inputs.work)))

    @cached_property
    def broker(self):
        folder = self.scratch / "kafka"
        return Broker(self.enter_context(local_kafka(folder)), folder)

    def fill(self, topics, partitions, batch="1 MB"):
        producing.fill(self.broker.address, topics.events, partitions, producing.BATCHES[batch])
        return Filled(topics, sum(map(len, partitions)))

    def filled(self, folder, batch="1 MB"):
        """A topic that holds the folder's events. Every engine reads it with a group of its own."""
        if (folder, batch) not in self._filled:
            self._filled[folder, batch] = self.fill(self.broker.create(), producing.backlog(folder), batch)
        return self._filled[folder, batch]

    def embedded(self, folder, model):
        if (folder, model) not in self._scored:
            self._scored[folder, model] = score_file(folder, model)
        return self._scored[folder, model]

    def expected(self, folder, model):
        return self.embedded(folder, model).fingerprint
