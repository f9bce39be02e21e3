"""Refusing data that hold a row which a stated assumption rules out.

One treated control disproves `X_<Z=0> = 0`, so this needs no allowance for sampling noise.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress

from causalsym.errors import DataError, QueryError
from causalsym.language import expressions as e
from causalsym.language.one_world import as_do_term
from causalsym.language.statements import Always, Assumption, Equality
from causalsym.language.terms import FACTUAL, Expr, events_in
from causalsym.render.text import to_text

_ROUNDING = 1e-12


def refuse_ruled_out_rows(
    assumptions: Iterable[Assumption], count: Callable[[Expr], float]
) -> None:
    """Raise `DataError` if some rows break an assumption. `count` evaluates a formula on them."""
    for stated in assumptions:
        share = 0.0
        with suppress(DataError, QueryError):  # The tables may not show those variables together.
            share = count(formula) if (formula := _share_ruled_out(stated)) else 0.0
        if share > _ROUNDING:
            raise DataError(
                f"the assumption {to_text(stated):.200} rules out {100 * share:.2g}% of the units "
                "in the data: correct those rows, or assume less, such as monotonicity"
            )


def _share_ruled_out(stated: Assumption) -> Expr | None:
    """Return a formula for the share of units seen to break `stated`; None if no row could."""
    match stated:
        case Equality(e.Probability(events, given) as term, e.ZERO | e.ONE as value):
            if term.world is FACTUAL:
                joint = e.Probability((*events, *given))
                whole = e.Probability(given) if given else e.ONE
                return joint if value is e.ZERO else e.subtract(whole, joint)
        case Always(claim, events) if events and (unit := as_do_term(e.Probability(events))):
            # By consistency, a unit that has the world's settings shows its responses to them.
            seen = e.Probability(events_in(FACTUAL, {**unit.do, **unit.head}))
            return e.sum_over(e.free_symbols(seen), e.Product((e.subtract(e.ONE, claim), seen)))
    return None
