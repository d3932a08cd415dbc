import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rumorwatch.decoding import decode_events
from rumorwatch.features.batch import to_batch
from rumorwatch.rejections import Rejections
from rumorwatch.sources.readers.lines import LineDecoder

CLEAN = {"cascade": "1", "id": "2", "kind": "reply", "time": "2026-01-07T11:06:08Z", "followers": 12, "followees": 7}


def line(**fields):
    return json.dumps(CLEAN | fields).encode()


@pytest.mark.parametrize(
    "record",
    [
        line(cascade=1, id=2, parent=1),
        line(time=1767783968),
        line(time="1767783968.0"),
        line(time="2026-01-07T12:06:08+01:00"),
        line(time="2026-01-07 11:06:08 UTC"),
        line(time="2026-01-07t11:06:08.000z"),
        line(kind="Reply"),
        line(followers=12.0, followees="7", author=None, likes=[{}]),
        json.dumps({name.upper(): value for name, value in CLEAN.items()}).encode(),
        b"\xef\xbb\xbf" + line() + b"\r",
    ],
)
def test_other_spellings_give_the_same_event(record):
    events, failures = decode_events([line(), record])
    assert not failures
    clean, other = to_batch(events).rows.tolist()
    assert other == clean


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (line()[:-9], "cut short"),
        (b"[1]", "JSON object"),
        (b'{"cascade": "1"}', "missing required field `id`"),
        (line(id=""), "$.id"),
        (line(id="x" * 513), "512"),
        (line(id=5.52e17), "rounded"),
        (line(id=True), "$.id"),
        (line(kind="like"), "not one of post, retweet"),
        (line(kind="post"), "must equal"),
        (line(id=1), "only the root"),
        (line(time=1767783968000), "milliseconds"),
        (line(time="2026-01-07T11:06:08"), "time zone"),
        (line(time="01/07/2026 11:06"), "RFC 3339"),
        (line(time=-1), "$.time"),
        (line(text="x" * 2**20), "1 MiB"),
        (line(text="?").replace(b"?", b"\xe9"), "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_record_gets_its_reason_and_costs_no_other(record, reason):
    events, failures = decode_events([line(id="a"), record, line(id="b")])
    assert [event.id for event in events] == ["a", "b"]
    assert reason in failures[1]


values = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.just("post"), st.lists)
fields = st.dictionaries(st.sampled_from([*CLEAN, "parent", "followers", "text"]), values, max_size=2)


@given(st.lists(st.binary() | st.none() | fields.map(lambda changed: line(**changed))))
def test_every_record_gives_an_event_or_a_reason(records):
    events, failures = decode_events(records)
    assert len(to_batch(events).rows) + len(failures) == len(records)


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_line_numbers_do_not_depend_on_how_the_bytes_arrive(size, caplog):
    data = b"\r\n".join([line(id="a"), b"", b"  ", b"oops", line(id="b")])
    decoder = LineDecoder("file", Rejections())
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    assert [event.id for block in [*blocks, b""] for event in decoder.feed(block)] == ["a", "b"]
    assert [message.split()[0] for message in caplog.messages] == ["file:4:"]


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\U0001f600", "\\", "\\ud83d", "a", '"'])).map("".join))
def test_half_a_surrogate_pair_costs_one_character(text):
    record = json.dumps({"cascade": "a", "id": "a", "kind": "post", "time": 0, "text": text}).encode()
    (event,), _ = decode_events([record])
    assert event.text == text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
