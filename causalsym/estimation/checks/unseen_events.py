"""Refuses or widens an interval that rests on a group whose outcomes are all the same.

Such a group, like an arm with no events, shows none of its noise in residuals or resamples. It
"matters" if two units with another outcome would move an estimate by more than its standard error.
"""

from collections.abc import Sequence, Set
from math import inf

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.checks.diagnostics import possible_range
from causalsym.estimation.checks.sparse_data import ADVICE, AT_THE_END, LEAST_FREEDOM
from causalsym.estimation.counting import CountedTerm, Counting
from causalsym.estimation.parametric.plug_in import PlugIn
from causalsym.estimation.regressions.nesting import Reading
from causalsym.estimation.regressions.rows import Rows
from causalsym.estimation.robust.one_step import OneStep
from causalsym.language.node import postorder
from causalsym.render.prose import listed
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import Floats, cell_text
from causalsym.tables.needs import Fixed
from causalsym.tables.steps import Draw, Step, spread, summed_onto

_UNSEEN = 2
"""The number of unseen events to allow for.

Otherwise no events against up to four would pass for an effect, which no exact test allows.
"""


def refuse_unseen_events(
    model: PlugIn | OneStep, slopes: Floats, errors: Floats, outcomes: Set[str]
) -> None:
    """Raise `DataError` if a group with an estimated risk of 0 or 1 matters to an estimate.

    `slopes` has the estimates' derivatives, a row for each mean. `errors` are standard errors.
    """
    study = model.study
    for mean, value, slope in zip(model.nested.means, model.means, slopes, strict=True):
        low, high = possible_range(study, mean)
        is_at_end = min(abs(value - low), abs(value - high)) <= AT_THE_END
        readings = [each for each in postorder(mean) if isinstance(each, Reading)]
        for reading in readings if high - low < inf else ():
            fit, whole = reading.regression, study.all_rows(reading.regression.frame)
            if not fit.is_innermost or outcomes.isdisjoint(fit.summed):
                continue
            # A parametric model of the outcome learns a subgroup's risk from the other rows too.
            fits = [each.regression for each in readings] if isinstance(model, OneStep) else [fit]
            asked = study.in_subgroup(whole, fits, outcomes)
            rows = whole.where(study.at_levels_of(whole, reading) & asked)
            moves = slope * (high - low)
            _refuse_constant_strata(model, reading, whole.where(asked), rows, moves, errors)
            if not len(rows) or (asked.all() and not is_at_end):
                continue
            size = study.units(fit.frame)[rows.origin].sum()
            share = np.average(asked, weights=whole.weights)
            matters = _matters(slope * share * (high - low or 1) / size, errors)
            if matters and not np.ptp(study.observed_target(rows, fit)):
                names = [name for name in fit.summed if name in outcomes]
                raise _no_events_error(size, fit.frame, reading.at, names, not asked.all())


def _refuse_constant_strata(
    model: PlugIn | OneStep, reading: Reading, asked: Rows, own: Rows, moves: Floats, errors: Floats
) -> None:
    """Refuse a covariate's level that matters, whose risk is learnt only from equal outcomes.

    `asked` are the rows of the query's subgroup, and `own` those of them at the reading's levels.
    `moves` has each estimate's change if the mean crossed its whole range.
    """
    study, fit = model.study, reading.regression
    names = [v for v in reading.reads if v in fit.features and not study.is_continuous(v)]
    if isinstance(model, PlugIn):
        terms = [{v for block in term for v in block.variables} for term in model.form.terms(fit)]
        names = [v for v in names if any(v in t and t & dict(reading.at).keys() for t in terms)]
    target = study.observed_target(own, fit)
    cells, units = study.cells_in[fit.frame], study.units(fit.frame)[own.origin]
    for name in names if len(np.unique(target)) == 2 else ():
        codes, count = cells.codes[name], len(study.levels[name])
        sizes = np.bincount(codes[own.origin], units, count)
        events = np.bincount(codes[own.origin], units * (target == target.max()), count)
        shares = np.bincount(codes[asked.origin], asked.weights, count) / cells.weights.sum()
        pulls = np.where((sizes > 0) & ((events == 0) | (events == sizes)), shares, 0)
        at = int(np.argmax(pulls / np.maximum(sizes, 1)))
        if pulls[at] and _matters(moves * pulls[at] / sizes[at], errors):
            stratum = (*reading.at, (name, study.levels[name].all[at]))
            raise _no_events_error(sizes[at], fit.frame, stratum, fit.summed)


