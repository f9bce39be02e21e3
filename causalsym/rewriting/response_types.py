"""Response types: the kinds of unit that variables with declared levels allow.

A *response* is a variable with all its parents set, such as `Y_<X=0>`. A *type* gives a level to
each response, and so decides every counterfactual event; a *partial type* gives levels to only
some. The probability of an event is the sum of the probabilities of the types in which it happens.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, filterfalse, islice, product
from math import prod
from typing import NamedTuple

from causalsym.errors import LimitError
from causalsym.kernel.algebra import rearranges
from causalsym.kernel.shapes import sort_settings
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Premises
from causalsym.language.statements import Always
from causalsym.language.terms import (
    Event,
    Expr,
    Literal,
    Setting,
    Symbol,
    Value,
    Variable,
    world_of,
)
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.laws import Events

MAX_TYPES = 256
MAX_VARIABLES = 12

Unit = Mapping[Variable, Value]
"""A partial type: the levels of some responses. A full type has them all."""


class Excluded(NamedTuple):
    """A conjunction of events that the premises rule out in every unit."""

    events: Events
    claim: Expr | None = None
    """The assumed relation at these events' values, where it is false. None for monotonicity."""


def names_in(*nodes: Node) -> set[str]:
    """Return the names of the variables that the nodes mention, in subscripts too."""
    parts = [part for node in nodes for part in postorder(node)]
    read = {part.name for part in parts if isinstance(part, Variable)}
    return read | {part.variable for part in parts if isinstance(part, Setting)}


