"""Decides whether a query is identified in linear models.

`steps` searches for a formula, and `pairs` for two models that disagree on the query. Whatever they
find counts only once `kernel` has checked it. The query is read as arithmetic on *contrasts*, the
differences of a variable between counterfactual worlds; see `kernel.queries`.
"""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from math import inf
from typing import Any

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.diagram import reach
from causalsym.language.node import Recursion, postorder, run
from causalsym.linear.kernel.formulas import (
    Certificate,
    Equation,
    Solution,
    check_formula,
    contrasts_in,
    equation,
    expand_contrasts,
)
from causalsym.linear.kernel.pairs import Pair, check_pair, is_typical
from causalsym.linear.kernel.queries import Contrast, LinearQuestion, NotLinear, Undefined
from causalsym.linear.kernel.treks import Coefficient, Residual
from causalsym.linear.pairs import Directions, find_pair
from causalsym.linear.steps import StepSearch
from causalsym.render.prose import listed
from causalsym.render.text import to_text

BUDGET, BUDGET_NODES = 3_000_000, 100
"""The steps that a search may take on up to so many nodes. Beyond, they grow with the nodes."""

_NO_FORMULA_OR_PAIR = (
    "neither a formula nor two linear models that disagree were found; "
    "the covariances may leave the query two values, or one that needs more than instruments"
)
_NO_EXACT_PAIR = (
    "the covariances do not seem to determine the query, but no two exact models were found"
)


