"""Estimates in linear models, by evaluating formulas at sample and resampled covariances.

A weak instrument makes a divisor that may be 0, and then no interval of finite length is right. So
a formula is refused if the interval for an instrument's strength includes 0. A "step" of a solution
identifies a path coefficient, by regression or with instruments.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from fractions import Fraction
from math import inf
from operator import itemgetter
from random import Random
from statistics import NormalDist
from typing import Any

import numpy as np

from causalsym.errors import DataError, QueryError
from causalsym.estimation.checks.numbered_groups import refuse_uneven_covariates
from causalsym.estimation.checks.unseen_events import refuse_constant_arm
from causalsym.estimation.estimate import (
    Fit,
    Method,
    Options,
    cluster_freedom,
    cluster_needs,
    interval_sentences,
)
from causalsym.estimation.intervals import Estimates
from causalsym.estimation.progress import reporter
from causalsym.estimation.regressions.rows import read_rows
from causalsym.estimation.resampling import bootstrap
from causalsym.estimation.samples import samples_of, with_indicators
from causalsym.language import expressions as e
from causalsym.language.fold import Scope
from causalsym.language.node import replace
from causalsym.language.terms import Expr, Level, Symbol
from causalsym.linear.kernel.algebra import Arithmetic
from causalsym.linear.kernel.formulas import Solution, Step
from causalsym.linear.kernel.treks import Residual
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.tables.levels import Floats, as_float
from causalsym.tables.margins import Weight, read_tables
from causalsym.tables.moments import Moments, ScaledColumns
from causalsym.tables.values import symbol_levels

FEWEST_TESTS = 200
"""The fewest resamples used to test an instrument, even when no interval is asked for."""
STRONG = 10
"""The first-stage F below which an instrument is reported as weak."""
FEWEST_ROWS, FEW_ROWS = 5, 30
"""A coefficient that rests on under FEWEST_ROWS rows gets no interval; under FEW_ROWS, a wider."""
_BATCH_ENTRIES = 2_000_000
_ROUNDING = 1e-11
_ONE_ERROR = 0.68
"""The confidence of an interval that reaches one standard error each way."""


class _AtMoments(Arithmetic):
    """Evaluates formulas at `moments`, giving one value for each set of row weights."""

    def __init__(self, moments: Moments, symbols: Mapping[Symbol, Level]) -> None:
        super().__init__()
        self.moments, self._symbols = moments, symbols

    def number(self, value: Fraction) -> Any:
        return np.float64(value)

    def leaf(self, node: Expr, scope: Scope) -> Any:
        match node:
            case e.Covariance(left, right, given):
                return self.moments.covariance(left, right, given)
            case e.Expectation(of):
                return self.moments.mean(of.name)
            case Symbol():
                return np.float64(self._symbols[node])
        raise self.refusal(node)

    def divide(self, node: e.Ratio, numerator: Any, denominator: Any) -> Any:
        if np.size(denominator) == 1 and not np.all(denominator):
            raise DataError(f"the formula divides by {to_text(node.denominator):.200}, which is 0")
        return numerator / denominator


class _AtRandomValues(Arithmetic):
    """Evaluates formulas at random values of their leaves. Symbols' values ignore the seed."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed, self._leaves = seed, dict[Expr, int]()

    def number(self, value: Fraction) -> Any:
        return value

    def leaf(self, node: Expr, scope: Scope) -> Any:
        place = self._leaves.setdefault(node, len(self._leaves))
        seed = f"{place} {0 if isinstance(node, Symbol) else self._seed}"
        return Fraction(Random(seed).getrandbits(60))


def is_forced(solution: Solution) -> bool:
    """Whether the query has one value in all linear models, so that no data bear on it."""
    return bool(
        _AtRandomValues(1)(solution.in_coefficients) == _AtRandomValues(2)(solution.in_coefficients)
    )


