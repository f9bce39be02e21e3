"""Formulas estimated by nested regressions, for continuous mediators and covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import cast

import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.estimation.learners import COLLINEAR, Learner, Predictor
from causalsym.estimation.nesting import Nest, Regression, Stage
from causalsym.language.expressions import Negate, Product, Ratio, Sum, is_leaf
from causalsym.language.node import Node, postorder
from causalsym.language.terms import Expr, Level
from causalsym.render.prose import listed
from causalsym.tables.counting import Cells, Frame
from causalsym.tables.levels import (
    MANY_LEVELS,
    Codes,
    Floats,
    Levels,
    as_float,
    cell_text,
    looks_numeric,
    not_numbers,
    shown,
)
from causalsym.tables.margins import Margins, Need
from causalsym.tables.steps import Draws, as_counted

MAX_DESIGN = 200_000_000
"""Rows times columns, once words are coded."""
_GRID = 32
"""A crossed column takes all its values up to this many, and otherwise up to twice as many."""
_ROUNDING = 1e-12

Pieces = Mapping[Expr, Sequence[tuple[float, Nest]]]
"""What each outermost sum or term of some formulas is."""


def is_piece(node: Node) -> bool:
    return isinstance(node, Sum) or is_leaf(node)


def needs_of(pieces: Pieces) -> list[Need]:
    """Every column as a key, so that a cell is a row and its copies."""
    needs = []
    for nests in pieces.values():
        for _, nest in nests:
            for depth, stage in enumerate(nest):
                fit, inner = stage.regression, nest[depth - 1].varying if depth else ()
                names = (*fit.features, *inner, *dict(fit.events), *filter(None, [fit.outcome]))
                needs.append(Need(fit.frame, names))
    return needs


@dataclass(frozen=True, eq=False)
class _Rows:
    """What one regression is fitted to: a frame's cells, repeated if some columns are crossed."""

    cells: Cells
    codes: Mapping[str, Codes]
    copies: int


class Regressions:
    """Some formulas on one set of rows, with the same interface as a `Plan`."""

    def __init__(
        self, formulas: Sequence[Expr], pieces: Pieces, margins: Margins, learner: Learner
    ) -> None:
        self._formulas, self._pieces, self._learner = formulas, pieces, learner
        self._levels = margins.levels
        self._cells = {need.frame: cells for need, cells in margins.cells.items()}
        self._samples: dict[tuple[Frame, tuple[str, ...]], _Rows] = {}
        self._designs: dict[tuple[_Rows, Stage], Floats] = {}
        self.values = [float(v[0]) for v in self.run({c: as_counted(c) for c in margins.samples})]

    def run(self, draws: Draws) -> list[Floats]:
        """Each formula's value in one resample."""
        fitted: dict[tuple[Nest, Regression], Predictor] = {}
        done: dict[Node, float] = {}
        for formula in self._formulas:
            for node in postorder(formula, is_piece):
                if is_piece(node):
                    nests = self._pieces[cast(Expr, node)]
                    parts = [c * self._nested(nest, draws, fitted) for c, nest in nests]
                else:
                    parts = [done[child] for child in node.children()]
                done[node] = _combine(node, parts)
        return [np.array([done[formula]]) for formula in self._formulas]

    def _nested(
        self, nest: Nest, draws: Draws, fitted: dict[tuple[Nest, Regression], Predictor]
    ) -> float:
        if not nest:
            return 1.0
        for depth, stage in enumerate(nest):
            fit = stage.regression
            if (nest[:depth], fit) in fitted:
                continue
            rows = self._rows(fit)
            target = self._target(fit, rows)
            if depth:
                inner = nest[depth - 1]
                predict = fitted[nest[: depth - 1], inner.regression]
                target = target * predict(self._design(rows, inner))
            weights = draws[rows.cells].weights[:, 0].repeat(rows.copies)
            if not rows.cells.are_counts:
                weights = weights / weights.mean()
            if fit.features:
                design = self._design(rows, Stage(fit, ()))
                fitted[nest[:depth], fit] = self._learner.fit(design, target, weights)
            else:
                fitted[nest[:depth], fit] = _constant(np.average(target, weights=weights))
        last = nest[-1].regression
        return float(fitted[nest[:-1], last](self._design(self._rows(last), nest[-1])[:1])[0])

    def _rows(self, fit: Regression) -> _Rows:
        if (fit.frame, fit.crossed) not in self._samples:
            cells = self._cells[fit.frame]
            rows = _Rows(cells, cells.codes, 1)
            if fit.crossed:
                grid = self._grid(cells, fit.crossed)
                self._refuse_large(len(cells.weights) * len(grid), list(cells.codes))
                codes = {name: column.repeat(len(grid)) for name, column in cells.codes.items()}
                codes.update(zip(fit.crossed, np.tile(grid.T, len(cells.weights)), strict=True))
                rows = _Rows(cells, codes, len(grid))
            self._samples[fit.frame, fit.crossed] = rows
        return self._samples[fit.frame, fit.crossed]

    def _grid(self, cells: Cells, names: Sequence[str]) -> Codes:
        """Combinations that occur: some by rank, and some evenly over each column's range."""
        seen = np.unique(np.column_stack([cells.codes[name] for name in names]), axis=0)
        if len(seen) <= _GRID * len(names):
            return seen
        chosen = [np.linspace(0, len(seen) - 1, _GRID).astype(np.intp)]
        for name, column in zip(names, seen.T, strict=True):
            codes, firsts = np.unique(column, return_index=True)
            if not _is_categorical(self._levels[name]):
                numbers = self._levels[name].numbers[codes]
                firsts = firsts[numbers.searchsorted(np.linspace(numbers[0], numbers[-1], _GRID))]
            chosen.append(firsts)
        return seen[np.unique(np.concatenate(chosen))]

    def _target(self, fit: Regression, rows: _Rows) -> Floats:
        target = np.ones(len(rows.cells.weights) * rows.copies)
        if fit.outcome is not None:
            target *= self._levels[fit.outcome].numbers[rows.codes[fit.outcome]]
        for name, level in fit.events:
            target *= rows.codes[name] == self._levels[name].place(level)
        return target

    def _design(self, rows: _Rows, stage: Stage) -> Floats:
        """The features of some rows, with those that the stage fixes at their values."""
        if (rows, stage) not in self._designs:
            at, fit = dict(stage.at), stage.regression
            height = len(rows.cells.weights) * rows.copies
            self._refuse_large(height, fit.features)
            blocks = [np.empty((height, 0))]
            for name in fit.features:
                if name in at:
                    blocks.append(self._coded_value(name, at[name], fit.frame).repeat(height, 0))
                else:
                    blocks.append(_coded(self._levels[name], rows.codes[name]))
            self._designs[rows, stage] = design = np.hstack(blocks)
            seen = self._design(self._rows(fit), Stage(fit, ()))
            if seen is not design and _extrapolates(seen, design):
                raise DataError(
                    f"in {fit.frame.label}, {listed(fit.features)} do not vary apart, so no "
                    f"regression on them can predict at {cell_text(stage.at) or 'other values'}"
                )
        return self._designs[rows, stage]

    def _refuse_large(self, height: int, names: Sequence[str]) -> None:
        widths = {name: _width(self._levels[name]) for name in names}
        if height * sum(widths.values()) > MAX_DESIGN:
            widest = max(widths, key=widths.__getitem__)
            raise LimitError(
                f"a regression has more than {MAX_DESIGN:,} rows times columns, the limit; "
                f"{widest} takes {widths[widest]:,} of the columns"
            )

    def _coded_value(self, name: str, level: Level, frame: Frame) -> Floats:
        levels, codes = self._levels[name], self._cells[frame].codes[name]
        number = as_float(level)
        if levels.is_measured and not levels.is_declared and number is not None:
            low, high = levels.numbers[[codes.min(), codes.max()]]
            if not low <= number <= high:
                raise DataError(
                    f"{name}={level} is outside the data, which run from {low:g} to {high:g}"
                )
            return np.array([[number]])
        if levels.place(level) not in codes:
            raise DataError(f"no row of {frame.label} has {name}={shown(level)}")
        return _coded(levels, np.array([levels.place(level)]))


