"""What a platform's record gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import msgspec

from rumorwatch.decoding import UNUSABLE, check_events, reason, without_half_pairs
from rumorwatch.events import Event

Parse = Callable[[bytes, "Parsed"], None]


@dataclass
class Parsed:
    """Parsers add to it, record after record."""

    events: list[Event] = field(default_factory=list)
    """`cascade` is the furthest ancestor that the record names, which may itself have ancestors."""
    skipped: list[str] = field(default_factory=list)
    """What each record that gave no event was."""
    first_versions: dict[str, str] = field(default_factory=dict)
    """For each later version of an edited post, the id of the first."""
    failures: list[str] = field(default_factory=list)
    languages: dict[str, list[str]] | None = None
    """The language tags of each root. They are collected only if this is not None."""

    def read(self, parse: Parse, records: Iterable[tuple[int, bytes]]) -> tuple[list[Event], list[tuple[int, str]]]:
        """The sound events of numbered records, and each failure with its number. A broken record costs no other."""
        origins: list[int] = []
        failures = []
        for number, record in records:
            try:
                parse(without_half_pairs(record), self)
            except UNUSABLE as error:
                failures.append((number, reason(error)))
            while self.failures:
                failures.append((number, self.failures.pop(0)))
            origins += [number] * (len(self.events) - len(origins))
        events, unsound = check_events(self.events)
        self.events = []
        return events, failures + [(origins[position], cause) for position, cause in unsound.items()]

    def note_languages(self, root: str, stated: object) -> None:
        """A tag or a list of them. Anything else counts as none, and does not cost the post."""
        if self.languages is not None and stated:
            tags = stated if isinstance(stated, list) else [stated]
            self.languages[root] = [tag for tag in tags if isinstance(tag, str)]

    def each(self, tweets: Iterable[msgspec.Raw], add: Callable[[msgspec.Raw], None]) -> None:
        """A broken tweet does not cost the rest of its page."""
        for number, tweet in enumerate(tweets, 1):
            try:
                add(tweet)
            except UNUSABLE as error:
                self.failures.append(f"tweet {number}: {reason(error)}")


def as_first_versions(events: list[Event], first: Mapping[str, str]) -> list[Event]:
    """An edited post is one post, whose later versions are repeats."""
    for event in events if first else ():
        event.cascade, event.id = first.get(str(event.cascade), event.cascade), first.get(str(event.id), event.id)
        event.parent = first.get(str(event.parent), event.parent)
    return events
