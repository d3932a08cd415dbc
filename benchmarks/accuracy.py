"""Accuracy of `wl` on a labelled source, pooled over five folds: with groups kept apart, and at random.

.venv/bin/python benchmarks/accuracy.py SOURCE
"""

import sys
from dataclasses import replace

from rumorwatch import api
from rumorwatch.models.folds import grouped_folds
from rumorwatch.replay.report import predicted_class, window_result
from rumorwatch.windows import DEFAULT_WINDOWS

FOLDS = 5


def in_memory(path):
    source = api.open_source(path)
    events = list(source.read())
    return replace(source, read=lambda: iter(events))


def cross_validate(source, windows):
    names = [label.name for label in source.labels.values()]
    folds = grouped_folds(names, list(map(source.group_of, source.labels)), FOLDS, seed=0)
    pairs = {window: [] for window in windows}
    for fold in range(FOLDS):
        learned = {c: label for (c, label), its in zip(source.labels.items(), folds, strict=True) if its != fold}
        for score in api.score(source, api.train(replace(source, labels=learned), windows=windows)):
            if score.cascade in source.labels and score.cascade not in learned:
                pairs[score.window].append((source.labels[score.cascade].name, predicted_class(score)))
    return [window_result(window, pairs[window]) for window in windows]


if __name__ == "__main__":
    grouped = in_memory(sys.argv[1])
    ungrouped = replace(grouped, labels={c: label._replace(group=None) for c, label in grouped.labels.items()})
    for split, source in (("groups apart", grouped), ("random", ungrouped)):
        for result in cross_validate(source, DEFAULT_WINDOWS):
            print(f"{split:14}{result.window:5}accuracy {result.accuracy:.3f}  macro-F1 {result.macro_f1:.3f}")
