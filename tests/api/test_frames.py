"""Results as data frames, and data frames as sources."""

import asyncio

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rumorwatch import api
from streams import T0, post, reply

KINDS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.Table}


@pytest.mark.parametrize("library", KINDS)
def test_a_source_that_has_been_a_frame_gives_the_same_scores_as_a_frame(library, model):
    source = api.simulate(12, seed=3)
    events, scores = api.to_frame(source, library), list(api.score(source, model))
    frame = api.to_frame(api.score(events, model), library)
    assert isinstance(events, KINDS[library])
    assert isinstance(frame, KINDS[library])
    rows = pa.table(frame).to_pylist()
    assert [(row["cascade"], row["as_of"], row["risk"], row["rumor_class.false"]) for row in rows] == [
        (score.cascade, score.as_of, score.risk, score.rumor_class["false"]) for score in scores
    ]


def test_an_evaluation_has_a_row_for_each_window_and_detector_or_control():
    found = api.evaluate(api.simulate(60, seed=0), detector=["wl", "attribute:size"], windows="1h", posts=[3])
    frame = api.to_frame(found).set_index(["window", "detector"])
    names = ["wl", "attribute:size", "no information", "size only", "date only"]
    assert frame.index.tolist() == [(window, name) for window in ("1h", "3 posts") for name in names]
    row, (window,) = frame.loc["1h", "attribute:size"], found.windows
    assert (row["accuracy.low"], row["accuracy.high"]) == window.others["attribute:size"].intervals["accuracy"]
    assert row["difference.macro_f1"] == window.differences["attribute:size"]["macro_f1"].value


def test_every_other_result_becomes_a_frame(model):
    source = api.simulate(40, seed=3)
    columns = {
        "evidence.root text": api.alerts(source, risk=0.1),
        "f1.false": api.replay(source, model),
        "effect": api.explain(source, "sim3-1"),
        "records.total": api.inspect(source),
        "share_of_full": api.study("depth", source, min_size=1, repeats=1, trials=0),
        "attributes.depth": api.features(source, attributes=True),
    }
    for column, result in columns.items():
        assert api.to_frame(result)[column].notna().any(), column
    first = next(api.features(source))
    assert api.to_frame([first])["wl"][0] == first.wl


def test_ids_and_times_of_mixed_types_share_a_column():
    frame = api.to_frame([post(7), reply("a", 1, None), api.Event(cascade="b", id="b", kind="post", time=T0)])
    assert frame["cascade"].tolist() == ["7", "a", "b"]
    assert frame["time"].isna().tolist() == [False, True, False]


def test_nothing_gives_an_empty_frame_and_anything_else_is_refused():
    assert api.to_frame(api.score([])).empty
    with pytest.raises(api.RumorwatchError, match="not a Model"):
        api.to_frame(api.Model.load())
    with pytest.raises(api.RumorwatchError, match="not one of pandas"):
        api.to_frame([], "excel")


def test_a_notebook_can_train_and_replay_inside_its_event_loop():
    source = api.simulate(40, seed=0)

    async def cell():
        labels = {cascade: label.name for cascade, label in source.labels.items()}
        return api.replay(api.open_source(api.to_frame(source), labels=labels), detector="wl")

    assert len(asyncio.run(cell()).results) == 3
