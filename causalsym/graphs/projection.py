"""Latent projection: the graph over some nodes that keeps every separation and effect among them.

It has `A -> B` where a directed path runs from A to B through hidden nodes only, and `A <-> B`
where a path through hidden nodes only has no collider and an arrowhead at both ends.
"""

from collections.abc import Iterable

from causalsym.errors import LimitError
from causalsym.language.diagram import Diagram, Edge, walk

MAX_NEW_EDGES = 5_000_000

_NOTHING: frozenset[str] = frozenset()


def project(graph: Diagram, keep: Iterable[str]) -> Diagram:
    """Return the latent projection onto `keep`. The nodes keep their order and their roles."""
    kept = set(keep)
    if len(kept) == len(graph.nodes):
        return graph
    nodes = [node for node in graph.nodes if node in kept]
    hidden = _hidden_ancestors(graph, nodes, kept)
    below = _kept_below(graph, hidden, kept)

    def shares_a_cause_with(node: str, found: frozenset[str]) -> frozenset[str]:
        """Return `found` and the kept nodes that share a hidden common cause with `node`."""
        for other in graph.parents[node]:
            if other not in kept and (more := confounded[other]) is not found:
                found = _union(found, more)
        for other in graph.spouses[node]:
            found = _union(found, frozenset([other]) if other in kept else below.get(other, found))
        return found

    confounded: dict[str, frozenset[str]] = {}
    for node in hidden:
        confounded[node] = shares_a_cause_with(node, below[node])

    place = {node: index for index, node in enumerate(nodes)}
    directed = [edge for edge in graph.directed if edge[0] in kept and edge[1] in kept]
    bidirected = [edge for edge in graph.bidirected if edge[0] in kept and edge[1] in kept]
    most = len(directed) + len(bidirected) + MAX_NEW_EDGES

    def edges_from(node: str, others: Iterable[str]) -> list[Edge]:
        _check_size(len(directed) + len(bidirected), most)
        return [(node, other) for other in sorted(others, key=place.__getitem__)]

    for node in nodes:
        if through := [below[child] for child in graph.children[node] if child in below]:
            directed += edges_from(node, _NOTHING.union(*through))
        if others := shares_a_cause_with(node, _NOTHING):
            bidirected += edges_from(node, [v for v in others if place[v] > place[node]])
    roles = {role: [v for v in names if v in kept] for role, names in graph.roles.items()}
    positions = {node: at for node, at in graph.positions.items() if node in kept}
    return Diagram(nodes, directed, bidirected, roles, positions)


def _hidden_ancestors(graph: Diagram, nodes: list[str], kept: set[str]) -> list[str]:
    """Return the hidden ancestors of the kept nodes, in topological order.

    No other hidden node affects the projection.
    """
    return graph.ordered(walk(nodes, graph.parents, avoiding=kept).keys() - kept)


def _kept_below(graph: Diagram, hidden: list[str], kept: set[str]) -> dict[str, frozenset[str]]:
    """Map each hidden node to the kept nodes that it reaches by directed paths of hidden nodes."""
    below: dict[str, frozenset[str]] = {}
    for node in reversed(hidden):
        found, direct = _NOTHING, []
        for child in graph.children[node]:
            if child in kept:
                direct.append(child)
            elif (more := below.get(child, found)) is not found:
                found = _union(found, more)
        below[node] = found = _union(found, frozenset(direct)) if direct else found
        _check_size(len(found) * (len(found) - 1) // 2, MAX_NEW_EDGES)
    return below


def _union(first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
    """Return the union, reusing a set that contains the other, so a hidden chain shares one set."""
    return second if first <= second else first if second <= first else first | second


def _check_size(edges: int, most: int) -> None:
    if edges > most:
        raise LimitError(f"hiding these variables would add more than {MAX_NEW_EDGES:,} edges")
