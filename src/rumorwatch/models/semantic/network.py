"""The network, in the paper's equations. Tensors have a thread in each row of their first dimension."""

import math

import torch
from torch import Tensor, nn

from rumorwatch.models.semantic.settings import Settings, Variant


class Scaler(nn.Module):
    """Standardises each dimension, so that one optimiser suits every encoder, and the latent labels do not collapse.

    A vector of zeros stands for no text. It stays zero, which after scaling is the average post.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, vectors: Tensor) -> None:
        if len(vectors := vectors[(vectors != 0).any(-1)].float()) > 1:
            deviation = vectors.std(0)
            # Transformers have dimensions that never vary, and their rounding must not be blown up.
            self.centre, self.scale = vectors.mean(0), 1 / (deviation + 0.05 * deviation.mean() + 1e-3)

    def forward(self, vectors: Tensor) -> Tensor:
        has_text = vectors.norm(dim=-1, keepdim=True) > 0
        scaled: Tensor = torch.addcmul(-self.centre * self.scale, vectors, self.scale).mul_(has_text)
        return scaled


class SemanticGraph(nn.Module):
    temperature: Tensor

    def __init__(self, widths: tuple[int, int], classes: int, settings: Settings, variant: Variant) -> None:
        super().__init__()
        self.widths, self.settings, self.variant = widths, settings, variant
        width, summary_width = widths
        self.posts, self.summary = Scaler(width), Scaler(summary_width)
        if variant.lstm:
            self.lstm = nn.LSTM(width, width, batch_first=True)
        if variant.attention:
            self.key, self.query = nn.Linear(width, settings.key_size), nn.Linear(width, settings.key_size)
        self.hidden = nn.Linear(width + summary_width, settings.hidden_size)
        self.output = nn.Linear(settings.hidden_size, classes)
        self.register_buffer("temperature", torch.ones(()))

    def represent(self, posts: Tensor) -> Tensor:
        """The paper's h, from the max-pooled posts of equation 1."""
        h: Tensor = self.posts(posts)
        return self.lstm(h)[0] if self.variant.lstm else h

    def attend(self, rows: Tensor, h: Tensor, is_post: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Equations 2 to 4, for some rows of h: what each becomes, and its attention to every post."""
        similarity = self.key(rows) @ self.query(h).transpose(1, 2) / math.sqrt(self.settings.key_size)
        if is_post is not None:
            similarity = similarity + _excluding(is_post)[:, None, :]
        attention = similarity.softmax(-1)
        return attention @ h, attention

    def classify(self, thread: Tensor, summary: Tensor, kept: Tensor | None = None) -> Tensor:
        """The logits of equation 6. `kept` is the mask of dropout."""
        inputs = torch.cat([thread, self.summary(summary)], 1) if self.widths[1] else thread
        hidden = self.hidden(inputs if kept is None else inputs * kept)
        logits: Tensor = self.output((hidden - self.settings.threshold).relu())
        return logits / self.temperature

    def forward(
        self, posts: Tensor, is_post: Tensor, summary: Tensor, kept: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Of padded threads: the logits, each thread's vector, and h."""
        h = self.represent(posts)
        thread = maximum(self.attend(h, h, is_post)[0] if self.variant.attention else h, is_post)
        return self.classify(thread, summary, kept), thread, h


class Block(nn.Module):
    """What is served: one thread's attention for some of its rows, added to the maximum of the blocks before."""

    def __init__(self, network: SemanticGraph) -> None:
        super().__init__()
        self.network = network

    def forward(self, posts: Tensor, summary: Tensor, rows: Tensor, so_far: Tensor) -> tuple[Tensor, ...]:
        h = self.network.represent(posts[None])
        mixed = h.index_select(1, rows)
        if self.network.variant.attention:
            mixed, attention = self.network.attend(mixed, h)
        else:
            attention = (rows[None, :, None] == torch.arange(posts.shape[0])).float()
        thread = torch.maximum(so_far, mixed.amax(1))
        return self.network.classify(thread, summary).softmax(-1), thread, mixed, attention


def maximum(vectors: Tensor, is_counted: Tensor) -> Tensor:
    """Equations 5 and 11."""
    return (vectors + _excluding(is_counted)[..., None]).max(1).values


def _excluding(is_counted: Tensor) -> Tensor:
    """To be added, which is much quicker than filling through a mask."""
    return torch.where(is_counted, 0, -math.inf)
