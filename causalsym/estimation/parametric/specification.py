"""Tests whether the form of the parametric models has biased an estimate, or fixed its value.

To first order, an estimate's error is a weighted sum of residuals, with weights ("pulls") in the
span of each model's terms. "Richer" models also have products and powers of their columns, and so
other pulls. The change in the sum is how far the estimate would move, which is 0 on average if the
form is right.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from causalsym.estimation.parametric.curves import ExtraTerms, extra_terms
from causalsym.estimation.parametric.plug_in import Model, PlugIn, Prediction
from causalsym.estimation.regressions import glm
from causalsym.estimation.regressions.nesting import Reading
from causalsym.estimation.regressions.rows import Study
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import Floats, Mask
from causalsym.tables.steps import Draw

_BEYOND_CHANCE = 4
"""How many standard errors a shift must exceed to count."""
_LIKELY = 2.5
"""The same for a shift of over two of the estimate's own standard errors."""
_UNITS_FOR_A_PRODUCT, _WAVES = 10, 12
_RIDGE = 0.003
"""The penalty on each extra term, as a share of its own sum of squares."""
_CHUNK = 5_000
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Check:
    """The result of the specification test for one estimate."""

    is_forced: bool
    """Whether the models' form fixes the estimate whatever the data, for lack of some terms."""
    shift: float
    """How far richer models would move the estimate; 0 if within chance or its standard error."""
    ignored: tuple[str, ...]
    """The outcomes of a model that cancels from the estimate only because terms are lacking."""
    is_from_link: bool
    """Whether the estimate is an interaction that a logistic model has only through its link."""


def check(plug_in: PlugIn, slopes: Floats, cluster: str | None) -> list[Check]:
    """Test the models' form, and return a `Check` for each estimate.

    `slopes` has the estimates' derivatives in the means: a row for each mean.
    """
    study, count = plug_in.study, slopes.shape[1]
    scores: dict[Frame, Floats] = {}
    even_variance, size = np.zeros(count), np.zeros(count)
    ignored: list[tuple[str, ...]] = [()] * count
    is_linked = np.zeros(count, dtype=bool)
    for model, pulls, residuals, spreads in residual_weights(plug_in, slopes, True, is_linked):
        cells, change = study.cells_in[model.fit.frame], pulls[:, count:] - pulls[:, :count]
        totals = scores.setdefault(model.fit.frame, np.zeros((len(cells.weights), 2 * count)))
        np.add.at(totals, model.rows.origin, pulls * residuals[:, None])
        even_variance += (spreads / study.units(model.fit.frame)[model.rows.origin]) @ change**2
        size += np.abs(plug_in.target(model, plug_in.slopes)) @ np.abs(pulls[:, count:])
        plain, richer = (np.abs(residuals) @ np.abs(pulls)).reshape(2, count)
        for at in np.flatnonzero((plain < _ROUNDING * richer) & (richer > _ROUNDING * size)):
            ignored[at] = tuple(model.fit.summed) or ignored[at]
    shift, variances = np.zeros(count), np.zeros((3, count))
    for frame, totals in scores.items():
        plain, richer = totals[:, :count], totals[:, count:]
        shift += (richer - plain).sum(axis=0)
        variances += [_variance(study, frame, s, cluster) for s in (plain, richer, richer - plain)]
    error, richer_error, chance = np.sqrt(variances)
    # Residuals that all happen to agree, as those of a rare outcome can, understate their spread.
    chance = np.maximum(chance, np.sqrt(even_variance))
    is_forced = (error <= 1e-6 * richer_error) & (richer_error > _ROUNDING * size)
    # The square of a forced 0, as in an effect's variance, has no gradient in any model.
    if any(len({read.model for read in m.inputs}) < len(m.inputs) for m in plug_in.models):
        is_forced |= _is_constant(plug_in, slopes)
    # A shift that would leave the interval behind needs less evidence.
    least = np.minimum(
        np.maximum(_BEYOND_CHANCE * chance, error), np.maximum(_LIKELY * chance, 2 * error)
    )
    is_real = np.abs(shift) > np.maximum(least, _ROUNDING * size)
    shifts = (shift * is_real).tolist()
    return list(map(Check, is_forced.tolist(), shifts, ignored, is_linked.tolist()))


def _is_constant(plug_in: PlugIn, slopes: Floats) -> Mask:
    """Return for each estimate whether it stays the same when the rows get random weights."""
    rng = np.random.default_rng(0)
    draws = {
        cells: Draw(cells.weights[:, None] * rng.exponential(size=(len(cells.weights), 2)), None)
        for cells in plug_in.study.samples
    }
    size = np.abs(plug_in.means) @ np.abs(slopes)
    return np.asarray(np.ptp(plug_in.run(draws), axis=1) < 1e-12 * size)


