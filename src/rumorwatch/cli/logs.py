"""A command shows only its own lines. A service dates them, and shows its libraries' errors too."""

import logging
import sys
import warnings
from datetime import UTC, datetime
from typing import Any

import msgspec

from rumorwatch.cli.output import log
from rumorwatch.errors import RumorwatchWarning


class _LibraryNoise(logging.Filter):
    """While the broker is away its clients report every attempt, thousands a second. One in a while will do."""

    INTERVAL_S = 10

    def __init__(self) -> None:
        super().__init__()
        self._shown_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == log.name:
            return True
        # A new cluster answers so until it has made its offsets topic, and the client simply asks again.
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


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        fields = {"time": time, "level": level, "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return msgspec.json.encode(fields).decode()


class _Dated(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Why it has failed is said as by any command."""
        return record.getMessage() if record.getMessage().startswith("error: ") else super().format(record)


def set_up_logging() -> None:
    _install(logging.Formatter(), logging.Filter(log.name))


def set_up_service_logging(form: str) -> None:
    text = _Dated("%(asctime)s %(levelname)s %(name)s: %(message)s")
    _install(_Json() if form == "json" else text, _LibraryNoise())
    sys.excepthook = lambda *error: log.critical("stopped by an unexpected error", exc_info=error)


def _install(formatter: logging.Formatter, chooser: logging.Filter) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    handler.addFilter(chooser)
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # its failures reach us as exceptions
    warnings.showwarning = _show_own_warning
    log.setLevel(logging.INFO)


def _show_own_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    """Those of libraries, such as a solver's in a trial whose settings are poor, are not shown."""
    if issubclass(category, RumorwatchWarning):
        log.warning("%s", message)
