"""A detector from outside the package, as the commands and a worker use it."""

import json
import os
import sys
from typing import Generic, TypeVar

import numpy as np
import pytest

from harness import REPO, parse_lines, run
from made_up import debated
from own_detectors import WordCounts
from rumorwatch import api

FILE = REPO / "tests" / "own_detectors.py"


@pytest.mark.slow
def test_the_commands_train_score_and_explain_it_but_import_nothing_that_a_folder_names(tmp_path):
    source, model = tmp_path / "source", tmp_path / "model"
    api.convert(debated(40, seed=0), source)
    run("train", source, "-o", model, "--detector", f"{FILE}:WordCounts")
    assert "--plugin FILE.py" in run("score", source, "--model", model, status=1).stderr
    scores = parse_lines(run("--plugin", FILE, "score", source, "--model", model).stdout)
    assert [score["rumor_class"] for score in scores] == [score.rumor_class for score in api.score(source, model)]

    arguments = ["explain", source, "--model", model, "--cascade", "0-1", "--json", "--plot", tmp_path / "why.png"]
    found = json.loads(run(*arguments, env=os.environ | {"RUMORWATCH_PLUGINS": str(FILE)}).stdout)
    assert found["replies"][0]["id"] == "telling"


@pytest.mark.slow
def test_train_refuses_a_classifier_before_it_reads_anything(tmp_path):
    refused = run("train", tmp_path / "no source", "-o", tmp_path / "model", "--detector", f"{FILE}:bayes", status=1)
    assert "MultinomialNB lives in memory only" in refused.stderr


def test_its_file_may_import_the_files_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_classifiers.py").write_text("from sklearn.naive_bayes import BernoulliNB")
    (tmp_path / "mine.py").write_text("from my_classifiers import BernoulliNB")
    assert api.train(debated(8, seed=0), detector=f"{tmp_path}/mine.py:BernoulliNB").id.startswith("BernoulliNB-")


def test_a_worker_serves_it(broker):
    source = debated(40, seed=0)
    through_kafka, embedded = (api.replay(source, detector=WordCounts, broker=way) for way in (broker, None))
    assert [score.rumor_class for score in through_kafka.scores] == [score.rumor_class for score in embedded.scores]
    assert through_kafka.results[-1].accuracy > 0.5


def test_training_leaves_the_detector_that_it_was_given_unfitted():
    given = WordCounts()
    assert api.train(debated(8, seed=0), detector=given).detector.logs
    assert not hasattr(given, "logs")


def test_its_files_replace_another_models_but_no_other_files(tmp_path):
    source = debated(8, seed=0)
    own = api.train(source, detector=WordCounts)
    (tmp_path / "words.json").write_text("mine")
    with pytest.raises(api.RumorwatchError, match=r"has a words\.json that is not a model's"):
        own.save(tmp_path)
    (tmp_path / "words.json").rename(tmp_path / "notes.txt")
    own.save(tmp_path)
    api.train(source, detector="wl").save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["manifest.json", "notes.txt", "weights.json"]


def test_a_manifest_cannot_name_a_file_outside_its_folder(tmp_path):
    api.train(debated(8, seed=0), detector=WordCounts).save(folder := tmp_path / "model")
    (folder / "words.json").rename(tmp_path / "words.json")
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"words.json"', '"../words.json"'))
    with pytest.raises(api.RumorwatchError, match="not a model's manifest"):
        api.Model.load(folder)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"predict": lambda self, evidence, window: np.zeros(len(evidence))}, "a column for each of 4 classes"),
        ({"predict": lambda self, evidence, window: np.ones((len(evidence), 4))}, "sum to 1"),
        ({"predict": lambda self, evidence, window: np.full((len(evidence), 4), np.nan)}, "sum to 1"),
        ({"save": lambda self: api.Saved({"../up": b""})}, "plain file name"),
        ({"save": lambda self: api.Saved({"manifest.json": b""})}, "plain file name"),
        ({"fit": api.Detector.fit}, "has no method `fit`"),
        ({"reads_text": False, "fit": lambda self, data: data.last_window.root_texts()}, "`reads_text = True`"),
        ({"kind": "fused"}, "is a built-in detector's"),
    ],
)
def test_a_faulty_detector_is_told_what_is_wrong(methods, message):
    with pytest.raises(api.RumorwatchError, match=message):
        api.replay(debated(40, seed=0), detector=type("Faulty", (WordCounts,), methods))


@pytest.mark.parametrize(
    ("name", "message"),
    [(f"{FILE}:Missing", "defines no 'Missing'"), ("no.such.module:X", "cannot be imported"), ("bert", "not one of")],
)
def test_a_detector_that_cannot_be_found_is_named(name, message):
    with pytest.raises(api.RumorwatchError, match=message):
        api.train(debated(8, seed=0), detector=name)


def test_a_precision_is_refused_if_the_detector_has_no_out_of_fold_predictions():
    claiming = type("Claiming", (WordCounts,), {"options": frozenset({"alert_precision"})})
    with pytest.raises(api.RumorwatchError, match="`out_of_fold` gives predictions"):
        api.evaluate(debated(40, seed=0), detector=claiming, windows=["1h"], split="holdout", alert_precision=0.6)


def test_a_detectors_other_base_classes_are_set_up_too():
    T = TypeVar("T")

    class Typed(WordCounts, Generic[T]):
        pass

    assert isinstance(Typed[int](), Typed)
