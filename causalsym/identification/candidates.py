"""From a candidate proof to a verdict. Every "yes" passes the kernel here."""

from dataclasses import replace

from causalsym.errors import ProofError
from causalsym.identification.collector import collector_paused
from causalsym.identification.outcome import Outcome
from causalsym.identification.simplify.layout import rename_shadowing_symbols
from causalsym.kernel.answers import Unavailable, check_formula
from causalsym.kernel.replay import Theorem
from causalsym.language.premises import Question
from causalsym.language.statements import Comparison
from causalsym.render.text import to_text
from causalsym.rewriting.builder import Rewrite


@collector_paused()
def check_candidate(
    question: Question, rewrite: Rewrite, needs: tuple[Comparison, ...] = ()
) -> Outcome:
    """Return the outcome "identified" for a candidate formula, or "unknown" with the reason.

    This is the only way to a "yes": the kernel must accept `rewrite`, and the query and formula
    must have a value in some model. `needs` lists the formula's side conditions.
    """
    comparisons = tuple(dict.fromkeys([*question.comparisons, *needs]))
    try:
        theorem = check_formula(
            replace(question, comparisons=comparisons) if needs else question,
            rename_shadowing_symbols(rewrite),
        )
    except Unavailable as error:
        reason = (
            f"the formula that was found needs {to_text(error.part):.200}, which no table gives"
        )
        return Outcome(question, reason=reason)
    except ProofError as error:
        return Outcome(question, reason=f"the kernel rejected a formula: {error}")
    if theorem.may_be_empty:
        from causalsym.countermodels.examples import is_defined_wherever_query_is

        if not is_defined_wherever_query_is(theorem):
            reason = "no model was found in which the query and its formula have a value"
            return Outcome(question, reason=reason)
    return Outcome(question, theorem)


def undefined_outcome(question: Question, zero: Theorem) -> Outcome:
    """Return the outcome "undefined", from the theorem `zero` that a divisor is always 0."""
    shown = to_text(zero.proof.start, graph=question.graph)
    reason = f"{shown} is 0 in every model, and the query divides by it"
    return Outcome(question, zero=zero, reason=reason)
