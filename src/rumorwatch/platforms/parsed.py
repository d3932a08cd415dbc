"""The result of parsing a platform's records."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from rumorwatch.decoding import UNUSABLE, check_events, reason, without_half_pairs
from rumorwatch.events import Event

Parse = Callable[[bytes, "Parsed"], None]


@dataclass
class Parsed:
    """Collects what the parsers find in a series of records."""

    events: list[Event] = field(default_factory=list)
    """Each one's `cascade` is the furthest ancestor that its record names, which may itself have ancestors."""
    skipped: list[str] = field(default_factory=list)
    """For each record that gave no event, what kind of record it was."""
    first_versions: dict[str, str] = field(default_factory=dict)
    """For each later version of an edited post, the id of the first."""
    deleted_accounts: dict[str, float] = field(default_factory=dict)
    """When each deleted account was deleted, in Unix seconds."""
    resyncs: dict[str, float] = field(default_factory=dict)
    """When Jetstream began to send an account's records again. The key is the account and the records' revision."""
    failures: list[str] = field(default_factory=list)
    languages: dict[str, list[str]] | None = None
    """The language tags of each root and quote. They are collected only if this is not None."""

    def read(self, parse: Parse, records: Iterable[tuple[int, bytes]]) -> tuple[list[Event], list[tuple[int, str]]]:
        """Parses numbered records. Returns the valid events, and the number and cause of each failure.

        A broken record does not affect the others.
        """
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
        events, invalid = check_events(self.events)
        self.events = []
        return events, failures + [(origins[position], cause) for position, cause in invalid.items()]

    def note_languages(self, root: str, stated: object) -> None:
        """`stated` is a language tag or a list of them. Anything else counts as no language, and the post is kept."""
        if self.languages is not None and stated:
            tags = stated if isinstance(stated, list) else [stated]
            self.languages[root] = [tag for tag in tags if isinstance(tag, str)]

    def note_versions(self, versions: Sequence[object]) -> None:
        """`versions` has the ids of all versions of a post, from the first on."""
        for later in versions[1:]:
            if later != versions[0]:
                self.first_versions[str(later)] = str(versions[0])

    def note_deleted_account(self, account: str, time: float) -> None:
        """If an account is deleted twice, the later time is kept, because it covers more posts."""
        self.deleted_accounts[account] = max(time, self.deleted_accounts.get(account, time))

    def each(self, tweets: Iterable[msgspec.Raw], add: Callable[[msgspec.Raw], None]) -> None:
        """Calls `add` for each tweet of a page. A broken tweet is reported, and the rest of the page is still read."""
        for number, tweet in enumerate(tweets, 1):
            try:
                add(tweet)
            except UNUSABLE as error:
                self.failures.append(f"tweet {number}: {reason(error)}")
