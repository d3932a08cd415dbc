"""Reads a thread that is a folder with a file for each post, as in PHEME and RumourEval."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from rumorwatch.events import Event
from rumorwatch.platforms.reddit import Data, Thing
from rumorwatch.platforms.x_v1 import Tweet
from rumorwatch.sources.datasets.base import json_files, parse_file
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.storage.entries import Entry

SOURCE_FOLDERS = ("source-tweets", "source-tweet")
REPLY_FOLDERS = ("reactions", "replies")
PHEME, RUMOUREVAL = "PHEME", "RumourEval"
# The first of these files or folders that a thread has shows which data set it is from.
_LAYOUT_FILES = {"replies": RUMOUREVAL}
_LAYOUT_FILES |= dict.fromkeys(["reactions", "annotation.json", "retweets.json", "images.dat", "source-tweets"], PHEME)
_LAYOUT_FILES |= {"source-tweet": RUMOUREVAL}


class _Post(Tweet):
    data: Data | None = None
    """Only a post from Reddit has this field."""


_decode = msgspec.json.Decoder(_Post).decode


def layout_of(entry: Entry) -> str | None:
    """Returns PHEME or RUMOUREVAL for a thread's folder, and None for anything else.

    A thread that has lost the files that show its layout gets the layout of its neighbours.
    """
    names = entry.children.keys()
    has_replies = "structure.json" in names and not names.isdisjoint(REPLY_FOLDERS)
    is_remnant = entry.name.isdecimal() and not names.isdisjoint([*_LAYOUT_FILES, "structure.json", "urls.dat"])
    if names.isdisjoint(SOURCE_FOLDERS) and not has_replies and not is_remnant:
        return None
    nearby = chain([entry], entry.parent.children.values() if names.isdisjoint(_LAYOUT_FILES) else ())
    return next((layout for one in nearby for mark, layout in _LAYOUT_FILES.items() if mark in one.children), None)


def read_post(data: bytes, cascade: str) -> Event:
    post = _decode(data)
    return Thing(post.data).event(cascade) if post.data else post.event(cascade)


def read_thread(thread: Entry, report: ReadReport) -> list[Event]:
    """Reads a thread, whose folder's name is the cascade's id.

    If the source post is broken, the replies are still returned, without a root.
    """
    cascade = thread.name

    def as_root(data: bytes) -> Event:
        post = read_post(data, cascade)
        if post.time is None:
            raise ValueError("the source post has no time")
        return msgspec.structs.replace(post, id=cascade, parent=None, kind="post")

    def as_reply(data: bytes) -> Event:
        post = read_post(data, cascade)
        if post.id == cascade:
            # This is a copy of the source post that was fetched with the replies, so its counts are later ones. Without
            # them, the source post is the copy that is kept.
            return msgspec.structs.replace(as_root(data), followers=None, followees=None)
        if post.kind == "post":  # it names no parent
            post.kind, post.parent = "reply", parents.get(str(post.id))
        return post

    structure = thread.children.get("structure.json")
    parents = (structure and parse_file(structure, _parents, report)) or {}
    sources, replies = (
        [file for name in names for file in json_files(thread.children.get(name))]
        for names in (SOURCE_FOLDERS, REPLY_FOLDERS)
    )
    if not sources:
        report.add(thread.place, "the thread has no source post")
    posts = [parse_file(file, as_root, report) for file in sources] + [
        parse_file(file, as_reply, report) for file in replies
    ]
    if absent := parents.keys() - {cascade, *(file.name.removesuffix(".json") for file in replies)}:
        report.skipped["ids in structure.json that have no file"] += len(absent)
    return list(filter(None, posts))


def _parents(data: bytes) -> dict[str, str | None]:
    """Maps each post in structure.json to its parent."""

    def walk(below: Any, above: str | None) -> Iterator[tuple[str, str | None]]:
        for post, answers in below.items() if isinstance(below, dict) else ():
            yield post, above
            yield from walk(answers, post)

    return dict(walk(msgspec.json.decode(data), None))
