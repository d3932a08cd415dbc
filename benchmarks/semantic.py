"""Measures the Semantic Graph's accuracy, ablation and encoders, for docs/results.md.

    .venv/bin/python benchmarks/semantic.py DATA [WORD_VECTORS...] [--keep FOLDER]

DATA is as for results.py, with twitter15_16_replies too. It takes about an hour on two cores. With --keep, each
measurement is saved in FOLDER and is not made again. Only the paper's own figures are constants in this script.
"""

import time
from pathlib import Path

from measurements import command_line
from pages import DOCS, table, write_sections
from results import TWITTER
from rumorwatch import api
from rumorwatch.evaluation.evaluate import evaluate
from rumorwatch.evaluation.protocol import resolve
from rumorwatch.evaluation.results import span
from rumorwatch.evaluation.windows import Candidate
from rumorwatch.models.config import TrainConfig
from rumorwatch.training.collecting import collect
from rumorwatch.training.train import make_detectors
from rumorwatch.windows import parse_windows

SETS = {
    "Twitter15": (f"{TWITTER}15", "all"),
    "Twitter16": ("twitter15_16_replies", "all"),
    "PHEME": ("pheme9", "1h,24h,72h,all"),
}
SPLITS = {"random": "random", "event": "events apart", "leave-one-event-out": "each event left out"}
CLASSES = ("non-rumor", "false", "true", "unverified")
PAPER = {"Twitter15": (0.770, 0.814, 0.764, 0.775, 0.743), "Twitter16": (0.768, 0.825, 0.751, 0.768, 0.789)}
PAPER_ABLATION = [0.768, 0.665, 0.749, 0.592, 0.756, 0.761, 0.755]
PAPER_ENCODERS = {"bert": "0.729 / 0.742", "gpt2": "0.767 / 0.761 (GPT)"}
ENCODERS_ON = {"Twitter15": ("random", "event"), "Twitter16": ("random",)}
SEEDS = 3


class Runs:
    """Evaluates as `rumorwatch evaluate --detector semantic` does. Consecutive runs share their encoded posts."""

    def __init__(self, data, cache):
        self.data, self.cache, self._examples = data, cache, {}

    def evaluate(self, name, split, **options):
        def measure():
            protocol, config, (detector,) = resolve({"split": split, **options}, ["semantic"])
            if (key := (name, detector.spec.encoding.identity)) not in self._examples:
                folder, windows = SETS[name]
                self._examples = {
                    key: collect([api.open_source(self.data / folder)], parse_windows(windows), [detector])
                }
            return evaluate({detector.name: Candidate(detector, *self._examples[key])}, protocol, config, False)

        return self.cache.get([name, split, *(x for pair in options.items() for x in pair)], api.Evaluation, measure)

    def posts_per_second(self, **options):
        """Returns the posts encoded per CPU-second, on every 100th thread of PHEME."""

        def measure():
            source = api.open_source(self.data / SETS["PHEME"][0])
            chosen = set(sorted(source.labels)[::100])
            events = [event for some in source.read() for event in some if event.cascade in chosen and event.text]
            encoding = make_detectors(["semantic"], TrainConfig(**options), options)[0].spec.encoding
            encoding.embed(["warm-up"], [True])
            start = time.process_time()
            encoding.embed([event.text for event in events], [event.kind == "post" for event in events])
            return len(events) / (time.process_time() - start)

        return self.cache.get(["speed", *options.values()], float, measure)


def figures(*values):
    return [f"{value:.3f}" for value in values]


