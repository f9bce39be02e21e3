"""A graph with nodes numbered by *rank*, their topological position, for fast whole-graph search.

Lists read roughly in order stay in the processor's cache, where sets of names do not: at 100,000
nodes they are several times quicker.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain

from causalsym.language.diagram import Diagram

Neighbours = list[tuple[int, ...]]


class Indexed:
    """A diagram's parents, children and spouses, as adjacency lists indexed by rank."""

    def __init__(self, graph: Diagram) -> None:
        self.names, self._children = list(graph.rank), graph.children
        # A plain dict answers twice as fast as the graph's read-only view of one.
        self.rank_of = graph.rank.copy().__getitem__
        self._ranks = list(map(self.rank_of, graph.nodes))
        self.parents, self.spouses = self._by_rank(graph.parents), self._by_rank(graph.spouses)

    @staticmethod
    def of(graph: Diagram) -> "Indexed":
        """Return the indexed form of `graph`, which is built once and cached on the graph."""
        if "_indexed" not in vars(graph):
            vars(graph)["_indexed"] = Indexed(graph)
        found: Indexed = vars(graph)["_indexed"]
        return found

    @cached_property
    def children(self) -> Neighbours:
        return self._by_rank(self._children)

    def ranks(self, names: Iterable[str]) -> set[int]:
        return set(map(self.rank_of, names))

    def cut(self, into: set[int], out_of: set[int]) -> tuple[Neighbours, Neighbours, Neighbours]:
        """Return parents, children and spouses without the edges into `into` or out of `out_of`."""
        return (
            _without_edges(self.parents, self.children, into, out_of),
            _without_edges(self.children, self.parents, out_of, into),
            _without_edges(self.spouses, self.spouses, into, into),
        )

    def _by_rank(self, neighbours: Mapping[str, tuple[str, ...]]) -> Neighbours:
        """Convert an adjacency map, which must be in the graph's node order, to lists by rank."""
        flat, end = tuple(map(self.rank_of, chain.from_iterable(neighbours.values()))), 0
        rows: Neighbours = [()] * len(self.names)
        for node, names in zip(self._ranks, neighbours.values(), strict=True):
            if names:
                rows[node] = flat[end : (end := end + len(names))]
        return rows


def _without_edges(
    step: Neighbours, back: Neighbours, starts: set[int], ends: set[int]
) -> Neighbours:
    """Return the adjacency lists `step` without the edges from `starts` or to `ends`.

    `back` holds the same edges as `step`, reversed.
    """
    if not starts and not ends:
        return step
    step = step.copy()
    for node in {node for end in ends for node in back[end]}:
        step[node] = tuple([other for other in step[node] if other not in ends])
    for node in starts:
        step[node] = ()
    return step
