"""Using an assumption such as `X(t) = X`, that an intervention leaves a variable alone.

The search drops such interventions from a step first, and then proves what is left.
"""

from collections.abc import Sequence
from functools import partial

from causalsym.language import expressions as e
from causalsym.language.statements import Always, Assumption
from causalsym.language.terms import FACTUAL, Expr
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.verification.certificates import units
from causalsym.verification.certificates.monomials import events_on, matching_substitution
from causalsym.verification.state import SearchState


def says_unaffected(stated: Assumption) -> bool:
    """Whether `stated` says that a potential outcome always equals the observed variable."""
    if not (isinstance(stated, Always) and isinstance(stated.claim, e.Indicator)):
        return False
    names = {event.variable.name for event in stated.events}
    worlds = [event.variable.world for event in stated.events]
    return len(worlds) == 2 and len(names) == 1 and FACTUAL in worlds


def without_idle_interventions(side: Expr, state: SearchState) -> Rewrite:
    """Rewrite `side` so that each variable which is assumed unaffected is the observed one."""
    stated = [node for node in units.unit_assumptions(state) if says_unaffected(node)]
    patterns = [x.variable for s in stated for x in s.events if x.variable.world is not FACTUAL]
    rewrite = start(side)
    for term in e.terms_in(side):
        if any(matching_substitution(p, v) is not None for p in patterns for v in term.variables):
            rewrite = rewrite.within(_in_observed_variables(term, stated, state))
    return rewrite


def _in_observed_variables(term: e.Term, stated: Sequence[Always], state: SearchState) -> Rewrite:
    """Rewrite `term` in joint probabilities, and use the assumptions `stated` in each of them."""
    rewrite, chance = start(term), term
    if isinstance(chance, e.Expectation):
        rewrite, _, chance = laws.mean_as_sum(chance, state.naming)
    rewrite = rewrite.within(laws.conditional_as_ratio(chance))
    for _ in term.variables:
        joints = (part for part in e.terms_in(rewrite.end) if isinstance(part, e.Probability))
        rewrite = rewrite.within(*[_replace_one(part, stated, state) for part in joints])
    return rewrite


def _replace_one(part: e.Probability, stated: Sequence[Always], state: SearchState) -> Rewrite:
    """Rewrite one unaffected potential outcome in the joint probability `part`, if it has any."""
    for claim in stated:
        lead = next(x for x in claim.events if x.variable.world is not FACTUAL)
        for event in part.events:
            rest = laws.without(part.events, event)
            [each] = events_on([event.variable], [part], state)
            beside = laws.joint((*part.events, each))
            if found := units.instance_at(claim, lead, each, rest, beside, state):
                return units.replaced(
                    part, event, each, *found, partial(units.with_claim, found[0])
                )
    return start(part)
