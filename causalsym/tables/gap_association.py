"""Tests whether the rows that lack one column differ from the other rows in a second column.

`gaps` uses the test to judge whether leaving out rows with missing values ("gaps") would bias a
term.
"""

from collections.abc import Sequence

import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.language.terms import Level
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import MANY_LEVELS, Floats, Levels, Mask

_BEYOND_CHANCE = 4
"""How many standard errors an association with the gaps must exceed to count."""
_BANDS, _UNITS_A_TERM, _MOST_ENTRIES = 10, 10, 20_000_000
_ROUNDING = 1e-12


def is_missingness_associated(
    frame: Frame,
    name: str,
    other: str,
    among: Sequence[tuple[Levels, Level]] = (),
    given: Sequence[str] = (),
) -> bool:
    """Whether the share of rows that lack `name` varies with `other` by more than chance.

    Only rows with the levels in `among` are compared. An association does not count if it vanishes
    on adjusting for the columns in `given`.
    """
    for adjusted in dict.fromkeys([(), tuple(given)]):
        try:
            if not _is_associated(frame, name, other, among, adjusted):
                return False
        except (DataError, LimitError):  # A column that no term reads may hold anything.
            return bool(adjusted)
    return True


def _is_associated(
    frame: Frame, name: str, other: str, among: Sequence[tuple[Levels, Level]], given: Sequence[str]
) -> bool:
    """Test the partial correlation of `other` with the indicator that `name` is missing."""
    keys = [other, *[levels.variable for levels, _ in among], *given]
    cells = frame.count(keys, name) if frame.is_numeric(name) else frame.count([*keys, name])
    kept = cells.codes[other] >= 0
    for levels, level in among:
        places = np.append(levels.places(cells.levels[levels.variable]), -1)
        kept &= places[cells.codes[levels.variable]] == levels.find(level)
    if not kept.any() or name not in cells.missing:
        return False
    codes, count = cells.codes[other][kept], len(cells.levels[other])
    scores = [codes == code for code in range(count * (count <= MANY_LEVELS))]
    # With many levels, look for a trend, or for a bend, as when both extremes drop out.
    scores = scores or [codes, np.abs(codes - count // 2)]
    units = cells.nominal_units[kept]
    root = np.sqrt(units / units.sum())[:, None]
    design = root * _design(cells, given, kept)
    columns = root * np.column_stack([cells.missing[name][kept], *scores])
    residuals = columns - design @ np.linalg.lstsq(design, columns, rcond=None)[0]
    variances = np.square(residuals).sum(axis=0)
    if variances[0] < _ROUNDING:
        return False
    shared = (residuals[:, 0] @ residuals[:, 1:]) ** 2 / variances[0]
    strength = (shared / variances[1:].clip(_ROUNDING)).max()
    return bool(strength * units.sum() > _BEYOND_CHANCE**2 or strength > 0.99)


def _design(cells: Cells, given: Sequence[str], kept: Mask) -> Floats:
    """Return a design matrix of a constant and the main effects of `given`, for the `kept` cells.

    A column gets an indicator for each level or, if it holds many numbers, a linear term and steps.
    A design too large to leave the test its power raises `LimitError`.
    """
    terms: list[Floats | Mask] = [np.ones(int(kept.sum()))]
    most = min(cells.nominal_units[kept].sum() / _UNITS_A_TERM, _MOST_ENTRIES / kept.sum())
    for name in given:
        codes, levels = cells.codes[name][kept], cells.levels[name]
        if len(levels) > MANY_LEVELS and not isinstance(levels[-1], str):
            values = np.array(levels, dtype=float)[codes]
            terms.append((values - values.mean()) / (values.std() or 1))
            codes = np.where(codes < 0, -1, codes * _BANDS // len(levels))
        present = np.unique(codes)[1:]
        if len(terms) + len(present) > most:
            raise LimitError("too many terms to adjust for")
        terms += [codes == code for code in present]
    return np.column_stack(terms)
