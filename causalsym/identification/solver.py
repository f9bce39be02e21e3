"""Identifying one probability or mean: by a short formula, or else by the general algorithm.

The general algorithm splits the term into one factor for each district, and gets each factor from a
table by Tian's algorithm (`qfactors`).
"""

from dataclasses import dataclass

from causalsym.errors import LimitError
from causalsym.identification.context import Context
from causalsym.identification.do_calculus import read_from_tables, restore_strata
from causalsym.identification.forms import cross_world
from causalsym.identification.forms.adjustment import adjust, adjust_in_stages, front_door
from causalsym.identification.projections import candidate_projections
from causalsym.identification.qfactors import Descent, descents
from causalsym.identification.simplify.layout import as_mean
from causalsym.identification.simplify.ratios import tidy_ratio
from causalsym.identification.simplify.sums import tidy
from causalsym.language.diagram import reach
from causalsym.language.expressions import (
    Expectation,
    Probability,
    Ratio,
    Term,
    as_number,
)
from causalsym.language.node import run
from causalsym.language.one_world import as_do_term, only
from causalsym.language.proofs import Grain
from causalsym.language.terms import values_of
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.closing import Closer
from causalsym.rewriting.factoring import Factor, Factoring, Impossible
from causalsym.rewriting.laws import mean_as_sum


@dataclass(frozen=True)
class Failure:
    """A district's factor that no table gives, and where each table's descent stopped."""

    factor: Factor
    descents: list[Descent]


class Solver:
    """Rewrites single terms as formulas in the tables, and records why a term fails."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.closer = Closer(context.graph, context.comparisons)
        self.failures: dict[Term, list[Failure]] = {}
        self._solved: dict[Term, Rewrite | None] = {}

    def solve(self, term: Term) -> Rewrite | None:
        """Return the rewrite of `term` to a formula in the tables; None if none is found.

        `failures[term]` then has the reasons. It is empty if the term's condition is impossible.
        """
        if term not in self._solved:
            try:
                self._solved[term] = self._by_short_form(term) or self._solve_keeping_strata(term)
            except Impossible:
                self._solved[term], self.failures[term] = None, []
        return self._solved[term]

    def _by_short_form(self, term: Term) -> Rewrite | None:
        """Solve `term` by the do-calculus, adjustment, the front door or mediation; else None."""
        context = self.context
        if query := as_do_term(term):
            return (
                read_from_tables(context, term, query)
                or adjust(context, term, query)
                or front_door(context, term, query)
                or adjust_in_stages(context, term, query)
            )
        if aligned := cross_world.as_single_world(context, term):
            found = self._by_short_form(aligned)
            return found and start(term).by("exclusion", aligned, Grain.LEADING).then(found)
        if mediation := cross_world.find_mediation(context, term):
            return cross_world.mediate(context, term, mediation, self.solve)
        return cross_world.adjust_among_treated(context, term)

    def _solve_keeping_strata(self, term: Term) -> Rewrite | None:
        """Solve `term` by the general algorithm, then put back the strata that should stay."""
        found, strata = (
            self._by_general_algorithm(term),
            only(values_of(term.given), self.context.strata),
        )
        return restore_strata(self.context, found, strata) if found and strata else found

    def _by_general_algorithm(self, term: Term) -> Rewrite | None:
        """Solve `term` by its districts' factors, in small latent projections first; or None."""
        if isinstance(term, Expectation):
            return self._solve_mean(term)
        context = self.context
        for keep, covers_term, is_decisive in candidate_projections(context, term):
            try:
                narrow = context.projected(keep)
            except LimitError:
                continue
            graph = narrow.graph if covers_term else context.graph.with_observed(keep)
            found = self._solve_by_factors(term, Closer(graph, context.comparisons), narrow)
            if found or is_decisive:
                return found
        return self._solve_by_factors(term, self.closer, None)

    def _solve_mean(self, term: Expectation) -> Rewrite | None:
        """Solve E[Y | c] as `sum_<y> y P(y | c)`, written as a mean again if possible; or None."""
        rewrite, level, chance = mean_as_sum(term, self.context.naming)
        if term.given or not term.of.world.is_flat or term.of.name in term.of.world.values:
            joint = self.closer.close((*term.given, *chance.events))
            if joint and (value := joint.equalities.get(level)) is not None:
                return start(term).by("consistency", as_number(value))
        found = self._by_general_algorithm(chance)
        if found is None:
            self.failures[term] = self.failures[chance]
            return None
        rewrite = rewrite.within(found)
        folded = run(as_mean(found.end, level))
        return rewrite.by("expectation", folded) if folded else tidy(self.context, rewrite, False)

    def _solve_by_factors(
        self, term: Probability, closer: Closer, seen: Context | None
    ) -> Rewrite | None:
        """Split `term` into its districts' factors and solve each; return None if one fails.

        `seen` is the projected context in which to solve them. None means every observed ancestor.
        """
        factoring = Factoring(closer, self.context.naming, term)
        if (simpler := factoring.simpler) is not None:
            found = self.solve(simpler)
            if found is None:
                self.failures[term] = self.failures[simpler]
                return None
            return tidy(self.context, factoring.rewrite.within(found), False)
        every = factoring.top + factoring.bottom
        if conflicts := [Failure(factor, []) for factor in every if not factor.query]:
            self.failures[term] = conflicts
            return None
        factors = {factor.term: factor for factor in every}
        seen = seen or self._observed_context(factoring)
        plans = [self._plan_factor(seen, factor) for factor in factors.values()]
        if failures := [plan for plan in plans if isinstance(plan, Failure)]:
            self.failures[term] = failures
            return None
        parts = {}
        for factor, plan in zip(factors.values(), plans, strict=True):
            assert factor.query is not None and not isinstance(plan, Failure)
            done = plan if isinstance(plan, Rewrite) else run(plan.solve(factor.term, factor.query))
            parts[factor.term] = done
        rewrite = factoring.rewrite
        if not isinstance(ratio := rewrite.end, Ratio):
            return tidy(seen, rewrite.within(*parts.values()))
        sides = [
            tidy(seen, start(side).within(*[parts[factor.term] for factor in used]))
            for side, used in zip(ratio.fields, (factoring.top, factoring.bottom), strict=True)
        ]
        return tidy_ratio(seen, rewrite.within(*sides))

    def _observed_context(self, factoring: Factoring) -> Context:
        """Return the context, projected onto the observed variables that the factors may use."""
        context, graph = self.context, self.context.graph
        if not graph.hidden:
            return context
        factors = factoring.top + factoring.bottom
        named = [row.variable for factor in factors for row in factor.atoms]
        named += [name for table in context.tables for name in table.do + table.given]
        return context.projected(frozenset(reach(graph.parents, named) - graph.hidden))

    def _plan_factor(self, seen: Context, factor: Factor) -> Rewrite | Descent | Failure:
        """Return how to get `factor`: a rewrite to a table's term, a descent, or else a failure."""
        assert factor.query is not None
        if found := read_from_tables(seen, factor.term, factor.query):
            return found
        options = descents(seen, factor.district)
        if options and len(options[0].chain[-1]) == len(factor.district):
            return options[0]
        return Failure(factor, options)
