"""Runs the exported network. It takes one thread at a time, so that no thread can change another's score."""

from collections.abc import Iterator, Sequence

import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Thread, stacked
from rumorwatch.models.attribution import Attention
from rumorwatch.models.runtime import open_network

BLOCK_ROWS = 256
OUTPUTS = ("probabilities", "thread", "mixed", "attention")


class ServedGraph:
    def __init__(self, graph: bytes, widths: tuple[int, int]) -> None:
        self._network, self._widths = open_network(graph), widths

    def predict(self, threads: Sequence[Thread]) -> Array:
        """Returns a row of class probabilities for each thread."""
        found = np.vstack([list(self._blocks(thread, OUTPUTS[:2]))[-1][0] for thread in threads]).astype(float)
        found = found.clip(min=1e-12)
        return np.asarray(found / found.sum(axis=1, keepdims=True))

    def attention(self, thread: Thread) -> Attention:
        _, _, mixed, attention = (np.hstack(parts)[0] for parts in zip(*self._blocks(thread, OUTPUTS), strict=True))
        is_taken = mixed == mixed.max(axis=0)
        return Attention(attention, (is_taken / is_taken.sum(axis=0)).mean(axis=1) @ attention)

    def _blocks(self, thread: Thread, outputs: Sequence[str]) -> Iterator[list[Array]]:
        """Yields the network's outputs for each block of rows.

        Only the last block's probabilities cover the whole thread.
        """
        inputs: dict[str, Array] = {
            "posts": stacked([post.vector for post in thread], self._widths[0]).astype(np.float32),
            "summary": stacked([thread[0].summary], self._widths[1]).astype(np.float32),
            "so_far": np.full((1, self._widths[0]), -np.inf, np.float32),
        }
        for start in range(0, len(thread), BLOCK_ROWS):
            inputs["rows"] = np.arange(start, min(start + BLOCK_ROWS, len(thread)))
            found = self._network.run(outputs, inputs)
            inputs["so_far"] = found[1]
            yield found
