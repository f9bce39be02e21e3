"""Working out the conditions under which an expression is defined.

A division by zero has no value, unless it is multiplied by an indicator that is 0. A term whose
condition is impossible has no value either, but it is finite, so any factor of 0 times it gives 0.
Each divisor and each condition is therefore an *obligation*: something that must not be zero. Its
*weights* are the other factors whose being 0 excuses it. Positivity discharges the obligations that
are probabilities of observable events.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import permutations, product
from typing import NamedTuple

from causalsym.errors import LimitError, ProofError
from causalsym.kernel.algebra import Algebra
from causalsym.kernel.shapes import sort_settings
from causalsym.language import expressions as e
from causalsym.language.effects import define, expand
from causalsym.language.node import Recursion, run
from causalsym.language.premises import Premises
from causalsym.language.terms import Event, Expr, Symbol, Value, Variable
from causalsym.language.types import Types


class Obligation(NamedTuple):
    """The requirement that, for every value of `summed`, `nonzero` is not 0 or some weight is 0."""

    nonzero: Expr
    is_divisor: bool
    """Whether the obligation comes from a divisor, and not only from a condition."""
    weights: frozenset[Expr] = frozenset()
    summed: frozenset[Symbol] = frozenset()
    is_exact: bool = True
    """False if a weight was left out: the expression may then be defined though this is unmet."""

    @property
    def symbols(self) -> set[Symbol]:
        """The free symbols of `nonzero` and of the weights."""
        return {s for part in (self.nonzero, *self.weights) for s in e.free_symbols(part)}


PendingObligations = tuple[Obligation, ...]


class Obligations:
    """Finds what must not be 0 for well-typed expressions to have a value, under given premises."""

    def __init__(self, premises: Premises, types: Types | None = None) -> None:
        self._premises, self._types = premises, types or Types(premises)
        self._open: dict[Expr, PendingObligations] = {}
        self._zeros: dict[Expr, tuple[Expr, ...]] = {}

    def of(self, expression: Expr) -> PendingObligations:
        """Return the obligations of `expression` that positivity does not discharge.

        Where all are met, `expression` has a value.
        """
        found = self._open.get(expression)
        if found is None and isinstance(expression, e.Term):
            chances = self._probability_unless_positive(expression.given)
            found = self._open[expression] = tuple([Obligation(c, False) for c in chances])
        return run(self._collect_obligations(expression)) if found is None else found

    def is_defined_given(self, expression: Expr, *known: Expr) -> bool:
        """Whether `expression` is sure to have a value wherever all of `known` have one."""
        if expression in known or not (needed := self.of(expression)):
            return True
        met = [fact for line in known for fact in self.of(line) if fact.is_exact]
        return all(any(_implies(fact, need) for fact in met) for need in needed)

    def required(self, expression: Expr) -> Iterator[Expr]:
        """Yield expressions such that `expression` is undefined wherever any one of them is 0."""
        for needed in self.of(expression):
            if needed.is_exact and not needed.weights:
                yield needed.nonzero
                # A sum takes its symbol through every value, that of another symbol included.
                for summed, other in permutations(e.free_symbols(needed.nonzero), 2):
                    if summed in needed.summed and summed.variable == other.variable:
                        yield e.substitute(needed.nonzero, {summed: other})

    def possible_zeros(self, expression: Expr) -> tuple[Expr, ...]:
        """Return expressions of which at least one is 0 wherever `expression` is 0.

        An empty result means that `expression` is positive.
        """
        return run(self._possible_zeros(expression))

    def is_observable(self, events: Collection[Event]) -> bool:
        """Whether positivity gives the conjunction of `events` a positive probability.

        It does if the events follow, by consistency, from one value for each factual variable, and
        none of those variables is exempt from positivity.
        """
        values: dict[str, Value] = {}
        pending: list[tuple[str, Value | Variable]] = [(x.variable.name, x.value) for x in events]
        worlds = {event.variable.world for event in events}
        pending += [setting for world in worlds for setting in world.values.items()]
        exempt, fits = self._premises.exempt, self._types.fits
        for name, value in pending:
            if isinstance(value, Variable):
                if value.name != name:
                    return False
                if value.world not in worlds:
                    worlds.add(value.world)
                    pending += value.world.values.items()
            elif (
                values.setdefault(name, value) is not value
                or name in exempt
                or (
                    type(value) is Symbol
                    and value.variable != name
                    and not fits(name, value.variable)
                )
            ):
                return False
        return True

    def _probability_unless_positive(self, events: tuple[Event, ...]) -> tuple[Expr, ...]:
        """Return a tuple of P(events) alone, or an empty tuple if positivity makes it positive."""
        positive = not events or self.is_observable(events)
        return () if positive else (sort_settings(e.Probability(events)),)

    def _possible_zeros(self, node: Expr) -> Recursion[tuple[Expr, ...]]:
        if node not in self._zeros:
            parts: list[Expr] = []
            for operand in node.operands:
                parts += yield self._possible_zeros(operand)
            if isinstance(node, e.Effect):
                parts = yield self._possible_zeros(define(node, self._premises.graph))
            elif isinstance(node, e.Probability):
                parts += self._probability_unless_positive(node.events + node.given)
            elif isinstance(node, e.Sum) and parts and _has_diagonal_term(node, parts):
                parts = []
            elif not (
                isinstance(node, (e.Product, e.Ratio))
                or (isinstance(node, (e.Sum, e.Add)) and not parts)
                or (isinstance(node, e.Number) and node.value)
            ):
                parts = [sort_settings(expand(node, self._premises.graph))]
            self._zeros[node] = tuple(dict.fromkeys(parts))
        return self._zeros[node]

    def _collect_obligations(self, node: Expr) -> Recursion[PendingObligations]:
        """Compute and cache the open obligations of `node`, which is no term, from its operands."""
        if node not in self._open:
            parts: list[PendingObligations] = []
            for operand in node.operands:
                known = self.of(operand) if isinstance(operand, e.Term) else self._open.get(operand)
                parts.append((yield self._collect_obligations(operand)) if known is None else known)
            found = [obligation for part in parts for obligation in part]
            if isinstance(node, e.Effect):
                found += self.of(define(node, self._premises.graph))
            elif isinstance(node, e.Ratio):
                found = [*parts[0], *[inner._replace(is_divisor=True) for inner in parts[1]]]
                found += [Obligation(zero, True) for zero in self.possible_zeros(node.denominator)]
            elif isinstance(node, e.Sum):
                found = [
                    inner._replace(summed=inner.summed | inner.symbols.intersection(node.bound))
                    for inner in found
                ]
            elif isinstance(node, e.Product) and found:
                found = self._obligations_of_product(node.factors, parts)
            self._open[node] = tuple(dict.fromkeys(found))
        return self._open[node]

    def _obligations_of_product(
        self, factors: tuple[Expr, ...], parts: list[PendingObligations]
    ) -> list[Obligation]:
        """Return a product's obligations, each weighted by the other factors that may be 0.

        `parts` holds the obligations of each factor. One that a weight always excuses is dropped.
        """
        doubtful = {at: sort_settings(f) for at, f in enumerate(factors) if self.possible_zeros(f)}
        found = []
        for place, obligation in ((at, own) for at, part in enumerate(parts) for own in part):
            beside = [
                factor
                for at, factor in doubtful.items()
                if at != place and (type(factor) is e.Indicator or not obligation.is_divisor)
            ]
            # A symbol in a weight outside a sum is not the one of that name that the sum binds.
            weights = [f for f in beside if obligation.summed.isdisjoint(e.free_symbols(f))]
            if not any(self._vanishes_with(weight, obligation.nonzero) for weight in weights):
                exact = obligation.is_exact and len(weights) == len(beside)
                weighted = obligation.weights.union(weights)
                found.append(obligation._replace(weights=weighted, is_exact=exact))
        return found

    def _vanishes_with(self, weight: Expr, condition: Expr) -> bool:
        """Whether `weight` is 0 where `condition` is, unless a smaller condition is 0 too."""
        if not (isinstance(weight, e.Probability) and isinstance(condition, e.Probability)):
            return False
        events = set(condition.events)
        smaller = events > set(weight.given) or not self._probability_unless_positive(weight.given)
        return smaller and events.issubset(weight.events + weight.given)


def _has_diagonal_term(total: e.Sum, zeros: list[Expr]) -> bool:
    """Whether a sum such as `sum_<x'> 1[e(x') = e(x)] P(x')` is positive by its term x' = x."""
    if not all(isinstance(zero, e.Relation) and zero.sign == "=" for zero in zeros):
        return False
    free = e.free_symbols(total)
    options = [[s for s in free if s.variable == own.variable][:3] or [own] for own in total.bound]
    return len(options) < 9 and any(
        all(
            len(set(e.substitute(zero, dict(zip(total.bound, chosen, strict=True))).operands)) == 1
            for zero in zeros
        )
        for chosen in product(*options)
    )


def _implies(fact: Obligation, need: Obligation) -> bool:
    """Whether the obligation `need` is sure to be met wherever the obligation `fact` is."""
    if not (fact.weights <= need.weights and need.summed & fact.symbols <= fact.summed):
        return False
    known, needed = fact.nonzero, need.nonzero
    if isinstance(known, e.Probability) and isinstance(needed, e.Probability):
        return set(needed.events).issubset(known.events)
    with suppress(ProofError, LimitError):
        same = Algebra(unfold=True).equal
        options = (needed, e.Negate(needed))
        return known is needed or any(same(a, b) for a in _at_least(known) for b in options)
    return False


def _at_least(known: Expr) -> Iterator[Expr]:
    """Yield `known`; and if it is the chance of a stratum and an event, that of the stratum.

    For example, sum_<x> 1[x > 0] P(x) is not 0 where sum_<x> 1[x > 0] P(x, a) is not.
    """
    yield known
    match known:
        case e.Sum(bound, e.Product((weight, e.Probability(events, ())))):
            match weight:
                case e.Relation() | e.Add((e.ONE, e.Negate(e.Relation()))):
                    if kept := tuple([event for event in events if event.value in bound]):
                        yield e.Sum(bound, e.Product((weight, e.Probability(kept))))
