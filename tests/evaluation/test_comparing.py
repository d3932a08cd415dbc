"""Several detectors on the same folds, and early detection by the number of posts."""

import json

import msgspec
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB

from harness import REPO, run
from made_up import debated
from own_detectors import WordCounts
from rumorwatch import api
from streams import HOUR, T0, post, reply


class Watching(api.Detector):
    """It guesses, and keeps what it is shown in a list that its clones share."""

    def __init__(self, reads_text=False):
        self.reads_text, self.shown = reads_text, []

    def clone(self):
        return self

    def fit(self, data):
        self.classes = len(data.classes)

    def predict(self, evidence, window):
        self.shown += [(window, graph) for graph in evidence.graphs()]
        return np.full((len(evidence), self.classes), 1 / self.classes)


def test_each_of_several_detectors_gets_the_figures_that_it_gets_alone():
    source, options = api.simulate(80, seed=0), {"windows": "1h", "predictions": True}
    detectors = {"trees": "wl", "words": WordCounts, "dense": GaussianNB()}
    together = api.evaluate(source, detector=detectors, **options)
    (window,) = together.windows
    for name, detector in detectors.items():
        alone = api.evaluate(source, detector=detector, **options)
        own = [msgspec.structs.replace(one, detector=None) for one in together.predictions if one.detector == name]
        assert own == alone.predictions
        assert window.others.get(name, window).intervals == alone.windows[0].intervals
        assert window.controls == alone.windows[0].controls
    assert window.differences["words"]["accuracy"].value == window.others["words"].accuracy - window.accuracy


def test_intervals_are_paired_so_a_detector_does_not_differ_from_itself():
    (window,) = api.evaluate(api.simulate(80, seed=0), detector=["wl-linear", "wl-linear"], windows="1h").windows
    low, high = window.intervals["accuracy"]
    assert high - low > 0.05
    assert window.differences["wl-linear 2"]["accuracy"].interval == (0, 0)


def test_a_source_is_read_once_and_a_detector_sees_no_more_for_the_company_it_keeps():
    events = [post(f"c{n}", T0 + n, author="someone", text="words") for n in range(12)]
    labels = {event.cascade: ["true", "false"][n % 2] for n, event in enumerate(events)}
    rejections, blind, reading = api.Rejections(), Watching(), Watching(reads_text=True)
    source = api.open_source([*events, {"kind": "no kind"}], rejections, labels=labels)
    api.evaluate(source, detector=[blind, reading], windows="1h", split="random")
    assert rejections.count == 1
    seen = [{(bool(graph.authors[0]), graph.texts[0]) for _, graph in one.shown} for one in (blind, reading)]
    assert seen == [{(False, "")}, {(True, "words")}]


def test_a_cascade_at_its_nth_post_has_no_trace_of_what_came_later():
    events = []
    for name in (f"c{n}" for n in range(10)):
        events += [
            post(name, text="root"),
            reply(name, "early", T0 + 10, "late", text="early"),  # its parent is not known until later
            *(reply(name, f"tied{n}", T0 + 20) for n in range(2)),
            reply(name, "late", T0 + 30, text="late"),
            reply(name, "early", T0 + 25, kind="delete"),
            reply(name, "outside", T0 + 2 * HOUR),
            reply(name, "timeless", None),
        ]
    labels, watching = {f"c{n}": ["true", "false"][n % 2] for n in range(10)}, Watching(reads_text=True)
    source = api.open_source(events, labels=labels)
    found = api.evaluate(source, detector=watching, windows="1h", posts=[99, 1, 2, 3], split="random")
    assert [window.window for window in found.by_posts] == ["1 post", "2 posts", "3 posts", "99 posts"]
    whole = ((0, 1), (0, 2), (0, 3), (3, 4)), ("root", "", "", "late", "")
    assert {(window, tuple(graph.edges), tuple(graph.texts)) for window, graph in watching.shown} == {
        ("1 post", (), ("root",)),
        ("2 posts", ((0, 1),), ("root", "early")),
        ("3 posts", ((0, 1), (0, 2), (0, 3)), ("root", "early", "", "")),
        ("99 posts", *whole),
        ("1h", *whole),
    }


def test_f1_rises_once_the_telling_post_is_among_the_first():
    found = api.evaluate(debated(80, seed=0), root_encoder="static", windows="24h", posts=[2, 9], split="holdout")
    assert [window.macro_f1 > 0.8 for window in found.by_posts] == [False, True]


def test_an_option_needs_one_detector_that_reads_it():
    source, both = api.simulate(40, seed=0), [WordCounts, LogisticRegression(max_iter=1000)]
    assert api.evaluate(source, detector=both, windows="1h", tag="kind").settings["LogisticRegression tag"] == "kind"
    for options, message in [
        ({"detector": WordCounts, "tag": "kind"}, "--tag does not apply to the detector wordcounts"),
        ({"detector": ["wl", "fused"], "alert_precision": 0.5}, "does not apply to the detector wl; it is for fused"),
        ({"detector": LinearRegression()}, "must be a classifier"),
        ({"detector": 3}, "not 3"),
        ({"posts": [0]}, "whole numbers from 1 up"),
        ({"posts": [5], "min_size": 3}, "no --min-size"),
    ]:
        with pytest.raises(api.RumorwatchError, match=message):
            api.evaluate(source, **options)


@pytest.mark.slow
def test_the_command_compares_repeated_detectors_and_draws_their_curves(unseen, tmp_path):
    detectors = ["--detector", "wl-linear", "--detector", f"{REPO}/tests/own_detectors.py:bayes"]
    outputs = ["--curves", tmp_path / "curves.svg", "--report", tmp_path / "report.html", "--json"]
    found = json.loads(run("evaluate", unseen, *detectors, "--split", "holdout", *outputs).stdout)
    assert [len(found["windows"]), len(found["by_posts"])] == [6, 6]
    assert list(found["by_posts"][0]["differences"]) == ["MultinomialNB"]
    assert all(text in (tmp_path / "curves.svg").read_text() for text in ("MultinomialNB", "posts, counting the root"))
    assert "minus wl-linear" in (tmp_path / "report.html").read_text()
    assert "a model has one detector" in run("train", unseen, "-o", tmp_path / "model", *detectors, status=2).stderr
