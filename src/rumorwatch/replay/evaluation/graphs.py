"""The Semantic Graph as a contender: one network for each training part, which all windows share."""

from dataclasses import replace

from rumorwatch.features.compiled import Array
from rumorwatch.models.folds import Fold
from rumorwatch.models.recipe import Recipe
from rumorwatch.models.semantic.settings import Training
from rumorwatch.replay.evaluation.validation import Contender
from rumorwatch.replay.examples import Examples
from rumorwatch.replay.training import fit_graph


class Graphs:
    def __init__(self, examples: Examples, recipe: Recipe) -> None:
        self._examples, self._recipe = examples, recipe
        self._found: dict[tuple[int, bytes], tuple[Training, list[Array]]] = {}

    @property
    def trainings(self) -> list[Training]:
        return [self._found[key][0] for key in sorted(self._found)]

    def contender(self, window: int) -> Contender:
        def contend(fold: Fold, targets: Array, classes: list[str], seed: int) -> Array:
            if (key := (seed, fold.test.tobytes())) not in self._found:
                fitted = fit_graph(self._examples, fold.train, targets, replace(self._recipe, seed=seed))
                tested = [[threads[row] for row in fold.test.tolist()] for threads in self._examples.threads]
                self._found[key] = fitted.training, list(map(fitted.predict, tested))
            return self._found[key][1][window]

        return contend
