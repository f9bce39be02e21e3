"""Standard forms of counterfactual events: two events with one form are the same event.

A *row* is a variable's mechanism applied to given arguments, f_V(parents, noise). With a graph,
`Mechanisms.close` writes an event as the values of some rows. With no graph, `settle` only removes
the subscripts that consistency and composition make redundant.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from causalsym.kernel.shapes import sort_settings
from causalsym.language.expressions import terms_in
from causalsym.language.node import Node, Recursion, run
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


class Row(Node):
    """A variable's mechanism applied to arguments, each a value or another row."""

    variable: str
    arguments: tuple[Node, ...]


class Form(NamedTuple):
    """The standard form of an event: the value of each row, and equalities among symbols."""

    rows: dict[Row, Value]
    equal: dict[Node, Value]
    """Symbols that must equal another value, which stands for them in `rows`."""


class Mechanisms:
    """Writes counterfactuals as rows, in the graph reduced to the variables of `expressions`.

    Every other variable counts as part of the mechanism and the noise of its descendants.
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
                variables += [inner for inner in held if isinstance(inner, Variable)]
        names = frozenset([v.name for v in variables] + [v for w in worlds for v in w.values])
        known = vars(premises).setdefault("_parents", {})
        if names not in known:
            known[names] = self._parents_among(names)
        self._parents: Mapping[str, Sequence[str]] = known[names]

    def _parents_among(self, names: frozenset[str]) -> dict[str, list[str]]:
        """Map each of `names` to its parents in the latent projection onto `names`."""
        graph, order = self._graph, self._graph.ordered(names)
        rank, floor = graph.rank, graph.rank[order[0]]
        between, seen = list(order), set(names)
        for name in between:
            for parent in graph.parents[name]:
                if parent not in seen and rank[parent] > floor:
                    seen.add(parent)
                    between.append(parent)
        passed: dict[str, frozenset[str]] = {}
        found = {}
        for name in graph.ordered(between):
            # One set is passed on as it is, so that a long chain copies nothing.
            sets = {
                id(more): more for parent in graph.parents[name] if (more := passed.get(parent))
            }
            first, *others = sets.values() or [frozenset()]
            sources = first.union(*others) if others else first
            if name in names:
                found[name] = graph.ordered(sources)
            passed[name] = frozenset([name]) if name in names else sources
        return found

    def shared_noise(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Yield pairs of `names` whose noise may be dependent, enough to connect each such group.

        The dependence comes from a bidirected edge, or a common cause that the expressions omit.
        """
        graph, owner = self._graph, {name: name for name in names}
        queue = list(owner)
        for name in queue:
            for parent in graph.parents[name]:
                if parent in self._parents:
                    continue
                if parent not in owner:
                    owner[parent] = owner[name]
                    queue.append(parent)
                elif owner[parent] != owner[name]:
                    yield owner[parent], owner[name]
        for name in queue:
            for spouse in graph.spouses[name]:
                if owner.get(spouse, owner[name]) != owner[name]:
                    yield owner[spouse], owner[name]

    def reader(self, form: Form) -> Callable[[Variable], Any]:
        """Return a function from a counterfactual to its row, or to its value if that is fixed.

        A value is fixed by the counterfactual's own subscript, or by the event `form`.
        """
        done: dict[tuple[str, World], Node] = {}

        def find(name: str, world: World) -> Recursion[Node]:
            found: Any = world.values.get(name)
            inputs = [(parent, world) for parent in self._parents[name]] if found is None else []
            if isinstance(found, Variable):
                inputs = [(found.name, found.world)]
            arguments: list[Any] = []
            for key in inputs:
                argument: Any = done[key] if key in done else (yield find(*key))
                arguments.append(form.rows.get(argument, argument))
            if found is None:
                found = Row(name, tuple(arguments))
            elif arguments:
                found = arguments[0]
            done[name, world] = form.equal.get(found, found)
            return done[name, world]

        def read(variable: Variable) -> Any:
            found: Any = done.get((variable.name, variable.world)) or run(find(*variable.fields))
            return form.rows.get(found, found)

        return read

    def close(
        self, events: Iterable[Event], equalities: Iterable[Sequence[Value]] = ()
    ) -> Form | None:
        """Return the standard form of the conjunction of `events`; None if it is impossible.

        `equalities` are pairs of values taken to be equal. Causes are read first, so that their
        effects see their values.
        """
        rank = self._graph.rank

        def place(event: Event) -> float:
            """Sort topologically, but put Y_<A=L_<>> after the variable L that it copies."""
            name, held = event.variable.name, event.variable.world.values.items()
            copied = [x.name for v, x in held if isinstance(x, Variable) and x.name != v]
            return max([rank[name], *[rank[v] + 1 / 2 for v in copied]])

        ordered = sorted(events, key=place)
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
            form = Form({}, equal)
            read = self.reader(form)
            for event in ordered:
                found, value = read(event.variable), equal.get(event.value, event.value)
                if isinstance(found, Row):
                    form.rows[found] = value
                elif found is not value:
                    pending = [(found, value)]
                    break
            else:
                return form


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
    for world in sorted(smaller, key=lambda world: len(world.settings)):
        # Setting variables to what they would be anyway changes nothing.
        anyway = [(Variable(name, world), values[name]) for name in values.keys() - world.values]
        if world.values.items() <= values.items() and all(
            held is natural or held is facts.get(natural) for natural, held in anyway
        ):
            values = dict(world.values)
            break
    done[variable] = sort_settings(Variable(variable.name, world_of(values)))
    return done[variable]
