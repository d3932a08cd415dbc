"""Reads fastText's own binary format. A word's vector is the mean of its own row and those of its character n-grams."""

import struct
from collections.abc import Iterator
from typing import IO

import numpy as np

from rumorwatch.features.compiled import Array, compiled

MAGIC = struct.pack("<i", 793712314)
# After the magic number and the version come the training options, and then the sizes of the dictionary.
_OPTIONS, _DICTIONARY = struct.Struct("<8x i 28x iii 12x"), struct.Struct("<iii 8x q")
_COUNT_AND_TYPE_BYTES = 9
_MATRIX = struct.Struct("<?qq")


def read_fasttext(file: IO[bytes]) -> Iterator[tuple[str, Array]]:
    """Yields each word with its vector. Raises ValueError or struct.error for a file that it cannot read."""
    width, buckets, shortest, longest = _OPTIONS.unpack(file.read(_OPTIONS.size))
    _, count, labels, pruned = _DICTIONARY.unpack(file.read(_DICTIONARY.size))
    if labels or pruned >= 0:
        raise ValueError("it is a classifier or a quantized model")
    words = []
    for _ in range(count):
        words.append(read_until(file, b"\0"))
        if len(file.read(_COUNT_AND_TYPE_BYTES)) < _COUNT_AND_TYPE_BYTES:
            raise ValueError(f"it is cut short after {len(words) - 1} of its {count} words")
    if _MATRIX.unpack(file.read(_MATRIX.size)) != (False, count + buckets, width) or min(buckets, width) < 0:
        raise ValueError("its matrix does not match its header")
    if len(data := file.read(4 * width * (count + buckets))) < 4 * width * (count + buckets):
        raise ValueError("it is cut short in its matrix")
    matrix = np.frombuffer(data, "<f4").reshape(count + buckets, width)
    for number, word in enumerate(words):
        hashes = _ngram_hashes(np.frombuffer(b"<%s>" % word, np.int8), shortest, longest if buckets else 0)
        yield word.decode(errors="replace"), matrix[[number, *(count + one % buckets for one in hashes)]].mean(axis=0)


def read_until(file: IO[bytes], end: bytes) -> bytes:
    """Reads up to the byte `end`, which is consumed and left out, or up to the end of the file."""
    found = bytearray()
    while (byte := file.read(1)) not in (end, b""):
        found += byte
    return bytes(found)


@compiled
def _ngram_hashes(word: Array, shortest: int, longest: int) -> list[int]:
    """Returns the FNV-1a hash of each n-gram of a word in angle brackets. fastText takes the bytes as signed."""
    bounds = [at for at in range(len(word) + 1) if at == len(word) or word[at] & 0xC0 != 0x80]
    characters, hashes = len(bounds) - 1, []
    for first in range(characters):
        state = 2166136261
        for last in range(first, min(characters, first + longest)):
            for byte in word[bounds[last] : bounds[last + 1]]:
                state = (state ^ byte & 0xFFFFFFFF) * 16777619 & 0xFFFFFFFF
            is_bracket = first == last and first in (0, characters - 1)
            if last - first + 1 >= shortest and not is_bracket:
                hashes.append(state)
    return hashes
