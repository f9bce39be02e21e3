"""Closing an event: from nested counterfactuals to atoms about single mechanisms.

A *row* is a variable's mechanism at given arguments, f_V(parents, noise), and an *atom* says
that a row has a value. Resolving each term to its row, in topological order, does unnesting,
consistency, exclusion and the detection of impossible events in one pass. A row that the event
gives no value is summed over, and stands for that value where it is an argument.

Atoms that no confounding joins are independent, so they group into *factors*; factors that share
a summed row form a *block*; and the event's probability is the product of its blocks. This
follows the factorisation of Correa, Lee and Bareinboim (2021).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from causalsym.graphs.walks import components
from causalsym.language.diagram import Diagram
from causalsym.language.node import T
from causalsym.language.statements import Comparison
from causalsym.language.terms import Event, Literal, Symbol, Value, Variable, World


class Row:
    """A variable's mechanism at given values of its parents.

    A `Closer` interns rows, so those from one closer compare by identity.
    """

    __slots__ = ("arguments", "variable")

    def __init__(self, variable: str, arguments: "tuple[Argument, ...]") -> None:
        self.variable = variable
        self.arguments = arguments
        """One value or row for each parent of the variable, in the graph's order."""


Argument = Value | Row
Atoms = dict[Row, Argument]
"""Each row's value, parents first. A row that is summed over is its own value."""


@dataclass(frozen=True)
class Closed:
    """A closed event: the conjunction of its atoms and its equalities."""

    graph: Diagram
    atoms: Atoms
    equalities: dict[Symbol, Value]
    """Symbols that the event forces to equal another value, which the atoms use in their place."""

    @cached_property
    def factors(self) -> list[Atoms]:
        """The atoms in independent groups, joined by a shared variable or by confounding."""
        return self._connected_groups(self._confounding_links)

    @cached_property
    def blocks(self) -> list[Atoms]:
        """The atoms in groups whose probabilities multiply: factors joined by summed rows."""
        return self._connected_groups(self._confounding_links, self._argument_links)

    def _confounding_links(self) -> Iterable[tuple[Row, Row]]:
        """Yield links between rows that share a variable, a bidirected edge or a latent row."""
        yield from district_links(self.graph, [(row, row.variable) for row in self.atoms])
        yield from (
            link for link in self._argument_links() if link[1].variable in self.graph.hidden
        )

    def _argument_links(self) -> Iterable[tuple[Row, Row]]:
        """Yield (row, argument) for each argument that is itself a row, and so is summed over."""
        return ((row, a) for row in self.atoms for a in row.arguments if isinstance(a, Row))

    def _connected_groups(self, *links: Callable[[], Iterable[tuple[Row, Row]]]) -> list[Atoms]:
        """Split the atoms into the connected components of the pairs that `links` yield."""
        groups = components(self.atoms, (link for kind in links for link in kind()))
        return [{row: self.atoms[row] for row in group} for group in groups]


def district_links(graph: Diagram, items: Iterable[tuple[T, str]]) -> Iterable[tuple[T, T]]:
    """Yield links that join the (item, variable) pairs whose variables are equal or confounded."""
    first: dict[str, T] = {}
    for item, name in items:
        yield item, first.setdefault(name, item)
        for spouse in graph.spouses[name]:
            if spouse in first:
                yield item, first[spouse]


class Closer:
    """Closes events into atoms, in one graph whose latent nodes have rows like any other."""

    def __init__(self, graph: Diagram, comparisons: Sequence[Comparison] = ()) -> None:
        self.graph = graph
        self._comparisons = comparisons
        self._rows: dict[tuple[str, tuple[Argument, ...]], Row] = {}

    def row(self, variable: str, arguments: tuple[Argument, ...]) -> Row:
        """Return the one interned row for the mechanism of `variable` at `arguments`."""
        row = self._rows.get((variable, arguments))
        if row is None:
            row = self._rows[variable, arguments] = Row(variable, arguments)
        return row

    def close(
        self, events: Iterable[Event], equalities: dict[Symbol, Value] | None = None
    ) -> Closed | None:
        """Return the conjunction of `events` as atoms; None if it is impossible.

        `equalities` are taken to hold from the start.
        """
        ordered = sorted(events, key=lambda event: self.graph.rank[event.variable.name])
        equal = dict(equalities or {})
        while True:
            resolver = Resolver(self, equal)
            clash = resolver.record(ordered)
            if clash is None:
                return Closed(self.graph, resolver.atoms(), equal)
            keep, drop = clash if isinstance(clash[1], Symbol) else clash[::-1]
            if isinstance(drop, Literal):
                return None
            equal = {s: keep if value is drop else value for s, value in equal.items()}
            equal[drop] = keep
            if any(
                _representative(c.left, equal) is _representative(c.right, equal)
                for c in self._comparisons
            ):
                return None


def _representative(value: Value, equalities: dict[Symbol, Value]) -> Value:
    """Return the value that stands for `value` under `equalities`, which may be `value` itself."""
    return equalities.get(value, value) if isinstance(value, Symbol) else value


class Resolver:
    """Reduces counterfactual variables to rows or values, given the events recorded so far."""

    def __init__(self, closer: Closer, equalities: dict[Symbol, Value]) -> None:
        self._closer = closer
        self._equal = equalities
        self.asserted: dict[Row, Value] = {}
        """The value that the recorded events give to each row."""
        self.first_world: dict[Row, World] = {}
        """Each row met so far, parents first, and the world in which it was first met."""
        self._worlds: dict[World, dict[str, Argument]] = {}

    def record(self, ordered: Iterable[Event]) -> tuple[Value, Value] | None:
        """Record that the events hold. They must come in topological order.

        If they force two distinct values to be equal, stop and return that pair; otherwise None.
        """
        for event in ordered:
            found, value = self.resolve(event.variable), _representative(event.value, self._equal)
            if isinstance(found, Row):
                self.asserted[found] = value
            elif found is not value:
                return found, value
        return None

    def atoms(self) -> Atoms:
        """Map every row met so far to its recorded value, or to itself if it has none."""
        return {row: self.asserted.get(row, row) for row in self.first_world}

    def resolve(self, variable: Variable) -> Argument:
        """Return the value of `variable` if its subscript or the events fix it, or else its row."""
        parents, worlds, asserted = self._closer.graph.parents, self._worlds, self.asserted
        stack = [(variable.name, variable.world)]
        while stack:
            name, world = stack[-1]
            known = worlds.setdefault(world, {})
            if name in known:
                stack.pop()
                continue
            held = world.values.get(name)
            if isinstance(held, Variable):
                inner = worlds.setdefault(held.world, {})
                if held.name in inner:
                    known[name] = inner[held.name]
                else:
                    stack.append((held.name, held.world))
            elif held is not None:
                known[name] = _representative(held, self._equal)
            elif missing := [(parent, world) for parent in parents[name] if parent not in known]:
                stack.extend(reversed(missing))
            else:
                inputs = [known[parent] for parent in parents[name]]
                arguments = [asserted.get(a, a) if type(a) is Row else a for a in inputs]
                known[name] = row = self._closer.row(name, tuple(arguments))
                self.first_world.setdefault(row, world)
        found = worlds[variable.world][variable.name]
        return asserted.get(found, found) if isinstance(found, Row) else found
