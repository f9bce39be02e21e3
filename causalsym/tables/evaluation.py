"""Evaluates a formula on data, by tensor contraction over just the margins that it needs.

This is the entry point of the package: `margins` reads and counts the tables, and `plan` does the
arithmetic.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from causalsym.errors import DataError
from causalsym.language.expressions import Extreme, Sum, Term, free_symbols, parts_of, terms_in
from causalsym.language.premises import Premises, Question
from causalsym.language.terms import Expr, Level, Symbol
from causalsym.tables.margins import Margins, Table, Weight, read_tables, table_for
from causalsym.tables.needs import Need, need_of
from causalsym.tables.origins import recentred
from causalsym.tables.plan import Plan
from causalsym.tables.selection import refuse_selected
from causalsym.tables.sentinels import computed_with, refuse_sentinels
from causalsym.tables.values import check_values, symbol_levels

_NO_PREMISES = Premises()


def evaluate_on(
    expr: Expr,
    data: Any,
    values: Mapping[str, Any] | None = None,
    weight: Weight = None,
    *,
    arbitrary: Sequence[Symbol] = (),
    premises: Premises = _NO_PREMISES,
    drop_missing: bool = False,
) -> float:
    """Return the value of `expr` on `data`, a frame or a mapping from distributions to frames.

    `arbitrary` symbols do not affect the value, so `values` may omit them. If `premises` is a
    `Question`, `expr` is its estimand, and a sample that looks selected is refused.
    """
    tables = read_tables(data, weight, premises)
    return evaluate_on_tables(expr, tables, values, arbitrary, premises, drop_missing)[0]


def evaluate_on_tables(
    expr: Expr,
    tables: Sequence[Table],
    values: Mapping[str, Any] | None,
    arbitrary: Sequence[Symbol],
    premises: Premises,
    drop_missing: bool,
) -> tuple[float, list[str]]:
    """Return the value of `expr`, and sentences on what leaving out incomplete rows assumes."""
    for term in terms_in(expr):
        table_for(term, tables)  # A term that no table gives is named before a missing value.
    levels = symbol_levels(values, free_symbols(expr), arbitrary, premises)
    needs, wanted = needs_of([expr], levels, tables)
    margins = Margins(wanted, premises, drop_missing=drop_missing)
    if isinstance(premises, Question):
        refuse_selected(needs, tables, premises)
        _refuse_thin_strata(expr, needs, margins)
    check_values(premises.comparisons, levels, margins.levels)
    refuse_sentinels(margins.frames, computed_with([expr]), margins.extremes)
    formulas = recentred(expr, [expr], margins)
    return Plan(formulas, levels, needs, margins).values[0], margins.assumptions()


def supported_cells(rows: int) -> int:
    """Return the most cells that a sample may fill in a table from which bounds are taken.

    Their interval resamples as for rows^(2/3) units. With less than one of those in each cell, it
    no longer sees how far noise has narrowed the range. Three binary variables always fit.
    """
    return max(8, round(math.pow(rows, 2 / 3)))


def _refuse_thin_strata(expr: Expr, needs: Mapping[Term, Need], margins: Margins) -> None:
    """Refuse to average a max or min of estimates over strata so thin that noise would bias it."""
    sums = [part for part in parts_of(expr) if isinstance(part, Sum)]
    extremes = [part for each in sums for part in parts_of(each) if isinstance(part, Extreme)]
    for term in dict.fromkeys(term for part in extremes for term in terms_in(part)):
        cells = margins.cells[needs[term]]
        rows = 0 if cells.units is None else round(cells.units.sum())
        if rows and len(cells.weights) > supported_cells(rows):
            raise DataError(
                f"the {rows:,} rows of {needs[term].frame.label} are spread over "
                f"{len(cells.weights):,} cells, too thinly for a max or a min in each stratum, "
                "where noise would narrow the bounds: use cs.bounds, or merge levels"
            )


def needs_of(
    formulas: Sequence[Expr], values: Mapping[Symbol, Level], tables: Sequence[Table]
) -> tuple[dict[Term, Need], list[Need]]:
    """Return the `Need` of each term of the formulas, and a list of all the needs to count.

    The list also has a need for each column that only supplies the levels of a varying symbol.
    """
    varying: dict[Symbol, None] = {}
    for formula in formulas:
        varying.update({symbol: None for symbol in free_symbols(formula) if symbol not in values})
        for node in parts_of(formula):
            varying.update(dict.fromkeys(node.bound if isinstance(node, Sum) else ()))
    fixed = {symbol: level for symbol, level in values.items() if symbol not in varying}
    needs = {
        term: need_of(term, table_for(term, tables).frame, fixed)
        for formula in formulas
        for term in terms_in(formula)
    }
    keys = {key for need in needs.values() for key in need.keys}
    names = dict.fromkeys(symbol.variable for symbol in varying if symbol.variable not in keys)
    ranges = [Need(table.frame, (name,)) for name in names for table in tables if table.has(name)]
    return needs, [*needs.values(), *ranges]
