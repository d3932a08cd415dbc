"""The Semantic Graph's network. Equation numbers are the paper's. A tensor's first axis runs over the threads."""

import math

import torch
from torch import Tensor, nn

from rumorwatch.models.semantic.settings import NetworkSettings, Variant


class Scaler(nn.Module):
    """Standardises each dimension, so that one optimiser suits every encoder, and the latent labels do not collapse.

    A vector of zeros means that a post has no text. It stays zero, which after scaling is the average post.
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
            # Transformers have dimensions that never vary. The added terms keep their rounding errors from being
            # amplified.
            self.centre, self.scale = vectors.mean(0), 1 / (deviation + 0.05 * deviation.mean() + 1e-3)

    def forward(self, vectors: Tensor) -> Tensor:
        has_text = vectors.norm(dim=-1, keepdim=True) > 0
        scaled: Tensor = torch.addcmul(-self.centre * self.scale, vectors, self.scale).mul_(has_text)
        return scaled


class SemanticGraph(nn.Module):
    temperature: Tensor

    def __init__(self, widths: tuple[int, int], classes: int, settings: NetworkSettings, variant: Variant) -> None:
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
        """Returns the paper's h, given the max-pooled posts of equation 1."""
        h: Tensor = self.posts(posts)
        return self.lstm(h)[0] if self.variant.lstm else h

    def attend(self, rows: Tensor, h: Tensor, is_post: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Applies equations 2 to 4 to some rows of h. Returns their new vectors, and their attention to every post."""
        similarity = self.key(rows) @ self.query(h).transpose(1, 2) / math.sqrt(self.settings.key_size)
        if is_post is not None:
            similarity = similarity + _excluding(is_post)[:, None, :]
        attention = similarity.softmax(-1)
        return attention @ h, attention

    def classify(self, thread: Tensor, summary: Tensor, dropout_mask: Tensor | None = None) -> Tensor:
        """Returns the logits of equation 6."""
        inputs = torch.cat([thread, self.summary(summary)], 1) if self.widths[1] else thread
        hidden = self.hidden(inputs if dropout_mask is None else inputs * dropout_mask)
        logits: Tensor = self.output((hidden - self.settings.threshold).relu())
        return logits / self.temperature

    def forward(
        self, posts: Tensor, is_post: Tensor, summary: Tensor, dropout_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the logits, each thread's vector and h, for a batch of padded threads."""
        h = self.represent(posts)
        thread = maximum(self.attend(h, h, is_post)[0] if self.variant.attention else h, is_post)
        return self.classify(thread, summary, dropout_mask), thread, h


class ServedBlock(nn.Module):
    """The module that is exported for serving. It handles one block of a single thread's rows at a time.

    It computes the attention of those rows, and max-pools them with `so_far`, the result of the blocks before.
    """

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
    """Max-pools the counted posts of each thread, as in equations 5 and 11."""
    return (vectors + _excluding(is_counted)[..., None]).max(1).values


def _excluding(is_counted: Tensor) -> Tensor:
    """Returns 0 for counted posts and minus infinity for the others. Adding it is much quicker than a masked fill."""
    return torch.where(is_counted, 0, -math.inf)
