"""The graphoid law of intersection: X ⫫ A | B, C and X ⫫ B | A, C give X ⫫ A, B | C.

The other graphoid laws are each one use of an assumption. This one takes an average over A, and
holds only where every pair of values of A and B has some chance, which the kernel checks.
"""

from collections.abc import Callable, Sequence
from itertools import permutations

from causalsym.language import expressions as e
from causalsym.language.statements import Independence
from causalsym.language.terms import Event, Expr, Variable
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import symbols_in, without
from causalsym.verification.certificates.monomials import events_on
from causalsym.verification.state import SearchState
from causalsym.verification.term_steps import one_rule


def by_intersection(state: SearchState) -> Callable[[Expr, Expr], Rewrite | None]:
    """Make the tactic that drops conditions from one term by two assumed independences."""
    stated = [each for each in state.premises.assumptions if isinstance(each, Independence)]
    groups = dict.fromkeys(side for each in stated for side in (each.left, each.right))

    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        if len(stated) < 2 or not (isinstance(left, e.Term) and isinstance(right, e.Term)):
            return None
        for wide, narrow in permutations((left, right)):
            if wide.fields[0] == narrow.fields[0] and {*narrow.given} < {*wide.given}:
                for group in groups:
                    if found := _add_conditions(narrow, wide, group, state):
                        return found if narrow is left else start(left).then(found.backwards())
        return None

    return tactic


def _add_conditions(
    narrow: e.Term, wide: e.Term, averaged: Sequence[Variable], state: SearchState
) -> Rewrite | None:
    """Rewrite P(x | c) as P(x | a, b, c), through its average over the variables A; or None."""
    others = [x for x in without(wide.given, *narrow.given) if x.variable not in averaged]
    if not others or not {*averaged}.isdisjoint(narrow.variables):
        return None

    def given(*events: Event) -> e.Term:
        return type(narrow)(narrow.fields[0], (*events, *narrow.given))

    added = events_on(averaged, [wide], state)
    each, both, same = given(*added), given(*added, *others), given(*others)
    links = [(each, both), (both, same), *[(same, wide)] * (same is not wide)]
    steps = [step for pair in links if (step := one_rule(*pair, state))]
    if len(steps) < len(links):
        return None
    bound, weight = symbols_in(added), e.Probability(added, narrow.given)
    total = e.sum_over(bound, weight)
    rewrite = start(narrow).by("total probability", e.sum_over(bound, e.Product((each, weight))))
    rewrite = rewrite.at([0, 0], steps[0].then(steps[1])).by("algebra", e.Product((same, total)))
    rewrite = rewrite.at([1], start(total).by("total probability", e.ONE)).by("algebra", same)
    return rewrite.then(steps[2]) if steps[2:] else rewrite
