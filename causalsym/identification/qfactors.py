"""The formula for a district's Q-factor, by Tian's algorithm.

A *descent* is the chain of ever smaller districts from a table down to the one that is wanted.

Level i is the world in which everything outside the descent's i-th set is held fixed. The chain
rule splits a term of that world into conditionals, and rules 2 and 3 move each to level i - 1,
where it is a ratio of two terms again; level -1 is the table. Equal terms are solved once, so the
formula is polynomial as a shared graph even where it is exponential as text.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from causalsym.graphs.hedges import Stretch, district_chain
from causalsym.identification.context import Context
from causalsym.identification.do_calculus import (
    drop_irrelevant,
    end_of,
    proof_of_trail,
    read_from_tables,
    trail_to_table,
)
from causalsym.identification.forms.adjustment import adjust
from causalsym.identification.simplify.ratios import tidy_ratio
from causalsym.identification.simplify.sums import tidy
from causalsym.language.diagram import Diagram, reach, walk
from causalsym.language.expressions import Probability, Ratio, product, sum_over
from causalsym.language.node import Recursion
from causalsym.language.one_world import DoTerm, Values, only
from causalsym.language.premises import Distribution
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr, events_in, world_of
from causalsym.rewriting.builder import Rewrite, start

MAX_NODES_FOR_INNER_ADJUSTMENT = 300
"""Above this size, inner terms are not tried by adjustment: each try walks the graph."""


@dataclass(frozen=True)
class Descent:
    """Tian's chain of shrinking districts, from one table towards a wanted district.

    If the last set of `chain` is that district, `solve` gives its Q-factor. If not, it is a hedge.
    """

    context: Context
    table: Distribution
    chain: list[set[str]]

    def solve(self, source: Expr, query: DoTerm) -> Recursion[Rewrite]:
        """Rewrite the Q-factor `source`, which is `query` as a `DoTerm`, in terms of the table."""
        return self._solve_marginal(len(self.chain) - 1, source, query)

    def _shortcut(self, source: Expr, query: DoTerm, nested: bool) -> Rewrite | None:
        """Solve a term by the do-calculus or, if it is `nested`, by adjustment; or return None."""
        found = read_from_tables(self.context, source, query)
        if not found and nested and len(self.context.graph.nodes) <= MAX_NODES_FOR_INNER_ADJUSTMENT:
            return adjust(self.context, source, query)
        return found

    def _solve_marginal(self, level: int, source: Expr, query: DoTerm) -> Recursion[Rewrite]:
        """Solve an unconditional term of the world at `level`, by a shortcut if any. Cached."""
        memo = self.context.memo
        if source not in memo:
            nested = len(self.chain) > 1 or len(query.head) < len(self.chain[0])
            found = self._shortcut(source, query, nested)
            memo[source] = found or (yield from self._by_chain_rule(level, source, query))
        rewrite: Rewrite = memo[source]
        return rewrite

    def _by_chain_rule(self, level: int, source: Expr, query: DoTerm) -> Recursion[Rewrite]:
        """Solve an unconditional term at `level` as a sum of products of conditionals."""
        context, scope = self.context, self.chain[level]
        graph, naming = context.graph, context.naming
        around: Container[str] = (
            self.chain[level - 1] if level else Stretch.over(graph, scope, self.table.do)
        )
        causes = reach(graph.parents, query.head, within=around)
        members = set(walk(query.head, graph.parents, graph.spouses, within=causes & scope))
        *layers, last = _layers(graph, causes, members)
        early = [name for layer in layers for name in layer]
        unnamed = [name for name in early if name not in query.head]
        summed = naming.summed(unnamed, query.head.values(), query.do.values())
        values = {**query.head, **summed}
        outside = [p for name in (*early, *last) for p in graph.parents[name] if p not in members]
        do = {**query.do, **{p: naming.any_value(p) for p in outside if p not in query.do}}

        parts = []
        heads = [{v: values[v] for v in layer if v in values} for layer in (*layers, last)]
        for term, piece in _conditionals(heads, do):
            parts.append((yield self._solve_conditional(level, term, piece)))
        wider = query._replace(do=do)
        joint = wider._replace(head=values).term()
        rewrite = start(source)
        if len(do) > len(query.do):
            rewrite = rewrite.by("rule 3", wider.term(), Grain.LEADING)
        if summed:
            rewrite = rewrite.by(
                "total probability", sum_over(summed.values(), joint), Grain.LEADING
            )
        chained = sum_over(summed.values(), product(part.start for part in parts))
        rewrite = rewrite.by("chain rule", chained, Grain.SHOWN if layers else Grain.LEADING)
        return tidy(context, rewrite.within(*parts))

    def _solve_conditional(self, level: int, source: Expr, query: DoTerm) -> Recursion[Rewrite]:
        """Solve a conditional at `level`: from a table, or by moving it to the level before."""
        context, graph = self.context, self.context.graph
        if found := read_from_tables(context, source, query):
            return found
        assert level, "the first set of a descent is a district of its table"
        trail = drop_irrelevant(context, query)
        query, around = end_of(query, trail), self.chain[level - 1]
        causes = reach(
            graph.parents, [*query.head, *query.given, *only(query.do, around)], within=around
        )
        outside = {parent for name in causes for parent in graph.parents[name]} - around
        lower = trail_to_table(
            context,
            query,
            Distribution(tuple(graph.ordered(around)), tuple(graph.ordered(outside))),
        )
        assert lower is not None, "a district's conditionals are those of the level around it"
        rewrite, query = proof_of_trail(source, trail + lower), end_of(query, lower)
        if not query.given:
            return rewrite.then((yield self._solve_marginal(level - 1, rewrite.end, query)))
        if found := self._shortcut(rewrite.end, query, nested=True):
            return rewrite.then(found)
        parts = []
        for head in ({**query.given, **query.head}, query.given):
            side = DoTerm({name: head[name] for name in graph.ordered(head)}, {}, query.do)
            parts.append((yield self._solve_marginal(level - 1, side.term(), side)))
        ratio = Ratio(parts[0].start, parts[1].start)
        return tidy_ratio(context, rewrite.by("chain rule", ratio).within(*parts))


def _conditionals(heads: Sequence[Values], do: Values) -> Iterator[tuple[Expr, DoTerm]]:
    """Yield the term for each of `heads` given those before it, last first, in both its forms.

    The events are built once, since each term repeats most of them.
    """
    values = [pair for head in heads for pair in head.items()]
    events, end = events_in(world_of(do), dict(values)), len(values)
    for head in reversed(heads):
        cut = end - len(head)
        yield Probability(events[cut:end], events[:cut]), DoTerm(head, dict(values[:cut]), do)
        end = cut


def _layers(graph: Diagram, causes: set[str], members: set[str]) -> list[list[str]]:
    """Split `members` into the fewest groups that are each consecutive in an order of `causes`.

    The order is topological, and each group becomes one conditional of the chain rule.
    """
    depth: dict[str, int] = {}
    layers: dict[int, list[str]] = {}
    for name in graph.ordered(causes):
        leaves = name not in members
        above = [depth[p] + (leaves and p in members) for p in graph.parents[name] if p in depth]
        depth[name] = max(above, default=0)
        if not leaves:
            layers.setdefault(depth[name], []).append(name)
    return [layers[key] for key in sorted(layers)]


def descents(context: Context, component: tuple[str, ...]) -> list[Descent]:
    """Return the descent to `component` from each table that has it and its parents, best first.

    A descent that stops at a set larger than `component` has found a hedge.
    """
    graph, found = context.graph, []
    for table in context.tables:
        if table.measured.issuperset(component) and not table.given:
            shown = table.measured.union(table.do) if table.do else table.measured
            if all(shown.issuperset(graph.parents[name]) for name in component):
                seen = context if len(shown) == len(graph.nodes) else context.projected(shown)
                found.append(Descent(seen, table, district_chain(seen.graph, component, table.do)))
    return sorted(found, key=lambda option: (len(option.chain[-1]), len(option.chain)))
