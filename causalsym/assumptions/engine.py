"""From a question with assumptions to a verdict.

A "yes" is a formula whose derivation the kernel has replayed. No theorem of completeness holds
under assumptions, so a "no" always has two checked models that meet them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from causalsym.assumptions.certain_events import drop_certain_events
from causalsym.assumptions.equations import eliminations
from causalsym.assumptions.pairs import assumed_monotone_pairs, find_pair
from causalsym.assumptions.responses import ResponseForm
from causalsym.assumptions.terms import AssumingSolver
from causalsym.countermodels.refuting import CounterexampleSearch
from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.identification import engine
from causalsym.identification.arithmetic import Arithmetic, signed_summands
from causalsym.identification.attempt import context_for
from causalsym.identification.cancelling.averaging import Candidate, average_over_strata
from causalsym.identification.cancelling.gathering import gather_summands
from causalsym.identification.cancelling.search import cancel_unknowns
from causalsym.identification.candidates import check_candidate, undefined_outcome
from causalsym.identification.context import Context
from causalsym.identification.outcome import UNKNOWN, Outcome
from causalsym.identification.search import Search, has_full_tables
from causalsym.kernel.answers import check_undefined
from causalsym.kernel.laws import LAWS
from causalsym.kernel.obligations import Obligations
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.expressions import variables_in
from causalsym.language.node import Node, postorder, run
from causalsym.language.premises import Question, observation
from causalsym.language.proofs import Grain, Proof, Step
from causalsym.language.statements import Comparison
from causalsym.language.terms import Expr
from causalsym.render.prose import listed
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start, with_steps
from causalsym.rewriting.polynomials import Multiplier, as_printed
from causalsym.verification.certificates.units import Impossible
from causalsym.verification.search import prove
from causalsym.verification.state import SearchState

MAX_WORK = 300_000
"""The budget of the search for a formula, in the units of `SearchState`."""
MAX_WORK_IN_A_STRATUM = 40_000
"""The same within one stratum of the covariates, where terms are short."""
MAX_LINES = 60
"""The most *lines*, or rewritten forms of the query, that solving assumed equations may lead to."""
NEAR, MAX_FAR_LINES = 2, 6
"""The normal form is tried on each line within `NEAR` moves of the query, and on so many others."""


def solve(question: Question, adjust: Sequence[str] | None = None) -> Outcome:
    """Return the verdict on a question with stated assumptions, or with no graph.

    The graph alone is tried first, so that a formula rests on no needless assumption. `adjust` is
    the user's own adjustment set.
    """
    refusal = None
    try:
        if plain := _by_graph_alone(question, adjust, is_thorough=False):
            return plain
    except QueryError as error:  # The graph alone does not allow the set to adjust for.
        refusal = error
    if found := _find_formula(question, adjust) or _formula_from_partial_tables(question, adjust):
        return found
    if adjust is not None:
        names = listed(adjust) or "nothing"
        why = f", and by the graph alone {refusal}" if refusal else ""
        raise QueryError(
            f"no proof was found that the assumptions allow adjusting for {names}{why}"
        )
    if found := _prove_undefined(question):
        return found
    if pair := find_pair(question):
        return Outcome(question, found_pair=pair)
    # Combining partial tables in every way is slow to fail, so it was left until now.
    if not has_full_tables(question) and (
        found := _by_graph_alone(question, None, is_thorough=True)
    ):
        return found
    return Outcome(
        question,
        reason="neither a formula nor two models that meet the assumptions and disagree were "
        "found within the search budget",
    )


def _by_graph_alone(
    question: Question, adjust: Sequence[str] | None, *, is_thorough: bool
) -> Outcome | None:
    """Return a "yes" or an "undefined" that rests on no assumption; or None."""
    if not question.has_graph:
        return None
    plain = engine.solve(question, adjust, seeks_models=False, is_thorough=is_thorough)
    # Two models that merely cut that run short may be ones in which an instrument is idle.
    return None if plain.status == UNKNOWN or plain.found_pair else plain


def _find_formula(question: Question, adjust: Sequence[str] | None) -> Outcome | None:
    """Return the "yes" for the first formula that passes the kernel and fits `adjust`; or None."""
    for rewrite, comparisons in _candidates(question, adjust):
        is_wanted = adjust is None or _covariates(rewrite, question) == set(adjust)
        if is_wanted and (found := check_candidate(question, rewrite, comparisons)).theorem:
            return drop_certain_events(found)
    return None


def _candidates(question: Question, adjust: Sequence[str] | None) -> Iterator[Candidate]:
    """Yield unchecked formulas: by the graph, by any assumption, then by strata of covariates."""
    with suppress(LimitError):
        yield from _by_cancelling_on_graph(question)
    with suppress(LimitError):
        yield from _Search(question, adjust).candidates()
    with suppress(LimitError):
        yield from _Search(question, adjust).candidates(by_strata=True)


def _by_cancelling_on_graph(question: Question) -> Iterator[Candidate]:
    """Yield what the graph gives, with each order such as `Y_<X=1> >= Y_<X=0>` declared monotone.

    Each step by monotonicity is then proved from the assumptions, where they are strong enough.
    """
    if not question.has_graph:
        return
    pairs = [pair for pair in assumed_monotone_pairs(question) if pair[1] in question.levels]
    declared = replace(question, monotone=(*question.monotone, *pairs), assumptions=())
    search, state = (
        Search(declared, None, seeks_models=False),
        SearchState(question, LAWS, MAX_WORK),
    )
    if search.models_are_quicker and search.refuted(briefly=True):
        return
    failed = []

    def assumed(step: Step) -> Proof:
        if step.rule == "monotonicity":
            if found := Impossible({}).zero(step.start, state):
                return found
            failed.append(step)
        return Proof(step.start, step.end, (step,))

    for rewrite, comparisons in search.attempt.candidates(search.cancelling_is_futile):
        failed.clear()
        proved = with_steps(rewrite, assumed)
        if not failed:
            yield proved, comparisons


def _first_candidate(question: Question) -> Candidate | None:
    """Return an unchecked formula for one stratum, by the graph alone if it can; or None."""
    with suppress(LimitError):
        search = _Search(question, None, MAX_WORK_IN_A_STRATUM)
        return next(chain(_by_cancelling_on_graph(question), search.candidates()), None)
    return None


def _covariates(rewrite: Rewrite, question: Question) -> set[str]:
    """Return the variables of the formula that the query does not name."""
    definition = laws.definitions(rewrite.start, question.graph).end
    asked = {getattr(node, "variable", None) for node in postorder(definition)}
    asked |= {variable.name for variable in variables_in(definition)}
    return {v.name for term in e.terms_in(rewrite.end) for v in term.variables} - asked


def _formula_from_partial_tables(
    question: Question, adjust: Sequence[str] | None
) -> Outcome | None:
    """Find a formula for full observational data, then get it from the real tables by the graph.

    Return None if the tables are full already, or either step fails.
    """
    if not question.has_graph or has_full_tables(question):
        return None
    full = _find_formula(replace(question, available=observation(question.graph)), adjust)
    if full is None or full.theorem is None:
        return None
    first = full.theorem.proof
    rest = engine.solve(replace(question, query=first.end), seeks_models=False).theorem
    needs = (*full.premises.comparisons, *rest.premises.comparisons) if rest else ()
    found = rest and check_candidate(
        question, start(first.start).then(first).then(rest.proof), needs
    )
    return found if found and found.theorem else None


def _prove_undefined(question: Question) -> Outcome | None:
    """Return "undefined" if the assumptions provably make a divisor or a condition 0; else None."""
    for divisor in dict.fromkeys(Obligations(question.granted).required(question.query)):
        is_false = CounterexampleSearch(divisor, e.ZERO, question.granted).is_false
        if theorem := prove(divisor, e.ZERO, question.granted, is_false=is_false):
            with suppress(ProofError):
                return undefined_outcome(question, check_undefined(question, theorem.proof))
    return None


class _Search:
    """The search for a formula: by solving terms, solving assumed equations, and cancelling."""

    def __init__(
        self, question: Question, adjust: Sequence[str] | None, work: int = MAX_WORK
    ) -> None:
        self._question, self._adjust = question, adjust
        self._state = SearchState(question.granted, LAWS, work)
        self._definition = laws.definitions(question.query, question.granted.graph)
        self._context = context_for(question, self._definition.end)
        self._solvers: dict[tuple[Comparison, ...], AssumingSolver] = {}
        self._solver = self._solver_for(self._context)
        self._lines: set[Expr] = set()
        self._far_lines = Budget(MAX_FAR_LINES)

    def _solver_for(self, context: Context) -> AssumingSolver:
        if context.comparisons not in self._solvers:
            solver = AssumingSolver(context, self._question, self._state, self._adjust)
            self._solvers[context.comparisons] = solver
        return self._solvers[context.comparisons]

    def candidates(self, *, by_strata: bool = False) -> Iterator[Candidate]:
        """Yield unchecked formulas for the query, each with its side conditions."""
        found = self._averages() if by_strata else self._candidates_from(self._definition, {}, {})
        for rewrite, needs in found:
            premises = replace(self._question, comparisons=needs)
            yield gather_summands(_flatten_sum(rewrite), self._context, premises), needs

    def _averages(self) -> Iterator[Candidate]:
        """Yield the mean of a formula that holds in each stratum of the covariates, if found."""
        if found := average_over_strata(self._question, self._definition.end, _first_candidate):
            rewrite, needs = found
            solver = self._solver_for(replace(self._context, comparisons=needs, memo={}))
            rest = run(Arithmetic(solver).solve(rewrite.end))
            yield self._definition.then(rewrite).then(rest), needs

    def _candidates_from(
        self, rewrite: Rewrite, used: dict[Node, Expr], origins: dict[e.Term, set[e.Term]]
    ) -> Iterator[Candidate]:
        """Yield the formulas that can be reached from the end of `rewrite`, depth first.

        `used` maps each equation used so far to the only term that it may be solved for. `origins`
        maps a term to those that it replaced, which must not come back.
        """
        if rewrite.end in self._lines or len(self._lines) == MAX_LINES:
            return
        self._lines.add(rewrite.end)
        solver, context = self._solver, self._context
        solved = rewrite.then(run(Arithmetic(solver).solve(rewrite.end)))
        unknown = [term for term in e.terms_in(solved.end) if not solver.solve(term)]
        if not unknown:
            yield solved, ()
            return
        # Equations go before the normal form, which is slow and writes long formulas.
        for term in unknown:
            gone = {term, *origins.get(term, ())}
            moves = [
                (spent, move)
                for spent, move in eliminations(term, solver)
                if used.get(spent, term) is term and gone.isdisjoint(e.terms_in(move.end))
            ]
            for spent, move in moves:
                line = self._collect_terms(solved.within(move))
                new = dict.fromkeys([t for t in e.terms_in(line.end) if t not in unknown], gone)
                yield from self._candidates_from(line, used | {spent: term}, {**origins, **new})
            if moves:
                break
        if len(used) > NEAR:
            if not self._far_lines.left:
                return
            self._far_lines.spend()
        held = list(context.naming.treatments)
        forms = cancel_unknowns(
            context, self._question.granted, rewrite.end, held, self._solver_for, ResponseForm
        )
        with suppress(LimitError):
            for cancelled, own in forms:
                rest = run(Arithmetic(own).solve(cancelled.end))
                yield rewrite.then(cancelled).then(rest), own.context.comparisons
        self._state.spend(0)  # Raises if it was the whole search's budget that ran out.

    def _collect_terms(self, rewrite: Rewrite) -> Rewrite:
        """Extend `rewrite` by multiplying out, if some term then cancels."""
        multiplier = Multiplier(as_printed, self._state.budget, self._state.compared)
        shorter = multiplier.multiply_out(rewrite.end)
        cancels = len(e.terms_in(shorter)) < len(e.terms_in(rewrite.end))
        return rewrite.by("algebra", shorter, Grain.TRAILING) if cancels else rewrite


def _flatten_sum(rewrite: Rewrite) -> Rewrite:
    """Extend `rewrite` so that its outermost addition has no brackets inside it."""
    summands = [part if sign > 0 else e.Negate(part) for sign, part in signed_summands(rewrite.end)]
    return rewrite.by("algebra", e.add(summands), Grain.TRAILING)
