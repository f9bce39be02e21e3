"""What the search for a formula works with: a graph, the tables, and names for new symbols."""

from dataclasses import dataclass, field, replace
from typing import Any

from causalsym.graphs.projection import project
from causalsym.language.diagram import Diagram, reach
from causalsym.language.expressions import Probability, Sum, parts_of, terms_in
from causalsym.language.one_world import DoTerm
from causalsym.language.premises import Distribution
from causalsym.language.statements import Comparison
from causalsym.language.terms import FACTUAL, Expr
from causalsym.rewriting.naming import Naming


@dataclass(frozen=True)
class Context:
    """The graph, tables and settings that every step of the search for one query shares."""

    graph: Diagram
    tables: tuple[Distribution, ...]
    """The available distributions, observational ones first."""
    experiments: bool
    """Whether every experiment on observed variables is available as well."""
    naming: Naming
    comparisons: tuple[Comparison, ...] = ()
    """Side conditions on the query's symbols that may be assumed, such as x != x*."""
    chosen: tuple[str, ...] | None = None
    """The user's own adjustment set."""
    strata: tuple[str, ...] = ()
    """The query's strata: variables that a term conditions on and its treatments do not affect."""
    affected: frozenset[str] = frozenset()
    """The variables that are treatments, or their descendants, in every term with a stratum."""
    memo: dict[Any, Any] = field(default_factory=dict)

    def holds(self, query: DoTerm) -> bool:
        """Whether an available table gives the term directly."""
        if self.experiments:
            return self.graph.hidden.isdisjoint([*query.head, *query.given, *query.do])
        return any(table.holds(query) for table in self.tables)

    def projected(self, keep: frozenset[str]) -> "Context":
        """Return this context with its graph and tables projected onto the variables `keep`.

        A table that sets or conditions on any other variable is dropped.
        """
        if keep not in self.memo:
            tables = [
                Distribution(tuple(self.graph.ordered(table.measured & keep)), *table.fields[1:])
                for table in self.tables
                if keep.issuperset(table.do + table.given)
            ]
            graph = project(self.graph, keep)
            self.memo[keep] = replace(self, graph=graph, tables=tuple(tables), memo={})
        narrow: Context = self.memo[keep]
        return narrow


def context_of(
    graph: Diagram, tables: tuple[Distribution, ...], experiments: bool, naming: Naming, query: Expr
) -> Context:
    """Return the context for `query`, with its strata. Named effects must be expanded already."""
    return with_strata_of(query, Context(graph, tables, experiments, naming))


def with_strata_of(query: Expr, context: Context) -> Context:
    """Return a copy of `context` with the strata of `query`; `context` itself if there are none."""
    graph, naming = context.graph, context.naming
    strata: dict[str, frozenset[str]] = {}
    reached: dict[frozenset[str], frozenset[str]] = {}
    if not (terms := [term for term in terms_in(query) if term.given]):
        return context
    summed = {s for part in parts_of(query) if isinstance(part, Sum) for s in part.bound}
    for term in terms:
        # What one term sets may be a stratum of another.
        treatments = frozenset(Naming(graph, term).treatments or naming.treatments)
        if treatments not in reached:
            reached[treatments] = frozenset(reach(graph.children, treatments))
        names = [x.variable.name for x in term.given]
        # The user's own weights, as in sum_<v> E[Y_<a> | v] P(v | A=1), keep their conditions too.
        is_weight = term.world is FACTUAL and isinstance(term, Probability)
        is_weight = is_weight and all(x.value in summed for x in term.fields[0])
        kept = [name for name in names if is_weight or name not in reached[treatments]]
        strata |= dict.fromkeys(kept, reached[treatments])
    if not strata:
        return context
    affected = frozenset.intersection(*{*strata.values()})
    return replace(context, strata=tuple(strata), affected=affected, memo={})
