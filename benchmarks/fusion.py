"""Regenerates docs/fusion-results.md: the default detector after one hour, its calibration and its alerts.

    .venv/bin/python benchmarks/fusion.py DATA [--keep FOLDER]

DATA and --keep are as for semantic.py. It takes about ten minutes on two cores.
"""

import argparse
import tempfile
from pathlib import Path

from results import DOCS, NEWS, TWITTER, table
from rumorwatch import api
from rumorwatch.evaluation.results import span
from semantic import Kept, figures

PRECISION = 0.8
EACH_EVENT = "leave-one-event-out"
# The folders, the options, the figure, and its goal.
RUNS = {
    "Twitter15, random": ([f"{TWITTER}15"], {"split": "random"}, "accuracy", 0.90),
    "Twitter16, random": ([f"{TWITTER}16"], {"split": "random"}, "accuracy", 0.91),
    "Twitter15, events apart": ([f"{TWITTER}15"], {}, "accuracy", 0.52),
    "Twitter16, events apart": ([f"{TWITTER}16"], {}, "accuracy", 0.60),
    "Weibo CED, random": (["weibo_ced"], {"split": "random"}, "accuracy", 0.96),
    "Weibo CED, last quarter": (["weibo_ced"], {"split": "time"}, "accuracy", 0.92),
    "GossipCop, random": ([f"{NEWS}fake", f"{NEWS}real"], {"split": "random"}, "accuracy", 0.925),
    "PHEME, rumor or not, each event left out": (
        ["pheme9"],
        {"task": "rumor-or-not", "split": EACH_EVENT},
        "macro_f1",
        0.76,
    ),
    "PHEME, true, false or unverified, the same": (
        ["pheme9"],
        {"task": "3-class", "split": EACH_EVENT},
        "macro_f1",
        0.40,
    ),
}


def measure(data, kept):
    def run(folders, options):
        return lambda: api.evaluate(*(data / folder for folder in folders), alert_precision=PRECISION, **options)

    return {name: kept.get([name], api.Evaluation, run(*settings[:2])) for name, settings in RUNS.items()}


def accuracy(results):
    rows = []
    for name, (_, _, figure, goal) in RUNS.items():
        first, *later = results[name].windows
        value, others = getattr(first, figure), [*later, first.controls["no_information"], first.controls["date_only"]]
        row = [name, figure.replace("_f1", "-F1"), f"**{value:.3f}**", span(first.intervals[figure])]
        rows.append(
            [
                *row,
                f"{goal:g}, {'met' if value >= goal else '**missed**'}",
                *figures(*(getattr(x, figure) for x in others)),
            ]
        )
    return table(["Set and split", "Figure", "1h", "95%", "Goal", "24h", "72h", "Guess", "Date only"], rows)


def calibration(results):
    rows = []
    for name, found in results.items():
        first, goal = found.windows[0], 0.05 if found.split == "random" else 0.10
        verdict = f"{goal:g}, {'met' if first.calibration_error <= goal else '**missed**'}"
        losses = figures(first.log_loss, first.controls["no_information"].log_loss)
        rows.append([name, *figures(first.calibration_error), verdict, *losses])
    return table(["Set and split", "Calibration error", "Goal", "Log loss", "The prior's"], rows)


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
        ["Set and split", "Alerts", "Precision", "Recall", "After the root", "Lead time", "Not to be had in"], rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = measure(given.data, Kept(given.keep or Path(scratch)))
    tables = {"accuracy": accuracy(results), "calibration": calibration(results), "alerts": alerts(results)}
    template = Path(__file__).with_name("fusion_template.md").read_text()
    (DOCS / "fusion-results.md").write_text(template.format(precision=PRECISION, **tables))
