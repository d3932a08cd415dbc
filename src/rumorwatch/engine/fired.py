"""What the engine hands to a model: the windows that need a score."""

from dataclasses import dataclass
from functools import cached_property

from rumorwatch.engine.changes import Alerted
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Thread
from rumorwatch.features.ragged import Counts
from rumorwatch.features.snapshot import Trees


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
    serials: Array
    alerted: Alerted
    """The engine's own record of which cascades have raised their alert. It is not a column."""
    is_root_deleted: Array
    """Whether the root had been deleted by the end of the window."""

    @cached_property
    def cascades(self) -> list[str]:
        return self.names.tolist()  # type: ignore[no-any-return]