@dataclass(frozen=True, repr=False, eq=False)
class LinearResult:
    """The verdict on a linear question, with its evidence: a solution, two models, or neither."""

    question: LinearQuestion
    solution: Solution | None = None
    pair: Pair | None = None
    results: tuple[Fraction, Fraction] | None = None
    """The query's value in each model of `pair`."""
    is_typical: bool = False
    """Whether every model near the first of `pair` is proved to have such a partner too.

    If False, that the pair is no coincidence has only been tested numerically.
    """
    is_undefined: bool = False
    reason: str = ""

    @property
    def status(self) -> str:
        if self.solution or self.is_undefined:
            return "identified" if self.solution else "undefined"
        return "not identifiable" if self.results else "unknown"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the certificate alone: the formulas may be too deep for pickle."""
        if self.solution:
            return verdict_from_evidence, (self.question, self.solution.certificate)
        return type(self), tuple(vars(self).values())


def verdict_from_evidence(
    question: LinearQuestion, evidence: Certificate | Pair | None
) -> LinearResult:
    """Check `evidence` for the question, and return the verdict that it proves.

    This is the only way to a verdict. With no evidence, the verdict is "undefined" if the query
    divides by 0 and else "unknown". Raises `ProofError` if the evidence is wrong.
    """
    try:
        question.meaning  # noqa: B018
    except Undefined as error:
        shown = to_text(error.divisor, graph=question.graph)
        reason = f"{shown} is 0 in every linear model, and the query divides by it"
        return LinearResult(question, is_undefined=True, reason=reason)
    except NotLinear as error:
        shown = f"{to_text(error.part, graph=question.graph):.200}"
        raise QueryError(f"a linear model does not determine {shown}: {error}") from None
    if isinstance(evidence, Pair):
        results, typical = check_pair(question, evidence), is_typical(evidence)
        if not typical and not Directions(question, _new_step_search(question)).is_free():
            raise ProofError("the models agree by a coincidence, such as a coefficient that is 0")
        return LinearResult(question, pair=evidence, results=results, is_typical=typical)
    return LinearResult(question, check_formula(question, evidence) if evidence else None)


def solve(
    question: LinearQuestion, adjust: Sequence[str] | None = None, *, seeks_models: bool = True
) -> LinearResult:
    """Search for a formula or for two linear models that disagree, and return the checked verdict.

    `adjust` lists covariates that the formula must condition on. Without `seeks_models`, none are
    sought, so a query that is not identifiable is left "unknown".
    """
    if (outcome := verdict_from_evidence(question, None)).is_undefined:
        return outcome
    steps = _new_step_search(question)
    try:
        if adjust is not None:
            return verdict_from_evidence(
                question, _certificate_adjusting_for(question, steps, adjust)
            )
        return _search(question, steps, seeks_models)
    except LimitError as error:
        return LinearResult(question, reason=str(error))
    except ZeroDivisionError:
        return LinearResult(question, reason="no model was found in which the query has a value")
    except ProofError as error:
        return LinearResult(question, reason=f"the checker rejected what was found: {error}")


def with_other_instruments(
    question: LinearQuestion, adjust: Sequence[str] | None, avoided: Container[str]
) -> LinearResult | None:
    """Identify the query by regressions and single instruments, using no instrument in `avoided`.

    Returns None if no such formula is found. `adjust` is as for `solve`.
    """
    steps = _new_step_search(question, avoided)
    with suppress(LimitError, ProofError, QueryError, ZeroDivisionError):
        found = (
            _by_simple_steps(question, steps)
            if adjust is None
            else _certificate_adjusting_for(question, steps, adjust)
        )
        return verdict_from_evidence(question, found) if found else None
    return None


def _new_step_search(question: LinearQuestion, avoided: Container[str] = ()) -> StepSearch:
    most = BUDGET * max(len(question.graph.nodes), BUDGET_NODES) // BUDGET_NODES
    budget = Budget(most, "the search in linear models passes its budget of {} steps")
    return StepSearch(question.model_graph, budget, avoided)


def _by_simple_steps(question: LinearQuestion, steps: StepSearch) -> Certificate | None:
    """Return a certificate that uses only regressions and single instruments, or None."""

    def at_once(whole: Residual, coefficient: Coefficient) -> bool:
        return steps.find_simple_step(coefficient) is not None

    return _EquationPlanner(question, steps, at_once, tries=1).certificate()


def _by_regressions(question: LinearQuestion, steps: StepSearch) -> Certificate | None:
    """Return a certificate of regressions alone, edge by edge where need be, or None."""

    def regressed(whole: Residual, coefficient: Coefficient) -> bool:
        return steps.find_simple_step(coefficient, by_instrument=False) is not None

    return _EquationPlanner(question, steps, regressed, tries=2).certificate()


def _search(question: LinearQuestion, steps: StepSearch, seeks_models: bool) -> LinearResult:
    """Try simple steps, then two models that disagree, then systems of several instruments."""
    if certificate := _by_simple_steps(question, steps) or _by_regressions(question, steps):
        return verdict_from_evidence(question, certificate)
    alone = Directions(question, steps).of_one_variable()
    if seeks_models and (pair := find_pair(question, steps, alone)):
        return verdict_from_evidence(question, pair)
    steps.learn_edges()
    directions = Directions(question, steps)
    if directions.is_free():
        pair = find_pair(question, steps, directions.of_several()) if seeks_models else None
        return (
            verdict_from_evidence(question, pair)
            if pair
            else LinearResult(question, reason=_NO_EXACT_PAIR)
        )

    def by_any_means(whole: Residual, coefficient: Coefficient) -> bool:
        if coefficient not in steps.known and not directions.is_free(coefficient):
            steps.find_simple_step(coefficient) or steps.learn(whole)
        return coefficient in steps.known

    while True:
        if certificate := _EquationPlanner(question, steps, by_any_means).certificate():
            return verdict_from_evidence(question, certificate)
        count = len(steps.known)
        for noise in steps.noise.values():
            for coefficient in noise.coefficients.values():
                by_any_means(noise, coefficient)
        if len(steps.known) == count:
            return LinearResult(question, reason=_NO_FORMULA_OR_PAIR)
        steps.learn_edges()


def _certificate_adjusting_for(
    question: LinearQuestion, steps: StepSearch, chosen: Sequence[str]
) -> Certificate:
    """Return a certificate whose every step conditions on `chosen`, or raise `QueryError`.

    Beyond `chosen`, a step may condition only on descendants of the treatments.
    """
    contrasts = [part for part in postorder(question.meaning) if isinstance(part, Contrast)]
    asked = {part.variable for part in contrasts}
    if clash := [name for name in chosen if name in asked]:
        raise QueryError(f"adjust holds {listed(clash)}, through which the effect passes")
    allowed = reach(steps.graph.children, asked).union(chosen)
    never = [name for name in steps.graph.nodes if name not in allowed]

    def given(whole: Residual, coefficient: Coefficient) -> bool:
        if coefficient not in steps.known and (
            step := steps.find_conditional_step(coefficient, chosen, never)
        ):
            steps.known[coefficient] = step
        return coefficient in steps.known

    if certificate := _EquationPlanner(question, steps, given).certificate(simplest=False):
        return certificate
    raise QueryError(
        f"given {listed(chosen) or 'nothing'}, neither regression nor one instrument gives "
        f"{to_text(question.query, graph=question.graph):.200}; leave out adjust"
    )


class _EquationPlanner:
    """Chooses an equation for each contrast, such that `find` identifies all its coefficients.

    The first equation tried substitutes out as many intermediate variables as it can. If that
    fails, the next substitutes out only latents, and then also each cause that stands in the way,
    up to `tries` in all. `find` takes an equation's residual and one of its coefficients.
    """

    def __init__(
        self,
        question: LinearQuestion,
        steps: StepSearch,
        find: Callable[[Residual, Coefficient], bool],
        tries: float = inf,
    ) -> None:
        self._question, self._steps, self._find, self._tries = question, steps, find, tries
        self._chosen: dict[Contrast, Equation | None] = {}

    def certificate(self, *, simplest: bool = True) -> Certificate | None:
        """Return a certificate for the query, or None if some contrast has no usable equation.

        With `simplest`, a regression or single instrument replaces a longer step where one exists.
        """
        meaning = self._question.meaning
        if not all(run(self._choose_equation(contrast)) for contrast in contrasts_in(meaning)):
            return None
        parts = e.parts_of(expand_contrasts(meaning, self._chosen.get))
        used = [part for part in parts if isinstance(part, Coefficient)]
        shortcuts = dict.fromkeys(
            (whole.variable, whole.inner[1:])
            for whole, terms in filter(None, self._chosen.values())
            if whole.inner[1:] and terms.keys() <= set(used)
        )
        return Certificate(tuple(self._steps.leading_to(used, simplest)), tuple(shortcuts))

    def _choose_equation(self, contrast: Contrast) -> Recursion[bool]:
        """Choose and record an equation for `contrast`, and return whether it is identified."""
        if contrast.parents and contrast not in self._chosen:
            skippable = _skippable(contrast)
            found = equation(contrast, skippable)
            stuck = yield self._blocking_cause(found)
            through, tried = skippable & self._steps.graph.hidden, 1
            while stuck and tried < self._tries:
                found, tried = equation(contrast, through), tried + 1
                if (stuck := (yield self._blocking_cause(found))) not in skippable:
                    break
                through.add(stuck)
            self._chosen[contrast] = None if stuck else found
        return not contrast.parents or self._chosen[contrast] is not None

    def _blocking_cause(self, found: Equation | None) -> Recursion[str | None]:
        """Return the equation's last cause whose coefficient or contrast is unknown, or None."""
        assert found is not None
        self._steps.budget.spend(self._steps.size)
        whole, terms = found
        for cause in reversed(self._steps.graph.ordered(whole.coefficients)):
            coefficient = whole.coefficients[cause]
            if not (
                self._find(whole, coefficient) and (yield self._choose_equation(terms[coefficient]))
            ):
                return cause
        return None


def _skippable(contrast: Contrast) -> set[str]:
    """Return the ancestors that can be substituted out of the equation of `contrast`.

    These only pass on their parents' contrasts: they add no offset, and neither they nor their
    parents have two different contrasts.
    """
    parts = [part for part in postorder(contrast) if isinstance(part, Contrast)][:-1]
    first: dict[str, Contrast] = {}
    mixed = {part.variable for part in parts if first.setdefault(part.variable, part) is not part}
    fixed = {
        part.variable
        for part in parts
        if part.offset is not e.ZERO or any(p.variable in mixed for p in (part, *part.parents))
    }
    return first.keys() - fixed
