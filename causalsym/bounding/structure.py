"""What the graph alone says about the tables of one projection, whatever their counts.

A confidence interval solves the same projection on hundreds of resamples. Everything here is
worked out on first use, and then kept for all of them.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from causalsym.bounding.flows import lay_out
from causalsym.bounding.kernels import family, prefix_districts, q_factor
from causalsym.bounding.polynomials import Conjunction, Polynomial, Responses, multiply
from causalsym.graphs.projection import project
from causalsym.language.diagram import Diagram
from causalsym.language.premises import Distribution
from causalsym.language.terms import Symbol, events_in, world_of


class Structure:
    """The responses of one projection, with caches of all that depends only on its graph."""

    def __init__(self, responses: Responses) -> None:
        self.responses = responses
        self.observed_graph = project(responses.graph, responses.graph.observed)
        self.table_graph = cache(partial(TableGraph, responses.graph))
        self.cell_events = cache(partial(CellEvents, responses))
        self.flows = cache(partial(lay_out, size=responses.size))


class TableGraph:
    """The graph of a joint table's own variables, under the table's intervention."""

    def __init__(self, graph: Diagram, held: Distribution) -> None:
        seen = project(graph, [v for v in graph.observed if v in (*held.variables, *held.do)])
        self.graph = own = Diagram(
            seen.nodes,
            [(parent, child) for parent, child in seen.directed if child not in held.do],
            [(a, b) for a, b in seen.bidirected if a not in held.do and b not in held.do],
        )
        names = [name for name in own.nodes if name not in held.do]
        districts = prefix_districts(own, names)
        self.margins = [family(own, members) for members in districts]
        """The margins of the table from which every Q-factor is computed."""
        self.factors = [*map(frozenset, districts), *[frozenset([name]) for name in names]]
        """The sets of variables whose Q-factors are read whatever the query is."""
        self.q_factor = cache(partial(q_factor, own))


class Cell(NamedTuple):
    """One cell of a conditional table, as the quotient `above / below` of two polynomials."""

    above: Polynomial
    below: Polynomial
    conjunction: Conjunction | None
    """The conjunction whose probability the cell is, if the quotient is that simple."""


class KnownCells(NamedTuple):
    """The cells of a conditional table that have values, in the table's order."""

    cells: list[Cell]
    strata: NDArray[np.intp]
    """The place of each cell's stratum in the flattened table of strata."""
    conjunctions: list[Conjunction] | None
    """Each cell's conjunction, if every cell has one and no two are the same."""


class CellEvents:
    """The cells of P(members | given, do(the other axes)), in terms of responses."""

    def __init__(
        self,
        responses: Responses,
        axes: Sequence[str],
        members: frozenset[str],
        given: Sequence[str],
    ) -> None:
        self._responses = responses
        self._symbols = symbols = {name: Symbol(name, name) for name in axes}
        self.outside = [name for name in axes if name not in members]
        """The variables that are set or conditioned on."""
        self.world = world_of({name: symbols[name] for name in self.outside if name not in given})
        conditions = events_in(self.world, {name: symbols[name] for name in given})
        events = events_in(self.world, {name: symbols[name] for name in axes if name in members})
        self._closed = responses.close(events + conditions), responses.close(conditions)
        self._cell_at = cache(self._cell)
        self._known: dict[bytes, KnownCells] = {}

    def known(self, mask: NDArray[np.bool_]) -> KnownCells:
        """Return the cells at which `mask`, with an axis for each variable, is true."""
        if (key := mask.tobytes()) not in self._known:
            levels = np.argwhere(mask)
            cells = [self._cell_at(tuple(each)) for each in levels.tolist()]
            strata = np.zeros(len(cells), dtype=np.intp)
            for axis, name in enumerate(self._symbols):
                if name in self.outside:
                    strata = strata * mask.shape[axis] + levels[:, axis]
            simple = list(dict.fromkeys(cell.conjunction for cell in cells if cell.conjunction))
            self._known[key] = KnownCells(
                cells, strata, simple if len(simple) == len(cells) else None
            )
        return self._known[key]

    def _cell(self, levels: tuple[int, ...]) -> Cell:
        """Return the cell at these indices of the axes' levels."""
        responses, places = self._responses, dict(zip(self._symbols.values(), levels, strict=True))
        above, below, _ = responses.conditional(*self._closed, places)
        product = multiply(above, responses.work)
        factors = next(iter(product)) if not below and len(product) == 1 else ()
        return Cell(
            product,
            multiply(below, responses.work) if below else {(): 1.0},
            factors[0] if len(factors) == 1 else None,
        )
