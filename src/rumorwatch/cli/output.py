"""Results go to standard output; messages and progress go to standard error."""

import logging
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from rumorwatch.replay.report import Report

log = logging.getLogger("rumorwatch")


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
        place = (record.pathname, record.lineno)
        if record.created - self._shown_at.get(place, 0) < self.INTERVAL_S:
            return False
        self._shown_at[place] = record.created
        return True


def set_up_logging(service: bool) -> None:
    """A service dates its lines and shows its libraries' errors; a command shows only its own lines."""
    handler = logging.StreamHandler()
    if service:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        handler.addFilter(_LibraryNoise())
    else:
        handler.addFilter(logging.Filter("rumorwatch"))
    logging.basicConfig(level=logging.ERROR, format="%(message)s", handlers=[handler], force=True)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # its failures reach us as exceptions
    logging.captureWarnings(True)  # such as a solver's, in a trial whose settings are poor
    log.setLevel(logging.INFO)


def json_lines(records: Sequence[object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def print_records(records: Sequence[object]) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(json_lines(records))
    sys.stdout.buffer.flush()


def print_report(report: "Report") -> None:
    if report.seen:
        log.warning("left out of the F1, because the model has seen them in training: %d cascades", report.seen)
    if report.in_seen_groups:
        log.warning(
            "%d measured cascades are of groups that the model was trained on, which flatters the F1",
            report.in_seen_groups,
        )
    if report.results:
        print(report.table())
    else:
        log.warning("no F1: none of the %d scores is of a labelled, unseen cascade", len(report.scores))
