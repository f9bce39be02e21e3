"""What the stages of the engine share: the attempts and searches made so far for a question."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from causalsym.identification.attempt import MAX_NODES_FOR_ANY_CLASH, Attempt
from causalsym.identification.candidates import check_candidate
from causalsym.identification.fusion.planning import MAX_STEPS
from causalsym.identification.fusion.queries import Fusion
from causalsym.identification.obstacles import (
    Obstacle,
    obstacle_from_models,
)
from causalsym.identification.outcome import Outcome
from causalsym.language.premises import Distribution, Question
from causalsym.language.statements import Comparison
from causalsym.models.pairs import Pair
from causalsym.rewriting.builder import Rewrite

if TYPE_CHECKING:
    from causalsym.countermodels.partial.search import PairSearch

_NOTHING_FOUND = (
    "neither a formula nor two models that disagree were found within the search budget"
)


def has_full_tables(question: Question) -> bool:
    """Whether each table has every observed variable, and all its cells."""
    count = len(question.graph.observed)
    return all(
        len(table.variables + table.do) == count and not table.is_restricted
        for table in question.available or ()
    )


class Refuted(Exception):
    """Stops the search for a formula, once two models show that there is none."""


class Search:
    """The state that the stages share while they work on one question."""

    def __init__(
        self,
        question: Question,
        adjust: Sequence[str] | None,
        seeks_models: bool,
        steps: int = MAX_STEPS,
        attempt: Attempt | None = None,
        gives_up: bool = False,
        is_thorough: bool = False,
    ) -> None:
        self._allowed, self.gives_up = steps, gives_up
        self.question, self.adjust, self.seeks_models = question, adjust, seeks_models
        self.is_thorough = is_thorough or seeks_models
        self.reason = _NOTHING_FOUND
        self.pair: Pair | None = None
        self._searched: set[bool] = set()
        """For each search for `pair` that has been made, whether it was brief."""
        self.is_restricted = any(table.is_restricted for table in question.available or ())
        self.has_full_tables = has_full_tables(question)
        self.attempt = attempt or Attempt(question, None if self.is_restricted else adjust)
        """The terms of the query, each solved on its own. Every stage starts from these."""

    @cached_property
    def with_full_tables(self) -> Attempt:
        """The attempt as if each study had recorded every variable of every unit.

        A query that is not identifiable from those tables is not identifiable from the real ones.
        """
        question, observed = self.question, self.question.graph.observed
        if self.has_full_tables:
            return self.attempt
        designs = dict.fromkeys(table.do for table in question.available or ())
        full = [Distribution(tuple([v for v in observed if v not in do]), do) for do in designs]
        return Attempt(replace(question, available=tuple(full)), self.adjust)

    @cached_property
    def fusion(self) -> Fusion:
        """The search for a formula that combines partial tables."""
        return Fusion(self.question, self._allowed, self._stop_if_refuted)

    @cached_property
    def pairs(self) -> "PairSearch":
        """The search for two models that agree on the partial tables and differ on the query."""
        from causalsym.countermodels.partial.search import PairSearch

        return PairSearch(self.question, self.fusion.fails_in)

    def _stop_if_refuted(self) -> None:
        if (
            self.seeks_models
            and self.adjust is None
            and self.needs_fusion
            and self.pairs.quick_pair
        ):
            raise Refuted

    @property
    def steps(self) -> int:
        """The steps spent so far on combining tables."""
        return self.fusion.steps if "fusion" in vars(self) else 0

    @property
    def needs_fusion(self) -> bool:
        """Whether some table is partial, and full tables would identify every term."""
        return not (self.has_full_tables or self.with_full_tables.unsolved)

    def obstacle(self, pair: Pair | None) -> Obstacle | None:
        """Return the obstacle that full tables would meet too, or else the one `pair` shows."""
        found = self.with_full_tables.obstacle
        if found or pair is None or self.has_full_tables:
            return found
        return obstacle_from_models(self.question, pair)

    def identified(
        self, rewrite: Rewrite, comparisons: tuple[Comparison, ...] = ()
    ) -> Outcome | None:
        """Return the outcome "identified" if a formula checks; else None, with `reason` set."""
        found = check_candidate(self.question, rewrite, comparisons)
        self.reason = found.reason or self.reason
        return found if found.theorem else None

    def unknown(self) -> Outcome:
        """Return "unknown", with the obstacle to full tables if that attempt was finished."""
        furthest = self.with_full_tables if "with_full_tables" in vars(self) else self.attempt
        obstacle = furthest.obstacle
        return Outcome(self.question, stopped_at=obstacle, reason=self.reason, steps=self.steps)

    @property
    def models_are_quicker(self) -> bool:
        """Whether nodes and levels are so many that two models come quicker than cancelling fails.

        With no levels or monotonicity it fails soon, so a run for a yes alone needs no models.
        """
        levels = self.question.levels.values()
        size = len(self.question.graph.nodes) + sum([len(own) - 1 for own in levels])
        is_wanted = self.seeks_models or levels or self.question.monotone
        return size > MAX_NODES_FOR_ANY_CLASH and bool(is_wanted)

    def refuted(self, *, briefly: bool = False) -> Outcome | None:
        """Return a "no" if full tables meet an obstacle and two models are found; else None."""
        from causalsym.countermodels.pairs.search import find_pair

        obstacle = self.with_full_tables.obstacle
        if obstacle and not self.pair and briefly not in self._searched:
            self._searched |= {briefly, True}  # The whole search includes the brief one.
            self.pair = find_pair(self.question, briefly=briefly)
        pair = self.pair
        return Outcome(self.question, found_pair=pair, stopped_at=obstacle) if pair else None

    def cancelling_is_futile(self) -> bool:
        """Whether two models show that the slow part of cancelling would find no formula."""
        if self.models_are_quicker:
            return bool(self.refuted(briefly=not self.seeks_models))
        return not self.with_full_tables.try_cancelling_first and bool(self.refuted(briefly=True))
