"""The Semantic Graph's variants, and its two presets."""

from typing import Literal, NamedTuple

import msgspec


class Variant(NamedTuple):
    """Which parts of the network are present, for the paper's ablation."""

    attention: bool = True
    preservation: Literal["latent", "diff", "discriminator"] | None = "latent"
    lstm: bool = False


VARIANTS = {
    "full": Variant(),
    "no-attention": Variant(attention=False),
    "no-preservation": Variant(preservation=None),
    "neither": Variant(attention=False, preservation=None),
    "diff": Variant(preservation="diff"),
    "discriminator": Variant(preservation="discriminator"),
    "lstm": Variant(lstm=True),
}
LATENT_LABELS = 3
COLLAPSED = "the latent labels collapsed: nearly all roots have the same one, so they preserve no information"


class NetworkSettings(msgspec.Struct, frozen=True, kw_only=True):
    key_size: int
    hidden_size: int
    preservation_size: int = 100
    preservation_weight: float = 1.0
    optimiser: Literal["adagrad", "adamw"]
    learning_rate: float
    batch_size: int = 64
    weight_decay: float = 0.0
    threshold: float = 0.0
    """The activation threshold of the head's hidden units.

    Few units exceed it at a time, so each comes to stand for a few similar threads.
    """
    dropout: float = 0.0
    """The dropout rate of the head's inputs."""
    label_smoothing: float = 0.0
    averaging: float = 0.0
    """The decay of a moving average of the weights. If it is not 0, the model keeps that average."""


PRESETS = {
    "paper": NetworkSettings(key_size=300, hidden_size=200, optimiser="adagrad", learning_rate=0.3),
    "tuned": NetworkSettings(
        key_size=32,
        hidden_size=512,
        optimiser="adamw",
        learning_rate=0.002,
        weight_decay=0.1,
        threshold=1.0,
        dropout=0.3,
        label_smoothing=0.1,
        averaging=0.9,
    ),
}


class FitReport(msgspec.Struct):
    """How one fit went: its number of steps, and the temperature that calibrates it."""

    steps: int
    temperature: float
    latent_shares: list[float] | None = None
    """The share of the training roots that has each latent label."""

    @property
    def has_collapsed(self) -> bool:
        return max(self.latent_shares or [0]) >= 0.95