class Mechanisms:
    """Evaluates events in response types, in a graph whose variables all have declared levels."""

    def __init__(self, graph: Diagram, premises: Premises) -> None:
        if len(graph.nodes) > MAX_VARIABLES:
            raise LimitError(f"more than {MAX_VARIABLES} variables")
        self.graph, self._premises = graph, premises
        self.levels: dict[str, list[Value]] = {
            name: [*map(Literal, premises.levels[name])] for name in graph.nodes
        }
        self._partial_types: dict[Events, list[Unit]] = {}

    def partial_types(self, events: Events) -> list[Unit]:
        """Return disjoint partial types that cover exactly the types in which `events` happen."""
        if events not in self._partial_types:
            found: list[Unit] = []
            waiting: list[Unit] = [{}]
            for count, unit in enumerate(waiting):
                if count > 4 * MAX_TYPES:
                    raise LimitError(f"more than {MAX_TYPES} response types")
                result = self.decide(events, unit)
                if isinstance(result, Variable):
                    waiting += [{**unit, result: level} for level in self.levels[result.name]]
                elif result is not None:
                    found.append(result)
            self._partial_types[events] = found
        return self._partial_types[events]

    def decide(self, events: Events, unit: Unit) -> Unit | Variable | None:
        """Extend the partial type `unit` with the responses that `events` fix.

        Return None if the events contradict `unit`. If the result depends on a response that `unit`
        lacks, return that response, for the caller to split on.
        """
        known = dict(unit)
        for event in sorted(events, key=lambda event: self.graph.rank[event.variable.name]):
            found = self._evaluate(event.variable, known)
            if not isinstance(found, Variable):
                if found is not event.value:
                    return None
            elif found.name == event.variable.name not in event.variable.world.values:
                known[found] = event.value
            else:
                return found
        return known

    def _evaluate(self, variable: Variable, unit: Unit) -> Value | Variable:
        """Return the variable's level in `unit`, or the first response needed that `unit` lacks."""
        if (held := variable.world.values.get(variable.name)) is not None:
            return self._evaluate(held, unit) if isinstance(held, Variable) else held
        settings = {}
        for parent in sorted(self.graph.parents[variable.name]):
            settings[parent] = found = self._evaluate(Variable(parent, variable.world), unit)
            if isinstance(found, Variable):
                return found
        response = Variable(variable.name, world_of(settings))
        return unit.get(response, response)

    def reads(self, events: Iterable[Events]) -> list[Variable]:
        """Return the responses on which the events depend, causes first."""
        found = dict.fromkeys(r for each in events for way in self.partial_types(each) for r in way)
        return sorted(found, key=lambda r: (self.graph.rank[r.name], repr(r.world.constants)))

    def ruled_out(self, among: Collection[str]) -> tuple[list[Excluded], bool]:
        """Return the events that the premises rule out, and whether they capture every premise.

        Only monotonicity and assumptions count. A premise is left out if it cannot be written as
        impossible events, or depends on a variable that is not in `among`.
        """
        found, premises, is_all = [], self._premises, True
        for premise in (*premises.monotone, *premises.assumptions):
            own = (
                self._monotonicity_violations(*premise)
                if isinstance(premise, tuple)
                else self._assumption_violations(premise)
            )
            if own is None or any(r.name not in among for r in self.reads(x.events for x in own)):
                is_all = False
            else:
                found += own
        return found, is_all

    def _monotonicity_violations(self, cause: str, effect: str) -> list[Excluded] | None:
        """Return the pairs of events in which `effect` falls as `cause` rises.

        Return None if either variable is not in the graph, or they have too many levels.
        """
        if cause not in self.levels or effect not in self.levels:
            return None
        doses = [Variable(effect, world_of({cause: level})) for level in self.levels[cause]]
        if len(doses) * len(self.levels[effect]) > MAX_TYPES // 4:
            return None
        return [
            Excluded((Event(before, high), Event(after, low)))
            for before, after in combinations(doses, 2)
            for low, high in combinations(self.levels[effect], 2)
        ]

    def _assumption_violations(self, stated: Node) -> list[Excluded] | None:
        """Return the events that would break an assumption about every unit, like `Y(1) >= Y(0)`.

        Return None for another kind of assumption, or if its cases cannot be listed and decided.
        """
        if not (isinstance(stated, Always) and stated.events):
            return None
        symbols = list(e.free_symbols(stated))
        choices = [self.levels.get(symbol.variable, []) for symbol in symbols]
        if (
            not names_in(stated) <= self.levels.keys()
            or not 0 < prod(map(len, choices)) <= MAX_TYPES
        ):
            return None
        found = []
        for chosen in product(*choices):
            case = sort_settings(e.substitute(stated, dict(zip(symbols, chosen, strict=True))))
            if rearranges(case.claim, e.ZERO):
                found.append(Excluded(case.events, case.claim))
            elif not rearranges(case.claim, e.ONE):
                return None
        return found


class ResponseTypes:
    """The response types over the responses on which `events` depend, less the `excluded` ones."""

    def __init__(
        self, mechanisms: Mechanisms, events: Iterable[Events], excluded: Sequence[Excluded] = ()
    ) -> None:
        self.mechanisms = mechanisms
        self.responses = mechanisms.reads([*events, *[each.events for each in excluded]])
        self._excluded = [
            (way, each) for each in excluded for way in mechanisms.partial_types(each.events)
        ]
        self.all: list[Unit] = [{}]
        for response in self.responses:
            levels = mechanisms.levels[response.name]
            longer = ({**unit, response: level} for unit in self.all for level in levels)
            self.all = [*islice(filterfalse(self.exclusion_of, longer), MAX_TYPES + 1)]
            if not self.all:
                raise LimitError("assumptions that some unit can meet")
            if len(self.all) > MAX_TYPES:
                raise LimitError(f"more than {MAX_TYPES} response types")

    def exclusion_of(self, unit: Unit) -> Excluded | None:
        """Return the first exclusion that rules out the partial type `unit`, or None."""
        return next((each for way, each in self._excluded if way.items() <= unit.items()), None)

    def vector(self, events: Events) -> list[int]:
        """Return 1 or 0 for each type in `all`, by whether the events happen in that type.

        The events must depend only on `responses`.
        """
        partial_types = [way.items() for way in self.mechanisms.partial_types(events)]
        return [sum(way <= unit.items() for way in partial_types) for unit in self.all]


