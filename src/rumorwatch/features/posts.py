"""Posts, and the protocol for turning their texts into what a model reads."""

import zlib
from collections.abc import Sequence
from typing import Protocol

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array

MAX_CHARACTERS = 1000
MAX_POSTS = 1000
"""The most posts that a thread holds, including its root."""
QUICK_POSTS_AT_A_TIME = 8192
"""The `posts_at_a_time` of an encoding that only looks tokens up, and runs no network."""
VECTOR = np.dtype("<f2")


class Post(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The text of one node, and its embedding. It is stored as an array, so the order of the fields is fixed.

    A post with neither `text` nor `vector` marks a node whose text was replaced or erased.
    """

    id: int
    time: int
    length: int = 0
    digest: int = 0
    """A hash of the text. It breaks ties between posts, so that neither ids nor the order of arrival affect a score."""
    text: str = ""
    """A model's copy of the post has no text. Nor has a post that was stored by a release before 0.5.0."""
    vector: bytes = b""
    """The post's embedding. In a model's copy, the tokens take the place of an embedding that is empty."""
    summary: bytes = b""
    """A second embedding, which only a root has."""
    embedded_by: int = 0
    """The `identity_code` of the encoding that made the embeddings."""


Thread = list[Post]
"""The posts that a window sees: the root, with or without a vector, and then the earliest posts that have one."""


class Encoding(Protocol):
    """Turns texts into what a model reads: embeddings, which are costly and are stored, and tokens, which are not.

    The result for a text must not depend on the other texts in the call.
    """

    is_optional: bool
    """Whether the model can score a cascade that has no text."""

    @property
    def identity(self) -> str:
        """Names the vector space. Vectors may be mixed only if their encodings have the same identity."""

    @property
    def posts_at_a_time(self) -> int:
        """The number of posts that can be encoded in a few seconds."""

    def embed(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        """Returns each text's vector and summary. Either may be empty."""

    def tokenize(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[bytes]:
        """Returns the serialized tokens of texts for which `embed` gives no vector."""


def identity_code(identity: str) -> int:
    """A short stand-in for an encoding's identity. It is never 0."""
    return zlib.crc32(identity.encode()) | 1


def stacked(vectors: Sequence[bytes], width: int) -> Array:
    """Stacks serialized vectors into a matrix. An empty vector becomes a row of zeros."""
    blank = bytes(width * VECTOR.itemsize)
    return np.frombuffer(bytearray().join([vector or blank for vector in vectors]), VECTOR).reshape(len(vectors), width)
