"""Compares the default detector with examples/bigcn.py after one hour, for docs/results.md.

    .venv/bin/python benchmarks/compare_bigcn.py DATA [--keep FOLDER]

DATA and --keep are as for semantic.py. It takes about ten minutes on two cores.
"""

from measurements import command_line
from pages import DOCS, table, write_sections
from results import TWITTER
from rumorwatch import api
from rumorwatch.evaluation.results import signed_span, span

DETECTORS = {"BiGCN": f"{DOCS.parent}/examples/bigcn.py:BiGCN", "fused": "fused"}
# Each run's folder, its options, and the figure to report.
RUNS = {
    "Twitter15, random": (f"{TWITTER}15", {"split": "random"}, "accuracy"),
    "Twitter15, events apart": (f"{TWITTER}15", {}, "accuracy"),
    "Twitter16, random": (f"{TWITTER}16", {"split": "random"}, "accuracy"),
    "Twitter16, events apart": (f"{TWITTER}16", {}, "accuracy"),
    "PHEME, rumor or not, random": ("pheme9", {"task": "rumor-or-not", "split": "random"}, "macro_f1"),
    "PHEME, rumor or not, each event left out": (
        "pheme9",
        {"task": "rumor-or-not", "split": "leave-one-event-out"},
        "macro_f1",
    ),
}


def row(name, data, cache):
    folder, options, figure = RUNS[name]
    found = cache.get(
        ["bigcn", name],
        api.Evaluation,
        lambda: api.evaluate(data / folder, detector=DETECTORS, windows="1h", **options),
    )
    (bigcn,) = found.windows
    fused, gain = bigcn.others["fused"], bigcn.differences["fused"][figure]
    both = [f"{getattr(one, figure):.3f} ({span(one.intervals[figure])})" for one in (bigcn, fused)]
    return [name, figure.replace("_f1", "-F1"), *both, f"{gain.value:+.3f}", signed_span(gain.interval)]


if __name__ == "__main__":
    with command_line(__doc__) as (given, cache):
        rows = [row(name, given.data, cache) for name in RUNS]
    header = ["Set and split", "Figure", "BiGCN", "`fused`", "`fused` minus BiGCN", "95%, paired"]
    write_sections(DOCS / "results.md", {"bigcn": table(header, rows)})
