"""Graphical conditions for bounds to be sharp, and the variables to add when they are not met.

A district is *open* if the linear programme varies its mechanisms, since the data do not fix them.
Take a true model, and replace the mechanisms of the open districts by those at any point of the
programme. The result is a model of the graph that gives the same data, if each such district

- is whole in the projection, with all its parents, so that nothing else reads its mechanisms;
- may have one hidden cause behind all its members, so that any joint distribution is allowed;
- is seen by each table with all its parents, or else by a table that the projection keeps whole.
"""

from collections.abc import Collection, Iterable, Sequence

from causalsym.graphs.walks import Moves
from causalsym.language.diagram import Diagram, reach, walk
from causalsym.language.premises import Distribution


def districts_and_parents(graph: Diagram, names: Iterable[str]) -> tuple[set[str], set[str]]:
    """Return the districts of `names` (latent nodes included), and their observed parents."""

    def through_latents(name: str) -> list[str]:
        children = graph.children[name] if name in graph.hidden else ()
        return [*graph.hidden.intersection(graph.parents[name]), *children]

    found = set(walk(names, graph.spouses, Moves(through_latents)))
    return found, {parent for node in found for parent in graph.parents[node]} - graph.hidden


def fixed_outside(held: Distribution, kept: Collection[str]) -> list[str]:
    """The variables that a table sets, conditions on or fixes, and that `kept` lacks."""
    return [v for v in dict.fromkeys([*held.do, *held.given, *held.frozen.values]) if v not in kept]


def variables_to_add(
    graph: Diagram, kept: Collection[str], opened: Collection[str], tables: Sequence[Distribution]
) -> list[str]:
    """Return the variables that sharp bounds need and `kept` lacks, likely instruments first.

    `opened` are the variables whose mechanisms the programme varies.
    """
    members, parents = districts_and_parents(graph, opened)
    needed = (members - graph.hidden) | parents
    wanted = needed.union(*[fixed_outside(table, kept) for table in tables]).difference(kept)
    wanted.update(r for table in tables for v, r in table.gaps if v in kept and r not in kept)
    if not wanted:
        for table in tables:
            if table.given or table.is_restricted or not needed <= {*table.variables, *table.do}:
                wanted.update(name for name in table.variables if name not in kept)

    def last_child(name: str) -> int:
        children = [graph.rank[child] for child in graph.children[name] if child in members]
        return max(children, default=len(graph.nodes))

    return sorted(graph.ordered(wanted), key=last_child)


def without_common_cause(graph: Diagram, opened: Collection[str]) -> list[str]:
    """Return the first district of `opened` whose members cannot share one hidden cause, or []."""
    done: set[str] = set()
    for name in graph.ordered(opened):
        if name not in done:
            nodes, _ = districts_and_parents(graph, [name])
            done |= nodes
            members = graph.ordered(nodes - graph.hidden)
            if not _has_common_cause(graph, members, nodes):
                return members
    return []


def _has_common_cause(graph: Diagram, members: Sequence[str], nodes: set[str]) -> bool:
    """Whether some clique of `<->` holds each member, or else a latent ancestor of that member."""
    above = {node: [p for p in graph.parents[node] if p in graph.hidden] for node in nodes}
    feeding = [graph.ordered(reach(above, [member])) for member in members]
    stack: list[tuple[str, ...]] = [()]
    for _ in range(10_000):  # Giving up errs towards "not sharp".
        if not stack:
            break
        clique = stack.pop()
        options = next((sources for sources in feeding if not set(sources) & set(clique)), None)
        if options is None:
            return True
        stack += [(*clique, o) for o in options if all(o in graph.spouses[c] for c in clique)]
    return False
