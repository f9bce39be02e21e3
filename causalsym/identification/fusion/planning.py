"""Choosing the variables with which to search for a term's formula from partial tables.

The others are projected out. Few variables make the search quick, and its formula short.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from causalsym.errors import LimitError
from causalsym.graphs.hedges import district, district_chain
from causalsym.graphs.projection import project
from causalsym.graphs.separation import minimal_separator
from causalsym.identification.fusion.blocks import Blocks, Margin
from causalsym.identification.fusion.entries import Entries, required_by
from causalsym.identification.fusion.facts import Entry, Fact, Levels
from causalsym.identification.fusion.search import Search
from causalsym.identification.fusion.shortening import Shortener
from causalsym.identification.fusion.thinning import informative_variables
from causalsym.identification.projections import NEIGHBOURHOODS
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, reach, walk
from causalsym.language.node import run
from causalsym.language.one_world import DoTerm
from causalsym.language.premises import Distribution
from causalsym.language.terms import Literal

MAX_STEPS = 600_000
"""The budget for all the searches of one question. A step is about one variable visited."""
MAX_STEPS_FOR_A_GUESS = 40_000
MAX_STEPS_TO_SHORTEN = 8_000
"""The budget for shortening the formula of one term."""
MAX_NODES_FOR_EVERY_MARGIN = 8
MAX_NODES_FOR_A_SHORT_SEARCH = 30

Names = frozenset[str]
Sides = Sequence[tuple[DoTerm, int]]
"""A ratio of unconditional terms that agree on every value, as (term, power) with power 1 or -1."""


class _Goal(NamedTuple):
    """The ratio `sides` for which a formula is wanted, and the variables that it names."""

    sides: Sides
    named: Names
    levels: frozenset[tuple[str, Literal]]
    """The query's known levels on which a table may depend."""
    failed: list[Names]
    """Sets of variables with which no formula was found. Their subsets are not worth a try."""


@dataclass(frozen=True)
class Plan:
    """A term's formula, not yet proved: a `fact` over the `blocks` of a projected graph."""

    blocks: Blocks
    fact: Fact

    @cached_property
    def named(self) -> Names:
        """The variables in the formula."""
        return Names(self.blocks.names(self.fact.named))


def search_budget(steps: int = MAX_STEPS) -> Budget:
    return Budget(steps, "combining the tables takes more than the limit of {} steps")


