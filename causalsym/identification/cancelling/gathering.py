"""Shortening a formula whose sums over declared levels have been written out.

Summands that cover every level of a variable become one, by total probability, and summands with
the same weights go into one sum. That turns the ten terms of a compliers' effect into Wald's four.
"""

from collections.abc import Iterator

from causalsym.errors import LimitError
from causalsym.identification.arithmetic import add_signed, signed_summands
from causalsym.identification.context import Context
from causalsym.identification.simplify.layout import simplify_outermost
from causalsym.identification.simplify.ratios import flat_factors
from causalsym.kernel.algebra import rearranges
from causalsym.kernel.probability import level_listings
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.node import replace
from causalsym.language.premises import Premises
from causalsym.language.proofs import Grain
from causalsym.language.terms import Event, Expr
from causalsym.rewriting.builder import Rewrite, innermost_first, start
from causalsym.rewriting.laws import without
from causalsym.rewriting.polynomials import Multiplier, ZeroDivisor, as_printed

MAX_TERMS = 60
"""A longer formula is left as it is."""


def gather_summands(rewrite: Rewrite, context: Context, premises: Premises) -> Rewrite:
    """Extend `rewrite` by merging summands, if that leaves fewer terms; else return it as it is."""
    if e.count_terms(rewrite.end) > MAX_TERMS:
        return rewrite
    try:
        shorter = innermost_first(rewrite.end, lambda part: _gather(part, context, premises))
    except (LimitError, ZeroDivisor):
        return rewrite
    is_shorter = e.count_terms(shorter.end) < e.count_terms(rewrite.end)
    return rewrite.then(shorter) if is_shorter else rewrite


def _gather(rewrite: Rewrite, context: Context, premises: Premises) -> Rewrite:
    """Extend `rewrite` by merging the summands of its outermost addition, if it ends in one."""
    if isinstance(total := rewrite.end, e.Add):
        budget = Budget(MAX_TERMS**2, "multiplying out takes over {} steps")
        compared = [symbol for pair in premises.comparisons for symbol in e.free_symbols(pair)]
        collected = Multiplier(as_printed, budget, compared).multiply_out(total)
        rewrite = rewrite.by("algebra", min(total, collected, key=e.count_terms))
        while step := next(_merges(rewrite.end, context, premises), None):
            rewrite = rewrite.then(step)
    return simplify_outermost(rewrite)


def _merges(total: Expr, context: Context, premises: Premises) -> Iterator[Rewrite]:
    """Yield rewrites of `total` that each merge the summands for all levels of a variable."""
    summands = list(signed_summands(total))
    for sign, summand in summands:
        bound, body = (summand.bound, summand.body) if type(summand) is e.Sum else ((), summand)
        for event, part, whole, rest in _summable_factors(flat_factors([body])):
            name, left = event.variable.name, list(summands)
            levels = next(
                (own for own in level_listings(name, premises) if event.value in own), None
            )
            if levels is None:
                continue
            cases = [replace(part, {event: Event(event.variable, value)}) for value in levels]
            for case in cases:
                wanted = e.sum_over(bound, e.product([case, *rest]))
                same = (x for x in left if x[0] == sign and rearranges(x[1], wanted))
                if (found := next(same, None)) is None:
                    break
                left.remove(found)
            else:
                each = context.naming.new(name, e.free_symbols(part))
                summed = e.Sum((each,), replace(part, {event: Event(event.variable, each)}))
                merged = start(e.add(cases)).by("levels", summed, Grain.LEADING)
                grouped = e.sum_over(bound, e.product([merged.start, *rest]))
                rewrite = start(total).by("algebra", add_signed([*left, (sign, grouped)]))
                yield rewrite.within(merged.by("total probability", whole))


def _summable_factors(factors: list[Expr]) -> Iterator[tuple[Event, Expr, Expr, list[Expr]]]:
    """Yield each way to apply total probability to a product, as (event, part, whole, rest).

    `part` is one or two of the factors. Summed over the values of `event`, it gives `whole`. `rest`
    lists the other factors.
    """
    for at, chance in enumerate(factors):
        if not isinstance(chance, e.Probability):
            continue
        rest = factors[:at] + factors[at + 1 :]
        for event in chance.events:
            if others := without(chance.events, event):
                yield event, chance, e.Probability(others, chance.given), rest
                continue
            for place, term in enumerate(rest):
                if isinstance(term, e.Term) and {*term.given} == {event, *chance.given}:
                    whole = type(term)(term.fields[0], chance.given)
                    yield event, e.Product((term, chance)), whole, rest[:place] + rest[place + 1 :]
            yield event, chance, e.ONE, rest
