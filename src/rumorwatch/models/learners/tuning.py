"""Bayesian tuning, in a cross-validation over whole groups of the training cascades."""

import numpy as np

from rumorwatch.models.learners.training_matrix import Hyperparameters, Learner, TrainingMatrix
from rumorwatch.models.metrics import confusion, f1_scores, log_loss

INNER_FOLDS = 5


def tune(learner: Learner, data: TrainingMatrix, trials: int) -> Hyperparameters:
    """Finds hyperparameters with Optuna's Parzen estimator, for the F1 of the focus or else for the log loss.

    With no trials, or no usable inner fold, the learner chooses them itself.
    """
    if not trials or not (folds := data.inner_folds(INNER_FOLDS)):
        return learner.choose(data)
    import optuna

    parts = [(data.take(train), data.matrix[test]) for train, test in folds]
    truth = data.targets[np.concatenate([test for _, test in folds])]

    def loss(trial: optuna.Trial) -> float:
        settings = learner.suggest(trial)
        if data.focus is not None:
            settings["emphasis"] = trial.suggest_float("emphasis", 0.5, 5, log=True)
        found = np.vstack([learner.fit(train, settings).predictor()(test) for train, test in parts])
        if data.focus is None:
            return float(log_loss(truth, found).mean())
        return -float(f1_scores(confusion(truth, found.argmax(axis=1), data.classes))[data.focus])

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=data.seed, n_startup_trials=min(10, max(3, trials // 3)))
    study = optuna.create_study(sampler=sampler)
    study.optimize(loss, trials)
    return study.best_params
