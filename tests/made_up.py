"""Labelled sources whose signal is known."""

import random
import zlib
from dataclasses import replace

import msgspec

from rumorwatch import api
from streams import HOUR, T0, post, reply


def changed(source, change, labels=None):
    """The source with each event's fields replaced by what `change` gives for it."""
    events = [msgspec.structs.replace(event, **change(event)) for some in source.read() for event in some]
    return replace(source, read=lambda: iter([events]), labels=source.labels if labels is None else labels)


def with_accounts(cascades, seed):
    """Simulated cascades with text, authors and counts. Those who spread a false story follow few accounts."""
    source, rng = api.simulate(cascades, seed), random.Random(seed)

    def fields(event):
        followees = rng.randrange(8 if source.labels[event.cascade].name == "false" else 4000)
        return {"followees": followees, "followers": rng.randrange(999), "author": "secret", "text": "secret"}

    return changed(source, fields)


def disguised(source):
    """The same cascades at other times and under other names, which sort in another order."""

    def rename(name):
        return name and f"{zlib.crc32(name.encode())}-{name}"

    def fields(event):
        return {name: rename(getattr(event, name)) for name in ("cascade", "id", "parent")} | {"time": event.time - 1e8}

    labels = {rename(c): label._replace(group=rename(label.group)) for c, label in source.labels.items()}
    return changed(source, fields, labels)


STANCES = {"true": "confirmed", "false": "hoax", "unverified": "source", "non-rumor": "lovely"}
FILLERS = [f"word{number}" for number in range(12)]


def write_word_vectors(path):
    rng = random.Random(0)
    rows = [[word, *(f"{rng.gauss(0, 0.3):.3f}" for _ in range(8))] for word in [*STANCES.values(), *FILLERS]]
    for number in range(len(STANCES)):
        rows[number][1 + number] = "3"
    path.write_text("".join(" ".join(row) + "\n" for row in rows))
    return path


def debated(cascades, seed):
    """Threads whose class shows only in the reply `telling`, which comes after two hours."""
    rng, events, labels = random.Random(seed), [], {}
    for number in range(cascades):
        name, label, start = f"{seed}-{number}", list(STANCES)[number % 4], T0 + number
        labels[name] = api.Label(label, f"{seed}-story{number // 8 * 4 + number % 4}")
        events += [post(name, start, text=rng.choice(FILLERS)), reply(name, "silent", start + 1)]
        events += [
            reply(name, n, start + 60 * n, text=" ".join(rng.sample(FILLERS, 2))) for n in range(rng.randrange(5))
        ]
        events.append(reply(name, "telling", start + 2 * HOUR, text=f"{rng.choice(FILLERS)} {STANCES[label]}"))
    return api.Source("debated", labels, lambda: iter([events]))


SIGNALS = ("shape", "timing", "root text", "replies", "accounts")


def telling(cascades, seed, *signals, noise=0.0, false=0.5):
    """A cascade every ten minutes, four to a story. Each signal shows the class, or by `noise` the other.

    The signal `story` only names the story.
    """
    rng, events, labels = random.Random(seed), [], {}
    for number in range(cascades):
        if number % 4 == 0:
            is_false, story = rng.random() < false, "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=12))
        name, start = f"{seed}-{number}", T0 + 600 * number
        labels[name] = api.Label("false" if is_false else "non-rumor", story)
        shows = {
            signal: is_false != (rng.random() < noise) if signal in signals else rng.random() < 0.5
            for signal in SIGNALS
        }
        words = ["shocking" if shows["root text"] else "official", rng.choice(FILLERS), story * ("story" in signals)]
        events.append(post(name, start, text=" ".join(words), author=f"anyone{rng.randrange(99)}"))
        for n in range(4):
            text = rng.choice(FILLERS) if n < 3 else "hoax" if shows["replies"] else "lovely"
            author = f"{'liar' if shows['accounts'] else 'reader'}{rng.randrange(12)}"
            # Chains and stars have their nodes at the same times, and both speeds lie in the same bins of delay.
            time = start + [0, 0, 0, 425][n] + (1 if shows["timing"] else 40)
            parent = f"r{n - 1}" if shows["shape"] and n in (1, 2) else None
            events.append(reply(name, f"r{n}", time, parent, text=text, author=author))
    return api.Source(f"telling {seed}", labels, lambda: iter([events]))
