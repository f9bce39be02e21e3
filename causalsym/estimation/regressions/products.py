"""Multiplies a formula out into monomials: products of terms, each with all its sums in front.

This is the first step from an estimand to regressions; `nesting` takes the monomials from here. A
factor is "known" if it holds no probability, expectation or sum, like `1[y > 0]`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import cast

from causalsym.errors import LimitError, QueryError
from causalsym.language import expressions as e
from causalsym.language.fold import NO_SCOPE, Fold, Scope
from causalsym.language.node import Recursion, run
from causalsym.language.terms import Event, Expr, Level, Literal, Symbol, Value
from causalsym.tables.margins import Table, table_for
from causalsym.tables.needs import Fixed

MAX_PRODUCTS = 1000
_MOST_FACTORS = 8
"""The most factors of a product into which `summed_inside` still moves a sum."""


@dataclass(frozen=True, eq=False)
class SumIndex:
    """The index of one sum, over the levels of `variable`.

    Two sums never share an index, even if they use the same symbol.
    """

    variable: str


Meaning = SumIndex | Symbol | Level
"""What a symbol stands for: a sum's index, a level, or itself until its sum is reached."""
Values = Mapping[str, Meaning]


@dataclass(frozen=True)
class Factor:
    """A probability P(heads | given) or a mean E[outcome | given], and the table that holds it.

    `heads` and `given` map variables to their values. `given` includes the variables in `do`, which
    are set by intervention. `outcome` is None for a probability.
    """

    heads: Values
    given: Values
    do: tuple[str, ...]
    outcome: str | None
    table: Table


@dataclass(frozen=True)
class Monomial:
    """The product of a coefficient, `factors` and `known` factors, summed over `bound`."""

    coefficient: float = 1.0
    bound: tuple[SumIndex, ...] = ()
    factors: tuple[Factor, ...] = ()
    known: tuple[tuple[Expr, tuple[tuple[Symbol, Meaning], ...]], ...] = ()
    """The factors that hold no term, each with the meanings of its symbols."""

    def replaced(self, new: Mapping[Meaning, Meaning]) -> "Monomial":
        """Return a copy with values replaced as in `new`, summed over each new `SumIndex` too.

        A `SumIndex` that is replaced is no longer summed over.
        """

        def changed(values: Values) -> Values:
            return {name: new.get(value, value) for name, value in values.items()}

        factors = [replace(f, heads=changed(f.heads), given=changed(f.given)) for f in self.factors]
        known = [(f, tuple([(s, new.get(v, v)) for s, v in pairs])) for f, pairs in self.known]
        bound = [b for b in self.bound if b not in new]
        bound += [value for value in new.values() if isinstance(value, SumIndex)]
        return Monomial(self.coefficient, tuple(bound), tuple(factors), tuple(known))

    def at(self, bound: SumIndex, level_in: Callable[[str], Level]) -> "Monomial":
        """Return the term of the sum over `bound` at one level.

        `level_in(name)` gives that level as the variable `name` spells it, since a treatment rule
        can give one variable the value of another.
        """

        def changed(values: Values) -> Values:
            return {name: level_in(name) if v is bound else v for name, v in values.items()}

        factors = [replace(f, heads=changed(f.heads), given=changed(f.given)) for f in self.factors]
        return replace(self, factors=tuple(factors)).replaced({bound: level_in(bound.variable)})

    def times(self, other: "Monomial") -> "Monomial":
        if not set(self.bound).isdisjoint(other.bound):  # One sum that is a factor twice.
            other = other.replaced({bound: SumIndex(bound.variable) for bound in other.bound})
        return Monomial(
            self.coefficient * other.coefficient,
            self.bound + other.bound,
            self.factors + other.factors,
            self.known + other.known,
        )


def bound_in(values: Values) -> list[SumIndex]:
    """Return the values that are indices of sums."""
    return [value for value in values.values() if isinstance(value, SumIndex)]


def fixed_in(values: Values) -> Fixed:
    """Return the sorted (variable, level) pairs of the values that are fixed levels."""
    return tuple(
        sorted((name, v) for name, v in values.items() if not isinstance(v, (SumIndex, Symbol)))
    )


def refusal(reason: str) -> QueryError:
    """Return the error for an estimand that cannot be written as nested regressions."""
    return QueryError(
        f"this estimand is not an iterated expectation ({reason}), so regressions cannot "
        "estimate it: leave out the learner, and cut any continuous column into bands"
    )


def refuse_more_than_limit(count: int) -> None:
    if count > MAX_PRODUCTS:
        raise LimitError(
            f"multiplied out, the estimand has more than {MAX_PRODUCTS:,} products or factors, "
            "the limit for a learner"
        )


