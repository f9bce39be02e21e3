import json
import random

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta

import causalsym as cs
from causalsym.estimation.estimate import NotIdentifiedError
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model
from causalsym.syntax.parser import parse_expression
from causalsym.tables.counting import grouping
from tests.generators import random_graph, random_query, random_values
from tests.tables.frames import BERKELEY, exact_frame

GRAPH = "gender -> dept -> admit; gender -> admit"
NDE = "NDE(gender=female, gender=male; admit; dept)"


def berkeley(data=BERKELEY, query=NDE, **options):
    return cs.estimate(GRAPH, query, data, **{"weight": "count", **options})


def test_exact_tables_give_the_true_value():
    compared = 0
    for seed in range(60):
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(3, 4))
        query = random_query(rng, graph)
        answer = cs.identify(graph, cs.Expression(query, graph))
        if answer.status == "identified":
            model = random_model(graph, rng)
            values = random_values(rng, model, query)
            named = {symbol.name: level for symbol, level in values.items()}
            try:
                truth = evaluate(model, query, values, graph)
            except cs.CausalsymError:
                continue
            frame = exact_frame(model, graph.observed)
            found = cs.estimate(graph, answer.query, frame, values=named, weight="p")
            assert found.value == pytest.approx(float(truth), abs=1e-9)
            compared += 1
    assert compared > 25


def test_rows_counts_and_engines_give_one_interval():
    rows = BERKELEY.loc[BERKELEY.index.repeat(BERKELEY["count"])].drop(columns="count")
    rows = rows.sample(frac=1, random_state=0)
    expected = berkeley().interval
    for data in (rows, pl.from_pandas(rows).lazy(), duckdb.from_df(rows)):
        assert berkeley(data, weight=None).interval == pytest.approx(expected)
    assert berkeley(seed=1).interval != pytest.approx(expected)


@pytest.fixture(params=[grouping.RANGED_ROWS, 0])
def with_and_without_ranges(request, monkeypatch):
    monkeypatch.setattr(grouping, "RANGED_ROWS", request.param)


@pytest.mark.usefixtures("with_and_without_ranges")
def test_the_interval_of_a_share_is_that_of_its_beta_distribution():
    frame = pd.DataFrame({"Y": [0, 1], "n": [170, 30]})
    for query in ("P(Y=1)", "E[Y]"):
        found = cs.estimate("Y", query, frame, weight="n", resamples=100_000, confidence=0.9)
        assert found.interval == pytest.approx(beta.ppf([0.05, 0.95], 30, 170), abs=0.001)


@pytest.mark.usefixtures("with_and_without_ranges")
@pytest.mark.parametrize("shift", [0, 1e9])
def test_variance_within_cells_reaches_the_interval(shift):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"X": np.repeat([0, 1], 2000), "Y": shift + rng.exponential(3, 4000)})
    low, high = cs.estimate("X -> Y", "TE(X=1, X=0; Y)", frame, resamples=20_000).interval
    error = np.sqrt(frame.groupby("X").Y.var().sum() / 2000)
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.03)


def test_the_interval_of_a_skewed_cell_leans_as_its_values_do():
    found = cs.estimate("Y", "E[Y]", pd.DataFrame({"Y": [1.5, 2] * 19 + [90, 70]}))
    low, high = found.interval
    assert low > 1.5 and 1.5 * (found.value - low) < high - found.value


def test_two_outcomes_keep_their_covariance():
    noise = np.random.default_rng(0).normal(size=300)
    frame = pd.DataFrame({"A": noise + 1, "B": noise})
    assert cs.estimate("A <-> B", "E[A] - E[B]", frame).interval == pytest.approx((1, 1))


def test_a_frame_given_twice_is_resampled_once():
    frame = pd.DataFrame({"A": [0, 1] * 20, "B": [0, 1] * 20})
    query, graph = "P(A=1) - P(B=1)", "A <-> B"
    assert cs.estimate(graph, query, {"P(A)": frame, "P(B)": frame}).interval == (0, 0)
    assert cs.estimate(graph, query, {"P(A)": frame, "P(B)": frame.copy()}).interval[1] > 0.1


def test_a_stratum_of_one_row_never_empties():
    frame = pd.DataFrame({"W": [0, 0, 0, 1, 1], "X": [0, 1, 1, 0, 1], "Y": [0, 1, 3, 5, 9]})
    frame = pd.concat([frame, *[frame[:3]] * 30])
    low, high = cs.estimate("W -> {X Y}; X -> Y", "TE(X=1, X=0; Y)", frame).interval
    assert 1 < low < 2 < high < 4


def test_probabilities_give_no_interval():
    found = berkeley(BERKELEY.assign(count=BERKELEY["count"] / 4526))
    assert (round(found.value, 6), found.interval) == (0.070969, None)
    assert "not counts" in str(found)


def test_the_keys_of_a_mapping_are_what_is_available():
    trial = pd.DataFrame({"X": [0, 0, 1, 1], "Y": [0, 1, 2, 4]})
    assert cs.estimate("X -> Y; X <-> Y", "TE(X=1, X=0; Y)", {"P(Y | do(X))": trial}).value == 2.5


def test_the_napkin_averages_over_its_arbitrary_symbol():
    graph = cs.Graph("W -> Z -> X -> Y; W <-> X; W <-> Y")
    model = random_model(graph, random.Random(0))
    truth = float(evaluate(model, parse_expression("E[Y | do(X=1)]", graph)))
    frame = exact_frame(model, graph.nodes)
    frame["p"] = [round(p * 10**6) for p in frame["p"]]
    found = cs.estimate(graph, "E[Y | do(X=1)]", frame, weight="p")
    assert found.interval[0] < truth < found.interval[1] < truth + 0.01


