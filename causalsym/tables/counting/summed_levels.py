"""Finds a level of a table that adds up other levels, as "Total" or an overlapping band does."""

import re
from collections.abc import Container
from itertools import combinations

import numpy as np

from causalsym.errors import DataError
from causalsym.language.terms import Level
from causalsym.render.prose import listed
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.totals import FEWEST_UNITS, MARGIN, nearly_equal
from causalsym.tables.counting.weights import COUNTS, PROBABILITIES
from causalsym.tables.levels import MANY_LEVELS, quoted_level

_EVERYONE = re.compile(rf"(?i)\s*(?:{MARGIN}|(?:all|both)\b.*|persons|everyone|combined):?\s*")
"""What a total is called, in official statistics too, such as "Both sexes"."""
_LEAST_OF_SUM = 0.8
"""How far a named total may fall short of its parts, which may overlap, as races do."""


def refuse_margins(cells: Cells, source: str, declared: Container[str]) -> None:
    """Refuse a level whose weight is the sum of its column's other levels in every stratum.

    Such a level is a margin, whatever its name. One that is named like a total may also exceed that
    sum, by the units whose level was not stated. Columns in `declared`, whose levels the user has
    listed, are exempt. So are matches that chance could give: small counts, numeric levels in a
    table of probabilities, and levels that share one distribution.
    """
    for name, codes in cells.codes.items():
        totals = np.bincount(codes + 1, cells.weights)
        others = np.count_nonzero(totals) - 1
        level = ["", *cells.levels[name]][totals.argmax()]
        is_named = isinstance(level, str) and _EVERYONE.fullmatch(level) is not None
        is_half = nearly_equal(totals.max(), totals.sum() / 2, np.inf)
        if name in declared or others < 2 or not (is_half or is_named):
            continue
        inside = codes + 1 == totals.argmax()
        # A column in which those rows have values of their own, such as a rate, makes no strata.
        columns = [c for c in cells.codes.values() if np.isin(c[inside], c[~inside]).all()]
        # Exact probabilities, such as a dose's 1:2:1, often add up without being margins.
        if not columns or (not isinstance(level, str) and cells.weight_type == PROBABILITIES):
            continue
        strata = np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()
        ours, rest, one = (
            np.bincount(strata, cells.weights * rows)
            for rows in (inside, ~inside, codes == codes[~inside][0])
        )
        # Levels that all have one distribution, as the arms of a 2:1:1 trial may, prove nothing.
        differ = not np.allclose(one / one.sum(), rest / rest.sum())
        is_enough = cells.weight_type != COUNTS or totals.max() >= FEWEST_UNITS
        is_sum = differ and nearly_equal(ours, rest, others / 2)  # Counts may be rounded.
        if is_enough and (is_sum or (is_named and (ours >= _LEAST_OF_SUM * rest).all())):
            raise _margin_refusal(source, name, level, "the other rows")
    for name in cells.codes if cells.weight_type == COUNTS else ():
        if name not in declared:
            _refuse_sum_of_some_levels(cells, source, name)


def _refuse_sum_of_some_levels(cells: Cells, source: str, name: str) -> None:
    """Refuse a word, such as the band 18-64, whose counts add up a few others' in every stratum."""
    levels, codes = cells.levels[name], cells.codes[name] + 1
    if not (3 < len(levels) <= MANY_LEVELS and all(isinstance(level, str) for level in levels)):
        return
    others = np.column_stack([c for other, c in cells.codes.items() if other != name])
    strata = np.unique(others, axis=0, return_inverse=True)[1].ravel()
    counts = np.zeros((len(levels) + 1, strata.max() + 1))
    np.add.at(counts, (codes, strata), cells.weights)
    totals = {at: total for at, total in enumerate(counts[1:].sum(axis=1).tolist()) if total}
    for parts in (some for size in (2, 3, 4) for some in combinations(totals, size)):
        if (total := sum(map(totals.__getitem__, parts))) not in totals.values():
            continue
        first, together = counts[1 + parts[0]], counts[1:][list(parts)].sum(axis=0)
        is_telling = np.count_nonzero(together >= FEWEST_UNITS) > 2
        if is_telling and not np.allclose(first / first.sum(), together / total):
            for at in np.flatnonzero((counts[1:] == together).all(axis=1)).tolist():
                summed = "those where it is " + listed([quoted_level(levels[p]) for p in parts])
                raise _margin_refusal(source, name, levels[at], summed)


def _margin_refusal(source: str, name: str, level: Level, summed: str) -> DataError:
    called = "empty" if level == "" else quoted_level(level)
    return DataError(
        f"the rows of {source} where {name} is {called} add up {summed}, so they look like "
        f"totals: delete them or, if they are data, declare the levels of {name} (or remove that "
        "column, if the graph lacks it)"
    )
