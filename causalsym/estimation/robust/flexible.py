"""The recommended learner, "flexible": a smooth model, then boosted trees on its residuals.

The smooth model is a ridge regression on the columns, a spline in each and their products. The
penalty on each group of terms is learnt by the marginal likelihood. So the learner is as steady as
a linear model where that model is right, and the trees find steps and deeper interactions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, combinations, islice
from statistics import NormalDist

import numpy as np

from causalsym.estimation.regressions.glm import expit, gram
from causalsym.estimation.robust import sharp_terms
from causalsym.tables.levels import Codes, Floats

_SMOOTH_ROWS, _CHUNK = 20_000, 5_000
_MOST_CURVES, _MOST_PRODUCTS = 20, 120
_KNOTS, _FEWEST_FOR_DETAIL = (6, 14), 3_000
_FEWEST_FOR_TREES, _BINS = 100, 64
_ROWS_A_BUMP, _MOST_ENTRIES = 10, 2_000_000
"""A surface has a bump for so many rows, and at most so many rows times bumps, to spare memory."""
_FEWEST_IN_A_CELL = 40
_ROUNDS = 8
_KURTOSIS = 5
"""A kurtosis between that of a normal column, 3, and that of an exponential one, 9."""
_EXTRA_SHRINKAGE = 1.5
"""Further shrinkage of the curved parts, since among many some look real by chance."""
_CLUSTERED = 1.8
"""Columns with a smaller design effect than this do not tell the clusters apart."""


def fit_flexible(
    design: Floats,
    target: Floats,
    weights: Floats,
    clusters: Codes | None,
    is_chance: bool,
    seed: int,
) -> Callable[[Floats], Floats]:
    """Fit the learner and return its predictor. If `is_chance`, target and fit are from 0 to 1.

    Rows that share one of the `clusters` are not separate evidence for a curve or a tree, or the
    fit would overfit each cluster. To spare memory, this function may overwrite `design`, and the
    predictor may overwrite its argument.
    """
    centre, scale = (0.0, 1.0) if is_chance else (target.mean(), target.std())
    target, some = (target - centre) / scale, slice(None, None, 1 + len(target) // _SMOOTH_ROWS)
    if clusters is not None:
        effects = _design_effects(design, np.arange(design.shape[1]), weights, clusters)
        clusters = clusters if effects.max() > _CLUSTERED else None
    labels = None if clusters is None else clusters[some]
    # Uneven weights are worth fewer rows, as when a small trial is weighted up to a large target.
    own = weights[some] * weights[some].sum() / np.square(weights[some]).sum()
    weights = weights * weights.sum() / np.square(weights).sum()
    basis, slopes = _fit_smooth(design[some], target[some], own, labels, is_chance, seed)

    def smooth(rows: Floats) -> Floats:
        starts = range(0, len(rows), _CHUNK)
        return np.concatenate([basis(rows[at : at + _CHUNK]) @ slopes for at in starts])

    residuals = target - (fitted := smooth(design))
    if is_chance:  # One step of Newton's method, on the scale of the logits.
        curvature = np.maximum(expit(fitted) * expit(-fitted), 1e-4)
        residuals, weights = (target - expit(fitted)) / curvature, weights * curvature
    if clusters is None:
        trees = _fit_trees(design, residuals, weights, seed)
    else:
        trees = _fit_trees_across_clusters(clusters, design, residuals, weights, seed)

    def predict(rows: Floats) -> Floats:
        linear = smooth(rows) + trees(rows)
        return expit(linear) if is_chance else centre + scale * linear

    return predict


def _fit_smooth(
    design: Floats,
    target: Floats,
    weights: Floats,
    clusters: Codes | None,
    is_chance: bool,
    seed: int,
) -> tuple["_Basis", Floats]:
    """Fit the smooth model, and return its basis and coefficients.

    If the residuals show steps, a cycle or a surface, its terms join the basis, which is refitted.
    """
    basis = _Basis(design, target, is_chance)
    terms = basis(design)
    slopes, inverse = _fit_ridge(terms, basis.groups, target, weights, clusters, is_chance)
    if len(target) < _FEWEST_FOR_TREES:
        return basis, slopes
    boxes = sharp_terms.step_indicators(design, target, seed)
    means, steps = expit(terms @ slopes) if is_chance else terms @ slopes, boxes(design)
    steepness = weights * (means * (1 - means) if is_chance else 1)
    steps -= terms @ (inverse @ (terms.T @ (steepness[:, None] * steps)))
    real = sharp_terms.significant_steps(steps, scores := weights * (target - means), clusters)
    waves = sharp_terms.cycle_terms(design, scores)
    # Over columns that vary between clusters, a surface would follow the clusters' own noise.
    pair = sharp_terms.surface_columns(design, scores) if clusters is None else None
    if (count := len(real) + waves(design[:1]).size) or pair:
        del terms, steps
        basis.add_terms(lambda rows: np.hstack([boxes(rows)[:, real], waves(rows)]), [1] * count)
        if pair:
            basis.add_surface(design, pair)
        slopes = _fit_ridge(basis(design), basis.groups, target, weights, clusters, is_chance)[0]
    return basis, slopes


class _Basis:
    """Expands a design matrix into the terms of the smooth model.

    The terms are a constant, the columns, products of pairs, and splines in non-binary columns.
    """

    def __init__(self, design: Floats, target: Floats, is_chance: bool) -> None:
        self._centre = design.mean(axis=0)
        self._scale = np.where(np.ptp(design, axis=0), design.std(axis=0), np.inf)
        z = (design - self._centre) / self._scale
        self._scores = {a: _normal_scores(c) for a, c in enumerate(z.T) if _has_long_tail(c)}
        """For each long-tailed column, the points that map its values to normal scores.

        A line through the bulk of an income or a count would run wild in the tail. So such a column
        enters by its normal scores, and its raw values are a separately penalised term.
        """
        z, raw = self._standardise(design)
        self._range = z.min(axis=0), z.max(axis=0)
        self._raw_range = raw.min(axis=0), raw.max(axis=0)
        # With many columns, those most correlated with the target get more terms first.
        ranked = np.argsort(-np.abs((target - target.mean()) @ z), kind="stable").tolist()
        curved = [a for a in ranked if len(np.unique(z[:, a])) > 2][:_MOST_CURVES]
        # A fine spline beside the coarse one, if there are rows enough to see its detail.
        counts = _KNOTS[: 1 + (len(z) > _FEWEST_FOR_DETAIL)]
        self._splines = [(a, *_knots(z[:, a], count)) for a in curved for count in counts]
        pairs = sorted(combinations(range(min(len(ranked), _MOST_PRODUCTS)), 2), key=sum)
        chosen = [(ranked[a], ranked[b]) for a, b in islice(pairs, _MOST_PRODUCTS)]
        is_flag = [len(np.unique(column)) <= 2 for column in z.T]
        chosen = [
            (a, b) for a, b in chosen if not (is_flag[a] and is_flag[b] and _seldom_meet(z, a, b))
        ]
        self._pairs = [*[(a, a) for a in curved], *chosen]
        tailed = [pair for pair in chosen if self._scores.keys() & pair]
        self._raw_pairs = [] if is_chance else tailed[:_MOST_CURVES]
        """The pairs with a long-tailed column whose raw values are multiplied too.

        Normal scores cannot stand for such a product. On the logit scale it gives wild weights.
        """
        sizes = [
            1,
            len(ranked),
            *[1] * (len(self._scores) + len(self._pairs) + len(self._raw_pairs)),
            *[len(knots) for _, knots, _ in self._splines],
        ]
        self.groups = np.arange(len(sizes)).repeat(sizes)
        """The group of each term. Terms in a group share a penalty; 0 is the constant's group."""
        self._added_terms: list[Callable[[Floats], Floats]] = []

    def add_terms(self, columns: Callable[[Floats], Floats], sizes: Sequence[int]) -> None:
        """Append the terms that `columns` computes from a design, in new groups of `sizes`."""
        self._added_terms.append(columns)
        groups = self.groups[-1] + 1 + np.arange(len(sizes))
        self.groups = np.append(self.groups, groups.repeat(sizes))

    def add_surface(self, design: Floats, pair: tuple[int, int]) -> None:
        """Append a coarse and a fine grid of bumps in a `pair` of the columns of `design`."""
        finest = int(np.sqrt(min(len(design) / _ROWS_A_BUMP, _MOST_ENTRIES / len(design))))
        for count in {_KNOTS[0]: None, max(finest, _KNOTS[0]): None}:
            axes = [(at, *_knots(design[:, at], count)) for at in pair]
            self.add_terms(partial(_grid_bumps, axes), [count**2])

    def _standardise(self, design: Floats) -> tuple[Floats, Floats]:
        """Return the standardised columns with, and without, normal scores for long tails."""
        raw = (design - self._centre) / self._scale
        z = raw.copy() if self._scores else raw
        for a, scores in self._scores.items():
            z[:, a] = np.interp(z[:, a], *scores)
        return z, raw

    def __call__(self, design: Floats) -> Floats:
        z, raw = self._standardise(design)
        tailed, raw = raw[:, list(self._scores)], raw.clip(*self._raw_range)
        inside = z.clip(*self._range)  # Beyond the data, only the straight lines go on.
        bumps = (np.exp(-(((inside[:, [a]] - at) / width) ** 2)) for a, at, width in self._splines)
        products = (inside[:, [a]] * inside[:, [b]] for a, b in self._pairs)
        raw_products = (raw[:, [a]] * raw[:, [b]] for a, b in self._raw_pairs)
        basis, end = np.ones((len(z), len(self.groups)), order="F"), 1
        for part in chain(
            [z, tailed], products, raw_products, bumps, (f(design) for f in self._added_terms)
        ):
            basis[:, end : (end := end + part.shape[1])] = part
        return basis


