"""Refuses an estimate that comes from the form of the models and not from the data."""

from collections.abc import Sequence, Set
from itertools import product
from math import inf, log10, prod

import numpy as np

from causalsym.errors import DataError, QueryError
from causalsym.estimation.parametric.plug_in import PlugIn
from causalsym.estimation.parametric.specification import Check
from causalsym.estimation.regressions.nested import NestedFormulas
from causalsym.estimation.regressions.nesting import KnownFactor, Reading
from causalsym.estimation.regressions.study import Study
from causalsym.language.expressions import Add, Negate, Ratio, parts_of
from causalsym.language.node import postorder
from causalsym.language.terms import Expr
from causalsym.render.prose import listed
from causalsym.tables.levels import MANY_LEVELS, Floats, quoted_level

_ROUNDING = 1e-8
_LONGEST_EXAMPLE = 200
_OVERSHOOT = 0.01
"""The share of its range by which a mean that is only added to others may pass that range."""
_UNITS_A_LEVEL = 15
"""The fewest units per level, on average. With 10, half of the simulated intervals missed."""


def possible_range(study: Study, mean: Reading) -> tuple[float, float]:
    """The range in which a mean must lie: finite for a probability, or if all levels are known."""
    parts = list(postorder(mean))
    fits = [part.regression for part in parts if isinstance(part, Reading)]
    outcomes = [fit.outcome for fit in fits if fit.outcome]
    if (
        len(outcomes) > 1
        or any(isinstance(p, KnownFactor) and not p.is_indicator for p in parts)
        or set(outcomes) & {*study.measured}
    ):
        return -inf, inf
    if not outcomes:
        return 0.0, 1.0
    levels = study.levels[outcomes[0]]
    if len(levels) > 2 and not levels.is_declared:
        return -inf, inf
    is_scaled = any(fit.events for fit in fits) or any(isinstance(p, KnownFactor) for p in parts)
    ends = [*levels.numbers.tolist(), *[0.0] * is_scaled]
    return min(ends), max(ends)


def _is_difference(nested: NestedFormulas, side: Expr) -> bool:
    """Whether `side` of a ratio subtracts some means from others, as in Wald's ratio."""
    signs = set()
    for summand in side.operands if isinstance(side, Add) else (side,):
        part = summand.operand if isinstance(summand, Negate) else summand
        if part not in nested.parts:
            return False
        signs |= {(factor > 0) == (part is summand) for factor, _ in nested.parts[part]}
    return len(signs) == 2


def refuse_impossible_means(
    nested: NestedFormulas, study: Study, means: Floats, learner: str, advice: str
) -> None:
    """Raise `DataError` if one of the estimated `means` lies outside its possible range."""
    ratios = [p for formula in nested.formulas for p in parts_of(formula) if isinstance(p, Ratio)]
    sides = [side for ratio in ratios for side in (ratio.numerator, ratio.denominator)]
    divides = not all(_is_difference(nested, side) for side in sides)
    slack = _ROUNDING if divides or len(means) == 1 else _OVERSHOOT
    for reading, mean in zip(nested.means, means, strict=True):
        refuse_outside(mean, *possible_range(study, reading), slack, learner, advice)


def refuse_outside(
    mean: float, low: float, high: float, slack: float, learner: str, advice: str
) -> None:
    """Raise `DataError` if `mean` is outside `low` to `high` by over `slack` times that range."""
    if not low - slack * (high - low or 1) <= mean <= high + slack * (high - low or 1):
        what = f"a mean of values from {low:g} to {high:g}"
        what = "a probability" if (low, high) == (0, 1) else what
        digits = 3 if float(f"{mean:.3g}") not in (low, high) else 6
        raise DataError(f"{learner} estimates {what} as {mean:.{digits}g}: {advice}")


def refuse_thin_categories(nested: NestedFormulas, study: Study) -> None:
    """Refuse to cross-fit on a column, such as a date, whose levels have few rows each.

    The other folds tell too little of a row's own level, so its confounding would stay.
    """
    if found := _thin_category(nested, study):
        raise DataError(
            f"{found}: too few units a level for this learner to adjust for it. If it is a date or "
            'an amount, store it as a number. Otherwise merge levels, or pass learner="linear" or '
            "a model formula"
        )


def _thin_category(nested: NestedFormulas, study: Study) -> str | None:
    """Return a phrase about the first category with too few units per level, or None."""
    for reading in nested.readings:
        frame = reading.regression.frame
        for name in filter(study.is_categorical, reading.reads):
            study.width(name)  # Numbers that were read as words have an error of their own.
            seen = set(study.cells_in[frame].codes[name].tolist()) - {-1}
            units = study.units(frame).sum()
            if len(seen) > max(MANY_LEVELS, units / _UNITS_A_LEVEL):
                return (
                    f"{name} has {len(seen):,} levels, such as "
                    f"{quoted_level(study.levels[name].all[min(seen)])}, for the {units:,.0f} "
                    f"units of {frame.label}"
                )
    return None


