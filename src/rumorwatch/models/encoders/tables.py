"""Encoders that look each token up in a table."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.pooling import pool
from rumorwatch.features.posts import QUICK_POSTS_AT_A_TIME
from rumorwatch.features.ragged import Ragged
from rumorwatch.features.word_cache import WordCache
from rumorwatch.models.encoders.tokenizer import Tokenizer, with_settings

TOKENIZER, WORDS, VECTORS = "tokenizer.json", "words.json", "vectors.safetensors"
ROWS_FOR_UNSEEN = 4096
LONGEST_CHINESE_WORD = 4

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|[^\W{_UNSPACED}]+|\S")


class VectorTable(ABC):
    posts_at_a_time = QUICK_POSTS_AT_A_TIME

    def __init__(self, files: dict[str, bytes]) -> None:
        from safetensors.numpy import load

        (self._vectors,) = load(files[VECTORS]).values()
        self.width: int = self._vectors.shape[1]

    @abstractmethod
    def _rows(self, texts: list[str]) -> Ragged:
        """Returns the table rows of each text's tokens."""

    def encode(self, texts: Sequence[str]) -> tuple[Array, Array]:
        """Returns the maximum and the mean of each text's token vectors."""
        rows = self._rows([text.lower() for text in texts])
        return pool(self._vectors, rows.entries, rows.ends[1:])


class TokenTable(VectorTable):
    """A table of subword tokens. They go down to single bytes, so no token is unknown."""

    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__(files)
        # These settings give the same tokens as the tokenizer's own. They split into words first, so a word's tokens
        # do not depend on its neighbours, and can be cached.
        by_words = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "always", "split": True}
        definition = with_settings(files[TOKENIZER], normalizer=None, pre_tokenizer=by_words)
        self._cache = WordCache(Tokenizer(definition, with_special_tokens=False).ids)

    def _rows(self, texts: list[str]) -> Ragged:
        return self._cache.ids(texts)


class WordTable(VectorTable):
    """A table of whole words.

    Random rows follow those of the known words. An unknown word gets one of them by its hash, so that unknown words
    stay distinct.
    """

    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__(files)
        self._known = {word: row for row, word in enumerate(msgspec.json.decode(files[WORDS]))}

    def _rows(self, texts: list[str]) -> Ragged:
        return Ragged.of_lists([list(map(self._row, self._words(text))) for text in texts], np.int32)

    def _row(self, word: str) -> int:
        row = self._known.get(word)
        return len(self._known) + zlib.crc32(word.encode()) % ROWS_FOR_UNSEEN if row is None else row

    def _words(self, text: str) -> Iterator[str]:
        for match in _TOKEN.finditer(text):
            if not (run := match[1]):
                yield match[0]
            while run:  # Chinese has no spaces, so the longest known word is taken
                starts = (run[:length] for length in range(LONGEST_CHINESE_WORD, 1, -1))
                yield (word := next((start for start in starts if start in self._known), run[0]))
                run = run[len(word) :]
