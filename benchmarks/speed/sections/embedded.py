"""Times the engine in this process, without start-up: against a parsing loop and GraKeL, and on extreme shapes."""

import json
import time
from functools import partial
from statistics import median

import numpy as np

from rumorwatch import api
from rumorwatch.engine.engine import Engine
from rumorwatch.features.batch import Batch, to_batch
from rumorwatch.features.tags import Spec
from rumorwatch.models.evidence import Evidence
from rumorwatch.windows import DEFAULT_WINDOWS, END_OF_TIME, parse_windows
from speed import made_up
from speed.agreement import require
from speed.inputs import EVENTS, size_of
from speed.scoring import score_file
from speed.usage import cpu_of

GRAKEL_SHARE = 0.2
SHAPES = [
    ("Star", made_up.star, "wl"),
    ("Chain", made_up.chain, "wl"),
    ("Chain, last node first", made_up.chain_backwards, "wl"),
    ("Star", made_up.star, "shape"),
    ("Chain", made_up.chain, "shape"),
]


def _parse_file(folder):
    with (folder / EVENTS).open(encoding="utf-8") as lines:
        for line in lines:
            json.loads(line)


def against_json(bench):
    model, rows = bench.inputs.model("wl"), {}
    for name in ("twitter15", "weibo", "pheme", "viral", "wide"):
        folder = bench.inputs.workload(name)
        if name == "twitter15":
            turns = [(score_file(folder, model).cpu_s, cpu_of(_parse_file, folder)) for _ in range(bench.repeats)]
        else:
            turns = [(bench.embedded(folder, model).cpu_s, cpu_of(_parse_file, folder))]
        score_s, json_s = map(median, zip(*turns, strict=True))
        rows[name] = {"events": size_of(folder), "score_s": score_s, "json_s": json_s}
    return rows


def _fire(batch, spec):
    engine = Engine(parse_windows(DEFAULT_WINDOWS), spec)
    engine.add(batch)
    return engine.tick(END_OF_TIME)


def _graphs(trees):
    """Yields GraKeL's edges and labels. The trees are already limited to the window and repaired, in its favour."""
    for start, end in zip(trees.ends[:-1], trees.ends[1:], strict=True):
        parents = trees.entries["parent"][start:end]
        edges = {node: {} for node in range(len(parents))}
        for node, parent in enumerate(parents[1:].tolist(), 1):
            edges[parent][node] = 1.0
        tags = np.log2(1 + np.bincount(parents[1:], minlength=len(parents))).astype(int)
        yield edges, dict(enumerate(tags.tolist()))


def against_grakel(bench):
    """Only `fit` is timed, which counts the patterns. The Gram matrix is for the check."""
    from grakel import Graph, WeisfeilerLehman

    source, spec = api.open_source(bench.inputs.workload("twitter15", GRAKEL_SHARE)), Spec()
    batch = Batch.join([to_batch(events) for events in source.read()])
    fired, trees, grakel_s = _fire(batch, spec), _fire(batch, spec._replace(with_trees=True)).trees, 0.0
    for window, name in enumerate(DEFAULT_WINDOWS):
        own = np.flatnonzero(fired.windows == window)
        began = time.process_time()
        graphs = [Graph(edges, tags, graph_format="dictionary") for edges, tags in _graphs(trees.take(own))]
        WeisfeilerLehman(n_iter=spec.iterations).fit(graphs)
        grakel_s += time.process_time() - began
        evidence = Evidence(fired.counts.take(own))
        counts = evidence.matrix(evidence.common_patterns(1), [])
        gram = WeisfeilerLehman(n_iter=spec.iterations).fit_transform(graphs)
        require(np.array_equal((counts @ counts.T).toarray(), gram), f"GraKeL has another Gram matrix at {name}")
    ours_s = median(cpu_of(_fire, batch, spec) for _ in range(bench.repeats))
    return {"events": len(batch.rows), "cascades": len(batch.names), "ours_s": ours_s, "grakel_s": grakel_s}


def growth(bench):
    rows, sizes = [], [bench.inputs.scaled(size) for size in (100_000, 1_000_000)]
    for shape, lines, detector in SHAPES:
        folders = [bench.inputs.made(f"{lines.__name__}-{size}", partial(lines, size)) for size in sizes]
        seconds = [score_file(folder, bench.inputs.model(detector)).cpu_s for folder in folders]
        rows.append({"shape": shape, "detector": detector, "nodes": sizes, "cpu_s": seconds})
    return rows
