"""The estimand over an adjustment set that the user chose."""

from causalsym.errors import ProofError, QueryError
from causalsym.graphs.adjustment import Adjustment
from causalsym.identification import bridges
from causalsym.identification.context import as_ask
from causalsym.identification.rewriting import Rewrite, start, steps_of
from causalsym.identification.solver import Solver
from causalsym.kernel.replay import replay
from causalsym.language.diagram import reach
from causalsym.language.expressions import Term
from causalsym.language.proofs import Proof
from causalsym.language.statements import Premises
from causalsym.language.terms import FACTUAL, events_in
from causalsym.render.prose import listed
from causalsym.render.text import to_text


class ChosenSolver(Solver):
    """Uses `context.chosen` for every term, and raises QueryError where that would be wrong."""

    def solve(self, term: Term) -> Rewrite | None:
        context, chosen = self.context, self.context.chosen or ()
        ask = as_ask(term)
        if ask and not ask.do and context.holds(ask):
            return start(term)
        if mediation := bridges.find_mediation(context, term):
            return bridges.mediate(context, term, mediation, self.solve)
        factual = term
        if ask and reach(context.graph.children, ask.do).isdisjoint(ask.given):
            factual = bridges.moved(term, term.world or FACTUAL, events_in(FACTUAL, ask.given))
        found = bridges.outcome_world(factual)
        if found is None or not found[0].is_flat:
            raise self._refusal(
                term,
                "covariates must be unaffected by the treatment, and close every back-door path "
                "among the treatment, the mediators and the outcome",
            )
        world, ask = found
        names = [name for name in chosen if name not in ask.given]
        if clash := [name for name in names if name in ask.head or name in world.values]:
            raise self._refusal(term, f"it holds {listed(clash)}, which the query is about")
        rewrite, *asks = bridges.exchange(context, factual, names)
        rewrite = start(term).by("exclusion", factual).then(rewrite)
        try:
            replay(Proof(Premises(context.graph), term, tuple(steps_of(rewrite))))
        except ProofError:
            test = Adjustment(context.graph, list(world.values), list(ask.head))
            given = [name for name in (*names, *ask.given) if name not in world.values]
            forbidden = [name for name in given if name in test.forbidden]
            path = None if forbidden else test.open_path(given)
            reason = f"the path {path} stays open" if path else "the treatment affects part of it"
            reason = f"the treatment affects {listed(forbidden)}" if forbidden else reason
            raise self._refusal(term, reason) from None
        if not all(map(context.holds, asks)):
            raise self._refusal(term, "no available table has all of these variables")
        return rewrite

    def _refusal(self, term: Term, reason: str) -> QueryError:
        names = listed(self.context.chosen or ()) or "nothing"
        return QueryError(f"adjusting for {names} does not give {to_text(term)}: {reason}")
