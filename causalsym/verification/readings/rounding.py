"""The reading of `7/13 = 0.54` in which the decimals are rounded."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from causalsym.countermodels.refuting import Counterexample
from causalsym.language.effects import expand
from causalsym.language.expressions import Add, Number, Relation, number
from causalsym.language.node import postorder
from causalsym.language.node import replace as replaced
from causalsym.language.terms import Expr
from causalsym.models.premises import value_in
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.verification.judgement import Judgement
from causalsym.verification.readings.reading import Rival, Step


def rounded_decimals(step: Step, verdict: Judgement) -> Iterator[Rival]:
    """Yield the reading "the sides are near each other", if rounding explains a refutation.

    It is judged afresh, since a counterexample to `P(X=1) = 0.5` may be near 0.5 by chance.
    """
    found, sides = verdict.counterexample, step.sides
    if not found or step.claim.sign != "=":
        return
    gap = abs(found.results[0] - found.results[1])
    for side, value in zip(sides, found.results, strict=True):
        # A number that is compared, as in 1[e(X) > 0.1], is a threshold and not a result.
        parts = postorder(side, lambda part: isinstance(part, Relation))
        decimals = [x for x in parts if isinstance(x, Number) and x.value.denominator > 1]
        whole = expand(side, step.premises.graph) if decimals else side
        slack = sum((_rounding_error(whole, x, value, found) for x in decimals), Fraction(0))
        # A tie may be rounded either way, but 0.5 - 0.3 = 0.3 would need two opposite ties.
        if gap < slack or (gap == slack and len(decimals) == 1):
            bounds = [
                replace(step.claim, left=one, sign="<=", right=Add((other, number(2 * slack))))
                for one, other in (sides, sides[::-1])
            ]
            digits = listed([to_text(x) for x in decimals])
            note = f"The step is right to the digits of {digits}, but = means exactly."
            yield Rival(note, [replace(step, claim=bound) for bound in bounds])


def _rounding_error(
    side: Expr, decimal: Number, value: Fraction, found: Counterexample
) -> Fraction:
    """Return how far half a unit in the last place of `decimal` can move `side` from `value`."""
    half = Fraction(1, 2 * 10 ** len(to_text(decimal).partition(".")[2]))
    moved = (replaced(side, {decimal: Number(decimal.value + shift)}) for shift in (half, -half))
    results = (value_in(found.model, one, found.values) for one in moved)
    return max((abs(x - value) for x in results if x is not None), default=Fraction(0))
