"""Applies the records of an export that change other records: edits, and the deletion of whole accounts."""

from collections.abc import Iterator

from rumorwatch.events import Event, seconds_of
from rumorwatch.platforms.edits import as_first_versions
from rumorwatch.sources.linking.rules import unlinked_delete
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.source import ReadEvents


def with_earliest_versions(
    read: ReadEvents, first_versions: dict[str, str], report: ReadReport
) -> Iterator[list[Event]]:
    """Keeps one version of each edited post: the earliest that the export has, under the id of the first."""
    edited = first_versions.keys() | first_versions.values()
    present = {str(e.id) for events in read() for e in events if e.id in edited and e.kind != "delete"}
    # Ids grow with time, so the earliest version is written last.
    earliest = {first_versions.get(id, id): id for id in sorted(present, key=lambda id: (len(id), id), reverse=True)}
    superseded = present.difference(earliest.values())
    for events in read():
        kept = [event for event in events if event.kind == "delete" or event.id not in superseded]
        report.skipped.update(["later edits of a post"] * (len(events) - len(kept)))
        yield as_first_versions(kept, first_versions)


def with_account_deletes(
    read: ReadEvents, deleted_accounts: dict[str, float], report: ReadReport
) -> Iterator[list[Event]]:
    """Adds a delete for each post and repost that an account had made before it was deleted."""
    for events in read():
        deletes = {
            event.id: unlinked_delete(str(event.id), time)
            for event in events
            if (time := deleted_accounts.get(str(event.author))) is not None and seconds_of(event.time) <= time
        }
        report.derive("deletes, of the posts of deleted accounts", len(deletes))
        yield [*events, *deletes.values()]
