"""Turning a single-world term into a term of one table, by the rules of the do-calculus alone.

The term is a `DoTerm`, P(head | do(do), given). Its *actions* are `do`, and its *observations* are
`given`. No sum is introduced here: adjustment is in `forms`.
"""

from collections.abc import Iterable

from causalsym.graphs.separation import ancestors, causes_among, separated
from causalsym.identification.context import Context
from causalsym.language.diagram import Diagram, walk
from causalsym.language.expressions import Sum, parts_of, terms_in
from causalsym.language.one_world import DoTerm, Values, as_do_term, only, without
from causalsym.language.premises import Distribution
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr
from causalsym.rewriting.builder import Rewrite, start

MAX_CONDITIONS_FOR_TWO_STEPS = 60
"""A longer term loses actions and exchanges others in one step, which builds no term between."""

Trail = list[tuple[str, DoTerm]]
"""A do-calculus derivation: each rule used, and the term that it gives."""


def read_from_tables(context: Context, source: Expr, query: DoTerm) -> Rewrite | None:
    """Rewrite `source` to a term of an available table by the do-calculus, or return None.

    `query` is the expression `source` as a `DoTerm`.
    """
    for table in context.tables:
        if (trail := trail_to_table(context, query, table)) is not None:
            return proof_of_trail(source, trail)
    if context.experiments:
        trail = drop_irrelevant(context, query)
        if context.holds(end_of(query, trail)):
            return proof_of_trail(source, trail)
    return None


def end_of(query: DoTerm, trail: Trail) -> DoTerm:
    """Return the term that `query` becomes after the steps of `trail`."""
    return trail[-1][1] if trail else query


def proof_of_trail(source: Expr, trail: Trail) -> Rewrite:
    """Return the proof that rewrites `source` by each do-calculus step of `trail`."""
    rewrite = start(source)
    for place, (rule, query) in enumerate(trail, 1):
        rewrite = rewrite.by(
            rule, query.term(), Grain.LEADING if place < len(trail) else Grain.SHOWN
        )
    return rewrite


def drop_irrelevant(context: Context, query: DoTerm, table: Distribution | None = None) -> Trail:
    """Return the steps that drop irrelevant observations (rule 1), then actions (rule 3).

    Variables that `table` sets or conditions on are kept.
    """
    trail = []
    keep = {*table.do, *table.given} if table else set()
    # A variable that the table has only at another level must go, and may then come back.
    for name, level in table.frozen.constants.items() if table else ():
        if level is not query.do.get(name) and level is not query.given.get(name):
            keep.discard(name)
    if query.given and context.chosen is None:
        needed = conditions_to_keep(context, query, table).union(keep)
        if not needed.issuperset(query.given):
            query = query._replace(given=only(query.given, needed))
            trail.append(("rule 1", query))
    if query.do.keys() - keep:
        needed = relevant_actions(context, query).union(keep)
        if not needed.issuperset(query.do):
            trail.append(("rule 3", query._replace(do=only(query.do, needed))))
    return trail


def conditions_to_keep(
    context: Context, query: DoTerm, table: Distribution | None = None
) -> set[str]:
    """Return the observations of `query` that rule 1 should not drop.

    They are the requisite ones, and any of the user's strata that a table records and whose removal
    would rest on independent covariates.
    """
    needed = requisite_observations(context.graph, query)
    idle = [name for name in context.strata if name in query.given and name not in needed]
    if idle and relies_on_independent_covariates(
        context, query._replace(given=only(query.given, needed))
    ):
        tables = [table] if table else context.tables
        shown = [t for t in tables if t.measured.issuperset([*query.head, *idle])]
        needed.update(idle if shown else ())
    return needed


def relies_on_independent_covariates(context: Context, query: DoTerm) -> bool:
    """Whether the term would depend on a further stratum if the covariates were correlated.

    People draw baseline covariates with no edges among them, and do not mean them independent.
    """
    graph = context.graph
    causes = walk(query.head, graph.parents, avoiding={*query.given, *query.do})
    return any(name not in context.affected and name not in graph.hidden for name in causes)


