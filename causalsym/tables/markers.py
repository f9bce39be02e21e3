"""Adds and checks the columns that mark a table's population, selection and missing values.

Users may leave these columns out of a frame. With them in place, a term such as
`P(y | x, S=1, RY=1)` is counted like any other. A variable's "indicator" is 1 where the variable is
recorded.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_

import narwhals as nw
import numpy as np

from causalsym.errors import DataError
from causalsym.language.premises import Distribution
from causalsym.language.terms import Level, Literal, world_of
from causalsym.render.prose import listed
from causalsym.render.text import level_text, to_text
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.weights import PROBABILITIES
from causalsym.tables.from_models import frame_of

ColumnsOfNodes = Mapping[str, Sequence[str]]
"""For each node that is not a column's name, the columns that it stands for."""

_ROUNDING = 1e-6


def fixed_levels(table: Distribution) -> dict[str, Level]:
    """Return the level of each variable that the distribution fixes, like S in `P(X | S=1)`."""
    return {v: value.level for v, value in table.frozen.values.items() if type(value) is Literal}


def another_level(level: Level, declared: Sequence[Level] = ()) -> Level:
    """A level other than `level`, for the units that a table leaves out."""
    usual: list[Level] = ["other", "another"] if isinstance(level, str) else [0, 1]
    return next(other for other in declared or usual if other != level)


def in_columns(table: Distribution, columns: ColumnsOfNodes) -> Distribution:
    """Return `table` with each node in `columns` replaced by the columns that it stands for."""

    def of(*nodes: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for node in nodes for name in columns.get(node, (node,))))

    frozen = {name: level for node, level in table.frozen.values.items() for name in of(node)}
    gaps = {name: of(indicator)[0] for node, indicator in table.gaps for name in of(node)}
    return Distribution(
        of(*table.variables), of(*table.do), of(*table.given), world_of(frozen), tuple(gaps.items())
    )


def add_marker_columns(
    frame: Frame, table: Distribution, missing: Mapping[str, str], columns: ColumnsOfNodes
) -> None:
    """Add to `frame` the columns for fixed levels and indicators that `table` has and it lacks.

    Each value whose indicator is 0 is blanked. `missing` maps variables to their indicators.
    """
    for name, level in fixed_levels(in_columns(table, columns)).items():
        if not frame.has(name):
            frame.add_column(name, nw.lit(level))
        frame.fixed.add(name)
    for node, shown_by in missing.items():
        names, (indicator, *_) = (columns.get(v, (v,)) for v in (node, shown_by))
        # A table with no star may be a follow-up, which has the values where the indicator is 0.
        has_gaps = (node, shown_by) in table.gaps or not frame.has(indicator)
        if has_gaps and table.measured.issuperset((node, shown_by)) and all(map(frame.has, names)):
            if (node, shown_by) in table.gaps and not frame.has(indicator):
                _refuse_no_gaps(frame, names, indicator)
            _mark_gaps(frame, names, indicator)


def refuse_ambiguous_shared_frame(frame: Frame, tables: Sequence[Distribution]) -> None:
    """Refuse one frame for several tables, unless a column says which rows belong to which."""
    for name, level in frame.constant(sorted(frame.fixed) if tables[1:] else []).items():
        for table in tables:
            if fixed_levels(table).get(name) != fixed_levels(tables[0]).get(name):
                first, other = map(to_text, (tables[0], table))
                raise DataError(
                    f"one frame is given for {first} and for {other}, so it needs a column {name} "
                    f"in which not every row is {level_text(level)}; or pass a frame for each"
                )


def _refuse_no_gaps(frame: Frame, names: Sequence[str], indicator: str) -> None:
    """Raise `DataError` if the columns `names` are said to have gaps but have no empty cell.

    A code such as -999 would be read as a level, or the complete rows as the whole sample.
    """
    if not frame.rows_where(~reduce(and_, map(frame.has_value, names))):
        raise DataError(
            f"{listed(names)} is said to have gaps, but has no empty cell in {frame.label}: empty "
            "the cells that hold a code for them, and put back any rows that were dropped; or, if "
            f"every value was recorded, add a column {indicator} of ones"
        )


