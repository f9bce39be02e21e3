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
    [
        ([0, 1], [9]),
        ([0, 1], [8]),
        ([1, 2], [7]),
        ([0, 1], [-(2**31)]),
        ([0, 1], [-3]),
        (range(8), [-1, -3]),
        (range(1, 6), [-1]),
        ([1, 2, 3, 4, 5], [7, 9]),
        ([0, 1], [-99]),
        *[(np.arange(15, 45, 0.1), c) for c in ([999], [99.9], [888], [-1], [-1, -8, -9])],
        (range(1000, 90_000), [-999]),
    ],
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
    [
        (range(10), None),
        (range(100), None),
        ([0, 9], None),
        ([-1, 1, 3], None),
        (range(60, 100), None),
        (range(5, 10), None),
        (range(-1, 30), None),
        ([-1, 0, 1], None),
        (range(-9, 10), None),
        ([0, 0, 1, 1, 9], {"Y": [0, 1, 9]}),
    ],
)
def test_a_real_nine_is_averaged(values, levels):
    rows = study(values)
    assert cs.estimate("Y", "E[Y]", rows, levels=levels).value == pytest.approx(rows.Y.mean())


@pytest.mark.parametrize("query", ["P(L >= 65)", "E[Y(A=1) - Y(A=0) | L >= 65]", "E[L]"])
def test_a_code_is_refused_by_every_call_that_compares_or_averages_it(query):
    rows, graph = study(range(20, 80), [999], "L"), "L -> Y; A -> Y"
    estimand = cs.identify(graph, query).estimand
    for call in cs.estimate, cs.bounds, lambda *_: estimand.evaluate(rows):
        with pytest.raises(cs.DataError, match="L is 999 in some rows"):
            call(graph, query, rows)


@pytest.mark.parametrize("labels", [["Norm", ">7", ">8"], ["1", "2", "3", "4 or more"]])
def test_bands_beside_a_word_are_levels(labels):
    rows = study(range(len(labels)), column="L")
    worded = rows.assign(L=np.array(labels)[rows.L.astype(int)])
    assert cs.estimate(*ASKED, worded).value == pytest.approx(cs.estimate(*ASKED, rows).value)


def test_a_real_top_code_is_used_once_it_is_rounded():
    rows = study(range(0, 30_000, 50), [99_999])
    with pytest.raises(cs.DataError, match="as 99999 to 100000"):
        cs.estimate("Y", "E[Y]", rows)
    rounded = rows.replace(99_999, 100_000)
    assert cs.estimate("Y", "E[Y]", rounded).value == pytest.approx(rows.Y.mean(), abs=0.1)


@pytest.mark.parametrize("options", [{}, {"learner": "linear"}, {"linear": True}])
def test_an_estimate_prints_the_range_that_would_show_any_other_code(options):
    found = cs.estimate(*ASKED, study([0, 1], [-1]), resamples=0, **options)
    assert "as a number, from -1 to 1" in found.samples[0].coding["Y"]


def test_the_thin_tail_of_a_rounded_measurement_is_no_code():
    rng = np.random.default_rng(0)
    for size in [20, 50, 200, 2000] * 10:
        rows = pd.DataFrame({"Y": rng.normal(rng.uniform(0, 10), rng.uniform(1, 5), size).round()})
        assert cs.estimate("Y", "E[Y]", rows, resamples=0).value == pytest.approx(rows.Y.mean())


@pytest.mark.parametrize(
    "column",
    [
        [88] * 600 + [*range(1, 21)] * 20,
        [-4] * 450 + [*range(50)] * 11,
        [0] * 300 + [1] * 250 + [9] * 450,
        [1, 2, 3] * 300 + [7] * 100,
        [1, 2, 3, 4] * 200 + [7, 8] * 50,
        [*range(1, 31)] * 30 + [555] * 50 + [777, 999] * 5,
        [0, 1] * 500 + [9999],
    ],
)
def test_the_codes_of_large_surveys_are_refused(column):
    with pytest.raises(cs.DataError, match="code for a missing value"):
        cs.estimate("Y", "E[Y]", pd.DataFrame({"Y": column}))
