"""The doubly robust estimator: its values, its errors, and what it refuses."""

import random
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import causalsym as cs
from benchmarks import designs
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model
from tests.estimation.studies import CONFOUNDED, EFFECT, confounded
from tests.tables.frames import exact_frame

LINEAR = LinearRegression(), LogisticRegression()
MEDIATION = "L -> {A M Y}; A -> M -> Y; A -> Y"


@pytest.mark.parametrize("name", designs.DESIGNS)
def test_each_design_is_within_its_error_of_the_truth(name, monkeypatch):
    monkeypatch.setattr(designs, "PEOPLE", 30_000)
    design = designs.DESIGNS[name]
    data = design.draw(np.random.default_rng(1), 1000)
    found = cs.estimate(
        design.graph, design.query, data, learner="flexible", folds=2, **design.options
    )
    truth = design.truth()
    assert abs(found.value - truth) < 3 * found.standard_error
    assert found.standard_error < truth / 2


def curved(rows=4000):
    """L confounds through its square, and the direct effect is 1."""
    rng = np.random.default_rng(0)
    c = rng.uniform(-2, 2, rows)
    a = 1 * (rng.logistic(size=rows) < c**2 - 1.3)
    m = a / 2 + c**2 / 2 + rng.normal(size=rows)
    return pd.DataFrame({"L": c, "A": a, "M": m, "Y": a + m + c**2 + rng.normal(size=rows) / 3})


@pytest.mark.parametrize(("query", "truth"), [(EFFECT, 1.5), ("NDE(A=1, A=0; Y; M)", 1)])
def test_one_right_set_of_models_is_enough(query, truth):
    def error(*learner):
        return abs(cs.estimate(MEDIATION, query, curved(), learner=learner, folds=2).value - truth)

    assert error(LinearRegression(), "flexible") < 0.1
    assert error("flexible", DummyClassifier()) < 0.1
    assert error(LinearRegression(), DummyClassifier()) > 0.4


@pytest.mark.parametrize(
    ("graph", "query", "tables"),
    [
        ("L -> X -> Y; L -> Y", "TE(X=1, X=0; Y)", {"P(Y | X, L)": "", "P(L)": ""}),
        (
            "X -> Z -> Y; X -> Y; X <-> Y",
            "NIE(X=1, X=0; Y)",
            {"P(Y | do(X, Z))": "XZ", "P(Z | do(X))": "X"},
        ),
        ("L -> X -> Y; L -> Y", "sum_<l> l E[Y_<X=1> | l] E[Y_<X=0> | l] P(l) / 2", None),
        ("L -> X -> Y; L -> Y", "sum_<l, x> 1[x = 1] E[Y_<x> | l] 1[l = 0] P(l)", None),
    ],
)
def test_the_weights_alone_are_exact_across_tables_and_products(graph, query, tables):
    graph = cs.Graph(graph)
    model = random_model(graph, random.Random(1), dict.fromkeys(graph.nodes, 2))
    data = exact_frame(model, graph.observed)
    if tables:
        data = {key: exact_frame(model, graph.observed, tuple(do)) for key, do in tables.items()}
    truth = float(evaluate(model, cs.parse(query, graph).tree, {}, graph))
    # A product of two means needs one of them to be right.
    learner = LinearRegression() if "/ 2" in query else DummyRegressor()
    assert cs.estimate(graph, query, data, weight="p", learner=learner).value == pytest.approx(
        truth
    )


@pytest.mark.parametrize(
    "query", ["ETT(A=1, A=0; Y)", "E[Y_<A=1>] / E[Y_<A=0>]", "sum_<l> E[Y_<A=l:L> | l] P(l)"]
)
def test_the_standard_error_is_that_of_the_printed_influence_function(query):
    study = confounded()
    found = cs.estimate(CONFOUNDED, query, study, learner=LINEAR)
    expected = found.answer.estimand.influence().evaluate(study).std() / np.sqrt(len(study))
    assert found.standard_error == pytest.approx(expected, rel=0.01)
    low, high = found.interval
    middle = np.sqrt(low * high) if "/" in query else (low + high) / 2
    assert middle == pytest.approx(found.value)


def test_two_samples_add_their_variances():
    data = {"P(Y | A, L)": confounded(), "P(L)": confounded(100, 1)}
    fitted, counted = (
        cs.estimate(CONFOUNDED, "E[Y_<A=1>]", data, learner=learner) for learner in (LINEAR, None)
    )
    assert fitted.value == pytest.approx(counted.value, abs=2e-3)
    assert fitted.standard_error == pytest.approx(counted.standard_error, rel=0.07)


def leaning(slope, rows=1000):
    rng = np.random.default_rng(0)
    c = rng.normal(size=rows)
    a = 1 * (rng.logistic(size=rows) < slope * c)
    return pd.DataFrame({"L": c, "A": a, "Y": a + c + rng.normal(size=rows)})


