"""A linear programme over bounded unknowns, solved by HiGHS, with minima certified by duals."""

from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import fsum, inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causalsym.bounding.limits import MAX_SOLVER_WORK
from causalsym.errors import MissingExtraError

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


class Programme:
    """A linear programme that can be extended and solved again, from the solver's last basis."""

    def __init__(self) -> None:
        try:
            import highspy
        except ImportError:
            raise MissingExtraError("Computing bounds", "bounds") from None
        self._solver: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self._solver.setOptionValue("output_flag", False)
        self._solver.setOptionValue("primal_feasibility_tolerance", 1e-10)
        self._solver.setOptionValue("dual_feasibility_tolerance", 1e-10)
        self._solver.setOptionValue("ipm_iteration_limit", 200)
        # Presolve's aggregator can take ten times as long as the solution, and no limit counts it.
        self._solver.setOptionValue("presolve_rule_off", 1 << 12)
        self._optimal = highspy.HighsModelStatus.kOptimal
        self.box: list[tuple[float, float]] = []
        """The range of each unknown."""
        # Flat arrays, which each of many solutions can copy at once.
        self._sides, self._entries = array("d"), array("d")
        self._sent = 0
        self._sent_box: list[tuple[float, float]] = []
        self._ranges = np.empty((0, 2))
        """The box that the solver has, as an array."""
        self.work = 0
        """The solver's work so far, as pivots times coefficients."""

    def unknown(self, low: float = 0.0, high: float = 1.0) -> int:
        """Add an unknown with the given range, and return its index."""
        self.box.append((low, high))
        return len(self.box) - 1

    def require(self, form: Iterable[tuple[int, float]], low: float, high: float) -> None:
        """Add the constraint low <= form <= high. `form` has pairs (unknown, coefficient)."""
        total: dict[int, float] = {}
        for unknown, coefficient in form:
            total[unknown] = total.get(unknown, 0.0) + coefficient
        row = len(self._sides) // 2
        self._entries.extend([x for u, c in total.items() if c for x in (row, u, c)])
        self._sides.extend((low, high))

    def minimise(self, objective: Form) -> Minimum:
        scale = max(map(abs, objective.values()), default=0.0) or 1.0
        costs = np.zeros(len(self.box))
        costs[list(objective)] = np.array(list(objective.values())) / scale
        box = self._ranges if self.box == self._sent_box else np.array(self.box).reshape(-1, 2)
        if self.work >= MAX_SOLVER_WORK:
            return Minimum(scale * _least(costs, box), None)
        sides, entries = (
            np.array(self._sides).reshape(-1, 2),
            np.array(self._entries).reshape(-1, 3),
        )
        rows, columns = entries[:, 0].astype(np.int32), entries[:, 1].astype(np.int32)
        values = entries[:, 2].copy()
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
        solver.setOptionValue("simplex_iteration_limit", (MAX_SOLVER_WORK - self.work) // size)
        solver.setOptionValue("solver", "ipm" if unknowns > 3_000 else "simplex")
        solver.run()
        info, solved = solver.getInfo(), solver.getModelStatus() == self._optimal
        self.work += size * (200 + info.simplex_iteration_count + 100 * info.ipm_iteration_count)
        if not solved:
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