class _LinearStudy:
    """The data that some solutions on one graph read, and the `formulas` to evaluate on them.

    `points` is the result of `at` for the data's own weights.
    """

    def __init__(
        self,
        solutions: Sequence[Solution],
        formulas: Sequence[Expr],
        data: Any,
        values: Mapping[str, Any] | None,
        weights: tuple[Weight, Weight],
        drop_missing: bool,
        cluster: str | None = None,
    ) -> None:
        """`formulas` combine the solutions' estimands. `weights` is (weight, weight_type)."""
        question = solutions[0].question
        self.formulas = formulas
        needed = [symbol for formula in self.formulas for symbol in e.free_symbols(formula)]
        spare = [symbol for symbol in e.free_symbols(question.query) if symbol not in needed]
        self.symbols = symbol_levels(values, needed, spare, question)
        for symbol, level in self.symbols.items():
            if as_float(level) is None:
                raise QueryError(f'in a linear model {symbol.name} is a number, not "{level}"')
        steps = [(s, step) for s in solutions for step in s.certificate.steps]
        self.instrumented = [(s, step) for s, step in steps if not step.is_regression]
        table, *others = read_tables(data, weights[0], question, weights[1])
        if others or not table.gives((), (), ()):
            raise DataError("a formula in covariances takes one frame of observational data")
        means = [term.variables[0].name for f in self.formulas for term in e.terms_in(f)]
        names = list(dict.fromkeys([*[v for _, step in steps for v in _read_by(step)], *means]))
        wide = [
            v for v in names if v not in means and all(_may_be_categorical(v, s) for _, s in steps)
        ]
        if not names:  # The formula is a constant, but the frame must still be fit to read.
            names = [name for name in question.model_graph.observed if table.has(name)][:1]
            wide = names
        causes = [v for _, step in steps for v in (step.cause, *step.columns) if v not in wide]
        # Rows that are chosen by a regressor or an instrument still meet a step's equations,
        # but have other means.
        given = [v for v in names if not means and all(Residual(v) in s.rows for _, s in steps)]
        clusters = cluster_needs([table], cluster)
        self.columns = ScaledColumns(
            table, names, wide, causes, given, question, drop_missing, clusters
        )
        for _, step in steps:
            for name in dict.fromkeys([step.cause, *[row.variable for row in step.instruments]]):
                self.columns.refuse_collinear(list(dict.fromkeys([*step.given, name])))
        self.points = self.at(self.columns.cells.weights[:, None])

    def at(self, weights: Floats, columns: ScaledColumns | None = None) -> Floats:
        """Return the formulas' values and then the instruments' strengths, a row for each.

        The result has a column for each column of `weights`. `columns` replaces the study's data.
        """
        values = _AtMoments(Moments(columns or self.columns, weights), self.symbols)
        strengths = [_strength(values, *step) for step in self.instrumented]
        rows = [*map(values, self.formulas), *strengths]
        return np.array([np.broadcast_to(row, weights.shape[1]) for row in rows])


def _read_by(step: Step) -> list[str]:
    """Return the variables that a step reads, each as often as the step uses it."""
    nodes = *step.rows, *map(Residual, step.columns), step.target
    return [name for node in nodes for name in (node.variable, *node.coefficients)]


def _may_be_categorical(name: str, step: Step) -> bool:
    """Whether the step stays valid if `name` is replaced by several indicator columns.

    It does if the step only adjusts for `name`, or does not use it.
    """
    cuts = [*step.cut.up, *step.cut.down]
    in_cuts = sum(name == (node if isinstance(node, str) else node.variable) for node in cuts)
    return (_read_by(step).count(name), in_cuts) == ((2, 1) if name in step.given else (0, 0))


