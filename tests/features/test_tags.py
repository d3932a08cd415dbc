"""Checks every tag and both kinds of neighbours against plain definitions, and the attributes against NetworkX."""

import math
import random
from collections import Counter

import msgspec
import networkx as nx
import numpy as np
import pytest
from grakel import Graph, WeisfeilerLehman
from hypothesis import given
from hypothesis import strategies as st

import reference
from rumorwatch import api
from rumorwatch.engine.engine import Engine
from rumorwatch.features.attributes import ATTRIBUTES, PAPER_ATTRIBUTES, attributes_of
from rumorwatch.features.batch import to_batch
from rumorwatch.features.forest import Forest
from rumorwatch.features.tags import TAGS, parse_spec
from rumorwatch.features.wl_batch import count_patterns
from rumorwatch.windows import END_OF_TIME, SECOND, parse_windows
from states import Owner, features_only
from streams import T0, dirty_stream, named_counts, post, reply

EVERY_TAG = "+".join(TAGS)


def source_of(events):
    return api.Source("events", {}, lambda: iter([events]))


def with_counts(events, rng, stretch=1):
    def count():
        return rng.choice([None, 0, 3, 4, 500, 2**40])

    return [
        msgspec.structs.replace(e, followers=count(), followees=count(), time=T0 + (e.time - T0) * stretch)
        for e in events
    ]


def random_tree(rng, cascade, size):
    parents = {node: rng.choice([0, node - 1, rng.randrange(node)]) for node in range(1, size)}
    ids = [cascade, *range(1, size)]
    events = [post(cascade, followers=rng.randrange(99), followees=rng.randrange(99))]
    for node, parent in parents.items():
        counts = {"followers": rng.randrange(99), "followees": rng.randrange(99)}
        events.append(
            reply(cascade, node, T0 + rng.randrange(5000), ids[parent], rng.choice(["reply", "quote"]), **counts)
        )
    return parents, events


