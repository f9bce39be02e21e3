"""HiGHS, for a series of linear programmes that differ mostly in their numbers.

Each resample of the data gives a programme, which is solved for the same few objectives in the same
order. So each of those *runs* has its own instance of HiGHS. While the coefficients stay the same,
that keeps its factorised basis, and is sent only the new ranges and costs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from causalsym.errors import MissingExtraError

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]

MAX_INSTANCES = 12
"""Later runs share the last instance."""


class Matrix(NamedTuple):
    """The coefficients of a programme's constraints, each with its row and column."""

    rows: Indices
    columns: Indices
    values: Floats


class Solution(NamedTuple):
    """An optimal point, and the multiplier of each constraint there."""

    point: Floats
    duals: Floats


class Solver:
    """Solves programmes, each run from the basis of the same run in the previous programme.

    If there is no such basis, a run starts from that of the run before it.
    """

    def __init__(self) -> None:
        try:
            import highspy
        except ImportError:
            raise MissingExtraError("Computing bounds", "bounds") from None
        self._highspy: Any = highspy
        self._instances: dict[int, Any] = {}
        self._held: dict[int, tuple[object, ...]] = {}
        """The shape and the coefficients of the programme that each instance holds."""
        self._bases: dict[tuple[int, int, int], Any] = {}
        """The last optimal basis, by the run and the numbers of rows and columns."""

    def solve(
        self, run: int, matrix: Matrix, sides: Floats, box: Floats, costs: Floats, most_pivots: int
    ) -> tuple[Solution | None, int]:
        """Minimise the costs. Return the optimum, if one is found, and the number of pivots.

        `sides` has the range of each constraint, and `box` that of each unknown, as two rows.
        """
        place, height, width = min(run, MAX_INSTANCES - 1), sides.shape[1], len(costs)
        if place not in self._instances:
            self._instances[place] = self._instance()
        highs, columns = self._instances[place], np.arange(width, dtype=np.int32)
        held = height, width, *[array.tobytes() for array in matrix]
        if is_new := held != self._held.get(place):
            self._held[place] = held
            _load(highs, matrix, sides, box)
        else:
            highs.changeRowsBounds(height, np.arange(height, dtype=np.int32), *sides)
            highs.changeColsBounds(width, columns, *box)
        highs.changeColsCost(width, columns, costs)
        key = run, height, width
        if is_new or place == MAX_INSTANCES - 1:
            if basis := self._bases.get(key) or self._bases.get((run - 1, height, width)):
                highs.setBasis(basis)
        highs.setOptionValue("simplex_iteration_limit", most_pivots)
        highs.setOptionValue("solver", "ipm" if width > 3_000 else "simplex")
        highs.run()
        info = highs.getInfo()
        pivots = info.simplex_iteration_count + 100 * info.ipm_iteration_count
        if highs.getModelStatus() != self._highspy.HighsModelStatus.kOptimal:
            del self._held[place]
            return None, pivots
        self._bases[key], found = highs.getBasis(), highs.getSolution()
        point, duals = (np.fromiter(each, float) for each in (found.col_value, found.row_dual))
        return Solution(point, duals), pivots

    def _instance(self) -> Any:
        highs = self._highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("primal_feasibility_tolerance", 1e-10)
        highs.setOptionValue("dual_feasibility_tolerance", 1e-10)
        highs.setOptionValue("ipm_iteration_limit", 200)
        # Presolve's aggregator can take ten times as long as the solution, and no limit counts it.
        highs.setOptionValue("presolve_rule_off", 1 << 12)
        return highs


def _load(highs: Any, matrix: Matrix, sides: Floats, box: Floats) -> None:
    """Replace the programme that an instance holds."""
    highs.clearModel()
    highs.addVars(box.shape[1], *box)
    order, height = np.argsort(matrix.rows, kind="stable"), sides.shape[1]
    starts = np.searchsorted(matrix.rows[order], np.arange(height)).astype(np.int32)
    highs.addRows(height, *sides, len(order), starts, matrix.columns[order], matrix.values[order])
