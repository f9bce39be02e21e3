"""Shortening ratios, by cancelling common factors and by forming conditional probabilities."""

from collections.abc import Iterable, Mapping

from causalsym.graphs.separation import separated
from causalsym.identification.context import Context
from causalsym.language.expressions import (
    ONE,
    Add,
    Product,
    Ratio,
    parts_of,
    product,
    terms_in,
)
from causalsym.language.one_world import as_do_term, without
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr
from causalsym.rewriting.builder import Rewrite, start

MAX_PAIRS_TO_DIVIDE = 600


def flat_factors(factors: Iterable[Expr]) -> list[Expr]:
    """Return `factors` with nested products opened and each factor of 1 dropped."""
    found, stack = [], list(factors)[::-1]
    while stack:
        factor = stack.pop()
        if isinstance(factor, Product):
            stack.extend(reversed(factor.factors))
        elif factor is not ONE:
            found.append(factor)
    return found


def _split_fraction(factors: Iterable[Expr]) -> tuple[list[Expr], list[Expr]]:
    """Return the factors of a product in two lists: the numerator's and the denominator's."""
    top: list[Expr] = []
    bottom: list[Expr] = []
    for factor in flat_factors(factors):
        top += flat_factors([factor.numerator if isinstance(factor, Ratio) else factor])
        bottom += flat_factors([factor.denominator] if isinstance(factor, Ratio) else [])
    return top, bottom


def cancel_across_factors(factors: Mapping[int, Expr]) -> dict[int, list[Expr]]:
    """Cancel (a / b) b = a in a product, whose factors are keyed by position.

    Return the new factors for each position that changes.
    """
    if not any(isinstance(factor, Ratio) for factor in factors.values()):
        return {}
    sides = {place: _split_fraction([factor]) for place, factor in factors.items()}
    owners: dict[Expr, list[int]] = {}
    for place, (top, _) in sides.items():
        for factor in top:
            owners.setdefault(factor, []).append(place)
    changed = set()
    for place, (_, bottom) in sides.items():
        for factor in list(bottom):
            # A difference may be zero, and is better left where the reader can see it.
            if owners.get(factor) and not any(type(n) is Add for n in parts_of(factor)):
                changed |= {place, owner := owners[factor].pop()}
                sides[owner][0].remove(factor)
                bottom.remove(factor)
    spare = {place for place in changed if not sides[place][0] and sides[place][1]}
    for place in sorted(spare):
        host = next((p for p in sorted(changed - spare) if sides[p][0]), None)
        if host is not None:
            sides[host][1].extend(sides[place][1])
            sides[place][1].clear()
    return {
        place: [Ratio(product(top), product(bottom))] if bottom else top
        for place, (top, bottom) in sides.items()
        if place in changed
    }


def tidy_ratio(context: Context, rewrite: Rewrite) -> Rewrite:
    """Extend a rewrite that ends in a ratio, by cancelling and dividing its factors.

    For example, `P(a, b | c) / P(b | c)` becomes `P(a | b, c)`.
    """
    ratio = rewrite.end
    assert isinstance(ratio, Ratio)
    (top, under), (bottom, over) = (
        _split_fraction([ratio.numerator]),
        _split_fraction([ratio.denominator]),
    )
    top += over
    bottom += under

    def written() -> Expr:
        return Ratio(product(top), product(bottom)) if bottom else product(top)

    for factor in list(bottom):
        if factor in top:
            top.remove(factor)
            bottom.remove(factor)
    rewrite = rewrite.by("algebra", written(), Grain.TRAILING)
    for divisor in list(bottom) if len(top) * len(bottom) <= MAX_PAIRS_TO_DIVIDE else ():
        for place, factor in enumerate(top):
            quotient = _as_conditional(context, factor, divisor)
            rest = [*top, *(other for other in bottom if other is not divisor)]
            if quotient and bottom.count(divisor) == 1 and divisor not in terms_in(product(rest)):
                padding, top[place] = quotient
                bottom.remove(divisor)
                rewrite = rewrite.within(padding).by("chain rule", written())
                break
    return rewrite


def _as_conditional(context: Context, above: Expr, below: Expr) -> tuple[Rewrite, Expr] | None:
    """Write `P(a, b | c, d) / P(b | c)` as `P(a | b, c, d)`, if rule 1 can add d to the divisor.

    Return the proof that adds d, and the quotient; None if the terms do not fit.
    """
    top, bottom = as_do_term(above), as_do_term(below)
    if not top or not bottom or top.mean or bottom.mean or top.do != bottom.do:
        return None
    if not (bottom.head.items() <= top.head.items() and bottom.given.items() <= top.given.items()):
        return None
    extra, known = top.given.keys() - bottom.given, [*bottom.given, *top.do]
    if not separated(context.graph, bottom.head, extra, known, cut_in=top.do):
        return None
    padded = bottom._replace(given=top.given).term() if extra else below
    rest = top._replace(head=without(top.head, bottom.head), given={**top.given, **bottom.head})
    return start(below).by("rule 1", padded, Grain.LEADING), rest.term() if rest.head else ONE
