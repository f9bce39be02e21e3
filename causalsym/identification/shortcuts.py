"""Short formulas for a term of one world: adjustment and the front door, where a set exists.

These only ever shorten a "yes". Every "no" comes from the general algorithm.
"""

from collections.abc import Iterable

from causalsym.graphs.front_door import front_door_set
from causalsym.graphs.separation import minimal_separator
from causalsym.identification.context import Ask, Context, Table
from causalsym.identification.reading import end_of, exchangeable, followed, read, slim
from causalsym.identification.rewriting import Rewrite, start
from causalsym.language.diagram import reach
from causalsym.language.expressions import Product, Sum
from causalsym.language.terms import Expr, Symbol


def split(context: Context, ask: Ask, names: Iterable[str]) -> tuple[tuple[Symbol, ...], Ask, Ask]:
    """Total probability over `names`: the new symbols, the refined term and its weight."""
    summed = context.naming.summed(names, ask.head.values(), ask.given.values(), ask.do.values())
    refined = ask._replace(given={**ask.given, **summed})
    return tuple(summed.values()), refined, Ask(summed, ask.given, ask.do)


def back_door_set(context: Context, ask: Ask, table: Table) -> list[str] | None:
    """What to condition on, so that the actions which `table` lacks can be merely seen."""
    key = ("back door", tuple(ask.head), tuple(ask.given), tuple(ask.do), table)
    if key not in context.memo:
        graph, seen = context.graph, ask.do.keys() - table.do
        always = {*ask.given, *table.do, *table.given} - seen
        never = reach(graph.children, seen, avoiding=table.do)
        if len(table.variables) + len(table.do) < len(graph.observed):
            never.update(graph.rank.keys() - table.variables)
        found = minimal_separator(
            graph, ask.head, seen, always=always, never=never, cut_in=table.do, cut_out=seen
        )
        known = {*ask.given, *table.do, *ask.head}
        context.memo[key] = found and [name for name in found if name not in known]
    names: list[str] | None = context.memo[key]
    return names


def adjust(context: Context, source: Expr, ask: Ask) -> Rewrite | None:
    """P(y | do(x)) = sum_<w> P(y | x, w) P(w)."""
    trail = slim(context, ask)
    ask = end_of(ask, trail)
    for table in context.tables:
        usable = ask.do.keys() - table.do and table.variables.issuperset(ask.head)
        if usable and (names := back_door_set(context, ask, table)):
            bound, *asks = split(context, ask, names)
            terms = [part.term() for part in asks]
            seen = asks[0]._replace(
                do={}, given=context.naming.arranged({**ask.do, **asks[0].given})
            )
            if not ask.given and not table.given and table.holds(seen):
                # The search has just shown what rule 2 needs, with no covariate to spare.
                first: Rewrite | None = followed(terms[0], [("rule 2", seen)])
            else:
                first = read(context, terms[0], asks[0])
            if first and (second := read(context, terms[1], asks[1])):
                expanded = Sum(bound, Product(tuple(terms)))
                return (
                    followed(source, trail).by("total probability", expanded).within(first, second)
                )
    return None


def front_door(context: Context, source: Expr, ask: Ask) -> Rewrite | None:
    """P(y | do(x)) = sum_<z> P(z | x) P(y | do(z)), and the last by adjustment."""
    trail = slim(context, ask)
    ask = end_of(ask, trail)
    if ask.given or not ask.do or not (doors := front_door_set(context.graph, ask.do, ask.head)):
        return None
    bound, refined, weight = split(context, ask, doors)
    both = refined._replace(do={**ask.do, **refined.given}, given={})
    first = read(context, weight.term(), weight)
    if not first or not exchangeable(context.graph, both, doors):
        return None
    raised = start(refined.term()).by("rule 2", both.term())
    second = read(context, raised.result, both) or adjust(context, raised.result, both)
    if not second:
        return None
    expanded = Sum(bound, Product((first.source, raised.source)))
    rewrite = followed(source, trail).by("total probability", expanded)
    return rewrite.within(first, raised.then(second))