def _strength(values: _AtMoments, solution: Solution, step: Step) -> Floats:
    """Return the step's divisor without units: for one instrument, its correlation with the cause.

    Both are partial on the step's covariates. A divisor of 0 in the data raises `DataError`.
    """

    def terms(node: Residual) -> list[tuple[Any, str]]:
        known = [(-values(solution.formulas[b]), v) for v, b in node.coefficients.items()]
        return [(b, v) for b, v in [(1, node.variable), *known] if v not in step.given]

    def determinant(rows: Sequence[Residual], columns: Sequence[Residual]) -> tuple[Any, Any]:
        def entry(row: Residual, column: Residual) -> Any:
            pairs = [(a * b, v, w) for a, v in terms(row) for b, w in terms(column)]
            return sum(c * values.moments.covariance(v, w, step.given) for c, v, w in pairs)

        entries = np.array([[entry(row, column) for column in columns] for row in rows])
        return np.linalg.slogdet(np.moveaxis(entries, 2, 0))

    rows = step.instruments
    columns = [Residual(name) for name in (*step.columns, step.cause) if name not in step.given]
    sign, size = determinant(rows, columns)
    found = sign * np.exp(
        size - (determinant(rows, rows)[1] + determinant(columns, columns)[1]) / 2
    )
    if len(found) == 1 and not abs(found[0]) > _ROUNDING ** len(rows):
        raise DataError(
            "{} too weak for {}: in the data a divisor is 0".format(*_instrument_phrases(step))
        )
    return np.asarray(found)


def _instrument_phrases(step: Step) -> tuple[str, str]:
    """Return two phrases for a message, such as ("the instrument Z is", "X") for the cause X."""
    names = [row.variable for row in step.instruments]
    given = f", given {listed(step.given)}," if step.given else ""
    plural, verb = ("s", "are") if names[1:] else ("", "is")
    causes = listed([name for name in (step.cause, *step.columns) if name not in step.given])
    return f"the instrument{plural} {listed(names)}{given} {verb}", causes


def asked_divisors(solution: Solution) -> list[Expr]:
    """Return the divisors in the query itself, as formulas in covariances."""
    below = [p.denominator for p in e.parts_of(solution.in_coefficients) if isinstance(p, e.Ratio)]
    return [replace(divisor, dict(solution.formulas), e.is_leaf) for divisor in below]


def _rows_freedom(columns: ScaledColumns, step: Step) -> float:
    """Return the degrees of freedom from the number of rows that carry the step's instruments.

    An instrument that is 1 in k rows of many, and 0 in the rest, is carried by about k rows, and
    resamples of a few rows show too little noise. Too few raise `DataError`.
    """
    cells, freedom = columns.cells, inf
    for name in (row.variable for row in step.instruments if row.variable not in step.given):
        shares = cells.weights * columns.residuals(name, step.given) ** 2
        count = shares.sum() ** 2 / (shares**2 / np.maximum(cells.nominal_units, _ROUNDING)).sum()
        if round(count) < FEWEST_ROWS:
            raise DataError(
                f"nearly all the variation of {name} is in fewer than {FEWEST_ROWS} rows, too few "
                "for an interval: pass resamples=0 for the value alone"
            )
        freedom = min(freedom, count - 1 if count < FEW_ROWS else inf)
    return float(freedom)


def _residual_share(columns: ScaledColumns, solutions: Sequence[Solution]) -> float:
    """Return (n - p) / n for the widest step: the share of the noise that its residuals show."""
    steps = [step for solution in solutions for step in solution.certificate.steps]
    names = [{step.cause, *step.columns, *step.given} for step in steps]
    terms = max([sum(len(columns.places[v]) for v in own) for own in names], default=0)
    return max(1 - terms / float(columns.cells.nominal_units.sum()), _ROUNDING)


