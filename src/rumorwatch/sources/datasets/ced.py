"""Weibo CED (Song, Tu, Yang, Liu and Sun, 2018)."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone

import msgspec

from rumorwatch.decoding import UNUSABLE, reason
from rumorwatch.events import Event
from rumorwatch.platforms.x_v1 import parse_date
from rumorwatch.sources.datasets.base import DataSet, FoundFiles, json_files, parse_file, read_json
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.readers.labels import LabelRow
from rumorwatch.sources.source import Splits
from rumorwatch.sources.storage.entries import Entry

ORIGINALS = "original-microblog"
LABELS = {"rumor-repost": "false", "non-rumor-repost": "non-rumor"}
CHINA = timezone(timedelta(hours=8))
_YEARLESS = re.compile(r"(\d+)月(\d+)日\s*(\d+):(\d+)")


class Original(msgspec.Struct):
    """The root post.

    Its counts are not read, because they are final ones. Nor is its `user`, which is missing only for rumors and so
    gives the label away.
    """

    time: float | str
    text: str | None = None


class Repost(msgspec.Struct, gc=False):
    mid: str | int
    date: str | None = None
    parent: str | int | None = None
    uid: str | int | None = None
    text: str | None = None


_decode_repost = msgspec.json.Decoder(Repost).decode


def _cascades(found: FoundFiles) -> Iterator[tuple[Entry, Entry | None, list[Entry]]]:
    """Yields one file of each cascade, with the cascade's file of the original post and its files of reposts."""
    files = {(folder.parent.place, file.name): file for folder in found.entries for file in json_files(folder)}
    for file in files.values():
        original, *reposts = (file.parent.parent.find(f"{name}/{file.name}") for name in (ORIGINALS, *LABELS))
        yield file, original, list(filter(None, reposts))


def _names(file: Entry) -> tuple[str, str | None]:
    """Returns the cascade and its author from a name NUMBER_MID_UID.json.

    NUMBER is not used: it only counts the files, with the rumors before the non-rumors.
    """
    parts = file.name.removesuffix(".json").split("_")
    return (parts[1], parts[2]) if len(parts) == 3 else ("_".join(parts), None)


def _events(found: FoundFiles, report: ReadReport) -> Iterator[list[Event]]:
    for file, original, reposts in _cascades(found):
        cascade, author = _names(file)
        if not original:
            report.add(file.place, f"there is no {ORIGINALS}/{file.name} beside its folder")
        root = original and parse_file(original, _original, report)
        events = []
        if root:
            events.append(Event(cascade=cascade, id=cascade, kind="post", time=root[0], author=author, text=root[1]))
        for file in reposts:
            for number, record in enumerate(read_json(file, list[msgspec.Raw], report) or [], 1):
                try:
                    events.append(_repost(_decode_repost(record), cascade, root[0] if root else None, report))
                except UNUSABLE as error:
                    report.add(f"{file.place}: repost {number}", reason(error))
        yield events


def _original(data: bytes) -> tuple[float, str | None]:
    post = msgspec.json.decode(data, type=Original)
    is_number = not isinstance(post.time, str) or post.time.isdecimal()
    return float(post.time) if is_number else parse_date(str(post.time)), post.text


def _repost(repost: Repost, cascade: str, start: float | None, report: ReadReport) -> Event:
    if str(repost.mid) == cascade or not repost.date:
        raise ValueError("it has the original's `mid`" if repost.date else "it has no `date`")
    if yearless := _YEARLESS.match(repost.date):
        time = _first_after(start, *map(int, yearless.groups()))
        report.inferred["years of dates that have none"] += 1
    else:
        time = datetime.fromisoformat(repost.date + "+08:00").timestamp()
    # The set does not tell comments from reposts, and a repost may carry text.
    return Event(
        cascade=cascade,
        id=str(repost.mid),
        parent=str(repost.parent or cascade),
        kind="retweet",
        time=time,
        author=str(repost.uid) if repost.uid else None,
        text=repost.text or None,
    )


def _first_after(start: float | None, month: int, day: int, hour: int, minute: int) -> float:
    """Gives a date that has no year the first year in which it follows the original post."""
    if start is None:
        raise ValueError("its date has no year, and the original is missing")
    year = datetime.fromtimestamp(start, CHINA).year
    for candidate in range(year, year + 9):  # 29 February may be that far away
        with suppress(ValueError):
            time = datetime(candidate, month, day, hour, minute, tzinfo=CHINA).timestamp()
            if time > start - 86_400:  # a little earlier is a wrong clock, not another year
                return time
    raise ValueError(f"no year has a day {day} in month {month} with the time {hour}:{minute}")


def _labels(found: FoundFiles, report: ReadReport) -> tuple[list[LabelRow], Splits]:
    files = (file for _, _, reposts in _cascades(found) for file in reposts)
    return [(file.place, _names(file)[0], LABELS[file.parent.name], "") for file in files], {}


CED = DataSet("Weibo CED", lambda entry: entry.is_folder and entry.name in (ORIGINALS, *LABELS), _events, _labels)
