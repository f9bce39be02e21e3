"""The last touches that make a formula read as a textbook prints it."""

from causalsym.language.expressions import (
    ONE,
    ZERO,
    Add,
    Expectation,
    Negate,
    Probability,
    Product,
    Ratio,
    Sum,
    add,
    count_terms,
    factors_of,
    free_symbols,
    parts_of,
    product,
    subtract,
    sum_over,
)
from causalsym.language.node import Recursion, run
from causalsym.language.terms import Expr, Symbol
from causalsym.rewriting.builder import Rewrite
from causalsym.rewriting.laws import marginal, without_shadowing

MAX_TERMS_TO_RENAME = 200
"""A larger formula is printed with shared subterms, which renaming would pull apart."""


def as_mean(expression: Expr, level: Symbol) -> Recursion[Expr | None]:
    """Return `sum_<y> y * expression`, written with E[Y | ...], where y is the symbol `level`.

    Return None unless y is an event's value in exactly one factor, outside any denominator.
    """
    if isinstance(expression, Probability):
        if (rest := marginal(expression, level)) is None:
            return None
        [of] = [event.variable for event in expression.events if event.value is level]
        if isinstance(rest, Probability):
            return Product((Expectation(of, rest.events + rest.given), rest))
        return Expectation(of, expression.given)
    if not isinstance(expression, (Sum, Product, Ratio)):
        return None
    holders = [part for part in expression.operands if level in free_symbols(part)]
    if len(holders) != 1 or holders[0] is getattr(expression, "denominator", None):
        return None
    inner = yield as_mean(holders[0], level)
    if inner is None:
        return None
    if isinstance(expression, Product):
        parts = [factors_of(inner) if f is holders[0] else (f,) for f in expression.factors]
        return product(factor for part in parts for factor in part)
    return expression.map(lambda part: inner if part is holders[0] else part)


def factored_difference(left: Expr, right: Expr) -> Recursion[Expr | None]:
    """Return `left - right` with their common factors taken out; None if they have none."""
    if left is right:
        return ZERO
    if isinstance(left, Sum) and isinstance(right, Sum) and left.bound == right.bound:
        inner = yield factored_difference(left.body, right.body)
        return inner and Sum(left.bound, inner)
    if isinstance(left, Ratio) and isinstance(right, Ratio):
        if left.denominator is not right.denominator:
            return None
        inner = yield factored_difference(left.numerator, right.numerator)
        return _reduced_ratio(inner or subtract(left.numerator, right.numerator), left.denominator)
    ours, theirs = dict.fromkeys(factors_of(left)), dict.fromkeys(factors_of(right))
    if len(ours) + len(theirs) < len(factors_of(left) + factors_of(right)):
        return None
    own = [factor for factor in ours if factor not in theirs]
    if len(own) == len(ours):
        return None
    sides = product(own), product(factor for factor in theirs if factor not in ours)
    inner = (yield factored_difference(*sides)) or subtract(*sides)
    if inner is ZERO:
        return ZERO
    shared = [factor for factor in ours if factor in theirs]
    place = list(ours).index(own[0]) if own else 0
    return product([*shared[:place], *factors_of(inner), *shared[place:]])


def _reduced_ratio(top: Expr, bottom: Expr) -> Expr:
    """Return `top / bottom` with common probabilities cancelled. Those of a table are never 0."""
    above, below = list(factors_of(top)), list(factors_of(bottom))
    for factor in factors_of(bottom):
        if isinstance(factor, Probability) and factor in above:
            above.remove(factor)
            below.remove(factor)
    return Ratio(product(above), product(below)) if below else product(above)


def simplify_outermost(rewrite: Rewrite) -> Rewrite:
    """Extend `rewrite` by simplifying its outermost operation: zeros, ones and common factors."""
    match result := rewrite.end:
        case Ratio(numerator, denominator) if numerator is ZERO or denominator is ONE:
            result = numerator
        case Ratio(numerator, denominator):
            result = _reduced_ratio(numerator, denominator)
        case Negate(operand) | Sum(_, operand) if operand is ZERO:
            result = ZERO
        case Sum(bound, Product((Symbol() as level, *rest))) if level in bound:
            if mean := run(as_mean(product(rest), level)):
                return rewrite.by(
                    "expectation", sum_over([s for s in bound if s is not level], mean)
                )
        case Product(factors):
            result = ZERO if ZERO in factors else product(f for f in factors if f is not ONE)
        case Add((left, Negate(right))) if left is not ZERO:
            # Checking this opens every sum, which in a very long formula must be worth its time.
            shorter, size = run(factored_difference(left, right)) or result, count_terms(result)
            if size <= 2 * MAX_TERMS_TO_RENAME or 4 * count_terms(shorter) < 3 * size:
                result = shorter
        case Add(terms):
            result = add(term for term in terms if term is not ZERO)
    return rewrite.by("algebra", result)


def rename_shadowing_symbols(rewrite: Rewrite) -> Rewrite:
    """Rename each summed symbol that would shadow a free symbol or that of an outer sum."""
    formula = rewrite.end
    bound = [s for n in parts_of(formula) if isinstance(n, Sum) for s in n.bound]
    if len(bound) == len(set(bound).difference(free_symbols(formula) if bound else ())):
        return rewrite
    if count_terms(formula) > MAX_TERMS_TO_RENAME:
        return rewrite
    return rewrite.then(without_shadowing(formula, free_symbols(formula)))
