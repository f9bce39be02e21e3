"""What can be claimed or assumed, and the setting in which a question is asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from causalsym.language.diagram import Diagram
from causalsym.language.node import Node
from causalsym.language.terms import Expr, Level, Value, Variable


class Independence(Node):
    """`left ⫫ right | given`, in the graph with arrows cut into `cut_in` and out of `cut_out`."""

    left: tuple[Variable, ...]
    right: tuple[Variable, ...]
    given: tuple[Variable, ...] = ()
    cut_in: tuple[str, ...] = ()
    cut_out: tuple[str, ...] = ()


class Equality(Node):
    """`left = right`, for every value of the free symbols."""

    left: Expr
    right: Expr


class Comparison(Node):
    """A side condition on two values of one variable: `x != x*` or `x > x*`."""

    left: Value
    relation: str
    """Either "!=" or ">"."""
    right: Value


class Distribution(Node):
    """A table that is at hand: `P(variables | do(do), given)`, for every value of each."""

    variables: tuple[str, ...]
    do: tuple[str, ...] = ()
    given: tuple[str, ...] = ()


@dataclass(frozen=True)
class Premises:
    """All that a proof may rest on, and all that a countermodel must satisfy."""

    graph: Diagram | None = None
    levels: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)
    """Every level of a variable, lowest first. Any other variable has two levels or more."""
    monotone: tuple[tuple[str, str], ...] = ()
    """(X, Y): in each unit, Y_<x> is never below Y_<x*> when x is above x*."""
    assumptions: tuple[Independence | Equality, ...] = ()
    comparisons: tuple[Comparison, ...] = ()


@dataclass(frozen=True)
class Problem:
    """A query, the graph, and the data from which to answer it."""

    graph: Diagram
    query: Expr
    available: tuple[Distribution, ...] | None
    """None stands for observation and every possible experiment."""
    levels: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)
    monotone: tuple[tuple[str, str], ...] = ()
    """As in `Premises`."""

    @property
    def premises(self) -> Premises:
        return Premises(self.graph, self.levels, self.monotone)


def observation(graph: Diagram) -> tuple[Distribution, ...]:
    """The observational table alone."""
    return (Distribution(graph.observed),)
