"""The premises, rules and work budget of one attempt at a proof."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from causalsym.errors import LimitError, ProofError
from causalsym.kernel.laws import LAWS
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import check
from causalsym.language.budget import Budget
from causalsym.language.expressions import add, free_symbols, parts_of
from causalsym.language.premises import Premises
from causalsym.language.terms import Expr
from causalsym.rewriting.naming import Naming

Checked = dict[tuple[object, Expr, Expr], bool]
"""The kernel's earlier answers, by the check that was run and the two sides."""


class OutOfWork(LimitError):
    """Raised when one attempt at a proof has spent its budget. It never reaches the user."""


class SearchState:
    """The premises, the rules that may be used, and the work that is left.

    A unit of work is one node of an expression, visited once.
    """

    def __init__(self, premises: Premises, rules: Iterable[str], work: int) -> None:
        self.premises, self._work = premises, work
        self.rules = tuple(rules)
        """The rules that may be used, in order of preference."""
        self.budget = Budget(work, "a step takes over {} units of work", OutOfWork)
        self.spend = self.budget.spend
        self.compared = [symbol for pair in premises.comparisons for symbol in free_symbols(pair)]
        """The symbols of the side conditions, which no sum may bind."""
        self.written_out: Collection[str] = premises.levels
        """The variables whose declared levels a normal form may use."""
        self.naming = Naming(premises.graph, add(self.compared))
        self.obligations = Obligations(premises)
        self.checked: Checked = {}
        """May be shared with other states that have the same premises."""

    def afresh(self, without: str = "") -> "SearchState":
        """A copy with a full budget, and without the rule `without`."""
        other = SearchState(self.premises, [r for r in self.rules if r != without], self._work)
        other.checked = self.checked
        return other

    def visit(self, expression: Expr, times: int = 1) -> None:
        """Charge the budget for `times` passes over `expression`."""
        self.spend(times * sum(1 for _ in parts_of(expression)))

    def holds(self, rule: str, left: Expr, right: Expr) -> bool:
        """Whether the kernel accepts `left = right` as one use of `rule`."""
        self.spend(1)
        if (key := (LAWS[rule].check, left, right)) not in self.checked:
            self.visit(left, 3)
            self.visit(right, 3)
            self.checked[key] = False
            with suppress(ProofError, LimitError):
                check(rule, left, right, self.premises)
                self.checked[key] = True
        return self.checked[key]
