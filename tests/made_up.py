"""Labelled sources whose signal is known."""

import random
import zlib
from dataclasses import replace

import msgspec

from rumorwatch import api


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
