"""From a question to a verdict, in the stages that `STAGES` lists.

A "yes" is a formula whose derivation the kernel has replayed. A "no" has a theorem of completeness
or two checked models behind it. "Undefined" has a replayed proof that a divisor is always 0.
Anything else is "unknown".
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.identification.arithmetic import vanishes
from causalsym.identification.attempt import MAX_NODES_FOR_ANY_CLASH, Attempt
from causalsym.identification.collector import collector_paused
from causalsym.identification.covariates import with_related_covariates
from causalsym.identification.fusion.planning import MAX_STEPS
from causalsym.identification.fusion.queries import Fusion
from causalsym.identification.obstacles import (
    Obstacle,
    obstacle_from_models,
    weak_assumptions_obstacle,
)
from causalsym.identification.outcome import Outcome
from causalsym.identification.simplify.layout import rename_shadowing_symbols
from causalsym.kernel.answers import Unavailable, check_formula, check_undefined
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import Theorem
from causalsym.language import types
from causalsym.language.expressions import ZERO, count_terms
from causalsym.language.premises import Distribution, Question
from causalsym.language.statements import Comparison
from causalsym.models.pairs import Pair
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.rewriting.builder import Rewrite, start

if TYPE_CHECKING:
    from causalsym.countermodels.partial.search import PairSearch

_STEPS_FOR_A_SAFER_FORMULA, _MORE_TERMS = 30_000, 4
_NOTHING_FOUND = (
    "neither a formula nor two models that disagree were found within the search budget"
)


def solve(
    question: Question,
    adjust: Sequence[str] | None = None,
    *,
    seeks_models: bool = True,
    steps: int = MAX_STEPS,
    attempt: Attempt | None = None,
    gives_up: bool = False,
) -> Outcome:
    """Return the verdict on a question, from the first stage that reaches one.

    `adjust` is the user's own adjustment set. Without `seeks_models`, two models are sought only to
    save time, so a "no" may be left "unknown". `steps` is the budget for combining tables.
    `attempt` is the general algorithm's run on this question, if the caller has made it already.
    `gives_up` ends with "unknown" before cancelling, where that would be in vain.
    """
    types.check(question, question.query)
    try:
        search = _Search(question, adjust, seeks_models, steps, attempt)
    except LimitError as error:
        return Outcome(question, reason=str(error))
    for stage in STAGES:
        try:
            if gives_up and stage is two_models_before_cancelling and search.is_hopeless:
                break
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
    search = _Search(question, None, seeks_models=True)
    outcome = two_models_for_these_tables(search) or search.refuted()
    return outcome.found_pair if outcome else None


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


def has_full_tables(question: Question) -> bool:
    """Whether each table has every observed variable, and all its cells."""
    count = len(question.graph.observed)
    return all(
        len(table.variables + table.do) == count and not table.is_restricted
        for table in question.available or ()
    )


def obstacle_to(question: Question, pair: Pair | None) -> Obstacle | None:
    """Return the obstacle that `solve` reports for a query that is not identifiable.

    `pair`, the two models, locates the obstacle when only partial tables are to blame.
    """
    if question.goes_beyond_graph:
        return weak_assumptions_obstacle(question)
    return _Search(question, None, seeks_models=False).obstacle(pair)


class _Refuted(Exception):
    """Stops the search for a formula, once two models show that there is none."""


class _Search:
    """The state that the stages share while they work on one question."""

    def __init__(
        self,
        question: Question,
        adjust: Sequence[str] | None,
        seeks_models: bool,
        steps: int = MAX_STEPS,
        attempt: Attempt | None = None,
    ) -> None:
        self._allowed = steps
        self.question, self.adjust, self.seeks_models = question, adjust, seeks_models
        self.reason = _NOTHING_FOUND
        self.pair: Pair | None = None
        self._searched: set[bool] = set()
        """For each search for `pair` that has been made, whether it was brief."""
        self.is_restricted = any(table.is_restricted for table in question.available or ())
        self.has_full_tables = has_full_tables(question)
        self.attempt = attempt or Attempt(question, None if self.is_restricted else adjust)
        """The terms of the query, each solved on its own. Every stage starts from these."""

    @cached_property
    def with_full_tables(self) -> Attempt:
        """The attempt as if each study had recorded every variable of every unit.

        A query that is not identifiable from those tables is not identifiable from the real ones.
        """
        question, observed = self.question, self.question.graph.observed
        if self.has_full_tables:
            return self.attempt
        designs = dict.fromkeys(table.do for table in question.available or ())
        full = [Distribution(tuple([v for v in observed if v not in do]), do) for do in designs]
        return Attempt(replace(question, available=tuple(full)), self.adjust)

    @cached_property
    def fusion(self) -> Fusion:
        """The search for a formula that combines partial tables."""
        return Fusion(self.question, self._allowed, self._stop_if_refuted)

    @cached_property
    def pairs(self) -> "PairSearch":
        """The search for two models that agree on the partial tables and differ on the query."""
        from causalsym.countermodels.partial.search import PairSearch

        return PairSearch(self.question, self.fusion.fails_in)

    def _stop_if_refuted(self) -> None:
        if (
            self.seeks_models
            and self.adjust is None
            and self.needs_fusion
            and self.pairs.quick_pair
        ):
            raise _Refuted

    @property
    def steps(self) -> int:
        """The steps spent so far on combining tables."""
        return self.fusion.steps if "fusion" in vars(self) else 0

    @property
    def needs_fusion(self) -> bool:
        """Whether some table is partial, and full tables would identify every term."""
        return not (self.has_full_tables or self.with_full_tables.unsolved)

    @property
    def is_hopeless(self) -> bool:
        """Whether some term is unsolved, and cancelling would be in vain."""
        return bool(self.attempt.unsolved) and self.with_full_tables.cancelling_is_vain

    def obstacle(self, pair: Pair | None) -> Obstacle | None:
        """Return the obstacle that full tables would meet too, or else the one `pair` shows."""
        found = self.with_full_tables.obstacle
        if found or pair is None or self.has_full_tables:
            return found
        return obstacle_from_models(self.question, pair)

    def identified(
        self, rewrite: Rewrite, comparisons: tuple[Comparison, ...] = ()
    ) -> Outcome | None:
        """Return the outcome "identified" if a formula checks; else None, with `reason` set."""
        found = check_candidate(self.question, rewrite, comparisons)
        self.reason = found.reason or self.reason
        return found if found.theorem else None

    def unknown(self) -> Outcome:
        """Return "unknown", with the obstacle to full tables if that attempt was finished."""
        furthest = self.with_full_tables if "with_full_tables" in vars(self) else self.attempt
        obstacle = furthest.obstacle
        return Outcome(self.question, stopped_at=obstacle, reason=self.reason, steps=self.steps)

    @property
    def models_are_quicker(self) -> bool:
        """Whether nodes and levels are so many that two models come quicker than cancelling fails.

        With no levels or monotonicity it fails soon, so a run for a yes alone needs no models.
        """
        levels = self.question.levels.values()
        size = len(self.question.graph.nodes) + sum([len(own) - 1 for own in levels])
        is_wanted = self.seeks_models or levels or self.question.monotone
        return size > MAX_NODES_FOR_ANY_CLASH and bool(is_wanted)

    def refuted(self, *, briefly: bool = False) -> Outcome | None:
        """Return a "no" if full tables meet an obstacle and two models are found; else None."""
        from causalsym.countermodels.pairs.search import find_pair

        obstacle = self.with_full_tables.obstacle
        if obstacle and not self.pair and briefly not in self._searched:
            self._searched |= {briefly, True}  # The whole search includes the brief one.
            self.pair = find_pair(self.question, briefly=briefly)
        pair = self.pair
        return Outcome(self.question, found_pair=pair, stopped_at=obstacle) if pair else None

    def cancelling_is_futile(self) -> bool:
        """Whether two models show that the slow part of cancelling would find no formula."""
        if self.models_are_quicker:
            return bool(self.refuted(briefly=not self.seeks_models))
        return not self.with_full_tables.try_cancelling_first and bool(self.refuted(briefly=True))


def formula_for_each_term(search: _Search) -> Outcome | None:
    """Stage: return a "yes" if each term of the query is identified on its own."""
    if search.adjust is not None and search.is_restricted:
        return _formula_over_chosen_set(search)
    return None if search.attempt.unsolved else search.identified(search.attempt.rewrite)


def _formula_over_chosen_set(search: _Search) -> Outcome | None:
    """Recover the user's adjustment formula from selected or incomplete tables, or raise."""
    if found := search.fusion.recover(search.with_full_tables.rewrite):
        return search.identified(found)
    lacking = to_text(search.fusion.unsolved[0], graph=search.question.graph)
    names = listed(search.adjust or ()) or "nothing"
    raise QueryError(
        f"adjusting for {names} needs {lacking}, which was not found from these tables"
    )


