"""Short formulas for a term of one world: adjustment and the front door, where a set exists.

These only ever shorten a "yes". Every "no" comes from the general algorithm.
"""

from collections.abc import Iterable

from causalsym.graphs.front_door import front_door_set
from causalsym.graphs.separation import minimal_separator
from causalsym.identification.context import Context
from causalsym.identification.do_calculus import (
    drop_irrelevant,
    end_of,
    exchangeable,
    proof_of_trail,
    read_from_tables,
)
from causalsym.language.diagram import reach
from causalsym.language.expressions import Product, Sum
from causalsym.language.one_world import DoTerm
from causalsym.language.premises import Distribution
from causalsym.language.terms import Expr, Symbol
from causalsym.rewriting.builder import Rewrite, start


def stratify(
    context: Context, query: DoTerm, names: Iterable[str]
) -> tuple[tuple[Symbol, ...], DoTerm, DoTerm]:
    """Split `query` by total probability: `P(y | c) = sum_<w> P(y | c, w) P(w | c)`.

    Return the symbols w for `names`, the term given them, and their distribution.
    """
    summed = context.naming.summed(
        names, query.head.values(), query.given.values(), query.do.values()
    )
    refined = query._replace(given={**query.given, **summed})
    return tuple(summed.values()), refined, DoTerm(summed, query.given, query.do)


def back_door_set(context: Context, query: DoTerm, table: Distribution) -> list[str] | None:
    """Return covariates that block the back-door paths of the actions that `table` does not set.

    Variables that `query` conditions on already are not listed. None means that no set exists.
    """
    key = ("back door", tuple(query.head), tuple(query.given), tuple(query.do), table)
    if key not in context.memo:
        graph, seen = context.graph, query.do.keys() - table.do
        always = {*query.given, *table.do, *table.given} - seen
        never = reach(graph.children, seen, avoiding=table.do)
        if len(table.variables) + len(table.do) < len(graph.observed):
            never.update(graph.rank.keys() - table.measured)
        found = minimal_separator(
            graph, query.head, seen, always=always, never=never, cut_in=table.do, cut_out=seen
        )
        known = {*query.given, *table.do, *query.head}
        context.memo[key] = found and [name for name in found if name not in known]
    names: list[str] | None = context.memo[key]
    return names


def adjust(context: Context, source: Expr, query: DoTerm) -> Rewrite | None:
    """Rewrite `source` by back-door adjustment, `P(y | do(x)) = sum_<w> P(y | x, w) P(w)`.

    `query` is `source` as a `DoTerm`. Return None if no table has a non-empty adjustment set.
    """
    trail = drop_irrelevant(context, query)
    query = end_of(query, trail)
    for table in context.tables:
        usable = query.do.keys() - table.do and table.measured.issuperset(query.head)
        if usable and (names := back_door_set(context, query, table)):
            bound, *queries = stratify(context, query, names)
            terms = [part.term() for part in queries]
            seen = queries[0]._replace(
                do={}, given=context.naming.treatments_first({**query.do, **queries[0].given})
            )
            if not query.given and not table.given and table.holds(seen):
                # `back_door_set` has shown the separation for rule 2, and its set is minimal.
                first: Rewrite | None = proof_of_trail(terms[0], [("rule 2", seen)])
            else:
                first = read_from_tables(context, terms[0], queries[0])
            if first and (second := read_from_tables(context, terms[1], queries[1])):
                expanded = Sum(bound, Product(tuple(terms)))
                return (
                    proof_of_trail(source, trail)
                    .by("total probability", expanded)
                    .within(first, second)
                )
    return None


def front_door(context: Context, source: Expr, query: DoTerm) -> Rewrite | None:
    """Rewrite `source` by the front door, `P(y | do(x)) = sum_<z> P(z | x) P(y | do(z))`.

    The last factor is solved by adjustment. `query` is `source` as a `DoTerm`. Return None if no
    front-door set is found.
    """
    trail = drop_irrelevant(context, query)
    query = end_of(query, trail)
    if (
        query.given
        or not query.do
        or not (doors := front_door_set(context.graph, query.do, query.head))
    ):
        return None
    bound, refined, weight = stratify(context, query, doors)
    both = refined._replace(do={**query.do, **refined.given}, given={})
    first = read_from_tables(context, weight.term(), weight)
    if not first or not exchangeable(context.graph, both, doors):
        return None
    raised = start(refined.term()).by("rule 2", both.term())
    second = read_from_tables(context, raised.end, both) or adjust(context, raised.end, both)
    if not second:
        return None
    expanded = Sum(bound, Product((first.start, raised.start)))
    rewrite = proof_of_trail(source, trail).by("total probability", expanded)
    return rewrite.within(first, raised.then(second))