def _grid_bumps(axes: Sequence[tuple[int, Floats, Floats]], design: Floats) -> Floats:
    """Return the products of two columns' bumps. An axis is a column's place, knots and widths."""
    first, second = (np.exp(-(((design[:, [a]] - at) / width) ** 2)) for a, at, width in axes)
    return np.asarray((first[:, :, None] * second[:, None, :]).reshape(len(design), -1))


def _seldom_meet(z: Floats, first: int, second: int) -> bool:
    """Whether two centred 0/1 columns have a cell so thin that their product would overfit it."""
    cells = np.bincount(2 * (z[:, first] > 0) + (z[:, second] > 0), minlength=4)
    return bool(cells.min() < min(_FEWEST_IN_A_CELL, len(z) / 20))


def _has_long_tail(standard: Floats) -> bool:
    return bool(np.mean(np.square(standard**2)) > _KURTOSIS and len(np.unique(standard)) > 2)


def _normal_scores(column: Floats) -> tuple[Floats, Floats]:
    """Return distinct quantiles of `column`, and the matching standard normal quantiles."""
    scores = np.linspace(-3.5, 3.5, 15)
    quantiles = np.quantile(column, list(map(NormalDist().cdf, scores)))
    distinct, places = np.unique(quantiles, return_inverse=True)
    return distinct, np.bincount(places, scores) / np.bincount(places)


