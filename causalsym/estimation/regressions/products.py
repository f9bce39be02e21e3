"""Reads a formula as monomials: products of terms in tables, each with all its sums in front.

This is the first step from an estimand to regressions. `rewriting.polynomials` multiplies the
formula out, and `nesting` takes the monomials from here. A factor is "known" if it holds no
probability, expectation or sum, like `1[y > 0]`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import prod
from sys import float_info
from typing import cast

from causalsym.errors import LimitError, QueryError
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.fold import NO_SCOPE, Scope
from causalsym.language.node import Recursion, run
from causalsym.language.terms import Event, Expr, Level, Literal, Symbol, Value
from causalsym.rewriting.polynomials import Multiplier, Polynomial, with_reciprocals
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
"""What a symbol stands for: a sum's index, a level, or itself if it has neither."""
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

    def at(self, bound: SumIndex, level_in: Callable[[str], Level]) -> "Monomial":
        """Return the term of the sum over `bound` at one level.

        `level_in(name)` gives that level as the variable `name` spells it, since a treatment rule
        can give one variable the value of another.
        """

        def changed(values: Values) -> Values:
            return {name: level_in(name) if v is bound else v for name, v in values.items()}

        factors = [replace(f, heads=changed(f.heads), given=changed(f.given)) for f in self.factors]
        own = level_in(bound.variable)
        known = [
            (f, tuple([(s, own if v is bound else v) for s, v in pairs])) for f, pairs in self.known
        ]
        others = [other for other in self.bound if other is not bound]
        return Monomial(self.coefficient, tuple(others), tuple(factors), tuple(known))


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


class _KeepingKnownFactors(Multiplier):
    """Multiplies out all but the known factors, and refuses what no regression can average.

    A known factor is worked out in each row as it is written: `(y - c)^2` keeps digits that
    `y^2 - 2 c y + c^2` would lose.
    """

    def __init__(self) -> None:
        message = "multiplying the estimand out takes more than {} steps, the limit for a learner"
        super().__init__(with_reciprocals, Budget(MAX_PRODUCTS**2, message))

    def value(self, node: Expr, scope: Scope = NO_SCOPE) -> Recursion[Polynomial]:
        if not isinstance(node, e.Number) and is_known(node):
            return [(Fraction(1), {node: 1})]
        if isinstance(node, e.Ratio) and is_known(node.denominator):
            node = e.Product((node.numerator, e.Ratio(e.ONE, node.denominator)))
        if isinstance(node, e.Ratio | e.Operation):
            noun = node.noun if isinstance(node, e.Operation) else "a ratio"
            raise refusal(f"it has {noun} of probabilities or means in a sum")
        polynomial = yield from super().value(node, scope)
        refuse_more_than_limit(len(polynomial))
        return polynomial

    def multiply(self, node: e.Product, factors: list[Polynomial]) -> Polynomial:
        refuse_more_than_limit(prod(map(len, factors)))
        return super().multiply(node, factors)

    def spelling(self, atom: Expr) -> Expr:
        return atom  # Sums that algebra calls equal may round differently.


def monomials_of(
    formula: Expr, values: Mapping[Symbol, Level], tables: Sequence[Table]
) -> list[Monomial]:
    """Return the monomials whose sum is `formula`, with its free symbols at `values`."""
    found = []
    for coefficient, powers in _KeepingKnownFactors()(formula):
        refuse_more_than_limit(sum(n * len(_summand(atom)[1]) for atom, n in powers.items()))
        bound: list[SumIndex] = []
        factors, known = [], []
        for atom in [atom for atom, power in powers.items() for _ in range(power)]:
            symbols, parts = _summand(atom)
            indices = {symbol: SumIndex(symbol.variable) for symbol in symbols}
            bound += indices.values()
            scope: Scope = {**values, **indices}
            for part in parts:
                if is_known(part):
                    known.append(
                        (part, tuple([(s, scope.get(s, s)) for s in e.free_symbols(part)]))
                    )
                else:
                    factors.append(_factor(cast(e.Term, part), scope, tables))
        if abs(coefficient) > float_info.max:
            raise LimitError(
                "a coefficient of the estimand is too large for a floating-point number"
            )
        found.append(Monomial(float(coefficient), tuple(bound), tuple(factors), tuple(known)))
    return found


def _summand(atom: Expr) -> tuple[Sequence[Symbol], Sequence[Expr]]:
    """Return the symbols that an atom sums over, and the terms and known factors that it sums."""
    bound, body = (atom.bound, atom.body) if isinstance(atom, e.Sum) else ((), atom)
    return bound, [part for part in (e.factors_of(body) if bound else [body]) if part is not e.ONE]


def _factor(term: e.Term, scope: Scope, tables: Sequence[Table]) -> Factor:
    """Return `term` as a `Factor`, with the table that holds it and its symbols as in `scope`."""

    def look_up(value: Value) -> Meaning:
        return value.level if isinstance(value, Literal) else scope.get(value, value)

    def of(events: Sequence[Event]) -> Values:
        return {event.variable.name: look_up(event.value) for event in events}

    table = table_for(term, tables)
    do = {name: look_up(cast(Value, v)) for name, v in term.variables[0].world.values.items()}
    names = [*do, *[variable.name for variable in term.variables]]
    if len(set(names)) < len(names):
        raise refusal("a term names a variable twice")
    given = {**do, **of(term.given)}
    if isinstance(term, e.Expectation):
        return Factor({}, given, tuple(do), term.of.name, table)
    return Factor(of(term.events), given, tuple(do), None, table)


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
