"""What a platform's record gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgspec

from rumorwatch.decoding import UNUSABLE, reason
from rumorwatch.events import Event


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

    def each(self, tweets: Iterable[msgspec.Raw], add: Callable[[msgspec.Raw], None]) -> None:
        """A broken tweet does not cost the rest of its page."""
        for number, tweet in enumerate(tweets, 1):
            try:
                add(tweet)
            except UNUSABLE as error:
                self.failures.append(f"tweet {number}: {reason(error)}")
