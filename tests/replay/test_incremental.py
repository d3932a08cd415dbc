import doctest
import random
from datetime import UTC, datetime

import msgspec
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import embedded, finals
from rumorwatch import api
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.runner import Runner
from rumorwatch.replay import incremental
from rumorwatch.replay.incremental import Scorer
from rumorwatch.windows import FOREVER, SECOND
from streams import HOUR, T0, dirty_stream, post, reply


@pytest.fixture(scope="module")
def packaged():
    return api.Model.load()


@pytest.fixture(scope="module")
def wl(model):
    return api.Model.load(model)


def as_finals(scores):
    return finals(msgspec.json.decode(msgspec.json.encode(scores)))


def summary(scores):
    return [(score.cascade, score.window, score.revision, score.size) for score in scores]


def stream_over_weeks(rng):
    """A dirty stream with texts and deletes, stretched far past the last window and a worker's grace period."""
    texts = [None, "Is that so? Source?", "This is fake", "Police confirm that the bridge is closed"]
    events = [
        msgspec.structs.replace(event, time=T0 + (event.time - T0) ** 3 * 2, text=rng.choice(texts))
        for event in dirty_stream(rng.getrandbits(32))
    ]
    events.append(reply("c0", "timeless", None))
    if rng.random() < 0.5:
        events.sort(key=lambda event: event.time or 0)
    return events


def in_batches(rng, events):
    while events:
        size = rng.choice([1, 1, 1, 3, 40])
        yield events[:size]
        events = events[size:]


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_final_scores_equal_those_of_score_in_any_order_and_batching(packaged, seed):
    rng = random.Random(seed)
    events, scorer, scores = stream_over_weeks(rng), Scorer(packaged, lateness=rng.choice(["0", "30s", "2h"])), []
    for batch in in_batches(rng, events):
        scores += scorer.add(rng.choice([batch, map(msgspec.to_builtins, batch)]))
        if rng.random() < 0.1:
            scores += scorer.advance(T0 + rng.randrange(100 * HOUR))
    assert as_finals(scores + scorer.finish()) == embedded(events, packaged)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_each_score_comes_as_early_as_from_an_engine_that_ticks_after_every_event(wl, seed):
    scorer, eager, latest = Scorer(wl), Runner(wl, EngineConfig(grace=FOREVER)), 0
    for event in stream_over_weeks(random.Random(seed)):
        latest = max(latest, event.time or 0)
        assert sorted(summary(scorer.add(event))) == sorted(summary(eager.step([event], latest * SECOND - 1)))


def test_a_window_that_is_revised_after_a_delete_still_has_the_deleted_text(packaged):
    events = [
        post("c", text="The bridge is closed"),
        reply("c", "a", T0 + 1, text="This is fake"),
        reply("c", "a", T0 + 2 * HOUR, kind="delete"),
        post("later", T0 + 30 * HOUR),
        post("latest", T0 + 80 * HOUR),
        reply("c", "late", T0 + 2),
    ]
    scorer = Scorer(packaged)
    scores = [score for event in events for score in scorer.add(event)] + scorer.finish()
    assert as_finals(scores) == embedded(events, packaged)


def test_advance_closes_windows_and_a_late_event_revises_them(wl):
    scorer = Scorer(wl, lateness="10s", min_size=2)
    assert scorer.add([post("c"), reply("c", "a", T0 + 5), post("small")]) == []
    assert scorer.advance(T0 + HOUR + 9) == []
    assert summary(scorer.advance(datetime.fromtimestamp(T0 + HOUR + 10, UTC))) == [("c", "1h", 0, 2)]
    assert scorer.advance("2001-01-01T00:00:00Z") == []
    assert summary(scorer.add(reply("c", "b", T0 + 6))) == [("c", "1h", 1, 3)]
    assert summary(scorer.finish()) == [("c", "24h", 0, 3), ("c", "72h", 0, 3)]
    with pytest.raises(api.RumorwatchError, match="has finished"):
        scorer.add(post("more"))


def test_a_provisional_score_has_all_events_so_far_and_changes_no_other(wl):
    scorer, events = Scorer(wl), [post(7), reply(7, "a", T0 + 60), reply("rootless", "a", T0)]
    scorer.add(events)
    score = scorer.provisional(7)
    assert (score.window, score.size, score.as_of.timestamp()) == ("provisional", 2, T0 + 60)
    with pytest.raises(api.RumorwatchError, match="'rootless' has not been added"):
        scorer.provisional("rootless")
    assert as_finals(scorer.advance(T0 + 80 * HOUR)) == embedded(events, wl)


@pytest.mark.parametrize("form", ["arrow", "pandas", "polars", "records", "tuples"])
def test_tables_and_their_rows_are_added_like_events(wl, form):
    events = [post(7), reply(7, 8, T0 + 1), reply(7, 9, T0 + 2, parent=8), reply(7, 10, T0 + 2 * HOUR, parent=9)]
    frame = pd.DataFrame(msgspec.to_builtins(events))  # the missing parents turn that column into floats
    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True)
    convert = {
        "arrow": pa.Table.from_pandas,
        "pandas": pd.DataFrame.copy,
        "polars": lambda rows: pl.from_pandas(rows).lazy(),
        "records": lambda rows: rows.to_dict("records"),
        "tuples": pd.DataFrame.itertuples,
    }[form]
    scorer = Scorer(wl)
    scores = [score for rows in (frame[:0], frame[:2], frame[2:3], frame[3:]) for score in scorer.add(convert(rows))]
    assert summary(scores) == [("7", "1h", 0, 3)]
    assert as_finals(scores + scorer.finish()) == embedded(events, wl)


def test_a_bad_event_is_rejected_with_its_number_and_cause_and_costs_no_other(wl, caplog):
    scorer = Scorer(wl)
    scorer.add(post("c"))
    scorer.add([{"cascade": "c", "id": "a", "kind": "reply"}, 5, reply("c", "b", T0 * 1000), reply("c", "ok", T0)])
    causes = [("2", "`time`"), ("3", "int"), ("4", "milliseconds")]
    assert scorer.rejections.count == len(caplog.messages) == len(causes)
    for message, (number, cause) in zip(caplog.messages, causes, strict=True):
        assert f" {number}: " in message
        assert cause in message
    with pytest.raises(api.RumorwatchError, match="str"):
        scorer.add("events.jsonl")
    with pytest.raises(api.RumorwatchError, match="no time zone"):
        scorer.advance("2026-01-07T10:00:00")
    assert {score.size for score in scorer.finish()} == {2}


def test_the_example_in_the_docstring_runs():
    failed, attempted = doctest.testmod(incremental)
    assert attempted > failed == 0
