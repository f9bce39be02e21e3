"""Short formulas for a term of one world: adjustment, at once or in stages, and the front door.

These only ever shorten a "yes". Every "no" comes from the general algorithm.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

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
from causalsym.language.diagram import Diagram, reach
from causalsym.language.expressions import Product, Sum, factors_of, free_symbols
from causalsym.language.one_world import DoTerm, Values, as_do_term, only, without
from causalsym.language.premises import Distribution
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr, Symbol
from causalsym.rewriting.builder import Rewrite, start

MAX_STAGES = 8
"""Past this the general algorithm is used, whose work grows more slowly with the stages."""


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


def adjust_in_stages(
    context: Context, source: Expr, query: DoTerm, *, is_first: bool = True
) -> Rewrite | None:
    """Rewrite `source` by the g-formula, for actions x that affect confounders of later actions m.

    That is `P(y | do(x, m)) = sum_<w, l> P(y | x, m, w, l) P(l | x, w) P(w)`, and so on for more
    stages. The general algorithm would split P(w) by districts, into a formula that regressions may
    be unable to estimate. Return None if no table has such sets or, if `is_first`, W is empty.
    """
    if len(query.do) < 2:
        return None
    trail = drop_irrelevant(context, query)
    query = end_of(query, trail)
    stages = _stages(context.graph, query.do)
    if len(stages) < 2 or not stages[0].affected.isdisjoint(query.given):
        return None
    for table in context.tables:
        usable = not (table.do or table.given) and table.measured.issuperset(query.head)
        names = _baseline_set(context.graph, query, table, stages) if usable else None
        if names is None or (is_first and not names):
            continue
        bound, refined, weight = stratify(context, query, names)
        rest = query._replace(given={**stages[0].actions, **refined.given}, do=stages[0].later)
        term = rest.term()
        inner = (
            read_from_tables(context, term, rest)
            or adjust(context, term, rest)
            or adjust_in_stages(context, term, rest, is_first=False)
        )
        if not inner:
            continue
        rewrite = proof_of_trail(source, trail)
        outcome = start(refined.term()).by("rule 2", term).then(inner)
        if not names:
            return rewrite.then(outcome)
        if weights := read_from_tables(context, weight.term(), weight):
            expanded = Sum(bound, Product((outcome.start, weights.start)))
            rewrite = rewrite.by("total probability", expanded).within(outcome, weights)
            flat = _as_one_sum(bound, inner.end, weights.end, query.do)
            return rewrite.by("algebra", flat, Grain.TRAILING)
    return None


class _Stage(NamedTuple):
    """The actions that only earlier stages affect, and the actions that are left after them."""

    actions: Values
    later: Values
    affected: set[str]
    """The descendants of all these actions."""


def _stages(graph: Diagram, do: Values) -> list[_Stage]:
    """Split actions into stages, earliest first. The list is empty past `MAX_STAGES`."""
    stages: list[_Stage] = []
    while do and len(stages) < MAX_STAGES:
        affected = reach(graph.children, [child for name in do for child in graph.children[name]])
        stages.append(_Stage(without(do, affected), do := only(do, affected), affected))
    return [] if do else stages


def _as_one_sum(bound: tuple[Symbol, ...], inner: Expr, weights: Expr, actions: Values) -> Expr:
    """Return the sum of `inner` times `weights`, with `actions` first in each term's conditions."""
    if isinstance(inner, Sum) and set(inner.bound).isdisjoint(free_symbols(weights)):
        bound, inner = (*bound, *inner.bound), inner.body
    factors = []
    for factor in factors_of(inner):
        term = as_do_term(factor)
        given = {**only(actions, term.given), **term.given} if term else {}
        factors.append(term._replace(given=given).term() if term else factor)
    return Sum(bound, Product((*factors, weights)))


def _baseline_set(
    graph: Diagram, query: DoTerm, table: Distribution, stages: Sequence[_Stage]
) -> list[str] | None:
    """Return the covariates of the first stage, by Pearl and Robins's sequential back door.

    They include the baseline covariates that later stages need, if that opens no path. None means
    that some stage has no set.
    """
    unmeasured = graph.rank.keys() - table.measured

    def blocking(stage: _Stage, known: Iterable[str]) -> list[str] | None:
        actions, later, affected = stage
        always, never = {*query.given, *later, *known}, (affected | unmeasured) - later.keys()
        found = minimal_separator(
            graph, query.head, actions, always=always, never=never, cut_in=later, cut_out=actions
        )
        return found and [v for v in found if v not in query.do and v not in query.given]

    sets: list[list[str]] = []
    past: list[str] = []
    for stage in stages:
        if (names := blocking(stage, past)) is None:
            return None
        sets.append(names)
        past += [*names, *stage.actions]
    return blocking(stages[0], set(sets[-1]) - stages[0].affected) or sets[0]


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
