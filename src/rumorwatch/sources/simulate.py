"""Simulates cascades with a seeded branching process, for the demo. Their classes differ by construction."""

import random

import numpy as np

from rumorwatch.events import Event
from rumorwatch.sources.simulated_text import reply_text, root_text
from rumorwatch.sources.source import Label, Source

START = 1_767_225_600  # 2026-01-01
DAYS = 30
CASCADES_PER_STORY = 4
MAX_SIZE = 3000

# For each class: the mean number of children of the root, the same of any other node, and the median delay in minutes.
PROCESSES = {
    "non-rumor": (60.0, 0.15, 50.0),
    "true": (35.0, 0.35, 35.0),
    "false": (14.0, 0.75, 45.0),
    "unverified": (16.0, 0.50, 90.0),
}


def simulate(cascades: int, seed: int) -> Source:
    """Returns a labelled source of made-up cascades. The same seed gives the same source.

    >>> sorted({label.name for label in simulate(cascades=40, seed=0).labels.values()})
    ['false', 'non-rumor', 'true', 'unverified']
    """
    rng, words = np.random.default_rng(seed), random.Random(seed)
    events: list[Event] = []
    labels = {}
    for number in range(cascades):
        story = number // CASCADES_PER_STORY
        name = list(PROCESSES)[story % len(PROCESSES)]
        if number % CASCADES_PER_STORY == 0:
            # The cascades of a story share these random draws, which is why a split must keep them together.
            audience, virality, delay = np.array(PROCESSES[name]) * rng.lognormal(0, [0.35, 0.15, 0.3])
            breaks = START + rng.uniform(0, DAYS * 86_400)
        cascade = f"sim{seed}-{number}"
        labels[cascade] = Label(name, f"sim{seed}-story{story}")
        root, *others = _grow(rng, cascade, breaks + rng.exponential(7200), audience, min(virality, 0.95), delay * 60)
        root.text = root_text(f"{seed}-{story}", name, words)
        for event in others:
            event.text = reply_text(name, words) if event.kind == "reply" else None
        events += [root, *others]
    return Source("simulated", labels, lambda: iter([events]))


def _grow(
    rng: np.random.Generator, cascade: str, start: float, audience: float, virality: float, delay_s: float
) -> list[Event]:
    ids, times = [cascade], [round(start)]
    events = [Event(cascade=cascade, id=cascade, kind="post", time=float(times[0]))]
    parent = 0
    while parent < len(ids) < MAX_SIZE:
        children = rng.poisson(virality if parent else audience * rng.gamma(4, 0.25))
        for wait in rng.lognormal(np.log(delay_s), 2.2, children).clip(max=30 * 86_400).tolist():
            ids.append(f"{cascade}.{len(ids)}")
            times.append(times[parent] + round(wait))
            events.append(
                Event(
                    cascade=cascade,
                    id=ids[-1],
                    parent=ids[parent],
                    kind="reply" if rng.random() < 0.1 else "retweet",
                    time=float(times[-1]),
                )
            )
        parent += 1
    return events
