"""Reading a term off a table, by the three rules of the do-calculus alone."""

from collections.abc import Collection, Iterable

from causalsym.graphs.separation import ancestors, separated
from causalsym.identification.context import Ask, Context, Table, only, without
from causalsym.identification.rewriting import Grain, Rewrite, deferred, start
from causalsym.language.diagram import Diagram
from causalsym.language.terms import Expr

Trail = list[tuple[str, Ask]]
"""Each rule used, and the term that it gives."""


def read(context: Context, source: Expr, ask: Ask) -> Rewrite | None:
    for table in context.tables:
        if (trail := route(context, ask, table)) is not None:
            return followed(source, trail)
    if context.experiments:
        trail = slim(context, ask)
        if context.holds(end_of(ask, trail)):
            return followed(source, trail)
    return None


def end_of(ask: Ask, trail: Trail) -> Ask:
    return trail[-1][1] if trail else ask


def followed(source: Expr, trail: Trail) -> Rewrite:
    def build() -> Rewrite:
        rewrite = start(source)
        for place, (rule, ask) in enumerate(trail, 1):
            rewrite = rewrite.by(
                rule, ask.term(), Grain.LEADING if place < len(trail) else Grain.SHOWN
            )
        return rewrite

    return deferred(source, trail[-1][1].term(), build) if trail else start(source)


def slim(context: Context, ask: Ask, keep: Collection[str] = ()) -> Trail:
    """Drop the observations and then the actions that cannot matter, but for `keep`."""
    graph, trail = context.graph, []
    if ask.given and context.chosen is None:
        needed = requisite(graph, ask).union(keep)
        if not needed.issuperset(ask.given):
            ask = ask._replace(given=only(ask.given, needed))
            trail.append(("rule 1", ask))
    if ask.do.keys() - keep:
        needed = acting(graph, ask).union(keep)
        if not needed.issuperset(ask.do):
            trail.append(("rule 3", ask._replace(do=only(ask.do, needed))))
    return trail


def acting(graph: Diagram, ask: Ask) -> set[str]:
    """The actions that have a directed path, past the others, to the head or an observation."""
    parents, rank, do = graph.parents, graph.rank, ask.do
    floor = min(map(rank.__getitem__, do))
    stack, met = [*ask.head, *ask.given], set[str]()
    seen = set(stack)
    while stack and len(met) < len(do):
        for parent in parents[stack.pop()]:
            if parent in do:
                met.add(parent)
            elif parent not in seen and rank[parent] > floor:
                seen.add(parent)
                stack.append(parent)
    return met


def requisite(graph: Diagram, ask: Ask) -> set[str]:
    """The observations that an open walk from the head meets. Given them, the rest are idle."""
    given, do, rank = ask.given, ask.do, graph.rank
    ceiling = max(map(rank.__getitem__, [*ask.head, *given]))
    met: set[str] = set()
    rising, risen, fallen = list(ask.head), {*ask.head, *do}, set(do)
    for node in rising:
        for parent in graph.parents[node]:
            if parent in given:
                met.add(parent)
            elif parent not in risen:
                risen.add(parent)
                rising.append(parent)
        falling = [*graph.spouses[node], *(() if node in given else graph.children[node])]
        for other in falling:
            if other not in fallen and rank[other] <= ceiling:
                fallen.add(other)
                if other in given:
                    met.add(other)
                    rising.append(other)
                else:
                    falling += graph.children[other]
        if len(met) == len(given):
            break
    return met


def exchangeable(graph: Diagram, ask: Ask, moved: Iterable[str]) -> bool:
    """Rule 2: whether doing and seeing `moved`, which `ask` does, come to the same."""
    stays = ask.do.keys() - moved
    return separated(graph, ask.head, moved, [*stays, *ask.given], cut_in=stays, cut_out=moved)


def route(context: Context, ask: Ask, table: Table) -> Trail | None:
    """Steps to a term that `table` holds, or None."""
    if not table.variables.issuperset(ask.head):
        return None
    graph, naming, fixed = context.graph, context.naming, {*table.do, *table.given}
    trail = slim(context, ask, fixed)
    ask = end_of(ask, trail)
    if missing := [name for name in table.do if name not in ask.do and name not in ask.given]:
        causes = ancestors(graph, set(ask.given), set(ask.do), set())
        cut = {*ask.do, *(name for name in missing if name not in causes)}
        if not separated(graph, ask.head, missing, [*ask.do, *ask.given], cut_in=cut):
            return None
        ask = ask._replace(do={**ask.do, **{name: naming.any_value(name) for name in missing}})
        trail.append(("rule 3", ask))
    if raised := only(ask.given, table.do):
        ask = ask._replace(do={**ask.do, **raised}, given=without(ask.given, raised))
        if not exchangeable(graph, ask, raised):
            return None
        trail.append(("rule 2", ask))
    if lowered := without(ask.do, table.do):
        if not exchangeable(graph, ask, lowered):
            return None
        ask = ask._replace(
            do=only(ask.do, table.do), given=naming.arranged({**lowered, **ask.given})
        )
        trail.append(("rule 2", ask))
        trail += slim(context, ask, fixed)
        ask = end_of(ask, trail)
    if missing := [name for name in table.given if name not in ask.given]:
        if not separated(graph, ask.head, missing, [*ask.do, *ask.given], cut_in=ask.do):
            return None
        ask = ask._replace(
            given={**ask.given, **{name: naming.any_value(name) for name in missing}}
        )
        trail.append(("rule 1", ask))
    return trail if table.holds(ask) else None
