"""The causal diagram as plain immutable data, and the general search for reachable nodes.

A diagram is acyclic, with directed and bidirected edges. A node's *spouses* are its neighbours
along bidirected edges, and its *rank* is its position in a fixed topological order.
"""

from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from heapq import heappop, heappush
from itertools import filterfalse
from numbers import Integral
from types import MappingProxyType
from typing import Any

from causalsym.errors import GraphError, suggestion
from causalsym.language.node import Memo, T
from causalsym.language.terms import Symbol, Variable

Edge = tuple[str, str]
Neighbours = Mapping[str, tuple[str, ...]]

ROLES = ("latent", "exposure", "outcome", "adjusted", "selected")


class Diagram:
    """A causal diagram.

    Nodes and edges keep the order in which they were first given; repeats are dropped.
    """

    nodes: tuple[str, ...]
    directed: tuple[Edge, ...]
    bidirected: tuple[Edge, ...]
    roles: Mapping[str, tuple[str, ...]]
    """The nodes that bear each mark of `ROLES`."""
    latent: tuple[str, ...]
    positions: Mapping[str, tuple[float, float]]
    """Where each node is drawn. As in dagitty, y grows downwards."""
    parents: Neighbours
    children: Neighbours
    spouses: Neighbours
    """Neighbours along bidirected edges."""
    rank: MappingProxyType[str, int]
    """Each node's place in a topological order; iterating gives that order."""

    def __init__(
        self,
        nodes: Iterable[str] = (),
        directed: Iterable[Edge] = (),
        bidirected: Iterable[Edge] = (),
        roles: Mapping[str, Iterable[str]] | None = None,
        positions: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        pairs: dict[Edge, None] = {}
        for a, b in bidirected:
            if a == b:
                raise GraphError(f"{a} <-> {a} joins a variable to itself")
            if (b, a) not in pairs:
                pairs[a, b] = None
        arrows = tuple(dict.fromkeys(directed))
        marks = {role: tuple(dict.fromkeys((roles or {}).get(role, ()))) for role in ROLES}
        mentioned = [name for group in (*arrows, *pairs, *marks.values()) for name in group]
        names = tuple(dict.fromkeys([*nodes, *mentioned]))
        vars(self).update(
            nodes=names,
            directed=arrows,
            bidirected=tuple(pairs),
            roles=MappingProxyType(marks),
            latent=marks["latent"],
            positions=MappingProxyType({v: tuple(at) for v, at in (positions or {}).items()}),
            parents=_neighbours(names, [(child, parent) for parent, child in arrows]),
            children=_neighbours(names, arrows),
            spouses=_neighbours(names, [end for a, b in pairs for end in ((a, b), (b, a))]),
        )
        vars(self)["rank"] = MappingProxyType(
            {v: place for place, v in enumerate(self._topological_order())}
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a graph never changes; make a new one")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a graph never changes; make a new one")

    def __reduce__(self) -> tuple[Any, ...]:
        return Diagram, self.parts

    @property
    def parts(self) -> tuple[Any, ...]:
        """The constructor arguments that rebuild this diagram."""
        return self.nodes, self.directed, self.bidirected, dict(self.roles), dict(self.positions)

    def _topological_order(self) -> list[str]:
        """Return the nodes with parents first, and ties in the given order. Raise on a cycle."""
        place = {node: index for index, node in enumerate(self.nodes)}
        waiting = {node: len(parents) for node, parents in self.parents.items()}
        ready = [place[node] for node, count in waiting.items() if not count]
        order = []
        while ready:
            node = self.nodes[heappop(ready)]
            order.append(node)
            for child in self.children[node]:
                waiting[child] -= 1
                if not waiting[child]:
                    heappush(ready, place[child])
        if len(order) < len(self.nodes):
            cycle = self._find_cycle(waiting)
            if len(cycle) > 60:
                cycle[50:-10] = [f"({len(cycle) - 60:,} more)"]
            raise GraphError(f"the graph has a cycle: {' -> '.join(cycle)}")
        return order

    def _find_cycle(self, waiting: Mapping[str, int]) -> list[str]:
        """Return a directed cycle. `waiting` counts each node's unsorted parents."""
        node = next(node for node in self.nodes if waiting[node])
        trail: dict[str, int] = {}
        while node not in trail:
            trail[node] = len(trail)
            node = next(parent for parent in self.parents[node] if waiting[parent])
        return [node, *reversed(list(trail)[trail[node] :])]

    @cached_property
    def hidden(self) -> frozenset[str]:
        """The latent nodes, for membership tests."""
        return frozenset(self.latent)

    @cached_property
    def observed(self) -> tuple[str, ...]:
        return (
            tuple(filterfalse(self.hidden.__contains__, self.nodes)) if self.latent else self.nodes
        )

    @cached_property
    def visible(self) -> frozenset[str]:
        """The observed nodes, for membership tests."""
        return frozenset(self.observed)

    @cached_property
    def factual(self) -> Mapping[str, Variable]:
        """Each node as a `Variable` of the factual world, kept because building one is slow."""
        return Memo(Variable)

    @cached_property
    def by_lower_case(self) -> Mapping[str, str | tuple[str, ...]]:
        """A map from a lower-cased name to its node, which `in_any_case` looks up.

        If two names differ only in case, every value is a tuple of nodes. Tuples are avoided
        otherwise, because they are slow to build.
        """
        lowered = list(map(str.lower, self.nodes))
        found: dict[str, Any] = dict(zip(lowered, self.nodes, strict=True))
        if len(found) < len(lowered):
            found = dict.fromkeys(found, ())
            for lower, node in zip(lowered, self.nodes, strict=True):
                found[lower] += (node,)
        return MappingProxyType(found)

    def in_any_case(self, text: str) -> tuple[str, ...]:
        """Return the variables whose names differ from `text` at most in case."""
        found = self.by_lower_case.get(text.lower(), ())
        return (found,) if isinstance(found, str) else found

    def with_observed(self, keep: Container[str]) -> "Diagram":
        """Return a diagram with the same edges, in which exactly the nodes in `keep` are observed.

        Other roles and positions are dropped.
        """
        latent = [node for node in self.nodes if node not in keep]
        return Diagram(self.nodes, self.directed, self.bidirected, {"latent": latent})

    def symbol(self, name: str) -> Symbol:
        """Return the default symbol for a value of the variable `name`, such as x for X.

        The name keeps its case if another variable has the same lower-case spelling.
        """
        return Symbol(name, name.lower() if len(self.in_any_case(name)) < 2 else name)

    def require(self, names: Iterable[str]) -> None:
        """Raise a `GraphError` if any of `names` is not a node."""
        for name in names:
            if name not in self.rank:
                hint = suggestion(str(name), self.nodes)
                raise GraphError(f"the graph has no variable {name}{hint}")

    def ordered(self, names: Iterable[str]) -> list[str]:
        """Return `names` in topological order."""
        return sorted(names, key=self.rank.__getitem__)

    @cached_property
    def _identity(self) -> tuple[frozenset[object], ...]:
        confounded = frozenset(frozenset(edge) for edge in self.bidirected)
        return frozenset(self.nodes), frozenset(self.directed), confounded, self.hidden

    def __eq__(self, other: object) -> bool:
        """Compare nodes, edges and latents; order, positions and other roles do not count."""
        return isinstance(other, Diagram) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)


