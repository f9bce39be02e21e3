"""Setting aside what both sides of an equation share, so that the algebra sees only the rest.

If a - b + c = 0 for every z, then sum_<z> f a - sum_<z> f b + sum_<z> f c = 0, whatever f is.
Nothing here cancels a divisor or renames a symbol.
"""

from collections import Counter
from functools import reduce
from operator import and_

from causalsym.language import expressions as e
from causalsym.language.terms import Expr, Symbol


def unshared_difference(left: Expr, right: Expr) -> Expr:
    """Return an expression such that `left = right` if it is always 0. The converse may fail.

    It is `left - right` without the sums and the factors that all its summands have.
    """
    whole = set(e.parts_of(left)).intersection(e.parts_of(right))
    first = summands = _signed_summands([(left, 1), (right, -1)])
    while len(summands) > 1:
        bounds, factors = zip(*(_flatten(part, whole) for part in summands), strict=True)
        outer = set(bounds[0]).intersection(*bounds)
        inner = set().union(*bounds) - outer
        shared = reduce(and_, factors)
        for factor in list(shared) if inner else ():
            if not inner.isdisjoint(e.free_symbols(factor)):
                del shared[factor]
        if not (outer or shared):
            break
        rests = [
            e.sum_over([s for s in bound if s in inner], e.product((own - shared).elements()))
            for bound, own in zip(bounds, factors, strict=True)
        ]
        summands = _signed_summands(list(zip(rests, summands.values(), strict=True)))
    if summands and summands is first:
        return e.subtract(left, right)
    return e.add(e.Product((e.number(count), part)) for part, count in summands.items())


def _signed_summands(parts: list[tuple[Expr, int]]) -> dict[Expr, int]:
    """Count how often each summand is added, through nested additions and negations."""
    counts: dict[Expr, int] = {}
    while parts:
        for part, count in parts:
            counts[part] = counts.get(part, 0) + count
        parts = []
        for part in [part for part in counts if isinstance(part, (e.Add, e.Negate))]:
            count = counts.pop(part) * (1 if isinstance(part, e.Add) else -1)
            parts += [(operand, count) for operand in part.operands]
    return {part: count for part, count in counts.items() if count}


def _flatten(expression: Expr, whole: set[Expr]) -> tuple[dict[Symbol, None], Counter[Expr]]:
    """Return the summed symbols and the factors of nested sums, products and numerators.

    A divisor d becomes the factor 1 / d. A sum is a factor if it is in `whole`, or if opening it
    would capture a symbol.
    """
    bound: dict[Symbol, None] = {}
    factors: Counter[Expr] = Counter()
    parts, opened = [expression], set[Expr]()
    for part in parts:
        if isinstance(part, e.Product) and part not in opened:
            opened.add(part)
            parts += part.factors
        elif isinstance(part, e.Ratio) and part not in opened:
            opened.add(part)
            parts.append(part.numerator)
            factors.update(e.Ratio(e.ONE, divisor) for divisor in e.factors_of(part.denominator))
        elif (
            isinstance(part, e.Sum)
            and part not in whole
            and bound.keys().isdisjoint(part.bound)
            and (
                part is expression
                or not any(map(e.free_symbols(expression).__contains__, part.bound))
            )
        ):
            bound.update(dict.fromkeys(part.bound))
            parts.append(part.body)
        elif part is not e.ONE:
            factors[part] += 1
    return bound, factors
