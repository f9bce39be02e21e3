"""Reads from a query what estimation needs: its treatments, outcomes, subgroups and range."""

from collections.abc import Mapping
from math import inf

from causalsym.language import expressions as e
from causalsym.language.node import postorder
from causalsym.language.terms import Expr, Setting
from causalsym.tables.levels import Levels


def treatments_of(query: Expr) -> set[str]:
    """Return the variables on which the query intervenes."""
    return {node.variable for node in postorder(query) if isinstance(node, Setting)}


def conditions_asked(query: Expr) -> set[str]:
    """Return the variables on which some term of the query conditions."""
    return {event.variable.name for term in e.terms_in(query) for event in term.given}


def outcomes_of(query: Expr) -> set[str]:
    """Return the variables whose risk or mean the query asks for.

    Only in these is a group with no events a sign of sparse data. Elsewhere it may be by design, as
    with a treatment that one arm cannot get. So left out are the variables of a ratio's divisor,
    and those that define a principal stratum, unless the query asks for the stratum's own share, as
    PNS does.
    """
    found: set[str] = set()
    for term in e.terms_in(query.numerator if isinstance(query, e.Ratio) else query):
        names = [v.name for v in term.subjects]
        found.update([name for name in names if names.count(name) == 1] or names)
    return found - compared_in(query) or found


def compared_in(query: Expr) -> set[str]:
    """The variables that pick a subgroup by a comparison, as L does in `E[Y(1) | L > 2]`."""
    shares = [
        p.denominator
        for p in e.parts_of(query)
        if isinstance(p, e.Ratio) and _subgroup_mean_factors(p)
    ]
    return {v.name for share in shares for term in e.terms_in(share) for v in term.variables}


def is_ratio_of_means(query: Expr) -> bool:
    """Whether the query is a risk or odds ratio, and not a ratio of effects or a subgroup mean."""
    differences = [part for part in e.parts_of(query) if isinstance(part, e.Add)]
    return (
        isinstance(query, e.Ratio)
        and not _subgroup_mean_factors(query)
        and all(
            e.ONE in part.terms and not any(isinstance(p, e.Ratio) for p in e.parts_of(part))
            for part in differences
        )
    )


def range_of(query: Expr, levels: Mapping[str, Levels]) -> tuple[float, float]:
    """Return the range in which the query's value must lie, or (-inf, inf) if none is known.

    One is known for a probability, and for a mean of a binary variable or of declared levels.
    """
    factors = _subgroup_mean_factors(query) or [query]
    match [f for f in factors if not isinstance(f, (e.Relation, e.Indicator))]:
        case [e.Probability()]:
            return 0.0, 1.0
        case [e.Expectation() as mean, *rest] if all(isinstance(f, e.Probability) for f in rest):
            known = levels.get(mean.of.name)
            if known and (len(known) == 2 or known.is_declared) and len(factors) == 1 + len(rest):
                return float(known.numbers.min()), float(known.numbers.max())
    return -inf, inf


def _subgroup_mean_factors(query: Expr) -> list[Expr]:
    """Return the factors that are averaged in a subgroup's mean, such as `E[Y(1) | L > 2]`.

    Such a mean is written as a ratio of two sums. The list is empty for any other query.
    """
    match query:
        case e.Ratio(numerator=e.Sum() as top, denominator=e.Sum() as bottom):
            above, below = e.factors_of(top.body), e.factors_of(bottom.body)
            terms = [f for f in above if isinstance(f, e.Probability)]
            is_within = all(
                any(set(f.events) <= set(t.events) and f.given == t.given for t in terms)
                if isinstance(f, e.Probability)
                else f in above
                for f in below
            )
            if is_within and set(bottom.bound) <= set(top.bound):
                return [f for f in above if isinstance(f, e.Probability) or f not in below]
    return []