def names_in(argument: str, names: Any) -> list[str]:
    """Convert a user's argument (None, a name or several names) to a list of variable names.

    An integer stands for its text, as in networkx. `argument` is the parameter's name, for errors.
    """
    if isinstance(names, str) or not isinstance(names, Iterable) or not getattr(names, "ndim", 1):
        names = [] if names is None else [names]
    listed = list(names)
    for place, name in enumerate(listed):
        if type(name) is not str:
            if not isinstance(name, (str, Integral)):
                raise GraphError(f"{argument} takes names as text, not {name!r:.60}")
            listed[place] = str(name)
    return listed


def _neighbours(nodes: Iterable[str], edges: Iterable[Edge]) -> Neighbours:
    """Return a read-only map from each node to the ends of the edges that start at that node."""
    ends: dict[str, list[str]] = {}
    for start, end in edges:
        ends.setdefault(start, []).append(end)
    return MappingProxyType(dict.fromkeys(nodes, ()) | {v: tuple(ends[v]) for v in ends})


def walk(
    start: Iterable[T],
    *links: Mapping[T, Iterable[T]],
    within: Container[T] | None = None,
    avoiding: Container[T] = (),
    stop_at: Container[T] = (),
    until: Container[T] = (),
    most: int | None = None,
) -> dict[T, T]:
    """Search breadth first from `start`, and map each node reached to its predecessor.

    Each of `links` is an adjacency map, such as `graph.parents`. A start node maps to itself. The
    search enters only nodes of `within` and none of `avoiding`. It enters nodes of `stop_at` but
    does not leave them. It ends early at a node of `until`, or with more than `most` nodes.
    """
    found = {node: node for node in start}
    queue = list(found)
    for node in queue:
        if node in until or (most is not None and len(queue) > most):
            break
        for neighbours in () if node in stop_at else links:
            for other in neighbours[node]:
                if (
                    other not in found
                    and other not in avoiding
                    and (within is None or other in within)
                ):
                    found[other] = node
                    queue.append(other)
    return found


def reach(
    neighbours: Mapping[str, Iterable[str]],
    start: Iterable[str],
    avoiding: Iterable[str] = (),
    within: Container[str] | None = None,
) -> set[str]:
    """Return the set of nodes that `walk` reaches from `start`, the start included.

    For example, `reach(graph.parents, ["Y"])` is Y and its ancestors.
    """
    return set(walk(start, neighbours, within=within, avoiding=set(avoiding)))
