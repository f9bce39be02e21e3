import random

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

import causalsym as cs
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model
from tests.generators import random_graph, random_query, random_values
from tests.tables.frames import BERKELEY, exact_frame

MEDIATION = "W -> {X Z Y}; X -> Z -> Y; X -> Y"
NIE = "NIE(X=1, X=0; Y; Z)"


class CellMeans(BaseEstimator):
    """A saturated model, with which nested regressions on an exact table are exact."""

    def fit(self, rows, target, sample_weight):
        self.rows_, self.target_, self.weights_ = rows, target, sample_weight

    def predict(self, rows):
        weights = (rows[:, None] == self.rows_).all(axis=2) * self.weights_
        return weights @ self.target_ / weights.sum(axis=1)


def outcomes(seeds, kinds, **shape):
    """For each identified query, whether it was estimated; if so, it was right."""
    for seed in seeds:
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(3, 6), **shape)
        query = random_query(rng, graph, rng.choice(kinds))
        answer = cs.identify(graph, cs.Expression(query, graph))
        if answer.status != "identified" or answer.estimand.arbitrary:
            continue
        model = random_model(graph, rng)
        values = random_values(rng, model, query)
        options = {"values": {s.name: v for s, v in values.items()}, "weight": "p"}
        try:
            truth = evaluate(model, query, values, graph)
        except cs.CausalsymError:
            continue
        frame = exact_frame(model, graph.observed)
        try:
            found = cs.estimate(graph, answer.query, frame, learner=CellMeans(), **options)
        except cs.CausalsymError as error:
            if "not an iterated expectation" not in str(error):
                raise
            yield False, answer
        else:
            assert found.value == pytest.approx(float(truth), abs=1e-9), answer.estimand
            yield True, answer


def test_any_estimand_is_exact_or_refused():
    assert sum(done for done, _ in outcomes(range(80), [None])) > 30


def test_g_formulas_are_never_refused():
    kinds = ["TE", "CDE", "NDE", "NIE", "SE", "IDE", "IIE"]
    results = list(outcomes(range(60), kinds, bidirected=0, latent=0))
    assert len(results) > 30
    assert [str(answer.estimand) for done, answer in results if not done] == []


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    w = rng.normal(size=400)
    x = (w + rng.normal(size=400) > 0).astype(int)
    z = 2 * x + w + rng.normal(size=400)
    return pd.DataFrame({"W": w, "X": x, "Z": z, "Y": x + 3 * z - w + rng.normal(size=400)})


def slopes(rows, outcome, *features):
    model = LinearRegression().fit(rows[list(features)], rows[outcome])
    return dict(zip(features, model.coef_, strict=True))


def test_linear_effects_are_products_of_slopes(rows):
    a, b = slopes(rows, "Z", "X", "W"), slopes(rows, "Y", "X", "Z", "W")
    rescaled = rows.assign(W=rows.W * 1e9 + 1e12, Z=rows.Z * 1e-9)
    table = cs.decompose(MEDIATION, NIE, rescaled, learner="linear", resamples=200)
    assert table.pure_indirect.value == pytest.approx(a["X"] * b["Z"])
    assert table.total_direct.value == pytest.approx(b["X"])
    assert table.pure_indirect.interval[0] < 6 < table.pure_indirect.interval[1]
    assert "The mean of Y given W, X, Z is linear, with no interactions." in table.assumptions


def test_the_front_door_with_a_continuous_mediator(rows):
    graph = "X -> Z -> Y; X <-> Y"
    found = cs.estimate(graph, "TE(X=1, X=0; Y)", rows, learner="linear", resamples=40)
    product = slopes(rows, "Z", "X")["X"] * slopes(rows, "Y", "X", "Z")["Z"]
    assert found.interval[0] < found.value == pytest.approx(product)


def test_a_grid_reaches_into_the_tails(rows):
    rows, tree = rows.assign(Y=rows.Z**4), DecisionTreeRegressor()
    graph, means = "X -> Z -> Y; X <-> Y", rows.groupby("X").Y.mean()
    found = cs.estimate(graph, "TE(X=1, X=0; Y)", rows, learner=tree, resamples=0)
    assert found.value == pytest.approx(means[1] - means[0], rel=0.02)


