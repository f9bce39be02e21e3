"""Tests whether the form of the parametric models has biased an estimate, or fixed its value.

To first order, an estimate's error is a weighted sum of residuals (see `residuals`). "Richer"
models also have products and powers of their columns, and so weigh the residuals otherwise. The
change in the sum is how far the estimate would move, which is 0 on average if the form is right.
"""

from dataclasses import dataclass

import numpy as np

from causalsym.estimation.parametric.plug_in import PlugIn
from causalsym.estimation.parametric.residuals import Residuals, residuals_of
from causalsym.estimation.regressions.rows import group_totals
from causalsym.estimation.regressions.study import Study
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import Floats, Mask
from causalsym.tables.steps import Draw

_MISFIT = 4
"""How many standard errors the slope of one extra term must pass to show a model wrong."""
_BEYOND_CHANCE, _TOO_FAR = 2.5, 1.5
"""A bias is a shift of over so many of its own standard errors, and so many of the estimate's."""
_NEGLIGIBLE = 0.25
"""By how many standard errors an end of the richer models' interval may lie outside, unheeded."""
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Check:
    """The result of the specification test for one estimate."""

    is_forced: bool
    """Whether the models' form fixes the estimate whatever the data, for lack of some terms."""
    ignored: tuple[str, ...]
    """The outcomes of a model that cancels from the estimate only because terms are lacking."""
    is_from_link: bool
    """Whether the estimate is an interaction that a logistic model has only through its link."""
    is_biased: bool
    """Whether the data show that the form has moved the estimate too far for it to stand."""
    shift: float
    """How far richer models would move the estimate; 0 if the data cast no doubt on the form."""
    widening: float
    """How many times as large the standard error is with those models; 1 if there is no doubt."""


def check(plug_in: PlugIn, slopes: Floats, cluster: str | None) -> list[Check]:
    """Test the models' form, and return a `Check` for each estimate.

    `slopes` has the estimates' derivatives in the means: a row for each mean.
    """
    study, count = plug_in.study, slopes.shape[1]
    scores: dict[Frame, Floats] = {}
    even_variance, size = np.zeros(count), np.zeros(count)
    ignored: list[tuple[str, ...]] = [()] * count
    is_linked, is_misfit = np.zeros((2, count), dtype=bool)
    for found in residuals_of(plug_in, slopes, is_richer=True):
        model, pulls, residuals = found.model, found.pulls, found.values
        cells, change = study.cells_in[model.fit.frame], pulls[:, count:] - pulls[:, :count]
        totals = scores.setdefault(model.fit.frame, np.zeros((len(cells.weights), 2 * count)))
        totals += group_totals(model.rows.origin, pulls * residuals[:, None], len(totals))
        units = study.units(model.fit.frame)[model.rows.origin]
        even_variance += (found.variances / units) @ change**2
        size += np.abs(found.target) @ np.abs(pulls[:, count:])
        plain, richer = (np.abs(residuals) @ np.abs(pulls)).reshape(2, count)
        for at in np.flatnonzero((plain < _ROUNDING * richer) & (richer > _ROUNDING * size)):
            ignored[at] = tuple(model.fit.summed) or ignored[at]
        is_linked |= found.is_from_link
        is_misfit |= _is_misfit(plug_in, found, cluster) & (richer > _ROUNDING * size)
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
    # Once a model is known to be wrong, chance is no excuse for a shift.
    chance *= ~is_misfit
    least = np.maximum(_BEYOND_CHANCE * chance, _TOO_FAR * error)
    # A shift over its own standard error is an estimate of a squared bias that is above 0.
    is_doubted = np.abs(shift) > np.maximum(chance, _ROUNDING * size)
    is_doubted &= np.abs(shift) + 2 * np.maximum(richer_error - error, 0) > _NEGLIGIBLE * error
    shift *= is_doubted
    widening = np.divide(richer_error, error, out=np.ones(count), where=is_doubted & (error > 0))
    numbers = [each.tolist() for each in (is_linked, np.abs(shift) > least, shift, widening)]
    return list(map(Check, is_forced.tolist(), ignored, *numbers))


def _is_misfit(plug_in: PlugIn, found: Residuals, cluster: str | None) -> bool:
    """Whether a score test shows that a model lacks one of its extra terms.

    The variance comes from the residuals themselves, to allow for uneven noise and for clusters.
    """
    model, frame = found.model, found.model.fit.frame
    cells = len(plug_in.study.cells_in[frame].weights)
    scores = group_totals(model.rows.origin, found.wanted * found.values[:, None], cells)
    errors = np.sqrt(_variance(plug_in.study, frame, scores, cluster)) if scores.size else 0
    size = np.abs(found.target) @ np.abs(found.wanted)
    return bool((np.abs(scores.sum(axis=0)) > np.maximum(_MISFIT * errors, 1e-6 * size)).any())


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
    totals = group_totals(cells.codes[cluster], scores).T
    return np.asarray(totals.var(axis=1) * totals.shape[1])
