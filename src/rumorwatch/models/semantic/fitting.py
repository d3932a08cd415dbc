"""How long a network trains: stories that it has not seen say when to stop, and then it learns from them too."""

import math
from typing import NamedTuple

import numpy as np
import torch

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Thread
from rumorwatch.models.folds import Fold, learnable_folds
from rumorwatch.models.semantic.network import SemanticGraph
from rumorwatch.models.semantic.settings import Training
from rumorwatch.models.semantic.trainer import Cut, Trainer, logits_of

VALIDATION_FOLDS = 5
# Unseen stories gain little from text, and would stop it before it has learned the stories that it has seen.
MIN_STEPS = 200
MAX_PASSES = 30
PATIENCE = 3
MIN_GAIN = 1e-3
TEMPERATURES = torch.logspace(0, 3, 13, base=2)


class FittedGraph(NamedTuple):
    network: SemanticGraph
    training: Training

    def predict(self, threads: list[Thread]) -> Array:
        return logits_of(self.network, threads).double().softmax(1).numpy()


def fit(blank: SemanticGraph, fired: Cut, targets: Array, groups: Array, seed: int) -> FittedGraph:
    """Every class of the network is among the targets."""
    steps, temperature = MIN_STEPS, 1.0
    if fold := validation_split(targets, groups, seed):
        steps, temperature = _stop_early(blank, fired, targets, fold, seed)
    trainer = Trainer(blank, fired, targets, seed)
    trainer.advance(steps)
    trainer.network.temperature.fill_(temperature)
    return FittedGraph(trainer.network, Training(steps, temperature, trainer.latent_shares()))


def validation_split(targets: Array, groups: Array, seed: int) -> Fold | None:
    """About a fifth, in whole groups, that leaves every class to learn from. There may be none."""
    usable = learnable_folds(targets, groups, len(set(targets)), VALIDATION_FOLDS, seed)
    return min(usable, key=lambda fold: abs(len(fold.test) - len(targets) / VALIDATION_FOLDS), default=None)


def _stop_early(blank: SemanticGraph, fired: Cut, targets: Array, fold: Fold, seed: int) -> tuple[int, float]:
    """The log loss is taken at its best temperature, so that mere overconfidence stops nothing."""
    trainer = Trainer(blank, [fired[at] for at in fold.train], targets[fold.train], seed)
    threads = [fired[at][number % len(fired[at])] for number, at in enumerate(fold.test)]
    truth = torch.from_numpy(targets[fold.test])
    a_pass = math.ceil(len(fold.train) / blank.settings.batch_size)
    interval = int(np.clip(a_pass, 25, 500))

    least, best, temperature, done = math.inf, MIN_STEPS, 1.0, 0
    for steps in range(MIN_STEPS, max(5 * MIN_STEPS, MAX_PASSES * a_pass) + 1, interval):
        trainer.advance(steps - done)
        logits, done = logits_of(trainer.network, threads), steps
        losses = [torch.nn.functional.cross_entropy(logits / each, truth).item() for each in TEMPERATURES]
        if min(losses) < least - MIN_GAIN:
            least, best, temperature = min(losses), steps, TEMPERATURES[int(np.argmin(losses))].item()
        elif steps - best >= PATIENCE * interval:
            break
    return best, temperature
