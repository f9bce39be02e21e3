"""A *scene*: a concrete query in one subgraph, broken into atoms about single mechanisms.

A latent node is treated as a *wire*: its value is the list of everything it reads. So an observed
variable reads its observed causes through *ports*, one for each edge or path of wires, and a latent
needed in two worlds shows as two ports that carry different values of one cause. Rows, blocks and
closed events are defined in `rewriting.closing`.
"""

from collections.abc import Container
from functools import cached_property
from typing import NamedTuple

from causalsym.countermodels.pairs.instances import Instance
from causalsym.graphs.projection import project
from causalsym.graphs.walks import components
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, Edge
from causalsym.language.expressions import Expectation, Term
from causalsym.language.terms import Event, Literal, Symbol, Value
from causalsym.models.sampling import rising_edges
from causalsym.rewriting.closing import Argument, Atoms, Closed, Closer, Row


class Atom(NamedTuple):
    """The statement that the mechanism of `variable` gives `value` when its ports carry `reads`."""

    variable: str
    reads: tuple[tuple[str, Argument], ...]
    value: Argument


class Scene:
    """An instance of a question in a subgraph, with the budget `work` that the search spends.

    A model of the subgraph is also a model of the whole graph.
    """

    def __init__(self, instance: Instance, graph: Diagram, work: Budget) -> None:
        self.instance = instance
        self.graph = graph
        self.work = work
        self.wires = graph.hidden - instance.valued
        self.unidentified: list[Atoms] | None = None
        """The result of `obstacles.unidentified_blocks`, once it is known."""
        self._closer = Closer(graph)
        self._values: dict[Symbol, Value] = {s: Literal(v) for s, v in instance.values.items()}
        work.spend(200 + 5 * size_of(graph))

    @cached_property
    def projection(self) -> Diagram:
        """The latent projection of the subgraph that removes the wires."""
        return project(self.graph, [name for name in self.graph.nodes if name not in self.wires])

    @cached_property
    def ports(self) -> dict[str, list[str]]:
        """For each variable and wire, the list of the causes that its ports carry."""
        ports: dict[str, list[str]] = {}
        for name in self.graph.rank:
            ports[name] = []
            for parent in self.graph.parents[name]:
                ports[name] += ports[parent] if parent in self.wires else [parent]
            self.work.spend(len(ports[name]))
        return ports

    @cached_property
    def rising(self) -> set[Edge]:
        """The projection's edges along which every mechanism is made monotone."""
        graph, edges = self.projection, set()
        for cause, outcome in self.instance.target.question.monotone:
            if cause in graph.rank and outcome in graph.rank:
                is_enough = self.instance.outweighs and cause in graph.parents[outcome]
                edges |= (
                    {(cause, outcome)} if is_enough else rising_edges(graph, [(cause, outcome)])
                )
        return edges

    @cached_property
    def closed(self) -> dict[Term, tuple[Closed | None, Closed | None]]:
        """Each term's numerator and denominator as closed events; None is an impossible event."""
        target = self.instance.target
        # A summed value counts once it is read without its own event, as by a world that sets it.
        idle = target.bound if self.instance.sums_out else set()
        while True:
            found = {term: self._close(term, idle) for term in target.terms}
            parts = [part for pair in found.values() for part in pair if part and idle]
            read = {value for part in parts for row in part.atoms for value in row.arguments}
            if idle.isdisjoint(read):
                return found
            idle = idle - read

    @cached_property
    def active(self) -> set[str]:
        """The variables whose mechanisms occur in the query's atoms."""
        parts = [part for pair in self.closed.values() for part in pair if part]
        return {row.variable for part in parts for row in part.atoms}

    def _close(self, term: Term, idle: Container[Value]) -> tuple[Closed | None, Closed | None]:
        """Close the numerator and denominator of `term`, less events with a value in `idle`."""
        asked = (
            (Event(term.of, Symbol(term.of.name, "")),)
            if isinstance(term, Expectation)
            else term.events
        )
        ignored = self.instance.ignored
        top, bottom = (
            self._closer.close(
                [e for e in events if e.value not in idle and (term, e) not in ignored],
                self._values,
            )
            for events in (asked + term.given, term.given)
        )
        self.work.spend(100 + 20 * sum(len(part.atoms) for part in (top, bottom) if part))
        return top, bottom

    def atoms(self, block: Atoms, every_port: bool = False) -> list[Atom]:
        """Return the atoms of `block` that are not about wires, with inputs traced through wires.

        Ports that carry the same value of one cause are merged, unless `every_port` is set.
        """
        reads: dict[Argument, tuple[tuple[str, Argument], ...]] = {}
        for row in block:
            found: list[tuple[str, Argument]] = []
            for parent, value in zip(self.graph.parents[row.variable], row.arguments, strict=True):
                if parent not in self.wires:
                    found.append((parent, value))
                elif isinstance(value, Row) and value.variable == parent:
                    found += reads[value]
                else:  # The query names the wire's level, which may stand for anything.
                    found += [(cause, Symbol(cause, parent)) for cause in self.ports[parent]]
            self.work.spend(len(found))
            reads[row] = tuple(found if every_port else dict.fromkeys(found))
        kept = [row for row in block if row.variable not in self.wires]
        return [Atom(row.variable, reads[row], block[row]) for row in kept]

    def factors(self, atoms: list[Atom]) -> list[list[Atom]]:
        """Split `atoms` into the groups that confounding, or a shared variable, joins."""
        first: dict[str, int] = {}
        links = []
        for at, atom in enumerate(atoms):
            links.append((at, first.setdefault(atom.variable, at)))
            links += [(at, first[v]) for v in self.projection.spouses[atom.variable] if v in first]
        return [[atoms[at] for at in group] for group in components(range(len(atoms)), links)]


def size_of(graph: Diagram) -> int:
    """Return the number of nodes plus the number of edges."""
    return len(graph.nodes) + len(graph.directed) + len(graph.bidirected)
