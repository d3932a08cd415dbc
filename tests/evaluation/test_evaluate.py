import json
import random
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score, log_loss, roc_auc_score

from harness import run
from made_up import changed, disguised, with_accounts
from rumorwatch import api
from rumorwatch.claims.stories import near_duplicates
from rumorwatch.evaluation import figures
from rumorwatch.replay import embedded
from streams import T0, post, reply


@pytest.fixture(scope="module")
def source():
    return api.simulate(240, seed=1)


def evaluate(*sources, **options):
    return api.evaluate(*sources, **{"detector": "wl", "windows": ["1h"], "predictions": True} | options)


def folds_by(found, key):
    folds = defaultdict(set)
    for one in found.predictions:
        folds[key(one)].add(one.fold)
    return folds


def relabelled(source, change):
    return replace(source, labels={cascade: change(cascade, label) for cascade, label in source.labels.items()})


@pytest.mark.parametrize(("task", "cascades"), [("4-class", 240), ("rumor-or-not", 240), ("true-or-false", 120)])
def test_figures_agree_with_scikit_learn(source, task, cascades):
    found = evaluate(source, task=task)
    (window,), classes = found.windows, sorted(found.windows[0].classes)
    truth, predicted = zip(*((one.label, one.predicted) for one in found.predictions), strict=True)
    p = np.array([[one.rumor_class[name] for name in classes] for one in found.predictions])
    assert window.cascades == len(truth) == cascades
    assert window.accuracy == pytest.approx(accuracy_score(truth, predicted))
    assert window.macro_f1 == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert [window.f1[name] for name in classes] == pytest.approx(f1_score(truth, predicted, average=None))
    assert window.roc_auc == pytest.approx(roc_auc_score(truth, p[:, 1] if len(classes) == 2 else p, multi_class="ovr"))
    assert window.log_loss == pytest.approx(log_loss(truth, p))
    assert window.confusion == confusion_matrix(truth, predicted, labels=list(window.classes)).tolist()
    top, is_right = p.max(axis=1), np.equal(truth, predicted)
    bins = [(top >= low / 10) & (top < (low + 1) / 10) for low in range(10)]
    gaps = [inside.mean() * abs(top[inside].mean() - is_right[inside].mean()) for inside in bins if inside.any()]
    assert window.calibration_error == pytest.approx(sum(gaps))
    assert window.intervals["accuracy"][0] < window.accuracy < window.intervals["accuracy"][1]
    assert window.accuracy > window.controls["no_information"].accuracy