def unseen_variance(plan: Counting, errors: Floats, outcomes: Set[str]) -> Floats:
    """Return the variance to add to each counted estimate for strata with a risk of 0 or 1.

    Each such stratum that matters gets the standard error at which its interval reaches the limit
    from the rule of three.
    """
    lacking = np.zeros(len(errors))
    for step, each in plan.terms.items():
        if outcomes.isdisjoint(each.need.measured) or each.ends != (0, 1):
            continue
        strata, sizes = _strata(step, each)
        sizes = spread(sizes, strata.axes, step.axes)
        # An outcome with many levels has some that a stratum lacks.
        is_pure = ((step.value == 0) | (step.value == 1)) & ~step.undefined
        if step.axes != strata.axes:
            is_pure &= step.value == 1
        for at, found in enumerate(plan.slopes):
            slopes = np.abs(found.get(step, 0)) * is_pure
            matters = _UNSEEN * slopes > errors[at] * sizes
            lacking[at] += np.sum((matters * slopes * 1.5 / (sizes + 2)) ** 2)
    return lacking


def refuse_uncounted_events(plan: Counting, errors: Floats, outcomes: Set[str]) -> None:
    """Refuse a counted estimate's interval if it rests on strata whose outcomes never vary."""
    for step, each in plan.terms.items():
        need, (low, high) = each.need, each.ends
        if not (names := [name for name in need.measured if name in outcomes]):
            continue
        slopes = [found.get(step, 0 * step.value) for found in plan.slopes]
        asked = np.any(slopes, axis=0) & ~step.undefined
        at_low, at_high = (np.isclose(step.value, end, 1e-12, 0) & asked for end in (low, high))
        is_alike = (at_low == asked).all() or (at_high == asked).all()
        # Where other strata have events, only an interval of no width is plainly too narrow.
        judged = is_alike | (errors <= AT_THE_END**2 * (1 + np.abs(plan.values)))
        if not judged.any() or not (ends := at_low | at_high).any():
            continue
        strata, sizes = _strata(step, each)
        is_read = summed_onto(strata.axes, (1.0 * asked, step.axes)) > 0
        size = sizes[is_read].sum()
        # Uneven risks too, since an indirect effect stays as it is when all strata move alike.
        uneven = np.random.default_rng(0).random(ends.shape)
        risks = np.where(at_low, 1, -1) * ends * np.concatenate([ends, uneven], axis=-1) / size
        moves = np.array([(risks * slope).reshape(-1, 2).sum(axis=0) for slope in slopes])
        if _matters(min(high - low or 1, 1) * np.abs(moves).max(axis=1)[judged], errors[judged]):
            if is_alike:
                raise _no_events_error(size, need.frame, need.conditions, names, size < sizes.sum())
            raise DataError(
                f"the estimate rests on rows of {need.frame.label} that do not differ in what it "
                f"asks of {listed(names)}, so they give no standard error: {ADVICE}"
            )


def refuse_constant_arm(
    size: float, frame: Frame, arm: Fixed, outcome: str, moves: Floats, errors: Floats
) -> None:
    """Raise `DataError` if an `arm` of `size` units with one outcome matters, in a linear model.

    `moves` has the change in each estimate if one of those units had another outcome.
    """
    if _matters(moves, errors):
        raise _no_events_error(size, frame, arm, [outcome])


def _strata(step: Step, term: CountedTerm) -> tuple[Step, Floats]:
    """Return the step for a term's divisor, and the number of units in each of its strata."""
    strata, units = step.inputs[1], Draw(term.cells.nominal_units[:, None], None)
    return strata, strata.compute([], {term.cells: units})


def _matters(moves: Floats, errors: Floats) -> bool:
    """Whether two unseen events, each of which causes `moves`, would exceed a standard error."""
    return bool((_UNSEEN * np.abs(moves) > errors + AT_THE_END**2).any())


def _no_events_error(
    size: float, frame: Frame, at: Fixed, names: Sequence[str], is_part: bool = False
) -> DataError:
    """Return the error for `size` rows, at the levels `at`, that all have the same outcome.

    `is_part` says that they are only the rows in the query's subgroup.
    """
    group = f" with {cell_text(at)}" * bool(at) + " in the query's subgroup" * bool(is_part)
    if size < LEAST_FREEDOM:
        return DataError(f"too few rows of {frame.label}{group} for an interval: {ADVICE}")
    return DataError(
        f"the {size:,.0f} rows of {frame.label}{group} all have the same outcome in "
        f"{listed(names)}, so they give no standard error, though another outcome may have a "
        f"chance of about 3 in {size:,.0f}: {ADVICE}"
    )
