"""Identifying a whole query by combining partial tables: the engine's entry to `fusion`.

To *recover* a formula is to solve each of its terms from the partial tables. Either the query is
recovered directly, or the formula that full tables would give is.
"""

from collections.abc import Callable
from dataclasses import replace

from causalsym.errors import LimitError
from causalsym.identification.arithmetic import Arithmetic, signed_summands
from causalsym.identification.context import Context, context_of
from causalsym.identification.forms.cross_world import as_single_world
from causalsym.identification.fusion.planning import Planner, Sides, search_budget
from causalsym.identification.fusion.populations import condition_ratios_on_selection
from causalsym.identification.fusion.solver import FusionSolver, sides_of
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram
from causalsym.language.node import run
from causalsym.language.one_world import as_do_term
from causalsym.language.premises import Question
from causalsym.language.terms import Expr
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import definitions
from causalsym.rewriting.naming import Naming

MAX_STEPS_FOR_A_SECOND_FORMULA = 30_000
"""The budget for recovering the full tables' formula when a direct one is at hand already."""
MAX_NODES_TO_SEARCH_FIRST = 30
"""In a larger graph, the full tables' formula is kept if its terms need no search."""
MAX_NODES_TO_COMPARE = 100
"""In a larger graph, that formula is also kept if a brief search adds at most one term."""
STEPS_PER_NODE_FOR_A_BRIEF_SEARCH = 200
MAX_STEPS_TO_CUT = 200_000
"""The base budget for testing the subgraphs that the search for two models proposes."""


class Fusion:
    """The searches that combine partial tables for one question, within a budget of `steps`."""

    def __init__(
        self, question: Question, steps: int, before_long_search: Callable[[], None] = lambda: None
    ) -> None:
        self._hopeless, self._before_long_search = set[object](), before_long_search
        self._question, self._thorough, self._limit = question, False, steps
        self._definition = condition_ratios_on_selection(
            definitions(question.query, question.graph), question
        )
        self._budget = search_budget(steps)
        self._cutting = search_budget(MAX_STEPS_TO_CUT + 2_000 * len(question.graph.nodes))
        self._spent_aside = 0
        """The steps of the searches that had budgets of their own."""
        self.unsolved: list[e.Term] = []
        """The terms that the last search did not find."""
        self._is_small = False
        """Whether the graph is small enough for a thorough search."""

    @property
    def steps(self) -> int:
        """The steps that all these searches have spent so far."""
        return self._budget.spent + self._cutting.spent + self._spent_aside

    def formula(self, with_full_tables: Rewrite) -> Rewrite | None:
        """Return a rewrite of the query to a formula in the partial tables; None if none is found.

        The query is recovered directly, or through `with_full_tables`, its formula in full tables,
        and the shorter result is preferred. The second way keeps a familiar shape, such as the
        front door's among the complete cases.
        """
        if (size := len(self._question.graph.nodes)) > MAX_NODES_TO_SEARCH_FIRST:
            steps = STEPS_PER_NODE_FOR_A_BRIEF_SEARCH * size if size > MAX_NODES_TO_COMPARE else 0
            found = self._recover_within_steps(with_full_tables, min(steps, self._limit))
            most = e.count_terms(with_full_tables.end) + 1
            if found and (not steps or e.count_terms(found.end) <= most):
                return found
        try:
            direct = self.recover(self._definition)
        except LimitError:
            if found := self._recover_within_steps(with_full_tables, self._limit // 3):
                return found
            raise
        if direct is None:
            # For single-world terms, going through the full tables' formula finds nothing new.
            return None if self._is_single_world() else self.recover(with_full_tables)
        if e.count_terms(direct.end) > e.count_terms(with_full_tables.end) > 1:
            other = self._recover_within_steps(with_full_tables, MAX_STEPS_FOR_A_SECOND_FORMULA)
            if other and e.count_terms(other.end) <= e.count_terms(direct.end):
                return other
        return direct

    def _is_single_world(self) -> bool:
        """Whether the query is a signed sum of terms that can each be written P(y | do(x), w)."""
        query = self._definition.end
        context = _context(self._question, query, query)
        return all(
            isinstance(term, e.Term) and as_do_term(as_single_world(context, term) or term)
            for _, term in signed_summands(query)
        )

    def _recover_within_steps(self, with_full_tables: Rewrite, steps: int) -> Rewrite | None:
        """Recover the full tables' formula on a budget of its own; None if it fails or runs out."""
        budget = search_budget(steps)
        try:
            return self.recover(with_full_tables, budget)
        except LimitError:
            return None
        finally:
            self._spent_aside += min(budget.spent, steps)

    def thoroughly(self, with_full_tables: Rewrite) -> Rewrite | None:
        """Repeat a failed `formula`, trying every margin; return None if the graph is too large."""
        self._thorough = bool(self.unsolved) and self._is_small
        return self.formula(with_full_tables) if self._thorough else None

    def recover(self, rewrite: Rewrite, budget: Budget | None = None) -> Rewrite | None:
        """Extend `rewrite` until the available tables give every term; return None if one fails."""
        question = self._question
        context = _context(question, self._definition.end, rewrite.end)
        planner = Planner(
            question.graph,
            context.tables,
            budget or self._budget,
            thorough=self._thorough,
            hopeless=self._hopeless,
            before_long_search=(lambda: None) if budget else self._before_long_search,
        )
        arithmetic = Arithmetic(FusionSolver(context, planner))
        found = run(arithmetic.solve(rewrite.end))
        self._is_small = planner.is_small
        self.unsolved = arithmetic.unsolved(found.end)
        return None if self.unsolved else rewrite.then(found)

    def fails_in(self, graph: Diagram) -> bool:
        """Whether fusion finds no formula for the query in `graph`, which has fewer edges."""
        query = self._definition.end
        self._cutting.spend(1_000)
        context = _context(replace(self._question, graph=graph), query, query)
        planner = Planner(graph, context.tables, self._cutting, quick=True)
        arithmetic = Arithmetic(_Decider(context, planner))
        return bool(arithmetic.unsolved(run(arithmetic.solve(query)).end))


class _Decider(FusionSolver):
    """A solver that only decides: it leaves an identified term as it is, and writes no proof."""

    def _by_short_form(self, term: e.Term) -> None:
        return None

    def _solve_keeping_strata(self, term: e.Term) -> Rewrite | None:
        if query := as_do_term(as_single_world(self.context, term) or term):
            self.failures[term] = []
            return self._solve_single_world(term, sides_of(query))
        return self._by_general_algorithm(term) and start(term)

    def _solve_single_world(self, source: Expr, sides: Sides) -> Rewrite | None:
        return start(source) if self.planner.plan(sides) else None


def _context(question: Question, query: Expr, formula: Expr) -> Context:
    """Return the context for solving the terms of `formula`, which equals `query`, by fusion.

    Simple tables come first, so that no term gets a needless condition.
    """
    tables = sorted(
        question.available or (), key=lambda t: (len(t.do), len(t.given), t.is_restricted)
    )
    naming = Naming(question.graph, e.Add((formula, query)))
    return context_of(question.graph, tuple(tables), False, naming, query)
