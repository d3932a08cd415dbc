import random

import numpy as np
import pytest
from grakel import Graph, WeisfeilerLehman
from hypothesis import given
from hypothesis import strategies as st

import reference
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.batch import to_batch
from rumorwatch.features.forest import Forest
from rumorwatch.features.hashing import hash_ids, pack_ids
from rumorwatch.features.tags import Spec, parse_spec
from rumorwatch.features.wl import parse_pattern, pattern_name
from rumorwatch.windows import SECOND
from streams import T0, dirty_stream, named_counts, post, reply


def counts_at(forest, seconds):
    cutoff = forest.cascades["root_time"][:1] + seconds * SECOND
    return named_counts(forest.materialize(np.array([0]), cutoff)[0], 0)


def counts_of(events, iterations):
    forest = Forest(Spec(iterations))
    forest.add(to_batch(events).rows)
    return counts_at(forest, 10**6)


@pytest.mark.parametrize("iterations", range(5))
@given(seed=st.integers(0, 2**32), cutoffs=st.sampled_from([[1000], [10], [5, 10, 50, 1000]]))
def test_counts_equal_the_recursive_definition_after_every_prefix(iterations, seed, cutoffs):
    events = [post("c0", T0 + 8), *dirty_stream(seed, cascades=1, nodes=30)]
    rng = random.Random(seed)
    forest = Forest(Spec(iterations))
    for length, event in enumerate(events, 1):
        forest.add(to_batch([event]).rows)
        seconds = rng.choice(cutoffs)
        tree = reference.window_tree(events[:length], "c0", seconds)
        assert counts_at(forest, seconds) == reference.wl_counts(tree, iterations)


@pytest.mark.parametrize("iterations", range(1, 5))
def test_the_gram_matrix_equals_grakels(iterations):
    rng = random.Random(iterations)
    graphs, ours = [], []
    for _ in range(25):
        parents = {0: None}
        for node in range(1, rng.randrange(2, 80)):
            parents[node] = rng.choice([0, node - 1, rng.randrange(node)])
        children = reference.children_of(parents)
        edges = {node: dict.fromkeys(below, 1.0) for node, below in children.items()}
        graphs.append(Graph(edges, node_labels={node: reference.tag(children[node]) for node in parents}))
        events = [reply(0, node, T0 + node, parent) for node, parent in parents.items() if node]
        ours.append(counts_of([post(0), *events], iterations))

    gram = [[sum(count * b.get(pattern, 0) for pattern, count in a.items()) for b in ours] for a in ours]
    np.testing.assert_array_equal(gram, WeisfeilerLehman(n_iter=iterations).fit_transform(graphs))


@pytest.mark.parametrize("iterations", range(5))
def test_an_event_changes_only_its_nearest_ancestors(iterations):
    forest = Forest(Spec(iterations))
    chain = [reply("c", node, T0, node - 1 if node else "c") for node in range(50)]
    forest.add(to_batch([post("c"), *chain]).rows)
    counts_at(forest, 1)
    # Were the update to read or rebuild anything further up, this damage would show or be mended.
    far = slice(0, 51 - (iterations + 1))
    forest._nodes.rows["children"][far] = 1000
    last = reply("c", 50, T0, 49)
    forest.add(to_batch([last]).rows)

    assert counts_at(forest, 1) == counts_of([post("c"), *chain, last], iterations)
    assert (forest._nodes.rows["children"][far] == 1000).all()


def test_pattern_ids_are_those_that_stored_models_hold():
    assert counts_of([post("c"), reply("c", "a", T0), reply("c", "b", T0)], 1) == {
        "0:e220a8397b1dcda": 2,
        "0:910a2dec89025cc": 1,
        "1:238275bc38fcbe9": 2,
        "1:242f552d842fd27": 1,
    }


@given(st.integers(0, 5 * 2**60 - 1))
def test_a_pattern_name_reads_back(pattern):
    assert parse_pattern(pattern_name(pattern)) == pattern


@given(st.lists(st.text(max_size=30) | st.integers()))
def test_ids_hash_as_their_text_and_partition_as_in_kafkas_clients(ids):
    packed = pack_ids(ids)
    assert hash_ids(*packed).tolist() == [reference.key(id) for id in ids]


def test_five_iterations_are_refused():
    with pytest.raises(RumorwatchError, match="0 to 4"):
        parse_spec(5)
