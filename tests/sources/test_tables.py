import bz2
import csv
import gzip
import io
import json
import lzma
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import run
from layouts import Read, as_lines, thread, tweet, write
from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.sources.storage.compression import decompressed, zstd
from rumorwatch.sources.tables import csv_rows, formats, json_records
from rumorwatch.sources.tables.base import RawTable, RowBatch, TableFormat
from streams import T0  # 2023-11-14 22:13:20

ROOT, A, B = 552783238415265793, 552783238415265795, 552783238415265797
HEADER = ["cascade", "id", "parent", "kind", "time", "text", "followers"]
ROWS = [
    [ROOT, ROOT, None, "post", T0, 'say "no";\nnow, é', 1200],
    [ROOT, A, ROOT, "reply", T0 + 60, None, None],
    [ROOT, B, A, "retweet", T0 + 7200, None, 3],
]
SHAPE = {
    str(ROOT): (str(ROOT), "post", None, 0),
    str(A): (str(ROOT), "reply", str(ROOT), 60),
    str(B): (str(ROOT), "retweet", str(A), 7200),
}
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def column(name):
    return [record[name] for record in RECORDS]


def read(folder, content, **options):
    return Read(write(folder, {"table": content}) / "table", **options)


def with_times(spell):
    return as_csv([HEADER, *([*row[:4], spell(datetime.fromtimestamp(row[4], UTC)), *row[5:]] for row in ROWS)])


