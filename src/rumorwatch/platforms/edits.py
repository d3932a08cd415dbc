"""On X an edit gives a post a new id and a new time. We keep one post, with the id and time of its first version."""

from collections.abc import Mapping

from rumorwatch.events import Event
from rumorwatch.platforms.snowflake import has_time, posted_ms


def as_first_versions(events: list[Event], first_versions: Mapping[str, str]) -> list[Event]:
    """Changes the events in place to name first versions. `first_versions` maps each later id to the first one."""
    for event in events if first_versions else ():
        if first := first_versions.get(str(event.id)):
            event.id = first
            if event.kind != "delete" and has_time(first):
                event.time = posted_ms(first) // 1000  # in whole seconds, like `created_at`
        event.cascade = first_versions.get(str(event.cascade), event.cascade)
        event.parent = first_versions.get(str(event.parent), event.parent)
    return events
