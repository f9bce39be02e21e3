"""The engine's verdict on a question, with the evidence for it."""

from dataclasses import dataclass, field
from functools import cached_property

from causalsym.identification.obstacles import Obstacle, weak_assumptions_obstacle
from causalsym.kernel.replay import Theorem
from causalsym.language.expressions import ONE, free_symbols
from causalsym.language.premises import Premises, Question
from causalsym.language.terms import Expr, Symbol
from causalsym.models.pairs import Pair

IDENTIFIED = "identified"
NOT_IDENTIFIABLE = "not identifiable"
UNDEFINED = "undefined"
UNKNOWN = "unknown"


@dataclass(frozen=True, repr=False)
class Outcome:
    """The result of identification. Its status is computed from the evidence that it holds."""

    question: Question
    theorem: Theorem | None = None
    """The theorem that the query equals a formula which the tables give."""
    zero: Theorem | None = None
    """The theorem that a divisor or a condition of the query is always 0."""
    found_pair: Pair | None = None
    """Two models that agree on the tables and differ on the query, if the search found them."""
    is_complete: bool = False
    """Whether a theorem of completeness covers the failure at `stopped_at`."""
    stopped_at: Obstacle | None = None
    """Where the general algorithm failed, whether or not that proves anything."""
    reason: str = ""
    """Why the query is undefined, or the answer unknown."""
    steps: int = field(default=0, compare=False)
    """The work that combining tables took, for a caller that has a budget of its own."""
    memo: dict[str, object] = field(default_factory=dict, compare=False)
    """A cache for the explanations of this outcome."""

    @property
    def status(self) -> str:
        if self.theorem or self.zero:
            return IDENTIFIED if self.theorem else UNDEFINED
        return NOT_IDENTIFIABLE if self.found_pair or self.is_complete else UNKNOWN

    @property
    def estimand(self) -> Expr | None:
        return self.theorem.proof.end if self.theorem else None

    @property
    def premises(self) -> Premises:
        """The question's premises, with the side conditions of the estimand."""
        return self.theorem.premises if self.theorem else self.question

    @property
    def obstacle(self) -> Obstacle | None:
        """What stands in the way of a query that is not identifiable."""
        if self.status != NOT_IDENTIFIABLE:
            return None
        return (
            weak_assumptions_obstacle(self.question)
            if self.question.goes_beyond_graph
            else self.stopped_at
        )

    @cached_property
    def arbitrary(self) -> tuple[Symbol, ...]:
        """The symbols that the estimand mentions, but on which its value does not depend."""
        own = free_symbols(self.question.query)
        return tuple([s for s in free_symbols(self.estimand or ONE) if s not in own])

    @cached_property
    def pair(self) -> Pair | None:
        """Two checked models, for a "no"; None if the search for them ran out of budget."""
        from causalsym.countermodels.pairs.search import find_pair

        return self.found_pair or (find_pair(self.question) if self.is_complete else None)