def restore_strata(context: Context, rewrite: Rewrite, strata: Values) -> Rewrite:
    """Extend `rewrite` by conditioning its terms on the query's `strata` again, by rule 1.

    Only terms for which `relies_on_independent_covariates` is true are changed.
    """
    parts = []
    bound = {s for part in parts_of(rewrite.end) if isinstance(part, Sum) for s in part.bound}
    for term in terms_in(rewrite.end) if bound.isdisjoint(strata.values()) else ():
        query = as_do_term(term)
        if query and (extra := without(strata, {*query.head, *query.given, *query.do})):
            wider, known = query._replace(given={**query.given, **extra}), [*query.given, *query.do]
            if (
                context.holds(wider)
                and relies_on_independent_covariates(context, query)
                and separated(context.graph, query.head, extra, known, cut_in=query.do)
            ):
                parts.append(start(term).by("rule 1", wider.term()))
    return rewrite.within(*parts)


def relevant_actions(context: Context, query: DoTerm) -> set[str]:
    """Return the actions that cause an outcome or observation, not only through other actions."""
    key = "acting", (*query.head, *query.given), tuple(query.do)
    if key not in context.memo:
        context.memo[key] = causes_among(context.graph, query.do, key[1])
    found: set[str] = context.memo[key]
    return found


def requisite_observations(graph: Diagram, query: DoTerm) -> set[str]:
    """Return the requisite observations of `query`, by the Bayes ball algorithm.

    Given them, the outcomes are independent of the other observations.
    """
    given, do, rank = query.given, query.do, graph.rank
    ceiling = max(map(rank.__getitem__, [*query.head, *given]))
    met: set[str] = set()
    # Written out, since `walk` on states makes a conditional query two to four times as slow.
    rising, risen, fallen = list(query.head), {*query.head, *do}, set(do)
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


def exchangeable(graph: Diagram, query: DoTerm, moved: Iterable[str]) -> bool:
    """Rule 2: whether the actions `moved` of `query` can be exchanged for observations."""
    stays = query.do.keys() - moved
    return separated(graph, query.head, moved, [*stays, *query.given], cut_in=stays, cut_out=moved)


def trail_to_table(context: Context, query: DoTerm, table: Distribution) -> Trail | None:
    """Return do-calculus steps from `query` to a term that `table` gives; None if none is found.

    An empty list means that the table gives `query` as it stands.
    """
    if not table.measured.issuperset(query.head):
        return None
    graph, naming = context.graph, context.naming

    def values_for(names: list[str]) -> Values:
        return {name: table.frozen.constants.get(name) or naming.any_value(name) for name in names}

    trail = drop_irrelevant(context, query, table)
    query = end_of(query, trail)
    if missing := [name for name in table.do if name not in query.do and name not in query.given]:
        causes = ancestors(graph, set(query.given), set(query.do), set())
        cut = {*query.do, *(name for name in missing if name not in causes)}
        if not separated(graph, query.head, missing, [*query.do, *query.given], cut_in=cut):
            return None
        query = query._replace(do={**query.do, **values_for(missing)})
        trail.append(("rule 3", query))
    if raised := only(query.given, table.do):
        query = query._replace(do={**query.do, **raised}, given=without(query.given, raised))
        if not exchangeable(graph, query, raised):
            return None
        trail.append(("rule 2", query))
    if lowered := without(query.do, table.do):
        if not exchangeable(graph, query, lowered):
            return None
        query = query._replace(
            do=only(query.do, table.do), given=naming.treatments_first({**lowered, **query.given})
        )
        is_long = len(query.given) > MAX_CONDITIONS_FOR_TWO_STEPS
        if is_long and not (missing or raised) and trail and trail[-1][0] == "rule 3":
            trail[-1] = ("rule 3, rule 2", query)
        else:
            trail.append(("rule 2", query))
        trail += drop_irrelevant(context, query, table)
        query = end_of(query, trail)
    if missing := [name for name in table.given if name not in query.given]:
        if not separated(graph, query.head, missing, [*query.do, *query.given], cut_in=query.do):
            return None
        query = query._replace(given={**query.given, **values_for(missing)})
        trail.append(("rule 1", query))
    return trail if table.holds(query) else None
