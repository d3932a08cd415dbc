"""Parses Bluesky Jetstream, both in its first form and in the envelope that newer servers add."""

from typing import Any

import msgspec

from rumorwatch.events import Event, Kind, Moment
from rumorwatch.platforms.attachments import card_texts, strings_at, with_attachments
from rumorwatch.platforms.parsed import Parsed

POST, REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"
SYNC = "#sync"
"""After a frame whose `$type` ends with this, the server sends an account's old records again."""
_SKIPPED = {"app.bsky.feed.like": "likes", "app.bsky.graph.follow": "follows", "app.bsky.graph.block": "blocks"}


class Reference(msgspec.Struct, gc=False):
    uri: str


class Reply(msgspec.Struct, gc=False):
    root: Reference
    parent: Reference


class PostRecord(msgspec.Struct, gc=False):
    text: str | None = None
    reply: Reply | None = None
    embed: Any = None
    """Anyone can define a kind of embed, so it may have any shape."""
    langs: Any = None
    tags: Any = None


class RepostRecord(msgspec.Struct, gc=False):
    subject: Reference
    via: Reference | None = None


class Commit(msgspec.Struct, gc=False):
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    rev: str | None = None
    record: msgspec.Raw = msgspec.Raw()
    """Anyone can define a collection, so only the records of those that we know are decoded."""


class Account(msgspec.Struct, gc=False):
    active: bool = True
    status: str | None = None


class Message(Commit):
    """One frame of Jetstream. The first form nests the commit under `commit`; a newer payload has its fields itself."""

    type: str | None = msgspec.field(default=None, name="$type")
    did: str | None = None
    time_us: int | None = None
    time: Moment | None = None
    commit: Commit | None = None
    account: Account | None = None
    sync: Commit | None = None
    payload: Message | None = None

    @property
    def seconds(self) -> float:
        """The server's time, in Unix seconds. A record's `createdAt` is set by the client, and can be years off."""
        if self.time_us is not None:
            return self.time_us / 1e6
        if self.time is None:
            raise ValueError("the event lacks the server's time")
        return self.time.timestamp()


_decode = msgspec.json.Decoder(Message).decode
_decode_post = msgspec.json.Decoder(PostRecord).decode
_decode_repost = msgspec.json.Decoder(RepostRecord).decode


def recognises(record: dict[str, Any]) -> bool:
    return {"did", "time_us"} <= record.keys() or {"$type", "payload"} <= record.keys()


def parse(raw: bytes, parsed: Parsed) -> None:
    frame = _decode(raw)
    message = frame.payload or frame
    commit = message.commit or message
    if not (frame.type or message.did):
        raise ValueError("not an event of Jetstream: it has no `did`")
    if commit.collection is None:
        _note_account(message, parsed)
        parsed.skipped.append("account events and notices")
    elif commit.collection not in (POST, REPOST):
        parsed.skipped.append(_SKIPPED.get(commit.collection, "records of other collections"))
    elif commit.operation == "update":
        parsed.skipped.append("later edits of a post")
    elif parsed.resyncs and _is_resent(message, commit, parsed):
        parsed.skipped.append("old records that a resync sends again")
    else:
        parsed.events.append(_event(message, commit, parsed))


def _note_account(message: Message, parsed: Parsed) -> None:
    """Records a resync or the deletion of an account."""
    if message.sync:
        revision = f"{message.did} {message.sync.rev}"
        parsed.resyncs[revision] = min(message.seconds, parsed.resyncs.get(revision, message.seconds))
    # An account that is deactivated, suspended or taken down may come back with its posts.
    elif message.account and not message.account.active and message.account.status == "deleted":
        parsed.note_deleted_account(str(message.did), message.seconds)


def _is_resent(message: Message, commit: Commit, parsed: Parsed) -> bool:
    """Whether a resync has sent this record again.

    Such a record has the resync's revision. So has the account's last real commit, but that came before the resync.
    """
    synced_at = parsed.resyncs.get(f"{message.did} {commit.rev}")
    return commit.operation != "delete" and synced_at is not None and message.seconds >= synced_at


def _event(message: Message, commit: Commit, parsed: Parsed) -> Event:
    if not message.did or not commit.rkey:
        raise ValueError("the commit lacks its `did` or its `rkey`")
    own, time = f"at://{message.did}/{commit.collection}/{commit.rkey}", message.seconds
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
        kind, ancestor, text = "post", own, _whole_text(post)
        if post.reply:
            kind, ancestor, parent = "reply", post.reply.root.uri, post.reply.parent.uri
        else:
            parsed.note_languages(own, post.langs)
            if parent := _quoted(post.embed):
                kind, ancestor = "quote", parent
    return Event(cascade=ancestor, id=own, parent=parent, kind=kind, time=time, author=message.did, text=text)


def _whole_text(post: PostRecord) -> str | None:
    if not (post.embed or post.tags):
        return post.text
    # A quote has its own card or pictures under `media`.
    media = post.embed.get("media", post.embed) if isinstance(post.embed, dict) else None
    attached = card_texts(media.get("external")) if isinstance(media, dict) else []
    for path in (("images", "alt"), ("items", "alt"), ("alt",)):  # pictures, a gallery, a video
        attached += strings_at(media, *path)
    return with_attachments(post.text, [*attached, *(f"#{tag}" for tag in strings_at(post.tags) if tag)])


def _quoted(embed: Any) -> str | None:
    """Returns the URI of the quoted post, if there is one.

    The URI is one level deeper if the quote has media too. Feeds and lists are embedded in the same way, but are not
    quotes.
    """
    if not embed:
        return None
    uris = (*strings_at(embed, "record", "uri"), *strings_at(embed, "record", "record", "uri"))
    return next((uri for uri in uris if f"/{POST}/" in uri), None)
