"""Build a part of a query and its bound in parallel, so that the two expressions have one shape.

The prover can then compare the two operand by operand. Throughout `formulas`, a `turn` is `LOWER`
or `UPPER`, and says which bound is wanted; negating it gives the other.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from causalsym.errors import LimitError
from causalsym.language import expressions as e
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.inequalities import Combination
from causalsym.rewriting.laws import Events

LOWER, UPPER = 1, -1


class Unbounded(LimitError):
    """No bound was found for a part of the query. The message says why."""


class Bounded(NamedTuple):
    """A part of the query, rewritten to an equal form, and a bound with the shape of that form."""

    rewrite: Rewrite
    """The rewrite of a part of the query to an equal form."""
    bound: Expr
    """The end of `rewrite`, with a bound in place of each part that is not identified."""

    def after(self, rewrite: Rewrite, rule: str = "algebra") -> "Bounded":
        """Return the same bound for the start of `rewrite`.

        One step by `rule` must lead from the end of `rewrite` to the start of `self.rewrite`.
        """
        grain = Grain.TRAILING if rule == "algebra" else Grain.SHOWN
        return Bounded(rewrite.by(rule, self.rewrite.start, grain).then(self.rewrite), self.bound)


def exact(node: Expr) -> Bounded:
    """Return an identified expression as its own bound."""
    return Bounded(start(node), node)


def combined_by(build: Callable[..., Expr], *parts: Bounded) -> Bounded:
    """Apply the constructor `build` to the parts' expressions, and likewise to their bounds."""
    node = build(*[part.rewrite.start for part in parts])
    rewrite = inside(node, {at: part.rewrite for at, part in enumerate(parts)})
    return Bounded(rewrite, build(*[part.bound for part in parts]))


def added(parts: Sequence[Bounded]) -> Bounded:
    return parts[0] if len(parts) == 1 else combined_by(lambda *terms: e.add(terms), *parts)


def multiplied(parts: Sequence[Bounded]) -> Bounded:
    parts = [part for part in parts if part.rewrite.start is not e.ONE]
    return parts[0] if len(parts) == 1 else combined_by(lambda *factors: e.product(factors), *parts)


def combination_as_sum(
    combination: Combination, given: Events | Callable[[Events], Events]
) -> Expr:
    """Write a combination as a sum, positive terms first.

    `given` is the condition of every probability, or a function from its events to its condition.
    """
    terms = []
    for events, value in sorted(
        combination.items(), key=lambda x: (x[1] < 0, (x[1] < 0) != bool(x[0]))
    ):
        factors = [e.number(abs(value))] * (abs(value) != 1)
        if events:
            factors.append(e.Probability(events, given(events) if callable(given) else given))
        terms += [e.product(factors) if value > 0 else e.Negate(e.product(factors))] * bool(value)
    return e.add(terms)


def by_variables(combination: Combination) -> list[Combination]:
    """Group the terms by their counterfactual variables. A group's events exclude each other."""
    groups: dict[object, Combination] = {}
    for events, value in combination.items():
        groups.setdefault(tuple([event.variable for event in events]), {})[events] = value
    return list(groups.values())
