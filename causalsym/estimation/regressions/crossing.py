"""Crosses rows, for an estimand that averages over some columns apart from the others."""

import numpy as np

from causalsym.estimation.regressions.rows import Rows, fingerprints
from causalsym.estimation.regressions.study import Study

_EXACT_ROWS = 50_000
_CROSSED_ROWS = 4_000
"""Crossing repeats a small frame up to this many rows, to even out the luck of the draws."""


def cross(
    study: Study, rows: Rows, names: tuple[str, ...], seed: int, additive: bool = False
) -> Rows:
    """Return copies of each row that take the columns `names` from other rows of the frame.

    The copies share the row's weight, and their values are spread over the frame's, so `names`
    become independent of the other columns. For an `additive` model every row gets the same few
    extreme values, which loses nothing, unless there are too many rows to repeat.
    """
    if not names:
        return rows
    whole = study.all_rows(rows.frame)
    whole = whole.where(study.complete(whole, names))
    columns = [study.column(whole, name) for name in names]
    donors = np.unique(fingerprints(columns, len(whole)), return_index=True)[1]
    donors = donors[np.argsort(columns[0][donors], kind="stable")]
    if additive := additive and len(rows) <= _EXACT_ROWS:
        coded = np.hstack(list(map(study.coded, names, columns)))
        even = donors[np.linspace(0, len(donors) - 1, coded.shape[1] + 1).astype(np.intp)]
        donors = np.unique([*coded.argmax(axis=0), *even])
    copies = len(donors) if additive else min(len(donors), max(1, _CROSSED_ROWS // len(rows)))
    starts = np.random.default_rng(seed).random((len(rows), 1))
    places = ((starts + np.arange(copies)) * (len(donors) / copies)).astype(np.intp)
    partner = whole.origin[donors[places.ravel() % len(donors)]]
    weights = rows.weights.repeat(copies) / copies
    return Rows(rows.frame, rows.origin.repeat(copies), weights, names, partner)
