"""Refuses a ratio, such as Wald's, whose divisor may be 0, and an impossible probability.

A "first stage" is such a divisor. It is estimated along with the estimand, and then tested.
"""

from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from causalsym.errors import DataError
from causalsym.estimation.estimate import Fit
from causalsym.estimation.intervals import Summary
from causalsym.estimation.linear.checks import STRONG
from causalsym.estimation.linear.study import asked_divisors
from causalsym.explanation.linear import LinearOutcome
from causalsym.identification.outcome import Outcome
from causalsym.kernel.algebra import rearranges
from causalsym.kernel.obligations import Obligations
from causalsym.language import expressions as e
from causalsym.language.effects import expand
from causalsym.language.node import Node
from causalsym.language.node import replace as substituted
from causalsym.language.premises import Premises, Question
from causalsym.language.terms import FACTUAL, Expr
from causalsym.render.text import to_text
from causalsym.rewriting.laws import Events, without

_GROUP = 0.05
"""The least share of rows for a level to mark a group. A rarer one may be a point on a scale."""
_ROUNDING = 1e-9


class FirstStage(NamedTuple):
    """A divisor of an estimand that the data must show to differ from 0."""

    formula: Expr
    stratum: e.Probability | None = None
    """The principal stratum's share that the divisor equals, if any. It cannot be negative."""
    is_asked: bool = False
    """Whether the query itself is the ratio, so that the divisor is no instrument's strength."""


def first_stages(outcome: Outcome, solve: Callable[[Question], Outcome]) -> list[FirstStage]:
    """Return the divisors of the estimand that positivity does not keep from 0.

    `solve` identifies a question, here the share of a principal stratum.
    """
    question, formula = outcome.question, outcome.estimand
    if isinstance(outcome, LinearOutcome) and (solution := outcome.finding.solution):
        return [FirstStage(divisor, is_asked=True) for divisor in asked_divisors(solution)]
    query = expand(question.query, question.graph)
    if outcome.theorem is None or formula is None:
        return []
    obligations = Obligations(Premises(question.graph, question.levels))
    divisors = [own.nonzero for own in obligations.of(formula) if own.is_divisor and not own.summed]
    shares = _stratum_shares(outcome, solve) if divisors else {}
    known = [FirstStage(found, share) for share, found in shares.items() if found]
    if e.Ratio in map(type, e.parts_of(query)):
        signed = [d for d in divisors if {e.Expectation, e.Negate} & {*map(type, e.parts_of(d))}]
        # The share may cancel out of the formula, but a stratum that has none has no ratio.
        return [*[FirstStage(d, is_asked=True) for d in dict.fromkeys(signed)], *known]
    return (
        known
        if known and len(known) == len(shares)
        else [*map(FirstStage, dict.fromkeys(divisors))]
    )


def _stratum_shares(
    outcome: Outcome, solve: Callable[[Question], Outcome]
) -> dict[e.Probability, Expr | None]:
    """Map the share of each principal stratum that the query conditions on to its formula.

    The formula is None if the share is not identified under the outcome's side conditions.
    """
    question, shares = outcome.question, dict[e.Probability, Expr | None]()
    query = expand(question.query, question.graph)
    for term in e.terms_in(query):
        stratum = tuple([event for event in term.given if event.variable.world is not FACTUAL])
        share = e.Probability(stratum, without(term.given, *stratum))
        is_free = set(e.free_symbols(share)).issubset(e.free_symbols(query))
        if stratum and is_free and share not in shares:
            found = solve(replace(question, query=share))
            is_covered = set(found.premises.comparisons) <= set(outcome.premises.comparisons)
            shares[share] = found.estimand if is_covered else None
    return shares


