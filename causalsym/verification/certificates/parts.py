"""Candidate non-negative parts, of which the gap of an inequality may be a combination.

A cell is one joint value of the variables that the gap speaks of. A part is a term of the gap with
its probabilities at other levels, or with one probability restricted to a cell. A factor that is a
variable's value becomes its distance from a bound that holds in every unit, or a square.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations, product

from causalsym.kernel.counterfactuals import above
from causalsym.language import expressions as e
from causalsym.language.statements import Always
from causalsym.language.terms import Event, Expr, Symbol, Value, Variable
from causalsym.rewriting.laws import Events, joint, symbols_in, without
from causalsym.rewriting.polynomials import Polynomial, monomial
from causalsym.verification.certificates.forms import Form
from causalsym.verification.certificates.monomials import events_on, flat
from causalsym.verification.certificates.units import instance_at, unit_assumptions

Flat = tuple[Sequence[Symbol], Sequence[Expr]]
"""A sum over some symbols of the product of some factors."""
Frame = tuple[tuple[Symbol, ...], tuple[Expr, ...], Events]
"""A `Flat`, with the events of one more probability that a cell will complete."""


class Parts:
    """Proposes parts for one gap. The caller checks that each is not negative."""

    def __init__(self, gap: Polynomial, form: Form) -> None:
        self._form, self._state = form, form.state
        self._terms = [flat(monomial(powers), form.state) for _, powers in gap]
        self._values: dict[Variable, dict[Value, None]] = {}
        """The variables that make up a cell, each with the values that the gap gives it."""
        joints = [
            (b, f) for b, factors in self._terms for f in factors if isinstance(f, e.Probability)
        ]
        divisors = [f for _, factors in self._terms for f in factors if isinstance(f, e.Ratio)]
        held = {x for divisor in divisors for term in e.terms_in(divisor) for x in term.children()}
        for bound, chance in joints:
            for event in (x for x in chance.events if set(bound).isdisjoint(e.free_symbols(x))):
                is_context = event in held or all(event in other.events for _, other in joints)
                if form.is_listed(event) or (
                    not (is_context and joints[1:])
                    and not any(event.value in f for _, f in self._terms)
                ):
                    self._values.setdefault(event.variable, {})[event.value] = None
        self._bounds = [
            *unit_assumptions(form.state),
            *self._monotone_bounds([chance for _, chance in joints]),
        ]

    def _monotone_bounds(self, joints: list[e.Probability]) -> Iterator[Always]:
        """Yield the orders, such as Y(1) >= Y(0), that monotonicity gives among these variables."""
        premises = self._state.premises
        variables = dict.fromkeys(variable for chance in joints for variable in chance.variables)
        for (high, low), (cause, effect) in product(permutations(variables, 2), premises.monotone):
            doses = [
                v.world.values[cause]
                for v in (high, low)
                if v.name == effect and v.world.values.keys() == {cause}
            ]
            if len(doses) == 2 and above(cause, doses[0], doses[1], premises):
                events = events_on([high, low], [], self._state)
                yield Always(e.Relation(">=", *symbols_in(events)), events)

    def at_other_levels(self, bound: Sequence[Symbol], factors: Sequence[Expr]) -> Iterator[Flat]:
        """Yield the sum of `factors` over `bound`, with every choice of variant for each factor."""
        for chosen in product(*map(self._variants, factors)):
            self._state.spend(len(chosen))
            yield bound, chosen

    def _variants(self, factor: Expr) -> list[Expr]:
        """Return a probability at each choice of its levels, or an indicator and its complement."""
        if isinstance(factor, (e.Relation, e.Indicator)):
            return [factor, e.subtract(e.ONE, factor)]
        if not isinstance(factor, e.Probability):
            return [factor]
        levels = self._form.levels
        options = [
            [Event(x.variable, v) for v in levels[x.variable.name]]
            if self._form.is_listed(x)
            else [x]
            for x in factor.events
        ]
        return [*map(joint, product(*options))]

    def rounds(self) -> Iterator[Iterable[Flat]]:
        """Batches of candidate parts, the likeliest first."""
        frames = [frame for term in self._terms for frame in self._frames(*term)]
        frames = list(dict.fromkeys([*frames, ((), (), ())]))
        fewest = [
            (b, tuple([f for f in others if not self._is_on_cell_variables(f)]), x)
            for b, others, x in frames
        ]
        yield (part for frame in dict.fromkeys(fewest) for part in self._cells(*frame))
        yield (
            part
            for bound, others, x in frames
            for part in self.at_other_levels(bound, [*others, joint(x)])
        )
        yield (part for term in self._terms for part in self.at_other_levels(*term))
        yield (part for frame in frames for part in self._cells(*frame))

    def _is_on_cell_variables(self, factor: Expr) -> bool:
        """Whether `factor` is a probability of only the variables that make up a cell."""
        return isinstance(factor, e.Probability) and all(
            v in self._values for v in factor.variables
        )

    def _frames(self, bound: Sequence[Symbol], factors: Sequence[Expr]) -> Iterator[Frame]:
        """Yield a term's frames: the term with one probability opened, to be completed by a cell.

        That probability keeps only its events on variables outside the cells.
        """
        for chance in (factor for factor in factors if isinstance(factor, e.Probability)):
            others = list(factors)
            others.remove(chance)
            events = tuple([x for x in chance.events if x.variable not in self._values])
            random = [x for x in events if x.value in others]
            if not random:
                yield tuple(bound), tuple(others), events
            for event in random:
                rest = list(others)
                rest.remove(e.as_number(event.value))
                if any(isinstance(f, Symbol) and f.variable == event.variable.name for f in rest):
                    yield from self._squares(bound, rest, chance, event)
                for distance, added in self._distances_from_bounds(
                    event, events, e.product(factors)
                ):
                    yield (*bound, *symbols_in(added)), (*rest, distance), events + added

    def _squares(
        self, bound: Sequence[Symbol], others: list[Expr], chance: e.Probability, event: Event
    ) -> Iterator[Frame]:
        """Yield sums of squares, which are never negative, as candidate parts of the gap.

        Say `event` is Y=y, and the other events of `chance` are G=g. The sums are the two terms of
        the law of total variance: `(y - E[Y | g])^2` and `(E[Y | g] - E[Y])^2`, each weighted by
        `chance`. If y is among the monomial's other factors, `others`, the first square is also
        tried in its place, with the rest of those factors as further weights.
        """
        group = without(chance.events, event)
        value, mean = e.as_number(event.value), e.Expectation(event.variable, group)
        within, between = e.subtract(value, mean), e.subtract(mean, e.Expectation(event.variable))
        summed = tuple([symbol for symbol in bound if symbol in e.free_symbols(chance)])
        if value in others:
            yield (
                tuple(bound),
                (*[f for f in others if f is not value], within, within),
                chance.events,
            )
        yield from ((summed, (gap, gap), chance.events) for gap in (within, between))

    def _distances_from_bounds(
        self, event: Event, events: Events, beside: Expr
    ) -> Iterator[tuple[Expr, Events]]:
        """Yield each difference, such as y - low, that a bound on `event`'s variable keeps >= 0.

        Each comes with the events that must be added to `events` for the bound to apply.
        """
        for stated in self._bounds:
            is_bound = isinstance(stated.claim, e.Relation) and stated.claim.sign in (">", ">=")
            for pattern in stated.events if is_bound else ():
                if found := instance_at(stated, pattern, event, events, beside, self._state):
                    yield e.subtract(*found[0].operands), found[1]

    def _cells(
        self, bound: Sequence[Symbol], others: Sequence[Expr], events: Events
    ) -> Iterator[Flat]:
        """Yield a frame's parts: one for each cell, with the `others` at each of their levels.

        A variable whose levels are not written out has a further cell, for any other value.
        """
        variables = [v for v in self._values if v not in {event.variable for event in events}]
        spare = events_on(
            variables,
            [
                *others,
                joint(events),
                *bound,
                *(v for values in self._values.values() for v in values if isinstance(v, Symbol)),
            ],
            self._state,
        )
        options: list[list[tuple[Event, list[Expr]]]] = [
            [(Event(x.variable, value), []) for value in listed]
            if (listed := self._form.levels.get(x.variable.name))
            and set(listed) >= self._values[x.variable].keys()
            else [
                *[(Event(x.variable, value), []) for value in self._values[x.variable]],
                (x, [e.subtract(e.ONE, e.Indicator(x.value, v)) for v in self._values[x.variable]]),
            ]
            for x in spare
        ]
        for cell in product(*options):
            summed = symbols_in(tuple([event for event, unlike in cell if unlike]))
            weights = [weight for _, unlike in cell for weight in unlike]
            chance = joint((*events, *[event for event, _ in cell]))
            for _, chosen in self.at_other_levels(bound, others):
                yield (*bound, *summed), (*chosen, *weights, chance)
