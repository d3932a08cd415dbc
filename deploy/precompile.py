"""Fills Numba's cache with what a worker with the packaged model runs, so that a container need not compile."""

from rumorwatch import api
from rumorwatch.stream.app.worker import warm_up

warm_up(model := api.Model.load())
list(api.score(api.simulate(20, seed=0), model))
