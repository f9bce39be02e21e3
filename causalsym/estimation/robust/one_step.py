"""The cross-fitted one-step estimator of a tree of regressions.

Each regression Q of a target g is read where some variables D have the levels d. The estimate is
the outermost mean plus, for every regression below it, the mean of `weight * (g - Q)`. A weight is
0 unless D=d, and there it is the ratio of two densities: of the rows at which Q is read, weighted
as they count in the estimand, to that of the rows with D=d. The "reader" of Q is the regression
whose target holds Q's predictions. In one frame the weight is

    E[the reader's own weight, times the other factors of its target | C] / P(D=d | C)

for Q's other features C, so it takes classifiers and regressions, and no density. Every nuisance
model is fitted on the other folds. The same sum, unit by unit, gives the standard error; a row's
term in it is its "score".
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.estimation.regressions.crossing import cross
from causalsym.estimation.regressions.nested import NestedFormulas
from causalsym.estimation.regressions.nesting import Reading, Regression
from causalsym.estimation.regressions.rows import Rows, fingerprints
from causalsym.estimation.regressions.study import Study
from causalsym.estimation.robust.balance import Imbalance
from causalsym.estimation.robust.fitting import Fits
from causalsym.estimation.robust.learners import Estimator, Learners, Predictor
from causalsym.estimation.robust.overlap import Tally
from causalsym.estimation.robust.support import Support
from causalsym.progress import Progress
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.weights import PROBABILITIES
from causalsym.tables.levels import Codes, Floats, Mask, cell_text

MAX_UNITS = 10_000_000
_INDEX_TYPE: Any = np.int32
"""The type of a unit's index. It is small because each fit keeps a list of them."""

Path = tuple[Reading, ...]
"""A chain of readings, from an outermost mean inwards, each an input of the one before."""


@dataclass(frozen=True)
class Split:
    """A frame's rows, assigned to the folds of cross-fitting.

    There is one row for each unit, in random order, or several if some columns are crossed.
    """

    rows: Rows
    folds: Codes
    units: Codes
    """The independent unit of each row: itself, or its cluster."""
    blocks: Codes
    """The block of each row that no fold divides: `units`, or the row if clusters must be split."""


@dataclass(frozen=True)
class _Weight:
    """A weight, or a factor of one: a function `of` the rows, and the columns it depends on."""

    of: Predictor
    columns: frozenset[str]


