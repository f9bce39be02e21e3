"""The query as the objective of a linear programme: one quotient of polynomials where possible.

Terms with one denominator add into one quotient, so a contrast is bounded jointly. Any other
arithmetic on unknown quantities is interval arithmetic on the bounds of several quotients.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import product
from math import inf, prod

import numpy as np

from causalsym.bounding import limits
from causalsym.bounding.evidence import Evidence
from causalsym.bounding.polynomials import (
    Blocks,
    Polynomial,
    combine,
    constant,
    is_constant,
    multiply,
)
from causalsym.errors import DataError, QueryError
from causalsym.kernel.algebra import rearranges
from causalsym.language.expressions import (
    ONE,
    ZERO,
    Add,
    Effect,
    Expectation,
    Indicator,
    Negate,
    Number,
    Operation,
    Probability,
    Product,
    Ratio,
    Relation,
    Sum,
    add,
    as_number,
    substitute,
    terms_in,
)
from causalsym.language.fold import Fold, Scope
from causalsym.language.node import Node, Recursion, postorder, replace
from causalsym.language.terms import Event, Expr, Literal, Setting, Symbol, Variable
from causalsym.tables.levels import Levels

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Quotient:
    """A ratio of two polynomials, which one programme can bound."""

    above: Polynomial
    below: Polynomial

    @property
    def number(self) -> float | None:
        """The quotient's value if the data determine it, and otherwise None."""
        return self.above.get((), 0.0) if all(map(is_constant, (self.above, self.below))) else None


@dataclass(frozen=True, eq=False)
class Compound:
    """Arithmetic on parts that are bounded separately."""

    on_intervals: Callable[[Sequence[Interval]], Interval]
    operands: tuple["Quotient | Compound", ...]


Part = Quotient | Compound


def unroll(query: Expr, levels: Mapping[str, Levels]) -> Expr:
    """Write out each sum of the query term by term. The query must have no free symbols."""
    return _Unrolling(levels)(query)


def treatment_rules_in(query: Expr) -> Iterator[tuple[Node, str, Symbol]]:
    """Yield each treatment rule, such as A=l, where a variable takes another's symbol.

    Each item is the setting or event, the name of its variable (A), and the symbol (l).
    """
    for node in postorder(query):
        match node:
            case Setting(name, Symbol() as symbol) | Event(Variable(name), Symbol() as symbol):
                if name != symbol.variable:
                    yield node, name, symbol


class _Unrolling(Fold[Expr]):
    """The fold that writes out sums, and evaluates comparisons of levels."""

    def __init__(self, levels: Mapping[str, Levels]) -> None:
        super().__init__()
        self._levels = levels
        self._work = limits.allowance(limits.MAX_CELLS, "terms in the query's sums")

    def number(self, value: Fraction) -> Expr:
        return Number(value)

    def leaf(self, node: Expr, scope: Scope) -> Expr:
        if isinstance(node, Symbol):
            return as_number(scope[node])
        rules: dict[Node, Node] = {}
        for part, name, symbol in treatment_rules_in(
            node
        ):  # The two variables may have other labels.
            source = self._levels[symbol.variable]
            level = self._levels[name].values_under_rule(source)[source.place(scope[symbol].level)]
            rules[part] = substitute(part, {symbol: Literal(level)})
        return substitute(replace(node, rules), scope)

    def add(self, node: Add, terms: list[Expr]) -> Expr:
        return add(terms)

    def negate(self, node: Negate, operand: Expr) -> Expr:
        return Negate(operand)

    def multiply(self, node: Product, factors: list[Expr]) -> Expr:
        return Product(tuple(factors))

    def divide(self, node: Ratio, numerator: Expr, denominator: Expr) -> Expr:
        return Ratio(numerator, denominator)

    def operation(self, node: Operation, operands: list[Expr]) -> Expr:
        found = node.with_operands(operands)
        values = () if terms_in(found) else operands
        for value in (ONE, ZERO) if isinstance(node, Relation) else values:
            if rearranges(found, value):
                return value
        raise self.refusal(node)

    def refusal(self, node: Expr) -> Exception:
        return QueryError(
            "bounds take a comparison, a max or a min of values, but none of probabilities or "
            "means; bound each of those on its own"
        )

    def total(self, node: Sum, scope: Scope) -> Recursion[Expr]:
        choices = [[Literal(level) for level in self._levels[s.variable].all] for s in node.bound]
        self._work.spend(prod(map(len, choices)))
        terms = []
        for chosen in product(*choices):
            inner = {**scope, **dict(zip(node.bound, chosen, strict=True))}
            terms.append((yield self.value(node.body, inner)))
        return add(terms)


