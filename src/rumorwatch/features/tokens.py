"""Turns a text into the set of its words or character n-grams, each hashed to 32 bits.

Stored models depend on these hashes.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import mix, u64
from rumorwatch.features.ragged import Ragged, ends_of, sort_each

TOKEN = np.dtype("<u4")
# An n-gram's length is measured in UTF-8 bytes, so it is three to six letters, or one or two Chinese characters.
MIN_NGRAM_BYTES, MAX_NGRAM_BYTES = 3, 6
_FIRST_UNSPACED = 0x2E80


def token_sets(texts: Sequence[str], of_runs: bool) -> list[bytes]:
    """Returns each text's distinct tokens, serialized: its character n-grams if `of_runs` is set, or else its words.

    The tokens are sorted, so word order is lost. A text without tokens gets the token 0, because empty bytes mean that
    a post has no text.
    """
    lowered = [text.lower() for text in texts]
    characters = np.frombuffer("".join(lowered).encode("utf-32-le"), np.uint32)
    sets = distinct_tokens(*_tokens(characters, ends_of(lowered), of_runs))
    data = sets.entries.astype(TOKEN, copy=False).tobytes()
    return [data[start:end] for start, end in pairwise((sets.ends * TOKEN.itemsize).tolist())]


def distinct_tokens(tokens: Array, ends: Array) -> Ragged:
    """Sorts each sequence of tokens and drops its repeats. Both arrays are overwritten."""
    sort_each(tokens, ends)
    _drop_repeats(tokens, ends)
    return Ragged(tokens[: ends[-1]], ends)


@compiled
def _drop_repeats(tokens: Array, ends: Array) -> None:
    start, kept = 0, u64(0)
    for number in range(1, len(ends)):
        previous = -1
        for token in tokens[start : ends[number]]:
            tokens[kept] = token
            kept += u64(token != previous)
            previous = token
        start, ends[number] = ends[number], kept


@compiled
def _tokens(characters: Array, text_ends: Array, of_runs: bool) -> tuple[Array, Array]:
    tokens = np.empty((4 if of_runs else 2) * len(characters) + len(text_ends), np.uint32)
    ends = np.zeros(len(text_ends), np.int64)
    for number in range(len(text_ends) - 1):
        text, own = characters[text_ends[number] : text_ends[number + 1]], tokens[ends[number] :]
        count = _ngrams(text, own) if of_runs else _words(text, own)
        if not count:
            own[0], count = 0, 1
        ends[number + 1] = ends[number] + count
    return tokens, ends


@compiled
def _ngrams(text: Array, tokens: Array) -> int:
    """Writes a token for each n-gram, and returns their number.

    The n-grams at all positions grow by one character at a time, so that the processor can hash several at once.
    """
    states, sizes, count = np.zeros(len(text), np.uint64), np.zeros(len(text), np.uint64), u64(0)
    for length in range(MAX_NGRAM_BYTES):
        added = text[length:]
        for at in range(len(added)):
            character = added[at]
            states[at] = mix(states[at] ^ u64(character))
            sizes[at] += u64(1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000))
        for at in range(len(added)):
            if u64(MIN_NGRAM_BYTES) <= sizes[at] <= u64(MAX_NGRAM_BYTES):
                tokens[count] = states[at] >> u64(32)
                count += u64(1)
    return np.int64(count)  # type: ignore[return-value]


@compiled
def _words(text: Array, tokens: Array) -> int:
    """Writes a token for each run of letters and for each other character except a space. Returns their number.

    In a script that is written without spaces, each pair of adjacent characters is a token too.
    """
    count, state = 0, u64(0)
    for at, character in enumerate(text):
        state = mix(state ^ u64(character))
        has_next = at + 1 < len(text)
        if _is_letter(character) and has_next and _is_letter(text[at + 1]):
            continue
        if character != ord(" "):
            tokens[count] = state >> u64(32)
            count += 1
        if character >= _FIRST_UNSPACED and has_next:
            tokens[count] = mix(state ^ u64(text[at + 1])) >> u64(32)
            count += 1
        state = u64(0)
    return count


@inlined
def _is_letter(character: int) -> bool:
    return 97 <= character <= 122 or 0xC0 <= character < 0x2000
