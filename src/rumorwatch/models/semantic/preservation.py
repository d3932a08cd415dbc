"""The three losses that keep the root's information in a thread's vector. Only training uses them."""

import torch
from torch import Tensor, nn

from rumorwatch.models.semantic.network import maximum
from rumorwatch.models.semantic.settings import LATENT_LABELS


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class LatentLabels(nn.Module):
    """The loss of equations 7 and 8. No gradient passes the argmax, so `of_root` keeps its initial weights."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.of_thread, self.of_root = (_two_layers(width, hidden, LATENT_LABELS) for _ in range(2))

    def labels(self, h: Tensor) -> Tensor:
        logits: Tensor = self.of_root(h[:, 0])
        return logits.argmax(1)

    def forward(self, thread: Tensor, h: Tensor, is_post: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.of_thread(thread), self.labels(h), reduction="none")


class Diff(nn.Module):
    """The loss of equation 10: the squared distance between projections of the thread and of its root."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.of_thread, self.of_root = (_two_layers(width, hidden, hidden) for _ in range(2))

    def forward(self, thread: Tensor, h: Tensor, is_post: Tensor) -> Tensor:
        difference: Tensor = self.of_thread(thread) - self.of_root(h[:, 0])
        return difference.square().sum(1)


class Discriminator(nn.Module):
    """The loss of equations 11 and 12. It is 0 for a thread with no replies, as there is nothing to contrast."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.similarity = _two_layers(2 * width, hidden, 1)

    def forward(self, thread: Tensor, h: Tensor, is_post: Tensor) -> Tensor:
        is_reply = is_post & (torch.arange(h.shape[1], device=h.device) > 0)
        replies = maximum(h, is_reply).nan_to_num(neginf=0)
        to_root, to_replies = (self.similarity(torch.cat([thread, other], 1)).sigmoid() for other in (h[:, 0], replies))
        loss: Tensor = (1 - to_root + to_replies)[:, 0] * is_reply.any(1)
        return loss


LOSSES = {"latent": LatentLabels, "diff": Diff, "discriminator": Discriminator}
