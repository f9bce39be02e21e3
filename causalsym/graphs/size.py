"""When a graph is too large to be taken whole, in a model or in a sentence."""

from math import prod

from causalsym.language.premises import Premises

FEW_EDGES = 16
"""With this many edges or fewer, a model of the whole graph is quick to evaluate."""
FEW_CELLS = 50
"""The most combinations of declared levels, of a variable and its parents, that count as few."""


def is_large(premises: Premises) -> bool:
    """Whether the graph has over `FEW_EDGES` edges, or its declared levels make a wide table."""
    graph, levels = premises.graph, premises.levels
    if graph is None:
        return False
    return len(graph.directed) + len(graph.bidirected) > FEW_EDGES or any(
        prod(len(levels[v]) for v in (name, *parents) if v in levels) > FEW_CELLS
        for name, parents in graph.parents.items()
    )
