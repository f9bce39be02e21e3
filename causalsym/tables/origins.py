"""Recentres a column at its median (its new "origin"), where the query allows a shift.

A variance is written E[Y²] - E[Y]². If Y is far from 0, as a timestamp is, rounding takes all of
that difference. Well before then, the errors of separately fitted terms grow with the distance.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from math import prod

import numpy as np

from causalsym.errors import DataError, LimitError, ProofError
from causalsym.kernel.algebra import Algebra
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.node import postorder
from causalsym.language.terms import Event, Expr, Setting, Symbol
from causalsym.rewriting.builder import Rewrite, innermost_first
from causalsym.rewriting.laws import sum_away
from causalsym.rewriting.polynomials import Multiplier, with_reciprocals
from causalsym.tables.levels import MANY_LEVELS, Floats
from causalsym.tables.margins import Margins

_AWAY, _COSTLY, _TOO_COSTLY = 1.5, 1e3, 1e7
"""Thresholds for a column's, or a product's, distance from 0 in multiples of its range."""
_MOST_WORK, _NOISE = 100_000, 1e-14


def new_origins(
    query: Expr | None,
    formulas: Sequence[Expr],
    margins: Margins,
    measured: Collection[Mapping[str, Floats]],
    is_eager: bool,
) -> tuple[dict[str, float], float]:
    """Return the origin of each column to recentre, and the offset to add to the query's value.

    For a learner, `measured` has each frame's columns that are not in `margins`; for counting it
    is empty. Unless `is_eager`, a column is recentred only where rounding would do harm. With no
    `query`, none is. Raises `DataError` if too few digits would be left.
    """
    names = dict.fromkeys(name for formula in formulas for name in _numbers_in(formula))
    columns = {v: values for v in names if len(values := _typical_values(v, margins, measured)) > 1}
    distances = {name: _distance_from_zero(values) for name, values in columns.items()}
    is_costly = _cancellation_factor(formulas, distances) > _COSTLY
    origins, offset = {}, 0.0
    for name, values in columns.items():
        is_wanted = distances[name] > _AWAY and (is_eager or is_costly)
        # A regression takes its link, and its range, from two or declared levels.
        is_declared = name in margins.levels and margins.levels[name].is_declared
        may_move = not measured or (len(values) > 2 and not is_declared)
        if (
            is_wanted
            and may_move
            and query
            and (slope := _response_to_shift(query, name)) is not None
        ):
            origins[name] = float(np.median(values))
            offset += slope * origins[name]
            distances[name] = _distance_from_zero(values - origins[name])
    if _cancellation_factor(formulas, distances) > _TOO_COSTLY:
        name = max(distances, key=distances.__getitem__)
        raise DataError(
            f"{name} reaches {np.abs(columns[name]).max():.3g}, and many of its values differ so "
            "little for that size that rounding would swamp this formula: measure it from an "
            "origin near all of its values, and ask the query in those units"
        )
    return origins, offset


def recentred(query: Expr | None, formulas: Sequence[Expr], margins: Margins) -> list[Expr]:
    """Return counted `formulas` with new origins where rounding calls for them.

    The first formula equals `query`, and keeps its value. See `new_origins`.
    """
    origins, offset = new_origins(query, formulas, margins, (), is_eager=False)
    first, *others = [moved(formula, origins) for formula in formulas]
    return [e.Add((first, e.number(Fraction(offset)))) if offset else first, *others]


def moved(formula: Expr, origins: Mapping[str, float]) -> Expr:
    """Return `formula` with origins subtracted from values and means, except in comparisons."""
    done: dict[Expr, Expr] = {}
    for part in e.parts_of(formula) if origins else ():
        if (name := variable_of(part)) in origins:
            # As a ratio, it is never multiplied out, which would bring the large terms back.
            done[part] = e.Ratio(e.subtract(part, e.number(Fraction(origins[name]))), e.ONE)
        elif not isinstance(part, e.Relation):
            done[part] = part.with_operands([done.get(each, each) for each in part.operands])
    return done.get(formula, formula)


def variable_of(part: object) -> str:
    """Return the variable of which `part` is a value or a mean, or "" if there is none."""
    return part.of.name if isinstance(part, e.Expectation) else getattr(part, "variable", "")


def _numbers_in(formula: Expr) -> list[str]:
    """The variables whose values enter the arithmetic, and are not only compared."""
    found: dict[Expr, list[str]] = {}
    for part in e.parts_of(formula):
        inner = [] if isinstance(part, e.Relation) else [v for p in part.operands for v in found[p]]
        found[part] = list(dict.fromkeys(filter(None, [variable_of(part), *inner])))
    return found[formula]


def _typical_values(
    name: str, margins: Margins, measured: Collection[Mapping[str, Floats]]
) -> Floats:
    """Return a column's sorted distinct values, or a few typical ones if it was summarised."""
    found = [columns[name] for columns in measured if name in columns]
    with suppress(KeyError, DataError):  # Words are refused where a number is needed.
        found.append(margins.levels[name].numbers)
    for cells in margins.samples:
        if (outcome := cells.outcome) and outcome.name == name:
            known = ~cells.missing.get(name, np.zeros(len(cells.weights), dtype=bool))
            mean, spread = outcome.mean[known], np.sqrt(outcome.variance[known])
            found += [np.quantile([mean - spread, mean + spread], [0, 0.5, 1])] if len(mean) else []
    return np.unique(np.concatenate([[], *found]))


