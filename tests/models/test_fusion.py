"""The default detector, on made-up cascades in which one source of evidence at a time has the signal."""

import random
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random as sparse_random
from sklearn.linear_model import Ridge

from made_up import SIGNALS, changed, disguised, telling
from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.tokens import TOKEN, token_sets
from rumorwatch.models.fusion.inner_folds import comparable_data_sets, inner_folds
from rumorwatch.models.fusion.linear_learners import LOGIT_SCALE, Labels, ridge
from rumorwatch.training.encoders import transformers
from streams import HOUR

QUICK = {"root_encoder": "static", "windows": ["1h"]}


def judged(source, model):
    """Each cascade's risk, and whether it is false."""
    scores = list(api.score(source, model))
    return np.array([s.risk for s in scores]), np.array([source.labels[s.cascade].name == "false" for s in scores])


@pytest.fixture(scope="module")
def all_round():
    return api.train(telling(400, 0, *SIGNALS, noise=0.25), **QUICK)


@pytest.mark.parametrize("signal", SIGNALS)
def test_each_source_of_evidence_is_learned_and_named_in_the_explanation(signal):
    model, fresh = api.train(telling(160, 0, signal), **QUICK), telling(40, 1, signal)
    risk, is_false = judged(fresh, model)
    assert ((risk > 0.5) == is_false).mean() > 0.9
    found = api.explain(fresh, next(name for name, label in fresh.labels.items() if label.name == "false"), model)
    assert next(iter(found.evidence)) == signal
    assert found.baseline + sum(found.evidence.values()) == pytest.approx(found.score.risk, abs=1e-3)
    if signal == "replies":
        assert "hoax" in found.replies[0].text
        assert found.replies[0].effect > 0.05
    if signal == "shape":
        assert {one.name for one in found.patterns} <= found.motifs.keys()


@pytest.mark.parametrize("lacking", [["text"], ["author"], ["text", "author"]])
def test_what_is_missing_in_serving_makes_it_less_sure_and_not_wrong(all_round, lacking):
    fresh = telling(300, 1, *SIGNALS, noise=0.25)
    (whole, is_false), (risk, _) = (
        judged(one, all_round) for one in (fresh, changed(fresh, lambda _: dict.fromkeys(lacking)))
    )
    sureness = np.maximum(risk, 1 - risk).mean()
    assert sureness < np.maximum(whole, 1 - whole).mean() - 0.02
    assert ((risk > 0.5) == is_false).mean() > sureness - 0.05


def test_a_fields_absence_does_not_tell_which_set_a_cascade_is_from():
    """One set has no text or authors and is mostly false. Nothing in a cascade has any signal."""

    def stripped(source):
        return changed(source, lambda _: {"text": None, "author": None})

    model = api.train(stripped(telling(300, 0, false=0.9)), telling(300, 1, false=0.1), **QUICK)
    fresh = telling(100, 2)
    assert [judged(one, model)[0].mean() for one in (fresh, stripped(fresh))] == pytest.approx([0.5, 0.5], abs=0.06)


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["0", "1"], [0, 0]),
        (["01", "0", "1"], [0, 1, 1]),
        (["01", "1"], [0, 0]),
        (["01", "23"], [0, 0]),
        (["01", "12"], [0, 1]),
    ],
)
def test_sources_count_as_one_where_their_classes_could_not_be_compared(classes, expected):
    sources, targets = np.array([(number, int(target)) for number, own in enumerate(classes) for target in own]).T
    assert comparable_data_sets(sources, targets, len(classes)).tolist() == expected


def test_a_source_for_each_class_teaches_as_much_as_one_with_both():
    model = api.train(telling(80, 0, "replies", false=1), telling(80, 2, "replies", false=0), **QUICK)
    risk, is_false = judged(telling(40, 1, "replies"), model)
    assert ((risk > 0.5) == is_false).all()


def test_what_only_names_a_story_is_trusted_on_random_folds_and_not_on_new_stories():
    source = telling(300, 0, "story")
    (seen,), (unseen,) = (api.evaluate(source, split=split, **QUICK).windows for split in ("random", "event"))
    assert seen.accuracy > 0.9
    assert unseen.accuracy < 0.62
    assert unseen.log_loss < 0.74
    assert max(seen.calibration_error, unseen.calibration_error) < 0.12


def test_a_tested_cascades_label_reaches_no_expert():
    source = telling(120, 0, *SIGNALS, noise=0.25)
    options = {"split": "time", "predictions": True, **QUICK}
    before = api.evaluate(source, **options).predictions
    swap = {"false": "non-rumor", "non-rumor": "false"}
    swapped = {one.cascade: source.labels[one.cascade]._replace(name=swap[one.label]) for one in before}
    after = api.evaluate(replace(source, labels=source.labels | swapped), **options).predictions
    assert [one.rumor_class for one in before] == [one.rumor_class for one in after]


def test_a_score_depends_on_no_id_date_batch_or_later_event(all_round):
    source = telling(30, 1, *SIGNALS)
    events = [event for some in source.read() for event in some]
    later = [msgspec.structs.replace(e, id=f"{e.id}+", time=e.time + 2 * HOUR, kind="reply") for e in events]
    expected = [score.rumor_class for score in api.score(source, all_round)]
    for other in (disguised(source), replace(source, read=lambda: iter([later, events[::-1]]))):
        assert [score.rumor_class for score in api.score(other, all_round)] == expected
    alone = replace(source, read=lambda: iter([[event for event in events if event.cascade == events[0].cascade]]))
    assert [score.rumor_class for score in api.score(alone, all_round)] == expected[:1]


