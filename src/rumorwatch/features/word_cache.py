"""A cache of the token ids of words. Most words of a post have been seen before, and a tokenizer is slow."""

import threading
from collections.abc import Callable

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import hash_span, pack_ids, u64
from rumorwatch.features.ragged import Ragged

SLOTS = 1 << 17
_MAX_BYTES, _MAX_IDS = 22, 10
# A slot takes 64 bytes. It holds the word itself, so that a hit is exact. An empty slot has a length of 0.
_SLOT = np.dtype([("ids", "i4", _MAX_IDS), ("count", "u1"), ("length", "u1"), ("word", "u1", _MAX_BYTES)])
_SPACE = ord(" ")


class WordCache:
    """Tokenizes texts word by word. A text is split before each space, so a word includes the space before it.

    `tokenize` must give a text the ids of its words, end to end. Each word has one slot, which it takes from the word
    that was there. A long word is never cached.
    """

    def __init__(self, tokenize: Callable[[list[str]], list[list[int]]], slots: int = SLOTS) -> None:
        self._tokenize, self._slots, self._lock = tokenize, np.zeros(slots, _SLOT), threading.Lock()

    def ids(self, texts: list[str]) -> Ragged:
        data, text_ends = pack_ids(texts)
        with self._lock:
            ids, ends, first_words, misses = _look_up(self._slots, data, text_ends)
        whole, new = data.tobytes(), dict[bytes, int]()
        sources = np.arange(len(ends) - 1)
        missed = [new.setdefault(whole[start:end], len(new)) for start, end in misses[:, 1:].tolist()]
        sources[misses[:, 0]] = len(sources) + np.array(missed, int)
        words = list(map(bytes.decode, new))
        found = Ragged.of_lists(self._tokenize(words), np.int32)
        with self._lock:
            _store(self._slots, *pack_ids(words), found.entries, found.ends)
        by_word = Ragged.join([Ragged(ids, ends), found]).take(sources)
        return Ragged(by_word.entries, by_word.ends[first_words])


@compiled
def _look_up(slots: Array, data: Array, text_ends: Array) -> tuple[Array, Array, Array, Array]:
    """Returns the ids of the words as a ragged array, and the number of each text's first word.

    A word that is not cached has no ids. The last array has a row for it, with its number, its start and its end.
    """
    most = len(text_ends)
    for byte in data:
        most += byte == _SPACE
    ids, ends, misses = np.empty(_MAX_IDS * most, np.int32), np.zeros(most + 1, np.int64), np.empty((most, 3), np.int64)
    first_words, start, words, missed = np.zeros(len(text_ends) + 1, np.int64), 0, 0, 0
    for text, text_end in enumerate(text_ends):
        while start < text_end:
            end = start + 1
            while end < text_end and data[end] != _SPACE:
                end += 1
            slot = slots[_place(slots, data, start, end)]
            is_hit = slot.length == end - start
            for at in range(slot.length * is_hit):
                is_hit &= slot.word[at] == data[start + at]
            for at in range(slot.count * is_hit):
                ids[ends[words] + at] = slot.ids[at]
            ends[words + 1] = ends[words] + slot.count * is_hit
            misses[missed, 0], misses[missed, 1], misses[missed, 2] = words, start, end
            start, words, missed = end, words + 1, missed + (not is_hit)
        first_words[text + 1] = words
    return ids[: ends[words]], ends[: words + 1], first_words, misses[:missed]


@compiled
def _store(slots: Array, data: Array, word_ends: Array, ids: Array, ends: Array) -> None:
    start = 0
    for word, end in enumerate(word_ends):
        if end - start <= _MAX_BYTES and ends[word + 1] - ends[word] <= _MAX_IDS:
            slot = slots[_place(slots, data, start, end)]
            slot.length, slot.count = end - start, ends[word + 1] - ends[word]
            for at in range(slot.length):
                slot.word[at] = data[start + at]
            for at in range(slot.count):
                slot.ids[at] = ids[ends[word] + at]
        start = end


@inlined
def _place(slots: Array, data: Array, start: int, end: int) -> np.uint64:
    return hash_span(data, start, end) % u64(len(slots))
