"""Reduces a source to what the Kernel of Truth method needs: tree shapes, delays and binned follower counts."""

import hashlib
import secrets
from collections.abc import Iterator
from dataclasses import replace

from rumorwatch.claims.stories import find_stories
from rumorwatch.events import Event
from rumorwatch.features.batch import event_times
from rumorwatch.sources.history import History
from rumorwatch.sources.source import Label, Source
from rumorwatch.windows import SECOND, TIMELESS


def sanitized(source: Source) -> Source:
    """Returns the source without text, authors or dates, and with hashed ids and groups.

    The hash's key is thrown away, so nobody can tell or test what a hash stood for.
    """
    history = History(source)  # repaired first, since ids break ties between copies
    key = secrets.token_bytes(32)

    def alias(*names: object) -> str:
        return hashlib.blake2b(repr(names).encode(), key=key, digest_size=10).hexdigest()

    def read() -> Iterator[list[Event]]:
        starts: dict[str, int] = {}
        for events in history.read():  # a root comes before the other events of its cascade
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

    # The labels and splits are sorted by alias, because the order of their rows could reveal who is who.
    labels = {
        alias(c, c): Label(source.labels[c].name, story and alias(story)) for c, story in _stories(source, history)
    }
    splits = {
        name: [dict(sorted((alias(cascade, cascade), part) for cascade, part in fold.items())) for fold in folds]
        for name, folds in source.splits.items()
    }
    return replace(source, labels=dict(sorted(labels.items())), splits=splits, read=read)


def _stories(source: Source, history: History) -> Iterator[tuple[str, str | None]]:
    """Yields each labelled cascade with its story. Stories are found now, as the texts that show them will be gone."""
    texts: dict[str, str] = {}
    groups = [label.group for label in source.labels.values()]
    for events in () if all(groups) else history.read():
        texts.update((str(event.cascade), event.text) for event in events if event.kind == "post" and event.text)
    stories = find_stories(groups, [texts.get(cascade, "") for cascade in source.labels]).tolist()
    for cascade, group, story in zip(source.labels, groups, stories, strict=True):
        yield cascade, str(story) if group or cascade in texts else None


def _binned(count: int | None) -> int | None:
    """Rounds a count down to the smallest one that gives the same WL tag."""
    return None if count is None or count < 0 else (1 << (count + 1).bit_length() - 1) - 1