def _refuse_constant_arms(study: _LinearStudy, step: Step, estimates: Estimates) -> None:
    """Refuse an interval if the outcome is constant at one level of a binary instrument.

    No resample shows that arm's noise. It passes if other outcomes there would hardly matter.
    """
    columns, outcome, places = study.columns, step.target.variable, range(len(estimates.points))
    cells, [at] = columns.cells, columns.places[outcome]
    for name in (row.variable for row in step.instruments):
        for code, level in enumerate(cells.levels[name] if _two_levels(columns, name) else ()):
            inside, values = cells.codes[name] == code, columns.matrix[:, at]
            if np.ptp(values[inside]):
                continue
            size, gaps = cells.nominal_units[inside].sum(), np.abs(values - values[inside][0])
            other = copy(columns)
            other.matrix = columns.matrix.copy()
            # One unit there gets another outcome, as far off as those that make the variance.
            other.matrix[inside, at] += np.average(gaps, weights=cells.weights * gaps) / size
            moves = (study.at(cells.weights[:, None], other) - study.points)[places, 0]
            # From percentiles, since the resamples of a ratio have long tails.
            ends = [estimates.summary(itemgetter(place), _ONE_ERROR).interval for place in places]
            errors = np.ptp(np.array(ends), axis=1) / 2
            frame = columns.margins.frames[0]
            refuse_constant_arm(size, frame, ((name, level),), outcome, moves, errors)


def evaluate_solution(
    solution: Solution,
    data: Any,
    values: Mapping[str, Any] | None,
    weight: Weight,
    drop_missing: bool,
) -> float:
    """Return the value of a solution's estimand at the means and covariances of `data`."""
    study = _LinearStudy(
        [solution], [solution.estimand], data, values, (weight, None), drop_missing
    )
    return float(study.points[0, 0])


def influence_in_rows(
    solution: Solution, influence: Expr, data: Any, values: Mapping[str, Any] | None, weight: Weight
) -> Floats:
    """Return the value of `influence` in each row of `data`.

    Its symbols that the estimand lacks take the row's own values.
    """
    study = _LinearStudy([solution], [solution.estimand], data, values, (weight, None), False)
    columns, symbols = study.columns, dict[Symbol, Any](study.symbols)
    if columns.categories:
        raise DataError(
            f"this influence function needs {columns.categories[0]} as a number: give each of its "
            "indicators a column and a node"
        )
    rows = read_rows(columns.margins.frames[0], list(columns.places), [])[0]
    for own in [symbol for symbol in e.free_symbols(influence) if symbol not in symbols]:
        levels = columns.margins.levels[own.variable]
        numbers = levels.numbers[levels.places(rows.levels[own.variable])]
        symbols[own] = numbers[rows.codes[own.variable]]
    found = _AtMoments(Moments(columns, columns.cells.weights[:, None]), symbols)(influence)
    return np.asarray(found * np.ones(len(rows.rows)))


def instrument_strengths(solution: Solution, data: Any, options: Options) -> dict[str, float]:
    """Map the first instrument of each step to the absolute value of its rough t statistic."""
    weights = options.weight, options.weight_type
    study = _LinearStudy([solution], [], data, None, weights, options.drop_missing)
    size = float(study.columns.cells.nominal_units.sum())
    found: dict[str, float] = {}
    for (_, step), [strength] in zip(study.instrumented, study.points, strict=True):
        name, t = step.instruments[0].variable, abs(_as_t(strength)) * size**0.5
        found[name] = min(found.get(name, inf), float(t))
    return found


def _as_t(correlation: Any) -> Any:
    """Return r / sqrt(1 - r²), which is a correlation's t statistic divided by sqrt(n)."""
    return correlation / np.sqrt(np.maximum(1 - correlation**2, _ROUNDING))


