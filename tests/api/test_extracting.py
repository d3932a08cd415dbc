"""Cascades as a sparse matrix and as graphs."""

import random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rumorwatch import api
from streams import HOUR, T0, post, reply


def test_the_matrix_holds_the_counts_that_features_gives():
    source = api.simulate(20, seed=0)
    found = api.feature_matrix(source, "24h", tag="children+kind")
    rows = ({found.patterns[c]: n for c, n in zip(row.indices, row.data, strict=True)} for row in found.matrix)
    expected = {one.cascade: one.wl for one in api.features(source, ["24h"], tag="children+kind")}
    assert dict(zip(found.cascades, rows, strict=True)) == expected
    assert list(zip(found.labels, found.groups, strict=True)) == [source.labels[name] for name in found.cascades]

    chosen = [found.patterns[5], "2:000000000000abc", found.patterns[0]]
    again = api.feature_matrix(source, "24h", tag="children+kind", patterns=chosen)
    assert again.patterns == chosen
    assert np.array_equal(again.matrix.toarray(), found.matrix.toarray()[:, [5, 0, 0]] * [1, 0, 1])


@given(st.integers(0, 10_000))
def test_a_graph_is_the_tree_at_the_end_of_the_window_whatever_the_order(seed):
    rng, events, times = random.Random(seed), [post("r", text="root")], {"r": T0}
    for node in map(str, range(rng.randrange(12))):
        parent = rng.choice(list(times))
        times[node] = times[parent] + rng.choice([0, 60, 1500])
        events.append(reply("r", node, times[node], parent, text=rng.choice([None, f"text of {node}"])))
    (graph,), (shuffled,) = api.graphs(events), api.graphs(rng.sample(events, len(events)))
    inside = {event.id: event for event in events if event.time <= T0 + HOUR}

    named = nx.relabel_nodes(nx.DiGraph(graph.edges), dict(enumerate(graph.ids)))
    assert set(named.edges) == {(event.parent, event.id) for event in inside.values() if event.parent}
    assert graph.texts == [inside[node].text or "" for node in graph.ids]
    assert graph.delays.tolist() == [times[node] - T0 for node in graph.ids]
    assert (graph.edge_index.shape, graph.edge_index.dtype) == ((2, len(inside) - 1), np.int64)
    assert (graph.edge_index[0] < graph.edge_index[1]).all()
    assert (shuffled.ids, shuffled.edges) == (graph.ids, graph.edges)


def test_a_graph_has_no_text_that_was_deleted_within_the_window():
    events = [post(7, text="root"), reply(7, 1, T0 + 1, text="gone"), reply(7, 1, T0 + 2 * HOUR, kind="delete")]
    assert [api.graphs(events, window)[0].texts for window in ("1h", "3h")] == [["root", "gone"], ["root", ""]]
    assert api.graphs(events)[0].ids == ["7", "1"]


def test_an_empty_source_gives_nothing_and_wrong_arguments_are_named():
    assert (api.graphs([]), api.feature_matrix([]).matrix.shape) == ([], (0, 0))
    with pytest.raises(api.RumorwatchError, match="one window"):
        api.graphs([post("a")], "1h,24h")
    with pytest.raises(api.RumorwatchError, match="names of patterns"):
        api.feature_matrix([post("a")], patterns=["leaf"])
