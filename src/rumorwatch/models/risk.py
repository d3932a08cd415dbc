"""A cascade's risk, and probabilities at another base rate."""

from collections.abc import Sequence

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import RISKY
from rumorwatch.features.compiled import Array


def is_risky(classes: Sequence[str]) -> Array:
    """Returns a mask of the classes whose probabilities add up to the risk."""
    return np.isin(classes, RISKY)


def risks(probabilities: Array, classes: Sequence[str]) -> Array:
    return np.asarray(probabilities[..., is_risky(classes)].sum(axis=-1))


def reweighting(prior: Array, classes: Sequence[str], base_rate: float) -> Array:
    """Returns a factor for each class, such that rumors make up `base_rate` of the reweighted `prior`.

    Rumors are all classes but `non-rumor`. In a model without that class, they are all classes but `true`.
    """
    if not 0 < base_rate < 1:
        raise RumorwatchError(f"a base rate is a share between 0 and 1, not {base_rate}")
    is_rumor = np.array(classes) != ("non-rumor" if "non-rumor" in classes else "true")
    if is_rumor.all():
        raise RumorwatchError("a base rate needs a model with the class non-rumor or true")
    share = prior[is_rumor].sum() / prior.sum()
    return np.asarray(np.where(is_rumor, base_rate / share, (1 - base_rate) / (1 - share)))


def reweighted(probabilities: Array, factors: Array) -> Array:
    """Multiplies each class's probability by its factor, and normalises the rows again."""
    odds = probabilities * factors
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
