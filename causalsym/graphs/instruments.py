"""Instruments: the Z for which the effect is `PCov(Z, Y | W) / PCov(Z, X | W)` in a linear model.

Remove the first edge of each causal path from X to Y. Given W, Z must then be separated from Y and
not from X, and neither Z nor W may descend from a node that follows X on such a path.

W is sought among the ancestors of Z and Y. There, the separator nearest to Y blocks no more paths
to X than any other does, so it is the only one to try.
"""

from collections.abc import Iterator, Sequence, Set

from causalsym.graphs.adjustment import Adjustment
from causalsym.graphs.separation import separated
from causalsym.graphs.separator_search import Separators
from causalsym.language.diagram import Diagram, walk

Found = tuple[str, tuple[str, ...]]
"""An instrument, and the set to condition on."""


def instruments(graph: Diagram, cause: str, outcome: str) -> Iterator[Found]:
    """Yield (instrument, conditioning set) for the total effect, nearest to `cause` first."""
    adjustment = Adjustment(graph, [cause], [outcome])
    return instruments_in(adjustment.back_door_graph, cause, outcome, adjustment.forbidden)


def instruments_in(
    graph: Diagram,
    cause: str,
    outcome: str,
    forbidden: Set[str],
    always: Sequence[str] = (),
    never: Sequence[str] = (),
) -> Iterator[Found]:
    """Yield (instrument, conditioning set) in a graph without the first edges of the effect.

    No node of `forbidden` is used. Each conditioning set includes `always` and excludes `never`.
    """
    unfit = {*forbidden, *always, *graph.hidden, cause, outcome}
    unfit.update(graph.parents[outcome], graph.spouses[outcome])
    never = [*never, *forbidden, cause]
    for name in walk([cause], graph.parents, graph.spouses, graph.children):
        if name not in unfit:
            search = Separators(graph, [outcome], [name], always, never)
            nearest = search.nearest(search.left, search.right)
            if nearest is not None:
                given = set(search.names(nearest))
                if not separated(graph, [name], [cause], given):
                    yield name, tuple(filter(given.__contains__, graph.nodes))
