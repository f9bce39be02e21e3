"""Running the engine on changed questions, within a budget, to search for hints and remedies."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from causalsym.errors import LimitError, ProofError
from causalsym.identification.attempt import Attempt
from causalsym.identification.engine import solve
from causalsym.identification.fusion.planning import MAX_STEPS
from causalsym.identification.outcome import NOT_IDENTIFIABLE, UNKNOWN, Outcome
from causalsym.identification.search import has_full_tables
from causalsym.language.budget import Budget
from causalsym.language.premises import Question
from causalsym.models.pairs import Pair, check_pair

BUDGET = 600_000
"""The budget for each kind of remedy.

A run of the engine costs the graph's nodes and edges, plus `RUN_COST`, plus twice its steps in
combining tables.
"""
RUN_COST = 1_000
"""The fixed cost of one run of the engine."""
STEPS_FOR_A_RUN = 60_000
"""The most steps that one run may spend on combining tables."""
REFUTING_RUN_COST = 10_000
"""The cost of a run in which the engine has to look for two models."""


class Trials:
    """Cached runs of the engine on changed questions. LimitError is raised past the budget."""

    def __init__(self, budget: int, shared: dict[Any, Outcome] | None = None) -> None:
        """`shared` caches runs for several searches. Each pays for them, so their order is moot."""
        self.renew(budget)
        self._shared = {} if shared is None else shared
        self._done: dict[Any, Outcome] = {}
        self._solved: set[Any] = set()
        self._pairs: list[Pair] = []
        """The two models of each run that ended with some, latest first."""
        self._attempts: dict[Any, Attempt] = {}
        """The latest run of the general algorithm, under its key, for the engine to go on from."""
        self.failures: dict[frozenset[Any], Outcome] = {}
        """For each set of changes with which no formula was found, the last run that it needed."""
        self.successes: list[frozenset[Any]] = []
        """The sets of changes that were found to suffice."""
        self.tried_all = True
        """False if some set failed that could have been used in a way that was not tried."""

    def renew(self, budget: int) -> None:
        """Start a new budget, and keep the verdicts so far."""
        self._budget = Budget(budget, "the search for remedies passes its budget of {}")

    def implied(self, changes: frozenset[Any]) -> bool | None:
        """Whether `changes` suffice, if that follows from a smaller or a larger set; else None."""
        if changes in self.failures:
            return False
        if any(changes >= other for other in self.successes):
            return True
        # A set that left the query undefined, or met a limit, says nothing of its subsets.
        plain = (k for k, v in self.failures.items() if not v.zero and v.steps < STEPS_FOR_A_RUN)
        return False if any(changes < other for other in plain) else None

    def run(self, key: Any, ask: Callable[[], Question]) -> Outcome:
        """Return the verdict on `ask()`, cached under `key`, with no search for two models."""
        if key not in self._done:
            attempt = self._attempts.pop(key, None)
            question = attempt.question if attempt else ask()
            if key in self._solved:  # That run is paid for already.
                self._done[key] = solve(question, seeks_models=False, attempt=attempt)
            else:
                self._budget.spend(0)  # Paid for afterwards, so that even a huge graph gets a run.
                if key not in self._shared:
                    found = solve_for_a_yes(question, steps=STEPS_FOR_A_RUN, attempt=attempt)
                    self._shared[key] = found
                self._done[key] = self._pay_for(self._shared[key], RUN_COST)
        return self._done[key]

    def seems_identified(self, key: Any, ask: Callable[[], Question]) -> bool:
        """Whether the general algorithm solves every term of `ask()`, with no proof checked.

        This only steers a search. It spares the replay of the many formulas that no remedy uses.
        """
        if key not in self._solved and key not in self._done:
            self._budget.spend(0)
            question = ask()
            self._budget.record(_size(question) + RUN_COST)
            with suppress(LimitError):
                if has_full_tables(question):
                    self._attempts = {key: (attempt := Attempt(question))}
                    self._solved.update(() if attempt.unsolved else [key])
        return key in self._solved

    def try_earlier_models(self, key: Any, ask: Callable[[], Question]) -> None:
        """Record a "no" under `key` if two models from an earlier run prove it for `ask()` too."""
        if self._pairs and key not in self._solved and key not in self._done:
            question = ask()
            fitting = (pair for pair in self._pairs if pair.first.fits(question.graph))
            if (pair := next(fitting, None)) and refutes(pair, question):
                self._budget.spend(_size(question) + RUN_COST)
                self._done[key] = Outcome(question, found_pair=pair)

    def failures_are_proved(self, sets: Iterable[Iterable[Any]]) -> bool:
        """Whether each of `sets` has failed, and it is proved that no subset of it suffices.

        A proof for the set itself is enough, unless some set leaves the query undefined.
        """
        if any(outcome.zero for outcome in self.failures.values()):
            return False
        with suppress(LimitError):
            return all(
                found and (found.status != UNKNOWN or self._is_refuted(found))
                for found in map(self.failures.get, map(frozenset, sets))
            )
        return False

    def _is_refuted(self, failure: Outcome) -> bool:
        """Whether a run that found no formula can be made a "no"."""
        from causalsym.countermodels.pairs.search import find_pair

        self._budget.spend(0)
        question = failure.question
        if failure.stopped_at:  # Full tables fail too, and only the models are left to seek.
            found = replace(failure, found_pair=find_pair(question))
        else:
            found = solve(question, steps=STEPS_FOR_A_RUN, gives_up=True)
        return self._pay_for(found, REFUTING_RUN_COST).status == NOT_IDENTIFIABLE

    def _pay_for(self, outcome: Outcome, cost: int) -> Outcome:
        self._pairs[:0] = filter(None, [outcome.found_pair])
        self._budget.record(_size(outcome.question) + cost + 2 * outcome.steps)
        return outcome


def solve_for_a_yes(
    question: Question, *, steps: int = MAX_STEPS, attempt: Attempt | None = None
) -> Outcome:
    """Return the engine's verdict, or "unknown" as soon as a formula is out of the question."""
    return solve(question, seeks_models=False, steps=steps, attempt=attempt, gives_up=True)


def refutes(pair: Pair, question: Question) -> bool:
    """Whether the two models of `pair` prove that `question` is not identifiable."""
    try:
        check_pair(question, pair)
    except (ProofError, LimitError):
        return False
    return True


def _size(question: Question) -> int:
    graph = question.graph
    return len(graph.nodes) + len(graph.directed) + len(graph.bidirected)
