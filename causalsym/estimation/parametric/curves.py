"""Builds extra terms for a parametric regression: products, powers and waves of its columns.

A model of Y says nothing of the mean of Y², or of 1[Y > 0], which is nonlinear even where that of Y
is linear. So a regression of such a function is "curved": it gets these terms. `specification` also
uses them to test a model's form. A "wave" is the sine of a random combination of columns.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import reduce
from itertools import accumulate, chain, combinations, islice, pairwise, product

import numpy as np

from causalsym.estimation.parametric.designs import Columns, Linear
from causalsym.estimation.regressions.nesting import KnownFactor, Reading, Regression
from causalsym.estimation.regressions.rows import Rows, Study
from causalsym.tables.levels import MANY_LEVELS, Floats

_MOST_PRODUCTS, _ENTRIES, _SAMPLE = 200, 10_000_000, 5_000
_BEYOND_CHANCE, _MOST_PAIRS, _MOST_LEADING = 5, 20, 5
_ROWS_A_BAND, _MOST_BANDS = 40, 60

ExtraTerms = Callable[[Columns, int], Floats]
"""A function from columns, and their number of rows, to the matrix of the extra terms."""


def curved_regressions(readings: Sequence[Reading], form: Linear) -> set[Regression]:
    """Return the regressions that need extra terms. `readings` must list inner readings first.

    They are those whose target holds a function of a variable, from the query or from a term of an
    inner model, or holds a curved regression's prediction. Regressions on the same columns as one
    of these are included: with other terms for Y than for Y², a variance would depend on where the
    scale of Y has its 0.
    """
    found: set[Regression] = set()
    fits = [reading.regression for reading in readings if reading.regression.features]
    for fit in fits:
        is_curved = any(isinstance(i, KnownFactor) or i.regression in found for i in fit.inputs)
        if is_curved or form.averages_a_curve(fit):
            found.add(fit)
    columns = {(fit.frame, fit.features) for fit in found}
    return {fit for fit in fits if (fit.frame, fit.features) in columns}


def extra_terms(
    study: Study,
    features: Sequence[str],
    rows: Rows,
    treated: Collection[str],
    units_for_each: float,
    waves: int,
) -> ExtraTerms:
    """Choose extra terms for a regression on `features`, and return the function that builds them.

    There are `waves` waves, the main effects of the `treated` columns, and at most one product or
    power for every `units_for_each` units. Confounding products and those with a treatment come
    first. With waves come the shapes of `_treatment_shapes` and the longer products, which given
    room make the model saturated in its discrete columns.
    """
    some = rows.where(slice(None, None, 1 + len(rows) // _SAMPLE))
    own = {name: study.column(some, name) for name in features}
    # The indicators of a hundred hospitals must not crowd out the square of age.
    wide = [name for name in own if name not in treated and study.width(name) > MANY_LEVELS]
    names = sorted(own, key=lambda name: (name not in treated, name in wide))
    levels = {
        v: np.unique(study.column(rows, v))[1:]
        for v in names
        if v in treated and not study.is_continuous(v)
    }

    def coded(name: str, column: Floats) -> Floats:
        return (
            1.0 * (column[:, None] == levels[name]) if name in levels else study.coded(name, column)
        )

    def main_effects(columns: Columns, height: int) -> Floats:
        """Return the main effects, stored column by column as the products read them."""
        return np.vstack([np.empty((0, height)), *[coded(v, columns[v]).T for v in names]]).T

    seen = main_effects(own, len(some))
    centre, scale = seen.mean(axis=0), np.where(np.ptp(seen, axis=0), seen.std(axis=0), 1)
    places = range(seen.shape[1])
    first = range(sum(coded(v, own[v][:1]).size for v in names if v in treated))
    others = places[: len(places) - sum(map(study.width, wide))]
    curved = [a for a in places if len(np.unique(seen[:1000, a])) > 2]
    standard = (seen - centre) / scale
    telling = _confounding_pairs(standard, first, others[len(first) :])
    ends = accumulate([0, *[coded(v, own[v][:1]).size for v in names]])
    groups = [range(*pair) for pair in pairwise(ends)] if waves else []
    leading = _most_confounding(standard, first, [g for g in groups if g and g[0] in others])
    discrete = [group for group in groups if group and group[0] not in curved]
    candidates: Iterator[Sequence[int]] = chain(
        telling,
        ((a, b) for a in first for b in others if a < b),
        ((a,) * power for power in (2, 3) for a in curved if power == 2 or a in first),
        ((a, b, b) for a in first for b in curved if a < b),
        islice(_longer_products(leading, 3), 4 * _MOST_LEADING),
        combinations(others[len(first) :], 2),
        ((a, b) for a in places for b in places[max(a + 1, len(others)) :]),
        ((a, b, c) for a in first for b, c in combinations(places[a + 1 :], 2)),
        _longer_products(discrete, len(discrete)),
    )
    units = study.units(rows.frame).sum()
    room = max(_ENTRIES // len(rows), 2 * len(places) + 2)
    most = int(min(_MOST_PRODUCTS, units // units_for_each, room))
    chosen = [*[(a,) for a in first], *islice(_distinct(candidates), most)]
    # A wave in all the columns at once stands for any term that was left out.
    turns = np.random.default_rng(0).normal(size=(len(places), waves)) / np.sqrt(len(places) or 1)

    covariates = [a for a in curved if a not in first] if waves else []
    shapes = _treatment_shapes(standard, first, covariates)

    def build(columns: Columns, height: int) -> Floats:
        z = (main_effects(columns, height) - centre) / scale
        terms = np.empty((waves + len(chosen) + len(shapes), height))
        for term, (at, edges, means) in zip(terms[::-1], shapes, strict=False):
            term[:] = means[edges.searchsorted(z[:, at])]
        terms[:waves] = np.sin(z @ turns + 1).T
        for term, factors in zip(terms[waves:], chosen, strict=False):
            term[:] = reduce(np.multiply, [z[:, a] for a in factors])
        return terms.T

    return build


def _distinct(products: Iterator[Sequence[int]]) -> Iterator[Sequence[int]]:
    """Yield each product once, whatever the order of its factors."""
    seen = set()
    for factors in products:
        if (key := tuple(sorted(factors))) not in seen:
            seen.add(key)
            yield factors


def _longer_products(groups: Sequence[range], longest: int) -> Iterator[Sequence[int]]:
    """Yield the products of 3 to `longest` factors, each from another of the `groups` of places."""
    for length in range(3, longest + 1):
        for some in combinations(groups, length):
            yield from product(*some)


def _most_confounding(z: Floats, treated: range, groups: Sequence[range]) -> list[range]:
    """Return the few `groups` of the standardised columns `z` that go most with a `treated` one."""
    strengths = np.abs(z[:, treated].T @ z).max(axis=0, initial=0)
    covariates = [group for group in groups if group[0] not in treated]
    return sorted(covariates, key=lambda group: -strengths[group].max())[:_MOST_LEADING]


def _treatment_shapes(
    z: Floats, treated: range, covariates: Sequence[int]
) -> list[tuple[int, Floats, Floats]]:
    """Return the step functions by which a treatment leaves its line along some `covariates`.

    Whatever its shape, such as a season's, only an outcome that follows it too is confounded. Each
    is (the covariate's place in `z`, the edges of its bands, the treatment's mean in each).
    """
    found, count = [], min(len(z) // _ROWS_A_BAND, _MOST_BANDS)
    for at, arm in product(covariates, treated[:2] if count > 2 else ()):
        edges = np.unique(np.quantile(z[:, at], np.arange(1, count) / count, method="lower"))
        bands = edges.searchsorted(z[:, at])
        rest = z[:, arm] - z[:, at] * np.mean(z[:, arm] * z[:, at])
        sizes = np.bincount(bands, minlength=len(edges) + 1).clip(1)
        means = np.bincount(bands, rest, len(sizes)) / sizes
        if sizes @ means**2 > len(sizes) + _BEYOND_CHANCE * np.sqrt(len(sizes)):
            found.append((at, edges, means))
    return found[:_MOST_PAIRS]


def _confounding_pairs(z: Floats, treated: range, others: range) -> list[tuple[int, int]]:
    """Return the pairs of `others` whose product clearly correlates with a `treated` column.

    The ranges index the standardised columns `z`. The strongest pairs come first, so that they find
    room among the terms. Empty if `others` are so few that all their products fit.
    """
    rest, scores = z[:, others], np.zeros((len(others),) * 2)
    for at in treated[:_MOST_PAIRS] if len(others) ** 2 > _MOST_PRODUCTS else ():
        weighted = rest * z[:, [at]]
        spread = np.sqrt((weighted**2).T @ rest**2) + 1e-12
        scores = np.maximum(scores, np.triu(np.abs(weighted.T @ rest) / spread, 1))
    pairs = np.argwhere(scores > _BEYOND_CHANCE).tolist()
    pairs.sort(key=lambda pair: -scores[pair[0], pair[1]])
    return [(others[a], others[b]) for a, b in pairs[:_MOST_PAIRS]]
