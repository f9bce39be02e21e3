"""Adjustment sets: the Z for which `P(y | do(x)) = sum_<z> P(y | x, z) P(z)` in every model.

The criterion is complete. Z qualifies exactly when it holds no descendant of a node that follows X
on a causal path to Y, and separates X from Y once the first edge of each such path is removed.
Paths meet X only at their start. Unlike the back-door criterion, it allows harmless descendants
of X, and several treatments.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

from causalsym.graphs.separation import Path, open_path
from causalsym.graphs.separator_search import Separators
from causalsym.graphs.separators import minimal_separators, smallest_separator
from causalsym.language.diagram import Diagram, reach


class Adjustment:
    """The adjustment criterion for the total effect of `treatments` on `outcomes`.

    Sets are listed in the graph's node order.
    """

    def __init__(self, graph: Diagram, treatments: Iterable[str], outcomes: Iterable[str]) -> None:
        self.graph, self.treatments, self.outcomes = graph, set(treatments), set(outcomes)
        causes = reach(graph.parents, self.outcomes, avoiding=self.treatments)
        self.on_causal_paths = causes & reach(graph.children, self.treatments)
        self.forbidden = reach(graph.children, self.on_causal_paths, avoiding=self.treatments)

    @cached_property
    def back_door_graph(self) -> Diagram:
        """The proper back-door graph: the first edge of each causal path is removed."""
        graph, xs, onward = self.graph, self.treatments, self.on_causal_paths
        directed = [(a, b) for a, b in graph.directed if a not in xs or b not in onward]
        return Diagram(graph.nodes, directed, graph.bidirected, graph.roles)

    def open_path(self, covariates: Iterable[str]) -> Path | None:
        """Return a non-causal path that `covariates` leave open, or None if they block all."""
        return open_path(self.back_door_graph, self.treatments, self.outcomes, covariates)

    def forbidden_by(self, node: str) -> str:
        """Return the node on a causal path that explains why `node` must not be adjusted for.

        It is the last such node among `node` and its ancestors.
        """
        above = reach(self.graph.parents, [node], avoiding=self.treatments)
        return self.graph.ordered(above & self.on_causal_paths)[-1]

    def minimal_sets(
        self, always: Iterable[str] = (), never: Iterable[str] = ()
    ) -> Iterator[tuple[str, ...]]:
        """Yield each minimal adjustment set that includes `always` and excludes `never`."""
        search = self._separator_search(always, never)
        return map(self._in_node_order, minimal_separators(search) if search else ())

    def smallest_set(
        self, always: Iterable[str] = (), never: Iterable[str] = ()
    ) -> tuple[str, ...] | None:
        """Return a smallest adjustment set with all of `always` and none of `never`, or None."""
        search = self._separator_search(always, never)
        found = smallest_separator(search) if search else None
        return None if found is None else self._in_node_order(found)

    def _separator_search(self, always: Iterable[str], never: Iterable[str]) -> Separators | None:
        """Return the search for adjustment sets; None if `always` has a node that is ruled out."""
        always, never = set(always), self.forbidden.union(never)
        if not always.isdisjoint(never):
            return None
        return Separators(self.back_door_graph, self.treatments, self.outcomes, always, never)

    def _in_node_order(self, names: list[str]) -> tuple[str, ...]:
        return tuple(filter(set(names).__contains__, self.graph.nodes))
