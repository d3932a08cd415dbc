"""The results as Markdown. A section that has not been run has no table."""

from collections import defaultdict

from speed.goals import AT_MOST, TIMES, all_live, changelog_share, figures_of, measured, memory_per_event, rate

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


def _table(title, header, rows):
    lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in (header, *rows)]
    return "\n".join([f"### {title}", "", lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def _goals(figures):
    def row(goal, value):
        verdict = "not measured" if value is None else goal.verdict(value).replace("missed", "**missed**")
        found, reach, aim = ("" if x is None else goal.form.format(x) for x in (value, goal.reach, goal.aim))
        return goal.what, found, f"at most {reach}" if goal.sense == AT_MOST else reach, aim, verdict

    return _table("Goals", ["What", "Measured", "Reach", "Aim", "Verdict"], [row(*one) for one in measured(figures)])


def _peers(batches):
    def cell(runs):
        spread = f" ({_cell(min(map(rate, runs)))} to {_cell(max(map(rate, runs)))})" if runs[1:] else ""
        return _cell(rate(*runs)) + spread

    rows = [
        (name, batches["1 MB"][engine][0]["events"], *(cell(runs[engine]) for runs in batches.values()))
        for engine, name in ENGINES.items()
    ]
    header = ["Engine", "Events", *(f"Batches of {batch}" for batch in batches)]
    return _table("Peers on Twitter15, in events per CPU-second", header, rows)


def _workloads(runs):
    cells, sizes = defaultdict(dict), {}
    for run in runs:
        cells[run["workload"]][f"{run['order'].capitalize()}, {run['batch']}"] = rate(run)
        sizes[run["workload"]] = run["events"], run["scores"]
    variants = list(dict.fromkeys(variant for own in cells.values() for variant in own))
    rows = [(WORKLOADS[name], *sizes[name], *(own.get(one, "") for one in variants)) for name, own in cells.items()]
    return _table("One worker, in events per CPU-second", ["Workload", "Events", "Windows", *variants], rows)


def _footprint(runs):
    rows = [
        (WORKLOADS[name], run["live_cascades"], run["live_events"], memory_per_event(run), changelog_share(run))
        for name, run in runs.items()
    ]
    header = ["Workload", "Live cascades", "Live events", "Resident bytes per event", "Changelog per input byte"]
    return _table("Memory and changelog", header, rows)


def _workers(runs):
    rows = [(run["workers"], 1e6 / rate(run), TIMES.format(rate(runs[0]) / rate(run))) for run in runs]
    return _table("Several workers on Twitter15", ["Workers", "CPU per event in all, µs", "Against one"], rows)


def _replay(run):
    seconds = run["replay_s"], run["replay_s"] - run["sorting_s"], run["worker_s"]
    header = ["`replay`", "The same, once its source is read and sorted", "The worker that it feeds"]
    return _table("Replaying Twitter15, in events per CPU-second", header, [[run["events"] / one for one in seconds]])


def _latency(run):
    header = ["Events per second", "Of full load", "Worker's CPU", "Windows", "Median, ms", "p99, ms", "Longest, ms"]
    shares = f"{run['rate'] / run['full_rate']:.0%}", f"{run['worker_busy']:.0%}"
    row = run["rate"], *shares, run["windows"], run["p50_ms"], run["p99_ms"], run["p100_ms"]
    return _table(f"From a window being due to its score, with a lateness of {run['lateness_s']}s", header, [row])


def _rates(run, *names):
    return run["events"], *(run["events"] / run[f"{name}_s"] for name in names)


def _embedded(runs):
    rows = [
        (WORKLOADS[name], *_rates(run, "score", "json"), TIMES.format(run["json_s"] / run["score_s"]))
        for name, run in runs.items()
    ]
    header = ["Workload", "Events", "`score`", "`json.loads`", "Ratio"]
    return _table("From file to scores, in events per CPU-second", header, rows)


def _grakel(run):
    header, row = ["Cascades", "Events", "rumorwatch", "GraKeL"], (run["cascades"], *_rates(run, "ours", "grakel"))
    return _table("WL counts at three windows, in events per CPU-second", header, [row])


def _growth(runs):
    rows = [
        (run["shape"], f"`{run['detector']}`", *(1e6 * s / n for s, n in zip(run["cpu_s"], run["nodes"], strict=True)))
        for run in runs
    ]
    header = ["Shape", "Detector", *(f"{nodes:,} nodes" for nodes in runs[0]["nodes"])]
    return _table("`score` on one cascade, in µs per node", header, rows)


def _text(found):
    rows = [
        (f"`{name}`", *_rates(run, "encoding", "score", "worker"), run["thread_peak_mib"])
        for name, run in found["models"].items()
    ]
    peak = f"Peak of `score` on {found['replies']:,} replies, MiB"
    header = ["Model", "Events", "Its encoding alone", "`score`", "One worker", peak]
    return _table("Detectors that read text, on PHEME, in events per CPU-second", header, rows)


def _commands(sizes):
    def growth(name):
        """Differences leave out the start-up, which would hide it. Too small a one is noise."""
        (first_s, first), (second_s, second) = (
            (more["cpu_s"][name] - less["cpu_s"][name], more["events"] - less["events"])
            for less, more in (sizes[:2], sizes[1:])
        )
        return TIMES.format(second_s / second * first / first_s) if first and first_s > 0.1 else ""

    rows = [(f"`{name}`", *(size["cpu_s"][name] for size in sizes), growth(name)) for name in sizes[0]["cpu_s"]]
    header = ["Job", *(f"{size['events']:,} events" for size in sizes), "A further event, second step against first"]
    return _table("Commands and the Python API on Twitter15, in CPU seconds", header, rows)


def _hardware(results):
    """One line, unless the sections were measured apart."""
    sections = defaultdict(list)
    for name, section in results.items():
        machine, scale = section["hardware"], section["scale"]
        versions = ", ".join(" ".join(pair) for pair in machine["versions"].items())
        line = f"{machine['cores']} cores of {machine['cpu']} and {machine['memory_gib']} GiB, with {versions}"
        sections[line + (f", **on inputs scaled by {scale:g}**" if scale != 1 else "")].append(name)
    return "".join(
        f"Measured on {line}{': ' + ', '.join(names) if len(sections) > 1 else ''}.\n"
        for line, names in sections.items()
    )


def page(results):
    figures = figures_of(results)
    found = figures | {"workloads": figures.get("workloads", []) + figures.get("wide", [])}
    found["footprint"] = all_live(figures) if {"workloads", "wide", "footprint"} <= figures.keys() else None
    writers = {
        "peers": _peers,
        "workloads": _workloads,
        "footprint": _footprint,
        "workers": _workers,
        "replay": _replay,
        "latency": _latency,
        "embedded": _embedded,
        "grakel": _grakel,
        "growth": _growth,
        "text": _text,
        "commands": _commands,
    }
    tables = [write(found[name]) for name, write in writers.items() if found.get(name)]
    return "\n".join([_hardware(results), _goals(figures), *tables])
