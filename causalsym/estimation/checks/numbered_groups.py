"""Tells a column of codes, such as hospitals numbered 1 to 200, from a quantity such as age.

The mean at one age is near those at the ages beside it. The mean in one hospital is not, so a
regression on its number leaves its confounding in the estimate.
"""

from collections.abc import Container, Set

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.regressions.nested import NestedFormulas
from causalsym.estimation.regressions.study import Study
from causalsym.linear.kernel.formulas import Step
from causalsym.tables.levels import Codes, Floats, Mask
from causalsym.tables.scaled_columns import ScaledColumns

_SAMPLE, _FEWEST_VALUES, _UNITS_A_VALUE = 50_000, 12, 3
_BEYOND_CHANCE, _ROUNDING = 5, 1e-12
_MOST_CAUSES = 10
_ONE_JUMP = 3
"""No value counts for more standard errors than this, so that a step at one age passes."""
_OVERLAPPING = 1.94
"""Neighbouring second differences share means, which raises their sum's variance by this."""


def refuse_numbered_groups(
    nested: NestedFormulas, study: Study, causes: Set[str], categories: Container[str]
) -> None:
    """Raise `DataError` if a covariate that is read as a quantity behaves like codes of groups.

    `causes` are the treatments and their descendants: those whose effects it could confound.
    `categories` are columns of numbers that a model formula codes as categories.
    """
    for fit, reading in {each.regression: each for each in nested.readings}.items():
        names = [v for v in reading.reads if not (study.is_categorical(v) or v in categories)]
        if not (names and fit.is_innermost):
            continue
        rows = study.all_rows(fit.frame)
        rows = rows.where(study.complete(rows, fit.features)).where(slice(_SAMPLE))
        units, usable = study.units(fit.frame)[rows.origin], study.usable_rows(rows, reading)
        outcome = study.observed_target(rows, fit)
        for name in names if usable.any() else ():
            places = np.unique(study.column(rows, name), return_inverse=True)[1]
            if not _FEWEST_VALUES <= places.max() + 1 <= units.sum() / _UNITS_A_VALUE:
                continue
            for cause in [v for v in fit.features if v in causes and v != name][-_MOST_CAUSES:]:
                values = study.column(rows, cause)
                if study.is_categorical(cause):
                    values = 1.0 * (values == values[usable][0])
                if _jump_together(places, units, values, outcome, usable):
                    raise DataError(
                        f"{name} is read as a quantity, but {cause} and the outcome jump together "
                        f"from each of its values to the next, as with the codes of sites: store "
                        f"{name} as a category, or in quotes in a file, or declare its levels"
                    )


def refuse_uneven_covariates(columns: ScaledColumns, step: Step, cluster: str | None) -> None:
    """Raise `DataError` if one slope for a covariate of few values biases a step of a linear model.

    The bias is the part of an instrument's moment condition that lies between the covariate's
    values. It must pass `_BEYOND_CHANCE` of its own standard errors, and one of the moment's.
    """
    cells, units = columns.cells, columns.cells.nominal_units

    def error(scores: Floats) -> float:
        if cluster and cluster in cells.codes:
            return float(np.linalg.norm(np.bincount(cells.codes[cluster], cells.weights * scores)))
        return float(np.linalg.norm(cells.weights * scores / np.sqrt(units)))

    names = [v for v in step.given if v not in columns.categories]
    names = [v for v in names if 2 < len(cells.levels[v]) <= units.sum() / _UNITS_A_VALUE]
    instruments = [row.variable for row in step.instruments if row.variable not in step.given]
    if not names or step.target.variable in instruments:
        return
    noise = columns.residuals(step.target.variable, [*step.given, *instruments])
    for instrument in instruments:
        varied = columns.residuals(instrument, step.given)
        for name in names:
            codes = cells.codes[name]
            sizes = np.bincount(codes, cells.weights).clip(1e-300)
            between = (np.bincount(codes, cells.weights * varied) / sizes)[codes] * noise
            least = max(
                _BEYOND_CHANCE * error(between), error(varied * noise), _ROUNDING * sizes.sum()
            )
            if abs(cells.weights @ between) > least:
                raise DataError(
                    f"a linear model gives {name} one slope, but {instrument} and "
                    f"{step.target.variable} both leave that line at its values, which biases the "
                    f"estimate: store {name} as text or as a category"
                )


@np.errstate(all="ignore")
def _jump_together(
    places: Codes, units: Floats, treated: Floats, outcome: Floats, usable: Mask
) -> bool:
    """Whether a cause and the outcome jump together between neighbouring values of a column.

    The second differences of their means must be correlated beyond chance, and by enough to bias
    the estimate. For each row, `places` has the rank of its value, `units` its number of units, and
    `usable` whether its outcome is known.
    """
    sizes, known = np.bincount(places, units), np.bincount(places, units * usable)
    # A censored row takes the mean outcome at its value, which adds no evidence.
    filler = np.bincount(places, units * usable * outcome) / known
    filler[known == 0] = np.average(outcome, weights=units * usable)
    outcome = np.where(usable, outcome, filler[places])
    means = np.array([np.bincount(places, units * each) / sizes for each in (treated, outcome)])
    within = np.array([treated, outcome]) - means[:, places]
    (first, both), (_, second) = (within * units) @ within.T / (units.sum() - len(sizes))
    means[1] -= both / first * means[0]  # The treatment's own effect is no sign of confounding.
    bends = np.diff(means, 2) / np.sqrt([[first], [second - both**2 / first]])
    bends[1] *= known.sum() / sizes.sum()
    scores = (bends / np.sqrt(np.convolve(1 / sizes, [1, 4, 1], "valid"))).clip(
        -_ONE_JUMP, _ONE_JUMP
    )
    chance = np.sqrt(_OVERLAPPING * scores.shape[1])
    bias = abs(np.median(bends[0] * bends[1])) * np.sqrt(units.sum()) / 6
    return bool(abs(scores[0] @ scores[1]) > _BEYOND_CHANCE * chance and bias > 1 / 4)
