"""Proving inequalities between formulas, by response types or by comparing matching parts.

The *gap* is the larger side minus the smaller. A gap that is linear in probabilities is written as
a sum over response types, and no coefficient may be negative. Sides that have one shape are
compared operand by operand.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from math import lcm

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.graphs.projection import project
from causalsym.kernel.order import Signs
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.diagram import reach
from causalsym.language.premises import Premises
from causalsym.language.terms import Event, Expr, Literal, Variable
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.laws import Events
from causalsym.rewriting.naming import Naming
from causalsym.rewriting.polynomials import Multiplier, with_reciprocals
from causalsym.rewriting.response_types import (
    MAX_VARIABLES,
    Excluded,
    Expansion,
    Mechanisms,
    ResponseTypes,
    names_in,
)

MAX_WORK = 400_000
"""Types and terms visited, for one inequality."""
MAX_DEPTH = 40

Combination = dict[Events, Fraction]
"""A linear combination of probabilities: each event's coefficient, with () for the constant."""


def factual(events: Events) -> Events:
    """Return the events with their subscripts removed: Y_<x>=y becomes Y=y."""
    return tuple([Event(Variable(event.variable.name), event.value) for event in events])


def expand_means(expression: Expr, premises: Premises) -> Rewrite:
    """Rewrite each mean of a variable with declared levels as 0 P(Y=0) + 1 P(Y=1) + ..."""
    parts, naming = [], Naming(premises.graph, expression)
    for mean in e.terms_in(expression):
        if isinstance(mean, e.Expectation) and (levels := premises.levels.get(mean.of.name)):
            total, level, _ = laws.mean_as_sum(mean, naming)
            cases = (e.substitute(total.end.operands[0], {level: Literal(v)}) for v in levels)
            parts.append(total.by("levels", e.add(cases)))
    return start(expression).within(*parts)


