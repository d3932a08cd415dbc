"""The names and settings of the topics of one prefix."""

import re
from collections.abc import Iterable

from rumorwatch.errors import RumorwatchError

_HOUR_MS = 3_600_000
COMPACTED_WITHIN_MS = 24 * _HOUR_MS


class Topics:
    """The topics and the consumer group of one prefix.

    A shadow shares the inputs and the labels with the live workers. Its group and its other topics are its own.
    """

    def __init__(self, prefix: str, others: Iterable[str] = (), shadow: str | None = None) -> None:
        self.prefix = _checked(prefix, "prefix", 200)
        self.group = own = prefix if shadow is None else f"{prefix}.shadow.{_checked(shadow, 'shadow', 32)}"
        self.events, self.labels = f"{prefix}.events", f"{prefix}.labels"
        self.scores, self.alerts = f"{own}.scores", f"{own}.alerts"
        self.rejected, self.receipts = f"{own}.rejected", f"{own}.receipts"
        self.forward, self.state = f"{own}.forward", f"{own}.state"
        # Kafka neither compacts nor deletes the open segment, and by default it keeps one open for a week.
        hourly, compacted = {"segment.ms": str(_HOUR_MS)}, {"cleanup.policy": "compact"}
        self.configs: dict[str, dict[str, str]] = {
            self.events: {},
            self.labels: compacted,
            self.scores: compacted,
            self.alerts: {},
            self.rejected: {},
            self.receipts: {"retention.ms": str(24 * _HOUR_MS)},
            self.forward: hourly,
            self.state: compacted | hourly | {"max.compaction.lag.ms": str(COMPACTED_WITHIN_MS)},
        }
        named = {_checked(name.strip(), "topic", 249) for names in others for name in names.split(",")}
        self.others = sorted(named - {self.events})
        """The user's further topics of live events."""
        if own_outputs := self.configs.keys() & self.others:
            raise RumorwatchError(f"{min(own_outputs)} is one of the workers' own topics, and holds no events")
        self.inputs = [self.events, *self.others]


def _checked(name: str, role: str, longest: int) -> str:
    if not re.fullmatch(rf"[A-Za-z0-9._-]{{1,{longest}}}", name):
        raise RumorwatchError(f"the {role} {name!r} must be 1 to {longest} letters, digits, '.', '_' or '-'")
    return name


def partition_count_changed(before: int, after: int) -> RumorwatchError:
    """The error for an events topic whose number of partitions differs from that of the stored state."""
    return RumorwatchError(
        f"the events topic has {after} partitions, but the state was stored for {before}. A cascade's "
        "partition follows from that number, so going on would split cascades. Start over with a new --prefix"
    )
