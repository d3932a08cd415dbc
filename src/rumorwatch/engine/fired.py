"""What the engine hands to a model: the windows that need a score."""

from dataclasses import dataclass
from functools import cached_property

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Thread
from rumorwatch.features.ragged import Counts
from rumorwatch.features.snapshot import Trees


class StandingAlerts:
    """The alert that stands for each cascade. It is that of the earliest window whose latest score qualifies."""

    def __init__(self) -> None:
        self.windows: dict[int, int] = {}
        """The position of the window that raised each alert, by the cascade's key."""
        self.withdrawn: dict[int, str] = {}
        """The id, by key, of each cascade that has lost its alert since this was last emptied."""

    def reconsider(self, fired: FiredWindows) -> None:
        """Withdraws each alert whose window, or an earlier one, is scored again. `claim` may then replace it.

        Nothing else can change an alert. And a window is never revised without all the closed windows after it.
        """
        for row, key in enumerate(fired.keys.tolist() if self.windows else ()):
            if key in self.windows and fired.windows[row] <= self.windows[key]:
                del self.windows[key]
                self.withdrawn[key] = fired.names[row]

    def claim(self, key: int, window: int) -> bool:
        """Records that this window raises the cascade's alert. Returns False if an earlier window's stands."""
        if key in self.windows:
            return False
        self.windows[key] = window
        self.withdrawn.pop(key, None)
        return True


@dataclass(frozen=True)
class FiredWindows:
    """The windows that closed or changed in one tick. Each column has one entry per window, in order of `as_of`."""

    names: Array
    """The cascades' ids. They stay in an array, since millions of Python strings would fragment the heap."""
    windows: Array
    """Each window's position among the engine's windows."""
    revisions: Array
    as_of: Array
    sizes: Array
    counts: Counts
    trees: Trees | None
    threads: list[Thread] | None
    root_times: Array
    """Evaluation uses these to split history by date. No detector is given them."""
    keys: Array
    alerts: StandingAlerts
    """The engine's own record of the alerts that its cascades have raised. It is not a column."""
    is_root_deleted: Array
    """Whether the root had been deleted by the end of the window."""

    @cached_property
    def cascades(self) -> list[str]:
        return self.names.tolist()  # type: ignore[no-any-return]