def test_overlap_is_reported():
    study = leaning(1)
    treated = cs.estimate(CONFOUNDED, EFFECT, study, learner=LINEAR).overlap[0]
    weights = 1 + np.exp(-study.L[study.A == 1])
    assert (treated.group, treated.rows) == ("rows of the data with A=1", len(weights))
    assert treated.effective == pytest.approx(weights.sum() ** 2 / (weights**2).sum(), rel=0.15)
    assert treated.outside == pytest.approx(
        (study.L[study.A == 1].min() > study.L).mean(), abs=0.01
    )


@pytest.mark.parametrize(
    ("study", "learner", "message"),
    [
        (leaning(1000), "flexible", "too little overlap|infinite weight"),
        (leaning(1000), LINEAR, "too little overlap: [45].% of the population has L [<>]"),
        (confounded().eval("A = A * L"), "flexible", "too little overlap"),
        (leaning(0).eval("A = 1 * (index < 7)"), "flexible", "a few rows .* there are 7 rows"),
        (leaning(0).eval("A = 1 * (index < 1)"), "flexible", "a few rows"),
        (
            leaning(2).eval("L = L - 9 * (index == 1)").eval("A = A + (1 - A) * (index == 1)"),
            LINEAR,
            "of the weight on one",
        ),
        (leaning(1), (LinearRegression(), DecisionTreeClassifier()), "infinite weight"),
        (leaning(1).eval("A = L + Y"), "flexible", "sets A, which is continuous"),
    ],
)
def test_an_estimate_that_few_rows_carry_is_refused(study, learner, message):
    with pytest.raises(cs.DataError, match=message):
        cs.estimate(CONFOUNDED, EFFECT, study, learner=learner)


def test_the_effect_on_the_treated_needs_no_match_for_the_untreated():
    study = leaning(0).eval("A = A * (L > 0)").eval("Y = A + L")
    with pytest.raises(cs.DataError, match="as ETT"):
        cs.estimate(CONFOUNDED, EFFECT, study, learner="flexible")
    found = cs.estimate(CONFOUNDED, "ETT(A=1, A=0; Y)", study, learner="flexible")
    assert found.value == pytest.approx(1, abs=1e-3)


CONTRAINDICATED = "{L C} -> {A Y}; A -> Y"


def contraindicated(share=0.04):
    """Nobody with C=1 is treated, and they fare much worse. The effect is 1."""
    study = leaning(0.5)
    study["C"] = 1 * (study.index < share * len(study))
    return study.eval("A = A * (1 - C)").eval("Y = A + L + 4 * C").eval("site = index % 30")


@pytest.mark.parametrize(
    ("query", "options"),
    [(EFFECT, {}), ("ETT(A=0, A=1; Y)", {}), (EFFECT, {"cluster": "site"})],
)
def test_a_level_that_a_group_lacks_is_refused(query, options):
    with pytest.raises(cs.DataError, match=r"of the population has C=1, and none of .* with A=1"):
        cs.estimate(CONTRAINDICATED, query, contraindicated(), learner=LINEAR, **options)


@pytest.mark.parametrize(
    ("change", "lack"),
    [("A = (index % 2) * (L < 1.5)", "L > 1.4"), ("C = -C * (1 + L**2)", "C < 0")],
)
def test_a_sharp_limit_in_a_continuous_column_is_refused(change, lack):
    study = contraindicated().eval(change)
    with pytest.raises(cs.DataError, match=f"of the population has {lack}"):
        cs.estimate(CONTRAINDICATED, EFFECT, study, learner=LINEAR)


def test_a_table_of_probabilities_with_an_empty_stratum_is_refused():
    table = pd.DataFrame({"L": [0, 0, 1], "A": [0, 1, 0], "Y": [1, 2, 7], "p": [0.4, 0.4, 0.2]})
    with pytest.raises(cs.DataError, match="20% of the population has L=1"):
        cs.estimate(CONFOUNDED, EFFECT, table, weight="p", learner="flexible")


@pytest.mark.parametrize(
    ("query", "share", "truth"),
    [
        ("ETT(A=1, A=0; Y)", 0.04, 1),
        ("E[Y | do(A=1[C < 1])] - E[Y | do(A=0)]", 0.04, 0.96),
        (EFFECT, 0.001, 1),
    ],
)
def test_a_lacking_level_that_is_not_needed_or_very_rare_does_no_harm(query, share, truth):
    found = cs.estimate(CONTRAINDICATED, query, contraindicated(share), learner=LINEAR)
    assert found.value == pytest.approx(truth, abs=0.01)


def test_a_ratio_to_what_may_be_0_has_no_interval():
    study = leaning(1).eval("Y = Y - Y.mean() + A.mean()")
    with pytest.raises(cs.DataError, match="may be 0"):
        cs.estimate(CONFOUNDED, "E[Y_<A=1>] / E[Y_<A=0>]", study, learner=LINEAR)