def widest(query: Expr, levels: Mapping[str, Levels]) -> Interval:
    """The range of an unrolled query when only the levels of its variables are known."""
    return _RangeWithoutData(levels)(query)


class _RangeWithoutData(Fold[Interval]):
    """The fold that bounds a query by interval arithmetic, from its variables' levels alone."""

    def __init__(self, levels: Mapping[str, Levels]) -> None:
        super().__init__()
        self._levels = levels

    def number(self, value: Fraction) -> Interval:
        return float(value), float(value)

    def leaf(self, node: Expr, scope: Scope) -> Interval:
        match node:
            case Probability() | Effect(kind="PN" | "PS" | "PNS"):
                return 0.0, 1.0
            case Expectation(Variable(name)):
                numbers = self._levels[name].numbers.tolist()
                return min(numbers), max(numbers)
            case Effect(outcome=Variable(name)):
                span = float(np.ptp(self._levels[name].numbers))
                return -span, span
            case Effect():
                return -1.0, 1.0
            case Indicator(left, right):
                return float(left is right), float(left is right)
        raise self.refusal(node)

    def add(self, node: Add, terms: list[Interval]) -> Interval:
        return _interval_sum(terms)

    def negate(self, node: Negate, operand: Interval) -> Interval:
        return _interval_negation([operand])

    def multiply(self, node: Product, factors: list[Interval]) -> Interval:
        return _interval_product(factors)

    def divide(self, node: Ratio, numerator: Interval, denominator: Interval) -> Interval:
        return _interval_ratio([numerator, denominator])


class Objective(Fold[Part | None]):
    """An unrolled query as quotients of polynomials in what the data leave unknown.

    While folding, None stands for a part that is undefined, as on an empty stratum.
    """

    def __init__(self, query: Expr, evidence: Evidence, levels: Mapping[str, Levels]) -> None:
        super().__init__()
        self._evidence, self._levels = evidence, levels
        self._operations: list[Compound] = []
        root = self(query)
        if root is None:
            raise undefined_error()
        self.root = root
        needed: dict[Part, None] = {root: None}
        for operation in reversed(self._operations):
            if operation in needed:
                needed.update(dict.fromkeys(operation.operands))
        self._operations = [operation for operation in self._operations if operation in needed]
        self.quotients = [part for part in needed if isinstance(part, Quotient)]

    def extent(self, bound: Callable[[Quotient], Interval]) -> Interval:
        """Return the range of the query, given a function that finds the range of a quotient."""
        found: dict[Part, Interval] = {quotient: bound(quotient) for quotient in self.quotients}
        for operation in self._operations:
            found[operation] = operation.on_intervals([found[o] for o in operation.operands])
        return found[self.root]

    def number(self, value: Fraction) -> Part:
        return _constant_quotient(float(value))

    def leaf(self, node: Expr, scope: Scope) -> Part | None:
        responses = self._evidence.responses
        if isinstance(node, Probability):
            return self._reduced(responses.probability(node.events, node.given))
        if isinstance(node, Indicator):
            return _constant_quotient(float(node.left is node.right))
        if not isinstance(node, Expectation):
            raise self.refusal(node)
        terms, levels = [], self._levels[node.of.name]
        numbers = tuple(levels.numbers.tolist())
        if blocks := responses.mean(node.of, node.given, numbers):
            return self._reduced(blocks)
        for level, number in zip(levels.all, numbers, strict=True):
            event = Event(node.of, Literal(level))
            chance = self._reduced(responses.probability((event,), node.given))
            if chance is None:
                return None
            terms.append(_scaled(chance, number))
        return self._sum(terms)

    def add(self, node: Add, terms: list[Part | None]) -> Part | None:
        parts = [term for term in terms if term is not None]
        return self._sum(parts) if len(parts) == len(terms) else None

    def negate(self, node: Negate, operand: Part | None) -> Part | None:
        if isinstance(operand, Compound):
            return self._operation(_interval_negation, [operand])
        return None if operand is None else _scaled(operand, -1.0)

    def multiply(self, node: Product, factors: list[Part | None]) -> Part | None:
        parts = [factor for factor in factors if factor is not None]
        known = [number for part in parts if (number := _known_value(part)) is not None]
        if 0 in known:
            return _constant_quotient(
                0.0
            )  # An empty stratum has no weight, whatever it would hold.
        if len(parts) < len(factors):
            return None
        first, *others = [part for part in parts if _known_value(part) is None] or [
            _constant_quotient(1.0)
        ]
        if isinstance(first, Quotient) and not others:
            return _scaled(first, prod(known))
        return self._operation(_interval_product, parts)

    def divide(self, node: Ratio, numerator: Part | None, denominator: Part | None) -> Part | None:
        if numerator is None or denominator is None or _known_value(denominator) == 0:
            return None
        if isinstance(numerator, Quotient) and isinstance(denominator, Quotient):
            if denominator.number is not None:
                return _scaled(numerator, 1 / denominator.number)
            if numerator.number is not None:
                return _scaled(Quotient(denominator.below, denominator.above), numerator.number)
            if numerator.below == denominator.below:
                return _quotient(numerator.above, denominator.above)
        return self._operation(_interval_ratio, [numerator, denominator])

    def _reduced(self, blocks: Blocks) -> Quotient | None:
        """Return a conditional probability or mean; None if the condition has probability 0."""
        responses = self._evidence.responses
        above, below, shared = ([self._evidence.reduce(b) for b in group] for group in blocks)
        if not all(shared):
            return None
        return _quotient(multiply(above, responses.work), multiply(below, responses.work))

    def _sum(self, terms: Sequence[Part]) -> Part:
        """Add the terms, joining the quotients that have the same denominator."""
        groups: dict[object, list[Quotient]] = {}
        for term in terms:
            if isinstance(term, Quotient):
                groups.setdefault(frozenset(term.below.items()), []).append(term)
        sums = [
            _sum_over_denominator([(1.0, q.above) for q in same], same[0].below)
            for same in groups.values()
        ]
        varying = [quotient for quotient in sums if quotient.number is None] or [
            _constant_quotient(0.0)
        ]
        shift, first = sum(quotient.number or 0.0 for quotient in sums), varying[0]
        varying[0] = _sum_over_denominator([(1.0, first.above), (shift, first.below)], first.below)
        parts: list[Part] = [*varying, *[term for term in terms if isinstance(term, Compound)]]
        return parts[0] if len(parts) == 1 else self._operation(_interval_sum, parts)

    def _operation(
        self, on_intervals: Callable[[Sequence[Interval]], Interval], operands: Sequence[Part]
    ) -> Compound:
        self._operations.append(Compound(on_intervals, tuple(operands)))
        return self._operations[-1]