class OneStep:
    """The cross-fitted one-step (doubly robust) estimator of the means in `nested`."""

    def __init__(
        self,
        nested: NestedFormulas,
        study: Study,
        learners: Learners,
        folds: int,
        seed: int,
        cluster: str | None,
    ) -> None:
        self.nested, self.study, self._seed, self.cluster = nested, study, seed, cluster
        is_exact = not any(map(study.is_continuous, study.features)) and all(
            cells.weight_type == PROBABILITIES for cells in study.samples
        )
        self.folds = 1 if is_exact else folds
        """The number of folds: 1 for tables of probabilities, which cannot be overfitted."""
        self.split = cache(self._split)
        """Returns the `Split` of a frame with some columns crossed, computed once."""
        self.fits = Fits(study, learners, is_exact)
        self._refuse_empty_strata()
        self.tallies: dict[Path, Tally] = {}
        self.imbalances = {mean: Imbalance() for mean in nested.means}
        self._scores = {mean: dict[Frame, Floats]() for mean in nested.means}
        """For each mean and frame, the sum of the weighted scores of each unit."""

    def run(self, progress: Progress) -> None:
        """Cross-fit the nuisance models. Set the estimates `means` and the weights' `tallies`."""
        nested = self.nested
        total = self.folds * len(nested.means)
        progress(0, total)
        for fold in range(self.folds):
            self.fits.clear_cache()
            cross_fit = _CrossFittingFold(self, fold)
            for done, mean in enumerate(nested.means, fold * len(nested.means) + 1):
                for path, rows, score in cross_fit.scores(mean, self.tallies):
                    self._add_scores(
                        self._scores[mean], path[-1].regression, fold, rows.weights * score
                    )
                progress(done, total)
        self.fits.clear_cache()
        self.means = np.array([sum(map(np.sum, self._scores[m].values())) for m in nested.means])

    def _add_scores(
        self, totals: dict[Frame, Floats], fit: Regression, fold: int, scores: Floats
    ) -> None:
        """Add the `scores` of one fold's held-out rows to `totals`, by frame and unit."""
        split = self.split(fit.frame, fit.crossed)
        units = split.units[split.folds == fold]
        found = np.bincount(units, scores, split.units.max() + 1).astype(float)
        totals[fit.frame] = found + totals.get(fit.frame, 0.0)

    def covariance(self, slopes: Floats) -> Floats:
        """Return the covariance matrix of linear combinations of the means.

        Each column of `slopes` is a combination. Frames are independent, but for shared clusters.
        """
        covariance = np.zeros((slopes.shape[1],) * 2)
        shared = np.zeros((len(self.study.levels.get(self.cluster or "", ())), slopes.shape[1]))
        for frame in self.study.frames:
            split = self.split(frame, ())
            errors = np.zeros((split.units.max() + 1, slopes.shape[1]))
            for (mean, scores), slope in zip(self._scores.items(), slopes, strict=True):
                if frame in scores:
                    weights = split.rows.weights
                    if mean.regression.frame is frame:
                        weights = weights * self.study.at_levels_of(split.rows, mean)
                    shares = np.bincount(split.units, weights) / weights.sum()
                    errors += np.outer(scores[frame] - shares * scores[frame].sum(), slope)
            errors *= np.sqrt(len(errors) / max(len(errors) - 1, 1))
            if (clusters := self.study.cells_in[frame].codes.get(self.cluster or "")) is None:
                covariance += errors.T @ errors
            else:
                shared[np.unique(clusters)] += errors
        return np.asarray(covariance + shared.T @ shared)

    def _split(self, frame: Frame, crossed: tuple[str, ...]) -> Split:
        """Expand a frame's cells into a row for each unit, and deal the rows into balanced folds.

        Clusters stay whole, unless a categorical feature is nested in them.
        """
        study, rng = self.study, np.random.default_rng(self._seed)
        if crossed:
            plain = self.split(frame, ())
            rows = cross(study, plain.rows, crossed, self._seed)
            copies = len(rows) // len(plain.rows)
            parts = plain.folds, plain.units, plain.blocks
            return Split(rows, *[part.repeat(copies) if copies > 1 else part for part in parts])
        cells, counts = study.cells_in[frame], study.units(frame)
        if counts.sum() > MAX_UNITS:
            raise LimitError(
                f"a learner is fitted to one row for each unit, and is limited to {MAX_UNITS:,} "
                'rows; use a sample of the data, or learner="linear"'
            )
        study.refuse_large(int(counts.sum()), [v for v in study.features if frame.has(v)])
        places: Codes = np.arange(len(counts), dtype=_INDEX_TYPE)
        origin = rng.permutation(places.repeat(counts.astype(np.intp)))
        rows = Rows(frame, origin, (cells.weights / counts / cells.weights.sum())[origin])
        units = each_row = np.arange(len(origin), dtype=_INDEX_TYPE)
        discrete = [v for v in study.features if v in cells.codes and not study.is_continuous(v)]
        if (clusters := cells.codes.get(self.cluster or "")) is not None:
            units = np.unique(clusters[origin], return_inverse=True)[1]
            # Other clusters tell nothing of a level that only one has, such as its own name.
            names = filter(study.is_categorical, discrete)
            if not any(_is_nested(cells.codes[name][origin], units) for name in names):
                treated = sum(cells.codes[v] for v in sorted(study.treated) if v in cells.codes)
                doses = np.bincount(units, (treated + 0 * counts)[origin]) / np.bincount(units)
                order = np.lexsort([rng.random(len(doses)), doses])
                return Split(rows, order.argsort()[units] % self.folds, units, units)
        # Each fold gets its share of every treatment group, and of every stratum within that.
        groups = [[v for v in discrete if (v in study.treated) == each] for each in (False, True)]
        keys = [fingerprints([cells.codes[v] for v in g], len(counts))[origin] for g in groups]
        folds = np.empty_like(origin)
        folds[np.lexsort(keys)] = np.arange(len(origin)) % self.folds
        return Split(rows, folds, units, each_row)

    def _refuse_empty_strata(self) -> None:
        """Raise `DataError` if a reading sets levels that no row has, or copies a column."""
        study = self.study
        for reading in self.nested.readings:
            rows = study.all_rows(reading.regression.frame)
            if not reading.copied and study.at_levels_of(rows, reading).any():
                continue
            if names := [v for v, _ in reading.at + reading.copied if study.is_continuous(v)]:
                raise DataError(
                    f"the query sets {names[0]}, which is continuous, so no rows have that value "
                    'to correct a learner with: pass learner="linear" or a model formula, or cut '
                    f"{names[0]} into bands"
                )
            raise DataError(
                f"no row of {rows.frame.label} has {cell_text(reading.at) or 'the rule'}: pass "
                'learner="linear" or a model formula, which can predict there'
            )