def _constant(value: float) -> Predictor:
    return lambda rows: np.full(len(rows), value)


def _combine(node: Node, parts: Sequence[float]) -> float:
    if isinstance(node, Product):
        return prod(parts)
    if isinstance(node, Negate):
        return -parts[0]
    if isinstance(node, Ratio):
        if parts[1] == 0:
            raise DataError("the formula divides by a quantity that the regressions estimate as 0")
        return parts[0] / parts[1]
    return sum(parts) if abs(sum(parts)) > _ROUNDING * sum(map(abs, parts)) else 0.0


def _is_categorical(levels: Levels) -> bool:
    return levels.is_declared or isinstance(levels.all[-1], str)


def _width(levels: Levels) -> int:
    if not _is_categorical(levels):
        return 1
    many = len(levels) > MANY_LEVELS and not levels.is_declared
    if many and 2 * sum(map(looks_numeric, levels.all)) > len(levels):
        raise DataError(
            f"{levels.variable} looks like a column of numbers, but {not_numbers(levels.all)}; "
            "correct it, or declare its levels"
        )
    return max(len(levels) - 1, 1)


def _coded(levels: Levels, codes: Codes) -> Floats:
    """A number is one column. A word has a column for each level but the first."""
    if _is_categorical(levels):
        return np.asarray(codes[:, None] == np.arange(1, max(len(levels), 2)), dtype=float)
    return levels.numbers[codes, None]


def _extrapolates(seen: Floats, wanted: Floats) -> bool:
    """Whether `wanted` moves in a direction in which `seen` never varies."""
    if seen.shape[1] > len(seen):
        return False
    scale = np.where(np.ptp(seen, axis=0) > 0, seen.std(axis=0), 1.0)
    centred = (seen - seen.mean(axis=0)) / scale
    variances, directions = np.linalg.eigh(centred.T @ centred / len(seen))
    still = directions[:, variances < COLLINEAR * len(variances)]
    return bool((np.abs((wanted - seen.mean(axis=0)) / scale @ still) > 1e-4).any())
