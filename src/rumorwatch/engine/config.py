"""The settings that decide when a window closes, when it raises an alert, and when its state is freed."""

from dataclasses import dataclass

from rumorwatch.errors import RumorwatchError
from rumorwatch.windows import FOREVER, SECOND, UNITS, Window

NO_LIMIT = 2**31 - 1
# These limits are for live streams. A file has none, since it is read in shards that fit in memory.
MAX_CASCADE_SIZE = MAX_ORPHANS = 10_000_000


@dataclass(frozen=True)
class EngineConfig:
    """The settings of an engine, named after the commands' options. Durations are in microseconds."""

    min_size: int = 1
    lateness: int = 30 * SECOND
    grace: int = 48 * UNITS["h"]
    """How long a cascade takes late events. It outlasts the 36 hours after which a Bluesky feed can still resume."""
    orphan_wait: int | None = None
    """How long events wait for their root. The default is the horizon, so they wait until the root would expire."""
    alert_risk: float | None = None
    quiet_after: int = 5 * SECOND
    """How long an input with nothing new holds windows back before it counts as idle."""
    max_cascade_size: int = NO_LIMIT
    max_orphans: int = NO_LIMIT
    keep_deleted_text: bool = False
    """Whether a deleted post stays in memory, so that an earlier window can still be revised with its text."""
    allow_missing_text: bool = False
    """Whether a model that needs text may take over live cascades that a release before 0.5.0 stored without it."""

    def horizon(self, windows: tuple[Window, ...]) -> int:
        """How long after its root a cascade is kept, if its events come on time."""
        return windows[-1].length + self.lateness + self.grace


DEFAULT_CONFIG = EngineConfig()


def require_finite(windows: tuple[Window, ...]) -> None:
    """Raises if one of the windows is `all`."""
    if windows[-1].length == FOREVER:
        raise RumorwatchError("the window 'all' never closes in a live stream; use a model without it")
