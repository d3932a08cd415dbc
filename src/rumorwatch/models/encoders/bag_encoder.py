"""Encodes posts for the detector `fused`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress
from operator import not_

from rumorwatch.features.posts import QUICK_POSTS_AT_A_TIME
from rumorwatch.features.tokens import token_sets
from rumorwatch.models.encoders.cleaning import clean
from rumorwatch.models.encoders.encoder import Encoder
from rumorwatch.models.encoders.post_encoder import pooled


class BagEncoder:
    """Encodes a reply as the set of its words, and a root as the set of its character n-grams.

    A root also gets a summary, which is its mean token vector from each encoder. The encoders are opened when they
    are first needed.
    """

    is_optional = True

    def __init__(self, open_encoders: Callable[[], list[Encoder]]) -> None:
        self._open = open_encoders

    @cached_property
    def encoders(self) -> list[Encoder]:
        return self._open()

    @property
    def identity(self) -> str:
        return "+".join(["bags", *(encoder.origin.identity for encoder in self.encoders)])

    @property
    def posts_at_a_time(self) -> int:
        return min([QUICK_POSTS_AT_A_TIME, *(encoder.runner.posts_at_a_time for encoder in self.encoders)])

    def embed(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[tuple[bytes, bytes]]:
        roots = list(map(clean, compress(texts, is_root)))
        distinct = dict.fromkeys(roots)
        encoders = self.encoders if roots else []
        means = [pooled(encoder, list(distinct), distinct, with_maxima=False)[1] for encoder in encoders]
        summaries = (b"".join([each[text] for each in means]) for text in roots)
        return [(b"", next(summaries) if root else b"") for root in is_root]

    def tokenize(self, texts: Sequence[str], is_root: Sequence[bool]) -> list[bytes]:
        cleaned = list(map(clean, texts))
        of_roots = iter(token_sets(list(compress(cleaned, is_root)), of_runs=True))
        of_replies = iter(token_sets(list(compress(cleaned, map(not_, is_root))), of_runs=False))
        return [next(of_roots if root else of_replies) for root in is_root]
