"""Single-world terms, which the do-calculus can write, held as maps from variable to value."""

from collections.abc import Container, Mapping
from typing import NamedTuple

from causalsym.language.expressions import Expectation, Probability, Term
from causalsym.language.node import T
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Symbol,
    Value,
    Variable,
    events_in,
    values_of,
    world_of,
)

Values = Mapping[str, Value]


class DoTerm(NamedTuple):
    """A single-world term that names each variable once: P(head | do(do), given)."""

    head: Values
    given: Values
    do: Values
    mean: bool = False
    """Whether the term is the mean of the one variable in `head`, whose value is then ignored."""

    def term(self) -> Term:
        """Return the equivalent `Probability` or `Expectation` node."""
        world = world_of(self.do) if self.do else FACTUAL
        given = events_in(world, self.given)
        if self.mean:
            return Expectation(Variable(next(iter(self.head)), world), given)
        return Probability(events_in(world, self.head), given)


def as_probability(term: Term) -> Probability:
    """Return a term as a probability: E[Y | b] becomes P(y | b), which needs the same tables."""
    if isinstance(term, Probability):
        return term
    return Probability((Event(term.of, Symbol(term.of.name, "")),), term.given)


def as_do_term(term: Expr) -> DoTerm | None:
    """Return `term` as a `DoTerm`; None unless it is a single-world term with no variable twice."""
    if not isinstance(term, Term) or term.world is None:
        return None
    do = term.world.constants
    head = values_of(as_probability(term).events)
    query = DoTerm(head, values_of(term.given), do, isinstance(term, Expectation))
    return query if len({*query.head, *query.given, *do}) == len(term.variables) + len(do) else None


def conditions_in(term: Term) -> list[tuple[str, Value]]:
    """Return the (variable, value) pairs that a term sets, and then those that it conditions on."""
    given = [(event.variable.name, event.value) for event in term.given]
    return [*term.variables[0].world.constants.items(), *given]


def only(values: Mapping[str, T], names: Container[str]) -> dict[str, T]:
    """Return the entries of `values` whose keys are in `names`."""
    return {name: value for name, value in values.items() if name in names}


def without(values: Mapping[str, T], names: Container[str]) -> dict[str, T]:
    """Return the entries of `values` whose keys are not in `names`."""
    return {name: value for name, value in values.items() if name not in names}
