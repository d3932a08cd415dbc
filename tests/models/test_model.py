import json
import random
import shutil
from dataclasses import replace
from itertools import chain

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from rumorwatch import api
from rumorwatch.models.folds import grouped_folds
from streams import HOUR, post, reply


def source_of(events, labels=None):
    return api.Source("test", labels or {}, lambda: iter([events]))


def relabelled(source, names):
    labels = {c: label._replace(name=names[label.name]) for c, label in source.labels.items() if label.name in names}
    return replace(source, labels=labels)


def test_the_manifest_says_what_the_model_is_and_has_seen(model, simulated):
    manifest = json.loads((model / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["kind"], manifest["files"]) == (5, "per-window", ["weights.json"])
    assert manifest["features"] == {"iterations": 2, "tag": "children", "neighbours": "children"}
    assert manifest["windows"] == ["1h", "24h", "72h"]
    assert manifest["classes"] == ["non-rumor", "true", "false", "unverified"]
    assert manifest["training_data"] == [{"source": simulated.name, "cascades": dict.fromkeys(manifest["classes"], 60)}]
    assert set(manifest["seen"]["cascades"]) == api.open_source(simulated).labels.keys()


def test_training_gives_the_same_model_whatever_the_order_and_counts_a_shared_tree_once(model, simulated):
    source = api.open_source(simulated)
    events = [event for some in source.read() for event in some]
    random.Random(0).shuffle(events)
    assert api.train(source_of(events, source.labels), simulated, detector="wl").id == api.Model.load(model).id


def test_scores_depend_on_neither_clock_time_nor_ids_nor_later_events(model):
    events = next(api.simulate(40, seed=9).read())
    starts = {event.cascade: event.time for event in events if event.kind == "post"}
    disguised = [
        msgspec.structs.replace(e, cascade=f"x{e.cascade}", id=f"x{e.id}", parent=f"x{e.parent}", time=e.time - 1e8)
        for e in events
        if e.time <= starts[e.cascade] + HOUR
    ]
    before, after = (
        {s.cascade.lstrip("x"): s.rumor_class for s in api.score(source_of(some), model) if s.window == "1h"}
        for some in (events, disguised)
    )
    assert before == after
    assert len({str(probabilities) for probabilities in before.values()}) > 30


@pytest.mark.parametrize(
    ("names", "truth"),
    [
        ({"true": "true", "false": "false", "non-rumor": "non-rumor"}, "true"),
        ({"false": "false", "non-rumor": "non-rumor"}, "non-rumor"),
        ({"false": "rumor", "non-rumor": "non-rumor"}, None),
    ],
)
def test_veracity_is_true_against_false(simulated, unseen, names, truth):
    model = api.train(relabelled(api.open_source(simulated), names), windows=["1h"], detector="wl")
    for score in api.score(unseen, model):
        p = score.rumor_class
        assert p.keys() == set(names.values())
        assert sum(p.values()) == pytest.approx(1)
        assert score.veracity == (truth and pytest.approx(p[truth] / (p[truth] + p["false"])))


def test_a_score_is_the_same_alone_and_among_cascades_of_like_shapes(model):
    start = post("a").time
    cascades = [
        [post(f"c{number}"), *(reply(f"c{number}", node, start) for node in range(number % 7 * 9))]
        for number in range(20)
    ]
    together = {(s.cascade, s.window): s for s in api.score(source_of(list(chain(*cascades))), model)}
    assert together == {(s.cascade, s.window): s for events in cascades for s in api.score(source_of(events), model)}
    assert len({score.veracity for score in together.values()}) > 6


@pytest.mark.parametrize("replies", [0, 3])
@pytest.mark.slow
def test_two_cascades_are_enough_to_train_and_one_class_is_not(replies):
    events = [post("a"), post("b"), *(reply("b", number, post("b").time) for number in range(replies))]
    source = source_of(events, {"a": api.Label("true", None), "b": api.Label("false", None)})
    assert len(list(api.score(source, api.train(source, detector="wl")))) == 6
    with pytest.raises(api.RumorwatchError, match="two classes, and all are true"):
        api.train(relabelled(source, {"true": "true"}), detector="wl")


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("manifest.json", '"format_version": 5', '"format_version": 9', "format version 9"),
        ("manifest.json", '"iterations": 2', '"iterations": 3', "damaged or changed"),
        ("manifest.json", "{", "", "not a model's manifest"),
        ("weights.json", "Tree=0", "", "damaged or changed"),
    ],
)
def test_a_changed_model_folder_is_refused(model, tmp_path, file, old, new, cause):
    folder = shutil.copytree(model, tmp_path / "model")
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(api.RumorwatchError, match=cause):
        api.Model.load(folder)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 12)), min_size=1), st.integers(0, 99))
def test_folds_keep_groups_whole_and_leave_none_empty_needlessly(rows, seed):
    labels, groups = zip(*rows, strict=True)
    folds = grouped_folds(labels, groups, 5, seed).tolist()
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert len(set(folds)) == min(5, len(set(groups)))


def test_replay_measures_only_held_out_groups_and_agrees_with_scikit_learn(simulated):
    labels, report = api.open_source(simulated).labels, api.replay(simulated, detector="wl")
    replayed = {score.cascade for score in report.scores}
    assert len(replayed) == 48
    assert not {labels[c].group for c in replayed} & {labels[c].group for c in labels.keys() - replayed}
    assert (report.seen, report.in_seen_groups) == (0, 0)
    for result in report.results:
        scores = [score for score in report.scores if score.window == result.window]
        truth = [labels[score.cascade].name for score in scores]
        predicted = [max(score.rumor_class, key=score.rumor_class.get) for score in scores]
        assert result.accuracy == pytest.approx(accuracy_score(truth, predicted))
        assert result.macro_f1 == pytest.approx(f1_score(truth, predicted, average="macro"))


def test_replay_gives_the_scores_of_a_whole_file_even_with_times_far_out_of_place(model):
    start = post("a").time
    events = [post("a"), reply("a", "early", start - 999 * HOUR), post("a", start + 999 * HOUR)]
    events += [post(number, start + (number - 15_000) * 240) for number in range(30_000)]
    source = source_of(events)
    assert api.replay(source, model).scores == sorted(api.score(source, model), key=lambda s: (s.as_of, s.cascade))
