"""The options with which users describe their tables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.sources.tables.times import UNITS

EVENT_FIELDS: tuple[str, ...] = Event.__struct_fields__
FIELDS = (*EVENT_FIELDS, "label", "group")


@dataclass(frozen=True)
class TableOptions:
    """The checked values of --column, --time-format and --timezone."""

    columns: Mapping[str, str]
    """The table's own name for each of our fields that the user has named."""
    time_format: str | None
    zone: tzinfo | None

    @property
    def names_events(self) -> bool:
        """Whether --column names any field of an event, rather than only those of labels."""
        return not self.columns.keys().isdisjoint(EVENT_FIELDS)

    @property
    def describes_events(self) -> bool:
        """Whether any option says how the events are written."""
        return bool(self.names_events or self.time_format or self.zone)


def table_options(columns: Mapping[str, str] | None, time_format: str | None, timezone: str | None) -> TableOptions:
    """Checks the options. A pair in `columns` may have our field on either side."""
    named = {}
    for ours, theirs in (columns or {}).items():
        if ours.strip().lower() not in FIELDS:
            ours, theirs = theirs, ours
        if ours.strip().lower() not in FIELDS:
            raise RumorwatchError(f"--column {theirs}={ours}: neither side is one of {', '.join(FIELDS)}")
        named[ours.strip().lower()] = theirs.strip()
    if time_format and time_format not in UNITS and not re.search("%[Yy]", time_format):
        raise RumorwatchError(
            f"--time-format {time_format}: not one of {', '.join(UNITS)}, nor a pattern such as '%d/%m/%Y %H:%M'"
        )
    return TableOptions(named, time_format, _zone(timezone) if timezone else None)


def _zone(name: str) -> tzinfo:
    try:
        return (datetime.strptime(name, "%z").tzinfo or UTC) if name[0] in "+-" else ZoneInfo(name)
    except ValueError, KeyError, OSError:
        raise RumorwatchError(f"--timezone {name}: not a zone such as UTC, Europe/Berlin or +08:00") from None
