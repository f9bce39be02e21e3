"""A verdict about linear models, as an `Outcome` and in sentences."""

from dataclasses import dataclass
from functools import cached_property

from causalsym.explanation import sentences
from causalsym.identification.outcome import Outcome
from causalsym.language import expressions as e
from causalsym.language.diagram import Edge
from causalsym.language.terms import Expr
from causalsym.linear.derivation import Passage, arrow, passages
from causalsym.linear.engine import LinearResult
from causalsym.linear.kernel.pairs import differing_coefficients
from causalsym.render.prose import listed

LINEARITY = (
    "Linearity: each variable is a constant, plus a multiple of each parent, plus an error. "
    "The multiples are the same in every unit, and errors that no <-> joins are uncorrelated."
)
RELEVANCE = "Relevance: no divisor of the formula is 0. That holds in almost every linear model."
PARTIAL = "PCov(A, B | W) is the covariance of what linear regression on W leaves of A and of B."
TYPICAL = "It is no coincidence: every model near the first has such a partner."
TESTED = (
    "That it is no coincidence, such as a coefficient of 0, was tested at one random model, "
    "and not proved."
)


@dataclass(frozen=True, repr=False, kw_only=True)
class LinearOutcome(Outcome):
    """An outcome in linear models.

    Its evidence is `finding`; the finite models' fields are unset.
    """

    finding: LinearResult

    @classmethod
    def of(cls, finding: LinearResult) -> "LinearOutcome":
        return cls(finding.question, reason=finding.reason, finding=finding)

    def __reduce__(self) -> tuple[object, ...]:
        return self.of, (self.finding,)

    @property
    def status(self) -> str:
        return self.finding.status

    @property
    def estimand(self) -> Expr | None:
        return self.finding.solution.estimand if self.finding.solution else None

    @cached_property
    def passages(self) -> list[Passage]:
        """The derivation of the estimand, in printable parts; empty if there is no estimand."""
        return passages(self.finding.solution) if self.finding.solution else []

    @cached_property
    def moving(self) -> tuple[Edge, ...]:
        """For a "no", the edges whose coefficients differ between the two models."""
        pair = self.finding.pair
        found = differing_coefficients(pair.first, pair.second) if pair else {}
        return tuple([(parent, name) for name, parents in found.items() for parent in parents])

    @property
    def explanation(self) -> str:
        """Why the query is not identifiable, in words."""
        edges, plural = listed(arrow(*edge) for edge in self.moving), "s" * (len(self.moving) > 1)
        return (
            f"Two linear models differ in the coefficient{plural} of {edges}, and so in the query, "
            "yet have the same covariances: hidden confounding makes up for the difference. "
            + (TYPICAL if self.finding.is_typical else TESTED)
        )

    @property
    def comparison(self) -> str:
        """A sentence that gives the query's value in each of the two models."""
        pair, results = self.finding.pair, self.finding.results
        assert pair and results
        at = listed(f"{symbol.name} = {value}" for symbol, value in pair.values.items())
        return (
            f"{f'At {at}, the' if at else 'The'} query is {results[0]} in the first model "
            f"and {results[1]} in the second."
        )


@sentences.assumptions.register
def _assumptions(outcome: LinearOutcome) -> list[str]:
    solution = outcome.finding.solution
    by_instrument = solution and not all(step.is_regression for step in solution.certificate.steps)
    divides = outcome.estimand and any(
        type(p) is e.Ratio for p in e.parts_of(outcome.question.query)
    )
    return [sentences.GRAPH, LINEARITY, *[RELEVANCE] * bool(by_instrument or divides)]


@sentences.remarks.register
def _remarks(outcome: LinearOutcome) -> list[str]:
    parts = e.parts_of(outcome.estimand or e.ZERO)
    return [PARTIAL] * any(isinstance(part, e.Covariance) and part.given for part in parts)
