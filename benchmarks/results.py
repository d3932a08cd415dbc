"""Measures the shape detectors and repeats the Kernel of Truth's experiments, for docs/results.md and its plots.

    .venv/bin/python benchmarks/results.py DATA

DATA has a folder for each of SETS, with Twitter15/16's event files nearby. It takes about 20 minutes on two cores.
Only the paper's own figures are constants in this script. All others come from the run.
"""

import logging
import sys
from pathlib import Path

from pages import DOCS, table, write_sections
from rumorwatch import api

# Each set's folder and minimum size. PHEME's threads never reach the paper's 600 nodes, but only they have followees.
SETS = {
    "Twitter15/16": ("twitter15_16", 600),
    "Weibo CED": ("weibo_ced", 600),
    "FakeNewsNet": ("fakenewsnet_hpn", 600),
    "PHEME": ("pheme9", 1),
    "PHEME scheme": ("pheme_rumour_scheme", 1),
}
PLOTTED = "Weibo CED"
TWITTER, NEWS = "twitter15_16/rumor_detection_acl2017/twitter", "fakenewsnet_hpn/nx_network_data/gossipcop_"
EARLY = {
    "Twitter15, events apart": ([f"{TWITTER}15"], {}),
    "Twitter15, random": ([f"{TWITTER}15"], {"split": "random"}),
    "Twitter16, events apart": ([f"{TWITTER}16"], {}),
    "Twitter16, random": ([f"{TWITTER}16"], {"split": "random"}),
    "PHEME, rumor or not, each event left out": (["pheme9"], {"task": "rumor-or-not", "split": "leave-one-event-out"}),
    "Weibo CED, near-duplicates apart": (["weibo_ced"], {}),
    "Weibo CED, last quarter by date": (["weibo_ced"], {"split": "time"}),
    "GossipCop, random": ([f"{NEWS}fake", f"{NEWS}real"], {"split": "random"}),
}
GUESS = "no-information"
MOOT = "is a gain that stays below a guess"
PAPER = {GUESS: "0.16", "wl-linear": "0.25", "wl": "0.27", "wl-linear-followees": "0.68", "wl-followees": "0.77"}
# Each finding of the paper, its study, the two points that it compares, and whether it claims that the first is better.
FINDINGS = [
    ("WL on the cascade alone beats a guess", "baselines", ("all", "wl"), ("all", GUESS), True),
    ("Hand-made attributes do not beat a guess", "baselines", ("all", "attributes"), ("all", GUESS), False),
    ("WL beats the hand-made attributes", "baselines", ("all", "wl"), ("all", "attributes"), True),
    ("Followee tags beat cascade tags", "baselines", ("all", "wl-followees"), ("all", "wl"), True),
    ("LightGBM beats the linear model", "baselines", ("all", "wl"), ("all", "wl-linear"), True),
    ("LightGBM gains from two iterations", "iterations", ("2", "wl"), ("0", "wl"), True),
    ("The linear model does not gain from two iterations", "iterations", ("2", "wl-linear"), ("0", "wl-linear"), False),
    ("After one hour WL already beats a guess", "time", ("1h", "wl"), ("1h", GUESS), True),
    ("The root's grandchildren add to its children", "depth", ("2", "wl"), ("1", "wl"), True),
]


def measure(data):
    studies, early = {}, {}
    for name, (folder, min_size) in SETS.items():
        source = api.open_source(data / folder)
        for study in ("baselines", "iterations", "time", "depth", "patterns", *["min-size"] * (min_size > 1)):
            print(name, study, file=sys.stderr)
            tuning = {} if study == "baselines" else {"trials": 0}
            studies[study, name] = api.study(study, source, min_size=min_size, **tuning)
    for name, (folders, options) in EARLY.items():
        for detector in ("wl", "shape"):
            print(name, detector, file=sys.stderr)
            early[name, detector] = api.evaluate(*(data / folder for folder in folders), detector=detector, **options)
    return studies, early


def point(study, setting, detector):
    return next((one for one in study.points if (one.setting, one.detector) == (setting, detector)), None)


def outcome(study, one, other, says_better):
    """Returns whether a finding holds in one study, and the difference in F1 that decides it."""
    if not point(study, *one):
        return None, "-"
    difference, (low, high) = study.difference(one, other)
    if says_better:
        word = "holds" if low > 0 else "is reversed" if high < 0 else "is not shown"
        if word == "holds" and point(study, *one).f1 <= point(study, one[0], GUESS).f1:
            word = MOOT
    else:
        word = "is reversed" if low > 0 else "holds"
    return word, f"{difference:+.2f} ({low:+.2f} to {high:+.2f})"


