"""Turns a run's saved figures into tables and a plot."""

from math import ceil

from matplotlib.figure import Figure

from pages import table
from platform_run.checking import faults
from platform_run.traffic import ROOT_SHARE
from rumorwatch.evaluation.plots import BLUE, GREEN, rendered

PAGES = {"platform": "benchmarks.md", "recovery": "benchmarks.md", "sizing": "kafka.md"}
CHECKS = ("check", "check_after_recovery")
RECOVERIES = {
    "restart": "The worker starts again at once, on the same folder",
    "failover": "A second worker holds standby replicas",
    "takeover": "A new worker starts at once, with no local store",
}
RATES = (10, 120, 1000, 10_000)
STATE_HOURS = 120


def faults_of(results):
    """Says what makes a run's figures void."""
    found = [f"{stage}: {fault}" for stage in CHECKS if stage in results for fault in faults(results[stage])]
    found += [] if "check" in results else ["the run ended before its scores were checked"]
    return found + (["an input went idle, so windows closed early"] if results["backlog"]["revisions"] else [])


def _size(count):
    unit, name = (1e12, "TB") if count >= 1e12 else (1e9, "GB")
    return f"{float(f'{count / unit:.2g}' if count < 100 * unit else round(count / unit)):g} {name}"


def _memory(count):
    return f"{count / 2**30:.2f} GiB"


def _peak_memory(results):
    """The first worker's peak, which was last read just before it was killed."""
    return max(results[stage].get("peak_memory_bytes", 0) for stage in ("backlog", "check"))


def _platform(results):
    run, live, check, machine = (results[stage] for stage in ("backlog", "live", "check", "hardware"))
    first_scores = live["scores_within_s"]["+Inf"]
    bound = next(bound for bound, count in live["scores_within_s"].items() if count >= 0.99 * first_scores)
    delay = first_scores and f"{live['delay_sum_s'] / first_scores:.2f} s on average, and 99% within {float(bound):g} s"

    def stored(name):
        return f"{_size(run[name])}, or {run[name] / run['events']:,.0f} bytes an event"

    scored = ", ".join(f"{check['scored'][window]:,} of {due:,} at {window}" for window, due in check["due"].items())
    rows = {
        "Traffic": f"{run['events']:,} events in {run['cascades']:,} cascades",
        "Events per CPU-second": f"{run['events'] / run['cpu_s']:,.0f}",
        "Wall time": f"{run['wall_s'] / 60:,.1f} minutes, or {run['events'] / run['wall_s']:,.0f} events a second",
        "Interruptions, after which input is read again": run["interruptions"],
        "Peak memory": _memory(_peak_memory(results)),
        "Local store, at its peak": stored("peak_disk_bytes"),
        "Local store, at the end": stored("disk_bytes"),
        "Changelog on the broker": stored("changelog_bytes"),
        "Scores topic on the broker": stored("scores_bytes"),
        "Due windows that have a score": scored,
        "Rejected records": f"{check['rejected']:,}",
        "Sampled scores that differ from `api.score`": (
            f"{check['different']:,} of {check['compared']:,}, in windows of up to {check['largest_compared']:,} nodes"
        ),
        "Live: share of a core": f"{live['core_share']:.0%}",
        "Live: delay of a first score": delay or "No window closed",
    }
    where = f"Measured on {machine['cores']} cores of {machine['cpu']} and {machine['memory_gib']} GiB."
    return f"{table(['Figure', 'Value'], rows.items())}\n\n{where}"


def _recovery(results):
    rows = [
        [case, f"{found['next_score_s']:,.0f} s", f"{found['caught_up_s']:,.0f} s", _memory(found["peak_memory_bytes"])]
        for stage, case in RECOVERIES.items()
        if "caught_up_s" in (found := results.get(stage, {}))
    ]
    return rows and table(["After `kill -9`", "To the next score", "To catching up", "Peak memory"], rows)


def _sizing(results):
    """In the run the later windows of young cascades were still open, so its cost is scaled up to all windows."""
    run, scores_per_event = results["backlog"], ROOT_SHARE * len(results["check"]["due"])
    cpu_s_per_event = run["cpu_s"] / run["scores"] * scores_per_event

    def row(rate):
        cores, share_of_run = ceil(2 * rate * cpu_s_per_event), rate * STATE_HOURS * 3600 / run["events"]
        daily_bytes = run["scores_bytes"] / run["scores"] * scores_per_event * rate * 86_400
        sizes = run["peak_disk_bytes"] * share_of_run, run["changelog_bytes"] * share_of_run, daily_bytes
        return [f"{rate:,}", cores, f"{cores * _peak_memory(results) / 2**30:.1f} GiB", *map(_size, sizes)]

    header = ["Events per second", "Workers, a core each", "Memory", "Local disk", "Changelog", "Scores topic, per day"]
    note = (
        f"These figures are **scaled** from one run of {run['events'] / 1e6:.1f} million events to {STATE_HOURS} hours "
        "of state. They are totals for all workers, at half load, and without standbys or Kafka's replicas."
    )
    return f"{table(header, map(row, RATES))}\n\n{note}"


def sections(results):
    """The tables that the figures so far allow."""
    if "check" not in results:
        return {}
    made = {"platform": _platform(results), "recovery": _recovery(results), "sizing": _sizing(results)}
    return {name: text for name, text in made.items() if text}


def draw(series, file):
    hours, memory, disk = zip(*series, strict=True)
    figure = Figure((9, 3.2), layout="constrained")
    panels = ("Resident memory, GiB", memory, 2**30, BLUE), ("Local store, GB", disk, 1e9, GREEN)
    for axes, (title, sizes, unit, colour) in zip(figure.subplots(1, 2), panels, strict=True):
        axes.plot(hours, [size / unit for size in sizes], color=colour)
        axes.set(xlabel="Hours of traffic", xlim=(0, None), ylim=(0, 1.15 * max(sizes) / unit or 1))
        axes.set_title(title, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    file.write_bytes(rendered(figure, file.suffix))
