"""Which classes are told apart."""

from dataclasses import replace

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import CLASSES
from rumorwatch.replay.examples import Examples

TASKS = {
    "4-class": {name: name for name in CLASSES},
    "3-class": {name: name for name in ("true", "false", "unverified")},
    "rumor-or-not": {name: name if name == "non-rumor" else "rumor" for name in CLASSES},
    "true-or-false": {"true": "true", "false": "false"},
}


def for_task(examples: Examples, task: str) -> Examples:
    """With the task's labels, and without the cascades that have none of them."""
    if task not in TASKS:
        raise RumorwatchError(f"the task {task!r} is not one of {', '.join(TASKS)}")
    names = TASKS[task]
    if task == "true-or-false" and "true" not in examples.classes:
        names = names | {"non-rumor": "true"}
    kept = examples.take(np.flatnonzero([row.label in names for row in examples.rows]))
    kept = replace(kept, rows=[row._replace(label=names[row.label]) for row in kept.rows])
    if len(kept.classes) < 2:
        raise RumorwatchError(
            f"{examples.name}: too few classes for the task {task}, which needs two; "
            f"the labels are {', '.join(examples.classes)}"
        )
    return kept


def minority(examples: Examples) -> str:
    return examples.classes[int(np.bincount(examples.targets).argmin())]
