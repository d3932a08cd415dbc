"""The Semantic Graph's ablation: each variant on the same folds, over several seeds."""

from statistics import fmean, stdev

import numpy as np

from rumorwatch.evaluation.figures import PooledPredictions, interval, point, resampled
from rumorwatch.evaluation.results import AblationRow
from rumorwatch.evaluation.validation import Fit, Validation


def ablate(validation: Validation, window: str, variants: dict[str, list[Fit]]) -> list[AblationRow]:
    """Compares each variant with the full model in one window. The full model must be the first of `variants`."""
    examples = validation.examples
    rows, full = [], np.empty(0)
    for variant, fits in variants.items():
        tested = validation.tested(fits, window)
        found = resampled(tested, examples.targets, examples.groups, examples.classes, validation.seed)
        full = found["accuracy"] if variant == "full" else full
        gain = found["accuracy"] - full
        largest = [max(fit.report.latent_shares) for fit in fits if getattr(fit.report, "latent_shares", None)]
        rows.append(
            AblationRow(
                window=window,
                variant=variant,
                accuracy=float(found["accuracy"][0]),
                deviation=stdev(_accuracy(one, validation) for one in tested) if len(tested) > 1 else None,
                difference=float(gain[0]),
                interval=None if variant == "full" else interval(gain),
                macro_f1=point(found["macro_f1"]),
                f1={label: point(found[f"f1 {label}"]) for label in examples.classes},
                largest_latent_share=fmean(largest) if largest else None,
            )
        )
    return rows


def _accuracy(tested: PooledPredictions, validation: Validation) -> float:
    return float((tested.probabilities.argmax(axis=1) == validation.examples.targets[tested.rows]).mean())