def fit_linear(
    solutions: Sequence[Solution], formulas: Sequence[Expr], data: Any, options: Options
) -> Fit:
    """Estimate formulas in covariances from the same rows, with shared resamples."""
    if options.learner is not None:
        raise QueryError("linear=True needs only covariances, so it takes no learner")
    if options.columns:
        raise QueryError(
            "with linear=True each column needs a node of its own, so leave out columns="
        )
    weights = options.weight, options.weight_type
    study = _LinearStudy(
        solutions, formulas, data, options.values, weights, options.drop_missing, options.cluster
    )
    columns, count = study.columns, len(formulas)
    cells, notes, resampled = columns.cells, columns.margins.assumptions(), None
    for step in (step for solution in solutions for step in solution.certificate.steps):
        refuse_uneven_covariates(columns, step, options.cluster)
    if options.resamples:
        frame, graph = columns.margins.frames[0], solutions[0].question.model_graph
        frame.refuse_unclear_weights()
        frame.refuse_summaries([name for name in graph.observed if not graph.children[name]])
    resamples = max(options.resamples, FEWEST_TESTS * bool(study.instrumented))
    if cells.units is not None and resamples:
        draws = bootstrap(
            lambda drawn: list(study.at(drawn[cells].weights)),
            [cells],
            resamples=resamples,
            batch=max(2, _BATCH_ENTRIES // (len(columns.matrix) + columns.matrix.shape[1] ** 2)),
            seed=options.seed,
            progress=reporter(options.progress),
            cluster=options.cluster,
        )
        points, strengths = study.points[:count], study.points[count:]
        for (_, step), [point], drawn in zip(
            study.instrumented, strengths, draws[count:], strict=True
        ):
            notes.append(_check_instrument(step, point, drawn, options.confidence))
        if options.resamples:
            # Where a divisor changes sign, so does the side on which a draw counts, as it does in
            # the interval of Fieller, or of Anderson and Rubin.
            sides = np.sign(draws[count:] * strengths).prod(axis=0)
            resampled = points + sides * (draws[:count] - points)
    groups = [(v, level) for v in columns.places for level in _two_levels(columns, v)]
    freedom = inf
    if resampled is not None:
        rows = [_rows_freedom(columns, step) for s in solutions for step in s.certificate.steps]
        freedom = min([cluster_freedom(columns.margins, options.cluster, groups), *rows])
    shrinkage = 1.0 if options.cluster else _residual_share(columns, solutions) ** 0.5
    estimates = Estimates(study.points[:count, 0], resampled, None, freedom, shrinkage)
    if resampled is not None:
        for step in (step for solution in solutions for step in solution.certificate.steps):
            _refuse_constant_arms(study, step, estimates)
    codings = dict.fromkeys(columns.places, "as a number")
    for name in columns.categories:
        codings[name] = with_indicators(columns.margins.levels[name])
    method = Method(
        "The estimand was evaluated at the sample's means and covariances.",
        [*dict.fromkeys(notes), *interval_sentences(estimates, options)],
        samples_of(columns.margins, codings, options.cluster),
        (),
    )
    levels = {symbol.name: level for symbol, level in study.symbols.items()}
    return Fit(estimates, [(-inf, inf)] * count, levels, method)


def _two_levels(columns: ScaledColumns, name: str) -> Sequence[Level]:
    """Return the levels of the column `name` if it has exactly two, and otherwise ()."""
    levels = columns.margins.levels[name].all
    return levels if len(levels) == 2 else ()


def _check_instrument(step: Step, strength: float, drawn: Floats, confidence: float) -> str:
    """Return a sentence with the step's first-stage F. Raise `DataError` if F is too small.

    `drawn` holds the resampled values of `strength`.
    """
    point, draws = _as_t(strength), _as_t(drawn)
    f = float(point) ** 2 / max(float(np.var(draws)), _ROUNDING**2)
    needed = NormalDist().inv_cdf((1 + confidence) / 2) ** 2
    subject, causes = _instrument_phrases(step)
    if f < needed:
        raise DataError(
            f"{subject} too weak for {causes}: the first-stage F is {f:.2f}, and below "
            f"{needed:.2f} a {100 * confidence:g}% interval has no ends"
        )
    weak = f" Below {STRONG}, the estimate leans towards that of a regression." * (f < STRONG)
    return f"T{subject[1:]} related to {causes}: the first-stage F is {f:,.1f}.{weak}"