def test_intervals_resample_groups_and_not_cascades():
    is_right = np.repeat(np.arange(20) % 2, 50)
    tested = [figures.PooledPredictions(np.arange(1000), np.zeros(1000), np.column_stack([is_right, 1 - is_right]))]
    widths = [
        np.ptp(figures.measure(tested, np.zeros(1000, int), groups, ["a", "b"], "a", 0).intervals["accuracy"])
        for groups in (np.arange(1000), np.arange(1000) // 50)
    ]
    assert widths == pytest.approx([3.92 * 0.5 / 1000**0.5, 3.92 * 0.5 / 20**0.5], rel=0.15)


@pytest.mark.parametrize("options", [{}, {"detector": "shape"}, {"detector": "wl-linear", "trials": 5}], ids=str)
def test_shuffled_labels_score_at_chance(options):
    source = api.simulate(600, seed=4)
    names = [label.name for label in source.labels.values()]
    random.Random(0).shuffle(names)
    shuffled = relabelled(source, lambda _, label: label._replace(name=names.pop()))
    (window,) = evaluate(shuffled, **options).windows
    assert window.accuracy == pytest.approx(0.25, abs=0.055)
    assert window.roc_auc == pytest.approx(0.5, abs=0.055)


@pytest.mark.parametrize("split", ["event", "random", "time"])
def test_shifting_all_times_and_renaming_all_ids_changes_no_figure(source, split):
    before, after = (evaluate(one, split=split, detector="shape") for one in (source, disguised(source)))
    assert before.windows == after.windows
    assert [one.rumor_class for one in before.predictions] == [one.rumor_class for one in after.predictions]


@pytest.mark.parametrize("config", [{}, {"detector": "attributes-linear", "trials": 3, "seed": 5}], ids=str)
def test_evaluate_and_replay_agree_on_the_same_split(source, config):
    found, report = api.evaluate(source, split="holdout", predictions=True, **config), api.replay(source, **config)
    assert {(one.cascade, one.window): one.rumor_class for one in found.predictions} == {
        (score.cascade, score.window): score.rumor_class for score in report.scores
    }
    assert [(one.accuracy, one.macro_f1) for one in found.windows] == [
        (one.accuracy, one.macro_f1) for one in report.results
    ]


def test_features_are_computed_once_for_all_folds_and_repeats(source, monkeypatch):
    engines, engine = [], embedded.Engine
    monkeypatch.setattr(embedded, "Engine", lambda *arguments: engines.append(engine(*arguments)) or engines[-1])
    found = evaluate(source, repeats=2)
    assert (len(engines), len(found.predictions)) == (1, 480)
    assert max(map(len, folds_by(found, lambda one: one.cascade).values())) == 2, "repeats have other folds"


def test_groups_stay_whole_and_a_random_split_says_that_they_do_not(source):
    for split, folds in (("event", 5), ("leave-one-event-out", 60)):
        found = evaluate(source, split=split, detector="attribute:size")
        assert set(map(len, folds_by(found, lambda one: one.group).values())) == {1}
        assert len({one.fold for one in found.predictions}) == folds
    assert "have their story in the training part" in " ".join(evaluate(source, split="random").notes)
    assert "have their story in the training part" in " ".join(
        api.study("patterns", source, split="random", **QUICK).notes
    )


def test_the_time_split_tests_the_last_quarter_and_the_date_control_shows_a_set_that_dates_give_away(source):
    starts = {event.cascade: event.time for event in next(source.read()) if event.kind == "post"}
    by_date = sorted(starts, key=starts.get)
    assert [one.cascade for one in evaluate(source, split="time").predictions] == by_date[180:]
    dated = relabelled(source, lambda cascade, label: label._replace(name=["true", "false"][cascade in by_date[:120]]))
    found = evaluate(dated)
    assert found.windows[0].controls["date_only"].accuracy > 0.95
    assert "posting date alone" in " ".join(found.notes)


def test_published_splits_by_name(source):
    parts = {cascade: ["train", "train", "dev", "test"][n // 16 % 4] for n, cascade in enumerate(source.labels)}
    untested = {cascade: part for cascade, part in parts.items() if part != "test"}
    source = replace(source, splits={"set-whole": [parts], "set-early": [untested]})
    assert {parts[one.cascade] for one in evaluate(source, split="published:whole").predictions} == {"test"}
    assert {parts[one.cascade] for one in evaluate(source, split="published:set-early").predictions} == {"dev"}
    with pytest.raises(api.RumorwatchError, match=r"several.*published:set-whole or"):
        evaluate(source, split="published")


def test_without_groups_near_duplicate_texts_stay_together_and_without_text_it_says_so(source, tmp_path):
    rng = random.Random(0)
    claims = {label.group: "".join(rng.choices("abcdefgh 鲨鱼商场", k=80)) for label in source.labels.values()}

    def retold(event):
        return {
            "text": f"RT @u{rng.random()}: {claims[source.labels[event.cascade].group].upper()} {rng.randrange(999)}!"
        }

    loose = relabelled(source, lambda _, label: label._replace(group=None))
    found = evaluate(changed(loose, retold))
    assert set(map(len, folds_by(found, lambda one: source.labels[one.cascade].group).values())) == {1}
    assert "gives 60 groups" in found.notes[0]
    assert "--split time" in evaluate(changed(loose, lambda _: {"text": None})).notes[0]
    api.convert(changed(loose, retold), tmp_path, sanitize=True)
    private = evaluate(tmp_path)
    assert private.windows[0].groups == 60
    assert "have no dates" in private.notes[0]


def test_texts_that_share_only_links_or_are_too_short_are_not_near_duplicates():
    link = " https://example.org/" + "a-long-address" * 9
    texts = [
        "sharks swim in the mall" + link,
        "the president has resigned" + link,
        "wow",
        "wow",
        "Sharks swim in the MALL!",
    ]
    assert near_duplicates(texts).tolist() == [[0, 4]]


def test_a_tree_in_two_sets_counts_once_and_joins_their_groups(source):
    """The second set has half of each story, cuts times to the second, and has its own names for the groups."""
    first = {c: label for n, (c, label) in enumerate(source.labels.items()) if n % 4 < 3}
    second = {
        c: label._replace(group="other " + label.group)
        for n, (c, label) in enumerate(source.labels.items())
        if n % 4 > 1
    }
    found = evaluate(changed(source, lambda e: {"time": e.time + 0.7}, first), replace(source, labels=second))
    assert sorted(one.cascade for one in found.predictions) == sorted(source.labels)
    assert set(map(len, folds_by(found, lambda one: source.labels[one.cascade].group).values())) == {1}


def test_non_rumor_stands_for_true_in_each_source_that_lacks_it(source):
    other = api.simulate(80, seed=2)
    other = replace(other, labels={c: label for c, label in other.labels.items() if label.name != "true"})
    assert evaluate(source, other, task="true-or-false").windows[0].classes == {"true": 80, "false": 80}


def test_repeats_that_are_the_same_split_or_test_none_of_a_class_are_named_and_favour_nobody(source):
    def rare(_, label):
        story = int(label.group.rpartition("story")[2])
        return api.Label("true" if story < 3 else "false", label.group)

    found = evaluate(relabelled(source, rare), split="holdout", repeats=10, goal="minority-f1")
    assert any("the class true is tested in" in note for note in found.notes)
    share = 4 / 48
    assert found.windows[0].controls["no_information"].minority_f1 == pytest.approx(2 * share / (1 + share), abs=0.02)
    found = api.study("patterns", source, split="time", min_size=1)
    assert "different splits among the 10 repeats: 1" in found.notes
    assert (found.selection.fits, found.selection.stability) == (1, None)


def test_the_minimum_size_is_that_within_the_window(source):
    sizes = {tree.cascade: tree.size for tree in api.features(source, ["1h"])}
    assert {one.cascade for one in evaluate(source, min_size=12).predictions} == {c for c in sizes if sizes[c] >= 12}


def test_the_papers_guess_always_answers_the_minority_class(source):
    found = evaluate(source, preset="paper", task="rumor-or-not", split="event", min_size=1, repeats=1, trials=0)
    assert (found.minority, found.settings["iterations"]) == ("non-rumor", 2)
    assert found.windows[0].controls["no_information"].minority_f1 == pytest.approx(2 * 0.25 / 1.25)


def tiny(labels):
    events = [post(cascade) for cascade in labels] + [reply(cascade, "r", T0) for cascade in labels]
    return api.Source("tiny", {cascade: api.Label(*label) for cascade, label in labels.items()}, lambda: iter([events]))


TWO = ["true", "false"]
TWELVE = {f"c{n}": (TWO[n % 2], f"g{n}") for n in range(12)}


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (dict(list(TWELVE.items())[:6]), {}, "too few cascades: 6"),
        (TWELVE, {"min_size": 600}, "window 1h, with --min-size 600.*too few cascades: 0"),
        ({f"c{n}": (TWO[n % 2], f"g{n % 3}") for n in range(12)}, {}, "too few groups: it has 3, and needs 5"),
        ({f"c{n}": ("true", f"g{n}") for n in range(12)}, {}, "too few classes for the task"),
        (TWELVE, {"task": "rumor-or-not"}, "too few classes for the task rumor-or-not"),
        ({f"c{n}": (TWO[n < 2], f"g{n // 2}") for n in range(12)}, {}, "too few classes: the training part"),
        (TWELVE, {"split": "time"}, "too few dates"),
        (TWELVE, {"split": "published"}, "no published split"),
        (TWELVE, {"split": "weekly"}, "not one of event"),
        (TWELVE, {"detector": "oracle"}, "not one of fused"),
        (TWELVE, {"detector": "attributes", "tag": "kind"}, "--tag does not apply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_evaluated_says_why(labels, options, message):
    with pytest.raises(api.RumorwatchError, match=message):
        evaluate(tiny(labels), **options)


@pytest.mark.slow
def test_the_command_prints_json_and_writes_a_page_that_loads_nothing_and_shows_names_as_text(simulated, tmp_path):
    name = "<img src=x onerror=alert(1)> $x^$"
    folder, report = shutil.copytree(simulated, tmp_path / name), tmp_path / "report.html"
    found = json.loads(run("evaluate", folder, "--detector", "wl", "--json", "--report", report).stdout)
    assert ([one["window"] for one in found["windows"]], "predictions" in found) == (["1h", "24h", "72h"], False)
    with sync_playwright() as playwright:
        page, requested = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(report.as_uri())
        assert name in page.inner_text("h1")
        assert f"{found['windows'][2]['accuracy']:.3f}" in page.inner_text("tr.detector >> nth=2")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 7
    assert [url for url in requested if not url.startswith("data:")] == [report.as_uri()]


QUICK = {"min_size": 1, "repeats": 2, "trials": 0}


@pytest.fixture(scope="module")
def accounts():
    return with_accounts(160, seed=3)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("iterations", "0 1 2 3 4"),
        ("time", "1h 3h 6h 12h 24h 72h all"),
        ("depth", "1 2 3 4 5 6 all"),
        ("baselines", "all"),
    ],
)
@pytest.mark.slow
def test_each_study_has_its_points_and_a_plot(accounts, tmp_path, name, settings):
    found = api.study(name, accounts, **QUICK | {"split": "event", "repeats": 1})
    assert list(dict.fromkeys(one.setting for one in found.points)) == settings.split()
    best = "wl-followees" if name == "baselines" else "wl"
    (last,) = (one for one in found.points if (one.setting, one.detector) == (settings.split()[-1], best))
    assert found.difference((last.setting, best), (last.setting, "no-information"))[1][0] > 0
    if name in ("time", "depth"):
        assert found.points[0].share_of_nodes < last.share_of_nodes == last.share_of_full == 1
    api.write_plot(found, tmp_path / "plot.svg")
    assert best in (tmp_path / "plot.svg").read_text()


def test_a_study_measures_what_evaluate_does(accounts):
    points = api.study("iterations", accounts, tag="children", **QUICK).points
    (studied,) = (one for one in points if (one.setting, one.detector) == ("3", "wl"))
    assert studied.f1 == api.evaluate(accounts, preset="paper", iterations=3, **QUICK).windows[0].minority_f1


def test_the_study_of_sizes_stops_where_cascades_run_out():
    labels = {f"c{n}": api.Label(TWO[n % 2], f"g{n}") for n in range(30)}
    events = [post(cascade) for cascade in labels]
    events += [reply(f"c{n}", node, T0, node - n % 2 - 1) for n in range(30) for node in range(195 + 10 * n)]
    found = api.study("min-size", api.Source("sized", labels, lambda: iter([events])), **QUICK)
    assert {one.setting: one.cascades for one in found.points} == {"200": 29, "300": 19}
    assert "stops short of 400" in found.notes[-1]


@pytest.mark.slow
def test_the_command_draws_the_patterns_that_tell_the_class(accounts, tmp_path):
    api.convert(accounts, tmp_path / "accounts")
    found = json.loads(run("study", "patterns", "accounts", "--min-size", 1, "--json", cwd=tmp_path).stdout)
    selection = found["selection"]
    top = selection["patterns"][0]
    is_few = int(selection["motifs"][top["pattern"]]["tag"].split()[0].split("-")[-1]) < 15
    assert (top["weight"] > 0) == (is_few == (found["minority"] == "false"))
    assert (selection["fits"], top["selected"]) == (10, 1)
    assert 0.3 < selection["stability"] <= 1
    assert (tmp_path / "study-patterns.png").read_bytes().startswith(b"\x89PNG")
