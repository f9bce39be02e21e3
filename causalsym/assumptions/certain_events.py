"""Taking out of a formula the events that the assumptions make certain.

If no control can be treated, `E[Y | X=0, Z=0] P(X=0 | Z=0)` is `E[Y | Z=0]`. The two are equal in
every model, but a regression need not fit that probability as 1.
"""

from collections.abc import Iterator
from dataclasses import replace

from causalsym.countermodels.refuting import Trial
from causalsym.identification import engine
from causalsym.identification.outcome import Outcome
from causalsym.identification.simplify.layout import simplify_outermost
from causalsym.language import expressions as e
from causalsym.language.terms import Expr, Literal
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import without
from causalsym.verification.search import prove

MAX_TERMS = 30
"""A formula with more distinct terms is left as it is."""


def drop_certain_events(found: Outcome) -> Outcome:
    """Return the "yes" `found` with a shorter formula, if some of its events are certain."""
    question, theorem = found.question, found.theorem
    if not (question.exempt and theorem) or len(terms := e.terms_in(theorem.proof.end)) > MAX_TERMS:
        return found
    needs, parts = found.premises.comparisons, []
    premises = replace(question, comparisons=needs).granted
    for term in terms:
        for shorter in _without_one_event(term, question.exempt):
            is_false = Trial(term, shorter, premises).is_false
            if not is_false() and (proved := prove(term, shorter, premises)):
                parts.append(start(term).then(proved.proof))
                break
    if not parts:
        return found
    rewrite = start(theorem.proof.start).then(theorem.proof).within(*parts)
    checked = engine.check_candidate(question, rewrite.then(_tidied(rewrite.end)), needs)
    return checked if checked.theorem else found


def _without_one_event(term: e.Term, restricted: tuple[str, ...]) -> Iterator[Expr]:
    """Yield `term` without each event that fixes one of the `restricted` variables at a level."""
    events = term.events if isinstance(term, e.Probability) else ()
    for event in (*events, *term.given):
        if event.variable.name in restricted and isinstance(event.value, Literal):
            if event in term.given:
                yield type(term)(term.fields[0], without(term.given, event))
            else:
                yield e.Probability(without(events, event), term.given) if events[1:] else e.ONE


def _tidied(formula: Expr) -> Rewrite:
    """Return the rewrite that drops the factors of 1 from `formula`, innermost first."""
    return simplify_outermost(start(formula).within(*map(_tidied, formula.operands)))
