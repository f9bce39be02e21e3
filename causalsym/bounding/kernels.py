"""Compute Tian's Q-factor Q[C] as numbers, from one table that may have empty cells.

Q[C] is the distribution of C when its other parents are set by intervention. A cell that the table
does not determine, because a stratum is empty, is NaN.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from causalsym.graphs.hedges import district, district_chain
from causalsym.graphs.projection import project
from causalsym.language.diagram import Diagram, reach

Array = NDArray[np.float64]
Counter = Callable[[Sequence[str]], Array]
"""A function that returns a table's counts over some variables, with an axis for each."""


def family(graph: Diagram, members: Collection[str]) -> list[str]:
    """The members and their parents, in topological order."""
    return graph.ordered({*members, *(p for name in members for p in graph.parents[name])})


def prefix_districts(graph: Diagram, names: Iterable[str]) -> list[set[str]]:
    """For each of `names` in topological order, return its district among the names up to it."""
    order = graph.ordered(names)
    return [district(graph, [name], order[:place]) for place, name in enumerate(order)]


class QFactor:
    """The steps that compute Q[members] from a table, worked out once from the graph."""

    def __init__(self, graph: Diagram, members: Collection[str], chain: Sequence[set[str]]) -> None:
        """`chain` has the districts of Tian's algorithm, from the largest down to the members."""
        self.axes = family(graph, members)
        """The variables of the result's axes."""
        self._all_axes = axes = family(graph, chain[0])
        # Each variable is conditioned only on what the graph requires. The graph's independences
        # then hold exactly in the result, though not in the sample.
        families = [family(graph, before) for before in prefix_districts(graph, chain[0])]
        self._conditionals = list(zip(graph.ordered(chain[0]), families, strict=True))
        self._reductions = []
        for larger, smaller in pairwise(chain):
            ancestors = reach(graph.parents, members, set(axes) - larger)
            self._reductions.append((larger - ancestors, graph.ordered(ancestors), smaller))

    def values(self, count: Counter) -> Array:
        """Return the factor's value at each level of `axes`, from the table's counts."""
        axes = self._all_axes

        def summed(array: Array, names: Iterable[str]) -> Array:
            return np.asarray(array.sum(axis=tuple(sorted(map(axes.index, names))), keepdims=True))

        factor = np.ones([1] * len(axes))
        for name, needed in self._conditionals:
            counts = count(needed)[tuple([slice(None) if v in needed else None for v in axes])]
            factor = _times(factor, _divided(counts, summed(counts, [name])))
        for others, ancestors, smaller in self._reductions:
            margin, factor = summed(factor, others), np.ones([1] * len(axes))
            for name in reversed(ancestors):
                joint, margin = margin, summed(margin, [name])
                if name in smaller:
                    factor = _times(factor, _divided(joint, margin))

        # Q does not depend on the axes that remain, so any level of them that has data will do.
        idle = tuple(place for place, axis in enumerate(axes) if axis not in self.axes)
        if not idle:
            return factor
        return _divided(np.nansum(factor, idle), np.sum(~np.isnan(factor), idle, dtype=float))


def q_factor(graph: Diagram, members: Collection[str]) -> QFactor | None:
    """Return the steps that compute Q[members]; None if it is not identified."""
    if len(district(graph, list(members)[:1], members)) < len(members):
        return None
    chain = district_chain(project(graph, reach(graph.parents, members)), members, ())
    return QFactor(graph, members, chain) if len(chain[-1]) == len(members) else None


def _divided(above: Array, below: Array) -> Array:
    """Divide cell by cell, with NaN where the divisor is 0."""
    return above / np.where(below > 0, below, np.nan)


def _times(left: Array, right: Array) -> Array:
    """A product in which 0 times an unknown cell is 0."""
    return np.where((left == 0) | (right == 0), 0.0, left * right)