class Comparer:
    """Proves inequalities between formulas, under premises that include a graph.

    The private methods rewrite an expression to a form that the kernel sees is not negative, or
    return None if they find no such form.
    """

    def __init__(self, premises: Premises) -> None:
        assert premises.graph is not None
        self._premises, self._graph = premises, premises.graph
        self._mechanisms: dict[frozenset[str], Mechanisms] = {}
        self._expansions: dict[object, Expansion] = {}
        self._budget = Budget(MAX_WORK)
        self._depth = 0

    def prove(self, high: Expr, low: Expr) -> Rewrite | None:
        """Return a proof that `1[high >= low]` is 1, or None if none is found within the budget."""
        self._budget, self._depth = Budget(MAX_WORK), 0
        with suppress(LimitError, ProofError, QueryError):
            sides = [laws.definitions(side, self._graph) for side in (high, low)]
            rewrite = inside(e.Relation(">=", high, low), dict(enumerate(sides)))
            high, low = (side.end for side in sides)
            if gap := self._prove_gap(high, low):
                wider = start(high).by("algebra", e.Add((low, gap.start))).at([1], gap)
                return rewrite.at([0], wider).by("inequality", e.ONE)
        return None

    def _prove_gap(self, high: Expr, low: Expr) -> Rewrite | None:
        """Rewrite `high - low` to a visibly non-negative form, by any method; None on failure."""
        gap = e.subtract(high, low)
        if high is low:
            return start(gap).by("algebra", e.ZERO)
        if high is e.ONE and isinstance(low, e.Probability):
            return start(gap)
        if self._depth > MAX_DEPTH:
            return None
        self._depth += 1
        found = (
            self._prove_non_negative(high)
            if low is e.ZERO
            else self._gap_by_response_types(high, low)
        )
        found = found or self._gap_by_operands(high, low)
        self._depth -= 1
        return found and start(gap).by("algebra", found.start).then(found)

    def _gap_by_operands(self, high: Expr, low: Expr) -> Rewrite | None:
        """Rewrite the gap between two nodes of one kind, from the gaps between their operands."""
        if len(high.operands) != len(low.operands) or high.with_operands(low.operands) is not low:
            return None
        pairs = list(zip(high.operands, low.operands, strict=True))
        match high:
            case e.Add() | e.Sum():
                return _combine_rewrites(high, [self._prove_gap(*pair) for pair in pairs])
            case e.Negate():
                return self._prove_gap(*pairs[0][::-1])
            case e.Product():
                # The factors change one at a time, beside others that are not negative.
                return _sum_of_rewrites(
                    [
                        _product_of_rewrites(
                            [self._prove_non_negative(b) for _, b in pairs[:at]]
                            + [self._prove_gap(*pair)]
                            + [self._prove_non_negative(*later) for later in pairs[at + 1 :]]
                        )
                        for at, pair in enumerate(pairs)
                        if pair[0] is not pair[1]
                    ]
                )
            case e.Ratio():
                (a, smaller), (b, larger) = pairs
                first = _combine_rewrites(
                    high, [self._prove_gap(a, smaller), self._prove_non_negative(larger, b)]
                )
                if b is larger:
                    return first
                above = _product_of_rewrites(
                    [self._prove_non_negative(a, smaller), self._prove_gap(larger, b)]
                )
                below = _product_of_rewrites(
                    [self._prove_non_negative(b), self._prove_non_negative(larger, b)]
                )
                return _sum_of_rewrites([first, _combine_rewrites(high, [above, below])])
        return None

    def _prove_non_negative(self, part: Expr, smaller: Expr | None = None) -> Rewrite | None:
        """Rewrite `part` to a visibly non-negative form; None on failure.

        The last resort is to show that `part >= smaller >= 0`.
        """
        if Signs(part, self._premises).sign:
            return start(part)
        found = self._gap_by_response_types(part, e.ZERO)
        if not found and isinstance(part, (e.Add, e.Sum, e.Product, e.Ratio)):
            found = _combine_rewrites(
                part, [self._prove_non_negative(operand) for operand in part.operands]
            )
        if not found and smaller and smaller is not part:
            found = _sum_of_rewrites(
                [self._prove_non_negative(smaller), self._prove_gap(part, smaller)]
            )
        return found and start(part).by("algebra", found.start).then(found)

    def _gap_by_response_types(self, high: Expr, low: Expr) -> Rewrite | None:
        """Rewrite `high - low` as a non-negative sum over response types; None on failure.

        If `low` is a max or `high` is a min, the gap is the least of several, and each is proved.
        """
        gaps: Sequence[Expr] = [e.subtract(high, low)]
        first = None
        if isinstance(low, e.Extreme) and low.kind == "max":
            first, *gaps = (e.subtract(high, e.Product((e.ONE, t))) for t in (low, *low.terms))
            pairs = [(high, term) for term in low.terms]
        elif isinstance(high, e.Extreme) and high.kind == "min":
            scaled = (e.Product((e.ONE, t)) for t in (high, *high.terms))
            first, *gaps = (e.Add((e.Negate(low), term)) for term in scaled)
            pairs = [(term, low) for term in high.terms]
        parts: list[Rewrite | None] = [*self._prove_linear_gaps(gaps)]
        if first is None:
            return parts[0] if parts else None
        for gap, pair in list(zip(gaps, pairs, strict=True))[len(parts) :]:
            if not (found := self._prove_gap(*pair)):
                return None
            parts.append(start(gap).by("algebra", found.start).then(found))
        least = _combine_rewrites(e.Extreme("min", tuple(gaps)), parts)
        return least and start(first).by("extremes", least.start).then(least)

    def _prove_linear_gaps(self, gaps: Sequence[Expr]) -> Iterator[Rewrite]:
        """Yield for each gap its rewrite to a sum over response types, with no negative weight.

        Stop at the first gap that may be negative. Yield nothing unless all the gaps are linear in
        probabilities that share one condition.
        """
        whole, premises = e.add(gaps), self._premises
        if any(isinstance(p, (e.Sum, e.Operation)) for p in e.parts_of(whole)):
            return
        terms = e.terms_in(whole)
        given = factual(terms[0].given) if terms else ()
        heads = [part for term in terms for part in term.children()[: -len(term.given) or None]]
        names = frozenset(names_in(*heads))
        later = reach(self._graph.children, names)
        if (
            not names <= premises.levels.keys()
            or any(map(e.free_symbols, heads))
            or any(set(factual(term.given)) != set(given) for term in terms)
            or any(event.variable.name in later for event in given)
        ):
            return
        if names not in self._mechanisms:
            if len(names) > MAX_VARIABLES:
                return
            self._mechanisms[names] = Mechanisms(project(self._graph, names), premises)
        mechanisms, multiplier = self._mechanisms[names], Multiplier(with_reciprocals, self._budget)
        alike = [start(t).by("consistency", type(t)(t.fields[0], given)) for t in terms]
        plain = [step.then(expand_means(step.end, premises)) for step in alike]
        rewrites, combinations = [start(gap).within(*plain) for gap in gaps], []
        for rewrite in rewrites:
            combination: Combination = {}
            for value, powers in multiplier(rewrite.end):
                match list(powers.items()):
                    case []:
                        combination[()] = value
                    case [(e.Probability(events), 1)]:
                        combination[events] = value
                    case _:
                        return
            combinations.append(combination)
        every = [events for combination in combinations for events in combination]
        shared = None
        with suppress(LimitError):
            read = {response.name for response in mechanisms.reads(every)}
            shared = self._cached_expansion(mechanisms, every, mechanisms.ruled_out(read)[0], given)
        for rewrite, combination in zip(rewrites, combinations, strict=True):
            try:
                expansion = shared or self._cached_expansion(
                    mechanisms, list(combination), [], given
                )
            except LimitError:
                return
            if not (found := self._sum_over_types(expansion, combination)):
                return
            yield rewrite.by("algebra", found.start).then(found)

    def _cached_expansion(
        self, mechanisms: Mechanisms, events: list[Events], excluded: list[Excluded], given: Events
    ) -> Expansion:
        """Return the `Expansion` over the response types that `events` need, less `excluded`."""
        key = mechanisms, tuple(mechanisms.reads(events)), tuple(excluded), given
        if key not in self._expansions:
            self._expansions[key] = Expansion(ResponseTypes(mechanisms, events, excluded), given)
        return self._expansions[key]

    def _sum_over_types(self, expansion: Expansion, combination: Combination) -> Rewrite | None:
        """Rewrite a linear combination as a sum over types; None if a coefficient is negative."""
        types, scale = expansion.types, lcm(*[value.denominator for value in combination.values()])
        self._budget.spend(len(types.all) * len(combination))
        totals = [0] * len(types.all)
        for events, value in combination.items():
            times = int(value * scale)
            totals = [a + times * b for a, b in zip(totals, types.vector(events), strict=True)]
        if min(totals) < 0:
            return None
        parts = []
        for events, value in combination.items():
            sums = expansion.of(events)
            parts.append(inside(e.Product((e.number(value), sums.start)), {1: sums}))
        weighted = zip(totals, types.all, strict=True)
        kept = [(Fraction(n, scale), {expansion.chance(unit): 1}) for n, unit in weighted if n]
        rewrite = _sum_of_rewrites(parts) if parts else start(e.ZERO)
        return rewrite and rewrite.by("algebra", with_reciprocals(kept))


def _combine_rewrites(shape: Expr, parts: Sequence[Rewrite | None]) -> Rewrite | None:
    """Rewrite a node like `shape` whose operands are rewritten by `parts`; None if any is None."""
    found = [part for part in parts if part]
    if len(found) < len(parts):
        return None
    return inside(shape.with_operands(part.start for part in found), dict(enumerate(found)))


def _sum_of_rewrites(parts: Sequence[Rewrite | None]) -> Rewrite | None:
    """Return the rewrite of a sum from the rewrites of its terms; None if any is None."""
    return _combine_rewrites(e.Add((e.ONE,) * len(parts)), parts) if parts[1:] else parts[0]


def _product_of_rewrites(parts: Sequence[Rewrite | None]) -> Rewrite | None:
    """Return the rewrite of a product from the rewrites of its factors; None if any is None."""
    return _combine_rewrites(e.Product((e.ONE,) * len(parts)), parts)
