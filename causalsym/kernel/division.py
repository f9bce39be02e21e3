"""What a division assumes, and when a step may bring in a new one.

A condition that names each variable once, none in a world that sets it, is possible at every
value: constant mechanisms satisfy it. Every model is then a limit of models in which all such
divisors are positive, so a proof may use them freely. Any other divisor could be zero in every
model, and cancelling it would prove anything.
"""

from collections.abc import Iterable

from causalsym.kernel.shapes import plain
from causalsym.language import expressions as e
from causalsym.language.node import Node, postorder
from causalsym.language.terms import Event, Expr, Symbol

Doubt = tuple[frozenset[Node], frozenset[Symbol]]
"""A divisor that may be zero (its events, or itself), and the symbols summed around it."""


def divisors(expression: Expr) -> list[Expr]:
    """Everything that must not be zero for `expression` to have a value."""
    nodes = postorder(expression, e.is_leaf)
    return [divisor for node in nodes if (divisor := _divisor(node)) is not None]


def _divisor(node: Node) -> Expr | None:
    if isinstance(node, e.Term) and node.given:
        return e.Probability(node.given)
    return node.denominator if isinstance(node, e.Ratio) else None


def _possible(events: Iterable[Event]) -> bool:
    distinct = set(events)
    free = {v.name for event in distinct if (v := event.variable).name not in v.world.values}
    return len(free) == len(distinct)


def _doubts(expression: Expr) -> set[Doubt]:
    zeros: dict[Node, set[frozenset[Node]]] = {}
    found: dict[Node, set[Doubt]] = {}
    for node in postorder(expression, e.is_leaf):
        parts = [] if e.is_leaf(node) else node.children()[-1 if isinstance(node, e.Sum) else 0 :]
        if isinstance(node, e.Probability):
            events = node.events + node.given
            zeros[node] = set() if _possible(events) else {frozenset(events)}
        elif isinstance(node, (e.Product, e.Ratio)):
            zeros[node] = set().union(*(zeros[part] for part in parts))
        elif isinstance(node, (e.Sum, e.Add)) and not any(zeros[part] for part in parts):
            zeros[node] = set()
        else:
            zeros[node] = (
                set() if isinstance(node, e.Number) and node.value else {frozenset({node})}
            )
        doubts = set().union(*(found[part] for part in parts))
        if isinstance(node, e.Term) and not _possible(node.given):
            doubts.add((frozenset(node.given), frozenset()))
        elif isinstance(node, e.Ratio):
            doubts |= {(zero, frozenset()) for zero in zeros[node.denominator]}
        elif isinstance(node, e.Sum):
            doubts = {
                (
                    zero,
                    summed | {s for part in zero for s in e.free_symbols(part) if s in node.bound},
                )
                for zero, summed in doubts
            }
        found[node] = doubts
    return found[expression]


def keeps_value(before: Expr, after: Expr) -> bool:
    """Whether `after` has a value wherever `before` has."""
    needed = _doubts(plain(after))
    known = _doubts(plain(before)) if needed else set()
    return all(any(zero <= z and summed <= s for z, s in known) for zero, summed in needed)
