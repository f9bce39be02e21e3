"""Helpers for the sums and the joint probabilities in the monomials of a certificate."""

from collections.abc import Iterable, Sequence

from causalsym.language import expressions as e
from causalsym.language.terms import Event, Expr, Symbol, Value, Variable
from causalsym.rewriting.builder import Rewrite
from causalsym.rewriting.laws import Events, joint, widened
from causalsym.verification.state import SearchState


def flat(term: Expr, state: SearchState) -> tuple[list[Symbol], list[Expr]]:
    """Write a monomial as one sum over one product, and return its bound symbols and factors."""
    bound: list[Symbol] = []
    factors: list[Expr] = []
    waiting = [factor for factor in e.factors_of(term) if factor is not e.ONE]
    for factor in waiting:
        if not isinstance(factor, e.Sum):
            factors.append(factor)
            continue
        names: dict[Symbol, Value] = {}
        for symbol in factor.bound:
            new = e.fresh(symbol, e.free_symbols(term), bound, state.compared)
            names[symbol] = new
            bound.append(new)
        waiting += e.factors_of(e.substitute(factor.body, names))
    return bound, factors


def events_on(variables: Iterable[Variable], beside: Iterable[Expr], state: SearchState) -> Events:
    """Return an event V=v for each variable, with a new symbol v that is not free in `beside`."""
    taken = {symbol for node in beside for symbol in e.free_symbols(node)}
    events = []
    for variable in variables:
        symbol = state.naming.new(variable.name, taken, e.free_symbols(variable))
        taken.add(symbol)
        events.append(Event(variable, symbol))
    return tuple(events)


def by_levels(
    events: Events, variable: Variable, levels: Sequence[Value], state: SearchState
) -> Rewrite:
    """Rewrite P(events) as P(events, V=0) + P(events, V=1) + ..., over the levels of `variable`."""
    added = events_on([variable], [joint(events)], state)
    cases = e.add(joint((*events, Event(variable, level))) for level in levels)
    return widened(events, added).by("levels", cases)


def matching_substitution(pattern: Variable, variable: Variable) -> dict[Symbol, Value] | None:
    """Return the substitution that turns `pattern` into `variable`, or None if there is none.

    For example, {x: 1} turns Y_<x> into Y_<X=1>. `pattern` has no nested subscripts.
    """
    ours, theirs = pattern.world.values, variable.world.values
    if pattern.name != variable.name or ours.keys() != theirs.keys():
        return None
    found: dict[Symbol, Value] = {}
    for name, value in ours.items():
        other = theirs[name]
        is_open = isinstance(value, Symbol) and not isinstance(other, Variable)
        if (found.setdefault(value, other) if is_open else value) is not other:  # type: ignore[arg-type]
            return None
    return found
