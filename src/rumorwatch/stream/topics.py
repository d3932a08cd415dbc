"""The names and settings of the topics of one prefix."""

import re
from collections.abc import Iterable

from rumorwatch.errors import RumorwatchError

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
COMPACTED_WITHIN_MS = _DAY_MS
# Kafka neither compacts nor deletes the open segment, and by default it keeps one open for a week.
_HOURLY = {"segment.ms": str(_HOUR_MS)}
_FOR_A_WEEK = {"retention.ms": str(7 * _DAY_MS), "segment.ms": str(_DAY_MS)}
RESULT_SETTINGS = {"cleanup.policy": "compact,delete"} | _FOR_A_WEEK
"""The settings of the scores and the alerts: the latest record of each key, for a week."""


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
        compacted, deleted = {"cleanup.policy": "compact"}, {"cleanup.policy": "delete"}
        self.configs: dict[str, dict[str, str]] = {
            self.events: {},
            self.labels: compacted,
            self.scores: RESULT_SETTINGS,
            self.alerts: RESULT_SETTINGS,
            self.rejected: deleted | _FOR_A_WEEK,
            self.receipts: deleted | _HOURLY | {"retention.ms": str(3 * _HOUR_MS)},  # an answer may hold a post's text
            self.forward: deleted | _FOR_A_WEEK | _HOURLY,
            self.state: compacted | _HOURLY | {"max.compaction.lag.ms": str(COMPACTED_WITHIN_MS)},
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
