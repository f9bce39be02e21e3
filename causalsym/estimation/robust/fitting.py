"""Fits the nuisance models of the one-step estimator: the regressions and their weights' parts.

A part of a weight is a probability (a "chance"), a density ratio or the mean of another weight.
Where its features are discrete and every cell is well filled, it is estimated by cell means
("counting") in place of a learner. A probability model is fitted once in each fold, and shared.
"""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from math import prod

import numpy as np

from causalsym.errors import DataError, QueryError
from causalsym.estimation.regressions.nesting import Reading
from causalsym.estimation.regressions.rows import Rows, fingerprints
from causalsym.estimation.regressions.study import Study
from causalsym.estimation.robust.learners import Estimator, Learner, Learners, Predictor, Task
from causalsym.render.prose import listed
from causalsym.tables.levels import Floats, Mask
from causalsym.tables.needs import Fixed

_FEWEST_EXPECTED = 5
"""The expected count of each class that every cell needs, for counting in place of a model."""
_MOST_ALONE = 3
"""The most cells with a single weighted row for which `_cell_means` still adds held-out rows.

The other folds' fits have used such a row already, so it counts for too much: by up to half of what
it adds to the error.
"""
_CHUNK = 50_000
COUNTED = "counting"


class Fits:
    """Fits each nuisance model with the right learner, and records the learner for the report.

    `is_exact` says that the data are tables of probabilities, whose cells are never too small.
    """

    def __init__(self, study: Study, learners: Learners, is_exact: bool) -> None:
        self._study, self._learners, self._is_exact = study, learners, is_exact
        self._probability_models: dict[Hashable, Predictor] = {}
        self.regression_learners: dict[Reading, Learner] = {}
        """The learner that was chosen for each reading's regression."""
        self.weight_methods: dict[tuple[str, Sequence[str]], dict[str, None]] = {}
        """The names of the methods that estimated each part of a weight, by (part, features)."""
        self._largest_target: dict[Reading, float] = {}
        """The largest absolute value in each regression's target."""
        self.has_own_classifier = isinstance(learners.chances, Estimator)

    def clear_cache(self) -> None:
        """Drop the cached probability models, which hold for one fold only."""
        self._probability_models.clear()

    def fit_regression(self, reading: Reading, rows: Rows, target: Floats) -> Predictor:
        """Fit the regression of `target` on the features that `reading` does not set, in `rows`."""
        fit, learners = reading.regression, self._learners
        is_chance = self._study.is_chance(fit)
        if not fit.is_innermost:
            learner = learners.predictions
        elif is_chance:
            learner = learners.events
        elif learners.numbers is None:
            raise QueryError(
                f"a classifier needs an outcome that is 0 or 1, and {fit.outcome or 'this'} is "
                "not: pass a regressor as learner"
            )
        else:
            learner = learners.numbers
        self.regression_learners[reading], self._largest_target[reading] = (
            learner,
            np.abs(target).max(),
        )
        is_chance &= bool(target.min() >= 0 and target.max() <= 1)
        return _fit_predictor(learner, Task(self._study, [rows], reading.reads, target, is_chance))

    def refuse_divergence(self, residuals: Floats, reading: Reading) -> None:
        """Raise `DataError` if the held-out residuals are not finite, or dwarf the target."""
        if reading not in self._largest_target:
            return
        error = (
            np.median(np.abs(residuals)) if len(residuals) and self._largest_target[reading] else 0
        )
        if not (error <= 10 * self._largest_target[reading] and np.isfinite(residuals).all()):
            learner = self.regression_learners[reading]
            raise DataError(
                f"the learner {learner.name} diverged: its predictions are off by "
                f"{error:.2g}. Scale its inputs, as make_pipeline(StandardScaler(), learner) does"
            )

    def fit_probability(
        self,
        rows: Rows,
        seen: Mask,
        features: Sequence[str],
        pool: Mask,
        levels: Fixed,
        last: Mask,
        is_divisor: bool = False,
    ) -> Predictor:
        """Fit the probability that a row of `pool` is in the mask `last`, given `features`.

        The probability is a product: one factor for each of the `levels` in turn, and a final one
        for `last`, which also excludes rows with missing values. Models train on the `seen` rows.
        `is_divisor` says that a weight divides by the result.
        """
        study, factors = self._study, []
        steps = [(name, study.having(rows, ((name, level),))) for name, level in levels]
        for name, chosen in [*steps, ("being complete", last)]:
            labels = chosen[pool]
            if not labels.all():
                # An event and its opposite share a fit.
                flip = bool(labels[0])
                key = rows, features, *[np.packbits(m).tobytes() for m in (pool, labels ^ flip)]
                task = Task(
                    study, [rows.where(pool)], features, (labels ^ flip).astype(float), True
                )
                own = labels & is_divisor
                found = self._fit_part_of_weight(
                    f"the chance of {name}", task, seen[pool], own, key
                )
                factors.append((found, flip))
            if not (pool := pool & chosen).any():
                break
        return lambda at: (
            np.ones(len(at)) * prod(1 - f(at) if flip else f(at) for f, flip in factors)
        )

    def fit_membership(
        self, first: Rows, second: Rows, seen: Mask, features: Sequence[str]
    ) -> Predictor:
        """Fit the probability that a row comes from `first`, not `second`, for a density ratio.

        `seen` marks the training rows of both sets, end to end. The ratio will weight `second`.
        """
        labels = np.repeat([1.0, 0.0], [len(first), len(second)])
        task = Task(self._study, [first, second], features, labels, True)
        return self._fit_part_of_weight("a ratio of densities", task, seen, labels == 0)

    def fit_mean_weight(self, rows: Rows, features: Sequence[str], target: Floats) -> Predictor:
        """Fit the regression of `target`, the values of a weight in `rows`, on `features`."""
        task, seen = Task(self._study, [rows], features, target, False), np.ones(len(rows), bool)
        return self._fit_part_of_weight("a mean weight", task, seen, ~seen)

    def _fit_part_of_weight(
        self, subject: str, task: Task, seen: Mask, own: Mask, key: Hashable = None
    ) -> Predictor:
        """Estimate one part of a weight by cell means if possible, and otherwise by a learner.

        `subject` names the part in the report. `seen` marks the training rows, and `own` the rows
        whose weight divides by the result. Tasks with the same `key` share their model.
        """
        learner = self._learners.chances if task.is_chance else self._learners.weights
        counted = self._cell_means(task, seen, own)
        if task.features:
            methods = self.weight_methods.setdefault((subject, tuple(task.features)), {})
            methods[COUNTED if counted else learner.name] = None
        if not counted and (key is None or key not in self._probability_models):
            self._probability_models[key] = _fit_predictor(learner, task.where(seen))
        return counted or self._probability_models[key]

    def _cell_means(self, task: Task, seen: Mask, own: Mask) -> Predictor | None:
        """Return a predictor that gives the target's mean among the `seen` rows of each cell.

        None if a feature is continuous or a cell has too few rows. Each cell also counts one
        average row of `own`, the rows to be weighted, to stand for the held-out row. Otherwise the
        inverse of a probability is too large, and infinite for a cell's only treated row.
        """
        study, features = self._study, task.features
        if any(map(study.is_continuous, features)):
            return None

        def keys(rows: Rows) -> Floats:
            return np.asarray(fingerprints([study.column(rows, v) for v in features], len(rows)))

        cells, places = np.unique(np.concatenate(list(map(keys, task.parts))), return_inverse=True)
        rarer = min(task.target.mean(), 1 - task.target.mean()) if task.is_chance else 0.5
        counted = 1.0 * seen
        if not self._is_exact:
            if np.bincount(places, seen).min() * rarer < _FEWEST_EXPECTED:
                return None
            sizes = np.bincount(places, own)
            if np.count_nonzero(sizes == 1) <= _MOST_ALONE:
                counted += own / sizes.clip(1)[places]
        weights = task.weights * counted
        overall = np.average(task.target, weights=weights)
        means = np.bincount(places, weights * task.target) / np.bincount(places, weights)

        def predict(rows: Rows) -> Floats:
            found = cells.searchsorted(wanted := keys(rows)).clip(max=len(cells) - 1)
            return np.where(cells[found] == wanted, means[found], overall)

        return predict

    def sentences(self) -> list[str]:
        """Return a sentence for each part of the weights, naming the methods that estimated it."""
        return [
            f"The weights take {subject} given {listed(features)} from {listed(methods)}."
            for (subject, features), methods in self.weight_methods.items()
        ]


def _fit_predictor(learner: Learner, task: Task) -> Predictor:
    """Fit `learner` to `task`, and return a predictor that works on a chunk of rows at a time.

    With no features or a constant target, the predictor is the weighted mean.
    """
    if not task.features or not np.ptp(task.target):
        mean = np.average(task.target, weights=task.weights)
        return lambda rows: np.full(len(rows), mean)
    predict = learner.fit(task)

    @lru_cache(2)
    def in_chunks(rows: Rows) -> Floats:
        parts = (rows.where(slice(at, at + _CHUNK)) for at in range(0, len(rows), _CHUNK))
        return np.concatenate([[], *map(predict, parts)])

    return in_chunks
