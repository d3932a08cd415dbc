"""Turns the measurements into the tables of docs/benchmarks.md."""

from collections import defaultdict

from pages import table
from speed.figures import figures_of, rate

ENGINES = {
    "worker": "rumorwatch",
    "quix": "Quix Streams",
    "faust": "Plain Faust",
    "counting": "Quix Streams, only counting",
    "bare": "The bare loop, only decoding",
}
WORKLOADS = {"twitter15": "Twitter15", "weibo": "Weibo CED", "pheme": "PHEME", "viral": "Viral", "wide": "Wide"}


def _cell(value):
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:,}"
    return f"{float(f'{value:.3g}'):,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _table(header, rows):
    return table(header, [map(_cell, row) for row in rows])


def _times(ratio):
    return f"{ratio:.3g}×"  # noqa: RUF001


def _peers(batches):
    def cell(runs):
        spread = f" ({_cell(min(map(rate, runs)))} to {_cell(max(map(rate, runs)))})" if runs[1:] else ""
        return _cell(rate(*runs)) + spread

    def ratio(engine):
        """The ratio is taken at the batch size in which the worker compares worse."""
        return _times(min(rate(*runs["worker"]) / rate(*runs[engine]) for runs in batches.values()))

    rows = [
        (name, batches["1 MB"][engine][0]["events"], *(cell(runs[engine]) for runs in batches.values()), ratio(engine))
        for engine, name in ENGINES.items()
    ]
    header = ["Engine", "Events", *(f"Batches of {batch}" for batch in batches), "rumorwatch's rate against it"]
    return _table(header, rows)


def _workloads(runs):
    cells, sizes = defaultdict(dict), {}
    for run in runs:
        cells[run["workload"]][f"{run['order'].capitalize()}, {run['batch']}"] = rate(run)
        sizes[run["workload"]] = run["events"], run["scores"]
    variants = list(dict.fromkeys(variant for own in cells.values() for variant in own))
    rows = [(WORKLOADS[name], *sizes[name], *(own.get(one, "") for one in variants)) for name, own in cells.items()]
    return _table(["Workload", "Events", "Windows", *variants], rows)


def _workers(runs):
    rows = [(run["workers"], 1e6 / rate(run), _times(rate(runs[0]) / rate(run))) for run in runs]
    return _table(["Workers", "Total CPU per event, µs", "Against one worker"], rows)


def _replay(run):
    seconds = run["replay_s"], run["replay_s"] - run["sorting_s"], run["worker_s"]
    header = ["`replay`", "`replay`, after reading and sorting", "The worker that it feeds"]
    return _table(header, [[run["events"] / one for one in seconds]])


def _latency(run):
    header = [
        "Lateness",
        "Events per second",
        "Share of full load",
        "Worker's CPU",
        "Windows",
        "Median, ms",
        "p99, ms",
        "Longest, ms",
    ]
    shares = f"{run['rate'] / run['full_rate']:.0%}", f"{run['worker_busy']:.0%}"
    row = f"{run['lateness_s']}s", run["rate"], *shares, run["windows"], run["p50_ms"], run["p99_ms"], run["p100_ms"]
    return _table(header, [row])


def _rates(run, *names):
    return run["events"], *(run["events"] / run[f"{name}_s"] for name in names)


def _embedded(runs):
    rows = [
        (WORKLOADS[name], *_rates(run, "score", "json"), _times(run["json_s"] / run["score_s"]))
        for name, run in runs.items()
    ]
    header = ["Workload", "Events", "`score`", "`json.loads`", "Ratio"]
    return _table(header, rows)


def _grakel(run):
    row = run["cascades"], *_rates(run, "ours", "grakel"), _times(run["grakel_s"] / run["ours_s"])
    return _table(["Cascades", "Events", "rumorwatch", "GraKeL", "Ratio"], [row])


def _growth(runs):
    rows = [
        (run["shape"], f"`{run['detector']}`", *(1e6 * s / n for s, n in zip(run["cpu_s"], run["nodes"], strict=True)))
        for run in runs
    ]
    header = ["Shape", "Detector", *(f"{nodes:,} nodes" for nodes in runs[0]["nodes"])]
    return _table(header, rows)


def _text(found):
    rows = [
        (
            f"`{name}`",
            *_rates(run, "encoding", "score", "worker"),
            _times(run["score_s"] / run["encoding_s"]),
            run["thread_peak_mib"],
        )
        for name, run in found["models"].items()
    ]
    peak = f"Peak memory of `score` on {found['replies']:,} replies, MiB"
    header = ["Model", "Events", "Encoding alone", "`score`", "One worker", "CPU of `score` against encoding", peak]
    return _table(header, rows)


def _start(run):
    small_file = f"`score` on a file of {run['events']:,} events, from the second run on"
    return _table(["Command", "Seconds"], [("`rumorwatch --help`", run["help_s"]), (small_file, run["score_s"])])


def _commands(sizes):
    def growth(name):
        """Differences between sizes leave out the start-up time. A difference below 0.1 seconds is noise."""
        (first_s, first), (second_s, second) = (
            (more["cpu_s"][name] - less["cpu_s"][name], more["events"] - less["events"])
            for less, more in (sizes[:2], sizes[1:])
        )
        return _times(second_s / second * first / first_s) if first and first_s > 0.1 else ""

    rows = [(f"`{name}`", *(size["cpu_s"][name] for size in sizes), growth(name)) for name in sizes[0]["cpu_s"]]
    header = ["Job", *(f"{size['events']:,} events" for size in sizes), "Growth"]
    return _table(header, rows)


def _hardware(results):
    """Returns one line, or one for each setup if the sections were measured on several."""
    sections = defaultdict(list)
    for name, section in results.items():
        machine, scale = section["hardware"], section["scale"]
        versions = ", ".join(" ".join(pair) for pair in machine["versions"].items())
        line = f"{machine['cores']} cores of {machine['cpu']} and {machine['memory_gib']} GiB, with {versions}"
        sections[line + (f", **on inputs scaled by {scale:g}**" if scale != 1 else "")].append(name)
    return "\n".join(
        f"Measured on {line}{': ' + ', '.join(names) if len(sections) > 1 else ''}." for line, names in sections.items()
    )


def sections(results):
    """Returns the Markdown of each marked section, by name. A section that has not been measured is left out."""
    figures = figures_of(results)
    found = figures | {"workloads": figures.get("workloads", []) + figures.get("wide", [])}
    writers = {
        "peers": _peers,
        "workloads": _workloads,
        "workers": _workers,
        "replay": _replay,
        "latency": _latency,
        "embedded": _embedded,
        "grakel": _grakel,
        "growth": _growth,
        "text": _text,
        "start": _start,
        "commands": _commands,
    }
    tables = {name: write(found[name]) for name, write in writers.items() if found.get(name)}
    return {"hardware": _hardware(results), **tables}
