"""Bluesky Jetstream, in its first form and in the envelope of newer servers."""

from typing import Any

import msgspec

from rumorwatch.events import Event, Kind, Moment
from rumorwatch.platforms.parsed import Parsed

POST, REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"
_SKIPPED = {"app.bsky.feed.like": "likes", "app.bsky.graph.follow": "follows", "app.bsky.graph.block": "blocks"}


class Reference(msgspec.Struct, gc=False):
    uri: str


class Reply(msgspec.Struct, gc=False):
    root: Reference
    parent: Reference


class Embed(msgspec.Struct, gc=False):
    """A quote has its post's `uri` under `record`, one level deeper if it has media too."""

    uri: str | None = None
    record: "Embed | None" = None


class Post(msgspec.Struct, gc=False):
    text: str | None = None
    reply: Reply | None = None
    embed: Embed | None = None
    langs: Any = None


class Repost(msgspec.Struct, gc=False):
    subject: Reference
    via: Reference | None = None


class Commit(msgspec.Struct, gc=False):
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    record: msgspec.Raw = msgspec.Raw()
    """Anyone can define a collection, so only those that we know are decoded."""


class Message(Commit):
    """The first form has the commit's fields under `commit`; a payload has them itself."""

    type: str | None = msgspec.field(default=None, name="$type")
    did: str | None = None
    time_us: int | None = None
    time: Moment | None = None
    commit: Commit | None = None
    payload: "Message | None" = None


_decode = msgspec.json.Decoder(Message).decode
_decode_post = msgspec.json.Decoder(Post).decode
_decode_repost = msgspec.json.Decoder(Repost).decode


def recognises(record: dict[str, Any]) -> bool:
    return {"did", "time_us"} <= record.keys() or {"$type", "payload"} <= record.keys()


def parse(raw: bytes, parsed: Parsed) -> None:
    frame = _decode(raw)
    message = frame.payload or frame
    commit = message.commit or message
    if not (frame.type or message.did):
        raise ValueError("not an event of Jetstream: it has no `did`")
    if commit.collection is None:
        parsed.skipped.append("account events and notices")
    elif commit.collection not in (POST, REPOST):
        parsed.skipped.append(_SKIPPED.get(commit.collection, "records of other collections"))
    elif commit.operation == "update":
        parsed.skipped.append("later edits of a post")
    else:
        parsed.events.append(_event(message, commit, parsed))


def _event(message: Message, commit: Commit, parsed: Parsed) -> Event:
    # `createdAt` is the client's word, and can be years off.
    time = message.time if message.time_us is None else message.time_us / 1e6
    if time is None or not message.did or not commit.rkey:
        raise ValueError("the commit lacks its `did`, its `rkey` or the server's time")
    own = f"at://{message.did}/{commit.collection}/{commit.rkey}"
    if commit.operation == "delete":
        return Event(cascade=own, id=own, kind="delete", time=time)
    if not commit.record:
        raise ValueError("the commit has no `record`")

    kind: Kind
    text = parent = None
    if commit.collection == REPOST:
        repost = _decode_repost(commit.record)
        kind, ancestor, parent = "retweet", repost.subject.uri, (repost.via or repost.subject).uri
    else:
        post = _decode_post(commit.record)
        kind, ancestor, text = "post", own, post.text
        if post.reply:
            kind, ancestor, parent = "reply", post.reply.root.uri, post.reply.parent.uri
        elif parent := _quoted(post.embed):
            kind, ancestor = "quote", parent
        else:
            parsed.note_languages(own, post.langs)
    return Event(cascade=ancestor, id=own, parent=parent, kind=kind, time=time, author=message.did, text=text)


def _quoted(embed: Embed | None) -> str | None:
    """Feeds and lists are embedded in the same way, and are not quotes."""
    while embed and not embed.uri:
        embed = embed.record
    return embed.uri if embed and f"/{POST}/" in (embed.uri or "") else None
