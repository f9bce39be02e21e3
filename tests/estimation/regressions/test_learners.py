"""Learners against counting, and against what their own form forces."""

import random

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import causalsym as cs
from causalsym.estimation.robust import one_step
from causalsym.estimation.robust.flexible import fit_flexible
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model
from tests.estimation.studies import CONFOUNDED, EFFECT, confounded
from tests.generators import random_graph
from tests.tables.frames import exact_frame

STUDY = confounded()
TABLE = STUDY.value_counts().reset_index()


def value(query, data, learner, graph=CONFOUNDED, **options):
    return cs.estimate(graph, query, data, learner=learner, resamples=0, **options).value


@pytest.mark.parametrize(
    "learner",
    [
        "flexible",
        ensemble.HistGradientBoostingRegressor(max_iter=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        ensemble.GradientBoostingRegressor(n_estimators=3, loss="absolute_error"),
        ensemble.RandomForestRegressor(2, min_samples_leaf=5),
        ensemble.RandomForestClassifier(2, min_samples_leaf=5),
        ensemble.StackingRegressor([("ridge", linear_model.Ridge())], cv=2),
        DecisionTreeClassifier(min_samples_leaf=50),
        DummyRegressor(),
        linear_model.Lasso(),
        linear_model.LassoCV(cv=2),
        linear_model.HuberRegressor(),
        linear_model.PoissonRegressor(),
        linear_model.SGDRegressor(),
        linear_model.LogisticRegressionCV(Cs=2, cv=2),
        SVR(),
        KNeighborsRegressor(),
        KNeighborsClassifier(),
        MLPRegressor(hidden_layer_sizes=[4], max_iter=3),
        GridSearchCV(DecisionTreeRegressor(), {"max_depth": [1, 2]}, cv=2),
        make_pipeline(StandardScaler(), make_pipeline(linear_model.Ridge())),
        (LinearRegression(), LogisticRegression()),
    ],
    ids=lambda item: type(item).__name__,
)
@pytest.mark.filterwarnings("ignore")
def test_every_kind_of_learner_agrees_with_counting(learner):
    study = STUDY[:1000]
    assert value(EFFECT, study, learner, folds=2) == pytest.approx(
        value(EFFECT, study, None), abs=1e-3
    )


def test_the_order_of_the_rows_and_a_table_of_counts_change_nothing():
    forest = ensemble.RandomForestRegressor(2)
    found = value(EFFECT, STUDY, forest)
    assert value(EFFECT, TABLE, forest, weight="count") == found
    assert value(EFFECT, pl.from_pandas(STUDY[::-1]), forest) == found


@pytest.mark.parametrize("scale", [1 / 5000, 1 / 50])
def test_a_table_of_shares_is_no_sample_of_eight_rows(scale):
    shares, tree = (
        TABLE.assign(count=TABLE["count"] * scale),
        DecisionTreeRegressor(min_samples_leaf=20),
    )
    assert value(EFFECT, shares, tree, weight="count") == pytest.approx(value(EFFECT, STUDY, None))


def test_the_interval_of_a_learner_is_that_of_counting():
    tree, options = (
        DecisionTreeRegressor(min_samples_leaf=20),
        {"weight": "count", "resamples": 5000},
    )
    fitted = cs.estimate(CONFOUNDED, "P(Y_<A=1>=1)", TABLE, learner=tree, **options)
    counted = cs.estimate(CONFOUNDED, "P(Y_<A=1>=1)", TABLE, **options)
    assert fitted.interval == pytest.approx(counted.interval, abs=1e-3)
    assert fitted.standard_error == pytest.approx(counted.standard_error, rel=0.03)


def test_too_many_units_are_refused_unless_the_model_is_parametric(monkeypatch):
    monkeypatch.setattr(one_step, "MAX_UNITS", 4999)
    with pytest.raises(cs.CausalsymError, match="limited to 4,999 rows"):
        value(EFFECT, TABLE, DecisionTreeRegressor(), weight="count")
    assert value(EFFECT, STUDY, "Y ~ A * L") == pytest.approx(value(EFFECT, STUDY, None))


@pytest.mark.filterwarnings("ignore:Maximum number of iteration")
def test_a_learner_that_diverges_is_refused():
    study, descent = STUDY.assign(L=STUDY.L * 1000), linear_model.SGDRegressor()
    with pytest.raises(cs.CausalsymError, match=r"diverged.* make_pipeline\(StandardScaler"):
        value(EFFECT, study, descent)
    scaled = value(EFFECT, study, make_pipeline(StandardScaler(), descent))
    assert scaled == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize("learner", [None, "linear", DecisionTreeRegressor()])
def test_a_treatment_rule(learner):
    study = pd.DataFrame({"L": [0, 0, 0, 1, 1, 1], "A": [0, 0, 1, 0, 1, 1]})
    study = pd.concat([study.assign(Y=2 * study.A + study.L)] * 30)
    assert value("sum_<l> E[Y_<A=l:L> | L=l] P(L=l)", study, learner) == pytest.approx(1.5)


@pytest.mark.parametrize("learner", [None, "linear"])
def test_a_rule_copies_the_level_and_not_its_rank(learner):
    study = pd.DataFrame([(c, a, 10 * a + c) for c in (1, 2) for a in (0, 1, 2)], columns=[*"LAY"])
    rule = "sum_<l> E[Y_<A=l:L> | L=l] P(L=l)"
    assert value(rule, study, learner) == pytest.approx(16.5)
    assert cs.bounds(CONFOUNDED, rule, study).lower == pytest.approx(16.5)
    with pytest.raises(cs.CausalsymError, match="A=2"):
        value(rule, study[study.A < 2], learner)
    with pytest.raises(cs.CausalsymError, match="need not be a level of A"):
        cs.bounds(f"{CONFOUNDED}; A <-> Y", rule, study[study.A < 2])


def test_a_rule_on_a_measurement():
    rng = np.random.default_rng(0)
    study = pd.DataFrame({"L": rng.random(100), "A": rng.uniform(-1, 2, 100)})
    study = study.assign(Y=2 * study.A + study.L)
    found = value("sum_<l> E[Y_<A=l:L> | L=l] P(L=l)", study, "linear")
    assert found == pytest.approx(3 * study.L.mean())


def random_rule(rng, graph):
    """Sums over one or two symbols of a variable, which set or stand for others."""
    *causes, y = graph.ordered(graph.observed)
    source, *others = rng.sample(causes, len(causes))
    s = source.lower()
    symbols = [s, f"{s}'"][: rng.choice([1, 1, 2])]
    treated = others[: rng.choice([1, 2])]
    values = [f"{name}={rng.choice([*symbols, s])}:{source}" for name in treated]
    given = rng.choice([f" | {source}={s}", f" | {source}={s}", ""])
    weights = " ".join(f"P({source}={symbol})" for symbol in symbols)
    return f"sum_<{', '.join(symbols)}> E[{y}_<{', '.join(values)}>{given}] {weights}"


def test_random_rules_agree_with_counting_and_with_the_model():
    agreed = 0
    for seed in range(40):
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(3, 5), latent=0)
        query = random_rule(rng, graph)
        answer = cs.identify(graph, query)
        if not answer or answer.estimand.arbitrary:
            continue
        model = random_model(graph, rng, dict.fromkeys(graph.nodes, 2))
        frame = exact_frame(model, graph.observed)
        counted = value(query, frame, None, graph, weight="p")
        assert counted == pytest.approx(float(evaluate(model, answer.query.tree))), query
        try:
            fitted = value(query, frame, DummyRegressor(), graph, weight="p")
        except cs.CausalsymError as error:
            assert "not an iterated expectation" in str(error)
        else:
            assert fitted == pytest.approx(counted), answer.estimand
            agreed += 1
    assert agreed > 20


