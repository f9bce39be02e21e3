"""The tensor operations of a `Plan`, which track where a value is undefined, and why.

Every tensor ends in one more axis, for resamples. Beside its values a step has a `magnitude`: what
the value would be if nothing cancelled. A factor is a true zero only where its magnitude is, and a
divisor far below its magnitude is rounding error. An undefined entry, 0/0, has the value 0 and
the magnitude 1, and multiplying by a true zero removes it. Something divided by 0 has an infinite
magnitude, which nothing removes. Resampling keeps every weight positive, so all this is worked out
only once.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causalsym.errors import QueryError
from causalsym.language.expressions import Operation, Relation
from causalsym.language.terms import Symbol
from causalsym.tables.counting.cells import Cells
from causalsym.tables.levels import Codes, Floats, without_rounding_error

_ROUNDING = 1e-13
_UNDERFLOW = 1e-300
_WORTH_BLAS = 20_000


@dataclass(frozen=True, eq=False)
class Axis:
    """The values over which one symbol runs, or several together."""

    size: int
    codes: Mapping[Symbol, Codes]
    """For each symbol, the code of its level at each position on the axis."""


Axes = tuple[Axis, ...]
Point = dict[Axis, int]
"""A position on each of some axes."""


@dataclass(frozen=True)
class Draw:
    """The weight and the outcome's mean in each cell (rows) and each resample (columns)."""

    weights: Floats
    means: Floats | None


Draws = Mapping[Cells, Draw]


def as_counted(cells: Cells) -> Draw:
    """Return the `Draw` with one column that holds the data themselves."""
    return Draw(cells.weights[:, None], cells.outcome.mean[:, None] if cells.outcome else None)


def shape(axes: Axes) -> tuple[int, ...]:
    return tuple([axis.size for axis in axes])


def union(steps: Sequence["Step"]) -> Axes:
    """Return the axes that any of `steps` has, in order of first appearance."""
    return tuple(dict.fromkeys(axis for step in steps for axis in step.axes))


def spread(array: NDArray[Any], axes: Axes, onto: Axes) -> NDArray[Any]:
    """Return `array`, whose axes are `axes`, reshaped to broadcast over the axes `onto`."""
    order = [axes.index(axis) for axis in onto if axis in axes]
    sizes = [axis.size if axis in axes else 1 for axis in onto]
    return array.transpose([*order, len(axes)]).reshape([*sizes, array.shape[-1]])


def summed_onto(onto: Axes, *factors: tuple[Floats, Axes]) -> Floats:
    """Return the product of (tensor, axes) `factors`, summed over the axes that `onto` lacks."""
    labels = {a: at for at, a in enumerate(dict.fromkeys(a for _, axes in factors for a in axes))}
    kept = tuple([axis for axis in onto if axis in labels])
    operands: list[Any] = [
        part for array, axes in factors for part in (array, [*map(labels.get, axes), ...])
    ]
    large = min(array.size for array, _ in factors) > _WORTH_BLAS
    total = np.asarray(np.einsum(*operands, [*map(labels.get, kept), ...], optimize=large))
    if kept == onto:
        return total
    return np.broadcast_to(spread(total, kept, onto), (*shape(onto), total.shape[-1]))


class Step:
    """One tensor operation, with an axis for each symbol on which its value depends."""

    axes: Axes
    inputs: Sequence["Step"] = ()
    value: Floats
    magnitude: Floats
    undefined: NDArray[np.bool_]

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        """Return the step's values, given those of its inputs and the cells' weights in `draws`."""
        raise NotImplementedError

    def run_on_data(self, draws: Draws) -> None:
        """Set `value`, `magnitude` and `undefined` from the data as counted."""
        self.value = self.compute([step.value for step in self.inputs], draws)
        self.magnitude = np.abs(self.value)
        self.undefined = np.zeros(self.value.shape, dtype=bool)

    def pull_back(self, slopes: Floats) -> Sequence[Floats]:
        """Backpropagate: turn derivatives in this step's value into derivatives in each input."""
        return [np.zeros_like(step.value) for step in self.inputs]

    def is_undefined_at(self, point: Point) -> bool:
        return bool(self.undefined[tuple([point[axis] for axis in self.axes])].any())

    def trace(self, point: Point) -> "Step | None":
        """Return an input that makes this step undefined at `point`, or None if no input does.

        Positions on that input's further axes are added to `point`.
        """
        return next((step for step in self.inputs if step.is_undefined_at(point)), None)


