"""Every minimal separator, a smallest one, and the independences that data can test."""

from collections.abc import Iterator
from itertools import combinations, islice

from causalsym.graphs.districts import district
from causalsym.graphs.separation import Separators
from causalsym.language.diagram import Diagram


def minimal_separators(search: Separators) -> Iterator[set[str]]:
    """Each once, after polynomial delay.

    From the separator nearest to the left, move one member at a time to the left side. The members
    tried before it must stay, which keeps the branches apart.
    """
    first = search.nearest(search.left, search.right)
    stack: list[tuple[set[str], frozenset[str]]] = [] if first is None else [(first, frozenset())]
    while stack:
        separator, staying = stack.pop()
        yield separator | search.always
        left_side = search.flood(search.left, separator)[0]
        for node in search.graph.ordered(separator - staying):
            further = search.nearest(left_side | {node}, search.right)
            if further is not None and staying <= further:
                stack.append((further, staying))
            staying |= {node}


def smallest_separator(search: Separators) -> set[str] | None:
    """A minimum vertex cut in the moral graph, where a district and its parents are all joined."""
    nearest = search.nearest(search.right, search.left)
    if nearest is None or len(nearest) < 2:
        return None if nearest is None else nearest | search.always

    import networkx as nx

    graph, network = search.graph, nx.DiGraph()
    enterable = search.region - search.cut_in
    hubs: dict[str, tuple[str, str]] = {}
    for node in graph.ordered(search.region):
        members = [node]
        if node in enterable:
            members += [parent for parent in graph.parents[node] if parent not in search.cut_out]
            if node not in hubs:
                hubs |= dict.fromkeys(district(graph, [node], enterable), ("hub", node))
        hub = hubs.get(node, ("hub", node))
        for member in members:
            network.add_edges_from([(("out", member), hub), (hub, ("in", member))])
        if node in search.candidates:
            network.add_edge(("in", node), ("out", node), capacity=1)
        elif node not in search.always:
            network.add_edge(("in", node), ("out", node))
    network.add_edges_from([("left", ("in", node)) for node in search.left])
    network.add_edges_from([(("out", node), "right") for node in search.right])
    _, (near, far) = nx.minimum_cut(network, "left", "right")
    return {v for v in search.candidates if ("in", v) in near and ("out", v) in far} | search.always


def testable_independences(
    graph: Diagram, per_pair: int | None = None
) -> Iterator[tuple[str, str, set[str]]]:
    """Each pair of observed nodes with each of its minimal separators.

    The data hold only selected units, so every separator includes the selected nodes.
    """
    selected = graph.roles["selected"]
    for left, right in combinations([v for v in graph.observed if v not in selected], 2):
        if right not in (*graph.parents[left], *graph.children[left], *graph.spouses[left]):
            search = Separators(graph, [left], [right], always=selected)
            for separator in islice(minimal_separators(search), per_pair):
                yield left, right, separator
