"""A linear programme over bounded unknowns, solved by HiGHS, with minima certified by duals."""

from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from math import fsum, inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causalsym.bounding.limits import MAX_SOLVER_WORK
from causalsym.errors import MissingExtraError
from causalsym.language.budget import Budget

Form = Mapping[int, float]
"""A linear form: the coefficient of each unknown, by the unknown's index."""


@dataclass(frozen=True)
class Minimum:
    """The result of minimising a linear form."""

    floor: float
    """A lower bound on the minimum, which holds however badly the solver did."""
    point: NDArray[np.float64] | None
    """The solver's best point, if it found one."""
    attained: bool = False
    """Whether that point is feasible and reaches the floor, up to rounding."""


class Solver:
    """An instance of HiGHS, for a series of programmes that differ mostly in their numbers."""

    def __init__(self) -> None:
        try:
            import highspy
        except ImportError:
            raise MissingExtraError("Computing bounds", "bounds") from None
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("primal_feasibility_tolerance", 1e-10)
        self.highs.setOptionValue("dual_feasibility_tolerance", 1e-10)
        self.highs.setOptionValue("ipm_iteration_limit", 200)
        # Presolve's aggregator can take ten times as long as the solution, and no limit counts it.
        self.highs.setOptionValue("presolve_rule_off", 1 << 12)
        self.optimal = highspy.HighsModelStatus.kOptimal
        self.bases: dict[tuple[int, int, int], Any] = {}
        """The last optimal basis, by the place of a run in its programme, its rows and columns."""


class Programme:
    """A linear programme that can be extended and solved again.

    Each run starts from the basis of the same run in the solver's previous programme, or else
    from that of the run before it.
    """

    def __init__(self, solver: Solver | None = None) -> None:
        solver = solver or Solver()
        self._solver, self._optimal, self._bases = solver.highs, solver.optimal, solver.bases
        self._solver.clearModel()
        self._runs = 0
        self.box: list[tuple[float, float]] = []
        """The range of each unknown."""
        # Flat arrays, which each of many solutions can copy at once.
        self._rows, self._columns = array("i"), array("i")
        self._values, self._sides = array("d"), array("d")
        self._sent = 0
        self._sent_box: list[tuple[float, float]] = []
        self._ranges = np.empty((0, 2))
        """The box that the solver has, as an array."""
        self.work = Budget(MAX_SOLVER_WORK)
        """The solver's work, as pivots times coefficients."""

    def unknown(self, low: float = 0.0, high: float = 1.0) -> int:
        """Add an unknown with the given range, and return its index."""
        self.box.append((low, high))
        return len(self.box) - 1

    def require(self, form: Form, low: float, high: float) -> None:
        """Add the constraint low <= form <= high."""
        self._rows.fromlist([len(self._sides) // 2] * len(form))
        self._columns.fromlist(list(form))
        self._values.fromlist(list(form.values()))
        self._sides.fromlist([low, high])

    def minimise(self, objective: Form) -> Minimum:
        scale = max(map(abs, objective.values()), default=0.0) or 1.0
        costs = np.zeros(len(self.box))
        costs[list(objective)] = np.array(list(objective.values())) / scale
        box = self._ranges if self.box == self._sent_box else np.array(self.box).reshape(-1, 2)
        if self.work.left <= 0:
            return Minimum(scale * _least(costs, box), None)
        rows, columns, values = map(np.array, (self._rows, self._columns, self._values))
        sides = np.array(self._sides).reshape(-1, 2)
        self._send(costs, box, sides, rows, columns, values)
        if not self._run(len(costs), len(values)):
            return Minimum(scale * _least(costs, box), None)

        # For any multipliers y, c.x = y.Ax + (c - A'y).x, and each part is least at a corner.
        solution = self._solver.getSolution()
        duals, point = np.array(solution.row_dual), np.array(solution.col_value)
        duals[np.isinf(np.where(duals > 0, sides[:, 0], sides[:, 1]))] = 0.0
        reduced = costs - np.bincount(columns, values * duals[rows], len(costs))
        floor = _least(duals, sides) + _least(reduced, box)

        reached = np.bincount(rows, values * point[columns], len(sides))
        gap = fsum((costs * point).tolist()) - floor
        error = max(_violation(reached, sides), _violation(point, box), gap)
        return Minimum(scale * floor, point, error < 1e-7 * max(1 / scale, abs(floor)))

    def _run(self, unknowns: int, coefficients: int) -> bool:
        """Run the solver within the remaining work. Return whether it found an optimum."""
        solver, size = self._solver, coefficients + 1_000
        solver.setOptionValue("simplex_iteration_limit", self.work.left // size)
        solver.setOptionValue("solver", "ipm" if unknowns > 3_000 else "simplex")
        self._runs += 1
        key = self._runs, solver.getNumRow(), unknowns
        if key in self._bases:
            solver.setBasis(self._bases[key])
        solver.run()
        info, solved = solver.getInfo(), solver.getModelStatus() == self._optimal
        pivots = 200 + info.simplex_iteration_count + 100 * info.ipm_iteration_count
        self.work.record(size * pivots)
        if solved:
            self._bases[key] = solver.getBasis()
        else:
            solver.clearSolver()
        return bool(solved)

    def _send(self, *arrays: NDArray[Any]) -> None:
        """Give the solver only the new rows and columns, so that it starts from its last basis."""
        costs, box, sides, rows, columns, values = arrays
        solver, width, height = self._solver, len(box), len(sides)
        more, old = width - solver.getNumCol(), solver.getNumRow()
        if more:
            solver.addVars(more, np.zeros(more), np.ones(more))
        new = slice(self._sent, None)
        starts = np.searchsorted(rows[new], np.arange(old, height)).astype(np.int32)
        low, high = sides.T.copy()
        count = len(values[new])
        if height > old:
            solver.addRows(
                height - old, low[old:], high[old:], count, starts, columns[new], values[new]
            )
        self._sent = len(values)
        if box is not self._ranges:
            solver.changeColsBounds(width, np.arange(width, dtype=np.int32), *box.T.copy())
            self._sent_box, self._ranges = list(self.box), box
        solver.changeColsCost(width, np.arange(width, dtype=np.int32), costs)


def _least(weights: NDArray[Any], ranges: NDArray[Any]) -> float:
    """Return the least weighted sum of numbers that each lie in a range."""
    used = weights != 0
    ends = np.where(weights > 0, ranges[:, 0], ranges[:, 1])[used]
    return -inf if np.isinf(ends).any() else fsum((weights[used] * ends).tolist())


def _violation(values: NDArray[Any], ranges: NDArray[Any]) -> float:
    """Return the furthest that any of the values lies outside its range."""
    return float(np.maximum(ranges[:, 0] - values, values - ranges[:, 1]).max(initial=0.0))