class _CrossFittingFold:
    """One fold of cross-fitting: trains nuisance models on the other folds, and scores its rows."""

    def __init__(self, estimator: OneStep, fold: int) -> None:
        self._estimator, self._fold = estimator, fold
        self._study, self._fits = estimator.study, estimator.fits
        self._rows: dict[tuple[Frame, tuple[str, ...], bool], Rows] = {}
        self._predictors: dict[Reading, Predictor] = {}

    def _fold_rows(self, fit: Regression, held_out: bool) -> Rows:
        """Return this fold's held-out rows, or training rows, of a regression's frame.

        With a single fold, both are all the rows.
        """
        key = fit.frame, fit.crossed, held_out
        if key not in self._rows:
            rows, seen = self._rows_and_training_mask(fit)
            self._rows[key] = rows.where((seen != held_out) | (self._estimator.folds == 1))
        return self._rows[key]

    def _rows_and_training_mask(self, fit: Regression) -> tuple[Rows, Mask]:
        """Return the rows of a regression's frame in all folds, and the mask of training rows."""
        split = self._estimator.split(fit.frame, fit.crossed)
        return split.rows, (split.folds != self._fold) | (self._estimator.folds == 1)

    def scores(
        self, mean: Reading, tallies: dict[Path, Tally]
    ) -> Iterator[tuple[Path, Rows, Floats]]:
        """Yield (path, held-out rows, their scores) for `mean` and each reading nested in it.

        A score is the weight times the residual, or times the target for `mean` itself. The weights
        are also recorded in `tallies`, for the checks of overlap.
        """
        study, whole = self._study, self._estimator.split(mean.regression.frame, ()).rows
        share = float(whole.weights @ study.at_levels_of(whole, mean))
        first = _Weight(lambda rows: np.full(len(rows), 1 / share), frozenset())
        # `pulls` is how much the mean depends on the reading's prediction at each reader's row.
        waiting: list[tuple[Path, _Weight, float, Floats | None]] = [((mean,), first, 1.0, None)]
        while waiting:
            path, weight, scale, pulls = waiting.pop()
            reading, fit = path[-1], path[-1].regression
            rows, tally = (
                self._fold_rows(fit, True),
                tallies.setdefault(path, self._new_tally(reading)),
            )
            inside = study.at_levels_of(rows, reading)
            weights = np.where(inside, weight.of(rows), 0.0)
            residuals = self._target(fit, rows)
            tally.add(weights[inside], rows.weights[inside], self._held_out_blocks(fit)[inside])
            if pulls is not None:
                reader = self._fold_rows(path[-2].regression, True)
                tally.add_population(pulls, weight.of(reader))
                readers = replace(reader, weights=np.abs(pulls)).where(pulls != 0)
                units = self._held_out_blocks(path[-2].regression)[pulls != 0]
                tally.support = tally.support or self._support(reading)
                tally.support.add(readers, units)
                residuals = residuals - self._predictor(reading)(rows)
                self._fits.refuse_divergence(residuals[inside], reading)
                is_own = isinstance(self._fits.regression_learners.get(reading), Estimator)
                if is_own and min(pulls.min(), weights.min()) >= 0 and self._estimator.folds > 1:
                    group = replace(rows, weights=rows.weights * weights).where(inside)
                    self._estimator.imbalances[mean].add(
                        study,
                        reading.reads,
                        (readers, units),
                        (group, self._held_out_blocks(fit)[inside]),
                        residuals[inside],
                    )
            if pulls is not None and pulls.min() >= 0 and (mass := rows.weights @ weights) > 0:
                # The weights should add up to those of the rows that they stand for.
                scale *= (
                    pulls.sum()
                    / mass
                    * self._held_out_share(fit)
                    / self._held_out_share(path[-2].regression)
                )
            yield path, rows, np.where(inside, scale * weights * residuals, 0.0)
            for inner in dict.fromkeys(i for i in fit.inputs if isinstance(i, Reading)):
                others = self._other_factors(fit, inner)
                pulls = rows.weights * weights * study.having(rows, fit.events) * others.of(rows)
                below = self._fit_inner_weight(reading, weight, others, inner)
                waiting.append(((*path, inner), below, scale, pulls))

    def _new_tally(self, reading: Reading) -> Tally:
        """Return an empty tally for a reading's weights."""
        frame = reading.regression.frame
        split, columns = self._estimator.split(frame, ()), self._study.cells_in[frame].codes
        is_clustered = self._estimator.cluster in columns and split.blocks is split.units
        return Tally(reading, is_clustered, self._fits.has_own_classifier)

    def _support(self, reading: Reading) -> Support:
        """Return the `Support` of the rows, in all folds, that have the reading's levels."""
        split = self._estimator.split(reading.regression.frame, reading.regression.crossed)
        inside = self._study.at_levels_of(split.rows, reading)
        units = np.unique(split.blocks[inside], return_inverse=True)[1]
        return Support(self._study, tuple(reading.reads), split.rows.where(inside), units)

    def _held_out_blocks(self, fit: Regression) -> Codes:
        """Return the block, a cluster or a single unit, of each held-out row."""
        split = self._estimator.split(fit.frame, fit.crossed)
        return np.asarray(split.blocks[split.folds == self._fold])

    def _held_out_share(self, fit: Regression) -> float:
        """Return the held-out rows' share of the weight of a regression's frame."""
        return float(self._fold_rows(fit, True).weights.sum())

    def _target(self, fit: Regression, rows: Rows) -> Floats:
        """Return a regression's target at `rows`: its observed part times the inner predictions."""
        inputs = [self._predictor(i)(rows) for i in fit.inputs if isinstance(i, Reading)]
        factor = self._study.observed_target(rows, fit)
        return np.asarray(prod(inputs) * factor)

    def _predictor(self, reading: Reading) -> Predictor:
        """Return the reading's regression, fitted to the training rows that have its levels."""
        if reading not in self._predictors:
            study, fit = self._study, reading.regression
            rows, seen = self._rows_and_training_mask(fit)
            inside = study.at_levels_of(rows, reading)
            Tally(reading).refuse_if_empty(stratum := rows.where(inside & seen))
            if fit.events and not fit.inputs and dict(fit.events).keys() <= set(study.features):
                # A treatment's own chance multiplies other regressions, as in the front door. It
                # goes with the weights, so that one right set of models is enough.
                happens, features = study.having(rows, fit.events), tuple(reading.reads)
                found = self._fits.fit_probability(
                    rows, seen, features, inside, fit.events, happens
                )
            else:
                found = self._fits.fit_regression(reading, stratum, self._target(fit, stratum))
            self._predictors[reading] = found
        return self._predictors[reading]

    def _other_factors(self, fit: Regression, inner: Reading) -> _Weight:
        """Return the derivative of the target of `fit` in its input `inner`, ignoring its events.

        The derivative is the product of the target's other factors.
        """
        others = list(fit.inputs)
        others.remove(inner)
        columns = [
            *[name for other in others for name in other.reads],
            *filter(None, [fit.outcome]),
        ]

        def of(rows: Rows) -> Floats:
            inputs = [
                self._predictor(other)(rows) for other in others if isinstance(other, Reading)
            ]
            return np.asarray(
                fit.inputs.count(inner) * prod(inputs) * self._study.factor(rows, fit)
            )

        return _Weight(of, frozenset(columns))

    def _fit_inner_weight(
        self, outer: Reading, weight: _Weight, others: _Weight, inner: Reading
    ) -> _Weight:
        """Fit the weight of the reading `inner`, by the formula in the module's docstring.

        `outer` is its reader, `weight` the reader's weight, and `others` the other factors of the
        reader's target.
        """
        study, features = self._study, tuple(inner.reads)
        (reading, read), (own, seen) = (
            self._rows_and_training_mask(outer.regression),
            self._rows_and_training_mask(inner.regression),
        )
        reads = study.at_levels_of(reading, outer) & study.having(reading, outer.regression.events)

        def carried(rows: Rows) -> Floats:
            return weight.of(rows) * others.of(rows)

        mean: Predictor = carried
        if not (reads & read).any():
            return _Weight(lambda rows: np.zeros(len(rows)), frozenset())
        if not weight.columns | others.columns <= set(features):
            rows = reading.where(reads & read)
            self._new_tally(outer).refuse_if_infinite(carried(rows))
            mean = self._fits.fit_mean_weight(rows, features, carried(rows))
        levels = outer.at + outer.regression.events
        shared = tuple([pair for pair in levels if pair in inner.at])
        pool = study.having(own, shared) & study.complete(own, features)
        if reading is own:
            top = self._fits.fit_probability(own, seen, features, pool, levels, reads)
        else:
            # The treatment's chance is fitted apart: a classifier learns a product of two poorly.
            both = np.concatenate([read[reads], seen[pool]])
            chance = self._fits.fit_membership(
                reading.where(reads), own.where(pool), both, features
            )
            sizes = own.weights[seen].sum() / reading.weights[read].sum()

            def top(rows: Rows, /) -> Floats:
                return _ratio_or_zero(sizes * chance(rows), 1 - chance(rows))

        inside = study.at_levels_of(own, inner)
        bottom = self._fits.fit_probability(
            own, seen, features, pool, inner.at, inside, is_divisor=True
        )

        def of(rows: Rows) -> Floats:
            ratios, means = _ratio_or_zero(top(rows), bottom(rows)), mean(rows)
            return np.where((ratios == 0) | (means == 0), 0.0, ratios * means)

        return _Weight(lru_cache(2)(of), frozenset(features))


def _is_nested(codes: Codes, clusters: Codes) -> bool:
    """Whether most rows have a level, in `codes`, that occurs in only one cluster."""
    some = np.zeros(codes.max() + 1, dtype=np.intp)
    some[codes] = clusters
    return bool(np.isin(codes, codes[some[codes] != clusters]).mean() < 0.5)


def _ratio_or_zero(top: Floats, bottom: Floats) -> Floats:
    """Return `top / bottom`, taking 0 / 0 as 0."""
    return np.where(top == 0, 0.0, top / bottom)
