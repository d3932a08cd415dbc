"""The embedded run: what it costs, and the scores that every other run must give."""

import time
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch import api
from speed.agreement import fingerprint
from speed.inputs import EVENTS


class Scored(NamedTuple):
    fingerprint: np.ndarray
    cpu_s: float


def warmed(model):
    """Loads the model and compiles its code, so that compiling is not measured."""
    loaded = api.Model.load(model)
    list(api.score(api.simulate(4, 0), loaded))
    return loaded


def score_file(folder, model):
    """Times the way from the file to scores as JSON. Hashing the scores is not counted."""
    loaded, hashes, cpu_s = warmed(model), [], 0.0
    began = time.process_time()
    values = map(msgspec.json.encode, api.score(folder / EVENTS, loaded))
    while some := list(islice(values, 10_000)):
        cpu_s += time.process_time() - began
        hashes += fingerprint(some).tolist()
        began = time.process_time()
    return Scored(np.sort(hashes), cpu_s + time.process_time() - began)
