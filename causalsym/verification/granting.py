"""Adding stated assumptions to a question, after checking that some model satisfies them.

Contradictory assumptions would prove any formula, so they are refused.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from causalsym.countermodels.examples import has_example, restricted_by, with_positivity_waived
from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.identification.stated import NO_MODEL
from causalsym.kernel.laws import LAWS
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.node import Node
from causalsym.language.premises import Premises, Question
from causalsym.language.statements import Always, Assumption, Comparison, Equality
from causalsym.language.terms import Expr
from causalsym.models.finite import FiniteModel
from causalsym.models.premises import meets
from causalsym.render.text import to_text
from causalsym.rewriting.builder import start
from causalsym.rewriting.laws import joint
from causalsym.verification.certificates.tactic import by_certificate
from causalsym.verification.state import SearchState

MAX_WORK = 20_000
"""For each attempt, in the units of `SearchState`."""
MAX_ATTEMPTS = 8

LACKS_POSITIVITY = (
    "A model that was found against it lacks positivity, which the assumptions may allow."
)


class NoModel(QueryError):
    """The assumptions of `question` were shown neither to have a model nor to have none."""

    def __init__(self, question: Question) -> None:
        super().__init__(NO_MODEL)
        self.question = question


def granting(question: Question, stated: Sequence[Node], *, has_graph: bool = True) -> Question:
    """Return `question` with the `stated` assumptions and side conditions added.

    Raises a `QueryError` if they contradict each other, and `NoModel` if the search finds neither a
    model of them nor a contradiction.
    """
    stated = list(dict.fromkeys(stated))
    question = replace(
        question,
        assumptions=tuple([node for node in stated if isinstance(node, Assumption)]),
        comparisons=tuple([node for node in stated if isinstance(node, Comparison)]),
        has_graph=has_graph,
    )
    types.check(question.granted, question.query)
    for pair in question.comparisons:
        if not set(e.free_symbols(pair)).issubset(e.free_symbols(question.query)):
            raise QueryError(
                f"{to_text(pair)} is about a symbol that the query does not leave open"
            )
    if not stated:
        return question
    question = replace(question, exempt=with_positivity_waived(question.granted).exempt)
    if not has_example(replay(start(e.ONE), question.granted)):
        if (false := _contradicted_assumption(question.granted)) is None:
            raise NoModel(question)
        raise QueryError(
            f"no model meets the assumptions: {to_text(false, graph=question.graph):.400} "
            "contradicts the others, the graph or the levels"
        )
    return question


def is_positive_enough(model: FiniteModel, premises: Premises) -> bool:
    """Whether `model` has positivity for every variable for which the assumptions allow it.

    Only such a model may refute a step. A variable is excused when an assumption is shown to rule
    out some of its values, and not merely when the search found no positive model.
    """
    barred: set[str] = set()
    barring = list(filter(_rules_out_values, premises.assumptions))
    while True:
        barred.update(name for stated in barring for name in restricted_by(stated, premises))
        strict = replace(premises, exempt=tuple(filter(barred.__contains__, premises.exempt)))
        if strict.exempt == premises.exempt or meets(model, strict, types.check(strict)):
            return True
        if (false := _contradicted_assumption(strict)) is None or false in barring:
            return False
        barring.append(false)


def _rules_out_values(stated: Assumption) -> bool:
    """Whether an assumption constrains every unit, or gives an observable event chance 0 or 1."""
    match stated:
        case Equality(e.Probability(events, given), e.ZERO | e.ONE) | Equality(
            e.ZERO | e.ONE, e.Probability(events, given)
        ):
            return Obligations(Premises()).is_observable(events + given)
    return isinstance(stated, Always) and bool(stated.events)


def _contradicted_assumption(premises: Premises) -> Assumption | None:
    """Return an assumption that the other premises refute, or None if none was found."""
    stated = premises.assumptions
    attempts = ((own, sides) for own in stated[::-1] for sides in _denials(own))
    for own, sides in islice(attempts, MAX_ATTEMPTS):
        others = replace(premises, assumptions=tuple([node for node in stated if node is not own]))
        with suppress(LimitError, ProofError, QueryError):
            found = by_certificate(SearchState(others, LAWS, MAX_WORK))(*sides)
            if found and replay(found, others):
                return own
    return None


def _denials(stated: Assumption) -> Iterator[tuple[Expr, Expr]]:
    """Yield equations, as pairs of sides, each of which contradicts the assumption."""
    if isinstance(stated, Equality):
        for high, low in stated.fields, stated.fields[::-1]:
            yield e.Relation(">", high, low), e.ONE
    elif isinstance(stated, Always) and stated.events:
        values = [event.value for event in stated.events]
        share = partial(e.sum_over, [s for s in e.free_symbols(stated) if s in values])
        yield share(e.Product((stated.claim, joint(stated.events)))), e.ZERO
    elif isinstance(stated, Always) and getattr(stated.claim, "sign", "=") in (">", ">="):
        sign, high, low = stated.claim.fields
        yield e.Relation(">=" if sign == ">" else ">", low, high), e.ONE