class Expansion:
    """Proves that an event's probability is the sum of those of its types, all given `given`."""

    def __init__(self, types: ResponseTypes, given: Events) -> None:
        self.types, self._given = types, given
        self._taken = e.free_symbols(e.Probability((), given))
        self._completed: dict[Expr, Rewrite] = {}
        self._expanded: dict[Events, Rewrite] = {}

    def chance(self, unit: Unit) -> Expr:
        """Return the probability of the type or partial type `unit`, given the condition."""
        return self._probability(self._as_events(unit))

    def of(self, events: Events) -> Rewrite:
        """Return the rewrite of P(events | given) to a sum over types. With no events it is 1."""
        if events not in self._expanded:
            self._expanded[events] = self._expand_events(events, {})
        return self._expanded[events]

    def _as_events(self, unit: Unit) -> Events:
        """Return a partial type as events, in the standard order of the responses."""
        last = len(order := self.types.responses)
        ordered = sorted(unit, key=lambda r: order.index(r) if r in order else last)
        return tuple([Event(response, unit[response]) for response in ordered])

    def _probability(self, events: Events) -> Expr:
        return e.Probability(events, self._given) if events else e.ONE

    def _expand_events(self, events: Events, unit: Unit) -> Rewrite:
        """Rewrite P(events, unit) to a sum over types, splitting on each response that it needs."""
        rewrite = start(self._probability(events + self._as_events(unit)))
        found = self.types.mechanisms.decide(events, unit)
        if found is None:
            return rewrite.by("consistency", e.ZERO)
        if isinstance(found, Variable):
            parts = [
                self._expand_events(events, longer) for longer in self._extensions(unit, found)
            ]
            return self._split_on_response(events + self._as_events(unit), found, parts)
        return rewrite.by("consistency", self.chance(found)).then(self._expand_partial_type(found))

    def _expand_partial_type(self, unit: Unit) -> Rewrite:
        """Rewrite a partial type's probability to the sum over its full types; 0 if excluded."""
        if (chance := self.chance(unit)) not in self._completed:
            rewrite = start(chance)
            if excluded := self.types.exclusion_of(unit):
                stated = self._probability(
                    tuple(dict.fromkeys(self._as_events(unit) + excluded.events))
                )
                rewrite = rewrite.by("consistency", stated)
                if excluded.claim:
                    rewrite = rewrite.by("assumption", e.Product((excluded.claim, stated)))
                rewrite = rewrite.by("algebra" if excluded.claim else "monotonicity", e.ZERO)
            elif open_ := [response for response in self.types.responses if response not in unit]:
                parts = [
                    self._expand_partial_type(longer) for longer in self._extensions(unit, open_[0])
                ]
                rewrite = self._split_on_response(self._as_events(unit), open_[0], parts)
            self._completed[chance] = rewrite
        return self._completed[chance]

    def _extensions(self, unit: Unit, response: Variable) -> Iterator[Unit]:
        """Yield `unit` extended by each level of `response`."""
        return ({**unit, response: level} for level in self.types.mechanisms.levels[response.name])

    def _split_on_response(
        self, events: Events, response: Variable, parts: list[Rewrite]
    ) -> Rewrite:
        """Rewrite P(events) as a sum over the levels of `response`, then each term by `parts`."""
        symbol = e.fresh(Symbol(response.name, response.name.lower()), self._taken)
        total = e.Sum((symbol,), self._probability((*events, Event(response, symbol))))
        cases = inside(e.Add(tuple([part.start for part in parts])), dict(enumerate(parts)))
        rewrite = start(self._probability(events)).by("total probability", total)
        return rewrite.by("levels", cases.start).then(cases)
