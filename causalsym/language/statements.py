"""Statements that can be claimed or assumed: independences, equalities and inequalities."""

from causalsym.language.node import Node
from causalsym.language.terms import Event, Expr, Value, Variable


class Independence(Node):
    """`left ⫫ right | given`, in the graph with arrows cut into `cut_in` and out of `cut_out`."""

    left: tuple[Variable, ...]
    right: tuple[Variable, ...]
    given: tuple[Variable, ...] = ()
    cut_in: tuple[str, ...] = ()
    cut_out: tuple[str, ...] = ()
    at: tuple[Event, ...] = ()
    """Further conditions, each at one value only, as the `D=d` of `Y_<d> ⫫ M | D=d, X`."""


class Equality(Node):
    """`left = right`, for every value of the free symbols."""

    left: Expr
    right: Expr


class Always(Node):
    """A claim that holds in every unit: `claim` is 1 for all values at which `events` can occur.

    `Y(1) >= Y(0)` in every unit has the claim `1[y >= y']` and the events `Y(1)=y, Y(0)=y'`. With
    no events it is an inequality between numbers, such as means.
    """

    claim: Expr
    """A `Relation`, or an `Indicator`."""
    events: tuple[Event, ...] = ()


Assumption = Independence | Equality | Always


class Together(Node):
    """The conjunction of several assumptions that one step rests on."""

    statements: tuple[Node, ...]


class Comparison(Node):
    """A side condition on two values of one variable: `x != x*` or `x > x*`."""

    left: Value
    relation: str
    """Either "!=" or ">"."""
    right: Value
