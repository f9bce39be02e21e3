"""Finds how each residual of the parametric models moves an estimate.

To first order, an estimate's error is a weighted sum of residuals, with weights ("pulls") in the
span of each model's terms. A "richer" model also has the extra terms of `curves`, and other pulls.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from causalsym.estimation.parametric.curves import ExtraTerms, cuts_of, extra_terms
from causalsym.estimation.parametric.plug_in import Model, PlugIn, Prediction
from causalsym.estimation.regressions import glm
from causalsym.estimation.regressions.nesting import Reading
from causalsym.tables.levels import Floats, Mask

_UNITS_FOR_A_PRODUCT, _WAVES = 10, 12
_RIDGE = 0.003
"""The penalty on each extra term, as a share of its own sum of squares."""
_MOST_TESTED, _CHUNK = 3, 5_000
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Residuals:
    """One model's residuals, and what they do to the estimates."""

    model: Model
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
    curvatures: dict[Hashable, _Curvature] = {}
    for model in reversed(plug_in.models):
        reads, weights = readers.pop(model), model.rows.weights
        treated = {name for read, _ in reads for name, _ in read.reading.at + read.reading.copied}
        # A curved model has some of the products already.
        waves = _WAVES if model.fit in plug_in.curved else 1
        features, extra = model.fit.features, None
        if is_richer:
            extra = extra_terms(
                plug_in.study, features, model.rows, treated, _UNITS_FOR_A_PRODUCT, waves, cuts
            )
        means = model.design @ fitted[model]
        means = glm.expit(means) if model.is_logistic else means
        steepness = _link_derivative(model, means)
        own = Prediction(model, Reading(model.fit, (), ()), model.rows, model.design)
        gradient = sum(
            design.T @ steep[part]
            for read, pull in reads
            for steep in [pull * _link_derivative(model, read(fitted))[:, None]]
            for part, design in _design_chunks(plug_in, read, extra)
        )
        is_linked = np.zeros(count, dtype=bool)
        if is_richer and model.is_logistic and model.fit.is_innermost:
            is_linked = _is_from_link(plug_in, reads, extra, count)
        chunks: Callable[[], Iterable[tuple[slice, Floats]]]
        chunks = partial(_design_chunks, plug_in, own, extra)
        if len(weights) <= _CHUNK:
            chunks = list(chunks()).copy
        # Linear models that differ only in their targets have the same curvature.
        key = model if model.is_logistic else (id(model.design), features, frozenset(treated))
        if key not in curvatures:
            hessian = sum(glm.gram(x, weights[part] * steepness[part]) for part, x in chunks())
            curvatures[key] = _Curvature(np.asarray(hessian), model.design.shape[1])
        residuals = plug_in.target(model, fitted) - means
        both = turned = curvatures[key].solve(np.asarray(gradient), count)
        if is_richer:
            score = sum((weights[part] * residuals[part]) @ x for part, x in chunks())
            both = np.hstack([turned, curvatures[key].most_wanted(np.asarray(score))])
        weighted = np.vstack([weights[part, None] * (x @ both) for part, x in chunks()])
        pulls, terms = np.hsplit(weighted, [turned.shape[1]])
        spreads = steepness * (weights @ residuals**2) / (weights @ steepness)
        yield Residuals(model, residuals, spreads, pulls, terms, is_linked)
        for read in model.inputs:
            others = [other(fitted) for other in model.inputs if other is not read]
            readers[read.model].append((read, pulls * np.prod([model.factor, *others], 0)[:, None]))


class _Curvature:
    """The Hessian of a richer model, whose first `width` terms are the model's own."""

    def __init__(self, hessian: Floats, width: int) -> None:
        # Otherwise one term that a few rows determine would drown the others in its noise.
        ridge = np.diag(_RIDGE * np.diag(hessian) * (np.arange(len(hessian)) >= width))
        self._own = np.linalg.pinv(hessian[:width, :width], 1e-10, hermitian=True)
        self._richer = self._own
        if len(hessian) > width:
            self._richer = np.linalg.pinv(hessian + ridge, 1e-10, hermitian=True)
        # Each extra term less its regression on the model's own terms, as coefficients of all.
        explained = self._own @ hessian[:width, width:]
        new = np.vstack([-explained, np.eye(len(hessian) - width)])
        squares = np.diag(hessian)[width:]
        left = squares - (hessian[:width, width:] * explained).sum(axis=0)
        self._new = new[:, is_new := left > _ROUNDING * squares] / np.sqrt(left[is_new])

    def solve(self, gradient: Floats, count: int) -> Floats:
        """Multiply `count` columns by the model's inverse Hessian, and the rest by the richer."""
        found, width = np.zeros_like(gradient), len(self._own)
        found[:width, :count] = self._own @ gradient[:width, :count]
        found[:, count:] = self._richer @ gradient[:, count:]
        return found

    def most_wanted(self, score: Floats) -> Floats:
        """Return the few extra terms that would each add most to the fit, as coefficients."""
        order = np.argsort(-np.abs(score @ self._new), kind="stable")
        return np.asarray(self._new[:, order[:_MOST_TESTED]])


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
        own = sum(design.T @ pulls[part] for part, design in _design_chunks(plug_in, read, extra))
        gradient = gradient + np.array([mean**0, mean, mean * (1 - mean)])[:, None, :] * own
        size += np.abs(pulls).sum(axis=0)
    width = reads[0][0].design.shape[1]
    plain, richer = (np.abs(g).sum(axis=1) for g in (gradient[:, :width], gradient[:, width:]))
    return np.asarray(((plain < _ROUNDING * size) & (richer > 1e-6 * size)).any(axis=0))


def _design_chunks(
    plug_in: PlugIn, read: Prediction, extra: ExtraTerms | None
) -> Iterator[tuple[slice, Floats]]:
    """Yield (slice of rows, design) in chunks for a prediction, with any extra terms appended."""
    for start in range(0, len(read.rows), _CHUNK):
        part = slice(start, start + _CHUNK)
        design, rows = read.design[part], read.rows.where(part)
        if extra:
            further = extra(plug_in.features_as_read(read.reading, rows), len(rows))
            design = np.vstack([design.T, further.T]).T
        yield part, design


def _link_derivative(model: Model, means: Floats) -> Floats:
    """Return the derivative of each fitted mean in the linear predictor: p(1 - p), or 1."""
    return means * (1 - means) + 1e-12 if model.is_logistic else np.ones(len(means))