def _variance(study: Study, frame: Frame, scores: Floats, cluster: str | None) -> Floats:
    """The variance of the sum of each column of `scores`, which has a row for each cell."""
    cells = study.cells_in[frame]
    if cluster is None or cluster not in cells.codes:
        return np.asarray((1 / study.units(frame)) @ scores**2)
    totals = np.array([np.bincount(cells.codes[cluster], column) for column in scores.T])
    return np.asarray(totals.var(axis=1) * totals.shape[1])


def residual_weights(
    plug_in: PlugIn, slopes: Floats, is_richer: bool, is_linked: Mask | None = None
) -> Iterator[tuple[Model, Floats, Floats, Floats]]:
    """Yield (model, pulls, residuals, residual variances) for each model, outermost first.

    A pull is the weight of a row's residual in an estimate's error. The pulls have a column for
    each estimate and, if `is_richer`, then another for each under the richer models. `slopes` is as
    in `check`. If `is_linked` is given, each estimate's `Check.is_from_link` is written into it.
    """
    count, fitted = slopes.shape[1], plug_in.slopes
    readers: dict[Model, list[tuple[Prediction, Floats]]] = {m: [] for m in plug_in.models}
    for top, slope in zip(plug_in.tops, slopes, strict=True):
        readers[top.model].append((top, np.tile(slope, (1, 1 + is_richer))))
    inverses: dict[Hashable, list[Floats]] = {}
    for model in reversed(plug_in.models):
        reads, weights = readers.pop(model), model.rows.weights
        treated = {name for read, _ in reads for name, _ in read.reading.at + read.reading.copied}
        # A curved model has some of the products already.
        waves = _WAVES if model.fit in plug_in.curved else 1
        features, extra = model.fit.features, None
        if is_richer:
            extra = extra_terms(
                plug_in.study, features, model.rows, treated, _UNITS_FOR_A_PRODUCT, waves
            )
        means = model.design @ fitted[model]
        means = glm.expit(means) if model.is_logistic else means
        steepness, width = _link_derivative(model, means), model.design.shape[1]
        own = Prediction(model, Reading(model.fit, (), ()), model.rows, model.design)
        gradient = sum(
            design.T @ steep[part]
            for read, pull in reads
            for steep in [pull * _link_derivative(model, read(fitted))[:, None]]
            for part, design in _design_chunks(plug_in, read, extra)
        )
        if is_linked is not None and model.is_logistic and model.fit.is_innermost:
            is_linked |= _is_from_link(plug_in, reads, extra, count)
        kept = list(_design_chunks(plug_in, own, extra)) if len(weights) <= _CHUNK else None
        # Linear models that differ only in their targets have the same curvature.
        key = model if model.is_logistic else (id(model.design), features, frozenset(treated))
        if key not in inverses:
            curvature = sum(
                glm.gram(design, weights[part] * steepness[part])
                for part, design in kept or _design_chunks(plug_in, own, extra)
            )
            # Otherwise one term that a few rows determine would drown the others in its noise.
            ridge = np.diag(
                _RIDGE * np.diag(curvature) * (np.arange(len(np.diag(curvature))) >= width)
            )
            inverses[key] = [
                np.linalg.pinv(np.asarray(curvature + ridge)[:end, :end], 1e-10, hermitian=True)
                for end in [width, None][: 1 + is_richer]
            ]
        turned = _apply_inverses(inverses[key], np.asarray(gradient), count)
        pulls = np.vstack(
            [design @ turned for _, design in kept or _design_chunks(plug_in, own, extra)]
        )
        pulls *= weights[:, None]
        residuals = plug_in.target(model, fitted) - means
        yield model, pulls, residuals, steepness * (weights @ residuals**2) / (weights @ steepness)
        for read in model.inputs:
            others = [other(fitted) for other in model.inputs if other is not read]
            readers[read.model].append((read, pulls * np.prod([model.factor, *others], 0)[:, None]))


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


def _apply_inverses(inverses: Sequence[Floats], gradient: Floats, count: int) -> Floats:
    """Multiply each inverse Hessian by its own block of `count` columns of `gradient`.

    An inverse covers only the first terms, as many as its size. The result is 0 for later terms.
    """
    found = np.zeros_like(gradient)
    for at, inverse in enumerate(inverses):
        part = slice(len(inverse)), slice(at * count, (at + 1) * count)
        found[part] = inverse @ gradient[part]
    return found


def _link_derivative(model: Model, means: Floats) -> Floats:
    """Return the derivative of each fitted mean in the linear predictor: p(1 - p), or 1."""
    return means * (1 - means) + 1e-12 if model.is_logistic else np.ones(len(means))