def test_interventional_effects_past_a_recanting_witness(rows):
    graph, rows = "X -> W -> Z -> Y; X -> {Z Y}; W -> Y", rows.assign(Y=rows.Y + rows.W * rows.Z)
    learner = make_pipeline(PolynomialFeatures(interaction_only=True), LinearRegression())
    model = clone(learner).fit(rows[["X", "W", "Z"]].to_numpy(), rows.Y)
    means = rows.groupby("X").mean()
    # The model is linear in each of W and Z, and these are drawn independently.
    at = {(x, z): model.predict([[x, means.W[x], means.Z[z]]])[0] for x in (0, 1) for z in (0, 1)}
    for kind, truth in (("IDE", at[1, 0] - at[0, 0]), ("IIE", at[0, 1] - at[0, 0])):
        found = cs.estimate(graph, f"{kind}(X=1, X=0; Y; Z)", rows, learner=learner, resamples=0)
        assert found.value == pytest.approx(truth)


def test_a_sum_of_ratios_is_refused(rows):
    graph = "W -> Z -> X -> Y; W <-> X; W <-> Y"
    with pytest.raises(cs.CausalsymError, match="not an iterated expectation"):
        cs.estimate(graph, "sum_<x> E[Y_<x>] P(x)", rows, values={"z": 0}, learner="linear")


def test_a_continuous_treatment_may_take_any_value_in_its_range(rows):
    graph = "W -> Z -> Y; W -> Y"
    found = cs.estimate(graph, "TE(Z=1.5, Z=1; Y)", rows, learner="linear", resamples=0)
    assert found.value == pytest.approx(slopes(rows, "Y", "Z", "W")["Z"] / 2)
    with pytest.raises(cs.CausalsymError, match="Z=100 is outside the data"):
        cs.estimate(graph, "TE(Z=100, Z=1; Y)", rows, learner="linear")


def test_experiments_are_regressed_each_on_its_own_table(rows):
    first, second = rows[:200], rows[200:]
    data = {"P(Y | do(X, Z))": first, "P(Z | do(X))": second}
    found = cs.estimate("X -> Z -> Y; X -> Y; X <-> Y", NIE, data, learner="linear", resamples=0)
    assert found.value == pytest.approx(
        slopes(second, "Z", "X")["X"] * slopes(first, "Y", "X", "Z")["Z"]
    )


@pytest.mark.parametrize(
    "last", [LinearRegression(), LogisticRegression(C=1e9, tol=1e-8, max_iter=999)]
)
def test_words_and_interactions_reproduce_counting(last):
    learner = make_pipeline(PolynomialFeatures(interaction_only=True), last)
    graph, query = (
        "gender -> dept -> admit; gender -> admit",
        "NDE(gender=female, gender=male; admit=1)",
    )
    found = cs.estimate(graph, query, BERKELEY, weight="count", learner=learner, resamples=0)
    assert found.value == pytest.approx(0.070969, abs=1e-4)
    assert type(last).__name__ in str(found)


def test_a_random_learner_is_seeded_and_left_unfitted(rows):
    forest = RandomForestRegressor(3)
    values = [cs.estimate(MEDIATION, NIE, rows, learner=forest, resamples=0).value for _ in "ab"]
    assert values[0] == values[1]
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


def test_a_learner_without_weights_gets_the_ordinary_bootstrap(rows):
    found = cs.estimate(MEDIATION, NIE, rows, learner=KNeighborsRegressor(), resamples=40)
    assert found.interval[0] < found.interval[1]
    assert "ordinary bootstrap" in str(found)


@pytest.mark.parametrize(
    ("graph", "changes", "learner", "message"),
    [
        ("W -> X -> Y; W -> Y", {}, None, 'W has 400 different values.* learner="linear"'),
        ("W -> X -> Y; W -> Y", {"W": lambda f: (f.W * 30).round()}, None, "no row .* learner="),
        ("W -> X -> Y; W -> Y", {"W": lambda f: 2 * f.X}, "linear", "do not vary apart"),
        ("W -> X -> Y; W -> Y", {"W": lambda f: f.W.astype(str)}, "linear", "as text"),
        ("X -> Y", {"X": lambda f: f.X + 1}, "linear", "X=0 never occurs"),
        ("X -> Y", {}, LogisticRegression(), "pass a regressor"),
        ("X -> Y", {}, LinearRegression, r"pass LinearRegression\(\)"),
    ],
)
def test_what_cannot_be_regressed_is_named(rows, graph, changes, learner, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.estimate(graph, "TE(X=1, X=0; Y)", rows.assign(**changes), learner=learner)
