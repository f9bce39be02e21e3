"""Evaluates formulas in covariances, and the strengths of their instruments, on data.

A "step" of a solution identifies a path coefficient, by regression or with instruments.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import inf
from random import Random
from typing import Any

import numpy as np

from causalsym.errors import DataError, QueryError
from causalsym.estimation.estimate import (
    Options,
    cluster_needs,
)
from causalsym.estimation.linear.moments import (
    Moments,
    RefittedMoments,
    WideRegressions,
    refuse_collinear,
)
from causalsym.estimation.regressions.rows import read_rows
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
from causalsym.tables.scaled_columns import ScaledColumns
from causalsym.tables.values import symbol_levels

ROUNDING = 1e-11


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


class LinearStudy:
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
        moments = Moments(self.columns, self.columns.cells.weights[:, None])
        for _, step in steps:
            for name in dict.fromkeys([step.cause, *[row.variable for row in step.instruments]]):
                each = list(dict.fromkeys([*step.given, name]))
                refuse_collinear(self.columns, moments.scaled_covariances[0], each)
        self.points = self._at(moments, 1)
        is_wide = WideRegressions.are_quicker(self.columns, moments.regressions)
        self._wide = WideRegressions(self.columns) if is_wide else None
        height, width = self.columns.matrix.shape
        self.size = height * (4 + len(moments.regressions)) if is_wide else 2 * height + width**2
        """About how many numbers one resample holds at a time."""

    def at(self, weights: Floats, columns: ScaledColumns | None = None) -> Floats:
        """Return the formulas' values and then the instruments' strengths, a row for each.

        The result has a column for each column of `weights`. `columns` replaces the study's data.
        """
        if self._wide and not columns:
            return self._at(RefittedMoments(self._wide, weights), weights.shape[1])
        return self._at(Moments(columns or self.columns, weights), weights.shape[1])

    def _at(self, moments: Moments, count: int) -> Floats:
        values = _AtMoments(moments, self.symbols)
        strengths = [_strength(values, *step) for step in self.instrumented]
        rows = [*map(values, self.formulas), *strengths]
        return np.array([np.broadcast_to(row, count) for row in rows])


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
    if len(found) == 1 and not abs(found[0]) > ROUNDING ** len(rows):
        raise DataError(
            "{} too weak for {}: in the data a divisor is 0".format(*instrument_phrases(step))
        )
    return np.asarray(found)


def instrument_phrases(step: Step) -> tuple[str, str]:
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


def evaluate_solution(
    solution: Solution,
    data: Any,
    values: Mapping[str, Any] | None,
    weight: Weight,
    drop_missing: bool,
) -> float:
    """Return the value of a solution's estimand at the means and covariances of `data`."""
    study = LinearStudy([solution], [solution.estimand], data, values, (weight, None), drop_missing)
    return float(study.points[0, 0])


def influence_in_rows(
    solution: Solution, influence: Expr, data: Any, values: Mapping[str, Any] | None, weight: Weight
) -> Floats:
    """Return the value of `influence` in each row of `data`.

    Its symbols that the estimand lacks take the row's own values.
    """
    study = LinearStudy([solution], [solution.estimand], data, values, (weight, None), False)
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
    study = LinearStudy([solution], [], data, None, weights, options.drop_missing)
    size = float(study.columns.cells.nominal_units.sum())
    found: dict[str, float] = {}
    for (_, step), [strength] in zip(study.instrumented, study.points, strict=True):
        name, t = step.instruments[0].variable, abs(as_t(strength)) * size**0.5
        found[name] = min(found.get(name, inf), float(t))
    return found


def as_t(correlation: Any) -> Any:
    """Return r / sqrt(1 - r²), which is a correlation's t statistic divided by sqrt(n)."""
    return correlation / np.sqrt(np.maximum(1 - correlation**2, ROUNDING))
