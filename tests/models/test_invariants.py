"""What must hold for every detector: the built-in ones, classifiers, and those written outside the package."""

import json
import random
from dataclasses import replace

import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from harness import REPO
from made_up import changed, disguised, with_accounts
from own_detectors import WordCounts
from rumorwatch import api
from rumorwatch.models.manifest import FORMAT_VERSION
from rumorwatch.models.registry import NAMES, import_plugin
from streams import HOUR

WINDOWS = ["1h", "24h"]
OPTIONS = {"fused": {"root_encoder": "static"}, "semantic": {"encoder": "static"}}
CASES = {name: {"detector": name, **OPTIONS.get(name, {})} for name in [*NAMES, "attribute:depth"]} | {
    "tuned": {"detector": "WL-lin-g", "trials": 3},
    "both neighbours": {"detector": "wl", "tag": "delay+followers", "neighbours": "both"},
    "classifier": {"detector": ExtraTreesClassifier(10)},
    "text classifier": {"detector": make_pipeline(TfidfVectorizer(), LinearSVC())},
    "own": {"detector": WordCounts()},
    "bigcn": {"detector": f"{REPO}/examples/bigcn.py:BiGCN"},
}
NEEDS_TORCH = ("semantic", "bigcn")


def telling_in_every_way(cascades, seed):
    """Shape, timing, followees and the words of each post all show the class."""
    source = with_accounts(cascades, seed)
    return changed(source, lambda event: {"text": f"so {source.labels[event.cascade].name} {len(str(event.id))}"})


@pytest.fixture(scope="module")
def learned():
    return telling_in_every_way(80, seed=1)


@pytest.fixture(scope="module")
def fresh():
    return telling_in_every_way(60, seed=2)


@pytest.fixture(scope="module", params=[pytest.param(n, marks=[pytest.mark.torch] * (n in NEEDS_TORCH)) for n in CASES])
def case(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "semantic":
            patch.setattr("rumorwatch.models.semantic.fitting.MIN_STEPS", 25)
            patch.setattr("rumorwatch.models.semantic.fitting.MAX_PASSES", 1)
        elif request.param == "bigcn":
            patch.setattr(import_plugin(str(REPO / "examples/bigcn.py")), "MAX_EPOCHS", 15)
        yield request.param


@pytest.fixture(scope="module")
def model(case, learned):
    return api.train(learned, windows=WINDOWS, **CASES[case])


@pytest.fixture(scope="module")
def expected(model, fresh):
    return by_window(api.score(fresh, model))


def by_window(scores):
    return {(s.cascade, s.window, name): p for s in scores for name, p in s.rumor_class.items()}


def near(expected):
    """A network's rounding depends on the size of its batch."""
    return pytest.approx(expected, abs=1e-5)


def test_it_learns_and_streams_the_scores_that_it_gives_a_file(case, model, fresh, expected):
    report = api.replay(fresh, model)
    assert by_window(report.scores) == near(expected)
    assert all(sum(score.rumor_class.values()) == pytest.approx(1) for score in report.scores)
    assert (report.results[-1].accuracy > 0.33) == (case != "no-information")


def test_its_folder_names_its_kind_and_gives_the_same_scores(case, model, fresh, expected, tmp_path):
    if case.endswith("classifier"):
        with pytest.raises(api.RumorwatchError, match="lives in memory only"):
            model.save(tmp_path)
        return
    model.save(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["kind"]) == (FORMAT_VERSION, model.detector.kind)
    assert api.Model.load(tmp_path).id == model.id
    assert by_window(api.score(fresh, tmp_path)) == expected


def test_neither_ids_nor_dates_nor_order_change_the_model_or_its_scores(case, model, learned, fresh, expected):
    def shuffled(source):
        events = [event for some in disguised(source).read() for event in some]
        return replace(disguised(source), read=lambda: iter([random.Random(0).sample(events, len(events))]))

    again = api.train(shuffled(learned), windows=WINDOWS, **CASES[case])
    assert again.id == model.id or case.endswith("classifier")
    found = by_window(api.score(shuffled(fresh), again))
    assert {(cascade.partition("-")[2], *rest): p for (cascade, *rest), p in found.items()} == near(expected)


def test_a_score_depends_on_neither_later_events_nor_other_cascades(model, fresh, expected):
    events = [event for some in fresh.read() for event in some]
    ends = {event.cascade: event.time + HOUR for event in events if event.kind == "post"}
    chosen = sorted(ends)[:9]
    early = [event for event in events if event.cascade in chosen and event.time <= ends[event.cascade]]
    assert len(early) < sum(event.cascade in chosen for event in events)
    found = by_window(api.score(early, model.adjusted(["1h"])))
    assert len(found) == 9 * 4
    assert found == near({key: expected[key] for key in found})


def test_an_explanation_says_what_leaving_out_the_roots_text_does(model, fresh):
    cascade = min(fresh.labels)
    if not model.spec.with_texts:
        with pytest.raises(api.RumorwatchError, match="whose detector gives reasons"):
            api.explain(fresh, cascade, model)
        return
    found = api.explain(fresh, cascade, model)
    blanked = changed(fresh, lambda event: {"text": None} if event.id == found.root.id else {})
    scores = found.score, api.explain(blanked, cascade, model).score
    with_text, without = (s.risk if found.figure == "the risk" else s.rumor_class[found.figure[2:-1]] for s in scores)
    assert found.root.effect == near(with_text - without)
