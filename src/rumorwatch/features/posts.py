"""Posts as vectors, and what makes them. No text is kept."""

from collections.abc import Sequence
from typing import Protocol

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array

MAX_CHARACTERS = 1000
MAX_POSTS = 1000
"""Of one thread, with its root."""
VECTOR = np.dtype("<f2")


class Post(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A node's text. One with no `vector` has none: it stands where a text was replaced or erased."""

    serial: int
    """Its cascade's, as the engine numbers them."""
    cascade: int
    id: int
    time: int
    length: int = 0
    digest: int = 0
    """Of the text. It breaks ties, so that neither an id nor the order of arrival does."""
    vector: bytes = b""
    summary: bytes = b""
    """A root's second vector."""


Thread = list[Post]
"""The root, with or without a vector, and then the earliest posts that have one."""


class Encoding(Protocol):
    is_optional: bool
    """Whether its model can do without a cascade's text."""

    @property
    def identity(self) -> str:
        """Vectors may be mixed only where this is the same."""

    @property
    def posts_at_a_time(self) -> int:
        """As many as are encoded in a few seconds."""

    def encode(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        """Each text's vector and summary, which depend on no other text."""


def stacked(vectors: Sequence[bytes], width: int) -> Array:
    """A row for each. One that is missing is all zeros."""
    blank = bytes(width * VECTOR.itemsize)
    return np.frombuffer(bytearray().join([vector or blank for vector in vectors]), VECTOR).reshape(len(vectors), width)
