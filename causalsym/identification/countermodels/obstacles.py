"""The parts of a query that the data leave free, in some subgraph.

A latent node is treated as a *wire*: its value is the list of everything it reads. So an observed
variable reads its observed causes through *ports*, one for each edge or path of wires, and a latent
needed in two worlds shows as two ports that carry different values of one cause.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from causalsym.graphs.projection import project
from causalsym.identification.closing import Argument, Atoms, Closer, Row, components
from causalsym.identification.countermodels.instances import Instance
from causalsym.identification.hedges import descent
from causalsym.language.diagram import Diagram, Edge
from causalsym.language.expressions import (
    Add,
    Expectation,
    Negate,
    Number,
    Product,
    Ratio,
    Term,
    is_leaf,
)
from causalsym.language.node import Node, postorder
from causalsym.language.terms import Event, Literal, Symbol, Value
from causalsym.models.elimination import Budget
from causalsym.models.sampling import rising_edges

_PRIME = 2**61 - 1


class Atom(NamedTuple):
    """A mechanism gives `value` when its ports carry `reads`."""

    variable: str
    reads: tuple[tuple[str, Argument], ...]
    value: Argument


@dataclass(frozen=True)
class Obstacle:
    """Atoms, joined by confounding, whose joint probability can change unseen."""

    kind: str
    """A "conflict" fits in no one world, a "hidden" one involves a latent's value, and a "hedge"
    is seen by no table that leaves its variables alone."""
    atoms: list[Atom]


class Scene:
    """An instance, in a subgraph. A model of the subgraph is a model of the whole graph."""

    def __init__(self, instance: Instance, graph: Diagram, work: Budget) -> None:
        self.instance = instance
        self.graph = graph
        self.work = work
        self.wires = graph.hidden - instance.valued
        self._closer = Closer(graph)
        self._values: dict[Symbol, Value] = {s: Literal(v) for s, v in instance.values.items()}
        work.spend(200 + 5 * size_of(graph))

    @cached_property
    def projection(self) -> Diagram:
        return project(self.graph, [name for name in self.graph.nodes if name not in self.wires])

    @cached_property
    def ports(self) -> dict[str, list[str]]:
        """The cause that each port carries, for each variable and each wire."""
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
        pairs = self.instance.question.problem.monotone
        present = [pair for pair in pairs if all(name in self.projection.rank for name in pair)]
        return rising_edges(self.projection, present)

    @cached_property
    def free_blocks(self) -> list[Atoms]:
        """The blocks with an obstacle; none if they all cancel out of the query.

        Blocks get random numbers, and the query is worked out twice with other numbers for those
        that have an obstacle. That sees blocks cancel, and misses deeper cancelling.
        """
        rng = random.Random(0)
        numbers: dict[Any, tuple[int, int]] = {}
        free: list[Atoms] = []

        def number(key: Any, block: Atoms | None = None) -> tuple[int, int]:
            if key not in numbers:
                first = second = rng.randrange(1, _PRIME)
                if block and any(any(self.obstacles(f)) for f in self.factors(self.atoms(block))):
                    free.append(block)
                    second = rng.randrange(1, _PRIME)
                numbers[key] = first, second
            return numbers[key]

        def chance(term: Term) -> list[int]:
            events = self._events(term) + term.given
            top, bottom = (self._closer.close(e, self._values) for e in (events, term.given))
            if bottom is None:
                raise ZeroDivisionError
            if top is None:
                return [0, 0]
            self.work.spend(100 + 20 * (len(top.atoms) + len(bottom.atoms)))
            above, below = ({frozenset(b.items()): b for b in c.blocks} for c in (top, bottom))
            found = [1, 1]
            if top.equalities != bottom.equalities:
                found = list(number(frozenset(top.equalities.items())))
            for side, other, power in ((above, below, 1), (below, above, -1)):
                for key in [key for key in side if key not in other]:
                    pair = zip(found, number(key, side[key]), strict=True)
                    found = [a * pow(b, power, _PRIME) % _PRIME for a, b in pair]
            return [_scramble([v]) for v in found] if isinstance(term, Expectation) else found

        done: dict[Node, Sequence[int]] = {}
        try:
            for node in postorder(self.instance.question.query, is_leaf):
                if isinstance(node, Term):
                    done[node] = chance(node)
                elif is_leaf(node) and not isinstance(node, Number):
                    done[node] = number(node)
                else:
                    parts = [done[child] for child in node.children()]
                    done[node] = [_combine(node, [part[i] for part in parts]) for i in (0, 1)]
        except ZeroDivisionError:
            return []
        first, second = done[self.instance.question.query]
        return free if first != second else []

    def _events(self, term: Term) -> tuple[Event, ...]:
        if isinstance(term, Expectation):
            return (Event(term.of, Symbol(term.of.name, "")),)
        return term.events

    def atoms(self, block: Atoms, every_port: bool = False) -> list[Atom]:
        """Without the wires' own rows. Ports can be very many, so by default repeats are merged."""
        reads: dict[Argument, tuple[tuple[str, Argument], ...]] = {}
        for row in block:
            found: list[tuple[str, Argument]] = []
            for parent, value in zip(self.graph.parents[row.variable], row.arguments, strict=True):
                if parent not in self.wires:
                    found.append((parent, value))
                elif isinstance(value, Row) and value.variable == parent:
                    found += reads[value]
                elif every_port:  # The query names the wire's level, which may stand for anything.
                    found += [(cause, Symbol(cause, "")) for cause in self.ports[parent]]
            self.work.spend(len(found))
            reads[row] = tuple(found if every_port else dict.fromkeys(found))
        kept = [row for row in block if row.variable not in self.wires]
        return [Atom(row.variable, reads[row], block[row]) for row in kept]

    def factors(self, atoms: list[Atom]) -> list[list[Atom]]:
        first: dict[str, int] = {}
        links = []
        for at, atom in enumerate(atoms):
            links.append((at, first.setdefault(atom.variable, at)))
            links += [(at, first[v]) for v in self.projection.spouses[atom.variable] if v in first]
        return [[atoms[at] for at in group] for group in components(range(len(atoms)), links)]

    def obstacles(self, factor: list[Atom]) -> Iterator[Obstacle]:
        """In a factor, or in what is left of it when an atom is replaced by its complement.

        That removes a clash in a binary variable: one that has one value and is read at the
        other, or whose two responses monotonicity ties together.
        """
        queue, seen = [factor], set()
        for atoms in queue:
            self.work.spend(10 * len(atoms))
            reads = dict.fromkeys(read for atom in atoms for read in atom.reads)
            read = dict(reads.keys())
            names = [atom.variable for atom in atoms]
            clashing = [a for a in atoms if read.get(a.variable, a.value) is not a.value]
            if tied := self._tied(atoms):
                clashing = tied
            elif (
                len(read) < len(reads)
                or len(set(names)) < len(names)
                or any(len(self.instance.levels(atom.variable)) > 2 for atom in clashing)
            ):
                yield Obstacle("conflict", atoms)
            elif not self.instance.valued.isdisjoint([*names, *read]):
                yield Obstacle("hidden", atoms)
            elif self._is_hedged(set(names)):
                yield Obstacle("hedge", atoms)
            for dropped in clashing:
                for rest in self.factors([atom for atom in atoms if atom is not dropped]):
                    if (key := tuple(rest)) not in seen:
                        seen.add(key)
                        queue.append(rest)

    def _tied(self, atoms: list[Atom]) -> list[Atom]:
        rows: dict[str, list[Atom]] = {}
        for atom in atoms if self.rising else ():
            for other in rows.setdefault(atom.variable, []):
                causes = {cause for cause, _ in set(atom.reads).symmetric_difference(other.reads)}
                is_binary = len(self.instance.levels(atom.variable)) == 2
                if is_binary and len(causes) == 1 and (*causes, atom.variable) in self.rising:
                    return [other, atom]
            rows[atom.variable].append(atom)
        return []

    def _is_hedged(self, members: set[str]) -> bool:
        experiments = self.instance.question.experiments
        return experiments is not None and all(
            len(descent(self.projection, members, do)[-1]) > len(members)
            for do in experiments
            if members.isdisjoint(do)
        )


def size_of(graph: Diagram) -> int:
    return len(graph.nodes) + len(graph.directed) + len(graph.bidirected)


def _combine(node: Node, parts: list[int]) -> int:
    match node:
        case Number():
            return node.value.numerator * pow(node.value.denominator, -1, _PRIME) % _PRIME
        case Add():
            return sum(parts) % _PRIME
        case Negate():
            return -parts[0] % _PRIME
        case Ratio():
            if not parts[1]:
                raise ZeroDivisionError
            return parts[0] * pow(parts[1], -1, _PRIME) % _PRIME
        case Product():
            result = 1
            for part in parts:
                result = result * part % _PRIME
            return result
    return _scramble(parts)


def _scramble(parts: list[int]) -> int:
    """Stands for a sum over levels, out of which no factor cancels."""
    return parts[-1] and pow(3, parts[-1], _PRIME)
