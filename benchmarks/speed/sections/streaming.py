"""Times workers on a backlog in Kafka: against their peers, on each workload, several at once, and under `replay`."""

import time
from collections import defaultdict
from statistics import median

from rumorwatch import api
from rumorwatch.sources.history import History
from speed import producing
from speed.agreement import fingerprint_scores, require, require_same
from speed.engines import NEVER_QUIET, check_scores, run_bare_loop, run_peer, run_worker, running
from speed.figures import rate
from speed.inputs import size_of
from speed.usage import cpu_of

FAUST_SHARE = 0.05
IN_ORDER = "in order"
VARIANTS = [(IN_ORDER, "1 MB"), (IN_ORDER, "16 kB"), ("10% late", "16 kB")]  # each changes one thing


def _run_with_wl(bench, name, order, batch, *options):
    folder, model = bench.inputs.workload(name), bench.inputs.model("wl")
    sent = folder if order == IN_ORDER else bench.inputs.out_of_order(folder)
    run = run_worker(bench, bench.filled(sent, batch), model, bench.expected(folder, model), *options)
    bench.worker_runs[name, order, batch, *options] = run
    return run


def with_wl(bench, name, order=IN_ORDER, batch="1 MB"):
    return bench.worker_runs.get((name, order, batch)) or _run_with_wl(bench, name, order, batch)


def peers(bench):
    """Only the runs of a second or two are repeated. The others last long enough to even out a slow spell."""
    model, runs = bench.inputs.model("wl"), defaultdict(lambda: defaultdict(list))
    whole, part = bench.inputs.workload("twitter15"), bench.inputs.workload("twitter15", FAUST_SHARE)

    def scoring(peer, folder, batch):
        return run_peer(bench, peer, bench.filled(folder, batch), model, bench.expected(folder, model))

    for batch in ("1 MB", "16 kB"):
        own = runs[batch]
        for _ in range(bench.repeats):
            own["worker"].append(_run_with_wl(bench, "twitter15", IN_ORDER, batch))
            own["bare"].append(run_bare_loop(bench, bench.filled(whole, batch)))
        bench.worker_runs["twitter15", IN_ORDER, batch] = sorted(own["worker"], key=rate)[bench.repeats // 2]
        own["quix"].append(scoring("quix", whole, batch))
        own["counting"].append(run_peer(bench, "quix", bench.filled(whole, batch)))
        own["faust"].append(scoring("plain_faust", part, batch))
    return runs


def _rows(bench, name, variants):
    return [
        {"workload": name, "order": order, "batch": batch} | with_wl(bench, name, order, batch)
        for order, batch in variants
    ]


def workloads(bench):
    return [row for name in ("twitter15", "weibo", "pheme", "viral") for row in _rows(bench, name, VARIANTS)]


def wide(bench):
    """Only the easiest and the hardest variant, since each writes three million scores."""
    rows = _rows(bench, "wide", [VARIANTS[0], VARIANTS[-1]])
    for row in rows:
        require(row["live_cascades"] >= bench.inputs.scaled(1_000_000), "the wide stream was not all live at once")
    return rows


def workers(bench):
    """The topic is filled only after the workers have divided it, or the first to join would read it all."""
    folder, model, rows = bench.inputs.workload("twitter15"), bench.inputs.model("wl"), []
    partitions, expected = producing.backlog(folder), bench.expected(folder, model)
    for count in (1, 2, 4):
        topics = bench.broker.create()
        with running(bench, topics, model, *NEVER_QUIET, count=count) as group:
            group.wait_until_balanced()
            rows.append({"workers": count} | group.measure(bench.fill(topics, partitions).records, expected))
        check_scores(bench.broker, topics, expected, f"the group of {count}")
    return rows


def replay(bench):
    runs = [_replay_once(bench) for _ in range(bench.repeats)]
    return {name: median(run[name] for run in runs) for name in runs[0]}


def _replay_once(bench):
    folder, model, topics = bench.inputs.workload("twitter15"), bench.inputs.model("wl"), bench.broker.create()
    expected, loaded = bench.expected(folder, model), api.Model.load(model)
    History(api.open_source(bench.inputs.workload("twitter15", FAUST_SHARE)))  # compiles
    sorting_s = cpu_of(History, api.open_source(folder))
    with running(bench, topics, model) as group:
        group.wait_until_balanced()
        began = time.process_time()
        report = api.replay(folder, loaded, broker=bench.broker.address, prefix=topics.prefix)
        replay_s = time.process_time() - began
        worker = group.measure(size_of(folder), expected)
    require_same(fingerprint_scores(report.scores), expected, "replay")
    return {"events": worker["events"], "replay_s": replay_s, "sorting_s": sorting_s, "worker_s": worker["cpu_s"]}
