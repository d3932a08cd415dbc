"""The Semantic Graph: its equations, its training, and its exported form."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax, softmax

from made_up import changed, debated
from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.posts import stacked
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.semantic import fitting
from rumorwatch.models.semantic.batches import MAX_PADDED_POSTS, by_similar_length, padded
from rumorwatch.models.semantic.network import SemanticGraph
from rumorwatch.models.semantic.preservation import LOSSES
from rumorwatch.models.semantic.served import BLOCK_ROWS, ServedGraph
from rumorwatch.models.semantic.settings import PRESETS, VARIANTS, Variant
from rumorwatch.training import train as training
from rumorwatch.training.collecting import collect
from rumorwatch.windows import parse_windows

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def detector(word_vectors):
    return training.make_detectors(["semantic"], TrainConfig(encoder=word_vectors, root_encoder="none"), {})[0]


@pytest.fixture(scope="module")
def examples(detector):
    return collect([debated(40, seed=0)], parse_windows("1h,24h"), [detector])[0]


def fitted_to(data, detector):
    fitted = detector.clone()
    fitted.fit(data)
    return fitted


@pytest.fixture
def briefly(monkeypatch):
    for name, value in {"MIN_STEPS": 5, "MAX_PASSES": 1}.items():
        monkeypatch.setattr(fitting, name, value)


def linear(layer, x):
    return x @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()


def two_layers(layers, x):
    return linear(layers[2], linear(layers[0], x).clip(min=0))


def test_padded_batches_give_the_papers_equations_for_each_thread(examples):
    torch.manual_seed(0)
    network, threads = SemanticGraph((8, 0), 4, PRESETS["paper"], Variant()), examples.evidence[0].threads[:12]
    losses = {name: kind(8, 100) for name, kind in LOSSES.items()}
    batch = padded(threads, (8, 0), torch.device("cpu"))
    logits, pooled, represented = network(*batch)
    found = {name: loss(pooled, represented, batch.is_post).detach().numpy() for name, loss in losses.items()}
    assert {1, 5} <= set(map(len, threads))

    for row, thread in enumerate(threads):
        h = stacked([post.vector for post in thread], 8).astype(float)
        attention = softmax(linear(network.key, h) @ linear(network.query, h).T / np.sqrt(300), axis=1)
        whole = (attention @ h).max(axis=0)
        assert logits[row].tolist() == pytest.approx(
            two_layers([network.hidden, None, network.output], whole), abs=1e-5
        )
        latent, diff, judge = losses["latent"], losses["diff"], losses["discriminator"].similarity
        margin = 0
        if len(h) > 1:
            (to_root,), (to_replies,) = (expit(two_layers(judge, np.r_[whole, x])) for x in (h[0], h[1:].max(axis=0)))
            margin = 1 - to_root + to_replies
        assert {name: loss[row] for name, loss in found.items()} == pytest.approx(
            {
                "latent": -log_softmax(two_layers(latent.of_thread, whole))[two_layers(latent.of_root, h[0]).argmax()],
                "diff": ((two_layers(diff.of_thread, whole) - two_layers(diff.of_root, h[0])) ** 2).sum(),
                "discriminator": margin,
            },
            abs=1e-4,
        )


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_export_of_each_variant_agrees_with_torch_over_several_blocks(variant, detector, examples, briefly):
    fitted = fitted_to(examples.training_data(seed=0), detector.variants()[variant])
    served = training.model_of(fitted, examples, TrainConfig()).detector
    early, late = (evidence.threads for evidence in examples.evidence)
    long = [post for thread in early for post in thread] * 6 + late[0]
    evidence = replace(examples.evidence[0], threads=[long, *early[1:]])
    assert len(long) > 2 * BLOCK_ROWS
    assert served.predict(evidence, "1h") == pytest.approx(fitted.predict(evidence, "1h"), abs=1e-6)
    matrix, weights = ServedGraph(served.save().files["network.onnx"], (8, 0)).attention(long)
    assert [weights.sum(), *matrix.sum(axis=1)] == pytest.approx([1] * (len(long) + 1), abs=1e-4)
    assert (fitted.fit_report.latent_shares is not None) == (VARIANTS[variant].preservation == "latent")


def test_it_learns_from_replies_and_only_from_those_within_the_window(semantic_model):
    source = debated(80, seed=1)
    early, *later = api.replay(source, semantic_model).results
    assert early.macro_f1 < 0.45
    assert all(result.macro_f1 > 0.9 for result in later)


def test_stopping_is_decided_on_whole_groups_and_then_all_are_learned(detector, examples, briefly, monkeypatch):
    taught, position = [], {id(thread): row for row, thread in enumerate(examples.evidence[0].threads)}

    class Watched(fitting.Trainer):
        def __init__(self, blank, fired, *others):
            taught.append([position[id(first)] for first, _ in fired])
            super().__init__(blank, fired, *others)

    monkeypatch.setattr(fitting, "Trainer", Watched)
    fitted_to(examples.training_data(seed=0), detector)
    held_out = sorted(set(range(40)) - set(taught[0]))
    assert (len(held_out), taught[1]) == (8, list(range(40)))
    assert not set(examples.groups[held_out]) & set(examples.groups[taught[0]])


def test_training_stops_early_where_there_is_nothing_to_learn_and_is_then_unsure(detector, monkeypatch):
    data = collect([debated(200, seed=0)], parse_windows("24h"), [detector])[0].training_data(seed=0)
    monkeypatch.setattr(fitting, "MIN_STEPS", 50)
    noise = replace(data, targets=np.random.default_rng(0).permutation(data.targets))
    guessed, learned = (fitted_to(one, detector).fit_report for one in (noise, data))
    assert guessed.steps < learned.steps
    assert guessed.temperature > learned.temperature


def test_one_long_thread_does_not_pad_the_others():
    threads = [[None] * length for length in [1000] * 9 + [3] * 500]
    parts = list(by_similar_length(threads))
    assert sorted(np.concatenate(parts).tolist()) == list(range(len(threads)))
    sizes = [len(part) * len(threads[part[0]]) for part in parts]
    assert max(sizes) <= MAX_PADDED_POSTS
    assert sum(sizes) < 1.2 * sum(map(len, threads))


def test_the_ablation_has_each_variant_in_each_window_and_collapse_is_reported(word_vectors, briefly, tmp_path):
    source = changed(debated(40, seed=0), lambda event: {"text": "word1"} if event.kind == "post" else {})
    options = {"detector": "semantic", "encoder": word_vectors, "split": "holdout", "windows": "1h,24h"}
    found = api.evaluate(source, ablation=True, **options)
    assert [(row.window, row.variant) for row in found.ablation] == [(w, v) for w in ("1h", "24h") for v in VARIANTS]
    assert len({row.accuracy for row in found.ablation}) > 2
    assert [row.accuracy for row in found.ablation[:: len(VARIANTS)]] == [one.accuracy for one in found.windows]
    assert any("in 3 of 3 fits the latent labels collapsed" in note for note in found.notes)
    assert "no-preservation" in found.table()
    api.write_report(found, tmp_path / "report.html")
    assert "discriminator" in (tmp_path / "report.html").read_text()


def test_evaluate_gives_the_scores_that_replay_serves(word_vectors, briefly):
    source, options = debated(60, seed=0), {"detector": "semantic", "encoder": word_vectors}
    evaluated = api.evaluate(source, split="holdout", predictions=True, **options).predictions
    served = {(score.cascade, score.window): score.rumor_class for score in api.replay(source, **options).scores}
    assert len(evaluated) == len(served) > 20
    for one in evaluated:
        assert one.rumor_class == pytest.approx(served[one.cascade, one.window], abs=1e-6)


def test_the_papers_preset_has_its_sizes_and_its_protocol(word_vectors, briefly):
    found = api.evaluate(debated(40, seed=0), detector="semantic", encoder=word_vectors, preset="paper")
    assert (found.split, found.task, [one.window for one in found.windows]) == ("random", "4-class", ["all"])
    manifest = api.train(debated(8, seed=0), detector="semantic", encoder=word_vectors, preset="paper").manifest
    sizes = {
        "key_size": 300,
        "hidden_size": 200,
        "preservation_size": 100,
        "optimiser": "adagrad",
        "learning_rate": 0.3,
    }
    assert sizes.items() <= manifest.details["settings"].items()
    assert manifest.encoders[1] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "static"}, "--encoder does not apply to the detector fused; it is for semantic"),
        ({"ablation": True}, "--ablation does not apply to the detector fused"),
        ({"detector": "semantic", "variant": "rnn"}, "not one of full"),
        ({"detector": "semantic", "trials": 3}, "--trials does not apply"),
        ({"detector": "semantic", "encoder": "static"}, "no labelled cascade has text"),
    ],
)
def test_what_cannot_be_trained_says_why(options, message):
    with pytest.raises(RumorwatchError, match=message):
        api.evaluate(changed(debated(40, seed=0), lambda _: {"text": None}), **options)
