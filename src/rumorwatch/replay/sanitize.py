"""The Kernel of Truth's private form of a source: shapes, delays and binned counts, and nothing else."""

import hashlib
import secrets
from collections.abc import Iterator
from dataclasses import replace

from rumorwatch.events import Event
from rumorwatch.features.batch import event_times
from rumorwatch.replay.history import History
from rumorwatch.replay.source import Label, Source
from rumorwatch.windows import SECOND, TIMELESS


def sanitized(source: Source) -> Source:
    """Names are hashed with a key that is thrown away, so nobody can tell or test what one stood for."""
    key = secrets.token_bytes(32)

    def alias(*names: object) -> str:
        return hashlib.blake2b(repr(names).encode(), key=key, digest_size=10).hexdigest()

    def read() -> Iterator[list[Event]]:
        starts: dict[str, int] = {}
        # Repaired first, since ids break ties between copies. History has each root before its cascade's events.
        for events in History(source).read():
            private = []
            for event, time in zip(events, event_times(events).tolist(), strict=True):
                cascade = str(event.cascade)
                if event.kind == "post":
                    starts[cascade] = time
                if cascade in starts and event.kind != "delete":
                    private.append(
                        Event(
                            cascade=alias(cascade, cascade),
                            id=alias(cascade, str(event.id)),
                            parent=None
                            if event.parent is None or event.kind == "post"
                            else alias(cascade, str(event.parent)),
                            kind=event.kind,
                            time=None if time == TIMELESS else (time - starts[cascade]) / SECOND,
                            followers=_binned(event.followers),
                            followees=_binned(event.followees),
                        )
                    )
            yield private

    # Sorted by alias, because the order of the rows could tell who is who.
    labels = {alias(c, c): Label(name, group and alias(group)) for c, (name, group) in source.labels.items()}
    splits = {
        name: [dict(sorted((alias(cascade, cascade), part) for cascade, part in fold.items())) for fold in folds]
        for name, folds in source.splits.items()
    }
    return replace(source, labels=dict(sorted(labels.items())), splits=splits, read=read)


def _binned(count: int | None) -> int | None:
    """The least count that has the same tag."""
    return None if count is None or count < 0 else (1 << (count + 1).bit_length() - 1) - 1
