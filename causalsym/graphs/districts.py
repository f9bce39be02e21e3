"""Districts: the sets of nodes that bidirected edges connect."""

from collections.abc import Container, Iterable

from causalsym.language.diagram import Diagram


def district(graph: Diagram, seeds: Iterable[str], within: Container[str]) -> set[str]:
    """`seeds`, and what bidirected paths through `within` join to them. Visits nothing else."""
    spouses, found = graph.spouses, set(seeds)
    queue = list(found)
    for node in queue:
        for other in spouses[node]:
            if other not in found and other in within:
                found.add(other)
                queue.append(other)
    return found
