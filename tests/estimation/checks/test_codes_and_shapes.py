"""Covariates that confound in no straight line: the codes of sites, and seasons."""

import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from tests.estimation.studies import CONFOUNDED, EFFECT

ROWS = 4000


def designs(level):
    """A graph, a query whose truth is 0, and data in which `level` confounds."""
    first, second, third = np.random.default_rng(1).normal(size=(3, ROWS))
    coin, y = np.arange(ROWS) % 2, level - level.mean() + second
    lost = 1 * (first < level - 0.5)
    return {
        "treatment": (CONFOUNDED, EFFECT, {"A": lost, "Y": y}),
        "dose": (CONFOUNDED, EFFECT, {"A": level + first, "Y": y}),
        "mediator": (
            "L -> {M Y}; A -> M -> Y; A -> Y",
            "NIE(A=1, A=0; Y; M)",
            {"A": coin, "M": coin + level + third, "Y": y},
        ),
        "censoring": (
            "L -> C -> Y; L -> Y",
            "E[Y_<C=0>]",
            {"C": lost, "Y": np.where(lost, np.nan, y)},
        ),
    }


def value(design, codes, level, coded=lambda column: column):
    graph, query, columns = designs(level)[design]
    data = pd.DataFrame({"L": coded(codes), **columns})
    return cs.estimate(graph, query, data, learner="linear", resamples=0).value


@pytest.mark.parametrize("design", ["treatment", "dose", "mediator", "censoring"])
@pytest.mark.parametrize("step", [1, 1.1])
def test_codes_are_refused_whatever_they_confound_and_the_advice_works(design, step):
    rng = np.random.default_rng(0)
    site = rng.integers(80, size=ROWS)
    codes, level = (250 + step * site).round(1), 0.7 * rng.normal(size=80)[site]
    with pytest.raises(cs.DataError, match="store L as a category"):
        value(design, codes, level)
    as_text = lambda column: pd.Categorical(column.astype(str))  # noqa: E731
    assert value(design, codes, level, as_text) == pytest.approx(0, abs=0.1)
    assert value(design, codes, site / 40 - 1) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    ("days", "shape"),
    [
        (1095, lambda day: np.cos(2 * np.pi * day / 365)),
        (12, lambda month: np.sin(2 * np.pi * month / 12)),
        (4000, lambda x: ((x / 1000 - 2) ** 3 - 2 * (x / 1000 - 2)) / 2),
    ],
)
def test_a_line_through_a_wave_is_refused(days, shape):
    day = np.random.default_rng(0).integers(days, size=ROWS)
    with pytest.raises(cs.DataError, match=r"that it lacks|as a category"):
        value("treatment", day, shape(day))


def test_a_model_formula_must_not_give_codes_one_slope():
    rng = np.random.default_rng(0)
    site = rng.integers(80, size=ROWS)
    graph, query, columns = designs(0.7 * rng.normal(size=80)[site])["treatment"]
    data = pd.DataFrame({"L": site, **columns})
    with pytest.raises(cs.DataError, match="store L as a category"):
        cs.estimate(graph, query, data, learner="Y ~ A + L", resamples=0)
    found = cs.estimate(graph, query, data, learner="Y ~ A + C(L)", resamples=0)
    assert found.value == pytest.approx(0, abs=0.1)
