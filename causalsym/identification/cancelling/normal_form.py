"""Rewriting terms that the data cannot give into a normal form, in which they may cancel.

Sums over declared levels are written out, and terms are split into their districts' factors. An
event at its variable's reference level is replaced by the complement of the other levels, as in
P(Y=0) = 1 - P(Y=1). The factors that remain are algebraically independent, so a formula is
identified when no unknown one is left in it.
"""

from collections.abc import Mapping, Sequence
from itertools import permutations

from causalsym.identification.solver import Solver
from causalsym.kernel.counterfactuals import above
from causalsym.kernel.events import drop_redundant_subscripts
from causalsym.language.budget import Budget
from causalsym.language.expressions import (
    ZERO,
    Add,
    Expectation,
    Negate,
    Probability,
    Sum,
    add,
    terms_in,
)
from causalsym.language.node import Recursion
from causalsym.language.premises import Premises
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr, Value
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.factoring import Factoring, Impossible

MAX_REWRITES, EVENTS_A_REWRITE = 4_000, 16
"""A long term counts as one more rewrite for each so many events."""


class NormalForm:
    """Rewrites expressions into the normal form.

    `listings` names every level of the variables to write out, lowest first. Unless `thorough`, a
    term that is identified is left as it is, which keeps formulas short.
    """

    def __init__(
        self,
        solver: Solver,
        premises: Premises,
        listings: Mapping[str, Sequence[Value]],
        thorough: bool,
        budget: Budget,
    ) -> None:
        self._solver, self._premises, self._listings = solver, premises, listings
        self._thorough, self._budget = thorough, budget
        self._done: dict[Expr, Rewrite] = {}

    def normalise(self, expression: Expr) -> Recursion[Rewrite]:
        """Return the rewrite of `expression` to its normal form."""
        if expression not in self._done:
            self._budget.spend(1 + len(getattr(expression, "variables", ())) // EVENTS_A_REWRITE)
            rewrite = self._next_step(expression)
            if rewrite is not None:
                rewrite = rewrite.then((yield self.normalise(rewrite.end)))
            else:
                parts = []
                for child in expression.operands:
                    parts.append((yield self.normalise(child)))
                rewrite = start(expression).within(*parts)
                if isinstance(rewrite.end, Add):  # The kernel sees that p is positive, not p - 0.
                    kept = [term for term in rewrite.end.terms if term not in (ZERO, Negate(ZERO))]
                    rewrite = rewrite.by("algebra", add(kept), Grain.TRAILING)
            self._done[expression] = rewrite
        return self._done[expression]

    def _next_step(self, expression: Expr) -> Rewrite | None:
        """Return one step towards the normal form at the top of `expression`, or None."""
        if not isinstance(expression, (Sum, Probability, Expectation)):
            return None
        if not self._thorough and all(map(self._solver.solve, terms_in(expression))):
            return None
        if isinstance(expression, Sum):
            return laws.write_out(expression, self._listings.get)
        if isinstance(expression, Expectation):
            return laws.mean_as_sum(expression, self._solver.context.naming)[0]
        if rewrite := self._by_monotonicity(expression) or self._by_other_arm(expression):
            return rewrite
        naming = self._solver.context.naming
        try:
            factoring = Factoring(self._solver.closer, naming, expression, by_rows=True)
        except Impossible:
            return None
        if factoring.rewrite.end is not expression:
            return factoring.rewrite
        agreed = self._has_consistent_settings(expression)
        read = {s.variable: s.value for v in expression.variables for s in v.world.settings}
        for event in expression.events:
            name = event.variable.name
            if levels := self._listings.get(name):
                # The level that the factor's own arguments use is kept, as it needs no experiment.
                reference = levels[1 if agreed and read.get(name) is levels[0] else 0]
                if event.value is reference:
                    return laws.complement(expression, event, levels)[0]
        return None

    def _by_other_arm(self, term: Probability) -> Rewrite | None:
        """Rewrite P(Y_<x>=y, x') as P(Y_<x>=y) - P(y, x), if X is binary and both are identified.

        Splitting the term by districts first would bring in every ancestor of Y. None otherwise.
        """
        if self._thorough:
            return None
        whole = Probability(term.events + term.given)
        settings: dict[str, set[object]] = {}
        for world in whole.worlds:
            for name, value in world.values.items():
                settings.setdefault(name, set()).add(value)
        for event in whole.events:
            name = event.variable.name
            held = settings.get(name, set())
            levels = self._listings.get(name, ())
            if len(levels) == 2 and len(held) == 1 and held | {event.value} == set(levels):
                rewrite, [other] = laws.complement(whole, event, levels)
                assert isinstance(other, Probability)
                if not all(map(self._solver.solve, terms_in(rewrite.end.operands[0]))):
                    continue
                seen = laws.joint(tuple(drop_redundant_subscripts(other.events)))
                rewrite = rewrite.within(start(other).by("consistency", seen))
                if all(map(self._solver.solve, terms_in(rewrite.end))):
                    return laws.conditional_as_ratio(term) if term.given else rewrite
        return None

    @staticmethod
    def _has_consistent_settings(factor: Probability) -> bool:
        """Whether `factor` has at most one event for each variable, and sets none to two values."""
        settings = {setting for variable in factor.variables for setting in variable.world.settings}
        one_row_each = len({variable.name for variable in factor.variables}) == len(factor.events)
        return one_row_each and len({setting.variable for setting in settings}) == len(settings)

    def _by_monotonicity(self, term: Probability) -> Rewrite | None:
        """Use monotonicity on a term with two potential outcomes of one effect, or return None.

        The term is 0 if they are in the wrong order; otherwise one is replaced by its complement.
        """
        for cause, effect in self._premises.monotone:
            events = term.given + term.events
            dosed = laws.as_response(events, cause, effect)
            responses = [
                (event, event.variable.world.values[cause])
                for event in dosed
                if event.variable.name == effect and event.variable.world.values.keys() == {cause}
            ]
            levels = self._listings.get(effect, [None])
            for (high, dose), (low, less) in permutations(responses, 2):
                impossible = above(effect, low.value, high.value, self._premises)
                ends = [x for x, end in ((low, levels[0]), (high, levels[-1])) if x.value is end]
                # If the term has Y_<x>, keep the event with value x: consistency can use it.
                held = [variable.world.values.get(effect) for variable in term.variables]
                traded = min(ends, key=lambda event: event.value in held, default=None)
                if above(cause, dose, less, self._premises) and (impossible or traded):
                    if term.given:
                        return laws.conditional_as_ratio(term)
                    joint = Probability(dosed)
                    rewrite = start(term).by("consistency", joint, Grain.LEADING)
                    if impossible or traded is None:
                        return rewrite.by("monotonicity", ZERO)
                    return rewrite.then(laws.complement(joint, traded, self._listings[effect])[0])
        return None
