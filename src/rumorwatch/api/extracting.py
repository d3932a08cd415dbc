"""Gives cascades, as they stood at the end of a window, in the forms that other libraries take."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.api.arguments import SourceLike, as_source
from rumorwatch.engine.config import EngineConfig
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.features.attributes import ATTRIBUTES, attributes_of
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.tags import Spec, parse_spec
from rumorwatch.features.wl import parse_pattern, pattern_name
from rumorwatch.models.encoders.plain_text import PlainText
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.graphs import Graph, graphs_of, in_graph_order
from rumorwatch.replay.embedded import fire_windows
from rumorwatch.sources.source import Source
from rumorwatch.windows import DEFAULT_WINDOWS, parse_windows


class Features(msgspec.Struct, omit_defaults=True):
    """One window of one cascade. `wl` has the count of each pattern that occurs in it."""

    cascade: str
    window: str
    size: int
    wl: dict[str, int]
    attributes: dict[str, float | None] | None = None


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """WL counts, with a row for each cascade in order of the roots' times, and a column for each pattern."""

    matrix: csr_matrix
    patterns: list[str]
    cascades: list[str]
    labels: list[str | None]
    groups: list[str | None]
    """Each cascade's label and group, as far as the source has them."""


@dataclass(frozen=True, eq=False)
class CascadeGraph(Graph):
    """A graph with what no detector may see: its ids, and its label and group if the source has them."""

    cascade: str
    ids: list[str]
    """The id of each node."""
    label: str | None
    group: str | None


def features(
    source: SourceLike,
    windows: Iterable[str] = DEFAULT_WINDOWS,
    iterations: int = 2,
    min_size: int = 1,
    *,
    tag: str | None = None,
    neighbours: str = "children",
    attributes: bool = False,
) -> Iterator[Features]:
    """Yields the WL counts of each cascade in each window, and its attributes if they are asked for.

    >>> (found,) = api.features([{"cascade": "a", "id": "a", "kind": "post", "time": 0}], ["1h"], iterations=1)
    >>> found.size, list(found.wl.values())
    (1, [1, 1])
    """
    parsed, spec = parse_windows(windows), parse_spec(iterations, tag or "children", neighbours)
    opened = as_source(source, with_labels=False)
    for fired in fire_windows(opened, parsed, spec._replace(with_trees=attributes), EngineConfig(min_size)):
        ends, values = fired.counts.ends.tolist(), None if fired.trees is None else attributes_of(fired.trees)
        for row, cascade in enumerate(fired.cascades):
            counts = sorted(fired.counts.entries[ends[row] : ends[row + 1]].tolist())
            wl = {pattern_name(pattern): count for pattern, count in counts}
            found = Features(cascade, parsed[fired.windows[row]].name, int(fired.sizes[row]), wl)
            if values is not None:
                found.attributes = {
                    name: x if x == x else None for name, x in zip(ATTRIBUTES, values[row].tolist(), strict=True)
                }
            yield found


def feature_matrix(
    source: SourceLike,
    window: str = "1h",
    iterations: int = 2,
    min_size: int = 1,
    *,
    tag: str | None = None,
    neighbours: str = "children",
    patterns: Sequence[str] | None = None,
) -> FeatureMatrix:
    """Returns the WL counts of one window as a SciPy sparse matrix.

    By default it has a column for each pattern that occurs. To give a test set the columns of a training set,
    pass that one's `patterns`.

    >>> learned = api.feature_matrix(api.simulate(cascades=40, seed=0), "1h")
    >>> fresh = api.feature_matrix(api.simulate(cascades=8, seed=1), "1h", patterns=learned.patterns)
    >>> fresh.matrix.shape == (8, len(learned.patterns))
    True
    """
    spec, opened = parse_spec(iterations, tag or "children", neighbours), as_source(source)
    try:
        wanted = None if patterns is None else np.array(list(map(parse_pattern, patterns)), np.uint64)
    except ValueError, OverflowError:
        raise RumorwatchError("`patterns` must be the names of patterns, as `feature_matrix` gives them") from None
    cascades, evidence = _one_window(opened, window, spec, min_size)
    columns = evidence.common_patterns() if wanted is None else wanted
    distinct, places = np.unique(columns, return_inverse=True)
    names = list(map(pattern_name, columns.tolist()))
    return FeatureMatrix(evidence.matrix(distinct)[:, places], names, cascades, *_labels(opened, cascades))


def graphs(source: SourceLike, window: str = "1h", min_size: int = 1) -> list[CascadeGraph]:
    """Returns each cascade as it stood at the end of the window, in order of the roots' times.

    `networkx.DiGraph(graph.edges)` and PyTorch Geometric's `Data(edge_index=torch.from_numpy(graph.edge_index))`
    take its edges.

    >>> (graph,) = api.graphs([
    ...     {"cascade": "a", "id": "a", "kind": "post", "time": 0, "text": "The bridge is closed"},
    ...     {"cascade": "a", "id": "b", "kind": "reply", "time": 60, "text": "Source?"},
    ...     {"cascade": "a", "id": "c", "kind": "reply", "time": 7200, "parent": "b"},
    ... ], window="1h")
    >>> graph.edges, graph.ids, graph.texts, graph.delays.tolist()
    ([(0, 1)], ['a', 'b'], ['The bridge is closed', 'Source?'], [0.0, 60.0])
    """
    opened, ids = as_source(source), dict[int, str]()

    def read_noting_ids() -> Iterator[list[Event]]:
        for events in opened.read():
            names = [str(event.id) for event in events]
            ids.update(zip(keys_of(names).tolist(), names, strict=True))
            yield events

    spec = Spec(iterations=0, with_trees=True, encoding=PlainText(is_optional=True))
    cascades, evidence = _one_window(replace(opened, read=read_noting_ids), window, spec, min_size)
    assert evidence.trees is not None
    trees = in_graph_order(evidence.trees)
    keys = trees.entries["key"].tolist()
    node_ids = ([ids[key] for key in keys[start:end]] for start, end in pairwise(trees.ends.tolist()))
    columns = zip(graphs_of(trees, evidence.threads), cascades, node_ids, *_labels(opened, cascades), strict=True)
    return [CascadeGraph(*vars(graph).values(), *rest) for graph, *rest in columns]


def _one_window(source: Source, window: str, spec: Spec, min_size: int) -> tuple[list[str], Evidence]:
    if len(parsed := parse_windows(window)) > 1:
        raise RumorwatchError(f"give one window, not {window!r}")
    shards = list(fire_windows(source, parsed, spec, EngineConfig(min_size)))
    roots = [root for fired in shards for root in zip(fired.root_times.tolist(), fired.cascades, strict=True)]
    order = sorted(range(len(roots)), key=roots.__getitem__)
    parts = [Evidence(fired.counts, fired.trees, fired.threads) for fired in shards]
    return [roots[row][1] for row in order], Evidence.join(parts, np.array(order, int))


def _labels(source: Source, cascades: list[str]) -> tuple[list[str | None], list[str | None]]:
    labels = list(map(source.labels.get, cascades))
    return [label.name if label else None for label in labels], [label.group if label else None for label in labels]
