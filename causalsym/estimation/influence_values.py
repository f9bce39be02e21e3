"""Evaluates an influence function in each row of the data, with its terms counted from the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace as copy_with

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.counting import Counting
from causalsym.estimation.influence import InfluenceFunction, Source
from causalsym.estimation.regressions.rows import fingerprints, read_rows
from causalsym.language import expressions as e
from causalsym.language.node import replace
from causalsym.language.premises import Question
from causalsym.language.terms import Expr, Level, Symbol
from causalsym.tables.evaluation import needs_of
from causalsym.tables.levels import Floats
from causalsym.tables.margins import Margins, Table, table_for
from causalsym.tables.needs import Need
from causalsym.tables.origins import recentred
from causalsym.tables.selection import refuse_selected
from causalsym.tables.steps import Axis
from causalsym.tables.values import check_values


def influence_values(
    formula: Expr, tables: Sequence[Table], values: Mapping[Symbol, Level], question: Question
) -> list[Floats]:
    """Return, for each table, an array of the formula's influence function in each row."""

    def source_of(term: e.Term) -> Source:
        table = table_for(term, tables)
        # The frame may have other rows than the table's, such as those that were not selected.
        return copy_with(Source.of(table.distribution, tables.index(table)), frozen=())

    for table in (table for table in tables if table.is_completed):
        raise DataError(f"{table.frame.label} needs rows for the units that were not selected")
    needs, wanted = needs_of([formula], values, tables)
    # Gaps that are harmless to the formula's own terms are harmless to its derivative too.
    any_cell = {need.frame: Need(need.frame, ()) for need in wanted}
    margins = Margins([*wanted, *any_cell.values()], question, jointly=True)
    refuse_selected(needs, tables, question)
    check_values(question.comparisons, values, margins.levels)
    Counting([formula], values, needs, margins)  # It refuses data that leave the formula undefined.
    [formula] = recentred(formula, [formula], margins)
    influence = InfluenceFunction(formula, question.graph, source_of)
    parts = {source.number: part for source, part in influence.parts.items()}
    used = [copy_with(table, lacks_unselected=False) for table in tables if table.frame in any_cell]

    def in_rows(part: Expr, table: Table) -> Floats:
        """Evaluate `part`, the influence function for `table`, in each of the table's rows."""
        # A second copy of its events keeps a share apart from any term of another table.
        shares = {t: e.Probability(t.events * 2) for t in e.terms_in(part) if influence.is_share(t)}
        part = replace(part, shares, e.is_leaf)
        frames = {
            term: table.frame if term in shares.values() else table_for(term, used).frame
            for term in e.terms_in(part)
        }
        plan = Counting([], values, {term: any_cell[f] for term, f in frames.items()}, margins)
        own = [symbol for symbol in e.free_symbols(part) if symbol not in values]
        keys = [s for s in own if s.variable in margins.cells[any_cell[table.frame]].codes]
        outcomes = [symbol for symbol in own if symbol not in keys]
        rows, numbers = read_rows(
            table.frame, [s.variable for s in keys], [s.variable for s in outcomes]
        )
        codes = np.zeros((len(rows.weights), len(keys) + 1), dtype=np.intp)
        for column, symbol in zip(codes.T, keys, strict=False):
            found = map(margins.levels[symbol.variable].find, rows.levels[symbol.variable])
            column[:] = np.array([*[at or 0 for at in found], 0])[rows.codes[symbol.variable]]
        _, first, places = np.unique(
            fingerprints(codes.T, len(codes)), return_index=True, return_inverse=True
        )
        axis = Axis(len(first), dict(zip(keys, codes[first].T, strict=False)))

        lows = {s: float(np.nanmin(numbers[s.variable])) for s in outcomes}
        widths = {s: float(np.nanmax(numbers[s.variable])) - lows[s] or 1.0 for s in outcomes}

        def at(outcome: Symbol | None) -> Floats:
            """Evaluate `part` in each row, with `outcome` at its greatest and others least."""
            scope = {
                **values,
                **dict.fromkeys(keys, axis),
                **{s: lows[s] + widths[s] * (s is outcome) for s in outcomes},
            }
            with np.errstate(all="ignore"):
                return np.resize(plan(part, scope).value, axis.size)[places]

        # `part` is linear in each outcome, so a continuous one needs no cell for each value.
        total = base = at(None)
        for outcome in outcomes:
            rise, share = at(outcome) - base, numbers[outcome.variable] - lows[outcome]
            total = total + np.where(rise == 0, 0, rise * share / widths[outcome])
        return total

    return [
        in_rows(parts[number], table) if number in parts else np.zeros(table.frame.columns([])[0])
        for number, table in enumerate(tables)
    ]
