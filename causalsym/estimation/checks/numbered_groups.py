"""Tells a column of codes, such as hospitals numbered 1 to 200, from a quantity such as age.

The mean at one age is near those at the ages beside it. The mean in one hospital is not, so a
regression on its number leaves its confounding in the estimate.
"""

from collections.abc import Iterable, Set

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.regressions.nested import NestedFormulas
from causalsym.estimation.regressions.rows import Study
from causalsym.linear.kernel.formulas import Step
from causalsym.tables.levels import Floats
from causalsym.tables.moments import ScaledColumns

_SAMPLE, _FEWEST_VALUES, _UNITS_A_VALUE = 50_000, 12, 3
_BEYOND_CHANCE, _ROUNDING = 5, 1e-12
_ONE_JUMP = 3
"""No value counts for more standard errors than this, so that a step at one age passes."""
_OVERLAPPING = 1.94
"""Neighbouring second differences share means, which raises their sum's variance by this."""


def refuse_numbered_groups(nested: NestedFormulas, study: Study, treatments: Set[str]) -> None:
    """Raise `DataError` if a covariate that is read as a quantity behaves like codes of groups."""
    for fit, reading in {each.regression: each for each in nested.readings}.items():
        arm = tuple([pair for pair in reading.at if pair[0] in treatments][-1:])
        names = [v for v in reading.reads if not study.is_categorical(v)]
        if not (arm and names and fit.is_innermost):
            continue
        rows = study.all_rows(fit.frame)
        rows = rows.where(study.usable_rows(rows, reading)).where(slice(_SAMPLE))
        treated = study.having(rows, arm).astype(float)
        units = study.units(fit.frame)[rows.origin]
        outcome = study.observed_target(rows, fit)
        for name in names:
            column = study.column(rows, name)
            if not (column % 1).any() and _jump_together(column, units, treated, outcome):
                raise DataError(
                    f"{name} is read as a quantity, but {arm[0][0]} and the outcome jump together "
                    f"from each of its values to the next, as with the codes of sites: store "
                    f"{name} as text or as a category, or declare its levels"
                )


def refuse_uneven_covariates(columns: ScaledColumns, step: Step, cluster: str | None) -> None:
    """Raise `DataError` if one slope for a covariate of few values biases a step of a linear model.

    The bias is the part of an instrument's moment condition that lies between the covariate's
    values. It must pass `_BEYOND_CHANCE` of its own standard errors, and one of the moment's.
    """
    cells, matrix, units = columns.cells, columns.matrix, columns.cells.nominal_units
    root = np.sqrt(cells.weights)[:, None]

    def residuals(name: str, given: Iterable[str]) -> Floats:
        design = matrix[:, [at for v in given for at in columns.places[v]]]
        own = matrix[:, columns.places[name][0]]
        return np.asarray(
            own - design @ np.linalg.lstsq(root * design, root[:, 0] * own, rcond=None)[0]
        )

    def error(scores: Floats) -> float:
        if cluster and cluster in cells.codes:
            return float(np.linalg.norm(np.bincount(cells.codes[cluster], cells.weights * scores)))
        return float(np.linalg.norm(cells.weights * scores / np.sqrt(units)))

    names = [v for v in step.given if v not in columns.categories]
    names = [v for v in names if 2 < len(cells.levels[v]) <= units.sum() / _UNITS_A_VALUE]
    instruments = [row.variable for row in step.instruments if row.variable not in step.given]
    if not names or step.target.variable in instruments:
        return
    noise = residuals(step.target.variable, [*step.given, *instruments])
    for instrument in instruments:
        varied = residuals(instrument, step.given)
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
def _jump_together(column: Floats, units: Floats, treated: Floats, outcome: Floats) -> bool:
    """Whether treatment and outcome jump together between neighbouring values of `column`.

    The second differences of their means must be correlated beyond chance, and by enough to bias
    the estimate. `units` has the number of units in each row.
    """
    places = np.unique(column, return_inverse=True)[1]
    sizes = np.bincount(places, units)
    if not _FEWEST_VALUES <= len(sizes) <= units.sum() / _UNITS_A_VALUE:
        return False
    means = np.array([np.bincount(places, units * each) / sizes for each in (treated, outcome)])
    within = np.array([treated, outcome]) - means[:, places]
    (first, both), (_, second) = (within * units) @ within.T / (units.sum() - len(sizes))
    means[1] -= both / first * means[0]  # The treatment's own effect is no sign of confounding.
    bends = np.diff(means, 2) / np.sqrt([[first], [second - both**2 / first]])
    scores = (bends / np.sqrt(np.convolve(1 / sizes, [1, 4, 1], "valid"))).clip(
        -_ONE_JUMP, _ONE_JUMP
    )
    chance = np.sqrt(_OVERLAPPING * scores.shape[1])
    bias = abs(np.median(bends[0] * bends[1])) * np.sqrt(units.sum()) / 6
    return bool(abs(scores[0] @ scores[1]) > _BEYOND_CHANCE * chance and bias > 1 / 4)
