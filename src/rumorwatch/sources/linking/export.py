"""Links the events of an export, all of which are known before the first one is passed on."""

from collections.abc import Iterator

import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.hashing import keys_of
from rumorwatch.sources.linking.ancestry import Ancestry
from rumorwatch.sources.linking.rules import contradicts_top, in_cascades
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.source import ReadEvents

_DISAGREEING_COPIES = "copies of a post that lack the link of another copy"
_ON_CYCLES = "posts that are their own ancestor"


def link(read: ReadEvents, report: ReadReport) -> Iterator[list[Event]]:
    """Gives each event its real cascade. A further copy, for the cascade of a quote, comes at the end of its batch."""
    ancestry, copies, copied_nodes = Ancestry(read), 0, [keys_of([])]
    for events in read():
        linked, added = _link_batch(events, ancestry, report)
        copies += len(added)
        copied_nodes.append(keys_of([f"{copy.cascade} {copy.id}" for copy in added if copy.kind != "delete"]))
        yield linked + added
    nodes = np.concatenate(copied_nodes)
    report.derive("copies of events, in the cascades that quotes start", copies, len(nodes) - len(np.unique(nodes)))


def _link_batch(events: list[Event], ancestry: Ancestry, report: ReadReport) -> tuple[list[Event], list[Event]]:
    """Returns the events that are kept, each in its first cascade, and the copies for their other cascades."""
    own, named = keys_of([event.id for event in events]), keys_of([event.cascade for event in events])
    tops, (quotes, has_quote), starts = ancestry.tops(named), ancestry.quotes(own), ancestry.starts_cascade(own)
    # Most events already name their top and have nothing to do with a quote. The rules would leave them as they are.
    rows = np.flatnonzero((tops != named) | (tops == own) | has_quote | starts)
    knows_parent = ancestry.has_ancestor(keys_of([events[row].parent or "" for row in rows.tolist()]))
    columns = [column[rows] for column in (tops, tops != named, quotes, has_quote, starts)]
    columns += [rows, knows_parent, ancestry.is_root(tops[rows])]

    dropped, added = set[int](), list[Event]()
    for top_key, is_moved, quote_key, is_quoted, is_start, row, has_parent, has_root in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        event = events[row]
        top = ancestry.ids[top_key] if is_moved else str(event.cascade)
        if contradicts_top(event, top):
            report.skipped[_DISAGREEING_COPIES if event.kind == "post" else _ON_CYCLES] += 1
            dropped.add(row)
            continue
        # The next two steps need to know what will never come, so a feed cannot take them.
        if is_moved and not has_parent and event.kind != "delete":
            event.parent = event.cascade  # the nearest ancestor that the export has
        event.cascade = top
        if is_quoted or is_start:
            # A cascade whose root is absent cannot be scored, so the event leaves it for that of the quote.
            quote = ancestry.ids[quote_key] if is_quoted and quote_key != top_key else None
            events[row], *others = in_cascades(event, top if has_root else None, quote, is_start).values() or [event]
            added += others
    return [event for row, event in enumerate(events) if row not in dropped] if dropped else events, added
