"""Writes small made-up sources in the layouts of the real ones, and reads any source plainly."""

import json
import time
from itertools import chain

from rumorwatch import api
from rumorwatch.sources.history import History
from streams import T0


def write(folder, files):
    """Text and bytes are written as they are, and anything else as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def snowflake(seconds):
    return str((seconds * 1000 - 1_288_834_974_657) << 22)


def tweet(id, after, answers=None, user=1, **fields):
    """A tweet of X API v1.1, posted `after` seconds from T0."""
    return {
        "id": id,
        "id_str": str(id),
        "created_at": time.strftime("%a %b %d %H:%M:%S +0000 %Y", time.gmtime(T0 + after)),
        "text": f"tweet {id}",
        "in_reply_to_status_id": answers,
        "retweet_count": 999,
        "user": {"id": user, "followers_count": 10 * user, "friends_count": user},
    } | fields


def thread(path, source, replies=(), folders=("source-tweets", "reactions")):
    files = {f"{path}/{source['id']}/{folders[0]}/{source['id']}.json": source}
    return files | {f"{path}/{source['id']}/{folders[1]}/{reply['id']}.json": reply for reply in replies}


class Read:
    """A source's repaired events by id, and its labels as plain pairs."""

    def __init__(self, source, **options):
        self.rejections = api.Rejections()
        self.source = api.open_source(source, self.rejections, **options)
        self.events = list(chain.from_iterable(History(self.source).read()))
        nodes = [event for event in self.events if event.kind != "delete"]
        self.cascades = {str(event.cascade): set() for event in nodes}
        for event in nodes:
            self.cascades[str(event.cascade)].add(str(event.id))
        # An event that is also in the cascade of a quote is given as it is in the largest of its cascades.
        nodes.sort(key=lambda event: len(self.cascades[str(event.cascade)]))
        self.by_id = {str(event.id): event for event in nodes}
        self.labels = {cascade: tuple(label) for cascade, label in self.source.labels.items()}
        self.rejected = self.rejections.count

    @property
    def shape(self):
        """For each id: its cascade, kind, parent and seconds from T0."""
        return {
            id: (
                str(event.cascade),
                event.kind,
                None if event.kind == "post" else str(event.parent or event.cascade),
                event.time and round(event.time.timestamp() - T0, 3),
            )
            for id, event in self.by_id.items()
        }
