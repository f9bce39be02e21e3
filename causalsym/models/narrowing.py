"""Breaking the wide factors of a sum into narrow ones, in a model with few edges.

A sum is evaluated from a table for each factor, whose size is exponential in its symbols. A term
needs only the conditions that d-separation leaves in the model's own wiring, and a wide product,
difference or inner sum can be opened. That changes no value, provided that every part has one.
"""

from collections.abc import Container, Sequence
from math import prod

from causalsym.kernel.obligations import Obligations
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram, reach, walk
from causalsym.language.premises import Premises
from causalsym.language.terms import FACTUAL, Event, Expr, Symbol
from causalsym.models.finite import FiniteModel

_FEW_CELLS = 128
"""A factor whose table has no more cells than this is left whole."""
_MAX_SUMS = 64
"""The most sums that one is split into."""


def narrowed(expression: Expr, model: FiniteModel) -> Expr:
    """Return an expression with the same value in `model`, whose sums have narrower factors.

    Nothing is changed unless every level has a chance in every cell, and that gives each part of
    `expression` a value.
    """
    parts = list(e.parts_of(expression))
    sums = (part for part in parts if isinstance(part, e.Sum))
    summed = {symbol for total in sums for symbol in total.bound}
    if not (
        any(_is_wide(part, summed, model) for part in parts)
        and all(len(x) == len(own.levels) for own in model.mechanisms.values() for x in own.weights)
        and not Obligations(Premises(None)).of(expression)
    ):
        return expression
    done: dict[Expr, Expr] = {}
    for part in parts:
        new = part if part.is_leaf else part.with_operands(map(done.__getitem__, part.operands))
        if isinstance(new, e.Term) and _is_wide(new, summed, model):
            new = _by_chain_rule(new, model.wiring)
        done[part] = _opened(new, model) if isinstance(new, e.Sum) else new
    return done[expression]


def _is_wide(part: Expr, summed: Container[Symbol], model: FiniteModel) -> bool:
    sizes = [len(model.levels(s.variable)) for s in e.free_symbols(part) if s in summed]
    return len(sizes) > 2 and prod(sizes) > _FEW_CELLS


def _by_chain_rule(term: e.Term, wiring: Diagram) -> Expr:
    """Return an observed term as one factor for each outcome, with the conditions that matter.

    The term stays if no factor would be narrower, or if a condition could be impossible.
    """
    events = term.events if isinstance(term, e.Probability) else ()
    if (
        term.world is not FACTUAL
        or len(set(term.variables)) < len(term.variables)
        or any(getattr(x.value, "variable", x.variable.name) != x.variable.name for x in events)
    ):
        return term
    if isinstance(term, e.Expectation):
        return e.Expectation(term.of, _relevant(term.of.name, term.given, wiring))
    factors, given = [], list(term.given)
    for event in sorted(events, key=lambda event: wiring.rank[event.variable.name]):
        factors.append(e.Probability((event,), _relevant(event.variable.name, given, wiring)))
        given.append(event)
    is_narrower = all(len(factor.variables) < len(term.variables) for factor in factors)
    return e.product(factors) if is_narrower else term


def _relevant(name: str, given: Sequence[Event], wiring: Diagram) -> tuple[Event, ...]:
    """Return the conditions that separate `name` from the others, in the moral ancestral graph."""
    held = {event.variable.name for event in given}
    ancestors = reach(wiring.parents, [name, *held])
    moral: dict[str, list[str]] = {node: [] for node in ancestors}
    for node in ancestors:
        for member in (family := (node, *wiring.parents[node])):
            moral[member] += family
    near = walk([name], moral, stop_at=held)
    return tuple([event for event in given if event.variable.name in near])


def _opened(total: e.Sum, model: FiniteModel) -> Expr:
    """Return `total` as sums in which no wide factor is a product, a difference or another sum."""
    sums: list[Expr] = []
    waiting = [(dict.fromkeys(total.bound), [total.body], list[Expr]())]
    while waiting:
        summed, pending, kept = waiting.pop()
        while pending:
            factor = pending.pop()
            match factor if _is_wide(factor, summed, model) else None:
                case e.Product(factors):
                    pending += factors[::-1]
                case e.Negate(operand):
                    pending += [operand, e.Negate(e.ONE)]
                case e.Ratio(top, bottom) if top is not e.ONE or isinstance(bottom, e.Product):
                    pending += [top, *(e.Ratio(e.ONE, part) for part in e.factors_of(bottom))]
                case e.Sum(inner, body):
                    names = {}
                    for symbol in inner:
                        names[symbol] = e.fresh(symbol, summed, e.free_symbols(total))
                        summed[names[symbol]] = None
                    pending.append(e.substitute(body, names))
                case e.Add((first, *others)) if len(sums) + len(waiting) + len(others) < _MAX_SUMS:
                    waiting += [({**summed}, [*pending, other], [*kept]) for other in others]
                    pending.append(first)
                case _:
                    kept.append(factor)
        sums.append(e.Sum(tuple(summed), e.product(kept)))
    return e.add(sums)
