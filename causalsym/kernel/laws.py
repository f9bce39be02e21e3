"""Every law that a proof may use. A new law needs only its check and its row in `LAWS`.

The kernel replays a law by its row, the search for a proof of a step tries every row, and a
derivation cites a law by the name that it has here.
"""

from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import NamedTuple

from causalsym.kernel import assumptions, counterfactuals, docalculus, order, probability
from causalsym.kernel.shapes import Mismatch, Use, sort_settings
from causalsym.language.effects import define
from causalsym.language.expressions import Effect
from causalsym.language.premises import Premises
from causalsym.language.terms import Expr


class Subject(Enum):
    """What a law is about. It guides the search and the wording of reports, never a check."""

    NOTATION = "It only respells an expression, so a step's reason need not name it."
    SUMS = "It sums over levels, which the author of a nested mean does not see."
    ORDER = "It is about inequalities, max and min."
    EVENTS = "It may take a probability or a mean to one with other events."
    SHORTHAND = "It is several laws in turn, and has their names. No search needs it."


class Law(NamedTuple):
    check: Callable[[Expr, Expr, Premises], Use | None]
    """Raises `ProofError` unless the first expression equals the second by one use of the law.

    It raises `Mismatch` if they do not even have the law's shape.
    """
    subject: Subject = Subject.EVENTS
    needs_sorting: bool = True
    """Whether `check` needs every subscript's settings sorted by name, which is slow if many."""


def _definition(left: Expr, right: Expr, premises: Premises) -> None:
    """Check a step that replaces a named effect by its definition."""
    if not isinstance(left, Effect):
        raise Mismatch("neither side is a named effect")
    if (meaning := define(left, premises.graph)) is not right:
        probability.algebra(sort_settings(meaning), sort_settings(right), premises)


LAWS = {
    "algebra": Law(probability.algebra, Subject.NOTATION),
    "chain rule": Law(probability.conditioning, Subject.NOTATION),
    "expectation": Law(probability.conditioning, Subject.NOTATION),
    "Bayes": Law(probability.conditioning, Subject.NOTATION),
    "definition": Law(_definition, Subject.NOTATION),
    "total probability": Law(probability.total_probability, Subject.SUMS),
    "rule 1": Law(partial(docalculus.apply, 1), needs_sorting=False),
    "rule 2": Law(partial(docalculus.apply, 2), needs_sorting=False),
    "rule 3": Law(partial(docalculus.apply, 3), needs_sorting=False),
    "consistency": Law(counterfactuals.same_event, needs_sorting=False),
    "exclusion": Law(counterfactuals.same_event, needs_sorting=False),
    "composition": Law(counterfactuals.same_event, needs_sorting=False),
    "unnesting": Law(counterfactuals.same_event, needs_sorting=False),
    "assumption": Law(assumptions.assumption),
    "independence": Law(counterfactuals.independence),
    "indicator": Law(probability.indicator, Subject.SUMS),
    "complement": Law(probability.complement, Subject.SUMS),
    "levels": Law(probability.levels, Subject.SUMS),
    "monotonicity": Law(counterfactuals.monotonicity),
    "inequality": Law(order.inequality, Subject.ORDER),
    "extremes": Law(order.extremes, Subject.ORDER),
    "substitution": Law(order.substitution, Subject.ORDER),
    "rule 3, rule 2": Law(docalculus.drop_and_exchange, Subject.SHORTHAND, needs_sorting=False),
}
"""The laws by name. Where several prove a step, its proof names the first."""

DO_CALCULUS = ("rule 1", "rule 2", "rule 3")


def laws_about(*subjects: Subject) -> tuple[str, ...]:
    """Return the names of the laws that have one of `subjects`."""
    return tuple([name for name, law in LAWS.items() if law.subject in subjects])