def failure_by_completeness(search: _Search) -> Outcome | None:
    """Stage: return a "no" if a completeness theorem covers the failure, even with full tables."""
    best = search.with_full_tables
    if not best.failure_is_proof:
        return None
    return Outcome(search.question, is_complete=True, stopped_at=best.obstacle)


def formula_by_fusion(search: _Search) -> Outcome | None:
    """Stage: return a "yes" if partial tables can be combined into a formula."""
    try:
        found = search.needs_fusion and search.fusion.formula(search.with_full_tables.rewrite)
    except _Refuted:
        return None
    return search.identified(found) if found else None


def two_models_for_these_tables(search: _Search) -> Outcome | None:
    """Stage: return a "no" from two models, where full tables would have given a formula."""
    if not (search.seeks_models and search.needs_fusion):
        return None
    if (pair := search.pairs.pair) is None:
        return None
    return Outcome(search.question, found_pair=pair, stopped_at=search.obstacle(pair))


def formula_by_thorough_fusion(search: _Search) -> Outcome | None:
    """Stage: combine partial tables again, trying every margin of a small graph."""
    question = search.question
    is_wanted = search.seeks_models or question.levels.keys() - question.missing.values()
    if not (is_wanted and search.needs_fusion):
        return None
    found = search.fusion.thoroughly(search.with_full_tables.rewrite)
    return search.identified(found) if found else None


