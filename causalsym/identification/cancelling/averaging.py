"""Solving a query within one stratum of the baseline covariates, and averaging over the strata.

Monotonicity is about whole responses, such as S_<x>. Splitting a term by districts would put the
covariates in those subscripts, where it says nothing; as conditions they do no harm. So the proof
is found without them, and each of its terms then gets them as conditions.
"""

from collections.abc import Callable
from dataclasses import replace

from causalsym.identification.arithmetic import signed_summands
from causalsym.identification.cancelling.stratum import (
    baseline_covariates,
    in_one_stratum,
    without_covariates,
)
from causalsym.kernel.obligations import Obligations
from causalsym.language import expressions as e
from causalsym.language import node
from causalsym.language.node import Recursion, run
from causalsym.language.premises import Question
from causalsym.language.proofs import Grain, subproofs
from causalsym.language.statements import Comparison
from causalsym.language.terms import FACTUAL, Event, Expr
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.conditioning import expression_given, proof_given, with_conditions
from causalsym.rewriting.laws import Events
from causalsym.rewriting.naming import Naming

Candidate = tuple[Rewrite, tuple[Comparison, ...]]
"""From the query to a formula, with its side conditions. The kernel has not seen it yet."""


def average_over_strata(
    question: Question, query: Expr, solve: Callable[[Question], Candidate | None]
) -> Candidate | None:
    """Rewrite `query`, whose effects are defined, by formulas that `solve` finds in one stratum.

    Return None if it finds none. The terms that are left still need solving, one at a time.
    """
    if not (covariates := baseline_covariates(question, query)):
        return None
    strata = _Strata(question, query, covariates, solve)
    found = run(strata.solve(query))
    return (found, tuple(strata.comparisons)) if found else None


