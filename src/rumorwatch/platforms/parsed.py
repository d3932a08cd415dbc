"""What a platform's record gives."""

from dataclasses import dataclass, field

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