def against_the_paper(runs):
    rows = []
    for name, printed in PAPER.items():
        rows.append([name, "random", "the paper's own figures", *figures(printed[0]), "", *figures(*printed[1:]), ""])
        for split, called, options in [
            ("random", "**default**", {}),
            ("event", "**default**", {}),
            ("random", "`--root-encoder none`", {"root_encoder": "none"}),
            ("random", "`--preset paper`", {"preset": "paper"}),
        ]:
            (found,) = runs.evaluate(name, split, repeats=SEEDS, **options).windows
            row = [*figures(found.accuracy), span(found.intervals["accuracy"]), *figures(*map(found.f1.get, CLASSES))]
            rows.append([name, SPLITS[split], called, *row, *figures(found.controls["date_only"].accuracy)])
    return table(["Set", "Split", "Model", "Accuracy", "95%", *(f"F1 {name}" for name in CLASSES), "Date only"], rows)


def pheme(runs):
    rows = []
    for task, split in [("4-class", "random"), ("4-class", "event"), ("rumor-or-not", "leave-one-event-out")]:
        for found in runs.evaluate("PHEME", split, task=task).windows:
            controls = [found.controls[name].macro_f1 for name in ("no_information", "date_only")]
            row = [*figures(found.accuracy, found.macro_f1), span(found.intervals["macro_f1"])]
            rows.append([task, SPLITS[split], found.window, *row, *figures(found.calibration_error, *controls)])
    header = ["Task", "Split", "Window", "Accuracy", "Macro-F1", "95%", "Cal. error", "Guess", "Date only"]
    return table(header, rows)


def ablation(runs):
    columns = {
        name: runs.evaluate(name, "random", ablation=True, root_encoder="none") for name in ("Twitter16", "PHEME")
    }
    ablated = [[row for row in found.ablation if row.window == "all"] for found in columns.values()]

    def cell(row):
        low, high = row.interval or (0, 0)
        effect = "**hurts**" if high < 0 else "**helps**" if low > 0 else "no clear change"
        return f"{row.accuracy:.3f} ± {row.deviation:.3f}" + f", {effect}" * (row.variant != "full")

    rows = [
        [f"`{each[0].variant}`", f"{printed:.3f}", *map(cell, each)]
        for printed, *each in zip(PAPER_ABLATION, *ablated, strict=True)
    ]
    shares = [[max(one.latent_shares) for one in found.trainings] for found in columns.values()]
    rows.append(["Roots with the commonest latent label", "", *(f"{min(x):.0%} to {max(x):.0%}" for x in shares)])
    collapsed = [f"{sum(one.has_collapsed for one in e.trainings)} of {len(e.trainings)}" for e in columns.values()]
    rows.append(["Fits in which the labels collapsed", "", *collapsed])
    return table(["Variant", "The paper, Twitter16", *columns], rows)


def encoders(runs, files):
    choices = {"`static`, and `minilm` for the root: the **default**": {}}
    choices["`static`, and `multilingual` for the root"] = {"encoder": "static", "root_encoder": "multilingual"}
    for name in ["static", *map(str, files), "minilm", "multilingual", "bert", "gpt2"]:
        choices[f"`{Path(name).name}`"] = {"encoder": name}
    rows = {called: [called] for called in choices}
    for name, splits in ENCODERS_ON.items():
        for called, options in choices.items():
            rows[called] += figures(*(runs.evaluate(name, split, **options).windows[0].accuracy for split in splits))
    for called, options in choices.items():
        speed = f"{float(f'{runs.posts_per_second(**options):.2g}'):,.0f}"
        rows[called] += [speed, PAPER_ENCODERS.get(options.get("encoder"), "")]
    header = [f"{name}, {SPLITS[split]}" for name, splits in ENCODERS_ON.items() for split in splits]
    return table(["Encoder", *header, "Posts per CPU-second", "The paper, Twitter15 / Twitter16"], rows.values())


if __name__ == "__main__":
    with command_line(__doc__, "word_vectors") as (given, cache):
        runs = Runs(given.data, cache)
        tables = {"paper": against_the_paper(runs), "pheme": pheme(runs), "ablation": ablation(runs)}
        tables["encoders"] = encoders(runs, given.word_vectors)
    write_sections(DOCS / "results.md", {f"semantic-{name}": text for name, text in tables.items()})
