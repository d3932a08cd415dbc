"""A trained Semantic Graph as users meet it: its folder, `score` and `explain`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import COMMAND, output_and_peak, parse_lines, run, write_events
from made_up import changed, debated
from rumorwatch import api
from rumorwatch.errors import RumorwatchError
from rumorwatch.models.encoders import encoder as encoder_files
from streams import HOUR, T0, post, reply, viral

WITHOUT_TRAIN_EXTRA = (
    "import sys; lacking = ['torch', 'transformers', 'onnxscript'];"
    "sys.modules.update(dict.fromkeys(lacking));"
    "from rumorwatch.cli.main import main; main()"
)


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    api.convert(debated(12, seed=1), folder)
    return folder


def test_scoring_needs_no_torch_and_training_says_how_to_get_it(default_semantic_model, threads, tmp_path):
    def without(*arguments):
        return subprocess.run([sys.executable, "-c", WITHOUT_TRAIN_EXTRA, *arguments], capture_output=True, text=True)

    scored = without("score", threads, "--model", default_semantic_model)
    assert [score["rumor_class"] for score in parse_lines(scored.stdout)] == [
        score.rumor_class for score in api.score(threads, default_semantic_model)
    ]
    assert "[train]" in without("train", threads, "--detector", "semantic", "-o", tmp_path).stderr


def test_a_live_stream_gives_the_scores_of_a_file(semantic_model, threads):
    with (threads / "events.jsonl").open() as events:
        live = parse_lines(run("score", "-", "--model", semantic_model, stdin=events).stdout)
    assert [score["rumor_class"] for score in live] == [one.rumor_class for one in api.score(threads, semantic_model)]


def test_cascades_with_no_text_all_get_one_score_and_a_warning(semantic_model, caplog):
    scores = list(api.score(changed(debated(8, seed=1), lambda _: {"text": None}), semantic_model))
    assert len(scores) == 24
    assert len({tuple(score.rumor_class.values()) for score in scores}) == 1
    assert "no event has text" in caplog.text


def test_a_model_folder_names_no_path_of_the_machine_that_trained_it(default_semantic_model, semantic_model):
    for file in [*default_semantic_model.rglob("*.*"), *semantic_model.rglob("*.*")]:
        assert not any(os.fsencode(path) in file.read_bytes() for path in (sys.prefix, semantic_model.parent))


@pytest.mark.parametrize("file", ["encoder.onnx", "tokenizer.json", "vectors.safetensors", "words.json"])
@pytest.mark.parametrize("fate", ["missing", "changed"])
def test_a_model_whose_encoder_is_missing_or_changed_refuses_to_load(
    default_semantic_model, semantic_model, tmp_path, file, fate
):
    shutil.copytree(semantic_model if file[0] in "vw" else default_semantic_model, tmp_path, dirs_exist_ok=True)
    (path,) = tmp_path.rglob(file)
    path.unlink() if fate == "missing" else path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(
        RumorwatchError, match=rf"{file}: .*{fate}.*train again with the encoder (\S+MiniLM|vectors.txt)"
    ):
        api.Model.load(tmp_path)


def test_static_vectors_that_changed_or_are_not_installed_are_refused(default_semantic_model, tmp_path, monkeypatch):
    copies = {name: Path(shutil.copy(path, tmp_path)) for name, path in encoder_files._installed().items()}
    copies["vectors.safetensors"].write_bytes(copies["vectors.safetensors"].read_bytes()[:-2] + b"\0\0")
    monkeypatch.setattr(encoder_files, "_IN_PACKAGE", copies)
    with pytest.raises(RumorwatchError, match=r"has changed.*pip install --reinstall wordllama=="):
        api.Model.load(default_semantic_model)
    monkeypatch.setattr(encoder_files, "PACKAGE", "not-installed")
    with pytest.raises(RumorwatchError, match=r"is missing.*pip install"):
        api.Model.load(default_semantic_model)


def test_a_manifest_cannot_be_pointed_at_other_vectors(semantic_model, tmp_path):
    shutil.copytree(semantic_model, tmp_path, dirs_exist_ok=True)
    (words,), manifest = tmp_path.rglob("words.json"), tmp_path / "manifest.json"
    before = encoder_files.digest(words.read_bytes())
    words.write_text(json.dumps(json.loads(words.read_text())[::-1]))
    manifest.write_text(manifest.read_text().replace(before, encoder_files.digest(words.read_bytes())))
    with pytest.raises(RumorwatchError, match="changed after training"):
        api.Model.load(tmp_path)


def test_a_model_that_replaces_another_leaves_none_of_its_files(semantic_model, model, tmp_path):
    api.Model.load(semantic_model).save(tmp_path)
    (tmp_path / "encoders" / "notes.txt").write_text("mine")
    api.Model.load(model).save(tmp_path)
    assert {path.name for path in tmp_path.rglob("*")} == {"manifest.json", "weights.json", "encoders", "notes.txt"}


def test_a_thread_of_100000_replies_is_scored_in_under_1_gib_and_marked(default_semantic_model, tmp_path):
    file = write_events(tmp_path / "events.jsonl", [*viral(100_000, T0), post("small", text="hello")])
    output, mebibytes = output_and_peak(*COMMAND, "score", file, "--model", default_semantic_model)
    scores = parse_lines(output)
    assert {(s["cascade"], s["size"], s.get("at_post_limit")) for s in scores} == {
        ("viral", 100_001, True),
        ("small", 1, None),
    }
    assert mebibytes < 1024


def test_explain_finds_the_reply_that_decided(semantic_model):
    source, model = debated(12, seed=1), api.Model.load(semantic_model)
    scores = {(score.cascade, score.window): score for score in api.score(source, model)}
    decided = []
    for cascade, label in source.labels.items():
        found = api.explain(source, cascade, model)
        assert found.score == scores[cascade, "72h"]
        assert sum(post.attention for post in (found.root, *found.replies)) == pytest.approx(1, abs=1e-4)
        assert "telling" not in [post.id for post in api.explain(source, cascade, model, window="60m").replies]
        first = found.replies[0]
        decided.append((found.figure, first.id, first.effect > 0.05) == (f"P({label.name})", "telling", True))
    assert sum(decided) >= 10


def test_explain_prints_text_as_text_and_draws_the_heat_map(semantic_model, tmp_path):
    texts = ["hoax \x1b[2J $\\frac{$", "这是谣言吗 😀", "gone"]
    events = [
        post(7),
        *(reply(7, n, T0 + n, text=text) for n, text in enumerate(texts)),
        reply(7, 2, T0 + HOUR, kind="delete"),
    ]
    file = write_events(tmp_path / "events.jsonl", events)
    done = run("explain", file, "--cascade", 7, "--model", semantic_model, cwd=tmp_path)
    assert all(shown in done.stdout for shown in ("hoax \\x1b[2J", "这是谣言吗 😀", "(none)"))
    assert "gone" not in done.stdout
    assert (tmp_path / "explanation.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nope"], "has no cascade 'nope'"), (["1-0", "5m"], "1h, 24h, 72h"), (["1-0", None, 99], "from 0 to 50")],
)
def test_explain_says_what_it_cannot_find(semantic_model, threads, arguments, message):
    with pytest.raises(RumorwatchError, match=message):
        api.explain(threads, arguments[0], semantic_model, *arguments[1:])


def test_explain_needs_a_model_that_reads_text(model, threads):
    with pytest.raises(RumorwatchError, match="fused or semantic"):
        api.explain(threads, "1-0", model)
