"""Small event streams for tests, and a plain view of what the engine makes of them."""

import random
import time

import msgspec

from rumorwatch import api
from rumorwatch.events import Event
from rumorwatch.features.batch import to_batch
from rumorwatch.features.wl import pattern_name
from rumorwatch.windows import SECOND

HOUR = 3600
T0 = 1_700_000_000


def post(cascade, time=T0, **fields):
    return Event(cascade=cascade, id=cascade, kind="post", time=time, **fields)


def reply(cascade, id, time, parent=None, kind="reply", **fields):
    return Event(cascade=cascade, id=id, parent=parent, kind=kind, time=time, **fields)


def dirty_stream(seed, cascades=3, nodes=14, span=100):
    """Shuffled events with conflicting repeats, cycles, missing parents and roots, ties, and times before the root."""
    rng = random.Random(seed)
    events = []
    for cascade in (f"c{number}" for number in range(cascades)):
        events += [post(cascade, T0 + rng.randrange(8)) for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))]
        ids = [f"n{number}" for number in range(rng.randrange(1, nodes))]
        for node in ids + rng.choices(ids, k=len(ids) // 3):
            parent = rng.choice([None, cascade, "missing", ids[0], *rng.choices(ids, k=6)])
            time = T0 + rng.choice([rng.randrange(-3, 12), rng.randrange(span), 5])
            events.append(reply(cascade, node, time, parent, rng.choice(["reply", "retweet", "quote"])))
        events.append(reply(cascade, rng.choice([cascade, "unknown", *ids]), T0 + 9, kind="delete"))
    rng.shuffle(events)
    return events


def recent_events(cascades, seed):
    """Events in time order, with every root about 80 hours ago. All windows are due, and none has expired."""
    events = next(api.simulate(cascades, seed).read())
    now = time.time()
    shifts = {e.cascade: now - 80 * HOUR + 9 * n - e.time for n, e in enumerate(e for e in events if e.kind == "post")}
    events = [msgspec.structs.replace(e, time=round(e.time + shifts[e.cascade], 3)) for e in events]
    return sorted((e for e in events if e.time < now), key=lambda event: event.time)


def named_counts(counts, tree):
    entries = counts.entries[counts.ends[tree] : counts.ends[tree + 1]]
    return {pattern_name(pattern): count for pattern, count in entries.tolist()}


def step(engine, events=(), at=None):
    """Adds events, ticks at Unix second `at`, and lists (cascade, window, revision, size)."""
    engine.add(to_batch(list(events)))
    if at is None:
        return None
    fired = engine.tick(round(at * SECOND))
    windows = [engine.windows[window].name for window in fired.windows]
    return list(zip(fired.cascades, windows, fired.revisions.tolist(), fired.sizes.tolist(), strict=True))


def viral(replies, start):
    """One thread, with a text of its own for each reply."""
    yield post("viral", start, text="The bridge is closed")
    for number in range(replies):
        yield reply("viral", number, start + number / 100, text=f"Is that so? I am number {number} to ask for a source")
