"""Which variables a formula should mention. Hiding the others is always sound, and shortens it."""

from collections.abc import Iterator

from causalsym.graphs.districts import district
from causalsym.identification.context import Context
from causalsym.language.diagram import reach
from causalsym.language.expressions import Term
from causalsym.language.node import postorder
from causalsym.language.terms import Setting, Variable

NEIGHBOURHOODS = (8, 16, 32)
"""How many variables around the treatments to try, where their districts are larger than that."""


def selections(context: Context, term: Term) -> Iterator[frozenset[str]]:
    """Sets of observed variables that may be enough to identify `term`, smallest first."""
    graph = context.graph
    nodes = list(postorder(term))
    held = {node.variable for node in nodes if isinstance(node, Setting)}
    named = held | {node.name for node in nodes if isinstance(node, Variable)}
    if not graph.hidden.isdisjoint(named):
        return
    causes = reach(graph.parents, named)
    visible = context.narrowed(frozenset(causes - graph.hidden)).graph if graph.hidden else graph
    tested = {name for table in context.tables for name in table.do + table.given}
    seeds = held | (tested & causes)
    if term.world is None:
        seeds.update([c for name in held for c in visible.children[name] if c in causes])
    # Hiding anything outside these families leaves the treatments' districts as they are.
    core = district(visible, seeds, causes)
    families = core.union(*[visible.parents[name] for name in core])

    queue, seen = visible.ordered(held), set(held)
    for name in queue:
        if len(queue) > NEIGHBOURHOODS[-1]:
            break
        for other in (*visible.children[name], *visible.parents[name], *visible.spouses[name]):
            if other in families and other not in seen:
                seen.add(other)
                queue.append(other)
    for size in NEIGHBOURHOODS:
        if len(held) < size and 2 * size < len(families):
            yield frozenset(named.union(queue[:size], tested))
    yield frozenset(named | families | tested)
    for table in context.tables:
        shown = table.variables.union(table.do, table.given)
        if len(shown) < len(graph.observed):
            yield shown | named