class Constant(Step):
    """A tensor that is the same in every resample."""

    def __init__(self, values: Any, axes: Axes = ()) -> None:
        self.axes = axes
        self._values = np.asarray(values, dtype=float).reshape([*shape(axes), 1])

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        return self._values


class Tally(Step):
    """The total weight of the cells at each point of the axes, or a column's weighted sum."""

    def __init__(
        self,
        cells: Cells,
        slots: Codes,
        picks: Mapping[Axis, Codes],
        column: Callable[[Draw], Floats] | None,
    ) -> None:
        """`slots` has the flat position of each cell's total, or -1 for a cell that is not used.

        `picks` has, for each axis, the position that each of its points reads.
        """
        self.axes = tuple(picks)
        self._cells, self._column = cells, column
        self._picks = list(picks.values())
        self._sizes = [int(pick.max()) + 1 for pick in self._picks]
        used = np.flatnonzero(slots >= 0)
        self._order = used[np.argsort(slots[used], kind="stable")]
        self._slots, self._starts = np.unique(slots[self._order], return_index=True)

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        draw = draws[self._cells]
        amounts = draw.weights[self._order]
        if self._column is not None:
            amounts = amounts * self._column(draw)[self._order]
        totals = np.zeros((int(np.prod(self._sizes)), amounts.shape[1]))
        if len(self._order):
            totals[self._slots] = np.add.reduceat(amounts, self._starts)
        return totals.reshape([*self._sizes, amounts.shape[1]])[np.ix_(*self._picks)]

    def in_cells(self, slopes: Floats) -> tuple[Codes, Codes, Floats]:
        """Return (cells, groups, derivatives), given derivatives `slopes` in this step's value.

        `cells` indexes the cells that are added, and `groups` numbers the total to which each goes.
        `derivatives` has, for each of those cells, the derivative in its total.
        """
        totals = np.zeros((*self._sizes, 1))
        np.add.at(totals, np.ix_(*self._picks), slopes)
        groups = np.arange(len(self._slots)).repeat(np.diff(self._starts, append=len(self._order)))
        return self._order, groups, totals.ravel()[self._slots][groups]


class Total(Step):
    """The sum of the inputs, times `sign`."""

    def __init__(self, inputs: Sequence[Step], sign: int = 1) -> None:
        self.inputs, self.axes, self._sign = inputs, union(inputs), sign

    def _add(self, arrays: Sequence[NDArray[Any]]) -> Floats:
        total: Floats = np.zeros(1)
        for array, step in zip(arrays, self.inputs, strict=True):
            total = total + spread(array, step.axes, self.axes)
        return total

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        return self._sign * self._add(inputs)

    def pull_back(self, slopes: Floats) -> Sequence[Floats]:
        return [summed_onto(step.axes, (self._sign * slopes, self.axes)) for step in self.inputs]

    def run_on_data(self, draws: Draws) -> None:
        super().run_on_data(draws)
        self.magnitude = self._add([step.magnitude for step in self.inputs])
        self.undefined = self._add([step.undefined for step in self.inputs]) > 0


