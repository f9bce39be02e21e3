"""Districts: the sets of nodes that bidirected edges connect."""

from collections.abc import Collection, Container, Iterable, Mapping

from causalsym.language.diagram import Diagram


def district(graph: Diagram, seeds: Iterable[str], within: Container[str]) -> set[str]:
    """`seeds`, and what bidirected paths through `within` join to them. Visits nothing else."""
    return spread([graph.spouses], list(seeds), within)


def spread(
    links: Iterable[Mapping[str, list[str]]], start: Collection[str], within: Container[str]
) -> set[str]:
    """`start`, and what any of `links` lead to from it without leaving `within`."""
    found, queue = set(start), list(start)
    for node in queue:
        for neighbours in links:
            for other in neighbours[node]:
                if other not in found and other in within:
                    found.add(other)
                    queue.append(other)
    return found
