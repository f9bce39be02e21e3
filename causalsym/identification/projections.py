"""Choosing the latent projection in which to solve a term.

Hiding variables is always sound, and shortens the formula.
"""

from collections.abc import Iterator
from typing import NamedTuple

from causalsym.graphs.hedges import district
from causalsym.identification.context import Context
from causalsym.language.diagram import reach, walk
from causalsym.language.expressions import Term
from causalsym.language.node import postorder
from causalsym.language.terms import Variable, World

NEIGHBOURHOODS = (8, 16, 32)
"""How many variables around the treatments to try, where their districts are larger than that."""
MAX_MEDIATORS_KEPT = 8


class Projection(NamedTuple):
    """A set of observed variables to `keep` while solving a term. The others count as latent."""

    keep: frozenset[str]
    covers_term: bool
    """Whether the term names only kept variables, so that it can be closed in the projection."""
    is_decisive: bool = False
    """Whether failing with these variables means failing with all."""


def candidate_projections(context: Context, term: Term) -> Iterator[Projection]:
    """Yield sets of observed variables that may be enough to identify `term`, smallest first."""
    graph = context.graph
    nodes = list(postorder(term))
    held = {name for node in nodes if isinstance(node, World) for name in node.constants}
    named = held | {variable.name for variable in term.variables}
    if not graph.hidden.isdisjoint(named):
        return
    nested = {node.name for node in nodes if isinstance(node, Variable)}
    nested = nested.union(*[node.values for node in nodes if isinstance(node, World)]) - named
    covered = len(nested) <= MAX_MEDIATORS_KEPT and graph.hidden.isdisjoint(nested)
    causes = reach(graph.parents, named | nested)
    visible = context.projected(frozenset(causes - graph.hidden)).graph if graph.hidden else graph
    tested = {name for table in context.tables for name in table.do + table.given}
    seeds = held | (tested & causes)
    if term.world is None:
        seeds.update([c for name in held for c in visible.children[name] if c in causes])
    if covered:
        named |= nested
        seeds |= nested
    # Hiding anything outside these families leaves the treatments' districts as they are.
    core = district(visible, seeds, causes)
    families = core.union(*[visible.parents[name] for name in core])
    links = visible.children, visible.parents, visible.spouses
    nearest = list(walk(visible.ordered(held), *links, within=families, most=NEIGHBOURHOODS[-1]))
    for size in NEIGHBOURHOODS:
        if len(held) < size and 2 * size < len(families):
            yield Projection(frozenset(named.union(nearest[:size], tested)), covered)
    shown = [table.measured.union(table.do, table.given) for table in context.tables]
    partial = [names for names in shown if len(names) < len(graph.observed)]
    decisive = term.world is not None and not term.given and not partial
    yield Projection(frozenset(named | families | tested), covered, decisive)
    for names in partial:
        yield Projection(names | named, covered)
