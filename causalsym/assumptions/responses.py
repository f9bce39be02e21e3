"""A normal form for joint responses, such as P(Y_<X=1>=y, X_<Z=1>=1, X_<Z=0>=0), with no graph.

An event that monotonicity or an assumption rules out has probability 0, and an event that the
others make certain is dropped. A remaining event is replaced by its complement, and so on until
each term is solved or cancels.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

from causalsym.assumptions.terms import AssumingSolver
from causalsym.countermodels.refuting import CounterexampleSearch
from causalsym.identification.cancelling.normal_form import NormalForm
from causalsym.language import expressions as e
from causalsym.language.statements import Equality
from causalsym.language.terms import Event, Expr, Variable, values_of, world_of
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, as_one_line, start
from causalsym.verification import moves
from causalsym.verification.certificates.forms import Form
from causalsym.verification.certificates.responses import merge_values
from causalsym.verification.certificates.units import Impossible, unit_assumptions
from causalsym.verification.search import prove
from causalsym.verification.state import SearchState


class ResponseForm(NormalForm):
    """The normal form in which unidentified terms may cancel, using stated assumptions."""

    @cached_property
    def _checker_form(self) -> Form:
        """The derivation checker's `Form`, with these side conditions and the search's budget."""
        shared = cast(AssumingSolver, self._solver).state
        state = SearchState(self._premises, shared.rules, 0)
        state.budget, state.spend = shared.budget, shared.spend
        return Form(state, self._listings)

    @cached_property
    def _impossible_responses(self) -> dict[e.Probability, Rewrite]:
        """The probabilities of potential outcomes that the assumptions make 0, with their proofs.

        For example, no unit has `X_<Z=0>=1` if `P(X=1 | Z=0) = 0` and Z is randomised.
        """
        found, premises = {}, self._premises
        for stated in premises.assumptions if premises.exempt else ():
            terms = e.terms_in(e.Add(stated.fields)) if isinstance(stated, Equality) else []
            if len(terms) != 1 or e.free_symbols(stated) or not {e.ZERO, e.ONE} & {*stated.fields}:
                continue
            own = terms[0].variables[0]
            held = {**values_of(terms[0].given), **own.world.values}
            response = Variable(own.name, world_of(held))
            for level in self._listings.get(own.name, ()):
                cell = e.Probability((Event(response, level),))
                is_false = CounterexampleSearch(cell, e.ZERO, premises).is_false
                if theorem := prove(cell, e.ZERO, premises, is_false=is_false):
                    found[cell] = start(cell).then(theorem.proof)
        return found

    def _next_step(self, expression: Expr) -> Rewrite | None:
        if isinstance(expression, e.Expectation) and not self._solver.solve(expression):
            # In one step, so the kernel sees that the mean is defined just where the ratio is.
            above = laws.times_condition(expression, self._solver.context.naming)
            whole = e.Ratio(above, laws.joint(expression.given)) if expression.given else above
            return start(expression).by("expectation", whole)
        if not isinstance(expression, e.Probability):
            return super()._next_step(expression)
        if self._solver.solve(expression) and not (
            self._thorough and self._is_observational(expression)
        ):
            return None
        if expression.given:
            return laws.conditional_as_ratio(expression)
        return next(filter(None, self._possible_steps(expression)), None)

    def _is_observational(self, term: e.Probability) -> bool:
        return all(not variable.world.settings for variable in term.variables)

    def _possible_steps(self, joint: e.Probability) -> Iterator[Rewrite | None]:
        """Yield rewrites of `joint` towards the normal form, best first; None for a failed try."""
        form, impossible = self._checker_form, Impossible(self._impossible_responses)
        yield merge_values(joint, form)
        named = self._as_responses(joint)
        if found := impossible(named, form):
            yield start(joint).by("consistency", named).then(as_one_line(found))
        yield from self._with_certain_event(joint)
        causes = {name for variable in joint.variables for name in variable.world.values}
        # A treatment's own event comes last, since consistency may yet use it.
        for event in sorted(joint.events, key=lambda event: event.variable.name in causes):
            if levels := self._listings.get(name := event.variable.name):
                # If the term has Y_<x>, keep the event X=x: consistency can use it.
                held = {v.world.values[name] for v in joint.variables if name in v.world.values}
                others = [level for level in levels if level not in held]
                if event.value is (others if len(held) == 1 else levels)[0]:
                    yield laws.complement(joint, event, levels)[0]

    def _as_responses(self, joint: e.Probability) -> e.Probability:
        """Respell Y as Y_<x> where `joint` has X=x, if an assumption is about Y_<x>."""
        state = self._checker_form.state
        spelled = [event.variable for stated in unit_assumptions(state) for event in stated.events]
        spelled += [variable for zero in self._impossible_responses for variable in zero.variables]
        events = moves.as_named(joint, spelled, state)
        for cause, effect in self._premises.monotone:
            events = laws.as_response(events, cause, effect)
        return e.Probability(events)

    def _with_certain_event(self, joint: e.Probability) -> Iterator[Rewrite | None]:
        """Yield rewrites that add a certain event to `joint`, as in P(a) = P(a, X_<Z=0>=0).

        None is yielded where the larger term is not identified.
        """
        stated = [claim.events for claim in unit_assumptions(self._checker_form.state)]
        for first, *others in (*stated, *(zero.events for zero in self._impossible_responses)):
            if others or e.free_symbols(variable := first.variable) or variable in joint.variables:
                continue
            for level in self._listings.get(variable.name, ()):
                wider = e.Probability((Event(variable, level), *joint.events))
                back = Impossible(self._impossible_responses)(wider, self._checker_form)
                if back and self._checker_form.state.holds("algebra", back.end, joint):
                    yield self._solver.solve(wider) and as_one_line(
                        back.by("algebra", joint).backwards()
                    )