def _knots(column: Floats, count: int) -> tuple[Floats, Floats]:
    """Spline knots, halfway between even steps and quantiles, and the width of each bump."""
    quantiles = np.quantile(column, np.linspace(0.002, 0.998, count))
    knots = (quantiles + np.linspace(quantiles[0], quantiles[-1], count)) / 2
    return knots, 1.2 * np.gradient(knots) + 1e-9


def _fit_ridge(
    basis: Floats,
    groups: Codes,
    target: Floats,
    weights: Floats,
    clusters: Codes | None,
    is_chance: bool,
) -> tuple[Floats, Floats]:
    """Fit a linear or logistic ridge regression, tuning each group's penalty by MacKay's updates.

    Return the coefficients and the inverse of the penalised Hessian.
    """
    penalties = np.where(groups > 1, 100.0, 1.0) * (groups > 0) + 1e-8
    slopes, noise = np.zeros(len(groups)), 1.0
    if is_chance:
        share = np.average(target, weights=weights)
        slopes[0] = np.log(share / (1 - share))
    for turn in range(_ROUNDS):
        if is_chance or not turn:
            linear = basis @ slopes
            means = expit(linear) if is_chance else linear
            curvature = gram(basis, weights * means * (1 - means) if is_chance else weights)
            pull = (weights * (target - means)) @ basis + curvature @ slopes
        inverse = np.linalg.inv(curvature + np.diag(penalties))
        step = inverse @ pull - slopes
        # A long step on the logits can overshoot.
        slopes += step * (4 / max(4, np.sqrt(np.mean((basis @ step) ** 2)) * 4) if is_chance else 1)
        used = 1 - penalties * inverse.diagonal()
        if not is_chance:
            errors = float(weights @ (target - basis @ slopes) ** 2)
            noise = max(errors / max(len(target) - float(used.sum()), 1), 1e-12)
        freedom, squares = np.bincount(groups, used), np.bincount(groups, slopes**2) / noise
        wanted = freedom.clip(1e-9) * np.where(np.arange(len(freedom)) > 1, _EXTRA_SHRINKAGE, 1)
        if clusters is not None:
            fitted = expit(basis @ slopes) if is_chance else basis @ slopes
            wanted *= _design_effects(basis, groups, weights * (target - fitted), clusters)
        penalties = (wanted / (squares + 1e-15)).clip(1e-6, 1e9)[groups] * (groups > 0) + 1e-8
        # A confounder or mediator that looks weak must not be shrunk away with the idle columns.
        penalties[groups == 1] = penalties[groups == 1].clip(max=2 * np.sum(groups == 1))
    return slopes, inverse


