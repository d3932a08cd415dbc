"""Turns a text into the set of its words or character n-grams, each hashed to 32 bits.

Stored models depend on these hashes.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.hashing import mix, u64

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
    tokens, ends = _token_sets(characters, np.fromiter(map(len, lowered), np.int64, len(texts)).cumsum(), of_runs)
    data = tokens.astype(TOKEN).tobytes()
    return [data[start:end] for start, end in pairwise((ends * TOKEN.itemsize).tolist())]


@compiled
def _token_sets(characters: Array, text_ends: Array, of_runs: bool) -> tuple[Array, Array]:
    tokens = np.empty((4 if of_runs else 2) * len(characters) + len(text_ends), np.uint32)
    ends = np.zeros(len(text_ends) + 1, np.int64)
    start = 0
    for number, end in enumerate(text_ends):
        own = tokens[ends[number] :]
        count = _ngrams(characters[start:end], own) if of_runs else _words(characters[start:end], own)
        if not count:
            own[0], count = 0, 1
        own[:count].sort()
        kept = 1
        for at in range(1, count):
            if own[at] != own[kept - 1]:
                own[kept] = own[at]
                kept += 1
        ends[number + 1], start = ends[number] + kept, end
    return tokens[: ends[-1]], ends


@compiled
def _ngrams(text: Array, tokens: Array) -> int:
    count = 0
    for start in range(len(text)):
        state, size = u64(0), 0
        for character in text[start : start + MAX_NGRAM_BYTES]:
            state = mix(state ^ u64(character))
            size += 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)
            if MIN_NGRAM_BYTES <= size <= MAX_NGRAM_BYTES:
                tokens[count] = state >> u64(32)
                count += 1
    return count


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


@compiled
def _is_letter(character: int) -> bool:
    return 97 <= character <= 122 or 0xC0 <= character < 0x2000
