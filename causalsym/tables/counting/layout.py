"""Refusing a frame whose rows are not sampled units, or cells of a table with their weights.

Totals, subtotals and summaries of groups would be counted as if they were units. `totals`,
`summed_levels` and `weights` recognise each kind; this module decides what they are shown.
"""

from collections.abc import Sequence
from contextlib import suppress

import narwhals as nw

from causalsym.errors import DataError, LimitError
from causalsym.tables.counting import totals
from causalsym.tables.counting.summed_levels import refuse_margins
from causalsym.tables.counting.weights import (
    COUNTS,
    MIN_GROUP_SIZE,
    SURVEY,
    WeightColumn,
    discrete_columns,
    forgotten_weight,
    is_group_summary,
    is_panel,
    lacks_many_cells,
    look_like_means,
)
from causalsym.tables.counting.wrapper import MOST_CELLS, Wrapper

_MOST_COLUMNS = 50
"""A frame with more columns than this, and no weight, is taken for a list of units."""
_LONG_TABLE = 100_000


def refuse_other_layouts(frame: Wrapper, read: Sequence[str], rows: int) -> None:
    """Refuse rows that are totals, and a contingency table whose weight was not named.

    `read` are the columns about to be read, and `rows` is the frame's length.
    """
    names = [*read, *filter(frame.has, frame.variables), *filter(None, [frame.weight])]
    places = sorted(set(map(frame.column_index, names)))
    used = [frame.names[place] for place in places]
    top = frame.lazy.head(MOST_CELLS).collect()
    whole = top if len(top) < MOST_CELLS else frame.eager
    may_be_table = frame.weight is not None and frame.weight_type != SURVEY
    is_table = may_be_table and (whole is top or frame.is_tabulated)
    if whole is None and (is_table or totals.may_hold_total(frame.lazy, rows, places)):
        whole = frame.lazy.collect()
    if whole is not None:
        if is_table or totals.has_outsize_end(whole, places):
            totals.refuse_totals(frame.lazy.collect(), frame.label)
        totals.refuse_statistics(whole, places, frame.label)
    totals.refuse_subtotals(top if whole is None else whole, places, frame.label)
    if may_be_table:
        # A margin in a column that no term reads still doubles the size of the sample.
        is_narrow = len(frame.names) <= _MOST_COLUMNS
        among = frame.names if is_narrow and (is_table or frame.stated_type == COUNTS) else used
        keys = [name for name in discrete_columns(frame.first_rows, among) if name in among]
        if len(keys) > 1:
            declared = [frame.names[frame.column_index(v)] for v in frame.declared if frame.has(v)]
            cells = None
            with suppress(DataError, LimitError):  # Such a column may hold anything.
                cells = frame.count_unchecked(keys, None)
            if cells is not None:
                refuse_margins(cells, frame.label, declared)
    elif (
        frame.weight is None
        and len(used) < len(frame.names) <= _MOST_COLUMNS
        and (counts := forgotten_weight(frame.first_rows, used))
    ):
        raise DataError(
            f"{frame.label} has a column {counts} and about one row for each combination of "
            f'levels: pass weight="{counts}" (--weight {counts}), or keep only the '
            "variables' columns if each row is one unit"
        )


def refuse_summaries(frame: Wrapper, outcomes: Sequence[str]) -> None:
    """Refuse a table whose `outcomes` are group means or event totals, not units' values.

    Such a table does not show how units vary, so it cannot give an interval.
    """
    column = frame.weight_column
    if column is None or frame.weight_type != COUNTS or column.total < MIN_GROUP_SIZE * column.rows:
        return
    own = {v: frame.names[frame.column_index(v)] for v in frame.variables if frame.has(v)}
    rows, variables = frame.first_rows, own.values()
    for name in [v for v in outcomes if v in own and v not in frame.declared]:
        if (
            is_group_summary(rows, variables, own[name])
            # A true table of costs also has distinct values, but most have a count of 1.
            or (look_like_means(rows[own[name]]) and _share_of_large_weights(frame, column) > 0.5)
            # Where chance leaves many cells of a table empty, it leaves others nearly so.
            or (
                lacks_many_cells(rows, variables, own[name])
                and _share_of_large_weights(frame, column) > 0.9
                # The first rows may be just the largest cells.
                and lacks_many_cells(frame.head(_LONG_TABLE), variables, own[name])
            )
        ):
            raise DataError(
                f"{frame.label} has one value of {name} for each group of {frame.weight} units. "
                "If it is a number or share of events, give each group two rows, with "
                f"{name}=1 and {name}=0, and their counts. If it is a mean, an interval needs "
                "the units' own rows: pass those or, for the value alone, resamples=0 "
                "(--resamples 0) and no learner. If the groups themselves were sampled, pass "
                'weight_type="survey". If each unit has its row\'s very value, declare the '
                f"levels of {name}"
            )
        if frame.stated_type is None and is_panel(rows, variables, own[name], column.name):
            raise DataError(column.unclear_type_message(frame.label))


def _share_of_large_weights(frame: Wrapper, weights: WeightColumn) -> float:
    """Return the share of the rows whose weight is at least `MIN_GROUP_SIZE`."""
    large = frame.rows_where(frame.column(weights.name).cast(nw.Float64) >= MIN_GROUP_SIZE)
    return large / weights.rows
