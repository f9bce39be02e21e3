"""Finds how each residual of the parametric models moves an estimate.

To first order, an estimate's error is a weighted sum of residuals, with weights ("pulls") in the
span of each model's terms. A "richer" model also has the extra terms of `curves`, and other pulls.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from causalsym.estimation.parametric.curves import ExtraTerms, cuts_of, extra_terms
from causalsym.estimation.parametric.plug_in import Model, PlugIn, Prediction
from causalsym.estimation.regressions.nesting import Reading
from causalsym.estimation.regressions.rows import Rows
from causalsym.tables.levels import Floats, Mask

_UNITS_FOR_A_PRODUCT, _WAVES = 10, 12
_RIDGE = 0.003
"""The penalty on each extra term, as a share of its own sum of squares."""
_MOST_TESTED, _CHUNK = 3, 5_000
_ROUNDING, _SINGULAR = 1e-9, 1e-10
_NO_TERMS = ExtraTerms(lambda columns, height: np.empty((0, height)), [])


@dataclass(frozen=True)
class Residuals:
    """One model's residuals, and what they do to the estimates."""

    model: Model
    target: Floats
    values: Floats
    variances: Floats
    """The variance of each residual, were the noise as even as the model's link allows."""
    pulls: Floats
    """A column for each estimate, followed by as many for the richer models if there are any."""
    wanted: Floats
    """The few extra terms that fit the residuals best, less their fit on the model's, weighted."""
    is_from_link: Mask
    """For each estimate, whether only this model's logistic curve keeps it from being constant."""


def residuals_of(plug_in: PlugIn, slopes: Floats, is_richer: bool) -> Iterator[Residuals]:
    """Yield each model's `Residuals`, outermost first, with or without the richer models.

    `slopes` has the estimates' derivatives in the means: a row for each mean.
    """
    count, fitted = slopes.shape[1], plug_in.slopes
    readers: dict[Model, list[tuple[Prediction, Floats]]] = {m: [] for m in plug_in.models}
    for top, slope in zip(plug_in.tops, slopes, strict=True):
        readers[top.model].append((top, np.tile(slope, (1, 1 + is_richer))))
    cuts = cuts_of(plug_in.nested)
    choose = cache(
        partial(extra_terms, plug_in.study, units_for_each=_UNITS_FOR_A_PRODUCT, cuts=cuts)
    )
    latest: dict[Rows, _NamedGram] = defaultdict(_NamedGram)
    shared: Hashable = None
    for model in _outermost_first(plug_in.models):
        reads, weights = readers.pop(model), model.rows.weights
        treated = frozenset(
            v for read, _ in reads for v, _ in read.reading.at + read.reading.copied
        )
        # A curved model has some of the products already.
        waves = _WAVES if model.fit in plug_in.curved else 1
        extra = choose(model.fit.features, model.rows, treated, waves=waves) if is_richer else None
        own = Prediction(model, Reading(model.fit, (), ()), model.rows, model.design)
        steepness = _link_derivative(model, means := own(fitted))
        # Linear models that differ only in their targets have the same curvature.
        if (key := model if model.is_logistic else (id(model.design), extra)) != shared:
            shared, design = key, _RicherDesign(plug_in, own, extra)
            earlier = _NamedGram() if model.is_logistic else latest[model.rows]
            curvature = _Curvature(design.gram(weights * steepness, earlier), model.design.shape[1])
        gradient = sum(
            _RicherDesign(plug_in, read, extra).totals(
                pull * _link_derivative(model, read(fitted))[:, None] if model.is_logistic else pull
            )
            for read, pull in reads
        )
        is_linked = np.zeros(count, dtype=bool)
        if is_richer and model.is_logistic and model.fit.is_innermost:
            is_linked = _is_from_link(plug_in, reads, extra, count)
        target = plug_in.target(model, fitted)
        residuals = target - means
        both = turned = curvature.solve(np.asarray(gradient), count)
        if is_richer:
            score = design.totals((weights * residuals)[:, None])[:, 0]
            both = np.hstack([turned, curvature.most_wanted(score)])
        weighted = weights[:, None] * design.combined(both)
        pulls, terms = np.hsplit(weighted, [turned.shape[1]])
        spreads = steepness * (weights @ residuals**2) / (weights @ steepness)
        yield Residuals(model, target, residuals, spreads, pulls, terms, is_linked)
        for read in model.inputs:
            others = [other(fitted) for other in model.inputs if other is not read]
            readers[read.model].append((read, pulls * np.prod([model.factor, *others], 0)[:, None]))


def _outermost_first(models: Sequence[Model]) -> list[Model]:
    """Order the models so that each is before its inputs, and those of one design are together."""
    heights: dict[Model, int] = {}
    designs: dict[int, int] = {}
    for model in models:
        heights[model] = 1 + max([heights[read.model] for read in model.inputs], default=0)
        designs.setdefault(id(model.design), len(designs))
    return sorted(models, key=lambda model: (heights[model], designs[id(model.design)]))[::-1]


class _NamedGram:
    """A Gram matrix, and the place in it of each named term."""

    def __init__(self) -> None:
        self.entries: Floats = np.empty((0, 0))
        self.places: dict[Hashable, int] = {}


