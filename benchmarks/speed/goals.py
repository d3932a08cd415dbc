"""The goals, and how each one's figure follows from the results of the sections."""

from collections.abc import Callable
from contextlib import suppress
from statistics import median
from typing import NamedTuple

AT_LEAST, AT_MOST = 1, -1
TIMES = "{:.3g}×"  # noqa: RUF001


class Goal(NamedTuple):
    what: str
    form: str
    sense: int
    reach: float
    aim: float | None
    figure: Callable[[dict], float]

    def margin(self, value):
        """How many times better than the reach a value is."""
        return (value / self.reach) ** self.sense

    def verdict(self, value):
        if self.aim is not None and self.margin(value) >= self.margin(self.aim):
            return "aim met"
        return "reach met" if self.margin(value) >= 1 else "missed"


def rate(*runs):
    """Events per CPU-second."""
    return median(run["events"] / run["cpu_s"] for run in runs)


def memory_per_event(run):
    return run["resident_growth_bytes"] / run["live_events"]


def changelog_share(run):
    return run["changelog_bytes"] / run["input_bytes"]


def _first(figures, workload):
    """Its run in order, in batches of 1 MB."""
    return next(row for row in figures["wide" if workload == "wide" else "workloads"] if row["workload"] == workload)


def all_live(figures):
    """The runs that end with every cascade in memory, from tiny cascades to a huge one."""
    return {"wide": _first(figures, "wide"), "twitter15": figures["footprint"], "viral": _first(figures, "viral")}


def _against(*peers):
    """In the batch size where the worker does worse."""
    return lambda figures: min(
        rate(*runs["worker"]) / max(rate(*runs[peer]) for peer in peers) for runs in figures["peers"].values()
    )


def _ratio(above, below, *path):
    def figure(found):
        for step in path:
            found = found[step]
        return found[above] / found[below]

    return figure


def _worst(figure):
    return lambda figures: max(map(figure, all_live(figures).values()))


def _wide(figures):
    return rate(_first(figures, "twitter15")) / rate(_first(figures, "wide"))


def _latency(figures):
    """It does not count if the producer could not keep the load up."""
    run = figures["latency"]
    return run["p99_ms"] if run["rate"] > 0.45 * run["full_rate"] else None


def _text(model):
    return _ratio("score_s", "encoding_s", "text", "models", model)


GOALS = [
    Goal("One worker against the fastest peer", TIMES, AT_LEAST, 5, 20, _against("quix", "faust")),
    Goal("One worker against Quix Streams counting", TIMES, AT_LEAST, 2.5, 6, _against("counting")),
    Goal("One worker against the bare loop", "{:.0%}", AT_LEAST, 0.4, 1, _against("bare")),
    Goal("CPU per event, the wide stream against Twitter15", TIMES, AT_MOST, 4, 2, _wide),
    Goal("`score` against `json.loads`", TIMES, AT_LEAST, 1, 3, _ratio("json_s", "score_s", "embedded", "twitter15")),
    Goal("WL counts against GraKeL", TIMES, AT_LEAST, 30, 100, _ratio("grakel_s", "ours_s", "grakel")),
    Goal("CPU of `fused` against its encoder alone", TIMES, AT_MOST, 1.5, 1.2, _text("fused")),
    Goal("The same of the packaged model", TIMES, AT_MOST, 1.5, 1.2, _text("packaged")),
    Goal("Window due to score, p99 at half load", "{:,.0f} ms", AT_MOST, 500, 100, _latency),
    Goal("Memory per live event, at worst", "{:,.0f} bytes", AT_MOST, 200, 80, _worst(memory_per_event)),
    Goal("Changelog bytes per input byte, at worst", "{:.2f}", AT_MOST, 1, 0.3, _worst(changelog_share)),
    Goal(
        "`replay` against the worker that it feeds", TIMES, AT_LEAST, 1, None, _ratio("worker_s", "replay_s", "replay")
    ),
    Goal("`rumorwatch --help`", "{:.2f} s", AT_MOST, 0.3, None, lambda f: f["start"]["help_s"]),
    Goal("Scoring a small file a second time", "{:.2f} s", AT_MOST, 2, None, lambda f: f["start"]["score_s"]),
]


def figures_of(results):
    return {name: section["figures"] for name, section in results.items()}


def measured(figures):
    """Each goal with its value, which is None until all its sections have been run."""
    for goal in GOALS:
        value = None
        with suppress(KeyError):
            value = goal.figure(figures)
        yield goal, value
