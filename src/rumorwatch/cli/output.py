"""Results go to standard output; messages and progress go to standard error."""

import logging
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from rumorwatch.replay.report import Report

log = logging.getLogger("rumorwatch")


def json_lines(records: Sequence[object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def print_records(records: Sequence[object]) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(json_lines(records))
    sys.stdout.buffer.flush()


def print_report(report: Report) -> None:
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