class _RicherDesign:
    """A prediction's design with any `extra` terms appended, which is only ever built in chunks."""

    def __init__(self, plug_in: PlugIn, read: Prediction, extra: ExtraTerms | None) -> None:
        self._design = read.design
        self._extra = terms = extra or _NO_TERMS
        self._parts = [slice(at, at + _CHUNK) for at in range(0, len(read.rows), _CHUNK)]

        @lru_cache(1)
        def factors(start: int) -> Floats:
            rows = read.rows.where(slice(start, start + _CHUNK))
            columns = plug_in.features_as_read(read.reading, rows) if extra else {}
            return terms.factors(columns, len(rows))

        self._factors = factors

    def totals(self, weights: Floats) -> Floats:
        """Return X'W for this design X."""
        further = sum(self._extra.totals(self._factors(p.start), weights[p]) for p in self._parts)
        return np.vstack([(weights.T @ self._design).T, further])

    def combined(self, slopes: Floats) -> Floats:
        """Return XB for this design X."""
        own, further = np.vsplit(slopes, [self._design.shape[1]])
        found = self._design @ own
        for part in self._parts if len(further) else ():
            found[part] += self._extra.combined(self._factors(part.start), further)
        return found

    def gram(self, weights: Floats, earlier: _NamedGram) -> Floats:
        """Return X' diag(weights) X for this design X.

        Nested regressions have most of their extra terms in common. The entries for those are
        taken from `earlier`, which must be for the same rows and weights, and is then updated.
        """
        width, names = self._design.shape[1], self._extra.names
        known = [width + at for at, name in enumerate(names) if name in earlier.places]
        fresh = sorted(set(range(width + len(names))).difference(known))
        places, count = np.argsort([*fresh, *known]), len(fresh)
        total = np.zeros((len(places),) * 2)
        for part in self._parts:
            roots = np.sqrt(weights[part])
            scaled = np.empty((len(places), len(roots)))
            np.multiply(self._design[part].T, roots, out=scaled[:width])
            terms = (scaled[place] for place in places[width:])
            self._extra.build(self._factors(part.start), roots, terms)
            total[:count, :count] += scaled[:count] @ scaled[:count].T
            total[count:, :count] += scaled[count:] @ scaled[:count].T
        total[:count, count:] = total[count:, :count].T
        before = [earlier.places[names[at - width]] for at in known]
        total[count:, count:] = earlier.entries[np.ix_(before, before)]
        earlier.entries = total[np.ix_(places, places)]
        earlier.places = {name: at for at, name in enumerate(names, width)}
        return earlier.entries


class _Curvature:
    """The Hessian of a richer model, whose first `width` terms are the model's own."""

    def __init__(self, hessian: Floats, width: int) -> None:
        # Otherwise one term that a few rows determine would drown the others in its noise.
        ridge = np.diag(_RIDGE * np.diag(hessian) * (np.arange(len(hessian)) >= width))
        self._width, self._own = width, _solver(hessian[:width, :width])
        self._richer = _solver(hessian + ridge) if len(hessian) > width else self._own
        # Each extra term less its regression on the model's own terms, as coefficients of all.
        explained = self._own(hessian[:width, width:])
        new = np.vstack([-explained, np.eye(len(hessian) - width)])
        squares = np.diag(hessian)[width:]
        left = squares - (hessian[:width, width:] * explained).sum(axis=0)
        self._new = new[:, is_new := left > _ROUNDING * squares] / np.sqrt(left[is_new])

    def solve(self, gradient: Floats, count: int) -> Floats:
        """Multiply `count` columns by the model's inverse Hessian, and the rest by the richer."""
        found, width = np.zeros_like(gradient), self._width
        found[:width, :count] = self._own(gradient[:width, :count])
        found[:, count:] = self._richer(gradient[:, count:])
        return found

    def most_wanted(self, score: Floats) -> Floats:
        """Return the few extra terms that would each add most to the fit, as coefficients."""
        order = np.argsort(-np.abs(score @ self._new), kind="stable")
        return np.asarray(self._new[:, order[:_MOST_TESTED]])


def _solver(hessian: Floats) -> Callable[[Floats], Any]:
    """Return the function that multiplies by the inverse, leaving out any singular directions."""
    try:  # This is far quicker than the eigenvalues, and shows that none is small.
        np.linalg.cholesky(hessian - _SINGULAR * hessian.trace() * np.eye(len(hessian)))
    except np.linalg.LinAlgError:
        return partial(np.matmul, np.linalg.pinv(hessian, _SINGULAR, hermitian=True))
    return partial(np.linalg.solve, hessian)


def _is_from_link(
    plug_in: PlugIn,
    reads: Sequence[tuple[Prediction, Floats]],
    extra: ExtraTerms | None,
    count: int,
) -> Mask:
    """Return for each estimate whether only the logistic curve keeps it from being constant.

    That is so if, were the link that of the estimate's own scale (difference, ratio or odds), no
    term of the model would move the estimate, and an `extra` term would. `reads` has each
    prediction of the model, with the pulls of its rows.
    """
    gradient, size = np.zeros((3, 1, count)), np.zeros(count)
    for read, pulls in reads if len(reads) > 1 else ():
        pulls, risks = pulls[:, :count], read(plug_in.slopes)
        totals = pulls.sum(axis=0)
        mean = np.divide(risks @ pulls, totals, out=np.ones(count), where=totals != 0).clip(0, 1)
        own = _RicherDesign(plug_in, read, extra).totals(pulls)
        gradient = gradient + np.array([mean**0, mean, mean * (1 - mean)])[:, None, :] * own
        size += np.abs(pulls).sum(axis=0)
    width = reads[0][0].design.shape[1]
    plain, richer = (np.abs(g).sum(axis=1) for g in (gradient[:, :width], gradient[:, width:]))
    return np.asarray(((plain < _ROUNDING * size) & (richer > 1e-6 * size)).any(axis=0))


def _link_derivative(model: Model, means: Floats) -> Floats:
    """Return the derivative of each fitted mean in the linear predictor: p(1 - p), or 1."""
    return means * (1 - means) + 1e-12 if model.is_logistic else np.ones(len(means))
