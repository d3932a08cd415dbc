"""What a platform's record gives."""

from collections.abc import Callable, Iterable, Sequence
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
    deleted_accounts: dict[str, float] = field(default_factory=dict)
    """When each was deleted, in Unix seconds."""
    resyncs: dict[str, float] = field(default_factory=dict)
    """When Jetstream began to send an account's records again, by the account and their revision."""
    failures: list[str] = field(default_factory=list)
    languages: dict[str, list[str]] | None = None
    """The language tags of each root and quote. They are collected only if this is not None."""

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

    def note_versions(self, versions: Sequence[object]) -> None:
        """The ids of all versions of a post, the first one first."""
        for later in versions[1:]:
            if later != versions[0]:
                self.first_versions[str(later)] = str(versions[0])

    def note_deleted_account(self, account: str, time: float) -> None:
        """Of two deletions the later one covers more posts."""
        self.deleted_accounts[account] = max(time, self.deleted_accounts.get(account, time))

    def each(self, tweets: Iterable[msgspec.Raw], add: Callable[[msgspec.Raw], None]) -> None:
        """A broken tweet does not cost the rest of its page."""
        for number, tweet in enumerate(tweets, 1):
            try:
                add(tweet)
            except UNUSABLE as error:
                self.failures.append(f"tweet {number}: {reason(error)}")
