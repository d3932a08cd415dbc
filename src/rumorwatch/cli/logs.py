"""Logging. A command logs only its own messages. A service adds timestamps, and logs its libraries' errors too."""

import logging
import sys
import warnings
from datetime import UTC, datetime
from typing import Any

import msgspec

from rumorwatch.cli.output import log
from rumorwatch.errors import RumorwatchWarning


class _LibraryNoiseFilter(logging.Filter):
    """Lets each of a library's log statements through at most once per INTERVAL_S, and drops harmless errors.

    While the broker is unreachable, its clients would otherwise log thousands of attempts a second.
    """

    INTERVAL_S = 10

    def __init__(self) -> None:
        super().__init__()
        self._shown_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == log.name:
            return True
        # A new cluster gives this error until it has created its offsets topic, and the client simply retries.
        if "GroupCoordinatorNotAvailableError" in record.getMessage():
            return False
        # aiokafka leaves the error of a fenced producer in futures of its own. The worker has reported it.
        if record.name == "asyncio" and record.exc_info and "aiokafka" in type(record.exc_info[1]).__module__:
            return False
        place = (record.pathname, record.lineno)
        if record.created - self._shown_at.get(place, 0) < self.INTERVAL_S:
            return False
        self._shown_at[place] = record.created
        return True


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        fields = {"time": time, "level": level, "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return msgspec.json.encode(fields).decode()


class _TimestampFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Leaves the final error message without a timestamp, so that it looks the same as for any command."""
        return record.getMessage() if record.getMessage().startswith("error: ") else super().format(record)


def set_up_logging() -> None:
    _install(logging.Formatter(), logging.Filter(log.name))


def set_up_service_logging(form: str) -> None:
    text = _TimestampFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    _install(_JsonFormatter() if form == "json" else text, _LibraryNoiseFilter())
    sys.excepthook = lambda *error: log.critical("stopped by an unexpected error", exc_info=error)


def _install(formatter: logging.Formatter, log_filter: logging.Filter) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    handler.addFilter(log_filter)
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # its failures reach us as exceptions
    warnings.showwarning = _show_own_warning
    log.setLevel(logging.INFO)


def _show_own_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    """Logs our own warnings. Those of libraries are hidden, such as a solver's in a tuning trial with poor settings."""
    if issubclass(category, RumorwatchWarning):
        log.warning("%s", message)