def _design_effects(basis: Floats, groups: Codes, residuals: Floats, clusters: Codes) -> Floats:
    """Return for each group of columns the factor by which clustering raises its scores' variance.

    A score is a centred column times the residuals. The factor is at least 1.
    """
    scores = ((column - column.mean()) * residuals for column in basis.T)
    variances = np.array([(np.square(np.bincount(clusters, s)).sum(), s @ s) for s in scores])
    together, apart = (np.bincount(groups, each) for each in variances.T)
    return np.asarray(np.maximum(together / (apart + 1e-300), 1))


def _fit_trees_across_clusters(
    clusters: Codes, design: Floats, residuals: Floats, weights: Floats, seed: int
) -> Callable[[Floats], Floats | float]:
    """Fit boosted trees to four fifths of the clusters, and return their predictor.

    The predictor is 0 unless the trees cut the other clusters' error by two standard errors.
    """
    held = clusters % 5 == 0
    trees = _fit_trees(design[~held], residuals[~held], weights[~held], seed)
    gains = residuals[held] ** 2 - (residuals[held] - trees(design[held])) ** 2
    gains = np.bincount(clusters[held] // 5, weights[held] * gains)
    return trees if gains.mean() * np.sqrt(len(gains) - 1) > 2 * gains.std() else lambda rows: 0.0


def _fit_trees(
    design: Floats, residuals: Floats, weights: Floats, seed: int
) -> Callable[[Floats], Floats | float]:
    """Fit shallow boosted trees to `residuals`, with early stopping, and return their predictor.

    The predictor is 0 if there are too few rows, or the trees do not help on held-out rows.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor

    if len(design) < _FEWEST_FOR_TREES or np.abs(residuals).max() < 1e-6:
        return lambda rows: 0.0
    # scikit-learn is slow to find its own bins for weighted rows.
    shares = np.arange(1, _BINS) / _BINS
    edges = [
        np.unique(np.quantile(column[:: 1 + len(design) // _SMOOTH_ROWS], shares))
        for column in design.T
    ]

    def binned(rows: Floats) -> Floats:
        for own, column in zip(edges, rows.T, strict=True):
            column[:] = own.searchsorted(column)
        return rows

    trees = HistGradientBoostingRegressor(
        max_iter=300,
        max_depth=4,
        l2_regularization=10.0,
        early_stopping=True,
        validation_fraction=0.2,
        n_iter_no_change=8,
        random_state=seed % 2**32,
    ).fit(binned(design), residuals, sample_weight=weights)
    losses = -trees.validation_score_
    if losses[-1] > losses[0] * (1 - 10 / len(design)):
        return lambda rows: 0.0
    return lambda rows: np.asarray(trees.predict(binned(rows)))
