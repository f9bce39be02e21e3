"""Identification by adjusting for the set that the user chose with `adjust=`."""

from dataclasses import replace

from causalsym.errors import ProofError, QueryError
from causalsym.graphs.adjustment import Adjustment
from causalsym.identification.do_calculus import read_from_tables
from causalsym.identification.forms import cross_world
from causalsym.identification.forms.adjustment import stratify
from causalsym.identification.solver import Solver
from causalsym.kernel.replay import replay
from causalsym.language.diagram import reach
from causalsym.language.expressions import Term, product, sum_over, terms_in
from causalsym.language.one_world import DoTerm, as_do_term
from causalsym.language.premises import Premises
from causalsym.language.terms import FACTUAL, World, events_in
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.rewriting.builder import Rewrite, start


class ChosenSolver(Solver):
    """A solver that adjusts every term for `context.chosen`, or raises QueryError if invalid."""

    def solve(self, term: Term) -> Rewrite | None:
        context, chosen = self.context, self.context.chosen or ()
        query = as_do_term(term)
        if query and not query.do and (seen := read_from_tables(context, term, query)):
            return seen
        if mediation := cross_world.find_mediation(context, term):
            return cross_world.mediate(context, term, mediation, self.solve)
        factual = term
        if query and reach(context.graph.children, query.do).isdisjoint(query.given):
            factual = cross_world.in_world(
                term, term.world or FACTUAL, events_in(FACTUAL, query.given)
            )
        found = cross_world.outcome_world(factual)
        if found is None or not found[0].is_flat:
            raise self._refusal(term, self._why_not_adjustable(term))
        world, query = found
        names = [name for name in chosen if name not in query.given]
        if clash := [name for name in names if name in query.head or name in world.values]:
            raise self._refusal(term, f"it holds {listed(clash)}, which the query is about")
        rewrite, *queries = cross_world.adjust_by_ignorability(context, factual, names)
        rewrite = start(term).by("exclusion", factual).then(rewrite)
        fault = self._why_invalid(rewrite, world, query, names)
        if not fault and all(map(context.holds, queries)):
            return rewrite
        if stratified := self._from_experiments(factual, names):
            return start(term).by("exclusion", factual).then(stratified)
        raise self._refusal(term, fault or "no available table has all of these variables")

    def _why_invalid(
        self, rewrite: Rewrite, world: World, query: DoTerm, names: list[str]
    ) -> str | None:
        """Return why `names` is not an adjustment set, in words; None if it is one.

        The kernel decides, by replaying the adjustment `rewrite`. The graph supplies the
        explanation for the treatments in `world` and the outcomes of `query`.
        """
        graph = self.context.graph
        try:
            replay(rewrite, Premises(graph))
        except ProofError:
            test = Adjustment(graph, list(world.values), list(query.head))
            given = [name for name in (*names, *query.given) if name not in world.values]
            if forbidden := [name for name in given if name in test.forbidden]:
                return f"the treatment affects {listed(forbidden)}"
            path = test.open_path(given)
            return f"the path {path} stays open" if path else "the treatment affects part of it"
        return None

    def _from_experiments(self, term: Term, names: list[str]) -> Rewrite | None:
        """Rewrite `term` as `sum_<w> P(y | do(x), w) P(w)` over `names`, from experimental tables.

        Return None if the treatment affects a covariate, or no experiment gives the first factor.
        """
        context, aligned = self.context, cross_world.as_single_world(self.context, term)
        query = aligned and as_do_term(aligned)
        if not (aligned and query) or not reach(context.graph.children, query.do).isdisjoint(names):
            return None
        bound, *queries = stratify(context, query, names)
        parts = [
            read_from_tables(context, part.term(), part) for part in (queries if names else [query])
        ]
        found = list(filter(None, parts))
        if len(found) < len(parts) or terms_in(found[0].end)[0].world is FACTUAL:
            return None
        expanded = sum_over(bound, product(part.start for part in found))
        rewrite = start(term).by("exclusion", aligned).by("total probability", expanded)
        return rewrite.within(*found)

    def _why_not_adjustable(self, term: Term) -> str:
        """Return, in words, why adjustment fails for a term that is not a plain intervention."""
        context, chosen = self.context, self.context.chosen or ()
        if not cross_world.find_mediation(replace(context, chosen=None), term):
            return (
                "adjustment covers only total, controlled and natural effects, with conditions "
                "that the treatment does not affect; leave adjust out"
            )
        affected = reach(context.graph.children, term.variables[0].world.constants)
        if named := [name for name in chosen if name in affected]:
            return f"the treatment affects {listed(named)}"
        return "a back-door path from the mediators to the outcome stays open"

    def _refusal(self, term: Term, reason: str) -> QueryError:
        names = listed(self.context.chosen or ()) or "nothing"
        return QueryError(f"adjusting for {names} does not give {to_text(term)}: {reason}")
