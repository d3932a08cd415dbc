"""Gradient-boosted trees. LightGBM is imported on first use, since many commands need no model."""

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.learners.training_matrix import Hyperparameters, Predict, TrainingMatrix, leaf_size

if TYPE_CHECKING:
    from optuna import Trial

MAX_ROUNDS = 100
ROUNDS_WITHOUT_FOLDS = 20


class Booster(msgspec.Struct, tag="boosted"):
    text: str
    """The trees in LightGBM's own text format."""

    def predictor(self) -> Predict:
        import lightgbm

        booster = lightgbm.Booster(model_str=self.text)

        def predict(matrix: csr_matrix) -> Array:
            # More threads would spin between the short calls of a stream, and gain nothing.
            found = np.asarray(booster.predict(matrix, num_threads=1))
            return found if found.ndim == 2 else np.column_stack([1 - found, found])

        return predict


def choose(data: TrainingMatrix) -> Hyperparameters:
    """Chooses the number of rounds by early stopping on three inner folds."""
    import lightgbm

    if not (folds := data.inner_folds(3)):
        return {"rounds": ROUNDS_WITHOUT_FOLDS}
    stop = lightgbm.early_stopping(10, verbose=False, min_delta=1e-3)
    results: Any = lightgbm.cv(*_prepare(data, {}), MAX_ROUNDS, folds=folds, callbacks=[stop])
    (losses,) = (values for name, values in results.items() if name.endswith("-mean"))
    return {"rounds": int(np.argmin(losses)) + 1}


def suggest(trial: Trial) -> Hyperparameters:
    return {
        "rounds": trial.suggest_int("rounds", 10, 200, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 2, 32, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 40, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.2, 1),
        "lambda_l2": trial.suggest_float("lambda_l2", 0.1, 100, log=True),
    }


def fit(data: TrainingMatrix, settings: Hyperparameters, start: Array | None = None) -> Booster:
    """Fits trees that add to the logits in `start`. The result holds only the trees, and not those logits."""
    import lightgbm

    return Booster(lightgbm.train(*_prepare(data, settings, start), settings["rounds"]).model_to_string())


def _prepare(data: TrainingMatrix, settings: Hyperparameters, start: Array | None = None) -> tuple[dict[str, Any], Any]:
    import lightgbm

    parameters = {
        "objective": "binary" if data.classes == 2 else "multiclass",
        "num_class": 1 if data.classes == 2 else data.classes,
        "learning_rate": 0.1,
        "num_leaves": 8,
        "min_data_in_leaf": leaf_size(len(data.targets)),
        "min_data_in_bin": 1,
        "feature_fraction": 0.5,
        "lambda_l2": 5.0,
        "seed": data.seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    parameters |= {name: value for name, value in settings.items() if name in (*parameters, "max_bin")}
    weights = data.weights(settings)
    return parameters, lightgbm.Dataset(
        data.matrix, data.targets, weight=weights, init_score=start, params=parameters, free_raw_data=False
    )
