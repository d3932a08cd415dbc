"""Trains one network. All randomness comes from the trainer's own seed, so that folds can run side by side."""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import Thread, stacked
from rumorwatch.models.semantic.batches import by_similar_length, padded
from rumorwatch.models.semantic.network import SemanticGraph
from rumorwatch.models.semantic.preservation import LOSSES, LatentLabels
from rumorwatch.models.semantic.settings import LATENT_LABELS

POSTS_TO_SCALE_BY = 20_000

ThreadsByCascade = Sequence[Sequence[Thread]]
"""For each cascade, its thread in each window."""


class Trainer:
    def __init__(self, blank: SemanticGraph, by_cascade: ThreadsByCascade, targets: Array, seed: int) -> None:
        # A step is too small to gain from threads, and their number would change the last digits of a model.
        torch.set_num_threads(1)
        self._by_cascade, self._targets, self._settings = by_cascade, torch.from_numpy(targets), blank.settings
        self._rng = np.random.default_rng(seed)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._graph, settings, kind = copy.deepcopy(blank), blank.settings, blank.variant.preservation
        self._preservation = LOSSES[kind](blank.widths[0], settings.preservation_size) if kind else None
        trained = nn.ModuleList([self._graph, *([self._preservation] if self._preservation else [])])
        _initialise(trained, torch.Generator().manual_seed(seed))
        self._fit_scalers()
        trained.to(self._device)
        self.network = copy.deepcopy(self._graph).requires_grad_(False) if settings.averaging else self._graph
        """The network to predict with. It has the moving average of the weights, if the settings ask for one."""
        self._optimiser: torch.optim.Optimizer
        if settings.optimiser == "adagrad":
            self._optimiser = torch.optim.Adagrad(trained.parameters(), settings.learning_rate)
        else:
            self._optimiser = torch.optim.AdamW(
                trained.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
            )
        self._batches = self._draw_batches()

    def advance(self, steps: int) -> None:
        """Trains for this many more batches."""
        for threads, targets in islice(self._batches, steps):
            self._optimiser.zero_grad()
            for part in by_similar_length(threads):
                loss = self._loss([threads[at] for at in part], targets[part].to(self._device))
                (loss.sum() / len(threads)).backward()  # type: ignore[no-untyped-call]
            self._optimiser.step()
            if self.network is not self._graph:
                for average, weights in zip(self.network.parameters(), self._graph.parameters(), strict=True):
                    average.lerp_(weights.detach(), 1 - self._settings.averaging)

    def _loss(self, threads: list[Thread], targets: Tensor) -> Tensor:
        """Returns the loss of equation 9 for each thread."""
        settings, batch, dropout_mask = self._settings, padded(threads, self._graph.widths, self._device), None
        if settings.dropout:
            draws = self._rng.random((len(threads), sum(self._graph.widths)), np.float32)
            dropout_mask = torch.from_numpy(draws >= settings.dropout).to(self._device) / (1 - settings.dropout)
        logits, thread, h = self._graph(*batch, dropout_mask)
        loss = nn.functional.cross_entropy(logits, targets, reduction="none", label_smoothing=settings.label_smoothing)
        if self._preservation:
            loss = loss + settings.preservation_weight * self._preservation(thread, h, batch.is_post)
        return loss

    def _draw_batches(self) -> Iterator[tuple[list[Thread], Tensor]]:
        """Yields batches without end. Each pass has every cascade once, as it stood in a random window."""
        count, size = len(self._by_cascade), self._settings.batch_size
        while True:
            threads = [
                by_window[w]
                for by_window, w in zip(
                    self._by_cascade, self._rng.integers(len(self._by_cascade[0]), size=count), strict=True
                )
            ]
            # Threads of roughly one length share a batch, which saves most of the padding.
            order = np.argsort(np.fromiter(map(len, threads), int) * self._rng.lognormal(0, 0.3, count))
            batches = np.array_split(order, math.ceil(count / size))
            for number in self._rng.permutation(len(batches)):
                yield [threads[at] for at in batches[number]], self._targets[batches[number]]

    def _fit_scalers(self) -> None:
        vectors = [post.vector for by_window in self._by_cascade for post in by_window[-1]]
        summaries = [by_window[-1][0].summary for by_window in self._by_cascade]
        scalers = (self._graph.posts, self._graph.summary)
        for scaler, width, some in zip(scalers, self._graph.widths, (vectors, summaries), strict=True):
            scaler.fit(torch.from_numpy(stacked(some[:: 1 + len(some) // POSTS_TO_SCALE_BY], width)))

    def latent_shares(self) -> list[float] | None:
        """Returns the share of the training roots that has each latent label, if the variant has such labels."""
        if not isinstance(self._preservation, LatentLabels):
            return None
        roots = padded([by_window[-1][:1] for by_window in self._by_cascade], self._graph.widths, self._device)
        with torch.no_grad():
            labels = self._preservation.labels(self._graph.represent(roots.posts))
        return [count / len(labels) for count in labels.bincount(minlength=LATENT_LABELS).tolist()]


def logits_of(network: SemanticGraph, threads: Sequence[Thread]) -> Tensor:
    logits = torch.empty(len(threads), network.output.out_features)
    with torch.no_grad():
        for part in by_similar_length(threads):
            batch = padded([threads[at] for at in part], network.widths, network.temperature.device)
            logits[part] = network(*batch)[0].cpu()
    return logits


def _initialise(modules: nn.Module, generator: torch.Generator) -> None:
    """Initialises the weights as torch does, but from our generator instead of the process's global one."""
    for layer in modules.modules():
        if isinstance(layer, nn.Linear | nn.LSTM):
            bound = (layer.in_features if isinstance(layer, nn.Linear) else layer.hidden_size) ** -0.5
            for weights in layer.parameters():
                nn.init.uniform_(weights, -bound, bound, generator)
