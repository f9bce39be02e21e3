"""The premises of a question: the graph, levels, assumptions and available distributions.

A *table* is a distribution that the user has, observational or experimental. It may hold a variable
at one level only (*frozen*, as under selection), or have missing values (*gaps*).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property

from causalsym.language.diagram import Diagram
from causalsym.language.node import Node
from causalsym.language.one_world import DoTerm
from causalsym.language.statements import Assumption, Comparison
from causalsym.language.terms import FACTUAL, Expr, Level, Literal, World

RECORDED = Literal(1)
"""The level of an indicator at which a value is recorded, or a unit selected."""


class Distribution(Node):
    """An available table: the distribution `P(variables | do(do), given)`."""

    variables: tuple[str, ...]
    do: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    frozen: World = FACTUAL
    """The variables that the table has at one level only, as S in `P(X, Y | S=1)`."""
    gaps: tuple[tuple[str, str], ...] = ()
    """Pairs (X, R) for missing values: X is recorded only where R is 1, and prints as X*."""

    @cached_property
    def measured(self) -> frozenset[str]:
        """`variables`, for membership tests."""
        return frozenset(self.variables)

    @property
    def is_restricted(self) -> bool:
        """Whether the table fixes a variable's level or has missing values."""
        return bool(self.frozen.settings or self.gaps)

    def ranges_over(self, name: str) -> bool:
        """Whether the table covers every level of the variable `name`."""
        named = name in self.measured or name in self.do + self.given
        return named and name not in self.frozen.values

    def holds(self, term: DoTerm) -> bool:
        """Whether summing and dividing the table's cells gives `term`."""
        if not (
            term.do.keys() == set(self.do)
            and self.measured.issuperset(term.head)
            and {name for name in term.given if name not in self.measured} == set(self.given)
        ):
            return False
        if not self.is_restricted:
            return True
        below = {**term.do, **term.given}
        above = below | (dict.fromkeys(term.head) if term.mean else {**term.head})
        divides = not self.measured.isdisjoint(term.given)
        return self._has_cells(above) and (not divides or self._has_cells(below))

    def _has_cells(self, values: Mapping[str, object]) -> bool:
        """Whether the table records the cells with `values`, despite frozen levels and gaps."""
        needed = [
            *self.frozen.values.items(),
            *[(r, RECORDED) for x, r in self.gaps if x in values],
        ]
        return all(values.get(name) is level for name, level in needed)


@dataclass(frozen=True)
class Premises:
    """All that a proof may rest on, and all that a countermodel must satisfy."""

    graph: Diagram | None = None
    levels: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)
    """Every level of a variable, lowest first. Any other variable has two levels or more."""
    monotone: tuple[tuple[str, str], ...] = ()
    """(X, Y): in each unit, Y_<x> is never below Y_<x*> when x is above x*."""
    assumptions: tuple[Assumption, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    """Side conditions on the free symbols."""
    available: tuple[Distribution, ...] | None = None
    """The tables at hand. None stands for observation and every possible experiment."""
    exempt: tuple[str, ...] = ()
    """Variables for which positivity is not assumed, since an assumption may rule values out."""

    @property
    def missing(self) -> dict[str, str]:
        """A map from each partly missing variable to its indicator."""
        return {x: r for table in self.available or () for x, r in table.gaps}

    @property
    def markers(self) -> set[str]:
        """The variables that a table fixes at one level, and the indicators of missing values."""
        return {v for t in self.available or () for v in (*t.frozen.values, *dict(t.gaps).values())}


@dataclass(frozen=True, kw_only=True)
class Question(Premises):
    """Premises that include a graph, and a query to answer under them."""

    graph: Diagram
    query: Expr
    has_graph: bool = True
    """False if none was given. `graph` then has every edge, and no proof may rest on it."""

    @cached_property
    def granted(self) -> Premises:
        """The premises that a proof may use: all of them, but no graph if the user gave none."""
        others = [getattr(self, part.name) for part in fields(Premises)[1:]]
        return self if self.has_graph else Premises(None, *others)

    @property
    def goes_beyond_graph(self) -> bool:
        """Whether the question has assumptions or no graph, so no completeness theorem applies."""
        return bool(self.assumptions or self.comparisons or not self.has_graph)


def observation(graph: Diagram) -> tuple[Distribution, ...]:
    """Return the default available tables: the joint distribution of the observed variables."""
    return (Distribution(graph.observed),)
