"""Data in memory, which must read as the same data does in a file."""

import json
import subprocess
import sys
from collections import namedtuple
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from feed_server import Feed
from layouts import Read, as_lines, tweet, write
from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.sources.tables import frames
from streams import T0

RECORDS = [
    {"cascade": 1, "id": 1, "parent": None, "kind": "post", "time": T0, "author": 7, "text": "é", "followers": 12},
    {"cascade": 1, "id": 2, "parent": 1, "kind": "reply", "time": T0 + 60, "author": None, "text": None},
    {"cascade": 1, "id": 3, "parent": 2, "kind": "retweet", "time": T0 + 7200, "author": 9, "followers": 3},
]
FIELDS = list(RECORDS[0])
COLUMNS = {name: [record.get(name) for record in RECORDS] for name in FIELDS}
SHAPE = {"1": ("1", "post", None, 0), "2": ("1", "reply", "1", 60), "3": ("1", "retweet", "2", 7200)}
TIMES = [datetime.fromtimestamp(time, UTC) for time in COLUMNS["time"]]
LONG_ID = 552783238415265793
Row = namedtuple("Row", FIELDS, defaults=[None] * len(FIELDS))


def frame(**columns):
    """Its missing values turn `parent`, `author` and `followers` into floats."""
    return pd.DataFrame(COLUMNS | columns)


def with_column(name, values):
    return [record | {name: value} for record, value in zip(RECORDS, values, strict=True)]