def test_a_mediation_table_shares_its_fits_and_reports_progress(monkeypatch):
    fits, calls = Counter(), []
    for kind in LinearRegression, LogisticRegression:

        def counted(self, *arguments, fit=kind.fit):
            fits[type(self)] += 1
            return fit(self, *arguments)

        monkeypatch.setattr(kind, "fit", counted)
    cs.decompose(
        MEDIATION, EFFECT, curved(500), learner=LINEAR, progress=lambda *c: calls.append(c)
    )
    # In each fold: Y in two arms, each of those in two arms, and A with and without M.
    assert fits == {LinearRegression: 5 * 6, LogisticRegression: 5 * 2}
    assert (calls[0], calls[-1]) == ((0, 20), (20, 20))


def test_variables_that_are_drawn_apart_do_not_multiply_the_memory():
    design = designs.DESIGNS["Interventional direct effect"]
    data, peaks = design.draw(np.random.default_rng(0), 10_000), []
    for rows in (300, 10_000):
        tracemalloc.start()
        cs.estimate(
            design.graph, design.query, data[:rows], learner=LINEAR, folds=2, **design.options
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 10 * data.memory_usage().sum()


def test_a_covariate_with_a_long_tail_does_not_run_away_with_the_estimate():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        income = rng.lognormal(size=1000)
        a = 1 * (rng.logistic(size=1000) < 0.7 * np.log(income))
        y = a + 2 * np.log(income) + rng.normal(size=1000)
        study = pd.DataFrame({"L": income, "A": a, "Y": y})
        found = cs.estimate(CONFOUNDED, EFFECT, study, learner="flexible")
        assert abs(found.value - 1) < 0.2
        assert found.standard_error < 0.09


HOSPITALS = "H -> {A Y}; A -> Y"


def hospitals(size, wary=3):
    """A hundred hospitals. The `wary` treat one patient, and the others half. The effect is 1."""
    study = pd.DataFrame({"H": np.arange(100).repeat(size), "A": np.arange(100 * size) % 2})
    is_wary = wary > study.H
    study["A"] = study.A.mask(is_wary, study.index % size == 0).astype(int)
    noise = np.random.default_rng(0).normal(0, 0.3, len(study))
    return study.assign(Y=study.A - is_wary + noise, H="h" + study.H.astype(str))


def test_the_only_treated_row_of_a_level_gets_a_finite_weight():
    found = cs.estimate(HOSPITALS, EFFECT, hospitals(24), learner="flexible", folds=4)
    assert found.interval[0] < 1 < found.interval[1] < found.interval[0] + 0.2


def test_many_such_rows_are_refused_with_advice_that_works():
    study = hospitals(32, wary=30)
    with pytest.raises(cs.DataError, match=r'infinite weight.*learner="linear"') as refusal:
        cs.estimate(HOSPITALS, EFFECT, study, learner="flexible")
    assert "flexible" not in str(refusal.value)
    found = cs.estimate(HOSPITALS, EFFECT, study, learner="linear", resamples=0)
    assert found.value == pytest.approx(1, abs=0.03)


def test_the_levels_that_a_group_lacks_are_named_and_can_be_left_out():
    study = hospitals(24).query("A == 0 or H not in ['h1', 'h2']")
    with pytest.raises(cs.DataError, match=r'H="h1" or H="h2", and none .* Leave out'):
        cs.estimate(HOSPITALS, EFFECT, study, learner=LINEAR)
    found = cs.estimate(HOSPITALS, EFFECT, study.query("H not in ['h1', 'h2']"), learner=LINEAR)
    assert found.interval[0] < 1 < found.interval[1]


@pytest.mark.parametrize("learner", ["flexible", "linear"])
def test_a_treatment_of_whole_hospitals_calls_for_clusters(learner):
    study = hospitals(24).eval("A = index // 24 % 2")
    with pytest.raises(
        cs.DataError, match=r'A is the same throughout each level of H.*cluster="H"'
    ):
        cs.estimate(HOSPITALS, EFFECT, study, learner=learner)


def test_a_subgroup_of_whole_hospitals_is_no_treatment():
    study = hospitals(24, wary=0).eval("R = index // 24 % 2").eval("Y = Y + A * R")
    query = "TE(A=1, A=0; Y | R=1)"
    found = cs.estimate(f"{HOSPITALS}; R -> {{H A Y}}", query, study, learner=LINEAR)
    assert found.value == pytest.approx(2, abs=0.05)


def test_a_learner_that_would_refuse_the_levels_is_not_advised():
    study = hospitals(10).assign(L=np.random.default_rng(1).normal(size=1000))
    study["L"] *= 1 + study.A
    with pytest.raises(cs.DataError, match=r"curvature .*: pass a model formula"):
        cs.estimate("{H L} -> {A Y}; A -> Y", EFFECT, study.eval("Y = A + L**2"), learner="linear")
