"""The wall clock. The engine never reads it: the code that runs an engine passes the time in."""

import time


def wall_clock() -> int:
    """The present time in Unix microseconds."""
    return time.time_ns() // 1000
