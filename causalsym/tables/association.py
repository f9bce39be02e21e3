"""Tests whether some rows of a frame, those with a gap or in one arm, differ in another column."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.language.terms import Level
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import MANY_LEVELS, Codes, Floats, Levels, Mask

_BEYOND_CHANCE = 4
"""How many standard errors an association must exceed to count."""
_BANDS, _UNITS_A_TERM, _MOST_ENTRIES = 10, 10, 20_000_000
_FEW_GIVEN, _UNITS_A_GROUP = 4, 3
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

    def test(adjusted: Sequence[str]) -> bool:
        keys = [other, *[levels.variable for levels, _ in among], *adjusted]
        cells = frame.count(keys, name) if frame.is_numeric(name) else frame.count([*keys, name])
        kept = np.ones(len(cells.weights), dtype=bool)
        for levels, level in among:
            places = np.append(levels.places(cells.levels[levels.variable]), -1)
            kept &= places[cells.codes[levels.variable]] == levels.find(level)
        return name in cells.missing and _differs(cells, kept, cells.missing[name], other, adjusted)

    return _holds_even_given(test, given)


def do_arms_differ(frame: Frame, treatment: str, other: str, given: Sequence[str]) -> bool:
    """Whether `other` differs between the levels of `treatment`, even on adjusting for `given`."""

    def test(adjusted: Sequence[str]) -> bool:
        cells = frame.count([treatment, other, *adjusted])
        arms = cells.codes[treatment]
        marks = _scores(arms, len(cells.levels[treatment]))
        return any(_differs(cells, arms >= 0, mark, other, adjusted) for mark in marks)

    return _holds_even_given(test, given)


def _holds_even_given(test: Callable[[Sequence[str]], bool], given: Sequence[str]) -> bool:
    """Whether `test` finds an association on adjusting for `given`.

    With many columns in `given`, the quick test with no adjustment must find one first. That test
    decides if the adjusted one cannot be made.
    """
    found = False
    with suppress(DataError, LimitError):  # A column that no term reads may hold anything.
        found = test(())
        if given and (found or len(given) <= _FEW_GIVEN):
            found = test(given)
    return found


def _scores(codes: Codes, count: int) -> list[Codes | Mask]:
    """Return an indicator for each of a few levels, or else a trend and a bend in their order."""
    if count <= MANY_LEVELS:
        return [codes == code for code in range(count)]
    return [codes, np.abs(codes - count // 2)]


def _differs(
    cells: Cells, among: Mask, mark: Codes | Mask, other: str, given: Sequence[str]
) -> bool:
    """Test the partial correlation of `mark` with the column `other`, in the cells `among`."""
    if not (kept := among & (cells.codes[other] >= 0)).any():
        return False
    scores = _scores(cells.codes[other][kept], len(cells.levels[other]))
    units = cells.nominal_units[kept]
    root = np.sqrt(units / units.sum())[:, None]
    design = root * _design(cells, given, kept)
    columns = root * np.column_stack([mark[kept], *scores])
    residuals = columns - design @ np.linalg.lstsq(design, columns, rcond=None)[0]
    variances = np.square(residuals).sum(axis=0)
    if variances[0] < _ROUNDING:
        return False
    shared = (residuals[:, 0] @ residuals[:, 1:]) ** 2 / variances[0]
    strength = (shared / variances[1:].clip(_ROUNDING)).max()
    if strength * units.sum() > _BEYOND_CHANCE**2 or strength > 0.99:
        return True
    is_discrete = all(len(cells.levels[name]) <= MANY_LEVELS for name in given)
    keys = [cells.codes[name][kept] for name in given if is_discrete]
    strata = np.unique([np.zeros(len(units)), *keys], axis=1, return_inverse=True)[1].ravel()
    rest = mark[kept].astype(float) if is_discrete else residuals[:, 0] / root[:, 0]
    return _varies_by_group(rest, units, cells.codes[other][kept], strata)


def _varies_by_group(values: Floats, units: Floats, codes: Codes, strata: Codes) -> bool:
    """Whether the mean of `values` differs between `codes` within `strata`, by a chi-squared test.

    It sees differences in no order, as between hospitals, and those that cancel over the strata.
    """
    groups = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
    freedom = int(groups.max() - strata.max())
    if not 0 < freedom <= units.sum() / _UNITS_A_GROUP:
        return False
    sizes = np.bincount(strata, units)
    values = values - (np.bincount(strata, units * values) / sizes)[strata]
    pooled = (np.bincount(strata, units * values**2) / sizes)[strata]
    # A small group's own variance guards against the long tail of a rare mark.
    variances = np.maximum(*[np.bincount(groups, units * each) for each in (pooled, values**2)])
    statistic = np.sum(np.bincount(groups, units * values) ** 2 / variances.clip(_ROUNDING))
    spread = 2 / (9 * freedom)  # Wilson and Hilferty: the cube root is close to normal.
    return bool(np.cbrt(statistic / freedom) > 1 - spread + _BEYOND_CHANCE * np.sqrt(spread))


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
