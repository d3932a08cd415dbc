import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from harness import parse_lines, run
from made_up import with_accounts
from rumorwatch import api
from rumorwatch.models.learners import boosted, linear
from rumorwatch.models.learners.baselines import fit_threshold
from rumorwatch.models.learners.training_matrix import TrainingMatrix
from rumorwatch.models.learners.tuning import tune
from streams import T0, post, reply


@pytest.fixture(scope="module")
def learned():
    return with_accounts(120, seed=1)


@pytest.fixture(scope="module")
def fresh():
    return with_accounts(80, seed=2)


def probabilities(source, model):
    return sorted((score.size, *score.rumor_class.values()) for score in api.score(source, model))


def test_followee_tags_find_what_only_followees_tell(learned, fresh):
    f1 = {
        name: api.replay(fresh, api.train(learned, windows=["1h"], detector=name)).results[0].f1["false"]
        for name in ("wl", "wl-followees", "wl-linear-followees")
    }
    assert min(f1["wl-followees"], f1["wl-linear-followees"]) > 0.9 > f1["wl"]


def test_tags_that_the_data_lacks_are_named(learned, unseen):
    model = api.train(learned, windows=["1h"], detector="wl", tag="followees")
    for job in (api.score, api.replay):
        with pytest.raises(api.RumorwatchError, match="no event has a count of followees"):
            list(job(unseen, model))
    with pytest.raises(api.RumorwatchError, match="no event has a count of followers"):
        api.evaluate(unseen, tag="children+followers")
    with pytest.raises(api.RumorwatchError, match="no cascade has the attribute `followers_median`"):
        api.train(unseen, detector="attribute:followers_median")
    labels = {"a": api.Label("true", None), "b": api.Label("false", None)}
    timeless = api.Source("timeless", labels, lambda: iter([[post("a"), post("b"), reply("a", 1, None)]]))
    with pytest.raises(api.RumorwatchError, match="no reply has a time"):
        api.train(timeless, windows=["all"], detector="wl", tag="delay")


def lesson_of(values, targets, focus=None, patterns=0):
    groups = np.arange(len(targets)) // 2
    return TrainingMatrix(
        csr_matrix(np.array(values, float)), patterns, np.array(targets), groups, max(targets) + 1, focus, 0
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_is_the_best_there_is(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(-3, 9, 60)
    targets = ((values * (-1) ** seed + rng.normal(0, 4, 60)) > 2).astype(int)
    data = lesson_of(values[:, None], targets, focus=1)
    found = fit_threshold(data).predictor()(data.matrix).argmax(axis=1)
    best = max(f1_score(targets, side) for cut in range(-4, 9) for side in (values > cut, values <= cut))
    assert f1_score(targets, found) == pytest.approx(best)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_linear_model_gives_scikit_learns_probabilities(classes):
    rng = np.random.default_rng(0)
    counts, targets = rng.poisson(1, (90, 6)), rng.integers(classes, size=90)
    data = lesson_of(counts, targets, patterns=6)
    expected = LogisticRegression(alpha=0.5).fit(np.log1p(counts), targets).predict_proba(np.log1p(counts))
    np.testing.assert_allclose(linear.fit(data, {"C": 2}).predictor()(data.matrix), expected, atol=1e-3)


def test_tuning_tries_settings_on_whole_groups_only(monkeypatch):
    rng = np.random.default_rng(0)
    data, seen, fit = lesson_of(rng.normal(size=(100, 2)), rng.integers(2, size=100), focus=1), [], boosted.fit
    monkeypatch.setattr(boosted, "fit", lambda part, settings: seen.append((part, settings)) or fit(part, settings))
    best = tune(boosted, data, trials=6)
    assert (len(seen), len({str(settings) for _, settings in seen})) == (30, 6)
    assert best in [settings for _, settings in seen]
    assert all(set(Counter(part.groups).values()) == {2} and len(part.groups) < 90 for part, _ in seen)


@pytest.mark.parametrize("neighbours", ["children", "both"])
def test_a_model_keeps_an_example_of_each_pattern(tmp_path, neighbours):
    events = [post("a"), post("b"), reply("a", 1, T0), reply("a", 2, T0), reply("a", 3, T0, 2, "quote")]
    source = api.Source("s", {"a": api.Label("true", None), "b": api.Label("false", None)}, lambda: iter([events]))
    api.train(source, windows=["1h"], detector="wl", tag="children+kind", neighbours=neighbours).save(tmp_path)
    motifs = api.Model.load(tmp_path).motifs("1h")
    assert set(json.loads((tmp_path / "weights.json").read_text())["1h"]["patterns"]) == motifs.keys()

    def drawn(name):
        return motifs[name].tag, sorted((count, drawn(below)) for below, count in motifs[name].neighbours.items())

    up = [(1, ("1-2 children, post", []))] * (neighbours == "both")
    inner = ("1-2 children, reply", [(1, ("0 children, quote", [])), *up])
    assert ("1-2 children, post", [(1, ("0 children, reply", up)), (1, inner)]) in map(drawn, motifs)


def test_a_new_model_replaces_one_of_version_1(learned, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored" / "version-1" / "model", tmp_path / "model")
    api.train(learned, windows=["1h"], detector="wl").save(folder)
    assert sorted(path.name for path in folder.iterdir()) == ["manifest.json", "weights.json"]


@pytest.mark.slow
def test_sanitized_cascades_hold_nothing_private_and_score_the_same(learned, fresh, tmp_path):
    api.convert(fresh, tmp_path / "plain")
    run("convert", tmp_path / "plain", "--sanitize", "-o", tmp_path / "private")
    for config in ({}, {"tag": "followees+followers+kind+delay"}):
        model = api.train(learned, detector="wl", **config)
        assert probabilities(tmp_path / "private", model) == probabilities(fresh, model)

    text = "".join(path.read_text() for path in (tmp_path / "private").iterdir())
    assert not any(word in text for word in ("secret", "sim", "story", "2026-"))
    events = parse_lines((tmp_path / "private" / "events.jsonl").read_text())
    assert all((event[name] + 1).bit_count() == 1 for event in events for name in ("followers", "followees"))
    assert {event["time"] for event in events if event["kind"] == "post"} == {"1970-01-01T00:00:00Z"}
    before, after = (api.inspect(source) for source in (fresh, tmp_path / "private"))
    assert (before.labels, list(before.groups.values())) == (after.labels, list(after.groups.values()))

    # Neither the names nor the order of the cascades can be made again.
    api.convert(fresh, tmp_path / "again", sanitize=True)
    again = parse_lines((tmp_path / "again" / "events.jsonl").read_text())
    assert not {event["id"] for event in events} & {event["id"] for event in again}
    assert [event["followees"] for event in events[:80]] != [event["followees"] for event in again[:80]]