class _Strata:
    """Solves the parts of one query by strata, and collects their side conditions."""

    def __init__(
        self,
        question: Question,
        query: Expr,
        covariates: list[str],
        solve: Callable[[Question], Candidate | None],
    ) -> None:
        self._stratum, self._solve = in_one_stratum(question, covariates), solve
        self._covariates = dict.fromkeys(covariates)
        self._factual, self._naming = question.graph.factual, Naming(question.graph, query)
        self._obligations = Obligations(question.granted)
        self._found: dict[Expr, Rewrite | None] = {}
        self.comparisons: dict[Comparison, None] = {}

    def solve(self, part: Expr) -> Recursion[Rewrite | None]:
        """Return the rewrite of `part` to a formula; None if some term has none."""
        summands = [summand for _, summand in signed_summands(part)]
        terms = [term for term in summands if isinstance(term, e.Term)]
        # Unknown parts may cancel between such terms, so they are solved together.
        if terms == summands and len({(*term.given, *self._seen(term)) for term in terms}) == 1:
            return self._solve_terms(part, terms)
        parts = {}
        for place, operand in enumerate(part.operands):
            parts[place] = yield self.solve(operand)
            if parts[place] is None:
                return None
        return inside(part, parts)

    def _seen(self, term: e.Term) -> Events:
        """Return the outcomes of `term` that are about covariates."""
        return self._on_covariates(getattr(term, "events", ()))

    def _on_covariates(self, events: Events) -> Events:
        return tuple([event for event in events if event.variable.name in self._covariates])

    def _solve_terms(self, total: Expr, terms: list[e.Term]) -> Rewrite | None:
        """Solve a sum of `terms` that have the same conditions, and outcomes on covariates."""
        first = terms[0]
        means = [term for term in terms if isinstance(term, e.Expectation)]
        if means := [mean for mean in means if mean.of.name in self._covariates]:
            sums = start(total).within(*(laws.mean_as_sum(t, self._naming)[0] for t in means))
            rest = run(self.solve(sums.end))
            return rest and sums.then(rest)
        fixed, seen = self._on_covariates(first.given), self._seen(first)
        condition = laws.without(first.given, *fixed)
        is_factual = all(event.variable.world is FACTUAL for event in condition)
        plain = not condition or (is_factual and self._obligations.is_observable(first.given))
        if plain or not (seen or self._others(fixed)):
            return self._average(total, first.given, seen, self._in_stratum)
        # A stratum may have no unit that meets the condition, so no stratum divides by it.
        weight = e.Probability(condition, fixed)
        joints = {
            t: expression_given(
                laws.times_condition(without_covariates(t, self._covariates), self._naming), fixed
            )
            for t in terms
        }
        above = self._average(
            node.replace(total, joints),
            fixed,
            seen,
            lambda joint: self._as_product(joint, self._bare(total), e.Probability(condition)),
        )
        below = above and self._average(weight, fixed, (), self._in_stratum)
        if not (above and below):
            return None
        ratio = start(total).by("chain rule", e.Ratio(above.start, weight))
        return ratio.then(inside(ratio.end, {0: above, 1: below}))

    def _others(self, known: Events) -> Events:
        """Return an event, with a new symbol, for each covariate that `known` does not name."""
        named = {event.variable.name for event in known}
        symbols = self._naming.summed(name for name in self._covariates if name not in named)
        return tuple([Event(self._factual[name], value) for name, value in symbols.items()])

    def _bare(self, total: Expr) -> Expr:
        """Return `total` without its events on covariates. A term with no other outcome is 1."""

        def bare(term: e.Term) -> Expr:
            term = without_covariates(term, self._covariates)
            if isinstance(term, e.Expectation):
                return term
            events = laws.without(term.events, *self._seen(term))
            return e.Probability(events, term.given) if events else e.ONE

        return node.replace(total, {term: bare(term) for term in e.terms_in(total)})

    def _average(
        self, total: Expr, given: Events, seen: Events, solve: Callable[[Expr], Rewrite | None]
    ) -> Rewrite | None:
        """Rewrite `total`, which is linear in terms given `given`, as a mean of its formulas.

        `seen` holds each term's outcomes on covariates. `solve` finds the formula of one stratum.
        """
        if not (found := solve(self._bare(total))):
            return None
        fixed = self._on_covariates(given)
        others = self._others(fixed + seen)
        within = proof_given(found, fixed + seen + others)
        if not seen + others:
            return start(total).by("algebra", within.start, Grain.LEADING).then(within)
        bound, weight = laws.symbols_in(others), e.Probability(seen + others, given)
        rewrite = start(total).within(*(_split(t, others) for t in e.terms_in(total) if others))
        rewrite = rewrite.by("chain rule", e.sum_over(bound, e.Product((within.start, weight))))
        return rewrite.at([0, 0] if bound else [0], within)

    def _as_product(self, joint: Expr, total: Expr, weight: Expr) -> Rewrite | None:
        """Solve `joint`, which is `total` times `weight`, as a whole or else by its factors."""
        size = self._in_stratum(weight)
        if not (size and (found := self._in_stratum(total))):
            return None  # The query needs the one, and the other is `joint` divided by it.
        # Where `weight` is 0, a line of the factor's own proof may be 0 / 0.
        lines = [step.end for part in subproofs(found) for step in part.steps]
        divides = any(need.is_divisor for line in lines for need in self._obligations.of(line))
        if divides and (whole := self._in_stratum(joint)):
            return whole
        if self._obligations.of(found.end):
            return None
        product = start(joint).by("chain rule", e.Product((total, weight)))
        return product.then(inside(product.end, {0: found, 1: size}))

    def _in_stratum(self, query: Expr) -> Rewrite | None:
        """Return the rewrite of `query`, which names no covariate, to its formula in a stratum."""
        if query not in self._found:
            has_data = self._stratum.available != ()
            found = self._solve(replace(self._stratum, query=query)) if has_data else None
            self._found[query] = found[0] if found else None
            self.comparisons |= dict.fromkeys(found[1] if found else ())
        return self._found[query]


def _split(term: e.Term, added: Events) -> Rewrite:
    """Rewrite `term` by total probability over the symbols of `added`."""
    body: Expr
    if isinstance(term, e.Probability):
        body = e.Probability(term.events + added, term.given)
    else:
        body = e.Product(
            (with_conditions(term, term.given + added), e.Probability(added, term.given))
        )
    total = e.sum_over(laws.symbols_in(added), body)
    return start(term).by("total probability", total, Grain.LEADING)
