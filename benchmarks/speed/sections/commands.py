"""How long the commands take to start, and how their time and the Python API's grow with the input."""

from collections import deque
from statistics import median

from harness import COMMAND
from rumorwatch import api
from speed.inputs import EVENTS, events_of, lines_of, size_of
from speed.scoring import warmed
from speed.usage import cpu_of, time_command

SMALL_FILE_EVENTS = 1000
SHARES = {"small": 0.025, "usual": 1}  # of Twitter15


def start(bench):
    small = bench.inputs.made("small-file", lambda: lines_of(bench.inputs.whole("pheme"))[:SMALL_FILE_EVENTS])

    def wall_s(*arguments):
        _, *again = (time_command(*COMMAND, *arguments)["wall_s"] for _ in range(1 + bench.repeats))
        return median(again)

    return {"events": SMALL_FILE_EVENTS, "help_s": wall_s("--help"), "score_s": wall_s("score", small / EVENTS)}


def _time_all(bench, folder, cascade):
    model, output = bench.inputs.model("wl"), bench.scratch / f"output-{folder.name}"
    commands = {
        "convert": ["--output", output / "converted"],
        "inspect": [],
        "train": ["--detector", "wl", "--output", output / "model"],
        "evaluate": ["--detector", "wl"],
        "explain": ["--cascade", cascade, "--json"],  # with the packaged model, since `wl` has no explanations
    }
    cpu_s = {name: time_command(*COMMAND, name, folder, *options)["cpu_s"] for name, options in commands.items()}
    cpu_s["api.score"] = cpu_of(lambda loaded: deque(api.score(folder, loaded), 0), warmed(model))
    cpu_s["api.features"] = cpu_of(lambda: deque(api.features(folder), 0))
    return {"events": size_of(folder), "cpu_s": cpu_s}


def growth(bench):
    """Times a small input, a usual one, and ten copies of that. The same cascade is explained in each."""
    small, usual = (bench.inputs.workload("twitter15", share) for share in SHARES.values())
    cascade = events_of(small)[0].cascade
    sizes = [(small, cascade), (usual, cascade), (bench.inputs.multiplied(usual, 10), f"0{cascade}")]
    return [_time_all(bench, *size) for size in sizes]
