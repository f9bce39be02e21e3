"""Arithmetic on tensors that knows where a value is undefined, and why.

Every tensor ends in one more axis, for resamples. Beside its values a step has a `bulk`: what
the value would be if nothing cancelled. So a weight is zero exactly where its bulk is, and a
divisor far below its bulk is rounding error. An undefined entry has the value 0 and a bulk of 1,
and a zero weight removes it. Division of something by nothing has an infinite bulk, which no
weight removes. Resampling keeps every weight positive, so all this is worked out only once.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causalsym.language.terms import Symbol
from causalsym.tables.counting import Cells
from causalsym.tables.levels import Codes, Floats

_ROUNDING = 1e-13
_UNDERFLOW = 1e-300
_WORTH_BLAS = 20_000


@dataclass(frozen=True, eq=False)
class Axis:
    """The values over which one symbol runs, or several together."""

    size: int
    codes: Mapping[Symbol, Codes]


Axes = tuple[Axis, ...]
Point = dict[Axis, int]


@dataclass(frozen=True)
class Draw:
    """For each cell and resample, the weight and the outcome's mean."""

    weights: Floats
    means: Floats | None


Draws = Mapping[Cells, Draw]


def as_counted(cells: Cells) -> Draw:
    return Draw(cells.weights[:, None], cells.outcome.mean[:, None] if cells.outcome else None)


def shape(axes: Axes) -> tuple[int, ...]:
    return tuple([axis.size for axis in axes])


def union(steps: Sequence["Step"]) -> Axes:
    return tuple(dict.fromkeys(axis for step in steps for axis in step.axes))


def spread(array: NDArray[Any], axes: Axes, onto: Axes) -> NDArray[Any]:
    """A view that broadcasts over `onto`."""
    order = [axes.index(axis) for axis in onto if axis in axes]
    sizes = [axis.size if axis in axes else 1 for axis in onto]
    return array.transpose([*order, len(axes)]).reshape([*sizes, array.shape[-1]])


class Step:
    axes: Axes
    inputs: Sequence["Step"] = ()
    value: Floats
    bulk: Floats
    undefined: NDArray[np.bool_]

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        raise NotImplementedError

    def settle(self, draws: Draws) -> None:
        """Set `value`, `bulk` and `undefined` from the data as counted."""
        self.value = self.compute([step.value for step in self.inputs], draws)
        self.bulk = np.abs(self.value)
        self.undefined = np.zeros(self.value.shape, dtype=bool)

    def is_undefined_at(self, point: Point) -> bool:
        return bool(self.undefined[tuple([point[axis] for axis in self.axes])].any())

    def trace(self, point: Point) -> "Step | None":
        """The input that makes it undefined at `point`, which gains any axes that input needs."""
        return next((step for step in self.inputs if step.is_undefined_at(point)), None)


class Constant(Step):
    def __init__(self, values: Any, axes: Axes = ()) -> None:
        self.axes = axes
        self._values = np.asarray(values, dtype=float).reshape([*shape(axes), 1])

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        return self._values


class Tally(Step):
    """The weight of the cells in each slot, or their weighted sum of a column."""

    def __init__(
        self,
        cells: Cells,
        slots: Codes,
        picks: Mapping[Axis, Codes],
        column: Callable[[Draw], Floats] | None,
    ) -> None:
        """`slots` is each cell's flat position, or -1; `picks` each axis point's position."""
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


class Total(Step):
    """The inputs added, each with a sign."""

    def __init__(self, inputs: Sequence[Step], sign: int = 1) -> None:
        self.inputs, self.axes, self._sign = inputs, union(inputs), sign

    def _add(self, arrays: Sequence[NDArray[Any]]) -> Floats:
        total: Floats = np.zeros(1)
        for array, step in zip(arrays, self.inputs, strict=True):
            total = total + spread(array, step.axes, self.axes)
        return total

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        return self._sign * self._add(inputs)

    def settle(self, draws: Draws) -> None:
        super().settle(draws)
        self.bulk = self._add([step.bulk for step in self.inputs])
        self.undefined = self._add([step.undefined for step in self.inputs]) > 0


class Quotient(Step):
    def __init__(self, top: Step, bottom: Step, explain: Callable[[Point], str]) -> None:
        self.inputs, self.axes = (top, bottom), union((top, bottom))
        self.explain = explain
        """Why the divisor is zero at a point."""

    def _pair(self, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        pairs = zip(arrays, self.inputs, strict=True)
        return [spread(array, step.axes, self.axes) for array, step in pairs]

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        top, bottom = self._pair(inputs)
        return np.where(self.undefined, 0.0, top / bottom)

    def settle(self, draws: Draws) -> None:
        values = [step.value for step in self.inputs]
        top, bottom = self._pair(values)
        top_bulk, bottom_bulk = self._pair([step.bulk for step in self.inputs])
        top_undefined, bottom_undefined = self._pair([step.undefined for step in self.inputs])
        zero = np.abs(bottom) <= np.maximum(_ROUNDING * bottom_bulk, _UNDERFLOW)
        self.undefined = zero | top_undefined | bottom_undefined
        self.value = self.compute(values, draws)
        self.bulk = np.where(self.undefined, 1.0, top_bulk / np.abs(bottom))
        unbounded = zero & ~bottom_undefined & (np.abs(top) > _ROUNDING * top_bulk)
        self.bulk[unbounded | ~np.isfinite(top_bulk + bottom_bulk)] = np.inf


class Contraction(Step):
    """The product of one or two inputs, summed over every axis but `axes`."""

    def __init__(self, inputs: Sequence[Step], axes: Axes) -> None:
        self.inputs, self.axes = inputs, axes
        labels = {axis: label for label, axis in enumerate(union(inputs))}
        self._labels = [[*[labels[axis] for axis in step.axes], ...] for step in (*inputs, self)]

    def _contract(self, arrays: Sequence[NDArray[Any]]) -> Floats:
        pairs = zip(arrays, self._labels, strict=False)
        operands: list[Any] = [*[part for pair in pairs for part in pair], self._labels[-1]]
        large = min(array.size for array in arrays) > _WORTH_BLAS
        return np.asarray(np.einsum(*operands, optimize=large))

    def compute(self, inputs: Sequence[Floats], draws: Draws) -> Floats:
        return self._contract(inputs)

    def settle(self, draws: Draws) -> None:
        super().settle(draws)
        self.bulk = self._contract([step.bulk for step in self.inputs])
        self.undefined = ~np.isfinite(self.bulk)
        self.bulk[self.undefined] = np.inf
        for suspect in self.inputs:
            if suspect.undefined.any():
                masks = [s.undefined if s is suspect else s.bulk > 0 for s in self.inputs]
                self.undefined |= self._contract([mask.astype(float) for mask in masks]) > 0

    def trace(self, point: Point) -> Step | None:
        summed = tuple([axis for axis in union(self.inputs) if axis not in self.axes])

        def at_point(array: NDArray[Any], step: Step) -> NDArray[Any]:
            index = tuple([slice(None) if axis in summed else point[axis] for axis in step.axes])
            return spread(array[index], tuple([a for a in step.axes if a in summed]), summed)

        for suspect in self.inputs:
            found = at_point(suspect.undefined, suspect)
            for step in self.inputs:
                found = found & at_point(step.bulk > 0, step)
            found = found | at_point(suspect.undefined & np.isinf(suspect.bulk), suspect)
            if found.any():
                places = np.unravel_index(found.argmax(), found.shape)
                point.update(zip(summed, map(int, places), strict=False))
                return suspect
        return None
