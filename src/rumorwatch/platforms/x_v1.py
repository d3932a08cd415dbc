"""Parses X API v1.1: tweets, search results and the stream's notices."""

import html
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import msgspec

from rumorwatch.events import Event, Kind
from rumorwatch.platforms.attachments import card_texts, strings_at, with_attachments
from rumorwatch.platforms.parsed import Parsed

NOTICES = {"limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning", "errors"}


class Identified(msgspec.Struct, gc=False):
    """An object whose id is given as a number, as text, or as both."""

    id: int | float | str | None = None
    id_str: str | None = None

    @property
    def key(self) -> str | None:
        return _id(self.id_str, self.id)


class User(Identified):
    followers_count: int | None = None
    friends_count: int | None = None


class Extended(msgspec.Struct, gc=False):
    full_text: str | None = None
    entities: Any = None
    extended_entities: Any = None


class Tweet(Identified):
    created_at: str | None = None
    text: str | None = None
    full_text: str | None = None
    lang: Any = None
    entities: Any = None
    extended_entities: Any = None
    extended_tweet: Extended | None = None
    edit_history: Any = None
    ext_edit_control: Any = None
    user: User | None = None
    in_reply_to_status_id: int | float | str | None = None
    in_reply_to_status_id_str: str | None = None
    quoted_status_id: int | float | str | None = None
    quoted_status_id_str: str | None = None
    quoted_status: Tweet | None = None
    retweeted_status: Tweet | None = None

    def link(self) -> tuple[Kind, str | None]:
        """Returns the tweet's kind and its parent. A reply that also quotes belongs to its conversation."""
        if self.retweeted_status:
            return "retweet", self.retweeted_status.key
        if answered := _id(self.in_reply_to_status_id_str, self.in_reply_to_status_id):
            return "reply", answered
        quoted = _id(self.quoted_status_id_str, self.quoted_status_id) or (self.quoted_status or Tweet()).key
        return ("quote", quoted) if quoted else ("post", None)

    def versions(self) -> list[str]:
        """The ids of the tweet's versions, as either the enterprise API or the standard one lists them."""
        control = self.ext_edit_control
        return [
            *strings_at(self.edit_history, "edit_tweet_ids"),
            *strings_at(control, "initial", "edit_tweet_ids"),
            *strings_at(control, "edit", "edit_control_initial", "edit_tweet_ids"),
        ]

    def whole_text(self) -> str | None:
        """The longest form of the text, followed by its link cards and alt text."""
        long = self.extended_tweet or Extended()
        text = long.full_text or self.full_text or self.text
        links, media = long.entities or self.entities, long.extended_entities or self.extended_entities
        attached = [*card_texts(links, "urls", "unwound"), *strings_at(media, "media", "ext_alt_text")]
        return with_attachments(text and html.unescape(text), attached)

    def event(self, cascade: str | None = None, with_counts: bool = True) -> Event:
        if not (tweet := self.key):
            raise ValueError("the tweet has no id")
        kind, parent = self.link()
        user = self.user or User()
        return Event(
            cascade=cascade or parent or tweet,
            id=tweet,
            parent=parent,
            kind=kind,
            time=None if self.created_at is None else parse_date(self.created_at),
            author=user.key,
            text=None if kind == "retweet" else self.whole_text(),
            followers=user.followers_count if with_counts else None,
            followees=user.friends_count if with_counts else None,
        )


class Deletion(msgspec.Struct, gc=False):
    status: Identified | None = None
    timestamp_ms: int | str | None = None


class AccountDeletion(Identified):
    timestamp_ms: int | str = 0


class Payload(Tweet):
    """One line of an export: a tweet, a page of tweets, or a notice."""

    statuses: list[msgspec.Raw] | None = None
    results: list[msgspec.Raw] | None = None
    delete: Deletion | None = None
    user_delete: AccountDeletion | None = None


_decode = msgspec.json.Decoder(Payload).decode


def recognises(record: dict[str, Any]) -> bool:
    is_tweet = "created_at" in record and isinstance(record.get("user"), dict)
    is_notice = isinstance(record.get("delete") or record.get("user_delete") or record.get("limit"), dict)
    return is_tweet or is_notice or "search_metadata" in record or "requestParameters" in record


def parse(raw: bytes, parsed: Parsed) -> None:
    record = _decode(raw)
    if record.delete:
        target, ms = (record.delete.status or Identified()).key, record.delete.timestamp_ms
        if target and ms:
            parsed.events.append(Event(cascade=target, id=target, kind="delete", time=int(ms) / 1000))
        else:
            parsed.skipped.append("deletes with no tweet or no time")
    elif record.user_delete:
        parsed.note_deleted_account(str(record.user_delete.key), int(record.user_delete.timestamp_ms) / 1000)
        parsed.skipped.append("deletions of accounts")
    elif page := record.statuses or record.results:
        parsed.each(page, lambda raw: _add(_decode(raw), parsed, is_embedded=False))
    elif record.key:
        _add(record, parsed, is_embedded=False)
    elif record.statuses == [] or record.results == [] or NOTICES & msgspec.json.decode(raw).keys():
        parsed.skipped.append("notices and empty pages")
    else:
        raise ValueError("not a tweet of X API v1.1: it has no id")


def _add(tweet: Tweet, parsed: Parsed, is_embedded: bool) -> None:
    # An embedded tweet shows its author's counts as they were later, when it was shared.
    parsed.events.append(event := tweet.event(with_counts=not is_embedded))
    versions = tweet.versions() if tweet.edit_history or tweet.ext_edit_control else []
    parsed.note_versions(versions)
    if event.kind in ("post", "quote"):
        parsed.note_languages(versions[0] if versions else str(event.id), tweet.lang)
    for inner in filter(None, [tweet.retweeted_status, tweet.quoted_status]):
        if inner.created_at:
            _add(inner, parsed, is_embedded=True)


def parse_date(text: str) -> float:
    """Unix seconds from `Wed Oct 10 20:19:24 +0000 2018`."""
    try:
        weekday, month, day, clock, zone, year = text.split()
        return float(mktime_tz(parsedate_tz(f"{weekday}, {day} {month} {year} {clock} {zone}")))  # type: ignore[arg-type]
    except ValueError, TypeError:
        raise ValueError(f"{text!r} is not a time like Wed Oct 10 20:19:24 +0000 2018") from None


def _id(text: str | None, number: int | float | str | None) -> str | None:
    """Prefers the id's text, because tools that pass JSON on may round the number."""
    if isinstance(number, float) and not text:
        raise ValueError(f"the id {number} has been rounded to a float")
    return text or (None if number is None else str(number))