class Quotient(Step):
    """One step divided by another. It is undefined where the divisor is 0 up to rounding."""

    def __init__(self, top: Step, bottom: Step, explain: Callable[[Point], str]) -> None:
        self.inputs, self.axes = (top, bottom), union((top, bottom))
        self.explain = explain
        """Returns the message that says why the divisor is zero at a point."""

    def _pair(self, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        pairs = zip(arrays, self.inputs, strict=True)
        return [spread(array, step.axes, self.axes) for array, step in pairs]

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        top, bottom = self._pair(inputs)
        return np.where(self.undefined, 0.0, top / bottom)

    def pull_back(self, slopes: Floats) -> Sequence[Floats]:
        top, bottom = self.inputs
        slopes = np.where(self.undefined, 0, slopes / spread(bottom.value, bottom.axes, self.axes))
        return [
            summed_onto(top.axes, (slopes, self.axes)),
            summed_onto(bottom.axes, (-slopes * self.value, self.axes)),
        ]

    def run_on_data(self, draws: Draws) -> None:
        values = [step.value for step in self.inputs]
        top, bottom = self._pair(values)
        top_magnitude, bottom_magnitude = self._pair([step.magnitude for step in self.inputs])
        top_undefined, bottom_undefined = self._pair([step.undefined for step in self.inputs])
        zero = np.abs(bottom) <= np.maximum(_ROUNDING * bottom_magnitude, _UNDERFLOW)
        self.undefined = zero | top_undefined | bottom_undefined
        self.value = self.compute(values, draws)
        self.magnitude = np.where(self.undefined, 1.0, top_magnitude / np.abs(bottom))
        unbounded = zero & ~bottom_undefined & (np.abs(top) > _ROUNDING * top_magnitude)
        self.magnitude[unbounded | ~np.isfinite(top_magnitude + bottom_magnitude)] = np.inf


class Applied(Step):
    """The function of an `Operation`, such as a max or a comparison, applied to the inputs."""

    def __init__(self, inputs: Sequence[Step], node: Operation, is_exact: bool) -> None:
        """`is_exact` means that no input is estimated."""
        self.inputs, self.axes, self._node, self._is_exact = inputs, union(inputs), node, is_exact

    def _spread(self, name: str) -> list[NDArray[Any]]:
        return [spread(getattr(step, name), step.axes, self.axes) for step in self.inputs]

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        if not self._is_exact:
            raise QueryError(
                f"resampling gives no valid interval for {self._node.noun} of estimates; "
                "evaluate the estimand for the number alone"
            )
        return self.value

    def run_on_data(self, draws: Draws) -> None:
        values, magnitude = self._spread("value"), reduce(np.maximum, self._spread("magnitude"))
        self.undefined = reduce(np.logical_or, self._spread("undefined"))
        function = self._node.functions[self._node.name]
        if isinstance(self._node, Relation):
            gap = without_rounding_error(values[0]) - without_rounding_error(values[1])
            is_plain = all(isinstance(step, Constant) for step in self.inputs)
            gap[np.abs(gap) <= _ROUNDING * magnitude * (not is_plain)] = 0
            size = self.value = function(gap, 0).astype(float)
        elif not self._node.is_continuous:
            raise QueryError(f"{self._node.noun} may jump, so rounding in the data could decide it")
        else:
            with np.errstate(invalid="ignore"):
                self.value = np.vectorize(function, otypes=[float])(*values)
            size = np.maximum(magnitude, np.abs(self.value))
        is_bounded = np.isfinite(magnitude)
        size = np.where(self.undefined, 1.0, size)
        self.magnitude = np.where(is_bounded, size, np.inf)


class Contraction(Step):
    """The product of one or two inputs, summed over every axis but `axes`."""

    def __init__(self, inputs: Sequence[Step], axes: Axes) -> None:
        self.inputs, self.axes = inputs, axes

    def _contract(self, arrays: Sequence[NDArray[Any]]) -> Floats:
        return summed_onto(self.axes, *zip(arrays, [s.axes for s in self.inputs], strict=True))

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        return self._contract(inputs)

    def pull_back(self, slopes: Floats) -> Sequence[Floats]:
        factors = [(step.value, step.axes) for step in self.inputs]
        return [
            summed_onto(step.axes, (slopes, self.axes), *factors[:at], *factors[at + 1 :])
            for at, step in enumerate(self.inputs)
        ]

    def run_on_data(self, draws: Draws) -> None:
        super().run_on_data(draws)
        self.magnitude = self._contract([step.magnitude for step in self.inputs])
        self.undefined = ~np.isfinite(self.magnitude)
        self.magnitude[self.undefined] = np.inf
        for suspect in self.inputs:
            if suspect.undefined.any():
                masks = [s.undefined if s is suspect else s.magnitude > 0 for s in self.inputs]
                self.undefined |= self._contract([mask.astype(float) for mask in masks]) > 0

    def trace(self, point: Point) -> Step | None:
        summed = tuple([axis for axis in union(self.inputs) if axis not in self.axes])

        def at_point(array: NDArray[Any], step: Step) -> NDArray[Any]:
            index = tuple([slice(None) if axis in summed else point[axis] for axis in step.axes])
            return spread(array[index], tuple([a for a in step.axes if a in summed]), summed)

        for suspect in self.inputs:
            found = at_point(suspect.undefined, suspect)
            for step in self.inputs:
                found = found & at_point(step.magnitude > 0, step)
            found = found | at_point(suspect.undefined & np.isinf(suspect.magnitude), suspect)
            if found.any():
                places = np.unravel_index(found.argmax(), found.shape)
                point.update(zip(summed, map(int, places), strict=False))
                return suspect
        return None