class MultiplyingOut(Fold[list[Monomial]]):
    """Turns a formula into the list of monomials whose sum it is."""

    def __init__(self, tables: Sequence[Table]) -> None:
        super().__init__()
        self._tables = tables

    def refusal(self, node: Expr) -> Exception:
        kinds: dict[type, str] = {e.Relation: "comparison", e.Extreme: "max or a min"}
        return refusal(
            f"it has a {kinds.get(type(node), 'ratio')} of probabilities or means in a sum"
        )

    def value(self, node: Expr, scope: Scope = NO_SCOPE) -> Recursion[list[Monomial]]:
        if not isinstance(node, e.Number) and is_known(node):
            meanings = tuple([(s, scope.get(s, s)) for s in e.free_symbols(node)])
            return [Monomial(known=((node, meanings),))]
        if isinstance(node, e.Ratio) and is_known(node.denominator):
            node = e.Product((node.numerator, e.Ratio(e.ONE, node.denominator)))
        return (yield from super().value(node, scope))

    def number(self, value: Fraction) -> list[Monomial]:
        return [Monomial(float(value))]

    def leaf(self, node: Expr, scope: Scope) -> list[Monomial]:
        term = cast(e.Term, node)

        def look_up(value: Value) -> Meaning:
            return value.level if isinstance(value, Literal) else scope.get(value, value)

        def of(events: Sequence[Event]) -> Values:
            return {event.variable.name: look_up(event.value) for event in events}

        table = table_for(term, self._tables)
        do = {name: look_up(cast(Value, v)) for name, v in term.variables[0].world.values.items()}
        names = [*do, *[variable.name for variable in term.variables]]
        if len(set(names)) < len(names):
            raise refusal("a term names a variable twice")
        given = {**do, **of(term.given)}
        if isinstance(term, e.Expectation):
            return [Monomial(factors=(Factor({}, given, tuple(do), term.of.name, table),))]
        return [Monomial(factors=(Factor(of(term.events), given, tuple(do), None, table),))]

    def add(self, node: e.Add, terms: list[list[Monomial]]) -> list[Monomial]:
        refuse_more_than_limit(sum(map(len, terms)))
        return [monomial for term in terms for monomial in term]

    def negate(self, node: e.Negate, operand: list[Monomial]) -> list[Monomial]:
        return [replace(monomial, coefficient=-monomial.coefficient) for monomial in operand]

    def multiply(self, node: e.Product, factors: list[list[Monomial]]) -> list[Monomial]:
        result = [Monomial()]
        for factor in factors:
            refuse_more_than_limit(len(result) * len(factor))
            result = [left.times(right) for left in result for right in factor]
            refuse_more_than_limit(max(len(monomial.factors) for monomial in result))
        return result

    def summed(self, node: e.Sum, body: list[Monomial]) -> list[Monomial]:
        bound: dict[Meaning, Meaning] = {s: SumIndex(s.variable) for s in node.bound}
        return [monomial.replaced(bound) for monomial in body]


def is_known(node: Expr) -> bool:
    """Whether `node` holds no probability, expectation or sum, so that its value needs no data."""
    return not any(isinstance(p, (e.Probability, e.Expectation, e.Sum)) for p in e.parts_of(node))


def summed_inside(node: e.Sum, moves: Callable[[Symbol], bool]) -> Expr:
    """Return an equal expression in which the sum is pushed as far inwards as it can go.

    Factors and divisors that lack its symbols come outside. The sum merges with an inner sum over
    the symbols for which `moves` is true, and goes inside a sum over any others.
    """
    return run(_push_sum_inward((), [node], moves))


def _push_sum_inward(
    bound: tuple[Symbol, ...], factors: Sequence[Expr], moves: Callable[[Symbol], bool]
) -> Recursion[Expr]:
    """Return the product of `factors` summed over `bound`, arranged as `summed_inside` says."""
    outside = [f for f in factors if bound and set(bound).isdisjoint(e.free_symbols(f))]
    inside = [f for f in factors if f not in outside]
    for at, factor in enumerate(inside if len(inside) <= _MOST_FACTORS else ()):
        others = [*inside[:at], *inside[at + 1 :]]
        taken = {*bound, *[s for other in others for s in e.free_symbols(other)]}
        match None if is_known(factor) else factor:
            case e.Product(parts):
                moved = yield _push_sum_inward(bound, [*others, *parts], moves)
            case e.Add() | e.Negate():
                sums = []
                for part in factor.operands:
                    sums.append((yield _push_sum_inward(bound, [*others, part], moves)))
                moved = factor.with_operands(sums)
            case e.Ratio(top, bottom) if set(bound).isdisjoint(e.free_symbols(bottom)):
                moved = e.Ratio((yield _push_sum_inward(bound, [*others, top], moves)), bottom)
            case e.Sum(symbols, body) if taken.isdisjoint(symbols):
                moved = yield _push_sum_inward(
                    (*bound, *filter(moves, symbols)), [*others, body], moves
                )
                moved = e.sum_over([s for s in symbols if not moves(s)], moved)
            case _:
                continue
        return e.product([*outside, moved])
    return e.product([*outside, e.Sum(bound, e.product(inside))])
