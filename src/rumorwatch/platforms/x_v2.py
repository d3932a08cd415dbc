"""X API v2: pages, the stream's output, and tweets that twarc has flattened.

X has renamed the fields that had "tweet" in their names to "post". One reply may have both spellings.
"""

import html
from typing import Any

import msgspec

from rumorwatch.events import Event, Kind, Moment
from rumorwatch.platforms.attachments import card_texts, strings_at, with_attachments
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.platforms.snowflake import has_time, posted_ms

KINDS: dict[str | None, Kind] = {"retweeted": "retweet", "replied_to": "reply", "quoted": "quote"}
_TWEET_FIELDS = {"referenced_tweets", "conversation_id", "edit_history_tweet_ids", "__twarc"}
_TWEET_FIELDS |= {"referenced_posts", "edit_history_post_ids"}


class PublicMetrics(msgspec.Struct, gc=False):
    followers_count: int | None = None
    following_count: int | None = None


class User(msgspec.Struct, gc=False):
    id: str | int | None = None
    public_metrics: PublicMetrics | None = None


class Note(msgspec.Struct, gc=False):
    text: str | None = None


class Entities(msgspec.Struct, gc=False):
    urls: Any = None


class Deletion(msgspec.Struct, gc=False):
    tweet: Tweet
    event_at: Moment


class AccountDeletion(msgspec.Struct, gc=False):
    user: User
    event_at: Moment


class Tweet(msgspec.Struct, gc=False):
    id: str | int | None = None
    text: str | None = None
    lang: Any = None
    note_tweet: Note | None = None
    note_post: Note | None = None
    entities: Entities | list[Any] | None = None
    attachments: Any = None
    media_metadata: Any = None
    article: Any = None
    created_at: Moment | None = None
    conversation_id: str | int | None = None
    author_id: str | int | None = None
    author: User | None = None
    edit_history_tweet_ids: list[str | int] | None = None
    edit_history_post_ids: list[str | int] | None = None
    referenced_tweets: list[Tweet] | None = None
    referenced_posts: list[Tweet] | None = None
    type: str | None = None
    """Set only in a reference to another tweet. When twarc flattens a page, it adds that tweet's fields beside it."""
    delete: Deletion | None = None
    user_delete: AccountDeletion | None = None


class Media(msgspec.Struct, gc=False):
    media_key: Any = None
    alt_text: Any = None


class Includes(msgspec.Struct, gc=False):
    users: list[User] = []
    media: list[Media] = []
    tweets: list[msgspec.Raw] = []
    posts: list[msgspec.Raw] = []


class Payload(Tweet):
    """One line of an export: a page, a message of the stream, or a flattened tweet."""

    data: list[msgspec.Raw] | Tweet | None = None
    includes: Includes | None = None
    errors: msgspec.Raw = msgspec.Raw()
    meta: msgspec.Raw = msgspec.Raw()


_decode = msgspec.json.Decoder(Payload).decode
_decode_tweet = msgspec.json.Decoder(Tweet).decode
_NO_INCLUDES, _NO_METRICS = Includes(), PublicMetrics()


def recognises(record: dict[str, Any]) -> bool:
    data = record.get("data")
    if isinstance(data, list | dict):
        first = data[0] if data and isinstance(data, list) else data
        fields = set(first) if isinstance(first, dict) and "cascade" not in first else set()
        return "meta" in record or not fields.isdisjoint(["delete", "user_delete"]) or {"id", "text"} <= fields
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
    alt_texts = {str(media.media_key): media.alt_text for media in includes.media} if includes.media else {}
    if isinstance(record.data, list):
        parsed.each(record.data, lambda raw: _add_result(_decode_tweet(raw), users, alt_texts, parsed))
    else:
        _add_result(record.data or record, users, alt_texts, parsed)
    # An included tweet comes with its author's counts as they were later, when it was shared.
    if included := includes.tweets + includes.posts:
        parsed.each(included, lambda raw: _add(_decode_tweet(raw), None, alt_texts, parsed))


def _add_result(tweet: Tweet, users: dict[str | int | None, User], alt_texts: dict[str, Any], parsed: Parsed) -> None:
    if tweet.delete:
        target = str(tweet.delete.tweet.id)
        parsed.events.append(Event(cascade=target, id=target, kind="delete", time=tweet.delete.event_at))
    elif tweet.user_delete:
        parsed.note_deleted_account(str(tweet.user_delete.user.id), tweet.user_delete.event_at.timestamp())
        parsed.skipped.append("deletions of accounts")
    elif tweet.id is None or tweet.text is None:
        parsed.skipped.append("counts, users and other records that are not tweets")
    else:
        _add(tweet, tweet.author or users.get(tweet.author_id), alt_texts, parsed)


def _add(tweet: Tweet, counted: User | None, alt_texts: dict[str, Any], parsed: Parsed) -> None:
    """Adds the tweet's event, and those of tweets that are flattened into it. `counted` gives the follower counts."""
    own, references = str(tweet.id), tweet.referenced_tweets or tweet.referenced_posts or []
    conversation = str(tweet.conversation_id or own)
    versions = tweet.edit_history_tweet_ids or tweet.edit_history_post_ids or []
    if versions[1:]:
        parsed.note_versions(versions)

    kind: Kind = "post"
    parent = None
    for reference in references:
        # A reply that also quotes belongs to its conversation.
        if reference.type in KINDS and kind in ("post", "quote"):
            kind, parent = KINDS[reference.type], str(reference.id)
    if kind in ("post", "quote") and conversation != own and conversation not in map(str, versions):
        kind, parent = "reply", None
    if kind == "post" and tweet.text and tweet.text.startswith("RT @") and tweet.conversation_id is None:
        parsed.skipped.append("retweets that do not name their original (ask the API for referenced_tweets)")
        return
    if tweet.id is None or not (tweet.created_at or has_time(own)):
        raise ValueError("the tweet has no `id`, or no `created_at`")
    if kind in ("post", "quote"):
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
            text=None if kind == "retweet" else _whole_text(tweet, alt_texts),
            followers=metrics.followers_count,
            followees=metrics.following_count,
        )
    )
    for reference in references:
        if reference.text is not None:
            _add(reference, None, alt_texts, parsed)


def _whole_text(tweet: Tweet, alt_texts: dict[str, Any]) -> str | None:
    """The longest form of the text, followed by its link cards, article preview and alt text."""
    note = tweet.note_tweet or tweet.note_post
    text = (note and note.text) or tweet.text
    text = text and html.unescape(text)
    attached = card_texts(tweet.entities.urls) if isinstance(tweet.entities, Entities) and tweet.entities.urls else []
    if tweet.article or tweet.attachments or tweet.media_metadata:
        attached += (*strings_at(tweet.article, "title"), *strings_at(tweet.article, "preview_text"))
        attached += strings_at([alt_texts.get(key) for key in strings_at(tweet.attachments, "media_keys")])
        attached += strings_at(tweet.attachments, "media", "alt_text")  # where twarc has flattened it
        attached += strings_at(tweet.media_metadata, "alt_text")
    return with_attachments(text, attached) if attached else text
