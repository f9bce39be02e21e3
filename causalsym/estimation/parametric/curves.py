"""Builds extra terms for a parametric regression: products, powers and waves of its columns.

A model of Y says nothing of the mean of Y², or of 1[Y > 0], which is nonlinear even where that of Y
is linear. So a regression of such a function is "curved": it gets these terms. `specification` also
uses them to test a model's form. A "wave" is the sine of a random combination of columns.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, chain, combinations, islice, pairwise, product
from typing import Any

import numpy as np

from causalsym.estimation.parametric.designs import Columns, Linear
from causalsym.estimation.regressions.nested import NestedFormulas
from causalsym.estimation.regressions.nesting import KnownFactor, Reading, Regression
from causalsym.estimation.regressions.rows import Rows
from causalsym.estimation.regressions.study import Study
from causalsym.language.expressions import Number, Relation, free_symbols, parts_of
from causalsym.tables.levels import MANY_LEVELS, Floats, as_float

_MOST_PRODUCTS, _ENTRIES, _SAMPLE = 200, 10_000_000, 5_000
_BEYOND_CHANCE, _MOST_PAIRS, _MOST_LEADING = 5, 20, 5
_ROWS_A_BAND, _MOST_BANDS = 40, 60
_KINKS, _ROUNDING = 5, 1e-9


class ExtraTerms:
    """Terms that are each a product of a few factors, such as standardised columns.

    `factors` maps columns, and their number of rows, to an array with a row for each factor.
    `products` has the places of each term's factors. All but its last make a term's "stem". Many
    terms share a stem, so a sum over rows or over terms is quicker than building the terms.
    `labels` names the first few factors, which are the same in every regression on the same rows.
    """

    def __init__(
        self,
        factors: Callable[[Columns, int], Floats],
        products: Sequence[Sequence[int]],
        labels: Sequence[Hashable] = (),
    ) -> None:
        self.factors, self.count = factors, len(products)
        self.names: list[Hashable] = [
            tuple([labels[at] for at in each]) if max(each) < len(labels) else object()
            for each in products
        ]
        """Terms of equal names have equal values."""
        self._stems: dict[tuple[int, ...], int] = {}
        stems = [self._stems.setdefault(tuple(each[:-1]), len(self._stems)) for each in products]
        self._stem, self._last = np.array([stems, [each[-1] for each in products]], dtype=np.intp)

    def __call__(self, columns: Columns, height: int) -> Floats:
        """Return the terms as a design matrix."""
        terms = np.empty((self.count, height))
        self.build(self.factors(columns, height), np.ones(height), terms)
        return terms.T

    def _scaled_stems(self, factors: Floats, scale: Floats) -> Floats:
        stems = np.tile(scale, (len(self._stems), 1))
        for stem, places in zip(stems, self._stems, strict=True):
            for place in places:
                stem *= factors[place]
        return stems

    def build(self, factors: Floats, scale: Floats, out: Iterable[Floats]) -> None:
        """Write each term, times each row's `scale`, to a row of `out`."""
        stems = self._scaled_stems(factors, scale)
        for term, stem, last in zip(out, self._stem, self._last, strict=True):
            np.multiply(stems[stem], factors[last], out=term)

    def totals(self, factors: Floats, weights: Floats) -> Floats:
        """Return each term's sum over the rows, weighted by each column of `weights`."""
        sums = (self._scaled_stems(factors, each) @ factors.T for each in weights.T)
        return np.column_stack([each[self._stem, self._last] for each in sums])

    def combined(self, factors: Floats, slopes: Floats) -> Floats:
        """Return each row's sum over the terms, weighted by each column of `slopes`."""
        found = np.zeros((slopes.shape[1], factors.shape[1]))
        stems = self._scaled_stems(factors, np.ones(factors.shape[1]))
        for total, each in zip(found, slopes.T, strict=True):
            [used] = each.nonzero()
            own, places = np.unique(self._stem[used], return_inverse=True)
            table = np.zeros((len(own), len(factors)))
            table[places, self._last[used]] = each[used]
            np.einsum("ij,ij->j", stems[own], table @ factors, out=total)
        return found.T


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


def cuts_of(nested: NestedFormulas) -> dict[str, set[float]]:
    """Return the numbers with which the formulas compare each column."""
    found: dict[str, set[float]] = {}
    for known in nested.known:
        for part in parts_of(known.expression):
            if isinstance(part, Relation):
                levels = [p.value for p in parts_of(part) if isinstance(p, Number)]
                numbers = [*map(float, levels), *[as_float(level) for _, level in known.values]]
                for symbol in free_symbols(part):
                    found.setdefault(symbol.variable, set()).update(
                        n for n in numbers if n is not None
                    )
    return found


