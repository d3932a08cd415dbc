"""Encodes posts for the detector `semantic`."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import VECTOR
from rumorwatch.models.encoders.cleaning import clean
from rumorwatch.models.encoders.encoder import Encoder
from rumorwatch.progress import Progress

_LARGEST = float(np.finfo(VECTOR).max)


class PostEncoder:
    """Encodes every post as the maximum of its token vectors.

    With a `root` encoder, a root also gets a summary, which is its mean token vector from that encoder.
    """

    is_optional = False

    def __init__(self, posts: Encoder, root: Encoder | None) -> None:
        self.posts, self.root = posts, root
        self.encoders = [posts] if root in (None, posts) else [posts, root or posts]
        self.identity = "+".join(encoder.origin.identity for encoder in (posts, root) if encoder)
        self.widths = (posts.runner.width, root.runner.width if root else 0)
        self.posts_at_a_time = min(encoder.runner.posts_at_a_time for encoder in self.encoders)

    def embed(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        cleaned = list(map(clean, texts))
        roots = dict.fromkeys(compress(cleaned, is_root))
        vectors, summaries = pooled(self.posts, list(dict.fromkeys(cleaned)), roots if self.root is self.posts else {})
        if self.root and self.root is not self.posts:
            summaries = pooled(self.root, list(roots), roots, with_maxima=False)[1]
        return [
            (vectors[text], summaries.get(text, b"") if root else b"")
            for text, root in zip(cleaned, is_root, strict=True)
        ]

    def tokenize(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[bytes]:
        """No model reads tokens beside these embeddings."""
        return [b""] * len(texts)


def pooled(
    encoder: Encoder, texts: list[str], summarised: dict[str, None], with_maxima: bool = True
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Returns two dicts by text: the maximum of each text's token vectors, and the mean for those in `summarised`."""
    vectors: dict[str, bytes] = {}
    summaries: dict[str, bytes] = {}
    texts = sorted(texts, key=len)  # so that posts of the same length can share a batch
    progress, step = Progress(f"encoding posts with {encoder.origin.name}", len(texts)), encoder.runner.posts_at_a_time
    for start in range(0, len(texts), step):
        some = texts[start : start + step]
        maxima, means = encoder.runner.encode(some)
        wanted = [text in summarised for text in some]
        if with_maxima:
            vectors.update(zip(some, _packed(maxima), strict=True))
        summaries.update(zip(compress(some, wanted), _packed(means[wanted]), strict=True))
        progress.advance(len(some))
    return vectors, summaries


def _packed(vectors: Array) -> list[bytes]:
    return [row.tobytes() for row in vectors.clip(-_LARGEST, _LARGEST).astype(VECTOR)]
