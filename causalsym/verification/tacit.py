"""Withdrawing a refutation that rests on a model which the author would not accept.

A tacit premise is one that a text with no graph takes for granted, such as that the treatment does
not affect a covariate; see `syntax.derivations.structural`.
"""

from collections.abc import Sequence
from dataclasses import replace

from causalsym.countermodels.examples import with_positivity_waived
from causalsym.countermodels.refuting import CounterexampleSearch
from causalsym.language.premises import Premises
from causalsym.language.statements import Always
from causalsym.models.premises import meets_assumption
from causalsym.render.text import to_text
from causalsym.verification.granting import is_positive_enough
from causalsym.verification.judgement import Judgement


def under_tacit_premises(
    verdict: Judgement, premises: Premises, tacit: Sequence[Always]
) -> Judgement:
    """Return `verdict` with a counterexample that meets the `tacit` premises, or else as unknown.

    A verdict with no counterexample is returned as it is.
    """
    if not (verdict.counterexample and verdict.equation):
        return verdict
    model = verdict.counterexample.model
    tacit = [stated for stated in tacit if _variables_in(stated) <= {*model.variables}]
    if all(meets_assumption(model, stated) for stated in tacit):
        return verdict
    narrow = with_positivity_waived(replace(premises, assumptions=(*premises.assumptions, *tacit)))
    found = CounterexampleSearch(*verdict.equation, narrow, verdict.sign).evidence().counterexample
    if found and is_positive_enough(found.model, narrow):
        return replace(verdict, counterexample=found)
    lines = "  and  ".join(f"assume: {to_text(stated)}" for stated in tacit)
    note = (
        "It was found false only in models that the text may mean to leave out, in which an "
        f"intervention changes a covariate or an equation. If so, add  {lines}  to the header. "
        "Otherwise add a graph: line that shows what affects what."
    )
    return replace(verdict, status="unknown", counterexample=None, notes=(note,))


def _variables_in(stated: Always) -> set[str]:
    """Return the variables that `stated` is about, and those that it sets."""
    variables = [event.variable for event in stated.events]
    return {name for v in variables for name in (v.name, *v.world.values)}
