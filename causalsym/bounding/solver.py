"""HiGHS, for a series of linear programmes that differ mostly in their numbers.

Each resample of the data gives a programme, which is solved for the same few objectives in the same
order. The basis that was best for one of those *runs* is nearly so for the same run next time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from causalsym.errors import MissingExtraError

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]

LONG_ROW = 2_000
"""Past this length of a row, presolve keeps only the rules that are not quadratic in it."""
_AGGREGATOR, _QUADRATIC_RULES = 1 << 12, 0b111111 << 10
"""Rules of presolve, as bits. The aggregator can take ten times as long as the solution."""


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
        self._highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("primal_feasibility_tolerance", 1e-10)
        self._highs.setOptionValue("dual_feasibility_tolerance", 1e-10)
        self._highs.setOptionValue("ipm_iteration_limit", 200)
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._matrix: Matrix | None = None
        self._sides = np.empty((2, 0))
        self._bases: dict[tuple[int, int, int], Any] = {}
        """The last optimal basis, by the run and the numbers of rows and columns."""

    def solve(
        self, run: int, matrix: Matrix, sides: Floats, box: Floats, costs: Floats, most_pivots: int
    ) -> tuple[Solution | None, int]:
        """Minimise the costs. Return the optimum, if one is found, and the number of pivots.

        `sides` has the range of each constraint, and `box` that of each unknown, as two rows.
        """
        highs, width = self._highs, len(costs)
        if matrix is not self._matrix or not np.array_equal(sides, self._sides):
            self._load(matrix, sides, width)
        columns, height = np.arange(width, dtype=np.int32), sides.shape[1]
        highs.changeColsBounds(width, columns, *box)
        highs.changeColsCost(width, columns, costs)
        if basis := self._bases.get(key := (run, height, width)):
            highs.setBasis(basis)
        # From a basis that is nearly right, Devex pricing (1) beats setting up steepest edges.
        highs.setOptionValue("simplex_dual_edge_weight_strategy", 1 if basis else -1)
        highs.setOptionValue("solver", "ipm" if width > 3_000 and not basis else "simplex")
        highs.setOptionValue("simplex_iteration_limit", most_pivots)
        highs.run()
        info = highs.getInfo()
        pivots = info.simplex_iteration_count + 100 * info.ipm_iteration_count
        if highs.getModelStatus() != self._optimal:
            highs.clearSolver()
            return None, pivots
        self._bases[key], found = highs.getBasis(), highs.getSolution()
        point, duals = (np.fromiter(each, float) for each in (found.col_value, found.row_dual))
        return Solution(point, duals), pivots

    def _load(self, matrix: Matrix, sides: Floats, width: int) -> None:
        """Replace the constraints that HiGHS holds."""
        highs, (rows, columns, values) = self._highs, matrix
        self._matrix, self._sides = matrix, sides.copy()
        order, lengths = np.argsort(rows, kind="stable"), np.bincount(rows, None, sides.shape[1])
        starts = (np.cumsum(lengths) - lengths).astype(np.int32)
        highs.clearModel()
        highs.addVars(width, np.zeros(width), np.ones(width))
        highs.addRows(len(starts), *sides, len(order), starts, columns[order], values[order])
        is_long = lengths.max(initial=0) > LONG_ROW
        highs.setOptionValue("presolve_rule_off", _QUADRATIC_RULES if is_long else _AGGREGATOR)