def two_models_before_cancelling(search: _Search) -> Outcome | None:
    """Stage: return a "no" from two models, unless cancelling is the likelier way to a verdict.

    Even then look briefly, where cancelling would be slow to fail.
    """
    if search.seeks_models and not search.with_full_tables.try_cancelling_first:
        return search.refuted()
    return search.refuted(briefly=True) if search.models_are_quicker else None


def formula_by_cancelling(search: _Search) -> Outcome | None:
    """Stage: return a "yes" if algebra, levels or monotonicity cancel the unidentified terms."""
    attempt, best = search.attempt, search.with_full_tables
    if not (
        attempt.unsolved
        and (search.seeks_models or search.question.levels or best.try_cancelling_first)
    ):
        return None
    is_refuted = search.cancelling_is_futile
    for rewrite, comparisons in (
        () if search.is_restricted else _candidate_formulas(attempt, is_refuted)
    ):
        if outcome := search.identified(rewrite, comparisons):
            return outcome
    for rewrite, comparisons in (
        _candidate_formulas(best, is_refuted) if best.unsolved and best is not attempt else ()
    ):
        search.seeks_models = False  # No two models agree on full tables.
        found = search.fusion.recover(rewrite)
        if found and (outcome := search.identified(found, comparisons)):
            return outcome
    return None


def two_models_after_cancelling(search: _Search) -> Outcome | None:
    """Stage: return a "no" from two models, if that search was put off until after cancelling."""
    return search.refuted() if search.seeks_models or search.pair else None


def zero_divisor(search: _Search) -> Outcome | None:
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
            for rewrite, comparisons in chain(_candidate_formulas(attempt), more):
                if comparisons or not vanishes(rewrite.end):
                    continue
                try:
                    zero = check_undefined(question, rewrite.by("algebra", ZERO))
                except ProofError:
                    continue
                return undefined_outcome(question, zero)
    return None


STAGES: tuple[Callable[[_Search], Outcome | None], ...] = (
    formula_for_each_term,
    failure_by_completeness,
    formula_by_fusion,
    two_models_for_these_tables,
    formula_by_thorough_fusion,
    two_models_before_cancelling,
    formula_by_cancelling,
    two_models_after_cancelling,
    zero_divisor,
)


def _candidate_formulas(
    attempt: Attempt, is_settled: Callable[[], object] = lambda: False
) -> Iterator[tuple[Rewrite, tuple[Comparison, ...]]]:
    """Yield unchecked formulas with side conditions: the attempt's own, or ones by cancelling."""
    if not attempt.unsolved:
        yield attempt.rewrite, ()
    elif not attempt.failure_is_proof:
        yield from attempt.cancellations(is_settled)