def test_a_sum_that_is_a_factor_twice():
    inner = "(sum_<a> E[Y | a] P(a))"
    query = f"sum_<l> P(l) {inner} {inner}"
    assert value(query, STUDY, "linear") == pytest.approx(STUDY.Y.mean() ** 2)


CATEGORIES = {
    "pandas": lambda f: f.astype({"L": "category"}),
    "pandas, ordered": lambda f: f.assign(L=pd.Categorical(f.L, [3, 1, 2, 4], ordered=True)),
    "pandas on arrow": lambda f: CATEGORIES["pyarrow"](f).to_pandas(types_mapper=pd.ArrowDtype),
    "pyarrow": lambda f: pa.table({**f, "L": pa.array(f.L).dictionary_encode()}),
    "polars": lambda f: pl.from_pandas(f).cast({"L": pl.String}).cast({"L": pl.Categorical}),
    "polars enum": lambda f: (
        pl.from_pandas(f).lazy().cast({"L": pl.String}).cast({"L": pl.Enum(["1", "2", "3"])})
    ),
    "duckdb": lambda f: duckdb.from_df(f).select("L::VARCHAR::ENUM('1', '2', '3') AS L, A, Y"),
}


@pytest.mark.parametrize("engine", CATEGORIES)
def test_numbered_categories_are_not_numbers(engine):
    rng = np.random.default_rng(0)
    c = rng.integers(1, 4, 600)
    a = (rng.random(600) < np.where(c == 2, 0.8, 0.2)).astype(int)
    study = pd.DataFrame({"L": c, "A": a, "Y": a - 2.0 * (c == 2)})
    found = cs.estimate(
        CONFOUNDED, EFFECT, CATEGORIES[engine](study), learner="linear", resamples=0
    )
    assert found.value == pytest.approx(1)
    assert "indicator for each but the first" in found.samples[0].coding["L"]
    assert value(EFFECT, study, "linear") == pytest.approx(1)
    with pytest.raises(cs.CausalsymError, match="curvature that it lacks"):
        value(EFFECT, study, "Y ~ A + L")
    assert value(EFFECT, CATEGORIES[engine](study), "Y ~ A + L") == pytest.approx(1)