def undefined_error() -> DataError:
    """Return the error for a query whose condition or divisor is 0 in every model of the data."""
    return DataError(
        "the query is undefined on these data: it has a condition or a divisor that is 0 in "
        "every model that gives them"
    )


def _known_value(part: Part) -> float | None:
    """Return the part's value if the data determine it, and otherwise None."""
    return part.number if isinstance(part, Quotient) else None


def _constant_quotient(value: float) -> Quotient:
    return Quotient(constant(value), constant(1.0))


def _quotient(above: Polynomial, below: Polynomial) -> Quotient | None:
    """Return above / below; None if `below` is the zero polynomial."""
    return _sum_over_denominator([(1.0, above)], below) if below else None


def _scaled(quotient: Quotient, weight: float) -> Quotient:
    return _sum_over_denominator([(weight, quotient.above)], quotient.below)


def _sum_over_denominator(above: list[tuple[float, Polynomial]], below: Polynomial) -> Quotient:
    """A weighted sum of numerators over one denominator, which is divided out if it is known."""
    total = combine(above)
    if below != constant(1.0) and (is_constant(below) or not total):
        return Quotient({key: c / below[()] for key, c in total.items()}, constant(1.0))
    return Quotient(total, below)


def _interval_sum(terms: Sequence[Interval]) -> Interval:
    return sum(low for low, _ in terms), sum(high for _, high in terms)


def _interval_negation(operands: Sequence[Interval]) -> Interval:
    [(low, high)] = operands
    return -high, -low


def _interval_product(factors: Sequence[Interval]) -> Interval:
    return reduce(_times, factors)


def _interval_ratio(operands: Sequence[Interval]) -> Interval:
    numerator, (low, high) = operands
    if low < 0 < high or low == high == 0:
        return -inf, inf
    return _times(numerator, (1 / high if high else -inf, 1 / low if low else inf))


def _times(left: Interval, right: Interval) -> Interval:
    corners = [a * b if a and b else 0.0 for a in left for b in right]
    return min(corners), max(corners)
