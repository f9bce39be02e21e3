"""Reads a frame's rows as arrays, and picks weighted selections of them.

A "cell" is a distinct row, and a "gap" a missing value.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from causalsym.errors import DataError
from causalsym.tables.counting.cells import Cells, factorise
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.weights import COUNTS
from causalsym.tables.levels import (
    Codes,
    Floats,
    Mask,
)


def read_rows(
    frame: Frame, keys: Sequence[str], numeric: Sequence[str]
) -> tuple[Cells, dict[str, Floats]]:
    """Read a frame without grouping: return one cell for each row, and the `numeric` columns.

    The cells are in the frame's order, and hold the levels of the columns `keys`.
    """
    height, columns = frame.columns([*keys, *numeric])
    coded = {name: factorise(name, columns[name]) for name in keys}
    numbers = {
        v: column.cast(nw.Float64).to_numpy() for v, column in columns.items() if v not in keys
    }
    ones = np.ones(height)
    weights = ones if frame.weight is None else numbers.pop(frame.weight)
    missing = {name: codes < 0 for name, (_, codes) in coded.items()}
    missing |= {name: np.isnan(column) for name, column in numbers.items()}
    return Cells(
        {name: levels for name, (levels, _) in coded.items()},
        {name: codes for name, (_, codes) in coded.items()},
        weights,
        ones,
        frame.weight_type,
        None,
        {name: mask for name, mask in missing.items() if mask.any()},
        [name for name in keys if columns[name].dtype in (nw.Categorical, nw.Enum)],
    ), numbers


def distinct_rows(
    frame: Frame, keys: Sequence[str], numeric: Sequence[str]
) -> tuple[Cells, dict[str, Floats]]:
    """Read as `read_rows` does, but merge equal rows, in an order that ignores the frame's."""
    rows, numbers = read_rows(frame, keys, numeric)
    apart = [] if rows.weight_type == COUNTS else [rows.weights]
    counted = np.flatnonzero(rows.weights > 0)
    hashes = fingerprints([*rows.codes.values(), *numbers.values(), *apart], len(rows.weights))
    _, first, places = np.unique(hashes[counted], return_index=True, return_inverse=True)
    first = counted[first]
    missing = {name: mask[first] for name, mask in rows.missing.items() if mask[first].any()}
    measurements = {}
    for name in numeric:
        measurements[name] = column = numbers.pop(name)[first]
        if np.isinf(column).any():
            raise DataError(f"the column {name} of {frame.label} holds an infinity")
        if name in missing:  # No result depends on what fills a gap, but a fit needs a number.
            gaps = missing[name]
            column[gaps] = np.resize(column[~gaps], gaps.sum())
    return replace(
        rows,
        codes={name: codes[first] for name, codes in rows.codes.items()},
        weights=np.bincount(places, rows.weights[counted]).astype(float),
        rows=np.bincount(places).astype(float),
        missing=missing,
    ), measurements


@dataclass(frozen=True, eq=False)
class Rows:
    """A weighted selection of a frame's cells, perhaps with repeats. `Study` holds their values."""

    frame: Frame
    origin: Codes
    """The cell from which each row comes."""
    weights: Floats
    crossed: tuple[str, ...] = ()
    partner: Codes | None = None
    """The cell from which each row takes the `crossed` columns."""

    def __len__(self) -> int:
        return len(self.origin)

    def cells_of(self, name: str) -> Codes:
        """Return the index of the cell from which each row takes the column `name`."""
        return self.origin if self.partner is None or name not in self.crossed else self.partner

    def where(self, kept: Mask | Codes | slice) -> "Rows":
        partner = None if self.partner is None else self.partner[kept]
        return Rows(self.frame, self.origin[kept], self.weights[kept], self.crossed, partner)


def fingerprints(columns: Iterable[Any], size: int) -> Any:
    """Return a 64-bit hash of each of the `size` rows of `columns`. Equal rows hash alike."""
    keys = np.zeros(size, dtype=np.uint64)
    for column in columns:
        keys ^= (column + 0.0).view(np.uint64)
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            keys += np.uint64(1)
            keys ^= keys >> np.uint64(31)
            keys *= np.uint64(multiplier)
    return keys


def group_totals(places: Codes, rows: Floats, size: int = 0) -> Floats:
    """Sum the `rows` by their group numbers `places`, into at least `size` rows."""
    totals = np.empty((rows.shape[1], max(size, places.max(initial=-1) + 1)))
    for total, column in zip(totals, rows.T, strict=True):
        total[:] = np.bincount(places, column, len(total))
    return totals.T