def test_many_fractional_categories_can_be_counted():
    study = pd.DataFrame({"L": np.arange(30).repeat(2) / 4, "A": [0, 1] * 30, "Y": [0, 1] * 30})
    assert value(EFFECT, study.astype({"L": "category"}), None) == pytest.approx(1)


def with_words(rows=600):
    rng = np.random.default_rng(0)
    age, site = rng.normal(size=rows), rng.choice(["north", "south", "east"], rows)
    a = rng.random(rows) < np.where(site == "south", 0.7, 0.3)
    y = 2 * a + age + 3 * (site == "south")
    return pd.DataFrame({"age": age, "site": site, "A": np.where(a, "drug", "none"), "Y": y})


@pytest.mark.parametrize(
    "first",
    [
        make_column_transformer((StandardScaler(), ["age", "A"]), (OneHotEncoder(), ["site"])),
        make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough"),
        make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough"),
        PolynomialFeatures(2),
    ],
)
def test_a_pipeline_gets_named_columns(first):
    pair = [make_pipeline(first, last) for last in (LinearRegression(), LogisticRegression())]
    found = value("TE(A=drug, A=none; Y)", with_words(), pair, columns={"L": ["age", "site"]})
    assert found == pytest.approx(2)


@pytest.mark.parametrize(
    "first",
    [
        make_column_transformer((StandardScaler(), ["age"])),
        make_column_transformer(("drop", ["site[north]"]), remainder="passthrough"),
    ],
)
def test_a_pipeline_that_drops_a_confounder_is_refused(first):
    learner = make_pipeline(first, LinearRegression())
    with pytest.raises(cs.CausalsymError, match=r'drops site, .* remainder="passthrough"'):
        value("TE(A=drug, A=none; Y)", with_words(), learner, columns={"L": ["age", "site"]})


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (LogisticRegression(class_weight="balanced"), "not probabilities"),
        ([LinearRegression(), LinearRegression()], "one regressor and one classifier"),
        (["flexible", "linear"], "learner must be"),
        ([], "learner must be"),
        (StandardScaler(), "learner must be"),
    ],
)
def test_what_is_no_learner_is_named(learner, message):
    with pytest.raises(cs.CausalsymError, match=message):
        value(EFFECT, STUDY, learner)


@pytest.mark.filterwarnings("error")
def test_many_covariates_raise_no_warning():
    rng = np.random.default_rng(0)
    names = [f"W{i}" for i in range(120)]
    study = pd.DataFrame(rng.integers(0, 2, (400, 121)), columns=[*names, "A"])
    study = study.assign(Y=study.A + study.W7)
    graph = f"{{{' '.join(names)}}} -> {{A Y}}; A -> Y"
    assert value(EFFECT, study, "linear", graph) == pytest.approx(1)