def test_a_query_that_is_not_identified_points_to_bounds():
    with pytest.raises(NotIdentifiedError, match=r"cs\.bounds") as raised:
        cs.estimate(GRAPH + "; dept <-> admit", NDE, BERKELEY, weight="count")
    assert str(raised.value.answer.witness) in str(raised.value)


def test_data_that_go_against_monotonicity_are_flagged():
    frame = pd.DataFrame({"X": [1, 1, 0, 0, 0, 0], "Y": [0, 1, 1, 1, 1, 0]})
    stated = {"levels": {"X": [0, 1], "Y": [0, 1]}, "monotone": [("X", "Y")]}
    found = cs.estimate("X -> Y", "PNS(X=1, X=0; Y=1, Y=0)", frame, **stated)
    assert found.value == -0.25
    assert "not between 0 and 1" in str(found)


def test_symbols_that_the_formula_lost_may_have_values():
    found = cs.estimate("X; Y", "TE(x, x*; Y)", BERKELEY, values={"x": 1, "x*": 0})
    assert (found.value, found.interval) == (0, (0, 0))


def test_a_forgotten_weight_is_named():
    graph, query = "gender -> admit", "TE(gender=female, gender=male; admit)"
    for call in (cs.estimate, cs.bounds):
        with pytest.raises(cs.CausalsymError, match='pass weight="count"'):
            call(graph, query, BERKELEY)
    rows = BERKELEY.loc[BERKELEY.index.repeat(BERKELEY["count"] // 5)]
    rates = rows.groupby("gender").admit.mean()
    assert cs.estimate(graph, query, rows).value == pytest.approx(rates.female - rates.male)


def test_what_a_table_lacks_comes_with_the_remedy():
    with pytest.raises(cs.CausalsymError, match=r"no column U.* U \[latent\]"):
        cs.estimate(
            "U -> {dept admit}; dept -> admit", "E[admit_<dept=A>]", BERKELEY, weight="count"
        )
    data = {"P(gender, admit)": BERKELEY, "P(admit | do(gender))": BERKELEY[["gender", "admit"]]}
    with pytest.raises(cs.CausalsymError, match=r"weight=\{'P\(gender, admit\)': 'count'"):
        cs.estimate("gender -> admit", "E[admit]", data, weight="count")


def test_single_precision_levels_and_whole_numbers_as_text():
    data = pd.DataFrame({"X": [0.1, 0.1, 3.67, 3.67], "Y": ["0", "1", "1", "3"]})
    assert cs.estimate("X -> Y", "TE(X=3.67, X=0.1; Y)", data.astype({"X": "float32"})).value == 1.5
    with pytest.raises(cs.CausalsymError, match="value of x must be"):
        cs.estimate("X -> Y", "E[Y_<x>]", data, values={"x": 10**400})


@pytest.mark.parametrize("slip", ["male.", "ma le", "male\0"])
def test_a_slip_is_no_level_of_its_own(slip):
    with pytest.raises(cs.CausalsymError, match="gender holds both"):
        berkeley(BERKELEY.assign(gender=[slip, *BERKELEY.gender[1:]]))


def test_a_blank_category_can_be_dropped():
    data = pd.DataFrame({"X": pd.Categorical(["a", " ", "b", None]), "Y": [1, 5, 0, 7]})
    found = cs.estimate("X -> Y", "TE(X=a, X=b; Y)", data, drop_missing=True, resamples=0)
    assert found.value == 1
    assert "2 incomplete rows" in str(found)


def test_rows_are_dropped_only_when_asked():
    gaps = pd.DataFrame(
        {"gender": ["male"] * 2, "dept": [None, "A"], "admit": [1, None], "count": 5}
    )
    data = pd.concat([BERKELEY, gaps])
    with pytest.raises(cs.CausalsymError, match="drop_missing=True"):
        berkeley(data)
    found = berkeley(data, drop_missing=True)
    assert found.value == pytest.approx(berkeley().value, abs=1e-3)
    assert "the 1 incomplete row " in str(found) and "with no admit" in str(found)


def test_the_mediation_table_adds_up_and_shares_its_resamples():
    table = cs.decompose(GRAPH, NDE, BERKELEY, weight="count")
    assert table.total.value == pytest.approx(-0.141645, abs=1e-6)
    for _, row in list(table)[1:]:
        alone = berkeley(query=str(row.query))
        assert (row.value, *row.interval) == pytest.approx((alone.value, *alone.interval))
    assert table.total.value == pytest.approx(table.total_direct.value + table.pure_indirect.value)


def test_results_print():
    found, table = berkeley(), cs.decompose(GRAPH, NDE, BERKELEY, weight="count")
    for result in (found, table):
        for text in (str(result), result.latex(), result._repr_html_()):
            assert "0.070969" in text
            assert f"{found.interval[0]:.6f}" in text
    assert json.loads(found.to_json())["interval"] == list(found.interval)
    assert json.loads(table.to_json())["pure_direct"]["value"] == found.value


def test_progress():
    calls = []
    berkeley(progress=lambda *call: calls.append(call))
    assert (calls[0], calls[-1]) == ((0, 1000), (1000, 1000))


@pytest.mark.parametrize(
    "options",
    [
        {"seed": -1},
        {"seed": "a"},
        {"confidence": 95},
        {"resamples": 5},
        {"resamples": 10**9},
        {"drop_missing": "no"},
        {"progress": 3},
        {"learner": "forest"},
        {"values": 3},
        {"weight": 3},
        {"folds": 1},
        {"cluster": 3},
        {"columns": ["dept"]},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(cs.CausalsymError, match=next(iter(options))):
        berkeley(**options)
