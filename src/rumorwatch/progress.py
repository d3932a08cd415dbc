"""Reports the progress of long jobs as log lines, which read the same in a terminal and in a log file."""

import logging
import time

log = logging.getLogger("rumorwatch")

INTERVAL_S = 2.0


class Progress:
    """Logs how far a job has come, at most once per INTERVAL_S. A job that ends sooner logs nothing."""

    def __init__(self, job: str, total: int | None = None) -> None:
        self._job, self._total = job, total
        self._done = 0
        self._shown_at = time.monotonic()

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if time.monotonic() - self._shown_at >= INTERVAL_S:
            self._shown_at = time.monotonic()
            how_far = f"{self._done / self._total:.0%}" if self._total else f"{self._done:,}"
            log.info("%s: %s", self._job, how_far)
