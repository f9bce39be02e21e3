"""From a question to a verdict, in the stages that `STAGES` lists.

A "yes" is a formula whose derivation the kernel has replayed. A "no" has a theorem of completeness
or two checked models behind it. "Undefined" has a replayed proof that a divisor is always 0.
Anything else is "unknown".
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.identification.arithmetic import vanishes
from causalsym.identification.attempt import Attempt
from causalsym.identification.candidates import check_candidate, undefined_outcome
from causalsym.identification.covariates import with_related_covariates
from causalsym.identification.fusion.planning import MAX_STEPS
from causalsym.identification.obstacles import (
    Obstacle,
    weak_assumptions_obstacle,
)
from causalsym.identification.outcome import Outcome
from causalsym.identification.search import Refuted, Search
from causalsym.kernel.answers import check_undefined
from causalsym.kernel.obligations import Obligations
from causalsym.language import types
from causalsym.language.expressions import ZERO, count_terms
from causalsym.language.premises import Question
from causalsym.models.pairs import Pair
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.rewriting.builder import start

_STEPS_FOR_A_SAFER_FORMULA, _MORE_TERMS = 30_000, 4


def solve(
    question: Question,
    adjust: Sequence[str] | None = None,
    *,
    seeks_models: bool = True,
    steps: int = MAX_STEPS,
    attempt: Attempt | None = None,
    gives_up: bool = False,
    is_thorough: bool = False,
) -> Outcome:
    """Return the verdict on a question, from the first stage that reaches one.

    `adjust` is the user's own adjustment set. Without `seeks_models`, two models are sought only to
    save time, so a "no" may be left "unknown". `steps` is the budget for combining tables.
    `attempt` is the general algorithm's run on this question, if the caller has made it already.
    `gives_up` ends with "unknown" before cancelling, where that would be in vain. `is_thorough`
    tries every way to a formula, as a run that seeks models does.
    """
    types.check(question, question.query)
    try:
        search = Search(question, adjust, seeks_models, steps, attempt, gives_up, is_thorough)
    except LimitError as error:
        return Outcome(question, reason=str(error))
    for stage in STAGES:
        try:
            if outcome := stage(search):
                if seeks_models and outcome.theorem and not search.has_full_tables:
                    outcome = _safer_formula(outcome, adjust) or outcome
                return replace(outcome, steps=search.steps)
        except LimitError as error:
            search.reason = f"{error}, and no two models that disagree were found"
    return search.unknown()


def _safer_formula(found: Outcome, adjust: Sequence[str] | None) -> Outcome | None:
    """Return a "yes" about as short as `found` that holds with related covariates too; or None."""
    assert found.theorem is not None
    with suppress(LimitError, QueryError):
        wider = with_related_covariates(found.question, found.theorem)
        other = (
            wider
            and solve(wider, adjust, seeks_models=False, steps=_STEPS_FOR_A_SAFER_FORMULA).theorem
        )
        if (
            other
            and count_terms(other.proof.end) <= count_terms(found.theorem.proof.end) + _MORE_TERMS
        ):
            rewrite = start(other.proof.start).then(other.proof)
            checked = check_candidate(found.question, rewrite, other.premises.comparisons)
            return checked if checked.theorem else None
    return None


def refute(question: Question) -> Pair | None:
    """Return two checked models that agree on the tables and differ on the query, or None.

    Only the stages that look for such models are run, and None proves nothing.
    """
    search = Search(question, None, seeks_models=True)
    outcome = two_models_for_these_tables(search) or search.refuted()
    return outcome.found_pair if outcome else None


def obstacle_to(question: Question, pair: Pair | None) -> Obstacle | None:
    """Return the obstacle that `solve` reports for a query that is not identifiable.

    `pair`, the two models, locates the obstacle when only partial tables are to blame.
    """
    if question.goes_beyond_graph:
        return weak_assumptions_obstacle(question)
    return Search(question, None, seeks_models=False).obstacle(pair)


def formula_for_each_term(search: Search) -> Outcome | None:
    """Stage: return a "yes" if each term of the query is identified on its own."""
    if search.adjust is not None and search.is_restricted:
        return _formula_over_chosen_set(search)
    return None if search.attempt.unsolved else search.identified(search.attempt.rewrite)


def _formula_over_chosen_set(search: Search) -> Outcome | None:
    """Recover the user's adjustment formula from selected or incomplete tables, or raise."""
    if found := search.fusion.recover(search.with_full_tables.rewrite):
        return search.identified(found)
    lacking = to_text(search.fusion.unsolved[0], graph=search.question.graph)
    names = listed(search.adjust or ()) or "nothing"
    raise QueryError(
        f"adjusting for {names} needs {lacking}, which was not found from these tables"
    )


