import gzip
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.posts import stacked
from rumorwatch.models.encoders.cleaning import clean
from rumorwatch.models.encoders.post_encoder import PostEncoder
from rumorwatch.training.encoders.choice import open_encoder

pytestmark = pytest.mark.torch

# Gensim 4.4.0 wrote these files. fasttext.json has the vectors that it reads from fasttext.bin.
STORED = Path(__file__).parents[1] / "stored" / "word-vectors"
VECTORS = {"the": [0.5, -1, 0], "bridge": [-2, 0.25, 1], "桥梁": [3, 3, -3], "url": [0, 0, 7]}
ODD = ["zxqvk blorf", "😀🔥", "https://example.org/a?b=1", "这是谣言吗", "@someone", "\u200b", "\x00", "a " * 500]


def lines(separator=" ", end="\n"):
    return "".join(separator.join([word, *map(str, vector)]) + end for word, vector in VECTORS.items()).encode()


def written(tmp_path, content):
    (tmp_path / "vectors.txt").write_bytes(content)
    return str(tmp_path / "vectors.txt")


def word2vec_binary(_):
    return (STORED / "word2vec.bin").read_bytes()


@pytest.fixture(scope="module")
def tiny_gpt2(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("gpt2"), ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(["the bridge is closed"], 270, show_progress=False)
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=tokenizer.get_vocab_size(), n_embd=16, n_layer=2, n_head=2)
    transformers.GPT2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def encoders(tiny_gpt2, tmp_path_factory):
    names = {"static": "static", "minilm": "minilm", "gpt2": tiny_gpt2}
    names["words"] = written(tmp_path_factory.mktemp("words"), lines())
    return {kind: open_encoder(name) for kind, name in names.items()}


FORMS = {
    "GloVe": lambda _: lines(),
    "fastText's .vec": lambda _: b"4 3\n" + lines(end=" \n"),
    "with a word that is a space": lambda _: b"5 3\n\xc2\xa0 1 2 3\n" + lines(),
    "as Windows saves it": lambda _: b"\xef\xbb\xbf4 3\r\n\r\n" + lines("\t", "\r\n") + b"\r\n",
    "as UTF-16": lambda _: lines().decode().encode("utf-16"),
    "with a rarer spelling": lambda _: lines().replace(b"the", b"The") + b"THE 9 9 9\n",
    "gzip": lambda _: gzip.compress(lines()),
    "word2vec's binary": word2vec_binary,
    "word2vec's binary, gzip": lambda folder: gzip.compress(word2vec_binary(folder)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_word_vectors_gives_the_same_encoder(form, encoders, tmp_path):
    encoder = open_encoder(written(tmp_path, FORMS[form](tmp_path)))
    maxima, means = encoder.runner.encode(["The BRIDGE", "桥梁the"])
    assert maxima.tolist() == [[0.5, 0.25, 1], [3, 3, 0]]
    assert means[0].tolist() == [-0.75, -0.375, 0.5]
    assert encoder.origin.identity == encoders["words"].origin.identity


def test_a_word_of_glove_may_have_spaces(tmp_path):
    encoder = open_encoder(written(tmp_path, lines() + b". . . 1 2 3\nlast 4 5 6\n"))
    assert encoder.runner.encode(["last"])[0].tolist() == [[4, 5, 6]]


def test_fasttexts_own_format_gives_its_words_vectors():
    expected = json.loads((STORED / "fasttext.json").read_text())
    found, _ = open_encoder(str(STORED / "fasttext.bin")).runner.encode(list(expected))
    assert found == pytest.approx(np.array(list(expected.values())), abs=2e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no words"),
        (lines() + b"short 1 2\n", "line 5"),
        (lines() + b"long 1.0 2.0 3.0 4.0\n", "line 5"),
        (lines() + b"word 1 x 3\n", "line 5"),
        (lines() + b"word 1 nan 3\n", "'word'"),
        (lines(","), "line 1"),
        (b"9 3\n" + lines(), "cut short"),
        (b"9 3\nword \x00\x00\x00", "cut short"),
        (gzip.compress(lines())[:-12], "ended before"),
        (b"PK\x03\x04", "unpack it"),
        (b"\xba\x16\x4f\x2f\x0c\x00", "not word vectors"),
        ((STORED / "fasttext.bin").read_bytes()[:110], "cut short after 1 of"),
        ((STORED / "fasttext.bin").read_bytes()[:400], "cut short in its matrix"),
    ],
)
def test_a_broken_file_of_word_vectors_is_named_with_its_cause(content, message, tmp_path):
    with pytest.raises(RumorwatchError, match=f"vectors.txt: .*{message}"):
        open_encoder(written(tmp_path, content))


@pytest.mark.parametrize("name", ["glove.txt", "data/glove.6B.txt", "./missing", "minlm"])
def test_a_missing_file_is_not_looked_for_on_the_hub(name):
    with pytest.raises(RumorwatchError, match="no file or folder"):
        open_encoder(name)


@pytest.mark.parametrize(("lacking", "message"), [("model.safetensors", "pickled"), ("tokenizer*", "cannot be used")])
def test_an_incomplete_transformer_is_refused(tiny_gpt2, tmp_path, lacking, message):
    shutil.copytree(tiny_gpt2, tmp_path / "copy", ignore=shutil.ignore_patterns(lacking))
    with pytest.raises(RumorwatchError, match=message):
        open_encoder(str(tmp_path / "copy"))


@pytest.mark.parametrize("kind", ["minilm", "gpt2"])
def test_an_exported_transformer_pools_what_torch_computes(kind, encoders, tiny_gpt2):
    name = "sentence-transformers/all-MiniLM-L6-v2" if kind == "minilm" else tiny_gpt2
    tokenizer, network = (part.from_pretrained(name) for part in (transformers.AutoTokenizer, transformers.AutoModel))
    texts = ["Is the bridge closed?", "x", "It is, said the police this morning 这是谣言吗"]
    for text, maximum, mean in zip(texts, *encoders[kind].runner.encode(texts), strict=True):
        last_layer = network(tokenizer(text, return_tensors="pt").input_ids).last_hidden_state[0].detach().numpy()
        assert maximum == pytest.approx(last_layer.max(axis=0), abs=1e-4)
        assert mean == pytest.approx(last_layer.mean(axis=0), abs=1e-4)


@pytest.mark.parametrize("kind", ["static", "words", "minilm", "gpt2"])
def test_any_text_has_a_vector_that_depends_on_no_other(kind, encoders):
    encoding, rng = PostEncoder(encoders[kind], encoders[kind]), random.Random(0)
    texts = ODD + [" ".join(rng.choices([*VECTORS, "is", "closed"], k=rng.randrange(1, 6))) for _ in range(60)]
    together = encoding.embed(texts, [True] * len(texts))
    assert together == [encoding.embed([text], [True])[0] for text in texts]
    vectors = stacked([vector for vector, _ in together], encoding.widths[0])
    assert np.isfinite(vectors).all()
    assert len(np.unique(vectors[:4], axis=0)) == 4
    assert encoding.embed(texts[:1], [False]) == [(together[0][0], b"")]


def test_links_and_account_names_do_not_reach_an_encoder():
    assert clean("@a_b.bsky.social  see HTTPS://t.co/x1看 ｆａｋｅ, me@home") == "@ see URL 看 fake, me@home"  # noqa: RUF001
