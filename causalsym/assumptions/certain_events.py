"""Taking out of a formula the events that the assumptions make certain.

If no control can be treated, `E[Y | X=0, Z=0] P(X=0 | Z=0)` is `E[Y | Z=0]`. The two are equal in
every model, but a regression need not fit that probability as 1.
"""

from dataclasses import replace

from causalsym.countermodels.refuting import CounterexampleSearch
from causalsym.identification.candidates import check_candidate
from causalsym.identification.outcome import Outcome
from causalsym.identification.simplify.layout import simplify_outermost
from causalsym.language import expressions as e
from causalsym.language.premises import Premises
from causalsym.language.proofs import Grain, Proof, Step
from causalsym.language.terms import Event, Literal
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, innermost_first, start
from causalsym.rewriting.naming import Naming
from causalsym.verification.search import prove

MAX_TERMS = 30
"""The most terms that are examined, among those that fix a restricted variable."""


def drop_certain_events(found: Outcome) -> Outcome:
    """Return the "yes" `found` with a shorter formula, if some of its events are certain."""
    question, theorem = found.question, found.theorem
    if not (question.exempt and theorem):
        return found
    needs, parts = found.premises.comparisons, list[Rewrite]()
    premises = replace(question, comparisons=needs).granted
    naming = Naming(question.graph, theorem.proof.end)
    fixed = [
        (term, event)
        for term in e.terms_in(theorem.proof.end)
        for event in (*getattr(term, "events", ()), *term.given)
        if event.variable.name in question.exempt and isinstance(event.value, Literal)
    ]
    for term, event in fixed[:MAX_TERMS]:
        is_new = all(part.start is not term for part in parts)
        if is_new and (shorter := _without_event(term, event, premises, naming)):
            parts.append(_on_one_line(shorter))
    if not parts:
        return found
    rewrite = start(theorem.proof.start).then(theorem.proof).within(*parts)
    checked = check_candidate(
        question, rewrite.then(innermost_first(rewrite.end, simplify_outermost)), needs
    )
    return checked if checked.theorem else found


def _without_event(
    term: e.Term, event: Event, premises: Premises, naming: Naming
) -> Rewrite | None:
    """Return the rewrite that drops `event` from `term`; None unless the event is shown certain."""
    if isinstance(term, e.Expectation):
        rewrite, _, chance = laws.mean_as_sum(term, naming)
        inner = _without_event(chance, event, premises, naming)
        mean = e.Expectation(term.of, laws.without(term.given, event))
        return inner and rewrite.within(inner).by("expectation", mean)
    if term.given:
        ratio = laws.conditional_as_ratio(term)
        sides = [side for side in e.terms_in(ratio.end) if event in side.fields[0]]
        shorter = [*filter(None, (_without_event(s, event, premises, naming) for s in sides))]
        if len(shorter) < len(sides):
            return None
        events, given = (laws.without(own, event) for own in (term.events, term.given))
        end = e.Probability(events, given) if events else e.ONE
        return ratio.within(*shorter).by("chain rule" if events else "algebra", end)
    levels = [*map(Literal, premises.levels.get(event.variable.name, ()))]
    if not levels:
        return None
    rewrite, others = laws.complement(term, event, levels)
    for other in others:
        zero = not CounterexampleSearch(other, e.ZERO, premises).is_false() and prove(
            other, e.ZERO, premises
        )
        if not zero:
            return None
        rewrite = rewrite.within(zero.proof)
    return rewrite.then(innermost_first(rewrite.end, simplify_outermost))


def _on_one_line(proof: Proof) -> Rewrite:
    """Return `proof` with every step printed together with the line that follows it."""
    steps = [
        replace(step, grain=Grain.LEADING)
        if isinstance(step, Step)
        else replace(step, parts=tuple([(at, _on_one_line(part)) for at, part in step.parts]))
        for step in proof.steps
    ]
    return Rewrite(proof.start, proof.end, tuple(steps))