def _mark_gaps(frame: Frame, names: Sequence[str], indicator: str) -> None:
    """Add or check the column `indicator`, and blank the columns `names` where it is 0.

    `names` are the columns of one variable, which counts as recorded where all of them are.
    """
    name = listed(names)
    present = recorded = reduce(and_, map(frame.has_value, names))
    if not frame.has(indicator):
        frame.add_column(indicator, present.cast(nw.Int8))
        frame.indicated[indicator] = name
    elif (other := frame.indicated.get(indicator)) is not None:
        if rows := frame.rows_where(present.cast(nw.Int8) != frame.column(indicator)):
            raise DataError(
                f"{indicator} tells whether both {other} and {name} are recorded, but {rows:,} "
                f"row{'s have' if rows > 1 else ' has'} just one of them in {frame.label}"
            )
    else:
        recorded = _recorded_by_indicator(frame, indicator, name, present)
    for column in names:
        if frame.rows_where(frame.has_value(column) & ~recorded):
            frame.add_column(column, nw.when(recorded).then(frame.column(column)))


def _recorded_by_indicator(frame: Frame, indicator: str, name: str, present: nw.Expr) -> nw.Expr:
    """Return the condition that the frame's own column `indicator` is 1, after checking it.

    `present` is the condition that the variable `name` has a value.
    """
    cells = frame.count([indicator])
    if cells.missing or not frame.is_numeric(indicator) or set(cells.levels[indicator]) - {0, 1}:
        raise DataError(
            f"the column {indicator} of {frame.label} must be 1 where {name} is recorded and 0 "
            "elsewhere; leave it out to have it worked out from the empty cells"
        )
    recorded = frame.column(indicator).cast(nw.Int8) == 1
    if rows := frame.rows_where(recorded & ~present):
        raise DataError(
            f"{name} is empty in {rows:,} row{'s' * (rows > 1)} of {frame.label} where {indicator} "
            f"is 1, but 1 must mean that {name} is recorded"
        )
    return recorded


def with_the_unselected(
    frame: Frame, table: Distribution, levels: Mapping[str, Sequence[Level]]
) -> Frame | None:
    """Return a frame that includes the unselected units, for a table such as `P(X, S=1 | Z)`.

    That is `frame` itself if it has them. If its weights are probabilities, rows are added for what
    each stratum lacks of 1. None if the unselected units cannot be inferred.
    """
    fixed = {v: level for v, level in fixed_levels(table).items() if v in table.measured}
    if len(frame.constant(list(fixed))) < len(fixed):
        return frame
    if frame.weight is None or frame.weight_type != PROBABILITIES:
        return None
    known = table.do + table.given
    cells = frame.count([*known, *table.variables])
    strata = np.array([np.zeros(len(cells.weights)), *[cells.codes[name] for name in known]])
    _, first, stratum = np.unique(strata, axis=1, return_index=True, return_inverse=True)
    rest = 1 - np.bincount(stratum.ravel(), cells.weights)
    if rest.min() < -_ROUNDING or rest.max() < _ROUNDING:
        return None
    columns: dict[str, list[Level | None]] = {}
    for name, codes in cells.codes.items():
        own = [cells.levels[name][code] if code >= 0 else None for code in codes]
        other = another_level(fixed[name], levels.get(name, ())) if name in fixed else None
        other = 0 if name in dict(table.gaps).values() else other
        columns[name] = own + [own[at] if name in known else other for at in first]
    columns[frame.weight] = [*cells.weights.tolist(), *rest.clip(0).tolist()]
    whole = Frame(frame_of(columns, None), frame.weight, frame.label, (), PROBABILITIES)
    whole.fixed, whole.is_checked = frame.fixed, True
    return whole
