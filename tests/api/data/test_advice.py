"""Following the advice in an error about data leads to the right number."""

import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from tests.estimation.studies import CONFOUNDED, EFFECT, confounded

STUDY = confounded()
TRUTH = cs.estimate(CONFOUNDED, EFFECT, STUDY, resamples=0).value
CRUDE = STUDY.groupby("A").Y.mean().diff()[1]
TABLE = STUDY.value_counts().reset_index()
JITTER = np.random.default_rng(0).normal(0, 1e-6, len(STUDY))


def test_a_mismeasured_outcome():
    graph, study = "A -> Y -> Ystar", STUDY.rename(columns={"Y": "Ystar"})
    for call in (cs.estimate, cs.bounds):
        with pytest.raises(cs.CausalsymError, match=r"Y \[latent\]"):
            call(graph, EFFECT, study)
    graph += "; Y [latent]"
    with pytest.raises(cs.NotIdentifiedError, match=r"use cs\.bounds"):
        cs.estimate(graph, EFFECT, study)
    with pytest.raises(cs.CausalsymError, match=r'levels=\{"Y": \[0, 1\]\}'):
        cs.bounds(graph, EFFECT, study)
    found = cs.bounds(graph, EFFECT, study, levels={"Y": [0, 1]})
    # Y may be Ystar or its opposite, and the effect is larger the less Ystar tells of Y.
    assert (found.lower, found.upper) == pytest.approx((-1, 1))


def test_a_table_is_not_said_to_hold_a_latent_variable():
    graph, study = "A -> Y -> Ystar; Y [latent]", STUDY.assign(Ystar=STUDY.Y)
    with pytest.raises(cs.CausalsymError, match="latent"):
        cs.bounds(graph, EFFECT, {"P(A, Y)": study}, levels={"Y": 2})
    assert cs.bounds(graph, EFFECT, study, levels={"Y": 2}).upper == pytest.approx(1)


def test_a_column_that_the_key_promises():
    study = STUDY.drop(columns="L")
    with pytest.raises(cs.CausalsymError, match=r"no column L.* leave it out of the table's name"):
        cs.bounds(CONFOUNDED, EFFECT, {"P(L, A, Y)": study})
    found = cs.bounds(CONFOUNDED, EFFECT, {"P(A, Y)": study})
    assert found.lower < TRUTH < found.upper


@pytest.mark.parametrize(
    ("before", "advice", "after", "expected"),
    [
        ({"data": TABLE}, 'pass weight="count"', {"weight": "count"}, TRUTH),
        (
            {"data": STUDY.assign(L=STUDY.L + JITTER)},
            'learner="linear"',
            {"learner": "linear"},
            TRUTH,
        ),
        (
            {"data": STUDY.assign(L=STUDY.L.map({0: "a", 1: "A"}))},
            "declare the levels",
            {"levels": {"L": ["a", "A"]}},
            TRUTH,
        ),
        (
            {"data": STUDY.assign(L=np.where(STUDY.L, "none", (STUDY.index % 2).astype(str)))},
            "declare the levels",
            {"levels": {"L": [0, 1, "none"]}},
            TRUTH,
        ),
        (
            {"data": STUDY.assign(Y=STUDY.Y.map({0: "no", 1: "yes"}))},
            'such as Y="yes"',
            {"query": 'TE(A=1, A=0; Y="yes")'},
            TRUTH,
        ),
        ({"query": "TE(a, a*; Y)"}, r'values=\{"a": ', {"values": {"a": 1, "a*": 0}}, TRUTH),
        ({"resamples": 10}, "at least 40 resamples", {"resamples": 40}, TRUTH),
        (
            {"graph": "A -> Y; A <-> Y", "available": "P(Y | do(A))"},
            r'a frame for "P\(Y \| do\(A\)\)"',
            {"data": {"P(Y | do(A))": STUDY}},
            CRUDE,
        ),
        (
            {"data": {"P(L)": STUDY, "P(Y | do(A), L)": TABLE}, "weight": "count"},
            r"pass weight=\{'P\(Y \| do\(A\), L\)': 'count'\}",
            {"weight": {"P(Y | do(A), L)": "count"}},
            TRUTH,
        ),
        (
            {"data": pd.concat([TABLE, TABLE[:1].assign(count=np.nan)]), "weight": "count"},
            "drop_missing=True",
            {"drop_missing": True},
            TRUTH,
        ),
    ],
)
def test_one_step_of_advice(before, advice, after, expected):
    arguments = {"graph": CONFOUNDED, "query": EFFECT, "data": STUDY, "resamples": 0, **before}
    with pytest.raises(cs.CausalsymError, match=advice):
        cs.estimate(**arguments)
    assert cs.estimate(**{**arguments, **after}).value == pytest.approx(expected, abs=0.002)


def test_a_learner_is_advised_only_with_a_way_back():
    graph, query = "W -> L -> A -> Y; W <-> A; W <-> Y", "E[Y_<A=1>]"
    study = STUDY.assign(W=JITTER)
    with pytest.raises(cs.CausalsymError, match=r'learner="linear".* cut it into bands'):
        cs.estimate(graph, query, study)
    found = cs.estimate(graph, query, study, learner="linear", resamples=0)
    commonest = {"l": study.L.mode()[0]}
    banded = cs.estimate(graph, query, study.assign(W=study.W > 0), values=commonest)
    assert found.value == pytest.approx(banded.value, abs=0.01)


def test_bounds_ask_for_an_order_that_they_then_take():
    study = STUDY.assign(A=STUDY.A.map({0: "placebo", 1: "drug"}))
    question = "A -> Y", "PNS(a, a*; Y=1, Y=0)", study
    options = {"values": {"a": "drug", "a*": "placebo"}, "monotone": [("A", "Y")]}
    with pytest.raises(cs.CausalsymError, match="declare them, lowest first"):
        cs.bounds(*question, **options)
    found = cs.bounds(*question, **options, levels={"A": ["placebo", "drug"]})
    assert found.lower == pytest.approx(CRUDE)