FORMS = {
    "dicts": lambda: RECORDS,
    "generator": lambda: (record for record in RECORDS),
    "events": lambda: [Event(**record) for record in RECORDS],
    "events and dicts": lambda: (Event(**RECORDS[0]), *RECORDS[1:]),
    "named tuples": lambda: [Row(**record) for record in RECORDS],
    "dicts of a frame": lambda: frame(time=pd.to_datetime(TIMES)).to_dict("records"),
    "dicts with NA": lambda: with_column("parent", [pd.NA, np.int64(1), np.float32(2)]),
    "dicts with other ids": lambda: with_column("id", [b"1", Decimal("2.0"), np.str_("3")]),
    "dicts with zones": lambda: with_column("time", [time.astimezone(ZoneInfo("Asia/Tokyo")) for time in TIMES]),
    "dicts with NumPy times": lambda: with_column("time", np.array(COLUMNS["time"], "M8[s]").astype("M8[ns]")),
    "dicts with a stray object": lambda: with_column("model", [object(), np.ones(2), {1: float("inf")}]),
    "lists": lambda: COLUMNS,
    "arrays": lambda: {name: np.array(values) for name, values in COLUMNS.items()},
    "arrow": lambda: pa.table(COLUMNS),
    "arrow stream": lambda: pa.table(COLUMNS).to_reader(max_chunksize=1),
    "pandas": frame,
    "pandas nullable": lambda: frame().convert_dtypes(),
    "pandas categorical": lambda: frame(time=pd.to_datetime(TIMES)).astype("category"),
    "pandas objects": lambda: frame(parent=[pd.NaT, "1", np.int8(2)], time=[TIMES[0], T0 + 60, TIMES[2].isoformat()]),
    "pandas mixed categories": lambda: frame(id=pd.Categorical([1, "2", 3])),
    "pandas index": lambda: frame(time=pd.to_datetime(TIMES).tz_convert("Asia/Tokyo")).set_index(["id", "time"]),
    "pandas index and column": lambda: frame().set_index("id", drop=False).iloc[::-1],
    "pandas sparse": lambda: frame(parent=pd.arrays.SparseArray([np.nan, 1, 2])),
    "pandas naive": lambda: frame(time=pd.to_datetime(COLUMNS["time"], unit="s"), z=[1j, 2j, 3j]),
    "pandas periods": lambda: frame(time=pd.to_datetime(COLUMNS["time"], unit="s").to_period("s")),
    "polars": lambda: pl.DataFrame(COLUMNS | {"time": TIMES}),
    "polars types": lambda: pl.DataFrame(COLUMNS).cast({"kind": pl.Categorical, "id": pl.Int128}),
    "polars objects": lambda: pl.DataFrame(COLUMNS | {"id": pl.Series([1, "2", 3], dtype=pl.Object)}),
    "polars lazy": lambda: pl.LazyFrame(COLUMNS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events_each_time_that_it_is_read(form, monkeypatch):
    monkeypatch.setattr(frames, "EVENTS_AT_A_TIME", 2)
    found = Read(FORMS[form]())
    assert (found.shape, found.rejected) == (SHAPE, 0)
    details = [(event.author and str(event.author), event.text, event.followers) for event in found.events]
    assert details == [("7", "é", 12), (None, None, None), ("9", None, 3)]
    assert sum(map(len, found.source.read())) == 3


def test_scores_equal_those_of_the_file(unseen, model):
    records = [json.loads(line) for line in (unseen / "events.jsonl").read_text().splitlines()]
    expected = list(api.score(unseen, model))
    for data in (records, pd.DataFrame(records), pl.DataFrame(records, infer_schema_length=None)):
        assert list(api.score(api.open_source(data), model)) == expected


@pytest.mark.parametrize("convert", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_options_apply_as_they_do_to_a_file(convert):
    records = [
        {"Thread": r["cascade"], "tweet": {"ID": r["id"]}, "parent": r["parent"], "kind": r["kind"], "verdict": "fake"}
        | {"time": f"{time + timedelta(hours=8):%y%d%m %H%M%S}"}
        for r, time in zip(RECORDS, TIMES, strict=True)
    ]
    columns = {"cascade": "thread", "id": "tweet.id", "label": "verdict"}
    found = Read(convert(records), columns=columns, time_format="%y%d%m %H%M%S", timezone="+08:00")
    assert (found.shape, found.labels, found.rejected) == (SHAPE, {"1": ("false", None)}, 0)


@pytest.mark.parametrize("convert", [list, pd.DataFrame])
def test_durations_are_seconds_and_naive_times_take_the_named_zone(convert):
    delays = Read(convert(with_column("time", [time - TIMES[0] for time in TIMES])))
    assert [event.time.timestamp() for event in delays.events] == [0, 60, 7200]
    naive = with_column("time", [time.replace(tzinfo=None) + timedelta(hours=1) for time in TIMES])
    assert Read(convert(naive), timezone="Europe/Berlin").shape == SHAPE


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (frame(parent=[None, 1, LONG_ID]), "<DataFrame>:3: `parent` 5.527832384152658e+17"),
        (frame(parent=np.array([np.nan, 1, 123456789], "f4")), "<DataFrame>:3: `parent` 1.234568E+08"),
        (frame(id=[1, 2, [3, 4]]), "<DataFrame>:3: `id` is a list"),
        (frame(time=[*TIMES[:2], pd.NaT]), "<DataFrame>:3: `time` is empty"),
        (with_column("parent", [None, 1.0, float(LONG_ID)]), "<list>:3: `parent` is the float"),
        ([*RECORDS[:2], None], "<list>:3: an event must be"),
        ([*RECORDS[:2], Event(cascade=1, id=3, kind="like", time=T0)], "<list>:3: `kind` is 'like'"),
        ([*RECORDS[:2], Event(cascade=1, id=3, kind="post", time=T0)], "<list>:3: a post is the root"),
        ([*RECORDS[:2], Event(cascade=1, id=3, kind="reply", time=datetime(2026, 1, 1))], "has no time zone"),
        ([*RECORDS[:2], Event(cascade=1, id="\ud83d", kind="reply", time=T0)], "<list>:3: an id holds half"),
    ],
    ids=range(10),
)
def test_a_bad_row_is_named_and_costs_only_itself(data, message, caplog):
    found = Read(data)
    assert (list(found.shape), found.rejected) == (["1", "2"], 1)
    assert message in caplog.text


def test_half_a_surrogate_pair_in_a_text_costs_no_post():
    root = RECORDS[0] | {"text": "burst \ud83d"}
    for data in (root, Event(**root), pd.DataFrame([root], dtype=object)):
        assert [event.text for event in Read(data).events] == ["burst \ufffd"]


def test_a_column_of_nothing_but_nan_holds_no_text():
    assert {event.text for event in Read(pa.table(COLUMNS | {"text": [np.nan] * 3})).events} == {None}


@pytest.mark.parametrize("data", [[], iter(()), pd.DataFrame(), frame().iloc[:0], pl.DataFrame(), {"id": []}, {}])
def test_empty_data_is_a_source_with_no_events(data, caplog):
    found = Read(data)
    assert (found.events, found.source.format, found.rejected) == ([], "empty", 0)
    assert "the data is empty" in caplog.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (7, "<int>: neither a path, a table, nor an iterable"),
        (["a.csv", "b.csv"], "<list>: its items must be dicts or events, and the first is of type str"),
        (pd.Series([1]), "<Series>: "),
        (COLUMNS | {"id": [1]}, "differ in their numbers of rows: `followers` has 3, `id` has 1"),
        (frame().drop(columns="time"), "<DataFrame>: no column `time` among cascade, id"),
        (frame().rename(columns={"text": "id"}), "the column `id` is there twice"),
        (pa.table(COLUMNS | {"text": [b"\xff"] * 3}), "<Table>: `text` cannot be read as text"),
    ],
    ids=range(7),
)
def test_what_is_no_table_of_events_is_refused_with_its_cause(data, message):
    with pytest.raises(RumorwatchError, match=message):
        Read(data)


