"""The tasks, which decide which classes are told apart."""

from dataclasses import replace

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import CLASSES
from rumorwatch.training.examples import Example, Examples

TASKS = {
    "4-class": {name: name for name in CLASSES},
    "3-class": {name: name for name in ("true", "false", "unverified")},
    "rumor-or-not": {name: name if name == "non-rumor" else "rumor" for name in CLASSES},
    "true-or-false": {"true": "true", "false": "false"},
}


def for_task(examples: Examples, task: str) -> Examples:
    """Maps the labels to the task's classes, and drops the cascades whose label the task does not use."""
    if task not in TASKS:
        raise RumorwatchError(f"the task {task!r} is not one of {', '.join(TASKS)}")
    with_true = {row.source for row in examples.rows if row.label == "true"}

    def label(row: Example) -> str:
        stands_for_true = task == "true-or-false" and row.label == "non-rumor" and row.source not in with_true
        return "true" if stands_for_true else TASKS[task].get(row.label, "")

    kept = examples.take(np.flatnonzero([bool(label(row)) for row in examples.rows]))
    kept = replace(kept, rows=[row._replace(label=label(row)) for row in kept.rows])
    if len(kept.classes) < 2:
        raise RumorwatchError(
            f"{examples.name}: too few classes for the task {task}, which needs two; "
            f"the labels are {', '.join(examples.classes)}"
        )
    return kept


def minority(examples: Examples) -> str:
    """Returns the class that has the fewest cascades."""
    return examples.classes[int(np.bincount(examples.targets).argmin())]
