"""Districts and hedges: whether one distribution identifies a Q-factor Q[C] (Tian and Pearl)."""

from collections.abc import Collection, Container, Iterable
from typing import Any

from causalsym.language.diagram import Diagram, reach


def district(graph: Diagram, seeds: Iterable[str], within: Container[str]) -> set[str]:
    """Return `seeds` and the nodes that bidirected paths through `within` join to them."""
    return reach(graph.spouses, seeds, within=within)


def district_chain(
    graph: Diagram, component: Collection[str], do: Collection[str]
) -> list[set[str]]:
    """Return Tian's chain of shrinking districts around C, the `component`.

    The Q-factor of each set gives that of the next. Q[C] is identified from `P(rest | do(do))`
    exactly when the last set is C itself; otherwise that set is the hedge. The graph has no latent
    nodes, and C is connected by `<->` and disjoint from `do`. Nodes earlier than all of C's
    district in the topological order are not visited.
    """
    scope = district(graph, component, Stretch(graph, 0, do))
    if len(scope) > len(component):
        stretch = Stretch.over(graph, scope, do)
        scope = district(graph, component, reach(graph.parents, component, within=stretch))
    chain = [scope]
    while len(chain[-1]) > len(component):
        causes = reach(graph.parents, component, within=chain[-1])
        if len(causes) == len(chain[-1]):
            break
        chain.append(district(graph, component, causes))
    return chain


def least_hedge(graph: Diagram, component: Collection[str], hedge: set[str]) -> set[str]:
    """Return a hedge for `component` inside `hedge`, from which no variable can be dropped."""
    for name in graph.ordered(hedge.difference(component)):
        if name in hedge:
            outside = {s for v in hedge for s in graph.spouses[v] if s not in hedge} | {name}
            smaller = district_chain(graph, component, outside)[-1]
            hedge = smaller if len(smaller) > len(component) else hedge
    return hedge


class Stretch:
    """The set of nodes from position `floor` on in the topological order, except those in `do`."""

    def __init__(self, graph: Diagram, floor: int, do: Iterable[str]) -> None:
        self._rank, self._floor, self._do = graph.rank, floor, set(do)

    @classmethod
    def over(cls, graph: Diagram, names: Iterable[str], do: Iterable[str]) -> "Stretch":
        """Return the stretch that starts at the earliest of `names`."""
        return cls(graph, min(map(graph.rank.__getitem__, names)), do)

    def __contains__(self, name: Any) -> bool:
        return self._rank[name] >= self._floor and name not in self._do
