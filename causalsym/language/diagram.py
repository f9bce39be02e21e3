"""An acyclic graph with directed and bidirected edges, as plain immutable data."""

from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from heapq import heappop, heappush

from causalsym.errors import GraphError, suggestion
from causalsym.language.terms import Symbol

Edge = tuple[str, str]

ROLES = ("latent", "exposure", "outcome", "adjusted", "selected")


class Diagram:
    """Nodes and edges keep the order in which they were first given; repeats are dropped."""

    def __init__(
        self,
        nodes: Iterable[str] = (),
        directed: Iterable[Edge] = (),
        bidirected: Iterable[Edge] = (),
        roles: Mapping[str, Iterable[str]] | None = None,
        positions: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        self.directed = tuple(dict.fromkeys(directed))
        pairs: dict[Edge, None] = {}
        for a, b in bidirected:
            if a == b:
                raise GraphError(f"{a} <-> {a} joins a variable to itself")
            if (b, a) not in pairs:
                pairs[a, b] = None
        self.bidirected = tuple(pairs)
        self.roles = {role: tuple(dict.fromkeys((roles or {}).get(role, ()))) for role in ROLES}
        self.latent = self.roles["latent"]
        self.positions = dict(positions or {})
        """As dagitty gives them: y grows downwards."""

        mentioned = (*self.directed, *self.bidirected, *self.roles.values())
        self.nodes = tuple(dict.fromkeys([*nodes, *[v for group in mentioned for v in group]]))
        self.parents: dict[str, list[str]] = {node: [] for node in self.nodes}
        self.children: dict[str, list[str]] = {node: [] for node in self.nodes}
        self.spouses: dict[str, list[str]] = {node: [] for node in self.nodes}
        """Neighbours along bidirected edges."""
        for parent, child in self.directed:
            self.parents[child].append(parent)
            self.children[parent].append(child)
        for a, b in self.bidirected:
            self.spouses[a].append(b)
            self.spouses[b].append(a)
        self.rank = {node: place for place, node in enumerate(self._sort())}
        """Each node's place in a topological order; iterating gives that order."""

    def _sort(self) -> list[str]:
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
            cycle = self._cycle(waiting)
            if len(cycle) > 60:
                cycle[50:-10] = [f"({len(cycle) - 60:,} more)"]
            raise GraphError(f"the graph has a cycle: {' -> '.join(cycle)}")
        return order

    def _cycle(self, waiting: Mapping[str, int]) -> list[str]:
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
        return tuple([node for node in self.nodes if node not in self.hidden])

    @cached_property
    def by_lower_case(self) -> Mapping[str, tuple[str, ...]]:
        # Tuples of strings, unlike lists, cost the garbage collector nothing in a huge graph.
        found: dict[str, tuple[str, ...]] = {}
        for node in self.nodes:
            lower = node.lower()
            found[lower] = (*found[lower], node) if lower in found else (node,)
        return found

    def showing(self, keep: Container[str]) -> "Diagram":
        """The same edges, with every node outside `keep` latent."""
        latent = [node for node in self.nodes if node not in keep]
        return Diagram(self.nodes, self.directed, self.bidirected, {"latent": latent})

    def symbol(self, name: str) -> Symbol:
        """The plain symbol of a variable: its name in lower case, unless another has that too."""
        lower = name.lower()
        return Symbol(name, lower if len(self.by_lower_case.get(lower, ())) < 2 else name)

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.rank:
                hint = suggestion(str(name), self.nodes)
                raise GraphError(f"the graph has no variable {name}{hint}")

    def ordered(self, names: Iterable[str]) -> list[str]:
        """In topological order."""
        return sorted(names, key=self.rank.__getitem__)

    @cached_property
    def _identity(self) -> tuple[frozenset[object], ...]:
        confounded = frozenset(frozenset(edge) for edge in self.bidirected)
        return frozenset(self.nodes), frozenset(self.directed), confounded, self.hidden

    def __eq__(self, other: object) -> bool:
        """The same nodes, edges and latents; order, positions and other marks do not count."""
        return isinstance(other, Diagram) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)


def reach(
    neighbours: Mapping[str, Iterable[str]],
    start: Iterable[str],
    avoiding: Iterable[str] = (),
) -> set[str]:
    """`start` and all that it leads to without entering `avoiding`.

    `reach(graph.parents, ...)` gives ancestors and `reach(graph.children, ...)` descendants.
    """
    queue = list(start)
    walls = set(avoiding).difference(queue)
    found = walls.union(queue)
    for node in queue:
        for other in neighbours[node]:
            if other not in found:
                found.add(other)
                queue.append(other)
    return set(queue) if walls else found