CLEAN = as_csv([HEADER, *ROWS])
COLUMNS = {name: column(name) for name in HEADER}
SAVED = {
    "csv": CLEAN,
    "tsv": as_csv([HEADER, *ROWS], delimiter="\t", lineterminator="\n"),
    "sep line": "sep=|\n" + as_csv([HEADER, *ROWS], delimiter="|", quoting=csv.QUOTE_ALL),
    "cr": as_csv([HEADER, *ROWS], lineterminator="\r", quoting=csv.QUOTE_ALL),
    "two files joined": as_csv([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "nulls": CLEAN.replace(",,post", ",NULL,post").replace(",,\r", ",,NaN\r").replace("1200", '"1,200"'),
    "thousands": as_csv([HEADER, *([f"{cell:,}" if type(cell) is int else cell for cell in row] for row in ROWS)]),
    "spark": as_csv([HEADER, *ROWS], doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    "json like a tweet": as_lines(
        r | {"author_id": 1, "conversation_id": 2, "time": r["time"] * 1000} for r in RECORDS
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(as_lines(RECORDS).encode()),
    "zstd": zstd.compress(as_lines(RECORDS).encode()),
    "json cr": as_lines(RECORDS).replace("\n", "\r"),
    "json array": json.dumps(RECORDS),
    "json indented": "\ufeff" + json.dumps(RECORDS, indent=4).replace("\n", "\r\n"),
    "json milliseconds": as_lines(record | {"time": record["time"] * 1000} for record in RECORDS),
    "parquet": as_parquet(COLUMNS),
    "parquet gzip": gzip.compress(as_parquet(COLUMNS)),
    "parquet types": as_parquet(
        COLUMNS
        | {
            "time": pa.array([time * 10**9 + 1 for time in column("time")], pa.timestamp("ns", "Asia/Tokyo")),
            "kind": pa.array(column("kind")).dictionary_encode(),
            "id": pa.array(column("id")).cast(pa.decimal128(20)),
            "followers": [1200.0, float("nan"), 3.0],
        }
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, name):
    found = read(tmp_path, SAVED[name])
    assert (found.shape, found.rejected) == (SHAPE, 0)
    assert [(event.text, event.followers) for event in found.events] == [tuple(row[5:]) for row in ROWS]


@pytest.mark.slow
def test_a_spreadsheets_csv_scores_the_same_as_the_clean_file(unseen, model, tmp_path):
    events = [json.loads(line) for line in (unseen / "events.jsonl").read_text().splitlines()]
    rows = [["Cascades of January"], [""] * 5, [name.upper() for name in HEADER[:5]]]
    for event in events:
        rows += [[event.get(name) for name in HEADER[:5]], *[[""] * 5] * (len(rows) % 100 == 0)]
    write(tmp_path, {"Sheet 1.CSV": "\ufeff" + as_csv(rows, delimiter=";")})
    assert run("score", tmp_path, "--model", model).stdout == run("score", unseen, "--model", model).stdout


BERLIN = timezone(timedelta(hours=1))


@pytest.mark.parametrize(
    ("spell", "options"),
    [
        (lambda time: int(time.timestamp() * 1000), {}),
        (lambda time: int(time.timestamp()) * 10**9, {}),
        (lambda time: f"{time.timestamp():.1f}".replace(".", ","), {}),
        (lambda time: f"{time:%Y-%m-%d %H:%M:%S}", {}),
        (lambda time: f"{time:%Y/%m/%d %H:%M:%S} UTC", {}),
        (lambda time: f"{time:%d.%m.%Y %H:%M:%S}", {}),
        (lambda time: f"{time:%d/%m/%Y %H:%M:%S}", {}),
        (lambda time: f"{time:%m/%d/%y %I:%M:%S %p}", {}),
        (lambda time: f"{time:%d-%b-%Y %H:%M:%S}", {}),
        (lambda time: f"{time.astimezone(BERLIN):%a %b %d %H:%M:%S %z %Y}", {}),
        (lambda time: f"{time.astimezone(BERLIN):%B %d, %Y at %I:%M:%S %p} GMT+1", {}),
        (lambda time: f"{time.astimezone(BERLIN):%Y-%m-%d %H:%M:%S}", {"timezone": "Europe/Berlin"}),
        (lambda time: f"{time:%y%d%m %H%M%S}", {"time_format": "%y%d%m %H%M%S"}),
        (lambda time: time.timestamp() / 86_400 + 25_569, {"time_format": "excel"}),
    ],
)
def test_times_are_read_in_their_usual_spellings(tmp_path, spell, options):
    found = read(tmp_path, with_times(spell), **options)
    assert (found.shape, found.rejected) == (SHAPE, 0)


def test_one_late_date_decides_the_order_of_day_and_month_for_the_whole_file(tmp_path):
    rows = [["c", n, "reply", "01/02/2024 10:00"] for n in range(60_000)] + [["c", "c", "post", "13/01/2024 10:00"]]
    found = read(tmp_path, as_csv([["cascade", "id", "kind", "time"], *rows]))
    assert found.by_id["0"].time == datetime(2024, 2, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (with_times(lambda time: f"01/02/2024 {time:%H:%M}"), {}, r"table:2: `time` '01/02/2024 22:13' is ambiguous"),
        (with_times(lambda time: time.timestamp() / 86_400 + 25_569), {}, "--time-format excel"),
        (CLEAN.replace("time", "created"), {}, "no column `time` among .*created.*--column time=NAME"),
        (CLEAN.replace("text", "Time"), {}, "`time` is there twice"),
        (CLEAN, {"columns": {"author": "user"}}, "no column `user`"),
        (CLEAN, {"columns": {"when": "created"}}, "neither side"),
        (CLEAN, {"timezone": "Mars"}, "not a zone"),
        (CLEAN, {"time_format": "minutes"}, "not one of s, ms"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (as_lines({"tweet": row[1], "time": 1} for row in ROWS), {}, "no column `cascade`, `id`, `kind`"),
        (as_csv([HEADER, *([ROOT, f"55278323841526{n}000", "", "reply", T0] for n in range(5))]), {}, "end in zeros"),
        (as_parquet(COLUMNS)[:-20], {}, "cut short or damaged"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_without_guessing_stops_with_its_cause(tmp_path, content, options, message):
    with pytest.raises(api.RumorwatchError, match=message):
        read(tmp_path, content, **options)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"{ROOT},5.52E+17,,reply,{T0},,\n", "`id` 5.52E+17 is an id that a spreadsheet has rounded"),
        (f'{ROOT},9,"5,52783E+17",reply,{T0},,\n', "`parent` 5,52783E+17 is an id"),
        (f"{ROOT},9,,reply,1.7E+09,,\n", "rounded by a spreadsheet"),
        (f"{ROOT},9,,reply,2023-11-14,,\n", "no time of day"),
        (f"{ROOT},9,,reply,2023-11-14 10:00,,\n", "no time zone"),
        (f"{ROOT},9,,reply,14 Nov 2023 10:00 EST,,\n", "zone other than UTC"),
        (f"{ROOT},9,,reply,170000,,\n", "no date from 1990"),
        (f"{ROOT},9,,retweet,,,\n", "a retweet needs one"),
        (f"{ROOT},,,reply,{T0},,\n", "`id` is empty"),
        (f"{ROOT},9,,like,{T0},,\n", "`kind` is 'like'"),
        (f"{ROOT},9,,reply,{T0},a, b,1\n", "8 cells"),
        (f'{ROOT},9,,reply,{T0},"open,a,b\n', "quote"),
        (f"{ROOT},9,,reply,{T0},caf\udce9,\n", "not UTF-8"),
    ],
)
def test_a_bad_row_is_named_and_costs_only_itself(tmp_path, caplog, row, cause):
    text = as_csv([HEADER, ROWS[0]]) + row + as_csv(ROWS[1:])
    found = read(tmp_path, text.encode(errors="surrogateescape"))
    assert (found.shape, found.rejected) == (SHAPE, 1)
    assert any("table:4: " in message and cause in message for message in caplog.messages)


@pytest.mark.parametrize("content", [CLEAN[:-8], json.dumps(RECORDS, indent=1)[:-30], as_lines(RECORDS)[:-9]])
def test_a_cut_last_record_costs_only_itself(tmp_path, content):
    found = read(tmp_path, content)
    assert (list(found.shape), found.rejected) == ([str(ROOT), str(A)], 1)


def test_a_last_line_cut_within_its_time_is_rejected(tmp_path):
    rows = [["c", id, kind, "2023-11-14T10:00:00+05:30"] for id, kind in [("c", "post"), (1, "reply"), (2, "reply")]]
    found = read(tmp_path, as_csv([["cascade", "id", "kind", "time"], *rows])[:-5])
    assert (list(found.shape), found.rejected) == (["c", "1"], 1)


def test_stray_quotes_in_a_databases_tsv_swallow_no_rows(tmp_path):
    texts = ['"It starts', "goes on", 'and ends"', '"Half" of it']
    rows = [f"c\t{number}\treply\t{T0}\t{text}\n" for number, text in enumerate(texts)]
    assert [event.text for event in read(tmp_path, "cascade\tid\tkind\ttime\ttext\n" + "".join(rows)).events] == texts


def test_a_broken_item_of_an_array_on_one_line_costs_only_itself(tmp_path):
    found = read(tmp_path, json.dumps(RECORDS).replace('"reply"', "reply"))
    assert (list(found.shape), found.rejected) == ([str(ROOT), str(B)], 1)


def test_a_cut_compressed_file_keeps_what_came_before_and_is_reported(tmp_path, caplog):
    lines = as_lines(RECORDS[1] | {"id": n} for n in range(5000))
    found = read(tmp_path, gzip.compress(lines.encode())[:-200])
    assert 4800 < len(found.events) < 5000
    assert "cut short or damaged" in caplog.text


def test_a_float_column_of_ids_is_read_only_where_it_is_exact(tmp_path, caplog):
    columns = {"cascade": [1] * 3, "id": [1, 2, 3], "parent": [None, 1.0, float(A)], "kind": column("kind")}
    found = read(tmp_path, as_parquet(columns | {"time": column("time")}))
    assert {id: shape[2] for id, shape in found.shape.items()} == {"1": None, "2": "1"}
    assert "table:3: `parent` 5.527832384152658e+17" in caplog.text
    pandas = f"cascade,id,parent,kind,time\n1,1,,post,{T0}\n1,2,1.0,reply,{T0}\n1,3,2.0,reply,{T0}\n"
    assert read(tmp_path, pandas).shape["3"][2] == "2"
    links = [(1, None, "post"), (2, 1.0, "reply"), (3, 2.0, "reply")]
    lines = as_lines({"cascade": 1, "id": id, "parent": parent, "kind": kind, "time": T0} for id, parent, kind in links)
    assert read(tmp_path, lines).shape["3"][2] == "2"


@pytest.mark.slow
def test_columns_and_labels_are_found_under_the_users_own_names(tmp_path):
    theirs = [{"Thread": r["cascade"], "tweet": {"ID": r["id"]}, **r, "id": 0, "cascade": 0} for r in RECORDS]
    files = {"mine.jsonl": as_lines(theirs), "judged.parquet": as_parquet({"thread": [ROOT], "Verdict": [False]})}
    names = ["--column", "cascade=thread,id=tweet.id", "--column", "verdict=label"]
    out = write(tmp_path, files) / "out"
    run("convert", tmp_path / "mine.jsonl", "--labels", tmp_path / "judged.parquet", *names, "-o", out)
    assert (Read(out).shape, Read(out).labels) == (SHAPE, {str(ROOT): ("false", None)})


def test_labels_are_found_beside_the_events_or_in_their_roots_rows(tmp_path):
    labelled = as_csv([[*HEADER, "label"], [*ROWS[0], "Rumour"], *([*row, "deny"] for row in ROWS[1:])])
    for text in (labelled, labelled.replace(f"\n{ROOT},", f'\n"{ROOT:,}",')):
        assert read(tmp_path, text).labels == {str(ROOT): ("rumor", None)}
    labels = as_lines([{"cascade": ROOT, "label": "non_rumor", "group": 7}])
    folder = write(tmp_path / "f", {"events.csv": CLEAN, "labels.jsonl.gz": gzip.compress(labels.encode())})
    assert Read(folder).labels == Read(folder / "events.csv").labels == {str(ROOT): ("non-rumor", "7")}


def test_convert_replaces_none_of_its_inputs(tmp_path):
    labels = f"cascade,label,note\n{ROOT},true,mine\n"
    api.convert(write(tmp_path, {"events.csv": CLEAN, "labels.csv": labels}) / "events.csv", tmp_path)
    assert (tmp_path / "labels.csv").read_text() == labels


@pytest.mark.slow
def test_a_table_is_read_through_a_pipe():
    assert json.loads(run("inspect", "/dev/stdin", "--json", input=CLEAN).stdout)["events"] == 3


texts = st.lists(st.text(',;"{}[]\\\n\r aé', min_size=1).map(lambda text: f"x{text}"), min_size=1, max_size=8)


@given(texts, st.integers(1, 60), st.sampled_from(["csv", "array", "objects"]))
def test_records_do_not_depend_on_where_a_block_ends(tmp_path_factory, texts, block, form):
    records = [{"cascade": "c", "id": f"n{n}", "kind": "reply", "time": T0, "text": t} for n, t in enumerate(texts)]
    content = {
        "csv": as_csv([records[0], *(record.values() for record in records)]),
        "array": json.dumps(records),
        "objects": "\n".join(json.dumps(record, indent=2) for record in records),
    }[form]
    source = api.open_source(write(tmp_path_factory.mktemp("blocks"), {"table": content}) / "table")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_rows, "BLOCK_BYTES", block)
        patch.setattr(json_records, "BLOCK_BYTES", block)
        assert [event.text for events in source.read() for event in events] == texts


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_json_in_utf16_is_told_to_become_utf8(tmp_path, encoding):
    (tmp_path / "events.json").write_text('{"cascade": "a", "id": "a", "kind": "post", "time": 0}\n', encoding)
    with pytest.raises(RumorwatchError, match=r"events\.json: the file is in UTF-16, not UTF-8; save it in UTF-8$"):
        Read(tmp_path / "events.json")


def test_half_a_surrogate_pair_costs_no_post_of_a_table_an_export_or_a_data_set(tmp_path):
    cut = "The dam has burst \ud83d"
    sources = {
        "table": {"t.json": [{"cascade": 1, "id": 1, "kind": "post", "time": "2026-01-07 11:06", "text": cut}]},
        "export": {"page.json": {"statuses": [tweet(1, 0, text=cut)], "search_metadata": {}}},
        "pheme": thread("dam-all-rnr-threads/non-rumours", tweet(1, 0, text=cut)),
    }
    for name, files in sources.items():
        assert Read(write(tmp_path / name, files)).by_id["1"].text == "The dam has burst \ufffd"


def test_a_format_needs_only_to_be_registered(tmp_path, monkeypatch):
    """This made-up format is a mark, and then the columns in MessagePack."""

    def open_columns(entry, hints):
        with decompressed(entry, None) as file:
            columns = msgspec.msgpack.decode(file.read().removeprefix(b"COLS"))
        numbers = range(1, len(columns["cascade"]) + 1)
        return RawTable(list(columns), lambda names, _: iter([RowBatch(numbers, [columns[name] for name in names])]))

    labels = b"COLS" + msgspec.msgpack.encode({"cascade": [ROOT], "label": ["fake"]})
    write(tmp_path, {"events.cols": b"COLS" + msgspec.msgpack.encode(COLUMNS), "labels.cols.gz": gzip.compress(labels)})
    with pytest.raises(RumorwatchError, match="holds no file of events"):
        Read(tmp_path)

    made_up = TableFormat("Columns", ("cols",), lambda start: start.startswith(b"COLS"), open_columns)
    monkeypatch.setattr(formats, "FORMATS", [made_up, *formats.FORMATS])
    for found in (Read(tmp_path), Read(tmp_path / "events.cols")):
        assert (found.shape, found.source.format) == (SHAPE, "Columns table")
        assert found.labels == {str(ROOT): ("false", None)}
