"""Decides how long a network trains. Held-out stories choose the number of steps, and the final fit includes them."""

import math
from typing import NamedTuple

import numpy as np
import torch

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Thread
from rumorwatch.models.folds import Fold, learnable_folds
from rumorwatch.models.semantic.network import SemanticGraph
from rumorwatch.models.semantic.settings import FitReport
from rumorwatch.models.semantic.trainer import ThreadsByCascade, Trainer, logits_of

VALIDATION_FOLDS = 5
# Text helps little on unseen stories. Without this minimum, early stopping would end the training before the network
# has learned the stories that it has seen.
MIN_STEPS = 200
MAX_PASSES = 30
PATIENCE = 3
MIN_GAIN = 1e-3
TEMPERATURES = torch.logspace(0, 3, 13, base=2)


class FittedGraph(NamedTuple):
    network: SemanticGraph
    report: FitReport

    def predict(self, threads: list[Thread]) -> Array:
        return logits_of(self.network, threads).double().softmax(1).numpy()


def fit(blank: SemanticGraph, by_cascade: ThreadsByCascade, targets: Array, groups: Array, seed: int) -> FittedGraph:
    """Trains a copy of the network `blank`. Every class of the network must be among the targets."""
    steps, temperature = MIN_STEPS, 1.0
    if fold := validation_split(targets, groups, seed):
        steps, temperature = _stop_early(blank, by_cascade, targets, fold, seed)
    trainer = Trainer(blank, by_cascade, targets, seed)
    trainer.advance(steps)
    trainer.network.temperature.fill_(temperature)
    return FittedGraph(trainer.network, FitReport(steps, temperature, trainer.latent_shares()))


def validation_split(targets: Array, groups: Array, seed: int) -> Fold | None:
    """Holds out about a fifth of the cascades, in whole groups, and leaves every class to learn from.

    Returns None if there is no such split.
    """
    usable = learnable_folds(targets, groups, len(set(targets)), VALIDATION_FOLDS, seed)
    return min(usable, key=lambda fold: abs(len(fold.test) - len(targets) / VALIDATION_FOLDS), default=None)


def _stop_early(
    blank: SemanticGraph, by_cascade: ThreadsByCascade, targets: Array, fold: Fold, seed: int
) -> tuple[int, float]:
    """Returns the number of steps and the temperature that give the least log loss on the fold's test part.

    The loss is measured at its best temperature, so that overconfidence alone does not stop the training.
    """
    trainer = Trainer(blank, [by_cascade[at] for at in fold.train], targets[fold.train], seed)
    threads = [by_cascade[at][number % len(by_cascade[at])] for number, at in enumerate(fold.test)]
    truth = torch.from_numpy(targets[fold.test])
    steps_per_pass = math.ceil(len(fold.train) / blank.settings.batch_size)
    interval = int(np.clip(steps_per_pass, 25, 500))

    least, best, temperature, done = math.inf, MIN_STEPS, 1.0, 0
    for steps in range(MIN_STEPS, max(5 * MIN_STEPS, MAX_PASSES * steps_per_pass) + 1, interval):
        trainer.advance(steps - done)
        logits, done = logits_of(trainer.network, threads), steps
        losses = [torch.nn.functional.cross_entropy(logits / each, truth).item() for each in TEMPERATURES]
        if min(losses) < least - MIN_GAIN:
            least, best, temperature = min(losses), steps, TEMPERATURES[int(np.argmin(losses))].item()
        elif steps - best >= PATIENCE * interval:
            break
    return best, temperature
