"""The cache of words must never change a text's tokens."""

from functools import cache
from itertools import pairwise

from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from rumorwatch.features.word_cache import WordCache
from rumorwatch.models.encoders import encoder as encoder_files
from rumorwatch.models.encoders.cleaning import clean

PARTS = ["a", "b", " ", " ", "the", "é", "谣言", "😀", "\x00", "x" * 21, "?!" * 4]
texts = st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), max_size=6)


def as_lists(ragged):
    return [ragged.entries[start:end].tolist() for start, end in pairwise(ragged.ends)]


def without_x(words):
    return [[ord(character) for character in word if character != "x"] for word in words]


@given(st.lists(texts, max_size=4), st.sampled_from([1, 3, 1000]))
def test_ids_are_the_same_whatever_the_cache_holds(calls, slots):
    words = WordCache(without_x, slots)
    for some in calls * 2:
        assert as_lists(words.ids(some)) == without_x(some)


def test_a_short_word_is_tokenized_once_and_a_long_one_at_each_call():
    asked, long = [], " " + "x" * 22
    words = WordCache(lambda some: asked.append(some) or without_x(some))
    words.ids(["it is it is" + long])
    words.ids(["it is new" + long])
    assert asked == [["it", " is", " it", long], [" new", long]]


@cache
def static_and_published():
    return encoder_files.Encoder.static(), Tokenizer.from_file(str(encoder_files._installed()["tokenizer.json"]))


@given(texts)
@example(["zxqvk blorf", "https://example.org/a?b=1", "@someone", "\u200b", "a " * 500, "The bridge isn't closed!!"])
def test_the_static_encoder_takes_the_tokens_that_its_publisher_does(some):
    static, published = static_and_published()
    some = [clean(text).lower() for text in some]
    assert as_lists(static.runner._rows(some)) == [published.encode(t, add_special_tokens=False).ids for t in some]
