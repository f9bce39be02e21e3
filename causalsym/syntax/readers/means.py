"""Spelling out the mean of arithmetic on random variables in the core language.

The core has only means of single variables, probabilities and sums, so `E[A Y]` becomes
`sum_<a, y> a y P(a, y)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

from causalsym.language import expressions as e
from causalsym.language.node import Recursion, run
from causalsym.language.terms import FACTUAL, Event, Expr, Symbol, Value, World
from causalsym.syntax.names import Names
from causalsym.syntax.own_values import Own, own, placeholders_in
from causalsym.syntax.readers.events import under
from causalsym.syntax.source import ParseFault
from causalsym.syntax.trees import Branch, first_token


@dataclass
class Given:
    """What stands right of the bar of a probability or a mean."""

    at: Branch
    """The tree of the probability or mean that has these conditions, for placing faults."""
    world: World = FACTUAL
    """The intervention that the `do` among the conditions makes."""
    rule: list[tuple[Expr, World]] = field(default_factory=list)
    """For a treatment rule, in place of `world`: each choice of world, with its indicator."""
    events: list[Event] = field(default_factory=list)
    """The events as written, before the intervention is put on their variables."""
    indicators: list[Expr] = field(default_factory=list)
    """The indicators of the conditions that compare, such as `C >= 1`."""
    scores: list[tuple[Expr, Expr]] = field(default_factory=list)
    """Functions of random variables, such as `e(X)`, each with the value that it is held at."""

    @property
    def are_plain(self) -> bool:
        """Whether the conditions have no treatment rule, comparison or score."""
        return not (self.rule or self.indicators or self.scores)

    @property
    def may_be_impossible(self) -> bool:
        """Whether the conditions may have probability 0.

        If so, even the mean of a constant keeps them, so that it has no value where they fail.
        """
        variables = [event.variable for event in self.events]
        is_factual = all(variable.world is FACTUAL for variable in variables)
        return bool(self.indicators) or not is_factual or len(set(variables)) < len(variables)

    def placed(self, events: Sequence[Event], world: World) -> tuple[Event, ...]:
        """Return `events` with the intervention `world` put on each of their variables."""
        if world is FACTUAL:
            return tuple(events)
        return tuple([Event(under(world, x.variable, self.at), x.value) for x in events])


def as_event(indicator: Expr) -> Event | None:
    """Return the event `A=a` for the indicator `1[A=a]`, or None for any other expression."""
    if isinstance(indicator, e.Indicator):
        for variable, value in permutations(indicator.fields):
            if isinstance(variable, Own) and not isinstance(value, Own):
                return Event(variable.of, value)
    return None


def mean_of(body: Expr, conditions: Given, names: Names) -> Expr:
    """Return the mean of `body` given `conditions`, in single means, probabilities and sums.

    By linearity, sums and constant multiples stand as they are. Any other function of random
    variables is summed over their values, weighted by their probability.
    """
    around = [*conditions.events, *conditions.indicators, conditions.world]
    around += [part for pair in (*conditions.scores, *conditions.rule) for part in pair]

    def visit(node: Expr) -> Recursion[Expr]:
        if not placeholders_in(node):
            return node
        random = [at for at, part in enumerate(node.operands) if placeholders_in(part)]
        match node:
            case e.Sum(bound):
                is_linear = all(set(bound).isdisjoint(e.free_symbols(part)) for part in around)
            case e.Product():
                is_linear = len(random) == 1
            case _:
                is_linear = type(node) in (e.Add, e.Negate) or (
                    type(node) is e.Ratio and random == [0]
                )
        if not is_linear:
            return weighted(node, (), conditions, names)
        parts = []
        for part in node.operands:
            parts.append((yield visit(part)))
        return node.with_operands(parts)

    if conditions.may_be_impossible and not placeholders_in(body):
        return e.Product((body, weighted(e.ONE, (), conditions, names)))
    return weighted(body, (), conditions, names) if isinstance(body, Own) else run(visit(body))


def weighted(body: Expr, events: Sequence[Event], conditions: Given, names: Names) -> Expr:
    """Return the mean of `body` times the indicator of `events`, given `conditions`.

    Under a comparison, a score or a treatment rule, conditioning is written as a ratio.
    """
    given, total = conditions.events, _MeanBuilder(conditions, names)
    if conditions.are_plain:
        return total(body, e.ONE, events, given, conditions.world)
    cases = conditions.rule or [(e.ONE, conditions.world)]
    top = e.add(total(body, when, [*events, *given], (), world) for when, world in cases)
    if not (given or conditions.indicators or conditions.scores):
        return top
    chance = e.add(total(e.ONE, when, given, (), world) for when, world in cases)
    mean = e.Ratio(top, chance)
    if conditions.indicators and not (conditions.rule or conditions.scores):
        names.weighted[mean, chance] = top
        within = total(e.ONE, e.ONE, (), given, conditions.world)
        names.weighted[mean, within] = total(body, e.ONE, events, given, conditions.world)
    return mean


def cancel_condition_weights(factors: list[Expr], names: Names) -> list[Expr]:
    """Return the factors with `E[Y | C > 0] P(C > 0)` merged into `E[Y 1[C > 0]]`.

    So the product is 0 where the comparison is impossible, as it is for any other condition.
    """

    def times(node: Expr, weight: Expr, depth: int = 3) -> Expr | None:
        if (node, weight) in names.weighted or not depth:
            return names.weighted.get((node, weight))
        is_linear = isinstance(node, (e.Add, e.Negate))
        parts = [times(part, weight, depth - 1) for part in node.operands if is_linear]
        pairs = zip(parts, node.operands, strict=False)
        weighed = [part or e.Product((old, weight)) for part, old in pairs]
        return node.with_operands(weighed) if any(parts) else None

    weights = {weight for _, weight in names.weighted}.intersection(factors)
    for weight in [factor for factor in factors if factor in weights]:
        for at, factor in enumerate(factors):
            if weight in factors and (both := times(factor, weight)):
                factors = [*factors[:at], both, *factors[at + 1 :]]
                factors.remove(weight)
                break
    return factors


@dataclass
class _MeanBuilder:
    """Writes one mean as a sum over the values of its random variables."""

    conditions: Given
    names: Names

    def __call__(
        self, body: Expr, when: Expr, events: Sequence[Event], given: Sequence[Event], world: World
    ) -> Expr:
        """Return `E[body * when * 1[events] * 1[comparisons and scores] | given]` in `world`."""
        conditions, events = self.conditions, list(events)
        weights = [f for part in (*conditions.indicators, when) for f in e.factors_of(part)]
        scores = [score for score, _ in conditions.scores]
        mean = (
            body
            if isinstance(body, Own) and body not in placeholders_in(*weights, *scores)
            else None
        )
        weights += [] if mean else e.factors_of(body)
        values: dict[Symbol, Value] = {own(x.variable): x.value for x in (*events, *given)[::-1]}
        factors = []
        for weight in (weight for weight in weights if weight is not e.ONE):
            if (event := as_event(weight)) and own(event.variable) not in values:
                values[own(event.variable)] = event.value
                events.append(event)
            else:
                factors.append(weight)
        summed = [value for value in placeholders_in(*factors, *scores) if value not in values]
        held = [value for _, value in conditions.scores]
        bound = self._fresh_symbols(summed, [*factors, *held, body], [*events, *given], world)
        values |= dict(zip(summed, bound, strict=True))
        events[:0] = [Event(value.of, values[value]) for value in summed]
        factors = [e.substitute(factor, values) for factor in factors]
        for score, value in conditions.scores:
            factors.insert(0, e.Relation("=", e.substitute(score, values), value))
        head, tail = conditions.placed(events, world), conditions.placed(given, world)
        if mean:
            factors.append(e.Expectation(under(world, mean.of, conditions.at), head + tail))
        elif conditions.may_be_impossible:
            head = head or tail
        return e.sum_over(bound, e.product(factors + [e.Probability(head, tail)] * bool(head)))

    def _fresh_symbols(
        self, summed: list[Own], parts: list[Expr], events: list[Event], world: World
    ) -> list[Symbol]:
        """Return a new symbol for each random variable in `summed`, unlike any in use nearby."""
        if not summed:
            return []
        self.names.sums_written += 1
        for total in (node for part in parts for node in e.parts_of(part) if type(node) is e.Sum):
            if any(s in e.free_symbols(v.of) for v in placeholders_in(total) for s in total.bound):
                advice = "a sum over a subscript is a factor of this mean; write the sum first"
                raise ParseFault(first_token(self.conditions.at), advice)
        taken = {symbol for node in (*parts, *events, world) for symbol in e.free_symbols(node)}
        held = placeholders_in(*events, *(value for _, value in self.conditions.scores))
        taken.update(self.names.symbol(value.variable) for value in held)
        bound: list[Symbol] = []
        for value in summed:
            bound.append(e.fresh(self.names.symbol(value.variable), taken, bound))
        return bound
