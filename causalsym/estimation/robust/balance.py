"""Finds confounding that the user's own learners have both left in a one-step estimate.

Right weights give a group the population's mean in every column, and a right regression leaves
residuals that no column predicts. Either is enough. Where both fail in one column, as when it is
drowned by another on a larger scale, the estimate is off by the gap in means times the slope.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.regressions.rows import Rows
from causalsym.estimation.regressions.study import Study
from causalsym.tables.levels import MANY_LEVELS, Codes, Floats

_ROWS_A_COLUMN, _MOST_COLUMNS, _SAMPLE = 10, 20, 10_000
_BEYOND_CHANCE = 3


@dataclass
class Imbalance:
    """How far one mean would move if its residuals were also regressed on the columns."""

    variance: float = 0.0
    shifts: dict[str, float] = field(default_factory=dict)
    """The part of the shift that is due to each column."""

    def add(
        self,
        study: Study,
        names: Sequence[str],
        population: tuple[Rows, Codes],
        group: tuple[Rows, Codes],
        residuals: Floats,
    ) -> None:
        """Record one fold of one regression on `names`, with its `residuals` in the `group`.

        Each set of rows is weighted as it counts in the mean, and comes with each row's unit.
        """
        names = [name for name in names if study.width(name) <= MANY_LEVELS]
        mass = population[0].weights.sum()
        # The rows are in random order.
        (wanted, units), (rows, own) = (
            (each.where(slice(_SAMPLE)), blocks[:_SAMPLE]) for each, blocks in (population, group)
        )
        count = min(len(rows) // _ROWS_A_COLUMN, _MOST_COLUMNS)
        if not (names and count and rows.weights.sum() > 0 and wanted.weights.sum() > 0):
            return
        theirs, ours = (
            np.hstack([study.coded(name, study.column(each, name)) for name in names])
            for each in (wanted, rows)
        )
        shares, weights = (each.weights / each.weights.sum() for each in (wanted, rows))
        scale = np.where(np.ptp(ours, axis=0), ours.std(axis=0), np.inf)
        gaps = (shares @ theirs - weights @ ours) / scale
        worst = np.argsort(-np.abs(gaps), kind="stable")[:count]
        theirs, ours = (
            (x[:, worst] - ours[:, worst].mean(0)) / scale[worst] for x in (theirs, ours)
        )
        inverse, residuals = np.linalg.pinv(ours, 1e-6), residuals[:_SAMPLE]
        slopes = inverse @ residuals
        # Both the slopes and the gaps are noisy.
        noise = gaps[worst] @ inverse * (residuals - residuals.mean() - ours @ slopes)
        centre = shares @ theirs @ slopes
        for blocks, errors in (
            (own, noise),
            (own, weights * (ours @ slopes - centre)),
            (units, shares * (theirs @ slopes - centre)),
        ):
            self.variance += mass**2 * float((np.bincount(blocks, errors) ** 2).sum())
        owners = np.repeat(names, [study.width(name) for name in names])[worst].tolist()
        for name, shift in zip(owners, mass * gaps[worst] * slopes, strict=True):
            self.shifts[name] = self.shifts.get(name, 0.0) + shift


def refuse_confounding(
    imbalances: Sequence[Imbalance], slopes: Floats, values: Floats, errors: Floats
) -> None:
    """Raise `DataError` if an estimate's shift is beyond chance, and over its standard error.

    `imbalances` has an entry for each mean, and `slopes` a row of the estimates' derivatives in it.
    """
    names = list(dict.fromkeys(name for each in imbalances for name in each.shifts))
    parts = np.array([[each.shifts.get(name, 0.0) for each in imbalances] for name in names])
    chances = np.sqrt(np.array([each.variance for each in imbalances]) @ slopes**2)
    for at in range(slopes.shape[1] if names else 0):
        shifts = parts @ slopes[:, at]
        if abs(shifts.sum()) > max(_BEYOND_CHANCE * chances[at], errors[at], 1e-9):
            raise DataError(
                f"the learners give {values[at]:.3g}, but neither the regression nor the weights "
                f"have adjusted for {names[np.abs(shifts).argmax()]}, which leaves a bias of about "
                f"{-shifts.sum():.2g}: scale their inputs, as make_pipeline(StandardScaler(), "
                'learner) does, or pass learner="flexible"'
            )
