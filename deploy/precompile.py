"""Fills Numba's cache with what a worker with the packaged model runs, so that a container need not compile."""

from rumorwatch import api
from rumorwatch.events import Event
from rumorwatch.models.model import Model
from rumorwatch.stream.fetch import read_fetch
from rumorwatch.stream.wire import home_partitions

read_fetch("", 0, b"", 0)
home_partitions([Event(cascade="1", id="1", kind="post", time=0.0)], 1)
list(api.score(api.simulate(20, seed=0), Model.load(None)))
