"""Posts as vectors, and the protocol for encoding a text into one. The text itself is never stored."""

from collections.abc import Sequence
from typing import Protocol

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array

MAX_CHARACTERS = 1000
MAX_POSTS = 1000
"""The most posts that a thread holds, including its root."""
VECTOR = np.dtype("<f2")


class Post(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The encoded text of one node.

    A post with an empty `vector` has no text. It marks a node whose text was replaced or erased.
    """

    serial: int
    """The serial number that the engine gave to the post's cascade."""
    cascade: int
    id: int
    time: int
    length: int = 0
    digest: int = 0
    """A hash of the text. It breaks ties between posts, so that neither ids nor the order of arrival affect a score."""
    vector: bytes = b""
    summary: bytes = b""
    """A second vector, which only a root has."""


Thread = list[Post]
"""The posts that a window sees: the root, with or without a vector, and then the earliest posts that have one."""


class Encoding(Protocol):
    """Turns texts into the vectors that a model reads."""

    is_optional: bool
    """Whether the model can score a cascade that has no text."""

    @property
    def identity(self) -> str:
        """Names the vector space. Vectors may be mixed only if their encodings have the same identity."""

    @property
    def posts_at_a_time(self) -> int:
        """The number of posts that can be encoded in a few seconds."""

    def encode(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        """Returns each text's vector and summary. They must not depend on the other texts in the call."""


def stacked(vectors: Sequence[bytes], width: int) -> Array:
    """Stacks serialized vectors into a matrix. An empty vector becomes a row of zeros."""
    blank = bytes(width * VECTOR.itemsize)
    return np.frombuffer(bytearray().join([vector or blank for vector in vectors]), VECTOR).reshape(len(vectors), width)
