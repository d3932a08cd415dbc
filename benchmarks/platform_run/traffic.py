"""Seeded traffic like Bluesky's, at a steady rate. Events are numbered in the order of their times."""

from typing import NamedTuple

import numpy as np

from platform_run.posts import authors_and_ids
from rumorwatch.events import Event

KINDS = ("post", "retweet", "reply")
ROOT, REPOST, REPLY = range(3)
EIGHTHS = np.array([ROOT] * 3 + [REPOST] * 4 + [REPLY], np.uint8)
ROOT_SHARE = 3 / 8
SPREADING_SHARE = 0.2
"""The share of roots that may get reposts and replies. Their weights follow a Pareto distribution."""
PARETO_SHAPE = 1.1
HEAVIEST_S = 400
"""No root's weight is above this many seconds of traffic, so that thinned traffic is not all one cascade."""
MEDIAN_DELAY_S, DELAY_SIGMA, LONGEST_DELAY_S = 1800, 2.2, 72 * 3600
NESTED_SHARE = np.array([0, 0.15, 0.5])
"""By kind, how often an event's parent is its cascade's latest event of that kind, if it has one, and not the root."""
SAMPLED_HEAVIEST, SAMPLED_SPREADING, SAMPLED_ROOTS = 5, 3000, 1000
CHUNK = 4096


class Chunk(NamedTuple):
    events: list[Event]
    times_us: np.ndarray
    is_sampled: np.ndarray
    """Whether each event belongs to one of the cascades whose scores are compared with those of `api.score`."""


class Traffic:
    """`hours` of events from `start_s` on. Only the kinds and the roots that may spread are planned in advance."""

    def __init__(self, texts, start_s, hours, rate, spare_hours=0, seed=0):
        self.rate, self.planned = rate, round(hours * 3600 * rate)
        self._texts, self._start_us, self._seed = texts, round(start_s * 1e6), seed
        random, seconds = np.random.default_rng([seed, 0]), (hours + spare_hours) * 3600
        self._kinds = EIGHTHS[random.integers(0, 8, round(seconds * rate), np.uint8)]
        self._kinds[0] = ROOT
        roots = np.flatnonzero(self._kinds == ROOT)
        self._spreading = np.append(0, roots[1:][random.random(len(roots) - 1, np.float32) < SPREADING_SHARE])
        weights = np.minimum(1 + random.pareto(PARETO_SHAPE, len(self._spreading)), HEAVIEST_S * rate)
        self._weight_so_far, self._weight_per_s = weights.cumsum(), weights.sum() / seconds

        spreading = self._spreading[self._spreading < self.planned]
        early = weights[: len(spreading) // 2]  # these have had the time to grow
        heaviest = spreading[np.argsort(early, kind="stable")[-SAMPLED_HEAVIEST:]]
        any_roots = random.choice(roots[: np.searchsorted(roots, self.planned)], SAMPLED_ROOTS)
        self._sampled = np.unique(np.concatenate([heaviest, random.choice(spreading, SAMPLED_SPREADING), any_roots]))

    def times_us(self, numbers):
        return self._start_us + (numbers * (1e6 / self.rate)).astype(np.int64)

    def roots_until(self, time_us):
        """The number of roots whose time is at most `time_us`."""
        surely = max(0, int((time_us - self._start_us) / 1e6 * self.rate) - 2)
        events = surely + np.count_nonzero(self.times_us(surely + np.arange(5)) <= time_us)
        return int(np.count_nonzero(self._kinds[:events] == ROOT))

    def _choose_cascades(self, random, numbers):
        """Returns a position among the spreading roots for each event.

        The roots lie on a line, each as long as its weight. An event steps back along it from the newest root, by its
        delay. So a root gets events in proportion to its weight, and their delays are about log-normal.
        """
        newest = self._weight_so_far[np.searchsorted(self._spreading, numbers, "right") - 1]
        steps = random.lognormal(np.log(MEDIAN_DELAY_S), DELAY_SIGMA, len(numbers)) * self._weight_per_s
        steps %= np.minimum(newest, LONGEST_DELAY_S * self._weight_per_s)
        return np.searchsorted(self._weight_so_far, newest - steps)

    def chunks(self):
        random = np.random.default_rng([self._seed, 1])
        latest = np.repeat(self._spreading[None].astype(np.int32), len(KINDS), axis=0)
        for first in range(0, len(self._kinds), CHUNK):
            kinds = self._kinds[first : first + CHUNK]
            numbers, answers = first + np.arange(len(kinds)), np.flatnonzero(kinds != ROOT)
            cascades, roots, parents = self._choose_cascades(random, numbers[answers]), numbers.copy(), numbers.copy()
            roots[answers] = self._spreading[cascades]
            is_nested = random.random(len(answers)) < NESTED_SHARE[kinds[answers]]
            parents[answers] = np.where(is_nested, latest[kinds[answers], cascades], roots[answers])
            latest[kinds[answers], cascades] = numbers[answers]
            events = self._events(random, numbers, roots, parents)
            yield Chunk(events, self.times_us(numbers), np.isin(roots, self._sampled, kind="sort"))

    def _events(self, random, numbers, roots, parents):
        named, places = np.unique([numbers, roots, parents], return_inverse=True)
        authors, ids = authors_and_ids(named, self.times_us(named), self._kinds[named] == REPOST)
        kinds = self._kinds[numbers]
        texts = iter(self._texts.draw(random, np.count_nonzero(kinds != REPOST)))
        columns = (kinds.tolist(), (self.times_us(numbers) / 1e6).tolist(), *places.reshape(3, -1).tolist())
        return [
            Event(
                cascade=ids[root],
                id=ids[own],
                parent=None if kind == ROOT else ids[parent],
                kind=KINDS[kind],
                time=time,
                author=authors[own],
                text=None if kind == REPOST else next(texts),
            )
            for kind, time, own, root, parent in zip(*columns, strict=True)
        ]