def refuse_treatment_of_whole_levels(
    nested: NestedFormulas, study: Study, treatments: Set[str]
) -> None:
    """Refuse to adjust for a category, such as the hospital, that decides the treatment.

    No learner can separate the two, so the advice of the other refusals would not help.
    """
    for reading in nested.readings:
        names = [v for v in reading.reads if study.is_categorical(v)]
        names = [v for v in names if study.width(v) >= MANY_LEVELS]
        for name, treatment in product(names, [v for v, _ in reading.at if v in treatments]):
            rows = study.all_rows(reading.regression.frame)
            rows = rows.where(study.usable_rows(rows, reading))
            codes, given = study.column(rows, name), study.column(rows, treatment)
            one = np.zeros(len(study.levels[name]))
            one[codes] = given
            # Where levels have a row or two, as dates do, the fault is another.
            is_shared = study.units(rows.frame)[rows.origin].sum() > 2 * len(one)
            if is_shared and (one[codes] == given).all() and np.ptp(given):
                raise DataError(
                    f"in {rows.frame.label}, {treatment} is the same throughout each level of "
                    f"{name}, so they do not vary apart and no learner can adjust for {name}. If "
                    f"{treatment} was assigned to whole levels, draw what it was assigned by in "
                    f'place of {name}, and pass cluster="{name}" (--cluster)'
                )


def refuse_wrong_form(plug_in: PlugIn, values: Sequence[float], checks: Sequence[Check]) -> None:
    """Refuse an estimate that the models' form forces, or that richer models would move.

    `values` are the estimates, and `checks` the results of their specification tests.
    """
    name = plug_in.form.name
    advice = learner_advice(plug_in, "a model formula that has those terms")
    for value, found in zip(values, checks, strict=True):
        if found.is_forced or found.ignored:
            data = "data" if found.is_forced else f"data on {listed(found.ignored)}"
            raise QueryError(
                f"the learner {name} gives {round(value, 6) + 0.0:g} for this query whatever the "
                f"{data}, since it lacks the interaction or curvature that it asks about: {advice}"
            )
        if found.is_from_link:
            raise QueryError(
                f"the learner {name} lacks the interaction that this query asks about, so its "
                f"value, {value:.3g}, comes from the logistic curve and not from the data: {advice}"
            )
        if found.is_biased:
            digits = max(3, 2 + int(log10(1 + abs(value / found.shift))))
            raise DataError(
                f"the learner {name} gives {value:.{digits}g}, but the data have interactions or "
                "curvature that it lacks, and with those it would give about "
                f"{value + found.shift:.{digits}g}: {advice}"
            )


def learner_advice(plug_in: PlugIn, formula: str) -> str:
    """Return the end of an error message, which suggests the learners that suit the columns.

    `formula` is the phrase that suggests a model formula. A short example is added to it.
    """
    study, readings = plug_in.study, plug_in.nested.readings
    is_thin = _thin_category(plug_in.nested, study) is not None
    has_levels = not any(study.is_continuous(v) for r in readings for v, _ in r.at + r.copied)
    direct = [r for r in readings if len(r.regression.summed) == 1 and not r.regression.inputs]
    widest = max(direct, key=lambda reading: len(reading.regression.features), default=None)
    example = ""
    if widest and widest.regression.features:
        for candidate in (_richer_formula(study, widest, knots) for knots in (15, 6, 0)):
            if "".join(candidate.split()) in "".join(plug_in.form.name.split()):
                break  # This one has just failed, and so would a plainer one.
            example = candidate
    return (
        counting_advice(study)
        + "pass "
        + 'learner="flexible", or ' * (has_levels and not is_thin)
        + formula
        + f', such as "{example}"' * (0 < len(example) < _LONGEST_EXAMPLE)
    )


def counting_advice(study: Study) -> str:
    """Return the advice to count if every cell of the features could have a row, or else ""."""
    if any(map(study.is_continuous, study.features)):
        return ""
    cells = prod(len(study.levels[name]) for name in study.features)
    is_filled = all(c.units is None or cells <= c.units.sum() for c in study.samples)
    return "leave out the learner, to count the cells, or " * is_filled


def _richer_formula(study: Study, reading: Reading, knots: int) -> str:
    """An example model formula, with treatment interactions and squares of the measurements.

    With `knots`, it has splines for squares, and products of the other columns, two at a time.
    """
    fit, treated = reading.regression, dict(reading.at + reading.copied)
    spelled = {v: v if v.isidentifier() else f"`{v}`" for v in (*fit.features, *fit.summed)}
    measured = [v for v in fit.features if study.is_continuous(v)]
    entered = {
        v: spelled[v] if v in measured or len(study.levels[v]) <= 2 else f"C({spelled[v]})"
        for v in fit.features
    }
    factors = [entered[v] for v in fit.features if v in treated]
    rest = " + ".join(entered[v] for v in fit.features if v not in treated)
    rest = f"({rest})" + "**2" * bool(knots) if "+" in rest else rest
    product = " * ".join([*factors, *filter(None, [rest])])
    curve = f" + cr({{}}, df={knots})" if knots else " + I({}**2)"
    squares = [curve.format(spelled[v]) for v in measured]
    return f"{spelled[fit.summed[0]]} ~ {product}{''.join(squares)}"