def _distance_from_zero(values: Floats) -> float:
    """Return the largest absolute value of sorted `values` over their range, and at least 1.

    If the widest gap sets many values apart, their own narrower range is used.
    """
    clumps = np.split(values, [1 + np.diff(values).argmax()])
    widths = [np.ptp(values), *[np.ptp(each) for each in clumps if len(each) > MANY_LEVELS]]
    size = np.abs(values).max()
    return float(max([1, *[size / width for width in widths if width > _NOISE * size]]))


def _cancellation_factor(formulas: Sequence[Expr], distances: Mapping[str, float]) -> float:
    """Return the largest ratio of size to spread among the estimates that are added or subtracted.

    `distances` has that ratio for each column. The result is 1 if no ratio exceeds `_COSTLY`.
    """
    sizes: dict[Expr, float] = {}
    for part in (part for formula in formulas for part in e.parts_of(formula)):
        inner = [] if isinstance(part, e.Relation) else [sizes[each] for each in part.operands]
        own = distances.get(variable_of(part), 1.0)
        sizes[part] = prod(inner) if isinstance(part, e.Product) else max([own, *inner])
    sums = [part for part in sizes if isinstance(part, e.Add) and sizes[part] > _COSTLY]
    return max([sizes[part] for part in sums if e.terms_in(part)], default=1.0)


def _response_to_shift(query: Expr, name: str) -> int | None:
    """Return how the query responds to adding a constant to the variable `name`.

    0 means that it is unchanged, 1 that it rises by the constant, and None that neither is proved.
    """
    for node in postorder(query):
        # A level that the query sets or names may stand in the estimand as a plain number.
        if isinstance(node, (Event, Setting)):
            own = node.variable.name if isinstance(node, Event) else node.variable
            is_plain = isinstance(node.value, Symbol) and node.value.variable == own
            if not is_plain and name in (own, variable_of(node.value)):
                return None
        is_nonlinear = isinstance(node, e.Indicator | e.Operation) and type(node) is not e.Relation
        if is_nonlinear and name in map(variable_of, postorder(node)):
            return None
    multiplier = Multiplier(with_reciprocals, Budget(_MOST_WORK))
    try:
        before, after = (
            _summed_out(multiplier.multiply_out(each)) for each in (query, moved(query, {name: 1}))
        )
        sides = {0: after, 1: e.Add((after, e.ONE))} if name in _numbers_in(query) else {}
        return next((k for k in sides if Algebra(unfold=True).equal(before, sides[k])), None)
    except (LimitError, ProofError):
        return None


def _summed_out(formula: Expr) -> Expr:
    """Return `formula` with each bound symbol that only one probability has marginalised out."""

    def summed_out(part: Rewrite) -> Rewrite:
        while step := sum_away(part.end):
            part = part.then(step)
        return part

    return innermost_first(formula, summed_out).end