@pytest.mark.parametrize("neighbours", ["children", "both"])
@pytest.mark.parametrize("tag", [*TAGS, "followees+kind+delay"])
def test_the_gram_matrix_equals_grakels(tag, neighbours):
    rng, graphs, ours = random.Random(0), [], []
    for _ in range(12):
        parents, events = random_tree(rng, "c", rng.randrange(2, 60))
        children = reference.children_of(parents | {0: None})
        edges = {node: dict.fromkeys(below, 1.0) for node, below in children.items()}
        for node, parent in parents.items() if neighbours == "both" else ():
            edges[node][parent] = 1.0
        labels = {}
        for node, event in enumerate(events):
            counts = {"children": len(children[node]), "delay": (event.time - T0) // 60}
            counts |= {"followers": event.followers, "followees": event.followees}
            labels[node] = str([event.kind if n == "kind" else int(math.log2(1 + counts[n])) for n in tag.split("+")])
        graphs.append(Graph(edges, node_labels=labels))
        ours.append(next(api.features(source_of(events), ["all"], 3, tag=tag, neighbours=neighbours)).wl)
    gram = [[sum(count * b.get(pattern, 0) for pattern, count in a.items()) for b in ours] for a in ours]
    np.testing.assert_array_equal(gram, WeisfeilerLehman(n_iter=3).fit_transform(graphs))


@given(st.integers(), st.sampled_from([*TAGS, EVERY_TAG]), st.integers(0, 4))
def test_incremental_counts_equal_those_of_the_whole_tree_after_every_prefix(seed, tag, iterations):
    rng = random.Random(seed)
    events = with_counts([post("c0", T0 + 8), *dirty_stream(seed, cascades=1, nodes=25)], rng, stretch=30)
    spec = parse_spec(iterations, tag)._replace(with_trees=True)
    forest = Forest(spec)
    for event in events:
        forest.add(to_batch([event]).rows)
        cutoff = forest.cascades["root_time"][:1] + rng.choice([300, 1000, 10**5]) * SECOND
        counts, _, _, trees = forest.materialize(np.array([0]), cutoff)
        assert named_counts(counts, 0) == named_counts(count_patterns(trees, spec), 0)


@pytest.mark.parametrize("neighbours", ["children", "both"])
@given(seed=st.integers())
def test_features_survive_shuffling_conflicting_duplicates_and_restarts(neighbours, seed):
    rng = random.Random(seed)
    events = dirty_stream(seed)
    events = with_counts(events + rng.choices(events, k=10), rng, stretch=30)
    spec, windows = parse_spec(2, EVERY_TAG, neighbours)._replace(with_trees=True), parse_windows(["5m", "25m"])

    def finals(size):
        owner, found = Owner(features_only(windows, spec)), {}
        for start in range(0, len(events), size):
            owner.step(events[start : start + size], T0 + start * 60)
            owner.restart()
        owner.settle(END_OF_TIME)
        for fired in owner.delivered:
            for row, values in enumerate(attributes_of(fired.trees)):
                found[fired.cascades[row], fired.windows[row]] = (named_counts(fired.counts, row), values.tobytes())
        return found

    whole = finals(len(events))
    rng.shuffle(events)
    assert finals(rng.randrange(1, 12)) == whole


@given(st.integers(), st.sampled_from(["children", "both"]))
def test_changing_events_after_a_window_leaves_its_features_unchanged(seed, neighbours):
    rng = random.Random(seed)
    _, events = random_tree(rng, "c", 40)
    inside = [event for event in events if event.time <= T0 + 1800]
    later = [reply("c", node, T0 + 1801, rng.randrange(1, 60), "retweet", followers=5) for node in range(1, 60)]
    later = [event for event in later if event.id not in {own.id for own in inside} or rng.random() < 0.5]

    def features(some):
        return list(
            api.features(source_of(some), ["30m", "all"], tag=EVERY_TAG, neighbours=neighbours, attributes=True)
        )

    before, after = ({tree.window: tree for tree in features(some)} for some in (events, later + inside))
    assert before["30m"] == after["30m"]
    assert before["all"] != after["all"]


@pytest.mark.parametrize("seed", range(8))
def test_attributes_agree_with_networkx(seed):
    rng = random.Random(seed)
    parents, events = random_tree(rng, "c", rng.randrange(5, 60))
    graph = nx.Graph(parents.items())
    depths = list(nx.shortest_path_length(graph, 0).values())
    degrees = list(Counter(parents.values()).values())
    delays = np.array([event.time - T0 for event in events])
    expected = {
        "size": len(graph),
        "density": nx.density(nx.DiGraph(graph)) / 2,
        "depth": max(depths),
        "width": max(Counter(depths).values()),
        "leaves": len(graph) - len(degrees),
        "root_degree": graph.degree[0],
        "structural_virality": nx.average_shortest_path_length(graph),
        "degree_median": np.median(degrees),
        "degree_max": max(degrees),
        "degree_assortativity": nx.degree_assortativity_coefficient(graph),
        "nodes_1d": len(graph),
        "nodes_1w": len(graph),
        "nodes_30m": (delays <= 1800).sum(),
        "delay_q1": np.quantile(delays[1:], 0.25),
        "gap_max": np.diff(np.sort(delays)).max(),
        "lag_mean": np.mean([delays[node] - delays[parent] for node, parent in parents.items()]),
        "replies": np.mean([event.kind == "reply" for event in events[1:]]),
    }
    centralities = {"betweenness": nx.betweenness_centrality(graph), "closeness": nx.closeness_centrality(graph)}
    for name, values in {
        "depth": depths,
        "degree": degrees,
        **{n: [*c.values()] for n, c in centralities.items()},
    }.items():
        expected |= {f"{name}_mean": np.mean(values), f"{name}_sd": np.std(values)}
    for name, values in centralities.items():
        expected |= {f"{name}_max": max(values.values()), f"{name}_root": values[0]}
    for name in ("followers", "followees"):
        counts = np.array([getattr(event, name) for event in events])
        ends = np.log1p(counts[[[*parents, *parents.values()], [*parents.values(), *parents]]])
        expected |= {f"{name}_median": np.median(counts), f"{name}_root": counts[0]}
        expected |= {f"{name}_log_mean": np.log1p(counts).mean(), f"{name}_assortativity": np.corrcoef(ends)[0, 1]}

    found = next(api.features(source_of(events), ["all"], attributes=True)).attributes
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5, abs=1e-7)
    assert len(PAPER_ATTRIBUTES) == 32
    assert expected.keys() >= set(PAPER_ATTRIBUTES)


def test_a_lone_root_and_a_long_chain_have_attributes():
    size = 200_000
    chain = [post("chain"), *(reply("chain", node, T0, node - 1 if node else None) for node in range(size - 1))]
    found = {t.cascade: t.attributes for t in api.features(source_of([post("lone"), *chain]), ["1h"], attributes=True)}
    assert (found["lone"]["size"], found["lone"]["followers_median"], len(found["lone"])) == (1, None, len(ATTRIBUTES))
    assert found["chain"]["structural_virality"] == pytest.approx((size + 1) / 3)


@given(st.integers(), st.integers(0, 5))
def test_a_tree_cut_at_a_depth_is_the_tree_without_its_deeper_events(seed, depth):
    rng, spec = random.Random(seed), parse_spec(2, EVERY_TAG)._replace(with_trees=True)
    everything, shallow = [], []
    for cascade in "abc":
        parents, events = random_tree(rng, cascade, 30)
        depths = nx.shortest_path_length(nx.Graph(parents.items()), 0)
        everything += events
        shallow += [event for node, event in enumerate(events) if depths[node] <= depth]
    engine = Engine(parse_windows(["1d"]), spec)
    engine.add(to_batch(everything))
    counts = count_patterns(engine.tick(END_OF_TIME).trees.to_depth(depth), spec)
    expected = [tree.wl for tree in api.features(source_of(shallow), ["1d"], tag=EVERY_TAG)]
    assert [named_counts(counts, row) for row in range(3)] == expected
