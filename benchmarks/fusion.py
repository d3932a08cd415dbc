"""Measures the default detector's accuracy, calibration and alerts, for docs/results.md.

    .venv/bin/python benchmarks/fusion.py DATA [--keep FOLDER]

DATA and --keep are as for semantic.py. It takes about ten minutes on two cores.
"""

from measurements import command_line
from pages import DOCS, table, write_sections
from results import NEWS, TWITTER
from rumorwatch import api
from rumorwatch.evaluation.results import span
from semantic import figures

PRECISION = 0.8
EACH_EVENT = "leave-one-event-out"
# Each run's folders, its options, and the figure to report.
RUNS = {
    "Twitter15, random": ([f"{TWITTER}15"], {"split": "random"}, "accuracy"),
    "Twitter16, random": ([f"{TWITTER}16"], {"split": "random"}, "accuracy"),
    "Twitter15, events apart": ([f"{TWITTER}15"], {}, "accuracy"),
    "Twitter16, events apart": ([f"{TWITTER}16"], {}, "accuracy"),
    "Weibo CED, random": (["weibo_ced"], {"split": "random"}, "accuracy"),
    "Weibo CED, last quarter": (["weibo_ced"], {"split": "time"}, "accuracy"),
    "GossipCop, random": ([f"{NEWS}fake", f"{NEWS}real"], {"split": "random"}, "accuracy"),
    "PHEME, rumor or not, each event left out": (["pheme9"], {"task": "rumor-or-not", "split": EACH_EVENT}, "macro_f1"),
    "PHEME, true, false or unverified, each event left out": (
        ["pheme9"],
        {"task": "3-class", "split": EACH_EVENT},
        "macro_f1",
    ),
}


def measure(data, cache):
    def run(folders, options):
        return lambda: api.evaluate(*(data / folder for folder in folders), alert_precision=PRECISION, **options)

    return {name: cache.get([name], api.Evaluation, run(*settings[:2])) for name, settings in RUNS.items()}


def accuracy(results):
    rows = []
    for name, (_, _, figure) in RUNS.items():
        first, *later = results[name].windows
        value, others = getattr(first, figure), [*later, first.controls["no_information"], first.controls["date_only"]]
        row = [name, figure.replace("_f1", "-F1"), f"**{value:.3f}**", span(first.intervals[figure])]
        rows.append([*row, *figures(*(getattr(x, figure) for x in others))])
    return table(["Set and split", "Figure", "1h", "95%", "24h", "72h", "Guess", "Date only"], rows)


def calibration(results):
    rows = []
    for name, found in results.items():
        first = found.windows[0]
        losses = figures(first.log_loss, first.controls["no_information"].log_loss)
        rows.append([name, *figures(first.calibration_error), *losses])
    return table(["Set and split", "Calibration error", "Log loss", "Log loss of a guess"], rows)


def alerts(results):
    rows = []
    for name, found in results.items():
        got, lacking = (
            found.alerts,
            [note.partition("had in ")[2].partition(",")[0] for note in found.notes if "cannot be had" in note],
        )
        cells = ["-"] * 4
        if got.lead_s is not None:
            cells = [
                f"{got.precision:.2f}",
                f"{got.recall:.2f}",
                f"{got.delay_s / 3600:g} h",
                f"{got.lead_s / 3600:.1f} h",
            ]
        rows.append([name, f"{got.alerts:,} of {got.cascades:,}", *cells, "".join(lacking) or "-"])
    return table(
        ["Set and split", "Alerts", "Precision", "Recall", "Time after the root", "Lead time", "No threshold in"], rows
    )


if __name__ == "__main__":
    with command_line(__doc__) as (given, cache):
        results = measure(given.data, cache)
    tables = {"accuracy": accuracy, "calibration": calibration, "alerts": alerts}
    write_sections(DOCS / "results.md", {f"fused-{name}": write(results) for name, write in tables.items()})