def findings(studies):
    sentences, rows = [], []
    for claim, study, *comparison in FINDINGS:
        outcomes = {name: outcome(studies[study, name], *comparison) for name in SETS}
        clauses = [
            f"{word} on {', '.join(names)}"
            for word in ("holds", MOOT, "is not shown", "is reversed")
            if (names := [name for name, (own, _) in outcomes.items() if own == word])
        ]
        sentences.append(f"- **{claim}.** This {'; it '.join(clauses)}.")
        (setting, detector), (other_setting, other), _ = comparison
        compared = (
            f"`{detector}` minus `{other}`" if detector != other else f"`{detector}`, {setting} minus {other_setting}"
        )
        rows.append([f"{study}: {compared}" + " at 1h" * (study == "time"), *(text for _, text in outcomes.values())])

    peaks = {}
    for name in [name for name in SETS if ("min-size", name) in studies]:
        points = [one for one in studies["min-size", name].points if one.detector == "wl"]
        peaks[name] = max(points, key=lambda one: one.f1).setting
    listed = ", ".join(f"{size} on {name}" for name, size in peaks.items())
    sentences.append(f"- **F1 peaks at a minimum size of 600.** Our peaks, which are not tested, are at {listed}.")
    overlaps = {name: studies["patterns", name].selection.stability or 0 for name in SETS}
    clauses = [
        f"{word} on {', '.join(names)}"
        for word, is_low in (("holds", True), ("does not hold", False))
        if (names := [name for name, overlap in overlaps.items() if (overlap < 0.5) == is_low])
    ]
    sentences.append(f"- **L1 picks mostly other patterns on each split.** This {'; it '.join(clauses)}.")
    return "\n".join(sentences), table(["Difference in F1 (95%)", *SETS], rows)


def baselines(studies):
    each = [studies["baselines", name] for name in SETS]
    rows = [["Cascades", "", *(study.points[0].cascades for study in each)]]
    rows.append(["Minority class", "true", *(study.minority for study in each)])
    for detector in [one.detector for one in max(each, key=lambda study: len(study.points)).points]:
        points = [point(study, "all", detector) for study in each]
        rows.append([f"`{detector}`", PAPER.get(detector, "near 0.16"), *(f"{p.f1:.2f}" if p else "-" for p in points)])
    return table(["", "Paper", *SETS], rows)


def curve(studies, study, paper):
    each = {name: studies[study, name] for name in SETS if (study, name) in studies}
    settings = dict.fromkeys(one.setting for found in each.values() for one in found.points)

    def cell(found, setting):
        boosted, linear = (point(found, setting, detector) for detector in ("wl", "wl-linear"))
        if not boosted:
            return "-"
        share = "" if boosted.share_of_full is None else f" ({boosted.share_of_full:.0%})"
        return f"{boosted.f1:.2f}{share} / {linear.f1:.2f}"

    rows = [
        [setting, paper.get(setting, ""), *(cell(found, setting) for found in each.values())] for setting in settings
    ]
    return table([next(iter(each.values())).varies.capitalize(), "Paper", *each], rows)


def patterns(studies):
    each = [studies["patterns", name].selection for name in SETS]
    figures = {
        "Patterns kept by a fit": [f"{one.mean_selected:.1f}" for one in each],
        "Jaccard index between two fits": [f"{one.stability or 0:.2f}" for one in each],
        "Share of iteration 0": [f"{one.share_of_iteration_0 or 0:.0%}" for one in each],
    }
    return table(["", *SETS], [[name, *cells] for name, cells in figures.items()])


def early_detection(early):
    rows = []
    for name in EARLY:
        wl, shape = (early[name, detector].windows for detector in ("wl", "shape"))
        figures = [*wl[0].controls.values(), *wl, *shape]
        rows.append([name, *(f"{one.accuracy:.3f}" for one in figures)])
    windows = [f"`{detector}` {window}" for detector in ("wl", "shape") for window in ("1h", "24h", "72h")]
    return table(["Set and split", "Guess", "Size only, 1h", "Date only", *windows], rows)


def write(studies, early):
    for (study, name), found in studies.items():
        if name == PLOTTED:
            api.write_plot(found, DOCS / "results" / f"{study}.png")
    sentences, differences = findings(studies)
    sections = {
        "findings": sentences,
        "differences": differences,
        "baselines": baselines(studies),
        "iterations": curve(studies, "iterations", {"0": "0.68", "2": "0.77"}),
        "min-size": curve(studies, "min-size", {"600": "0.77"}),
        "time": curve(studies, "time", {"24h": "(89%)", "72h": "(92%)", "all": "0.77"}),
        "depth": curve(studies, "depth", {"all": "0.77"}),
        "patterns": patterns(studies),
        "shape": early_detection(early),
    }
    write_sections(DOCS / "results.md", sections)


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    write(*measure(Path(sys.argv[1])))
