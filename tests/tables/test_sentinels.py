"""Codes such as 9 and -999 that stand for a missing value."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import causalsym as cs

ASKED = "L -> A -> Y; L -> Y", "TE(A=1, A=0; Y)"
ROWS = 600


def study(values, codes=(), column="Y"):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(ROWS, 3)), columns=[*"LAY"])
    rows[column] = np.concatenate([np.repeat(codes, 10), rng.choice(values, ROWS)])[:ROWS]
    return rows


@pytest.mark.parametrize("options", [{}, {"learner": "linear"}, {"linear": True}])
@pytest.mark.parametrize(
    ("values", "codes"),
    [([0, 1], [9]), ([1, 2, 3, 4, 5], [7, 9]), ([0, 1], [-99]), (np.arange(15, 45, 0.1), [999])],
)
def test_a_code_in_an_outcome_is_refused(values, codes, options):
    rows = study(values, codes)
    for frame in rows, pl.DataFrame(rows.to_dict("list")):
        with pytest.raises(cs.DataError, match=f"Y is {codes[-1]} in some rows"):
            cs.estimate(*ASKED, frame, resamples=0, **options)


def test_a_code_in_a_covariate_that_enters_as_a_number_is_refused():
    with pytest.raises(cs.DataError, match="L is -999 in some rows"):
        cs.estimate(*ASKED, study(range(20, 80), [-999], "L"), learner="linear", resamples=0)


@pytest.mark.parametrize(
    ("values", "levels"),
    [(range(10), None), (range(100), None), ([0, 9], None), ([0, 0, 1, 1, 9], {"Y": [0, 1, 9]})],
)
def test_a_real_nine_is_averaged(values, levels):
    rows = study(values)
    assert cs.estimate("Y", "E[Y]", rows, levels=levels).value == pytest.approx(rows.Y.mean())
