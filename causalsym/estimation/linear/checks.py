"""Refusing or widening the interval of an estimate in a linear model.

A weak instrument makes a divisor that may be 0, and then no interval of finite length is right. So
a formula is refused if the interval for an instrument's strength includes 0.
"""

from collections.abc import Sequence
from copy import copy
from math import inf
from operator import itemgetter
from statistics import NormalDist

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.checks.unseen_events import refuse_constant_arm
from causalsym.estimation.intervals import Estimates
from causalsym.estimation.linear.study import ROUNDING, LinearStudy, as_t, instrument_phrases
from causalsym.language.terms import Level
from causalsym.linear.kernel.formulas import Solution, Step
from causalsym.tables.levels import Floats
from causalsym.tables.scaled_columns import ScaledColumns

STRONG = 10
"""The first-stage F below which an instrument is reported as weak."""
FEWEST_ROWS, FEW_ROWS = 5, 30
"""A coefficient that rests on under FEWEST_ROWS rows gets no interval; under FEW_ROWS, a wider."""
_ONE_ERROR = 0.68
"""The confidence of an interval that reaches one standard error each way."""


def check_instrument(step: Step, strength: float, drawn: Floats, confidence: float) -> str:
    """Return a sentence with the step's first-stage F. Raise `DataError` if F is too small.

    `drawn` holds the resampled values of `strength`.
    """
    point, draws = as_t(strength), as_t(drawn)
    f = float(point) ** 2 / max(float(np.var(draws)), ROUNDING**2)
    needed = NormalDist().inv_cdf((1 + confidence) / 2) ** 2
    subject, causes = instrument_phrases(step)
    if f < needed:
        raise DataError(
            f"{subject} too weak for {causes}: the first-stage F is {f:.2f}, and below "
            f"{needed:.2f} a {100 * confidence:g}% interval has no ends"
        )
    weak = f" Below {STRONG}, the estimate leans towards that of a regression." * (f < STRONG)
    return f"T{subject[1:]} related to {causes}: the first-stage F is {f:,.1f}.{weak}"


def rows_freedom(columns: ScaledColumns, step: Step) -> float:
    """Return the degrees of freedom from the number of rows that carry the step's instruments.

    An instrument that is 1 in k rows of many, and 0 in the rest, is carried by about k rows, and
    resamples of a few rows show too little noise. Too few raise `DataError`.
    """
    cells, freedom = columns.cells, inf
    for name in (row.variable for row in step.instruments if row.variable not in step.given):
        shares = cells.weights * columns.residuals(name, step.given) ** 2
        count = shares.sum() ** 2 / (shares**2 / np.maximum(cells.nominal_units, ROUNDING)).sum()
        if round(count) < FEWEST_ROWS:
            raise DataError(
                f"nearly all the variation of {name} is in fewer than {FEWEST_ROWS} rows, too few "
                "for an interval: pass resamples=0 for the value alone"
            )
        freedom = min(freedom, count - 1 if count < FEW_ROWS else inf)
    return float(freedom)


def residual_share(columns: ScaledColumns, solutions: Sequence[Solution]) -> float:
    """Return (n - p) / n for the widest step: the share of the noise that its residuals show."""
    steps = [step for solution in solutions for step in solution.certificate.steps]
    names = [{step.cause, *step.columns, *step.given} for step in steps]
    terms = max([sum(len(columns.places[v]) for v in own) for own in names], default=0)
    return max(1 - terms / float(columns.cells.nominal_units.sum()), ROUNDING)


def refuse_constant_arms(study: LinearStudy, step: Step, estimates: Estimates) -> None:
    """Refuse an interval if the outcome is constant at one level of a binary instrument.

    No resample shows that arm's noise. It passes if other outcomes there would hardly matter.
    """
    columns, outcome, places = study.columns, step.target.variable, range(len(estimates.points))
    cells, [at] = columns.cells, columns.places[outcome]
    for name in (row.variable for row in step.instruments):
        for code, level in enumerate(cells.levels[name] if two_levels(columns, name) else ()):
            inside, values = cells.codes[name] == code, columns.matrix[:, at]
            if np.ptp(values[inside]):
                continue
            size, gaps = cells.nominal_units[inside].sum(), np.abs(values - values[inside][0])
            other = copy(columns)
            other.matrix = columns.matrix.copy()
            # One unit there gets another outcome, as far off as those that make the variance.
            other.matrix[inside, at] += np.average(gaps, weights=cells.weights * gaps) / size
            moves = (study.at(cells.weights[:, None], other) - study.points)[places, 0]
            # From percentiles, since the resamples of a ratio have long tails.
            ends = [estimates.summary(itemgetter(place), _ONE_ERROR).interval for place in places]
            errors = np.ptp(np.array(ends), axis=1) / 2
            frame = columns.margins.frames[0]
            refuse_constant_arm(size, frame, ((name, level),), outcome, moves, errors)


def two_levels(columns: ScaledColumns, name: str) -> Sequence[Level]:
    """Return the levels of the column `name` if it has exactly two, and otherwise ()."""
    levels = columns.margins.levels[name].all
    return levels if len(levels) == 2 else ()