def failure_by_completeness(search: Search) -> Outcome | None:
    """Stage: return a "no" if a completeness theorem covers the failure, even with full tables."""
    best = search.with_full_tables
    if not best.failure_is_proof:
        return None
    return Outcome(search.question, is_complete=True, stopped_at=best.obstacle)


def formula_by_fusion(search: Search) -> Outcome | None:
    """Stage: return a "yes" if partial tables can be combined into a formula."""
    try:
        found = search.needs_fusion and search.fusion.formula(search.with_full_tables.rewrite)
    except Refuted:
        return None
    return search.identified(found) if found else None


def two_models_for_these_tables(search: Search) -> Outcome | None:
    """Stage: return a "no" from two models, where full tables would have given a formula."""
    if not (search.seeks_models and search.needs_fusion):
        return None
    if (pair := search.pairs.pair) is None:
        return None
    return Outcome(search.question, found_pair=pair, stopped_at=search.obstacle(pair))


def formula_by_thorough_fusion(search: Search) -> Outcome | None:
    """Stage: combine partial tables again, trying every margin of a small graph."""
    question = search.question
    is_wanted = search.is_thorough or question.levels.keys() - question.missing.values()
    if not (is_wanted and search.needs_fusion):
        return None
    found = search.fusion.thoroughly(search.with_full_tables.rewrite)
    return search.identified(found) if found else None


def giving_up(search: Search) -> Outcome | None:
    """Stage: return "unknown" if the caller wants only a "yes", and cancelling would be in vain."""
    if search.gives_up and search.attempt.unsolved and search.with_full_tables.cancelling_is_vain:
        return search.unknown()
    return None


def two_models_before_cancelling(search: Search) -> Outcome | None:
    """Stage: return a "no" from two models, unless cancelling is the likelier way to a verdict.

    Even then look briefly, where cancelling would be slow to fail.
    """
    if search.seeks_models and not search.with_full_tables.try_cancelling_first:
        return search.refuted()
    return search.refuted(briefly=True) if search.models_are_quicker else None


def formula_by_cancelling(search: Search) -> Outcome | None:
    """Stage: return a "yes" if algebra, levels or monotonicity cancel the unidentified terms."""
    attempt, best = search.attempt, search.with_full_tables
    if not (
        attempt.unsolved
        and (search.is_thorough or search.question.levels or best.try_cancelling_first)
    ):
        return None
    is_refuted = search.cancelling_is_futile
    for rewrite, comparisons in () if search.is_restricted else attempt.candidates(is_refuted):
        if outcome := search.identified(rewrite, comparisons):
            return outcome
    for rewrite, comparisons in (
        best.candidates(is_refuted) if best.unsolved and best is not attempt else ()
    ):
        search.seeks_models = False  # No two models agree on full tables.
        found = search.fusion.recover(rewrite)
        if found and (outcome := search.identified(found, comparisons)):
            return outcome
    return None


def two_models_after_cancelling(search: Search) -> Outcome | None:
    """Stage: return a "no" from two models, if that search was put off until after cancelling."""
    return search.refuted() if search.seeks_models or search.pair else None


def zero_divisor(search: Search) -> Outcome | None:
    """Stage: return "undefined" if a divisor or a condition of the query is 0 in every model.

    Each is identified as a query of its own, for which every experiment may be used.
    """
    question = search.question
    obligations = Obligations(question, types.check(question, question.query))
    for divisor in dict.fromkeys(obligations.required(question.query)):
        for tables in dict.fromkeys([question.available, None]):
            attempt = Attempt(replace(question, query=divisor, available=tables))
            # Declared levels can make 0 of a formula whose every term is identified.
            more = attempt.cancellations() if question.levels and not attempt.unsolved else ()
            for rewrite, comparisons in chain(attempt.candidates(), more):
                if comparisons or not vanishes(rewrite.end):
                    continue
                try:
                    zero = check_undefined(question, rewrite.by("algebra", ZERO))
                except ProofError:
                    continue
                return undefined_outcome(question, zero)
    return None


STAGES: tuple[Callable[[Search], Outcome | None], ...] = (
    formula_for_each_term,
    failure_by_completeness,
    formula_by_fusion,
    two_models_for_these_tables,
    formula_by_thorough_fusion,
    giving_up,
    two_models_before_cancelling,
    formula_by_cancelling,
    two_models_after_cancelling,
    zero_divisor,
)
