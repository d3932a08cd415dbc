"""A cascade as an edge list with node attributes, which graph libraries take."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Thread
from rumorwatch.features.ragged import concatenated
from rumorwatch.features.rows import KINDS, UNKNOWN
from rumorwatch.features.snapshot import Trees
from rumorwatch.windows import SECOND, TIMELESS


@dataclass(frozen=True, eq=False)
class Graph:
    """One cascade as it stood when a window closed. Each field but `edge_index` has an entry for each node.

    Node 0 is the root. The others follow by depth and then by delay, so a parent comes before its children.
    """

    edge_index: Array
    """Two rows of int64, parents above their children, as in PyTorch Geometric."""
    delays: Array
    """Seconds since the root, and NaN for a reply that has no time."""
    kinds: Array
    """`post`, `retweet`, `reply` or `quote`."""
    followers: Array
    followees: Array
    """Both counts are NaN where the event has none."""
    authors: Array
    """A 32-bit hash of each author, and 0 where there is none."""
    texts: list[str]
    """The first 1,000 characters of the root and of the earliest 999 other posts that have text. The rest are empty."""

    @property
    def num_nodes(self) -> int:
        return len(self.delays)

    @property
    def edges(self) -> list[tuple[int, int]]:
        """Pairs of a parent and its child, as NetworkX takes them."""
        return list(zip(*self.edge_index.tolist(), strict=True))


def in_graph_order(trees: Trees) -> Trees:
    """Sorts the nodes of each tree, so that their order does not depend on the order in which events arrived."""
    nodes, starts = trees.entries, np.repeat(trees.ends[:-1], np.diff(trees.ends))
    parents = starts + nodes["parent"].clip(min=0)
    # An id decides only between nodes that are alike in everything else, so that renaming ids changes next to nothing.
    fields = ("depth", "delay", "kind", "children", "followers", "followees", "author")
    keys = [starts, *(nodes[name] for name in fields), nodes["delay"][parents], nodes["key"]]
    order = np.lexsort(keys[::-1])
    new_places = np.argsort(order) - starts
    nodes = concatenated([nodes])
    nodes["parent"] = np.where(nodes["depth"] > 0, new_places[parents], nodes["parent"])
    return Trees(nodes.take(order), trees.ends)


def graphs_of(trees: Trees, threads: list[Thread] | None) -> Iterator[Graph]:
    """Yields a graph for each tree, given `in_graph_order`. `threads` must hold plain text, if they are given."""
    nodes = trees.entries
    delays = np.where(nodes["delay"] == TIMELESS, np.nan, nodes["delay"] / SECOND)
    counts = [np.where(nodes[name] == UNKNOWN, np.nan, nodes[name]) for name in ("followers", "followees")]
    columns = [delays, np.array(KINDS)[nodes["kind"]], *counts, nodes["author"].astype(np.int64)]
    for number, (start, end) in enumerate(pairwise(trees.ends.tolist())):
        edge_index = np.array([nodes["parent"][start + 1 : end], np.arange(1, end - start)], np.int64)
        texts = {post.id: post.vector.decode() for post in threads[number]} if threads else {}
        by_node = [texts.get(key, "") for key in nodes["key"][start:end].tolist()]
        delay, kind, followers, followees, author = (column[start:end] for column in columns)
        yield Graph(edge_index, delay, kind, followers, followees, author, by_node)
