"""X API v2: pages, the stream's output, and tweets that twarc has flattened."""

import html
from typing import Any

import msgspec

from rumorwatch.events import Event, Kind, Moment
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.platforms.snowflake import posted_ms

KINDS: dict[str | None, Kind] = {"retweeted": "retweet", "replied_to": "reply", "quoted": "quote"}
_TWEET_FIELDS = {"referenced_tweets", "conversation_id", "edit_history_tweet_ids", "__twarc"}

_DIGITS_OF_A_TIMED_ID = 15


class Metrics(msgspec.Struct, gc=False):
    followers_count: int | None = None
    following_count: int | None = None


class User(msgspec.Struct, gc=False):
    id: str | int | None = None
    public_metrics: Metrics | None = None


class Note(msgspec.Struct, gc=False):
    text: str | None = None


class Deletion(msgspec.Struct, gc=False):
    tweet: "Tweet"
    event_at: Moment


class Tweet(msgspec.Struct, gc=False):
    id: str | int | None = None
    text: str | None = None
    lang: Any = None
    note_tweet: Note | None = None
    created_at: Moment | None = None
    conversation_id: str | int | None = None
    author_id: str | int | None = None
    author: User | None = None
    edit_history_tweet_ids: list[str | int] | None = None
    referenced_tweets: "list[Tweet] | None" = None
    type: str | None = None
    """Of a reference. Flattening fills the referenced tweet in beside it."""
    delete: Deletion | None = None


class Includes(msgspec.Struct, gc=False):
    users: list[User] = []
    tweets: list[msgspec.Raw] = []


class Record(Tweet):
    data: list[msgspec.Raw] | Tweet | None = None
    includes: Includes | None = None
    errors: msgspec.Raw = msgspec.Raw()
    meta: msgspec.Raw = msgspec.Raw()


_decode = msgspec.json.Decoder(Record).decode
_decode_tweet = msgspec.json.Decoder(Tweet).decode
_NO_INCLUDES, _NO_METRICS = Includes(), Metrics()


def recognises(record: dict[str, Any]) -> bool:
    data = record.get("data")
    if isinstance(data, list | dict):
        first = data[0] if data and isinstance(data, list) else data
        fields = first.keys() if isinstance(first, dict) and "cascade" not in first else set()
        return "meta" in record or "delete" in fields or {"id", "text"} <= fields
    is_empty_page = isinstance(record.get("meta"), dict) and "result_count" in record["meta"]
    return is_empty_page or ({"id", "text"} <= record.keys() and bool(_TWEET_FIELDS & record.keys()))


def parse(raw: bytes, parsed: Parsed) -> None:
    record = _decode(raw)
    if not record.data and record.id is None:
        if not (record.errors or record.meta):
            raise ValueError("not a record of X API v2: it has neither `data` nor `id`")
        parsed.skipped.append("errors and empty pages")
        return
    includes = record.includes or _NO_INCLUDES
    users = {user.id: user for user in includes.users} if includes.users else {}
    if isinstance(record.data, list):
        parsed.each(record.data, lambda raw: _add_result(_decode_tweet(raw), users, parsed))
    else:
        _add_result(record.data or record, users, parsed)
    # An included tweet comes with its author's counts as they were later, when it was shared.
    parsed.each(includes.tweets, lambda raw: _add(_decode_tweet(raw), None, parsed))


def _add_result(tweet: Tweet, users: dict[str | int | None, User], parsed: Parsed) -> None:
    if tweet.delete:
        target = str(tweet.delete.tweet.id)
        parsed.events.append(Event(cascade=target, id=target, kind="delete", time=tweet.delete.event_at))
    elif tweet.id is None or tweet.text is None:
        parsed.skipped.append("counts, users and other records that are not tweets")
    else:
        _add(tweet, tweet.author or users.get(tweet.author_id), parsed)


def _add(tweet: Tweet, counted: User | None, parsed: Parsed) -> None:
    own, references = str(tweet.id), tweet.referenced_tweets or []
    conversation = str(tweet.conversation_id or own)
    versions = tweet.edit_history_tweet_ids or []
    for version in versions[1:]:
        parsed.first_versions[str(version)] = str(versions[0])

    kind: Kind = "post"
    parent = None
    for reference in references:
        # A reply that also quotes belongs to its conversation.
        if reference.type in KINDS and kind in ("post", "quote"):
            kind, parent = KINDS[reference.type], str(reference.id)
    if kind in ("post", "quote") and conversation != own and conversation not in map(str, versions):
        kind, parent = "reply", None
    text = (tweet.note_tweet and tweet.note_tweet.text) or tweet.text
    if kind == "post" and text and text.startswith("RT @") and tweet.conversation_id is None:
        parsed.skipped.append("retweets that do not name their original (ask the API for referenced_tweets)")
        return
    if tweet.id is None or not (tweet.created_at or len(own) >= _DIGITS_OF_A_TIMED_ID):
        raise ValueError("the tweet has no `id`, or no `created_at`")
    if kind == "post":
        parsed.note_languages(str(versions[0]) if versions else own, tweet.lang)
    metrics = (counted and counted.public_metrics) or _NO_METRICS
    author = tweet.author_id or (tweet.author and tweet.author.id)
    parsed.events.append(
        Event(
            cascade=conversation if kind == "reply" and conversation != own else parent or own,
            id=own,
            parent=parent,
            kind=kind,
            time=tweet.created_at or posted_ms(own) / 1000,
            author=str(author) if author else None,
            text=None if text is None or kind == "retweet" else html.unescape(text),
            followers=metrics.followers_count,
            followees=metrics.following_count,
        )
    )
    for reference in references:
        if reference.text is not None:
            _add(reference, None, parsed)
