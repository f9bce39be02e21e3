"""Hiding variables whose records add nothing, for a search that needs a verdict but no formula."""

from collections.abc import Container, Sequence

from causalsym.language.diagram import Diagram
from causalsym.language.premises import Distribution


def informative_variables(
    graph: Diagram, tables: Sequence[Distribution], kept: Container[str]
) -> list[str]:
    """Return the variables of `graph` that a search needs, which include all of `kept`.

    Two kinds of unconfounded variable with one child are dropped. A root is only noise of that
    child. And where an arrow is the only one out of its tail and into its head, one end is enough,
    if it is in every table that has the other.
    """
    parents, children = (
        {name: set(links[name]) for name in graph.nodes}
        for links in (graph.parents, graph.children)
    )
    seen = {v: {at for at, t in enumerate(tables) if v in t.measured} for v in graph.nodes}
    plain = {name for name in graph.nodes if name not in kept and not graph.spouses[name]}

    def covers(other: str, name: str, edge: tuple[str, str]) -> bool:
        is_alone = len(children[edge[0]]) == len(parents[edge[1]]) == 1
        return is_alone and other in plain and seen[name] <= seen[other]

    waiting = list(graph.rank)[::-1]
    while waiting:
        name = waiting.pop()
        if name not in plain or len(children.get(name, ())) != 1:
            continue
        [child], causes = children[name], parents[name]
        if (
            not causes
            or covers(child, name, (name, child))
            or any(covers(cause, name, (cause, name)) for cause in causes)
        ):
            del children[name]
            parents[child] = parents[child] - {name} | causes
            for cause in causes:
                children[cause] = children[cause] - {name} | {child}
            waiting += graph.ordered({child, *causes})
    return list(children)