@pytest.mark.parametrize("learner", [DecisionTreeRegressor(), "Y ~ A * L * V"], ids=str)
@pytest.mark.parametrize(
    ("query", "truth"),
    [
        ("E[Y_<A=0> | V=1]", 0.9),
        ("TE(A=1, A=0; Y | V=1) - TE(A=1, A=0; Y | V=0)", 0.8),
        ("sum_<v> E[Y_<A=v:V> | V=v] P(V=v)", 0.95),
    ],
)
def test_a_subgroup_keeps_its_own_covariates_though_no_edge_joins_them(query, truth, learner):
    cells = [(c, v, a) for c in (0, 1) for v in (0, 1) for a in (0, 1)]
    table = pd.DataFrame(cells, columns=["L", "V", "A"])
    chance = 0.2 + 0.3 * (table.L + table.V)
    share = np.where(table.L == table.V, 0.45, 0.05) * np.where(table.A, chance, 1 - chance)
    table = table.assign(Y=table.L * (1 + table.A), share=share)
    found = value(query, table, learner, "{L V} -> {A Y}; A -> Y", weight="share")
    assert found == pytest.approx(truth)


def test_the_flexible_learner_follows_the_product_of_a_long_tailed_column():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=2000)
    rows = np.column_stack([normal, normal**2 + rng.normal(size=2000)])
    target = rows.prod(axis=1) + rng.normal(size=2000)
    predict = fit_flexible(rows.copy(), target, np.ones(2000), None, False, 0)
    assert predict(np.array([[-2.5, 3.0], [-2.5, 9.0]])) == pytest.approx([-7.5, -22.5], abs=0.7)


def test_the_flexible_learner_keeps_a_cut_off_sharp():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1600, 4))
    target = 1.5 * ((rows[:, 0] > 0.7) | (rows[:, 1] > 1)) + rng.normal(size=1600)
    predict = fit_flexible(rows.copy(), target, np.ones(1600), None, False, 0)
    near = np.array([[0.6, 0, 0, 0], [0.8, 0, 0, 0], [0, 0.9, 0, 0], [0, 1.1, 0, 0]])
    assert predict(near) == pytest.approx([0, 1.5, 0, 1.5], abs=0.2)


def test_the_flexible_learner_follows_the_seasons_over_ten_years():
    rng = np.random.default_rng(0)
    day = rng.uniform(0, 3650, (1600, 1))
    target = np.cos(2 * np.pi * day[:, 0] / 365) + rng.normal(size=1600)
    predict = fit_flexible(day.copy(), target, np.ones(1600), None, False, 0)
    assert predict(182.5 * np.arange(2.0, 18)[:, None]) == pytest.approx([1, -1] * 8, abs=0.2)


def test_the_flexible_learner_follows_a_map():
    rng = np.random.default_rng(0)
    places, others = rng.random((2, 1500, 3))
    height = lambda at: np.sin(12 * at[:, 0]) * np.sin(12 * at[:, 2])  # noqa: E731
    target = height(places) + rng.normal(size=1500) / 2
    predict = fit_flexible(places.copy(), target, np.ones(1500), None, False, 0)
    assert np.std(predict(others.copy()) - height(others)) < 0.17


def test_whole_numbers_stored_as_text_are_codes():
    rng = np.random.default_rng(0)
    site, level = np.arange(3000) % 30, rng.normal(size=30)
    treated = (rng.logistic(size=3000) < level[site]) * 1
    data = pd.DataFrame({"L": site.astype(str), "A": treated, "Y": treated + level[site]})
    found = cs.estimate(CONFOUNDED, EFFECT, data, learner="linear", resamples=0)
    assert found.value == pytest.approx(1)


def test_rare_flags_give_the_flexible_learner_no_wild_weights():
    rng = np.random.default_rng(0)
    flags = 1.0 * (rng.random((2400, 40)) < 0.04)
    treated = 1.0 * (rng.logistic(size=1200) < 0.4 * flags[:1200].sum(axis=1) - 1)
    predict = fit_flexible(flags[:1200].copy(), treated, np.ones(1200), None, True, 0)
    chances = predict(flags[1200:].copy())
    assert 0.02 < chances.min() < chances.max() < 0.98
