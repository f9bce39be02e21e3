"""Every minimal separator, a smallest one, and the independences that data can test."""

from collections.abc import Iterator
from itertools import islice

from causalsym.graphs.inseparable import inseparable_masks
from causalsym.graphs.separator_search import Separators
from causalsym.language.diagram import Diagram


def minimal_separators(search: Separators) -> Iterator[list[str]]:
    """Yield every minimal separator once, with polynomial delay.

    From the separator nearest to the left, move one member at a time to the left side. The members
    tried before it must stay, so that no separator is found twice.
    """
    first = search.nearest(search.left, search.right)
    stack: list[tuple[set[int], frozenset[int]]] = [] if first is None else [(first, frozenset())]
    while stack:
        separator, staying = stack.pop()
        yield search.names(separator)
        left_side = search.side(search.left, separator)
        for node in sorted(separator - staying - search.beside_right):
            further = search.nearest([*left_side, node], search.right)
            if further is not None and staying <= further:
                stack.append((further, staying))
            staying |= {node}


def smallest_separator(search: Separators) -> list[str] | None:
    """Return a separator with the fewest nodes, or None if there is no separator.

    It is a minimum vertex cut in the moral graph, where a district and its parents are all joined.
    """
    nearest = search.nearest(search.right, search.left)
    if nearest is None or len(nearest) < 2:
        return None if nearest is None else search.names(nearest)

    import networkx as nx

    network, region = nx.DiGraph(), set(search.region)
    confounding = nx.Graph({v: region.intersection(search.spouses[v]) for v in region})
    for hub, district in enumerate(nx.connected_components(confounding)):
        for node in district.union(*[search.parents[member] for member in district]):
            network.add_edges_from([(("out", node), hub), (hub, ("in", node))])
    candidates = set(filter(search.is_candidate, region))
    network.add_edges_from([(("in", node), ("out", node)) for node in region])
    network.add_edges_from([(("in", node), ("out", node)) for node in candidates], capacity=1)
    network.add_edges_from([("left", ("in", node)) for node in search.left])
    network.add_edges_from([(("out", node), "right") for node in search.right])
    _, (near, far) = nx.minimum_cut(network, "left", "right", flow_func=nx.flow.dinitz)
    return search.names({v for v in candidates if ("in", v) in near and ("out", v) in far})


def testable_independences(
    graph: Diagram, per_pair: int | None = None
) -> Iterator[tuple[str, str, list[str]]]:
    """Yield (left, right, separator) for each pair of observed nodes and each minimal separator.

    `per_pair` limits the separators for one pair. The data hold only selected units, so every
    separator includes the selected nodes.
    """
    selected, rank = graph.roles["selected"], graph.rank
    names = [name for name in graph.observed if name not in selected]
    ranks = [rank[name] for name in names]
    inseparable, failures = [0] * len(rank), 0
    for place, (left, a) in enumerate(zip(names, ranks, strict=True), 1):
        adjacent = {*graph.parents[left], *graph.children[left], *graph.spouses[left]}
        for right, b in zip(names[place:], ranks[place:], strict=True):
            if inseparable[b] >> a & 1 or inseparable[a] >> b & 1 or right in adjacent:
                continue
            search = Separators(graph, [left], [right], always=selected)
            separator = None
            for separator in islice(minimal_separators(search), per_pair):
                yield left, right, separator
            # The masks take quadratic space, so they wait until failures have cost about as much.
            if separator is None and (failures := failures + 1) == 1 + len(rank) // 100:
                inseparable = inseparable_masks(graph)
