"""From verdicts back to the model. All labels here are simulated."""

import csv
import io
import re

import msgspec
import pytest
from prometheus_client import generate_latest

from consoles import decide, fill, score
from harness import REPO
from manual import run_example
from rumorwatch import api
from rumorwatch.console import verdicts
from rumorwatch.console.feedback import LatestFeedback
from rumorwatch.console.grouping import group_stories
from rumorwatch.console.metrics import registry_of
from rumorwatch.console.status import Status
from rumorwatch.console.store import open_store
from streams import post


@pytest.fixture(scope="module")
def live(model):
    return api.Model.load(model)


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "rumorwatch.reviews.sqlite", "tests") as store:
        yield store


def review_all(store, source, model):
    labels = {cascade: label.name for cascade, label in source.labels.items()}
    fill(store, model, [event for some in source.read() for event in some], api.score(source, model), **labels)
    group_stories(store)


def test_late_and_early_labels_meet_the_scores_that_were_given(store, live):
    latest = LatestFeedback(store)
    with store.writing() as db:
        verdicts.receive(db, [verdicts.Verdict("early", "false")])
    assert latest().windows == []
    fill(store, live, scores=[score("early", false=0.9), score("late", false=0.7), score("unreviewed", false=0.9)])
    assert latest().windows[0].figures.macro_f1 == 1
    fill(store, live, late="non-rumor")
    fill(store, live, scores=[score("late", revision=1, model="retrained", false=0.1), score("late", "24h", false=0.2)])

    first, second = latest().windows
    assert (first.window, first.cascades, second.window, second.cascades) == ("1h", 2, "24h", 1)
    assert first.figures.macro_f1 == pytest.approx((2 / 3 + 0) / 2)
    assert first.figures.calibration_error == pytest.approx((0.1 + 0.7) / 2)

    text = generate_latest(registry_of(Status("tests", "live", None, None, 0, 0, 0, []), latest())).decode()
    assert 'rumorwatch_reviewed_accuracy{coverage="reviewed",window="1h"} 0.5' in text
    documented = re.findall(r"`(rumorwatch_\w+)", (REPO / "docs/console.md").read_text())
    assert set(re.findall(r"# TYPE (\S+)", text)) == set(documented)


def test_a_verdict_is_put_in_the_models_own_terms(store, live):
    scores = [score("a", rumor=0.9), score("b", false=0.1), score("c", false=0.9), score("d", false=0.9)]
    fill(store, live, scores=scores, a="unverified", b="true", c="unverified", d="rumor")
    (found,) = LatestFeedback(store)().windows
    assert (found.cascades, found.figures.accuracy) == (3, pytest.approx(2 / 3))


def test_the_figures_are_those_of_a_replay_and_leave_out_what_the_model_was_trained_on(store, live, unseen):
    review_all(store, api.open_source(unseen), live)
    trained_on = live.manifest.seen.cascades[0]
    fill(store, live, scores=[score(trained_on, model=live.id, false=0.9)], **{trained_on: "false"})
    found = LatestFeedback(store)()
    assert found.trained_on == 1
    expected = [result.macro_f1 for result in api.replay(unseen, live).results]
    assert [window.figures.macro_f1 for window in found.windows] == pytest.approx(expected)

    same = api.compare(store.path, live)
    assert [(window.gain, window.gain_interval) for window in same.windows] == [(0, (0, 0))] * 3
    assert "worse" in api.compare(store.path, api.train(api.simulate(40, 5), detector="no-information")).table()


def test_the_table_is_safe_in_a_spreadsheet_and_reads_back_as_labels(store, live, tmp_path):
    fill(store, live, [post("-1", text='@ann 地震, "really"\r=2+2')])
    with store.writing() as db:
        decide(db, ["-1"], "false", "=1+1", "+bob")
    (tmp_path / "reviews.csv").write_bytes(table := api.reviews_csv(store.path))
    (row,) = csv.DictReader(io.StringIO(table.decode("utf-8-sig")))
    cells = [row[name] for name in ("cascade", "note", "reviewer", "text")]
    assert cells == ["'-1", "'=1+1", "'+bob", '\'@ann 地震, "really"\n=2+2']
    (tmp_path / "events.jsonl").write_bytes(msgspec.json.encode(post("-1")))
    assert api.open_source(tmp_path / "events.jsonl", labels=tmp_path / "reviews.csv").labels["-1"].name == "false"


def test_ids_that_a_spreadsheet_would_change_are_written_as_text_and_read_back(store, live, tmp_path):
    fragile, safe = ["2102038470456250593", "123456789012", "007", "1e5", "3-4", "'7"], ["7", "3kabc", "at://1"]
    fill(store, live, map(post, fragile + safe), **dict.fromkeys(fragile + safe, "false"))
    (tmp_path / "reviews.csv").write_bytes(table := api.reviews_csv(store.path))
    written = [row["cascade"] for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))]
    assert written == [f"'{id}" for id in fragile] + safe
    (tmp_path / "events.jsonl").write_bytes(msgspec.json.encode(post("7")))
    assert list(api.open_source(tmp_path / "events.jsonl", labels=tmp_path / "reviews.csv").labels) == fragile + safe


def test_there_is_nothing_to_export_or_compare_without_reviews_that_are_new_to_the_model(store, live, tmp_path):
    with pytest.raises(api.RumorwatchError, match="no such store"):
        api.reviews_csv(tmp_path / "mistyped")
    with pytest.raises(api.RumorwatchError, match="no reviewed cascade"):
        api.export_reviews(store.path, tmp_path / "folder")
    seen, text = live.manifest.seen.cascades[0], "One story, told twice in the same words"
    fill(store, live, [post(seen, text=text), post("twin", text=text)], [score("twin")], twin="true", **{seen: "true"})
    group_stories(store)
    with pytest.raises(api.RumorwatchError, match="trained on every reviewed story"):
        api.compare(store.path, live)


@pytest.mark.slow
def test_the_manuals_way_from_reviews_to_a_compared_model(store, live, tmp_path):
    source = api.simulate(80, seed=3)
    review_all(store, source, live)
    output = run_example("console.md", "Training on verdicts", tmp_path)
    assert re.search(r"^1h +live +24 +6 .*\n1h +new +24 +6 ", output, re.MULTILINE)
    exported = api.open_source(tmp_path / "reviewed")
    assert len(exported.labels) == 56
    assert all(label.name == source.labels[cascade].name for cascade, label in exported.labels.items())
    originals = [one for one in api.features(source) if one.cascade in exported.labels]
    assert sorted(map(repr, api.features(exported))) == sorted(map(repr, originals))
    assert len((tmp_path / "reviews.csv").read_text().splitlines()) == 81
