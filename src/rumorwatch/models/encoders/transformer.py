"""Runs an exported transformer, and pools the token vectors of its last layer."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.pooling import pool
from rumorwatch.models.encoders.tables import TOKENIZER
from rumorwatch.models.encoders.tokenizer import Tokenizer
from rumorwatch.models.runtime import open_network

GRAPH = "encoder.onnx"
TOKENS_AT_A_TIME = 512
MAX_THREADS = 8
# The time to encode a post is proportional to the size of the weights, so larger encoders take fewer posts at once.
_BYTES_TIMES_POSTS = 4e10


class Transformer:
    def __init__(self, files: dict[str, bytes]) -> None:
        self._tokenizer = Tokenizer(files[TOKENIZER], with_special_tokens=True)
        self._network = open_network(files[GRAPH])
        self._inputs = [given.name for given in self._network.get_inputs()]
        self.width: int = self._last_layer(np.zeros((1, 2), np.int64)).shape[-1]
        self.posts_at_a_time = min(4096, int(_BYTES_TIMES_POSTS / len(files[GRAPH])))

    def encode(self, texts: Sequence[str]) -> tuple[Array, Array]:
        """Returns the maximum and the mean of each text's token vectors.

        Only posts of the same length share a batch. With padding, a post's last digits would depend on the others.
        """
        tokens = self._tokenizer.ids(texts)
        by_length = defaultdict(list)
        for post, ids in enumerate(tokens):
            if ids:
                by_length[len(ids)].append(post)
        batches = [
            posts[start : start + TOKENS_AT_A_TIME // length]
            for length, posts in by_length.items()
            for start in range(0, len(posts), TOKENS_AT_A_TIME // length)
        ]
        maxima, means = np.zeros((2, len(texts), self.width), np.float32)

        def fill(posts: list[int]) -> None:
            ids = np.array([tokens[post] for post in posts], np.int64)
            ends = np.arange(1, len(posts) + 1) * ids.shape[1]
            maxima[posts], means[posts] = pool(self._last_layer(ids).reshape(ids.size, -1), np.arange(ids.size), ends)

        with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as threads:
            list(threads.map(fill, batches))
        return maxima, means

    def _last_layer(self, ids: Array) -> Array:
        # A graph that was exported elsewhere may ask for these two as well.
        fixed = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(self._network.run(None, {name: fixed.get(name, ids) for name in self._inputs})[0])
