"""The wall clock, which only the hosts read."""

import time


def wall_clock() -> int:
    """Unix microseconds."""
    return time.time_ns() // 1000
