"""Whether one district's factor Q[C] can be had from one table (Tian and Pearl)."""

from collections.abc import Collection

from causalsym.language.diagram import Diagram


def descent(graph: Diagram, component: Collection[str], do: Collection[str]) -> list[set[str]]:
    """Ever smaller districts T around C, each of whose factors gives the next.

    Q[C] is identified from the table `P(rest | do(do))` exactly when the last set is C itself;
    otherwise that set is the hedge. The graph has no latent nodes, C is connected by `<->` and
    is disjoint from `do`. Only C's district is walked.
    """
    chain = [_spread(graph.spouses, component, graph.rank.keys(), do)]
    while len(chain[-1]) > len(component):
        ancestors = _spread(graph.parents, component, chain[-1], ())
        if len(ancestors) == len(chain[-1]):
            break
        chain.append(_spread(graph.spouses, component, ancestors, ()))
    return chain


def _spread(
    neighbours: dict[str, list[str]],
    start: Collection[str],
    within: Collection[str],
    outside: Collection[str],
) -> set[str]:
    found = set(start)
    queue = list(start)
    for node in queue:
        for other in neighbours[node]:
            if other not in found and other in within and other not in outside:
                found.add(other)
                queue.append(other)
    return found
