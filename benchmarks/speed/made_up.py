"""Streams that no public data set has, as JSON lines in time order. Ids and times are spelled as in Twitter15."""

import numpy as np

START_S = 1_700_000_000
FIRST_ID = 1_700_000_000_000_000_000
_ROOT = b'{"cascade":"%d","id":"%d","kind":"post","time":"%bZ","author":"%d"}'
_RETWEET = b'{"cascade":"%d","id":"%d","parent":"%d","kind":"retweet","time":"%bZ","author":"%d"}'


def _lines(roots, parents, seconds):
    """Nodes are numbered by their place in the arrays."""
    rng, order = np.random.default_rng(0), np.argsort(seconds, kind="stable")
    times = ((START_S + seconds) * 1e6).astype("datetime64[us]").astype("S26")
    ids = FIRST_ID + np.cumsum(rng.integers(1, 2**32, len(order)))
    columns = (ids[roots], ids, ids[parents], times, rng.integers(10**8, 10**10, len(order)))
    for root, node, parent, time, author in zip(*(column[order].tolist() for column in columns), strict=True):
        yield _ROOT % (root, node, time, author) if node == root else _RETWEET % (root, node, parent, time, author)


def _earlier(rng, ranks):
    """A parent for the node of each rank: the root for half of them, and else more likely an early node."""
    return (rng.random(len(ranks)) ** 2 * ranks * (rng.random(len(ranks)) < 0.5)).astype(int)


def wide(cascades):
    """Three quarters are a lone post, and a few have thousands of nodes. All lie within one first window."""
    rng = np.random.default_rng(1)
    sizes = rng.zipf(2.5, cascades).clip(max=5000)
    roots = np.repeat(sizes.cumsum() - sizes, sizes)
    ranks = np.arange(len(roots)) - roots
    seconds = np.repeat(rng.uniform(0, 1800, cascades), sizes) + 1200 * ranks / np.repeat(sizes, sizes)
    return _lines(roots, roots + _earlier(rng, ranks), seconds)


def viral(nodes):
    """One cascade that grows through all three windows."""
    rng, ranks = np.random.default_rng(2), np.arange(nodes)
    return _lines(0 * ranks, _earlier(rng, ranks), 71 * 3600 * (ranks / nodes) ** 3)


def star(nodes):
    ranks = np.arange(nodes)
    return _lines(0 * ranks, 0 * ranks, ranks / 4)


def chain(nodes):
    ranks = np.arange(nodes)
    return _lines(0 * ranks, (ranks - 1).clip(0), ranks / 4)


def chain_backwards(nodes):
    return reversed(list(chain(nodes)))
