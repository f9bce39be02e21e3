"""The move that uses an assumed implication, such as `D(1) = D(0) => Y(1) = Y(0)`.

A stratum is one joint value of the variables in the implication's hypothesis.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from causalsym.language import expressions as e
from causalsym.language.statements import Always
from causalsym.language.terms import Event, Expr, Variable
from causalsym.rewriting.builder import Rewrite
from causalsym.rewriting.laws import Events, joint, symbols_in, without
from causalsym.verification.certificates.forms import Form
from causalsym.verification.certificates.monomials import by_levels, events_on
from causalsym.verification.certificates.units import (
    Impossible,
    instance_at,
    replaced,
    unit_assumptions,
    with_claim,
)


def implied_equation(stated: Always) -> tuple[Expr, e.Indicator] | None:
    """Return the hypothesis and the equation of an assumed implication; else None.

    An implication is stored as `hypothesis (1 - equation) = 0`.
    """
    match stated.claim:
        case e.Relation("=", e.Product((*when, e.Add((e.ONE, e.Negate(same))))), e.ZERO):
            return (e.product(when), same) if isinstance(same, e.Indicator) else None
    return None


def hypothesis_names(assumptions: Iterable[object]) -> list[str]:
    """Return the names of the variables in the hypotheses of assumed implications."""
    found = (implied_equation(node) for node in assumptions if isinstance(node, Always))
    return [symbol.variable for when, _ in filter(None, found) for symbol in e.free_symbols(when)]


@dataclass(eq=False)
class ByStratum:
    """The move that applies an implied equation in a stratum where its hypothesis holds.

    In a standard form, a probability that omits a variable stands in for the one at that variable's
    first possible level. So a probability that omits part of the stratum is split by levels only if
    those first levels would meet the hypothesis.
    """

    impossible: Impossible

    def __call__(self, part: Expr, form: Form) -> Rewrite | None:
        for stated in unit_assumptions(form.state) if isinstance(part, e.Probability) else ():
            assert isinstance(part, e.Probability)
            if not (sides := implied_equation(stated)):
                continue
            free = [x for x in stated.events if x.value not in e.free_symbols(sides[0])]
            leads = [x for x in free if x.value in sides[1].fields]
            for lead in sorted(leads, key=lambda x: -(len(x.variable.world.settings) or 99))[:1]:
                for event in part.events:
                    if found := self._apply_to_event(stated, lead, part, event, form):
                        return found
        return None

    def _apply_to_event(
        self, stated: Always, lead: Event, part: e.Probability, event: Event, form: Form
    ) -> Rewrite | None:
        """Apply the implication `stated` to `event` of `part`, which plays its event `lead`."""
        state, rest = form.state, without(part.events, event)
        [each] = events_on([event.variable], [part], state)
        if not (found := instance_at(stated, lead, each, rest, joint((*part.events, each)), state)):
            return None
        claim, added = found
        if not (sides := implied_equation(Always(claim))):
            return None
        (when, same), events = sides, part.events
        lacking = [x for x in added if x.value in e.free_symbols(when)]
        for missing in lacking:
            if not (first := self._first_possible(events, missing.variable, form)):
                return None
            when = e.substitute(when, dict.fromkeys(symbols_in((missing,)), first.value))
            events += (first,)
        if not state.holds("algebra", when, e.ONE):
            return None
        if lacking:
            variable = lacking[0].variable
            return by_levels(part.events, variable, form.levels[variable.name], state)

        def with_same(chance: Expr) -> Rewrite:
            before, after = (
                e.Product((claim, e.Product((e.Add((gap, same)), chance))))
                for gap in claim.operands
            )
            rewrite = with_claim(claim, chance).by("algebra", before).by("substitution", after)
            rewrite = rewrite.by("algebra", e.Product((same, e.Product((claim, chance)))))
            return rewrite.at([1], with_claim(claim, chance).backwards())

        return replaced(part, event, each, same, added, with_same)

    def _first_possible(self, events: Events, variable: Variable, form: Form) -> Event | None:
        """Return the event for the first level of `variable` that `events` do not rule out."""
        options = (Event(variable, level) for level in form.levels.get(variable.name, ()))
        zero = self.impossible.zero
        return next((x for x in options if not zero(joint((*events, x)), form.state)), None)
