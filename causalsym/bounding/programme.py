"""A linear programme over bounded unknowns, with minima certified by duals."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from math import fsum, inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from causalsym.bounding.limits import MAX_SOLVER_WORK
from causalsym.bounding.solver import Floats, Indices, Matrix, Solution, Solver
from causalsym.language.budget import Budget

Form = Mapping[int, float]
"""A linear form: the coefficient of each unknown, by the unknown's index."""


def matrix_of(forms: Sequence[Form]) -> Matrix:
    """Return the matrix that has a row for each form."""
    return matrix_of_sums(forms, chain.from_iterable(form.values() for form in forms))


def matrix_of_sums(
    sums: Sequence[Collection[int]], values: Iterable[float] | None = None
) -> Matrix:
    """Return the matrix with a row for each sum of unknowns. Its `values` are 1 by default."""
    rows = np.repeat(np.arange(len(sums), dtype=np.int32), np.fromiter(map(len, sums), np.intp))
    columns = np.fromiter(chain.from_iterable(sums), np.int32, len(rows))
    return Matrix(rows, columns, np.fromiter(values, float) if values else np.ones(len(rows)))


@dataclass(frozen=True)
class Minimum:
    """The result of minimising a linear form."""

    floor: float
    """A lower bound on the minimum, which holds however badly the solver did."""
    point: Floats | None
    """The solver's best point, if it found one."""
    attained: bool = False
    """Whether that point is feasible and reaches the floor, up to rounding."""


class Programme:
    """A linear programme that can be extended and solved again."""

    def __init__(self, solver: Solver | None = None) -> None:
        self._solver, self._runs = solver or Solver(), 0
        self.box = np.empty((2, 0))
        """The least value of each unknown, and in a second row its greatest."""
        self.sides = np.empty((2, 0))
        """The same for each constraint."""
        self._matrix = Matrix(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
        self.work = Budget(MAX_SOLVER_WORK)
        """The solver's work, as pivots times coefficients."""

    @property
    def width(self) -> int:
        """The number of unknowns."""
        return int(self.box.shape[1])

    def unknowns(self, count: int, low: float = 0.0, high: float = 1.0) -> Indices:
        """Add unknowns with the given range, and return their indices."""
        self.box = _extended(self.box, count, low, high)
        return np.arange(self.width - count, self.width, dtype=np.int32)

    def require(self, matrix: Matrix, low: Collection[float], high: Collection[float]) -> Indices:
        """Add a constraint low <= row <= high for each row of `matrix`. Return their indices."""
        first = self.sides.shape[1]
        self.sides = _extended(self.sides, len(low), np.asarray(low), np.asarray(high))
        self.enter(matrix._replace(rows=matrix.rows + first))
        return np.arange(first, first + len(low), dtype=np.int32)

    def enter(self, more: Matrix) -> None:
        """Give coefficients to unknowns in constraints that do not yet mention them."""
        pairs: Iterable[Any] = zip(self._matrix, more, strict=True)
        self._matrix = Matrix(*[np.concatenate(pair) for pair in pairs])

    def minimise(self, costs: Floats) -> Minimum:
        """Minimise the linear form that has a cost for each unknown."""
        scale = float(np.abs(costs).max(initial=0.0)) or 1.0
        costs, box, sides = costs / scale, self.box, self.sides
        if (solution := self.optimum(costs)) is None:
            return Minimum(scale * _least(costs, box), None)

        # For any multipliers y, c.x = y.Ax + (c - A'y).x, and each part is least at a corner.
        point, duals = solution
        floor = _least(duals, sides) + _least(self._reduced_costs(costs, duals), box)

        rows, columns, values = self._matrix
        reached = np.bincount(rows, values * point[columns], sides.shape[1]).astype(float)
        gap = dot(costs, point) - floor
        error = max(_violation(reached, sides), _violation(point, box), gap)
        return Minimum(scale * floor, point, error < 1e-7 * max(1 / scale, abs(floor)))

    def optimum(self, costs: Floats) -> Solution | None:
        """Run the solver within the remaining work, on costs of at most 1 in size."""
        if self.work.left <= 0:
            return None
        size, sides = len(self._matrix.values) + 1_000, self.sides
        found, pivots = self._solver.solve(
            self._runs, self._matrix, sides, self.box, costs, self.work.left // size
        )
        self.work.record(size * (200 + pivots))
        if found is not None:
            self._runs += 1
            found.duals[np.isinf(np.where(found.duals > 0, *sides))] = 0.0
        return found

    def keep_optima(self, costs: Floats, duals: Floats) -> None:
        """Narrow the ranges to the points of least cost, given the multipliers at one of them.

        By complementary slackness, those are the feasible points at which each unknown with a
        reduced cost, and each constraint with a multiplier, is at the cheaper end of its range.
        """
        for ranges, prices in (self.box, self._reduced_costs(costs, duals)), (self.sides, duals):
            ranges[:] = np.where(np.abs(prices) > 1e-9, np.where(prices > 0, *ranges), ranges)

    def _reduced_costs(self, costs: Floats, duals: Floats) -> Floats:
        rows, columns, values = self._matrix
        return costs - np.bincount(columns, values * duals[rows], len(costs))


def _extended(ranges: Floats, count: int, low: ArrayLike, high: ArrayLike) -> Floats:
    """Return the ranges, followed by `count` more."""
    more = np.empty((2, count))
    more[0], more[1] = low, high
    return np.concatenate([ranges, more], axis=1)


def dot(left: Floats, right: Floats) -> float:
    """Return the sum of products, rounded once, so that it is the same on every machine."""
    products = left * right
    return fsum(products[products != 0].tolist())


def _least(weights: Floats, ranges: Floats) -> float:
    """Return the least weighted sum of numbers that each lie in a range."""
    used = weights != 0
    ends = np.where(weights > 0, *ranges)[used]
    return -inf if np.isinf(ends).any() else dot(weights[used], ends)


def _violation(values: Floats, ranges: Floats) -> float:
    """Return the furthest that any of the values lies outside its range."""
    return float(np.maximum(ranges[0] - values, values - ranges[1]).max(initial=0.0))
