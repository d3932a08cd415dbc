"""Turns threads into padded tensors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Thread, stacked

# Together with MAX_POSTS, this bounds the attention weights of one pass, and so its memory.
MAX_PADDED_POSTS = 4096
_FREE_PADDING = 256


class Padded(NamedTuple):
    """A batch of threads. `is_post` is false for the padding, and `summary` has each root's embedding."""

    posts: Tensor
    is_post: Tensor
    summary: Tensor


def by_similar_length(threads: Sequence[Thread]) -> Iterator[Array]:
    """Yields the threads' positions in batches of similar length, which need little padding."""
    lengths = np.fromiter(map(len, threads), int, len(threads))
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        padded = lengths[order[0]] * np.arange(1, len(order) + 1)
        fits = (padded <= MAX_PADDED_POSTS) & (padded <= 1.3 * lengths[order].cumsum() + _FREE_PADDING)
        count = len(order) if fits.all() else int(fits.argmin())
        yield order[:count]
        order = order[count:]


def padded(threads: Sequence[Thread], widths: tuple[int, int], device: torch.device) -> Padded:
    longest = max(map(len, threads))
    vectors = [
        vector for thread in threads for vector in [post.vector for post in thread] + [b""] * (longest - len(thread))
    ]
    posts = torch.from_numpy(stacked(vectors, widths[0])).to(device).float().reshape(len(threads), longest, -1)
    is_post = torch.arange(longest) < torch.tensor([len(thread) for thread in threads])[:, None]
    summary = torch.from_numpy(stacked([thread[0].summary for thread in threads], widths[1]))
    return Padded(posts, is_post.to(device), summary.to(device).float())