def refuse_empty_strata(
    outcome: Outcome, solve: Callable[[Question], Outcome], count: Callable[[Expr], float]
) -> None:
    """Raise `DataError` if counting shows that no unit is in the query's principal stratum.

    A fitted model would give even an empty stratum some probability. `count` evaluates a term on
    the rows. A proportion that is 0 or 1 over all values of the covariates is so at each of them.
    """
    question, certain = outcome.question, dict[Node, Node]()
    query = expand(question.query, question.graph)
    free = set(e.free_symbols(query))
    if all(term.world is not None for term in e.terms_in(query)):
        return

    def among(events: Events, names: Container[str]) -> Events:
        fixed = [event for event in events if free.issuperset(e.free_symbols(event))]
        return tuple([event for event in fixed if event.variable.name in names])

    def counted(term: Expr) -> float | None:
        with suppress(DataError):  # The fit itself reports data that cannot be read.
            return round(count(term), 12)
        return None

    for share, formula in _stratum_shares(outcome, solve).items():
        held = {name for event in share.events for name in event.variable.world.values}
        groups = [own for own in share.given if (counted(e.Probability((own,), ())) or 0) >= _GROUP]
        held.update(event.variable.name for event in groups)
        chances = [t for t in e.terms_in(formula or e.ONE) if isinstance(t, e.Probability)]
        pooled: dict[Expr, Expr] = {
            term: e.Probability(term.events, among(term.given, held))
            for term in chances
            if among(term.events, question.levels) == term.events
        }
        cases = [part for part in e.parts_of(formula or e.ONE) if isinstance(part, e.Indicator)]
        pooled |= {case: case for case in cases if free.issuperset(e.free_symbols(case))}
        for part, whole in pooled.items():
            if (value := counted(whole)) in (0, 1):
                certain[part] = e.ONE if value else e.ZERO
        if formula and certain and rearranges(substituted(formula, certain, e.is_leaf), e.ZERO):
            raise DataError(
                f"no unit is in the stratum: its share {to_text(share)}, which is "
                f"{to_text(formula):.200}, is 0 in these data"
            )


def refuse_impossible_chance(query: Expr, found: Summary) -> None:
    """Raise `DataError` if a probability's interval, or else its value, lies outside 0 to 1.

    A formula that subtracts can give such a value, on data that go against its premises.
    """
    low, high = found.interval or (found.value, found.value)
    if isinstance(query, e.Probability) and (high < -_ROUNDING or low > 1 + _ROUNDING):
        noise = "" if found.interval else ", unless that is sampling noise"
        raise DataError(
            f"the formula for {to_text(query):.200} gives {found.value:.3g}, which no probability "
            f"can be. So the data go against the graph, the monotonicity or the assumptions{noise}"
        )


def check_first_stages(fitted: Fit, stages: list[FirstStage], confidence: float) -> Fit:
    """Refuse a first stage that may be 0 or is a negative share, and note the others' strength.

    The stages are the last estimates of `fitted`, which is returned with those notes added.
    """
    notes = list(fitted.method.assumptions)
    for place, (formula, stratum, is_asked) in enumerate(stages, -len(stages)):
        value, error, interval = fitted.estimates.summary(itemgetter(place), confidence)
        low, high = interval or (value, value)
        name = "first stage" if stratum else "divisor"
        subject = f"the {name}, {to_text(formula):.200}, is {value:.3g}"
        if error is not None:
            subject += f" with a standard error of {error:.2g}"
        if low <= 0 <= high:
            advice = ". Estimate a difference, or pass resamples=0 for the value alone" * is_asked
            raise DataError(
                f"{subject}. That is too weak: it may be 0, so a {100 * confidence:g}% interval "
                f"for the ratio has no ends{advice}"
            )
        if stratum and high < 0:
            raise DataError(
                f"{subject}. It is the share {to_text(stratum)}, which cannot be negative, so the "
                "data go against the assumptions. If the instrument lowers the treatment, swap the "
                "codes of its two levels"
            )
        if error and not is_asked:
            f = (value / error) ** 2
            weak = f" Below {STRONG}, the estimate may be biased." * (f < STRONG)
            notes.append(f"T{subject[1:]}, so F is {f:,.1f}.{weak}")
    return replace(fitted, method=replace(fitted.method, assumptions=notes))