class Planner:
    """Finds a formula for each term, by searching in latent projections of growing size.

    `thorough` tries every margin, and `quick` takes any formula, however long. `hopeless` holds the
    shapes of terms that have no formula, for planners of one question to share.
    `before_long_search` may raise, if it can settle the question in another way.
    """

    def __init__(
        self,
        graph: Diagram,
        tables: Sequence[Distribution],
        budget: Budget,
        *,
        thorough: bool = False,
        quick: bool = False,
        hopeless: set[object] | None = None,
        before_long_search: Callable[[], None] = lambda: None,
    ) -> None:
        self._hopeless = set() if hopeless is None else hopeless
        self._before_long_search = before_long_search
        self._graph, self._tables, self._budget = graph, tables, budget
        self._thorough, self._quick = thorough, quick
        self._indicators = {name: r for table in tables for name, r in table.gaps}
        self._required = Names().union(*map(required_by, tables))
        self._recorded = self._required.union(*[table.variables for table in tables])
        self._fixable = {name for t in tables for name in t.frozen.values}
        self._fixable.update(self._indicators.values())
        self.is_small = False
        """Whether some term involves so few variables that a thorough search can be made."""
        self._plans: dict[object, Plan | None] = {}

    def plan(self, sides: Sides) -> Plan | None:
        """Return a formula for the ratio `sides`; None if none is found.

        Results are cached by variables and fixed levels, which the terms of a contrast share.
        """
        values = {name: v for side, _ in sides for name, v in {**side.head, **side.do}.items()}
        levels = frozenset(
            (name, value)
            for name, value in values.items()
            if name in self._fixable and isinstance(value, Literal)
        )
        key = levels, *[(Names(side.head), Names(side.do), power) for side, power in sides]
        if key not in self._plans:
            named = Names(values)
            relevant = (
                self._relevant_variables(named) if self._graph.hidden.isdisjoint(named) else None
            )
            self.is_small |= relevant is not None and len(relevant) <= MAX_NODES_FOR_EVERY_MARGIN
            if relevant is None or (key, self._thorough) in self._hopeless:
                return None
            self._plans[key] = self._find_plan(_Goal(sides, named, levels, []), relevant)
            if self._plans[key] is None:
                self._hopeless.add((key, self._thorough))
        return self._plans[key]

    def _find_plan(self, goal: _Goal, relevant: Names) -> Plan | None:
        """Search with small guessed sets of variables, then with all `relevant` ones; or None."""
        sides, named = goal.sides, goal.named
        guesses = () if self._quick else self._guesses(sides)
        found = None
        for keep in dict.fromkeys(
            self._with_required(named.union(more)) & relevant for more in guesses
        ):
            if not found and keep != relevant:
                found = self._search_among(keep, MAX_STEPS_FOR_A_GUESS, goal)
        if not found:
            if len(relevant) > MAX_NODES_FOR_A_SHORT_SEARCH:
                self._before_long_search()
            thorough = self._thorough and len(relevant) <= MAX_NODES_FOR_EVERY_MARGIN
            graph = self._projected(relevant)
            if self._quick:
                kept = named.union(self._required, self._indicators, self._indicators.values())
                graph = project(graph, informative_variables(graph, self._tables, kept))
            found = self._search(goal, graph, self._budget, thorough)
        return self._shorten(goal, found) if found and not self._quick else found

    def _with_required(self, names: Names) -> Names:
        """Return `names` with their missingness indicators and the tables' required variables."""
        return names.union(self._required, filter(None, map(self._indicators.get, names)))

    def _relevant_variables(self, named: Names) -> Names:
        """Return the recorded ancestors of `named`, of indicators, and of what tables require."""
        causes, seeds = Names(), self._with_required(named)
        while not seeds <= causes:
            causes = Names(reach(self._graph.parents, seeds))
            seeds = self._with_required(causes)
        return causes & (self._recorded | named)

    def _guesses(self, sides: Sides) -> Iterator[Iterable[str]]:
        """Yield sets of further variables to try: none, separators by size, then neighbourhoods."""
        graph, top = self._graph, sides[0][0]
        yield ()
        given = {name for side, power in sides if power < 0 for name in side.head}
        head, found = [name for name in top.head if name not in given], []
        for table in self._tables if head else ():
            if table.measured.issuperset(head):
                seen = top.do.keys() - table.do
                indicators = [r for name, r in table.gaps if name in top.head or name in top.do]
                apart = required_by(table).union(seen, indicators).difference(table.do, head)
                complete = table.measured.difference(dict(table.gaps))
                for usable in dict.fromkeys(complete & other.measured for other in self._tables):
                    found.append(
                        minimal_separator(
                            graph,
                            head,
                            apart,
                            always=given.union(table.do) - apart,
                            never=graph.rank.keys() - usable,
                            cut_in=table.do,
                            cut_out=seen,
                        )
                    )
        yield from sorted(filter(None, found), key=len)
        links = graph.parents, graph.spouses, graph.children
        seeds = graph.ordered({*top.head, *top.do})
        nearest = [name for name in walk(seeds, *links) if name in self._recorded]
        yield from (nearest[:size] for size in NEIGHBOURHOODS if 2 * size < len(nearest))

    def _projected(self, keep: Names) -> Diagram:
        self._budget.spend(len(self._graph.nodes) + len(keep))
        return project(self._graph, keep)

    def _search(self, goal: _Goal, graph: Diagram, budget: Budget, thorough: bool) -> Plan | None:
        """Search for the goal's formula in one projected `graph`; return None if none is found."""
        blocks = Blocks(graph, budget)
        margins: dict[int, Margin] = {1: (), -1: ()}
        for side, power in goal.sides:
            margins[power] += blocks.margin_of(side.head, side.do)
        is_trial = budget is not self._budget
        needed = (blocks.names(block.members) for block in margins[1] if block not in margins[-1])
        if is_trial and any(self._has_hedge(graph, members) for members in needed):
            return None
        entries = Entries(blocks, self._tables)
        levels = Levels((blocks.bit[name], level) for name, level in goal.levels)
        found = Search(blocks, entries, margins[1], margins[-1], levels).run(thorough)
        if found is None:
            return None
        blocks.budget = self._budget
        return Plan(
            blocks, found if self._quick else run(Shortener(blocks, entries).shorten(found))
        )

    def _has_hedge(self, graph: Diagram, members: Sequence[str]) -> bool:
        """Whether a hedge blocks Q[members] even in full tables, as when a confounder is hidden."""
        left = set(members)
        for name in members:
            if name in left:
                left -= (part := district(graph, [name], left))
                designs = dict.fromkeys(t.do for t in self._tables if part.isdisjoint(t.do))
                if all(district_chain(graph, part, do)[-1] != part for do in designs):
                    return True
        return False

    def _search_among(self, keep: Names, steps: int, goal: _Goal) -> Plan | None:
        """Search for at most `steps` with every variable outside `keep` hidden; None on failure."""
        if any(keep <= other for other in goal.failed):
            return None
        left = self._budget.left
        found = self._search_within_steps(steps, goal, self._projected(keep))
        if found is None and left - self._budget.left < steps:  # It did not run out of steps.
            goal.failed.append(keep)
        return found

    def _search_within_steps(self, steps: int, goal: _Goal, graph: Diagram) -> Plan | None:
        """Search in `graph` for at most `steps`; return None if it fails or runs out of steps."""
        with self._budget.share(steps) as budget, suppress(LimitError):
            return self._search(goal, graph, budget, thorough=False)
        return None

    def _shorten(self, goal: _Goal, best: Plan) -> Plan:
        """Return a plan no longer than `best`, by searching again without each variable in turn."""
        with suppress(LimitError):
            least = self._budget.left - MAX_STEPS_TO_SHORTEN
            for name in self._graph.ordered(best.named - goal.named):
                if name in best.named and (steps := self._budget.left - least) > 0:
                    keep = goal.named | best.named - {name}
                    best = _cheaper(self._search_among(keep, steps, goal), best)
            best = _cheaper(self._with_confounded_covariates(goal, best), best)
        best.blocks.budget = search_budget()  # A fresh budget, for writing the proof.
        return best

    def _with_confounded_covariates(self, goal: _Goal, plan: Plan) -> Plan | None:
        """Search again as if the baseline covariates were confounded, to read them jointly.

        People draw such covariates with no edges among them, and do not mean that they are
        independent. Return None if that does not apply to `plan`, or no formula is found.
        """
        graph = self._projected(goal.named | plan.named)
        others = self._fixable.union(*[side.do for side, _ in goal.sides])
        roots = [name for name in graph.rank if not graph.parents[name] and name not in others]
        if len(roots) < 2 or isinstance(plan.fact, Entry):
            return None
        arcs = [*graph.bidirected, *combinations(roots, 2)]
        return self._search_within_steps(
            MAX_STEPS_FOR_A_GUESS, goal, Diagram(graph.nodes, graph.directed, arcs)
        )


def _cheaper(found: Plan | None, best: Plan) -> Plan:
    return found if found and found.fact.cost <= best.fact.cost else best
