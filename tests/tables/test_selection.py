"""Samples in which a variable of the graph has one level."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from tests.estimation.studies import CONFOUNDED, EFFECT, confounded

GRAPH = "A -> Y -> S"
EVERYONE = confounded(chance=lambda a, c: 0.2 + 0.3 * a)
EVERYONE["S"] = (np.random.default_rng(1).random(5000) < 0.1 + 0.8 * EVERYONE.Y).astype(int)
SELECTED = EVERYONE[EVERYONE.S == 1]


def by_learner(*arguments, **options):
    return cs.estimate(*arguments, learner="linear", resamples=0, **options)


def by_evaluate(graph, query, data, levels=None, **options):
    return cs.identify(graph, query, levels=levels).estimand.evaluate(data, **options)


def unidentified(graph, *arguments, **options):
    return cs.bounds(f"{graph}; A <-> Y", *arguments, **options)


CALLS = [cs.estimate, cs.bounds, by_learner, by_evaluate, unidentified]
TABLE = EVERYONE.value_counts().reset_index()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("data", "options"),
    [
        (SELECTED, {}),
        (duckdb.from_df(SELECTED), {"levels": {"S": 2}}),
        (TABLE.assign(count=TABLE["count"] * TABLE.S), {"weight": "count"}),
        (TABLE[TABLE.S == 1].assign(count=lambda f: f["count"] / 5000), {"weight": "count"}),
    ],
)
def test_a_selected_sample_is_refused(call, data, options):
    with pytest.raises(cs.CausalsymError, match=r'S is 1 in every row.* \{"P\(A, Y \| S=1\)": fr'):
        call(GRAPH, EFFECT, data, **options)


def test_the_advice_on_a_selected_sample_works():
    for graph, data in (GRAPH, {"P(A, Y | S=1)": SELECTED}), (f"{GRAPH}; S [selected]", SELECTED):
        found = cs.bounds(graph, EFFECT, data)
        assert found.lower < 0.3 < found.upper
        with pytest.raises(cs.NotIdentifiedError, match=r"the population's P\(Y\)"):
            cs.estimate(graph, EFFECT, data)
    both = cs.estimate(GRAPH, EFFECT, {"P(A, Y | S=1)": SELECTED, "P(Y)": EVERYONE})
    assert both.interval[0] < 0.3 < both.interval[1]


@pytest.mark.parametrize("call", [cs.estimate, cs.bounds, unidentified])
@pytest.mark.parametrize("levels", [None, {"S": 2}])
@pytest.mark.parametrize(
    "data",
    [
        {"P(A, Y | S=1)": SELECTED, "P(Y)": SELECTED[["Y", "S"]]},
        {"P(A, Y)": SELECTED},
        {"P(Y | do(A))": SELECTED},
    ],
)
def test_a_column_that_the_name_of_a_table_leaves_out_shows_selection(call, levels, data):
    # A table's name overrules the mark, so the mark is no remedy.
    advice = r'S is 1 in every row.* S=1\)=FILE"\)\. If no unit .* delete that column'
    with pytest.raises(cs.CausalsymError, match=advice):
        call(GRAPH, EFFECT, data, levels=levels)


def test_such_a_column_is_let_through_if_the_graph_separates_it_from_the_table():
    graph, untreated = "L -> Y; A -> Y; A <-> Y; L -> S", EVERYONE.assign(A=0)
    data = {"P(L, Y | do(A), S=1)": EVERYONE.assign(S=1), "P(L)": untreated}
    expected = cs.estimate(graph, EFFECT, data | {"P(L)": untreated[["L"]]}).value
    assert cs.estimate(graph, EFFECT, data).value == pytest.approx(expected)


def test_declaring_the_selection_gives_true_answers():
    data = {"P(A, Y | S)": SELECTED}
    with pytest.raises(cs.CausalsymError, match="declare the levels of S"):
        cs.bounds(GRAPH, EFFECT, data)
    found = cs.bounds(GRAPH, EFFECT, data, levels={"S": 2})
    assert found.lower < 0.3 < found.upper
    with pytest.raises(cs.NotIdentifiedError):
        cs.estimate(GRAPH, EFFECT, data, levels={"S": 2})
    given = cs.estimate(GRAPH, "E[Y | do(A=1), S=1]", data, levels={"S": 2})
    assert given.value == pytest.approx(SELECTED.Y[SELECTED.A == 1].mean())


@pytest.mark.parametrize(
    ("graph", "query"),
    [
        ("A -> {Y S}", EFFECT),
        ("A -> Y; S", EFFECT),
        ("S -> {A Y}; A -> Y", "TE(A=1, A=0; Y | S=1)"),
    ],
)
def test_selection_that_the_graph_shows_harmless_is_let_through(graph, query):
    means = SELECTED.groupby("A").Y.mean()
    assert cs.estimate(graph, query, SELECTED).value == pytest.approx(means[1] - means[0])
    assert cs.bounds(graph, query, SELECTED).lower == pytest.approx(means[1] - means[0])


def test_bounds_in_a_subgroup_need_only_its_rows():
    found = unidentified("S -> {A Y}; A -> Y", "TE(A=1, A=0; Y | S=1)", SELECTED)
    assert found.lower == pytest.approx(unidentified("A -> Y", EFFECT, SELECTED).lower)


def test_a_column_that_varies_late_is_not_constant():
    expected = cs.estimate("A -> Y", EFFECT, EVERYONE).value
    assert cs.estimate(GRAPH, EFFECT, EVERYONE.sort_values("S")).value == pytest.approx(expected)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("row", "level", "gap"), [(0, 1, np.nan), (500, 1, None), (3, "in", " ")])
def test_an_empty_cell_is_no_second_level(call, row, level, gap):
    column = [gap if place == row else level for place in range(len(SELECTED))]
    with pytest.raises(cs.CausalsymError, match=r"S is .* in every row.* empty cells aside"):
        call(GRAPH, EFFECT, SELECTED.assign(S=column))


def test_a_constant_covariate_can_be_taken_out_of_the_graph():
    study = EVERYONE[EVERYONE.L == 1]
    with pytest.raises(cs.CausalsymError, match=r"only such units .* take L out of the graph"):
        cs.estimate(CONFOUNDED, EFFECT, study)
    within = cs.estimate(CONFOUNDED, "TE(A=1, A=0; Y | L=1)", EVERYONE)
    assert cs.estimate("A -> Y", EFFECT, study).value == pytest.approx(within.value)


def test_an_outcome_that_never_occurred_needs_its_levels():
    study = pd.DataFrame({"A": [0, 1] * 5, "Y": 0})
    with pytest.raises(cs.CausalsymError, match="left out for its Y, declare the levels of Y"):
        cs.estimate("A -> Y", EFFECT, study)
    with pytest.raises(cs.CausalsymError, match=r'frame as \{"P\(A, Y\)": frame\}'):
        cs.estimate("A -> Y", EFFECT, study, levels={"Y": 2}, resamples=0)
    named = {"P(A, Y)": study}
    assert cs.estimate("A -> Y", EFFECT, named, levels={"Y": 2}, resamples=0).value == 0


@pytest.mark.parametrize("call", [cs.estimate, cs.bounds, by_learner, by_evaluate])
def test_declared_levels_do_not_excuse_a_frame_of_the_uncensored(call):
    rows = pd.DataFrame({"L": [0, 0, 0, 1] * 10, "C": 0, "Y": [0, 0, 1, 1] * 10})
    with pytest.raises(cs.CausalsymError, match="C is 0 in every row"):
        call("L -> C -> Y; L -> Y", "E[Y_<C=0>]", rows, levels={"C": [0, 1]})


def test_a_linear_model_sees_a_column_that_the_name_of_its_table_leaves_out():
    with pytest.raises(cs.CausalsymError, match="S is 1 in every row"):
        cs.estimate(GRAPH, EFFECT, {"P(A, Y)": SELECTED}, linear=True)


def test_advice_names_the_nodes_that_stand_for_columns():
    study = SELECTED.rename(columns={"S": "replied"}).assign(age=SELECTED.index % 2, sex="f")
    graph, columns = "V -> {A Y}; A -> Y -> S", {"V": ["L", "age"], "S": "replied"}
    with pytest.raises(cs.CausalsymError, match=r'"P\(V, A, Y \| S=1\)".* mark S .* take S out'):
        cs.estimate(graph, EFFECT, study, columns=columns)
    data = {"P(V, A, Y | S=1)": study, "P(Y)": EVERYONE[["Y"]]}
    assert abs(cs.estimate(graph, EFFECT, data, columns=columns).value - 0.3) < 0.06
    with pytest.raises(cs.CausalsymError, match=r"a node of its own\. .* take sex out of columns"):
        cs.estimate("V -> {A Y}; A -> Y", EFFECT, study, columns={"V": ["age", "sex"]})


def test_two_spellings_of_one_level_do_not_hide_selection():
    frame = pd.DataFrame({"A": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "S": ["Yes", "yes"] * 2})
    with pytest.raises(cs.CausalsymError, match=r'S is "[Yy]es" in every row'):
        cs.estimate("A -> Y -> S", "TE(A=1, A=0; Y)", frame, resamples=0)
    levels = {"S": ["Yes", "yes"]}
    assert cs.estimate("A -> Y -> S", "E[Y]", frame, levels=levels, resamples=0).value == 0.5
