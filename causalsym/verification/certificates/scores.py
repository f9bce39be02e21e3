"""Moves beside the indicator of a relation. They give conditioning on a score, such as e(X).

The mean of Z given e(X) is a ratio of sums over the x' with e(x') = e(x). In those sums, whatever
depends on x' only through the score may be written with x, and the other way round.
"""

from itertools import permutations

from causalsym.language import expressions as e
from causalsym.language.node import Node, replace
from causalsym.language.terms import Expr, Symbol
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.polynomials import monomial, multiply_powers
from causalsym.rewriting.strata import opposite
from causalsym.verification.certificates.forms import Form


def standard_relation(part: Expr, form: Form) -> Rewrite | None:
    """Rewrite >= and != as complements of > and =, and drop a repeated relation."""
    factors = e.factors_of(part)
    for place, factor in enumerate(factors):
        if isinstance(factor, e.Relation) and factor.sign in (">=", "!="):
            step = start(factor).by("algebra", e.subtract(e.ONE, opposite(factor)))
            return start(part).at([place] * (factor is not part), step)
        if isinstance(factor, e.Relation) and factor in factors[place + 1 :]:
            rest = factors[:place] + factors[place + 1 :]
            ones = [e.ONE if other is factor else other for other in rest]
            rewrite = start(part).by("algebra", e.Product((factor, e.product(rest))))
            return rewrite.by("substitution", e.Product((factor, e.product(ones))))
    return None


def exchange_scores(part: Expr, form: Form) -> Rewrite | None:
    """Under 1[e(x') = e(x)], swap the scores, to leave the sum or to cancel a divisor."""
    if not isinstance(part, e.Sum):
        return None
    for same in e.factors_of(part.body):
        if isinstance(same, e.Relation) and same.sign == "=":
            for old, new in permutations(same.operands):
                is_summed = [not set(part.bound).isdisjoint(e.free_symbols(x)) for x in (old, new)]
                if is_summed[0] and (body := _exchanged(part.body, same, old, new, form)):
                    rewrite = start(part).at([0], body)
                    if not is_summed[1] or _count_divisors(rewrite.end, form) < _count_divisors(
                        part, form
                    ):
                        return rewrite
    return None


def _exchanged(body: Expr, same: e.Relation, old: Expr, new: Expr, form: Form) -> Rewrite | None:
    """Rewrite `body` with the score `old` replaced by `new`; None if it does not contain `old`.

    The score and its complement are first recovered from their standard forms among the factors.
    """
    [(_, powers)] = form.multiplier(body)
    powers = multiply_powers(powers, over=form.multiplier(same)[0][1])
    hidden: list[Expr] = []
    shown: list[Rewrite] = []
    for score in (old, e.subtract(e.ONE, old)):
        standard = form.as_monomial(score)
        match form.multiplier(standard.end):
            case [(1, own)] if (key := next((a for a, k in own.items() if k == 1), None)) in powers:
                power = powers[key]
                powers = multiply_powers(powers, over={atom: k * power for atom, k in own.items()})
                hidden.append(monomial({standard.end: power}))
                shown.append(start(hidden[-1]).within(standard.backwards()))
    rest = _rename_bound_symbols(monomial(powers), same)
    visible = e.Product((rest, e.product([e.ONE, *(part.end for part in shown)])))

    def captures(node: Node) -> bool:
        return node.is_leaf or not set(getattr(node, "bound", ())).isdisjoint(e.free_symbols(same))

    if (changed := replace(visible, {old: new}, captures)) is visible:
        return None
    rewrite = start(body).by(
        "algebra", e.Product((same, e.Product((rest, e.product([e.ONE, *hidden])))))
    )
    for place, part in enumerate(shown, 1):
        rewrite = rewrite.at([1, 1, place], part)
    return rewrite.by("substitution", e.Product((same, changed))).at([1], form.unfolded(changed))


def _rename_bound_symbols(term: Expr, same: e.Relation) -> Expr:
    """Rename the summed symbols of `term` apart from those of the relation `same`."""
    renamed = {}
    for part in e.parts_of(term):
        if isinstance(part, e.Sum):
            new: dict[Symbol, Symbol] = {}
            for old in part.bound:
                others = [symbol for symbol in part.bound if symbol is not old]
                taken = e.free_symbols(same), e.free_symbols(part), others, new.values()
                new[old] = e.fresh(old, *taken)
            renamed[part] = e.Sum(tuple(new.values()), e.substitute(part.body, new))
    return replace(term, renamed)


def _count_divisors(expression: Expr, form: Form) -> tuple[int, int]:
    """Count the divisors of `expression` once multiplied out: (those that are sums, all)."""
    parts = e.parts_of(form.multiplier.multiply_out(expression))
    below = [part.denominator for part in parts if isinstance(part, e.Ratio)]
    return sum(isinstance(part, e.Sum) for part in below), len(below)
