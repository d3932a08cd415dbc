"""Reads word vectors from the files of GloVe, word2vec and fastText."""

import codecs
import io
import logging
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
from safetensors.numpy import save

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import VECTOR
from rumorwatch.models.encoders.encoder import Encoder
from rumorwatch.models.encoders.tables import ROWS_FOR_UNSEEN, VECTORS, WORDS
from rumorwatch.progress import Progress
from rumorwatch.sources.storage.compression import DAMAGE, opener_of
from rumorwatch.training.encoders.fasttext import MAGIC, read_fasttext, read_until

log = logging.getLogger("rumorwatch")

MAX_WORDS = 500_000
MAX_WIDTH = 4096
_HEADER = re.compile(rb"\s*(\d+)\s+(\d+)[ \t\r]*\n")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")

Words = Iterator[tuple[str, Array]]


def from_file(path: Path) -> Encoder:
    """Reads a file of word vectors as an encoder.

    Posts are encoded in lower case. So each word gets the vector of its first spelling in the file, which is the most
    common one.
    """
    vectors: dict[str, Array] = {}
    progress = Progress(f"reading {path.name}, in words")
    try:
        for word, vector in _read(path):
            if not (np.abs(vector) <= np.finfo(VECTOR).max).all():
                raise ValueError(f"the vector of {word!r} has a value that is too large, or not a number")
            if not 0 < len(vector) <= MAX_WIDTH:
                raise ValueError(f"its vectors have {len(vector)} dimensions, and the limit is {MAX_WIDTH}")
            vectors.setdefault(word.lower(), vector.astype(VECTOR))
            progress.advance()
            if len(vectors) == MAX_WORDS:
                log.info("%s: only its first %d words are used", path, MAX_WORDS)
                break
        if not vectors:
            raise ValueError("it has no words")
    except (*DAMAGE, ValueError, struct.error) as error:
        raise RumorwatchError(f"{path}: not word vectors of GloVe, word2vec or fastText: {error}") from None
    common = np.array(list(islice(vectors.values(), 10_000)), np.float32)
    unseen = np.random.default_rng(0).normal(common.mean(0), common.std(0), (ROWS_FOR_UNSEEN, common.shape[1]))
    table = np.array([*vectors.values(), *unseen], VECTOR)
    return Encoder.of(path.name, "words", {WORDS: msgspec.json.encode(list(vectors)), VECTORS: save({"words": table})})


def _read(path: Path) -> Words:
    with path.open("rb") as raw:
        opener = opener_of(raw)
        file = opener(raw) if opener else raw
        start = file.read(1 << 16)
        file.seek(0)
        if start.startswith(b"PK\x03\x04"):
            raise ValueError("it is a zip archive; unpack it, and name one of its files")
        if start.startswith(MAGIC):
            yield from read_fasttext(file)
        elif (header := _HEADER.match(start)) and _NOT_TEXT.search(start):
            file.seek(header.end())
            yield from _binary(file, int(header[1]), int(header[2]))
        else:
            is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            yield from _text(io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", errors="replace"))


def _binary(file: IO[bytes], count: int, width: int) -> Words:
    """Reads word2vec's binary format. An entry is a word, a space, its floats, and from some writers a line end."""
    if width > MAX_WIDTH:
        raise ValueError(f"its vectors have {width} dimensions, and the limit is {MAX_WIDTH}")
    for number in range(count):
        word = read_until(file, b" ")
        if len(data := file.read(4 * width)) < 4 * width:
            raise ValueError(f"it is cut short after {number} of its {count} words")
        yield word.lstrip(b"\n").decode(errors="replace"), np.frombuffer(data, "<f4")


def _text(file: Iterable[str]) -> Words:
    """Reads a word and its numbers from each line. The first line may give the numbers of words and dimensions."""
    lines = ((number, line.rstrip().replace("\t", " ")) for number, line in enumerate(file, 1) if line.strip())
    if not (first := next(lines, None)):
        return
    if header := _HEADER.fullmatch(first[1].encode() + b"\n"):
        count, width = map(int, header.groups())
    else:
        count, width, lines = 0, len(first[1].split()) - 1, chain([first], lines)  # type: ignore[assignment]
    for number, line in lines:
        # Some of GloVe's words have spaces in them.
        word, *values = line.rsplit(None, width or 1)
        vector = None
        with suppress(ValueError):
            vector = np.array(values, np.float32)
        if width and len(values) == width - 1 and line[0].isspace():  # fastText has words that are a kind of space
            count -= 1
        elif vector is None or not width or len(vector) != width or re.search(r" -?\d+\.\d+$", word):
            raise ValueError(f"line {number} is not a word and {width or 'its'} numbers, with spaces between them")
        else:
            count -= 1
            yield word.strip(), vector
    if count > 0:
        raise ValueError(f"it is cut short: {count} of the words that its first line announces are missing")
