"""Standard forms of counterfactual events: two events with one form are the same event.

A *row* is a variable's mechanism applied to given arguments, f_V(parents, noise). With a graph,
`Mechanisms.close` writes an event as the values of some rows. With no graph, `settle` only removes
the subscripts that consistency and composition make redundant.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from causalsym.kernel.shapes import sort_settings
from causalsym.language.expressions import terms_in
from causalsym.language.node import Memo, Node, Recursion, run
from causalsym.language.premises import Premises
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Literal,
    Value,
    Variable,
    World,
    world_of,
)


class Row:
    """A variable's mechanism applied to arguments, each a value or another row.

    One `Mechanisms` makes each row once, so its rows compare by identity.
    """

    __slots__ = ("arguments", "variable")

    def __init__(self, variable: str, arguments: "tuple[Row | Value, ...]") -> None:
        self.variable, self.arguments = variable, arguments


class Form(NamedTuple):
    """The standard form of an event: the value of each row, and equalities among symbols."""

    rows: dict[Row, Value]
    equal: dict[Node, Value]
    """Symbols that must equal another value, which stands for them in `rows`."""


class Mechanisms:
    """Writes counterfactuals as rows, in the graph reduced to the variables of `expressions`.

    The arguments of a row are the nearest of those variables that some subscript sets or affects.
    Every other variable counts as part of the mechanism and the noise of its descendants. So a
    *baseline* variable, which is named but not affected, has one row in all worlds.
    """

    def __init__(self, premises: Premises, *expressions: Expr) -> None:
        assert premises.graph is not None
        self._graph, self._comparisons = premises.graph, premises.comparisons
        variables = [v for side in expressions for term in terms_in(side) for v in term.variables]
        worlds: set[World] = set()
        for variable in variables:
            if variable.world not in worlds:
                worlds.add(variable.world)
                held = variable.world.values.values()
                variables += [inner for inner in held if type(inner) is Variable]
        actions = frozenset[str]().union(*[world.values for world in worlds])
        names = actions.union([variable.name for variable in variables])
        known = vars(premises).setdefault("_parents", {})
        if (names, actions) not in known:
            parents = self._affected_parents(names, actions)
            known[names, actions] = parents, {v: Row(v, ()) for v in names.difference(parents)}
        self._parents: Mapping[str, Sequence[str]] = known[names, actions][0]
        self._baseline: Mapping[str, Row] = known[names, actions][1]
        self._rows: dict[tuple[str, tuple[Row | Value, ...]], Row] = {}

    def _affected_parents(
        self, names: frozenset[str], actions: frozenset[str]
    ) -> dict[str, list[str]]:
        """Map the `actions` and their descendants among `names` to their parents among those.

        The parents are those of the latent projection onto `names`.
        """
        graph, rank = self._graph, self._graph.rank
        floor = min(map(rank.__getitem__, actions), default=len(rank))
        between, seen = [name for name in names if rank[name] >= floor], set(names)
        for name in between:
            for parent in graph.parents[name]:
                if parent not in seen and rank[parent] > floor:
                    seen.add(parent)
                    between.append(parent)
        passed: dict[str, frozenset[str]] = {}
        found = {}
        for name in graph.ordered(between):
            # One set is passed on as it is, so that a long chain copies nothing.
            sets = {id(passed[p]): passed[p] for p in graph.parents[name] if p in passed}
            if sets or name in actions:
                first, *others = sets.values() or [frozenset()]
                passed[name] = first.union(*others) if others else first
                if name in names:
                    found[name], passed[name] = graph.ordered(passed[name]), frozenset([name])
        return found

    def dependences(self, rows: Iterable[Row], condition: Form) -> Iterator[tuple[str, str]]:
        """Yield pairs of variables whose rows may be dependent, enough to connect each such group.

        The rows are `rows`, those of `condition`, and their arguments. A row depends on the rows
        among its arguments, and shares noise through a bidirected edge or a common cause that is
        no argument. A baseline variable to which `condition` gives a value passes no noise on.
        """
        met = {*rows, *condition.rows}
        waiting = list(met)
        for row in waiting:
            for argument in row.arguments:
                if type(argument) is Row:
                    yield row.variable, argument.variable
                    if argument not in met:
                        met.add(argument)
                        waiting.append(argument)
        parents, spouses = self._graph.parents, self._graph.spouses
        blocked = {row.variable for row in condition.rows}.union(self._parents)
        owner = {row.variable: row.variable for row in waiting}
        queue = list(owner)
        for name in queue:
            for parent in parents[name]:
                if parent in blocked:
                    continue
                if parent not in owner:
                    owner[parent] = owner[name]
                    queue.append(parent)
                elif owner[parent] != owner[name]:
                    yield owner[parent], owner[name]
        for name in queue:
            for spouse in spouses[name]:
                if owner.get(spouse, owner[name]) != owner[name]:
                    yield owner[spouse], owner[name]

    def reader(self, form: Form) -> Callable[[Variable], Any]:
        """Return a function from a counterfactual to its row, or to its value if that is fixed.

        A value is fixed by the counterfactual's own subscript, or by the event `form`.
        """
        parents, baseline, made = self._parents, self._baseline, self._rows
        value_of: Callable[[Any, Any], Any] = form.rows.get
        same: Callable[[Any, Any], Any] = form.equal.get
        done = Memo(lambda world: {v: same(held, held) for v, held in world.constants.items()})

        def read(variable: Variable) -> Any:
            if found := baseline.get(variable.name):
                return value_of(found, found)
            stack = [variable.fields]
            while stack:
                name, world = place = stack.pop()
                if name in (known := done[world]):
                    continue
                if type(held := world.values.get(name)) is Variable:
                    if found := baseline.get(held.name) or done[held.world].get(held.name):
                        known[name] = value_of(found, found)
                    else:
                        stack += place, held.fields
                elif all(inputs := [*map(known.get, parents[name])]):
                    key = name, tuple(map(value_of, inputs, inputs))
                    known[name] = made.get(key) or made.setdefault(key, Row(*key))
                else:
                    stack.append(place)
                    stack += [(v, world) for v in reversed(parents[name]) if v not in known]
            return value_of(known[name], known[name])

        return read

    def close(
        self, events: Sequence[Event], equalities: Iterable[Sequence[Value]] = ()
    ) -> Form | None:
        """Return the standard form of the conjunction of `events`; None if it is impossible.

        `equalities` are pairs of values taken to be equal. Causes are read first, so that their
        effects see their values.
        """
        baseline = self._baseline
        first = [event for event in events if event.variable.name in baseline]
        later = self._causes_first([x for x in events if x.variable.name not in baseline])
        pending = list(equalities)
        equal: dict[Node, Value] = {}
        while True:
            for pair in pending:
                keep, drop = sorted((equal.get(value, value) for value in pair), key=literal_first)
                if keep is not drop:
                    if isinstance(drop, Literal):
                        return None
                    equal = {s: keep if v is drop else v for s, v in equal.items()} | {drop: keep}
            for unequal in self._comparisons:
                if equal.get(unequal.left, unequal.left) is equal.get(unequal.right, unequal.right):
                    return None
            rows = {baseline[x.variable.name]: equal.get(x.value, x.value) for x in first}
            read = self.reader(Form(rows, equal))
            # Baseline events need reading only if two of them are about one variable.
            for event in later if len(rows) == len(first) else first + later:
                found, value = read(event.variable), equal.get(event.value, event.value)
                if type(found) is Row:
                    rows[found] = value
                elif found is not value:
                    pending = [(found, value)]
                    break
            else:
                return Form(rows, equal)

    def _causes_first(self, events: Sequence[Event]) -> list[Event]:
        """Sort topologically, but put Y_<A=L_<>> after the variable L that it copies."""
        rank = self._graph.rank
        floor = dict.fromkeys([event.variable.world for event in events], 0.0)
        for world in floor:
            for name, held in world.values.items():
                if type(held) is Variable and held.name != name:
                    floor[world] = max(floor[world], rank[held.name] + 1 / 2)
        return sorted(events, key=lambda x: max(rank[x.variable.name], floor[x.variable.world]))


def literal_first(value: Value) -> tuple[bool, str]:
    """Return a sort key that puts known levels before symbols, in a repeatable order."""
    return not isinstance(value, Literal), repr(value)


def drop_redundant_subscripts(events: Iterable[Event], known: Iterable[Event] = ()) -> list[Event]:
    """Return the events without the subscripts that consistency and composition make redundant.

    No graph is needed: `X=x, Y_<x>=y` becomes `X=x, Y=y`. The `known` events are used in the same
    way, but are not returned.
    """
    # An event such as X_<x>=x is certain, so it is dropped.
    open_events = (e for e in events if e.variable.world.values.get(e.variable.name) is not e.value)
    current, fixed = list(dict.fromkeys(open_events)), list(known)
    changed = True
    while changed:
        changed = False
        for place, event in enumerate(current):
            if event.variable.world is FACTUAL:
                continue
            others = fixed + current[:place] + current[place + 1 :]
            facts = {other.variable: other.value for other in others}
            current[place] = Event(
                run(_drop_redundant_settings(event.variable, facts, {})), event.value
            )
            changed |= current[place] is not event
    return current


def _drop_redundant_settings(
    variable: Variable, facts: Mapping[Variable, Value], done: dict[Variable, Variable]
) -> Recursion[Variable]:
    """Return `variable` with the smallest subscript that `facts` allow. `done` is a cache."""
    if variable in done:
        return done[variable]
    values = dict(variable.world.values)
    smaller = [FACTUAL, *(fact.world for fact in facts)]
    for name, held in values.items():
        if isinstance(held, Variable):
            inner = facts.get(held) or (yield _drop_redundant_settings(held, facts, done))
            values[name] = facts.get(inner, inner)  # type: ignore[arg-type]
            smaller += [inner.world] if isinstance(inner, Variable) else []
    inside = [world for world in dict.fromkeys(smaller) if world.values.items() <= values.items()]
    for world in sorted(inside, key=lambda world: len(world.settings)):
        # Setting variables to what they would be anyway changes nothing.
        anyway = ((Variable(v, world), held) for v, held in values.items() if v not in world.values)
        if all(held is natural or held is facts.get(natural) for natural, held in anyway):
            values = dict(world.values)
            break
    done[variable] = sort_settings(Variable(variable.name, world_of(values)))
    return done[variable]