def test_evaluate_gives_the_scores_that_replay_serves():
    source, options = telling(100, 0, *SIGNALS, noise=0.2), {"root_encoder": "static", "windows": "5m,1h"}
    evaluated = api.evaluate(source, split="holdout", predictions=True, **options).predictions
    served = {(score.cascade, score.window): score.rumor_class for score in api.replay(source, **options).scores}
    assert {(one.cascade, one.window): one.rumor_class for one in evaluated} == served


def test_inner_folds_mirror_the_split():
    labels = Labels(np.arange(120) % 2, np.arange(120) // 4, np.zeros(120, int), 2)
    shared = {
        split: [set(labels.groups[train]) & set(labels.groups[test]) for train, test in inner_folds(labels, split, 0)]
        for split in ("event", "random")
    }
    assert (any(shared["event"]), all(shared["random"])) == (False, True)
    assert all(train.max() < test.min() for train, test in inner_folds(labels, "time", 0))


def test_ridge_agrees_with_scikit_learn():
    matrix, targets = sparse_random(60, 30, 0.4, "csr", np.float32, 0), np.arange(60) % 3
    labels = Labels(targets, targets, 0 * targets, 3)
    expected = Ridge(2, fit_intercept=False).fit(matrix.toarray(), labels.one_hot - 1 / 3).coef_.T
    assert ridge(matrix, labels, 2) / LOGIT_SCALE == pytest.approx(expected, abs=0.01)


@given(st.lists(st.text(max_size=30), max_size=5), st.booleans())
def test_any_text_has_a_sorted_set_of_tokens_of_its_own(texts, of_runs):
    sets = token_sets(texts, of_runs)
    assert sets == [token_sets([text], of_runs)[0] for text in texts]
    assert all(len(one) and (np.diff(np.frombuffer(one, TOKEN).astype(int)) > 0).all() for one in sets)


def test_words_and_runs_are_counted_as_described():
    sizes = [len(token_sets([text], of_runs)[0]) // 4 for of_runs in (False, True) for text in ("Is it IT?", "是谣言")]
    assert sizes == [3, 5, 6 + 6 + 5 + 4, 5]


@pytest.mark.parametrize("cascades", [2, 3, 9])
def test_a_handful_of_cascades_is_enough_to_train_on(cascades):
    source = telling(cascades, 0, *SIGNALS)
    source.labels.update((name, api.Label(["false", "true"][n % 2], "one")) for n, name in enumerate(source.labels))
    assert all(0 < score.risk < 1 for score in api.score(source, api.train(source, **QUICK)))


@pytest.mark.slow
def test_the_default_root_encoder_is_fetched_only_for_text_and_is_not_a_must(monkeypatch, caplog, tmp_path):
    source, rng = telling(80, 0), random.Random(0)
    topics = {"false": "cat dog horse wolf goat eagle lion trout", "non-rumor": "oak elm rose fern pine tulip moss ivy"}
    words = {label.group: rng.choice(topics[label.name].split()) for label in source.labels.values()}
    source = changed(source, lambda event: {"text": words[source.labels[event.cascade].group]})
    api.train(source, windows=["1h"]).save(tmp_path)
    assert [one.name for one in api.Model.load(tmp_path).manifest.encoders] == ["static", "Xenova/all-MiniLM-L6-v2"]

    def offline(*_):
        raise RumorwatchError("no network")

    monkeypatch.setattr(transformers, "fetch", offline)
    assert api.train(changed(source, lambda _: {"text": None}), windows=["1h"]).manifest.encoders == []
    assert "no network" not in caplog.text
    assert [one.name for one in api.train(source, windows=["1h"]).manifest.encoders] == ["static"]
    assert "no network" in caplog.text
    with pytest.raises(RumorwatchError, match="no network"):
        api.train(source, root_encoder="minilm")


def test_a_base_rate_calibrates_the_scores_for_a_stream_with_few_rumors(all_round):
    stream = telling(1500, 1, *SIGNALS, noise=0.25, false=0.03)
    (plain, is_false), (adjusted, _) = (
        judged(stream, model) for model in (all_round, all_round.adjusted(base_rate=0.03))
    )
    assert plain.mean() > 3 * is_false.mean()
    assert adjusted.mean() == pytest.approx(is_false.mean(), abs=0.015)
    assert all_round.adjusted(base_rate=0.03).id == f"{all_round.id}@0.03"


def test_a_shareable_model_holds_no_account_id_or_rare_word(tmp_path):
    rare = random.Random(0).choice(list(telling(80, 0).labels))
    source = changed(telling(80, 0, *SIGNALS), lambda e: {"text": "zyxwv"} if e.cascade == rare else {})
    for shareable in (False, True):
        model = api.train(source, shareable=shareable, **QUICK)
        model.save(tmp_path)
        stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
        found = [token_sets(["zyxwv"], False)[0] in stored, f'"{rare}"'.encode() in stored]
        assert [*found, any(one.source == "accounts" for one in model.detector.stored.learners)] == [not shareable] * 3
        assert model.manifest.seen.exclude_from([rare, "new"]) == {"new"}