def extra_terms(
    study: Study,
    features: Sequence[str],
    rows: Rows,
    treated: Collection[str],
    units_for_each: float,
    waves: int,
    cuts: Mapping[str, Collection[float]],
) -> ExtraTerms:
    """Choose extra terms for a regression on `features`.

    There are `waves` waves, the main effects of the `treated` columns, and at most one product or
    power for every `units_for_each` units. Confounding products and those with a treatment come
    first. With waves come the shapes of `_treatment_shapes` and the longer products, which given
    room make the model saturated in its discrete columns, and the terms of `_local_terms`.
    `cuts` has the values at which the query splits each column.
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

    def main_effects(columns: Columns, height: int, spare: int = 0) -> Floats:
        """Return a row for each main effect, and then some `spare` rows that are not filled."""
        found = np.empty((ends[-1] + spare, height))
        for name, (start, end) in zip(names, pairwise(ends), strict=True):
            found[start:end] = coded(name, columns[name]).T
        return found

    ends = [0, *accumulate(coded(v, own[v][:1]).size for v in names)]
    seen = main_effects(own, len(some)).T
    centre, scale = seen.mean(axis=0), np.where(np.ptp(seen, axis=0), seen.std(axis=0), 1)
    places = range(seen.shape[1])
    first = range(ends[sum(name in treated for name in names)])
    others = places[: len(places) - sum(map(study.width, wide))]
    top = seen[:1000]
    curved = np.flatnonzero(((top.min(axis=0) < top) & (top < top.max(axis=0))).any(0)).tolist()
    standard = (seen - centre) / scale
    telling = _confounding_pairs(standard, first, others[len(first) :])
    groups = [range(*pair) for pair in pairwise(ends)] if waves else []
    leading = _most_confounding(standard, first, [g for g in groups if g and g[0] in others])
    discrete = [group for group in groups if group and group[0] not in curved]
    named = {
        group[0]: (np.array(sorted(cuts.get(name, ()))) - centre[group[0]]) / scale[group[0]]
        for name, group in zip(names, groups, strict=False)
        if group and group[0] in curved
    }
    asked = [a for a in named if a in first or len(named[a])]
    near = [group[0] for group in leading if group[0] in named and group[0] not in asked]
    local = [_local_terms(standard, {a: named[a] for a in each}) for each in (asked, near)]
    # They take the places after the columns' own.
    urgent = range(len(places), len(places) + len(local[0]))
    later = range(urgent.stop, urgent.stop + len(local[1]))
    sources = [at for at, _ in local[0] + local[1]]

    def with_treatments(some: range) -> Iterator[Sequence[int]]:
        yield from ((b,) for b in some)
        yield from ((a, b) for a in first for b in some if sources[b - len(places)] not in first)

    candidates: Iterator[Sequence[int]] = chain(
        telling,
        with_treatments(urgent),
        ((a, b) for a in first for b in others if a < b),
        ((a,) * power for power in (2, 3) for a in curved if power == 2 or a in first),
        ((a, b, b) for a in first for b in curved if a < b),
        islice(_longer_products(leading, 3), 4 * _MOST_LEADING),
        combinations(others[len(first) :], 2),
        with_treatments(later),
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

    # The waves and the shapes are factors too, each of which is a term alone.
    wavy = range(later.stop, later.stop + waves)
    shaped = range(wavy.stop, wavy.stop + len(shapes))

    def factors(columns: Columns, height: int) -> Floats:
        found = main_effects(columns, height, shaped.stop - len(places))
        z = found[: len(places)]
        z -= centre[:, None]
        z /= scale[:, None]
        for place, (at, of) in enumerate(local[0] + local[1], urgent.start):
            found[place] = of(z[at])
        found[wavy] = np.sin(turns.T @ z + 1)
        for place, (at, edges, means) in zip(shaped, shapes, strict=True):
            found[place] = means[edges.searchsorted(z[at])]
        return found

    widths = zip(names, np.diff(ends), strict=True)
    labels = [(name, name in levels, at) for name, width in widths for at in range(width)]
    products = [*[(a,) for a in wavy], *chosen, *[(a,) for a in shaped[::-1]]]
    return ExtraTerms(factors, products, labels)


def _local_terms(
    z: Floats, cuts: Mapping[int, Floats]
) -> list[tuple[int, Callable[[Floats], Any]]]:
    """Return (place, function) for terms that can follow a threshold or a plateau, as no power can.

    Each column of `z` with a place in `cuts` gets a step and a kink at each of its cuts, and kinks
    at some quantiles. A kink is a tent, which unlike a hinge is far from any polynomial.
    """
    found: list[tuple[int, Callable[[Floats], Any]]] = []
    for at, own in cuts.items():
        knots = np.quantile(z[:, at], np.linspace(0, 1, _KINKS + 2))
        own = own[(knots[0] < own) & (own < knots[-1])][:_KINKS]
        knots = np.union1d(knots, own)
        found += [(at, partial(np.interp, xp=knots, fp=tent)) for tent in np.eye(len(knots))[1:-1]]
        # A column of whole numbers has rows at the cut, on one side of it or the other.
        edges = [cut + side for cut in own for side in (-_ROUNDING, _ROUNDING)]
        steps = {int((z[:, at] > edge).sum()): edge for edge in edges}.values()
        found += [(at, partial(np.less, edge)) for edge in steps]
    return found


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