LABELS = {"cascade": [1, 2], "label": ["FALSE", None], "group": ["dam", None]}


@pytest.mark.parametrize(
    ("labels", "group"),
    [
        ({1: "fake", 2: None}, None),
        ({np.int64(1): False}, None),
        (pd.Series(["false", np.nan], index=[1.0, 2.0]), None),
        ({"1": api.Label("false", "dam")}, "dam"),
        ({"1": {"label": "false", "group": "dam"}}, "dam"),
        (LABELS, "dam"),
        ([{"cascade": 1, "label": "false", "group": "dam"}], "dam"),
        (pd.DataFrame(LABELS).set_index("cascade"), "dam"),
        (pl.DataFrame(LABELS), "dam"),
    ],
    ids=range(9),
)
def test_labels_in_memory_serve_a_file_and_data_in_memory(labels, group, tmp_path):
    for source in (RECORDS, write(tmp_path, {"events.jsonl": as_lines(RECORDS)})):
        found = Read(source, labels=labels)
        assert (found.labels, found.rejected) == ({"1": ("false", group)}, 0)


def test_a_bad_label_in_a_mapping_is_named_by_its_position(caplog):
    assert Read(RECORDS, labels={1: "true", 2: 1, float(LONG_ID): "true"}).labels == {"1": ("true", None)}
    assert "<labels>:2: the label '1' is not one of" in caplog.text
    assert "<labels>:3: `cascade` 5.527832384152658e+17" in caplog.text


@pytest.mark.parametrize("convert", [list, pd.DataFrame])
def test_the_root_rows_of_a_label_column_give_the_labels(convert):
    records = [record | {"group": "dam"} for record in with_column("label", ["Rumour", "deny", None])]
    assert Read(convert(records)).labels == {"1": ("rumor", "dam")}


@pytest.mark.parametrize("follows", [[(9, 8)], np.array([[9, 8]]), pd.DataFrame({"follower": [9], "followee": [8]})])
def test_follows_in_memory_give_retweets_their_paths(follows):
    retweets = [Event(cascade=1, id=author, kind="retweet", time=T0 + author, author=author) for author in (8, 9)]
    assert Read([RECORDS[0], *retweets], follows=follows).shape["9"][2] == "8"


def test_a_platforms_records_are_read_as_its_export_is(tmp_path):
    feed = Feed()
    feed.repost("c", feed.quote("b", "no", feed.post("a", "flood", at=T0), at=T0 + 1), at=T0 + 2)
    page = {"data": [{"id": str(LONG_ID), "text": "flood"}]}
    for records in ([json.loads(raw) for _, raw in feed.records], [tweet(2, 5, 1), tweet(1, 0)], [page]):
        expected = Read(write(tmp_path, {"export.jsonl": as_lines(records)}) / "export.jsonl")
        found = Read(records if records[1:] else page)
        assert (found.events, found.source.format) == (expected.events, expected.source.format)
        assert found.events


def test_a_data_set_that_is_one_table_is_recognised_in_a_frame():
    rows = {"tid": [1, 2], "parent_tid": [-1, 1], "cascade_id": 5, "veracity": "FALSE", "rumor_id": 3}
    found = Read(pd.DataFrame(rows | {"tweet_date": TIMES[:2]}))
    assert (found.shape["2"], found.labels) == (("1", "retweet", "1", 60), {"1": ("false", "3")})


def test_dicts_are_read_without_importing_a_library_of_tables():
    script = (
        "import sys; from rumorwatch.sources.readers.detect import open_source\n"
        f"for data in {RECORDS}, {COLUMNS}: list(open_source(data).read())\n"
        "print(*{'pandas', 'polars', 'pyarrow'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""
