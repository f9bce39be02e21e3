"""The estimand over an adjustment set that the user chose."""

from dataclasses import replace

from causalsym.errors import ProofError, QueryError
from causalsym.graphs.adjustment import Adjustment
from causalsym.identification import bridges
from causalsym.identification.context import Ask, as_ask
from causalsym.identification.reading import read
from causalsym.identification.rewriting import Rewrite, proof_of, start
from causalsym.identification.shortcuts import split
from causalsym.identification.solver import Solver
from causalsym.kernel.replay import replay
from causalsym.language.diagram import reach
from causalsym.language.expressions import Term, product, sum_over, terms_in
from causalsym.language.statements import Premises
from causalsym.language.terms import FACTUAL, World, events_in
from causalsym.render.prose import listed
from causalsym.render.text import to_text


class ChosenSolver(Solver):
    """Uses `context.chosen` for every term, and raises QueryError where that would be wrong."""

    def solve(self, term: Term) -> Rewrite | None:
        context, chosen = self.context, self.context.chosen or ()
        ask = as_ask(term)
        if ask and not ask.do and (seen := read(context, term, ask)):
            return seen
        if mediation := bridges.find_mediation(context, term):
            return bridges.mediate(context, term, mediation, self.solve)
        factual = term
        if ask and reach(context.graph.children, ask.do).isdisjoint(ask.given):
            factual = bridges.moved(term, term.world or FACTUAL, events_in(FACTUAL, ask.given))
        found = bridges.outcome_world(factual)
        if found is None or not found[0].is_flat:
            raise self._refusal(term, self._why_unfit(term))
        world, ask = found
        names = [name for name in chosen if name not in ask.given]
        if clash := [name for name in names if name in ask.head or name in world.values]:
            raise self._refusal(term, f"it holds {listed(clash)}, which the query is about")
        rewrite, *asks = bridges.exchange(context, factual, names)
        rewrite = start(term).by("exclusion", factual).then(rewrite)
        fault = self._fault(rewrite, world, ask, names)
        if not fault and all(map(context.holds, asks)):
            return rewrite
        if stratified := self._from_experiments(factual, names):
            return start(term).by("exclusion", factual).then(stratified)
        raise self._refusal(term, fault or "no available table has all of these variables")

    def _fault(self, rewrite: Rewrite, world: World, ask: Ask, names: list[str]) -> str | None:
        """Why `names` is no adjustment set. The kernel decides, and the graph explains."""
        graph = self.context.graph
        try:
            replay(proof_of(rewrite, Premises(graph)))
        except ProofError:
            test = Adjustment(graph, list(world.values), list(ask.head))
            given = [name for name in (*names, *ask.given) if name not in world.values]
            if forbidden := [name for name in given if name in test.forbidden]:
                return f"the treatment affects {listed(forbidden)}"
            path = test.open_path(given)
            return f"the path {path} stays open" if path else "the treatment affects part of it"
        return None

    def _from_experiments(self, term: Term, names: list[str]) -> Rewrite | None:
        """sum_<w> P(y | do(x), w) P(w), for covariates that the treatment does not affect."""
        context, aligned = self.context, bridges.align(self.context, term)
        ask = aligned and as_ask(aligned)
        if not (aligned and ask) or not reach(context.graph.children, ask.do).isdisjoint(names):
            return None
        bound, *asks = split(context, ask, names)
        parts = [read(context, part.term(), part) for part in (asks if names else [ask])]
        found = list(filter(None, parts))
        if len(found) < len(parts) or terms_in(found[0].result)[0].world is FACTUAL:
            return None
        expanded = sum_over(bound, product(part.source for part in found))
        rewrite = start(term).by("exclusion", aligned).by("total probability", expanded)
        return rewrite.within(*found)

    def _why_unfit(self, term: Term) -> str:
        context, chosen = self.context, self.context.chosen or ()
        if not bridges.find_mediation(replace(context, chosen=None), term):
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
