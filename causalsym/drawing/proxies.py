"""A missingness graph as papers draw it: beside X and its indicator, the recorded value X*."""

from collections.abc import Sequence

from causalsym.drawing.highlight import Mark
from causalsym.language.diagram import Diagram, Edge


def with_proxies(graph: Diagram, gaps: Sequence[Edge]) -> tuple[Diagram, dict[str, str], Mark]:
    """Add a proxy node X* for each pair (X, missingness indicator) in `gaps`.

    Return the new graph, a map from each proxy to its variable, and a mark on what was added.
    """
    proxies, arrows, positions = dict[str, str](), list[Edge](), dict(graph.positions)
    for pair in gaps:
        if (proxy := f"{pair[0]}*") not in graph.rank and all(v in graph.rank for v in pair):
            proxies[proxy] = pair[0]
            arrows += [(name, proxy) for name in pair]
            if all(name in positions for name in pair):
                one, other = (complex(*positions[name]) for name in pair)
                beside = (one + other) / 2 + (other - one) * 0.3j
                positions[proxy] = beside.real, beside.imag
    mark = Mark("faint", "starred: the value as recorded, or a gap", tuple(proxies), tuple(arrows))
    if proxies:
        edges = [*graph.directed, *arrows]
        graph = Diagram(graph.nodes, edges, graph.bidirected, graph.roles, positions)
    return graph, proxies, mark
