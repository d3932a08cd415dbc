"""The Semantic Graph's ablation: each variant on the same folds, over several seeds."""

from dataclasses import replace
from statistics import fmean, stdev

import numpy as np

from rumorwatch.evaluation.figures import Tested, interval, point, resampled
from rumorwatch.evaluation.results import Ablated
from rumorwatch.evaluation.shared_fits import SharedFits
from rumorwatch.evaluation.validation import Validation
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.semantic.settings import VARIANTS


def ablate(validation: Validation, window: int, config: TrainConfig, graphs: dict[str, SharedFits]) -> list[Ablated]:
    """`graphs` has, by variant, those that were fitted for another window of the same cascades."""
    examples, name = validation.examples, validation.examples.windows[window].name
    rows, full = [], np.empty(0)
    for variant in VARIANTS:
        own = graphs.setdefault(variant, SharedFits(validation, replace(config, variant=variant)))
        tested = validation.run(f"window {name}, {variant}", own.contender(window))
        found = resampled(tested, examples.targets, examples.groups, examples.classes, config.seed)
        full = found["accuracy"] if variant == "full" else full
        gain = found["accuracy"] - full
        largest = [max(one.latent_shares) for one in own.trainings if one.latent_shares]
        rows.append(
            Ablated(
                window=name,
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


def _accuracy(tested: Tested, validation: Validation) -> float:
    return float((tested.probabilities.argmax(axis=1) == validation.examples.targets[tested.rows]).mean())
