"""What the search has to work with: a graph, tables, and names for new symbols."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from causalsym.graphs.projection import project
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import (
    Expectation,
    Probability,
    Sum,
    Term,
    free_symbols,
    fresh,
)
from causalsym.language.node import T, postorder
from causalsym.language.statements import Comparison, Distribution
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Setting,
    Symbol,
    Value,
    Variable,
    events_in,
    values_of,
    world_of,
)

Values = Mapping[str, Value]


class Ask(NamedTuple):
    """A term of one world that names each variable once: P(head | do(do), given)."""

    head: Values
    given: Values
    do: Values
    mean: bool = False
    """Whether it is the mean of the one variable in `head`, whose value is then ignored."""

    def term(self) -> Term:
        world = world_of(self.do) if self.do else FACTUAL
        given = events_in(world, self.given)
        if self.mean:
            return Expectation(Variable(next(iter(self.head)), world), given)
        return Probability(events_in(world, self.head), given)


def as_chance(term: Term) -> Probability:
    """A mean as the chance of a nameless level: the two need the same rows and tables."""
    if isinstance(term, Probability):
        return term
    return Probability((Event(term.of, Symbol(term.of.name, "")),), term.given)


def as_ask(term: Expr) -> Ask | None:
    if not isinstance(term, Term) or term.world is None:
        return None
    do = term.world.constants
    head = values_of(as_chance(term).events)
    ask = Ask(head, values_of(term.given), do, isinstance(term, Expectation))
    return ask if len({*ask.head, *ask.given, *do}) == len(term.variables) + len(do) else None


def only(values: Mapping[str, T], names: Container[str]) -> dict[str, T]:
    return {name: value for name, value in values.items() if name in names}


def without(values: Mapping[str, T], names: Container[str]) -> dict[str, T]:
    return {name: value for name, value in values.items() if name not in names}


class Table(NamedTuple):
    variables: frozenset[str]
    do: tuple[str, ...] = ()
    given: tuple[str, ...] = ()

    @classmethod
    def of(cls, distribution: Distribution) -> "Table":
        return cls(frozenset(distribution.variables), distribution.do, distribution.given)

    def holds(self, ask: Ask) -> bool:
        return (
            ask.do.keys() == set(self.do)
            and self.variables.issuperset(ask.head)
            and ask.given.keys() - self.variables == set(self.given)
        )


class Naming:
    """New symbols keep clear of the query's own, so that a formula never hides one."""

    def __init__(self, graph: Diagram, query: Expr) -> None:
        self._graph = graph
        self._taken: set[Symbol] = set()
        self.treatments: dict[str, Value | None] = {}
        """What the query intervenes on, each with a value that it uses outside any sum."""
        free = free_symbols(query)
        for node in postorder(query):
            if isinstance(node, Sum):
                self._taken.update(node.bound)
            elif isinstance(node, Setting) and not isinstance(node.value, Variable):
                usable = not isinstance(node.value, Symbol) or node.value in free
                self.treatments[node.variable] = node.value if usable else None
        self._taken.update(free)

    def new(self, name: str, *in_use: Container[Any]) -> Symbol:
        return fresh(self._graph.symbol(name), self._taken, *in_use)

    def summed(self, names: Iterable[str], *around: Iterable[Value]) -> dict[str, Symbol]:
        in_use = {value for values in around for value in values}
        return {name: self.new(name, in_use) for name in names}

    def any_value(self, name: str) -> Value:
        """For a variable on which the result does not depend."""
        return self.treatments.get(name) or self.new(name)

    def arranged(self, values: Values) -> Values:
        """Treatments first, as in P(y | x, w)."""
        return {**only(values, self.treatments), **values}


@dataclass(frozen=True)
class Context:
    graph: Diagram
    tables: tuple[Table, ...]
    """Observation first."""
    experiments: bool
    """Whether every experiment is at hand as well."""
    naming: Naming
    comparisons: tuple[Comparison, ...] = ()
    chosen: tuple[str, ...] | None = None
    """The user's own adjustment set."""
    memo: dict[Any, Any] = field(default_factory=dict)

    def holds(self, ask: Ask) -> bool:
        if self.experiments:
            return self.graph.hidden.isdisjoint([*ask.head, *ask.given, *ask.do])
        return any(table.holds(ask) for table in self.tables)

    def narrowed(self, keep: frozenset[str]) -> "Context":
        """The same data, seen through the latent projection onto `keep`."""
        if keep not in self.memo:
            tables = [
                table._replace(variables=table.variables & keep)
                for table in self.tables
                if keep.issuperset(table.do + table.given)
            ]
            graph = project(self.graph, keep)
            self.memo[keep] = replace(self, graph=graph, tables=tuple(tables), memo={})
        narrow: Context = self.memo[keep]
        return narrow
