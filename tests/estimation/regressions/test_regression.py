import random

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import causalsym as cs
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model
from tests.generators import random_graph, random_query, random_values
from tests.tables.frames import BERKELEY, exact_frame

MEDIATION = "W -> {X Z Y}; X -> Z -> Y; X -> Y"
NIE = "NIE(X=1, X=0; Y; Z)"


def outcomes(seeds, kinds, **shape):
    """For each identified query, whether it was estimated; if so, it was right.

    The learner learns nothing, so the weights alone must carry the one-step estimate to the truth.
    """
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
            found = cs.estimate(graph, answer.query, frame, learner=DummyRegressor(), **options)
        except cs.CausalsymError as error:
            if "not an iterated expectation" not in str(error):
                raise
            yield False, answer
        else:
            assert found.value == pytest.approx(float(truth), abs=1e-9), answer.estimand
            yield True, answer


def test_any_estimand_is_exact_or_refused():
    assert sum(done for done, _ in outcomes(range(50), [None])) > 20


def test_g_formulas_are_never_refused():
    kinds = ["TE", "CDE", "NDE", "NIE", "SE", "IDE", "IIE"]
    results = list(outcomes(range(40), kinds, bidirected=0, latent=0))
    assert len(results) > 20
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


def test_interventional_effects_past_a_recanting_witness(rows):
    graph = "X -> W -> Z -> Y; X -> {Z Y}; W -> Y"
    b, means = slopes(rows, "Y", "X", "W", "Z"), rows.groupby("X").mean().diff().loc[1]
    for kind, truth in (("IDE", b["X"] + b["W"] * means.W), ("IIE", b["Z"] * means.Z)):
        found = cs.estimate(graph, f"{kind}(X=1, X=0; Y; Z)", rows, learner="linear", resamples=0)
        assert found.value == pytest.approx(truth)

    rows = rows.assign(Y=rows.Y + rows.W * rows.Z)
    b = slopes(rows.assign(WZ=rows.W * rows.Z), "Y", "X", "W", "Z", "WZ")
    # The model is linear in each of W and Z, and these are drawn independently.
    truth = b["X"] + (b["W"] + b["WZ"] * rows[rows.X == 0].Z.mean()) * means.W
    found = cs.estimate(graph, "IDE(X=1, X=0; Y; Z)", rows, learner="Y ~ X + W * Z", resamples=0)
    assert found.value == pytest.approx(truth, abs=0.02)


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
    values = [
        cs.estimate(MEDIATION, "E[Y_<X=1>]", rows, learner=forest, resamples=0).value for _ in "ab"
    ]
    assert values[0] == values[1]
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


@pytest.mark.parametrize(
    ("graph", "changes", "learner", "message"),
    [
        ("W -> X -> Y; W -> Y", {}, None, 'W has 400 different values.* learner="linear"'),
        ("W -> X -> Y; W -> Y", {"W": lambda f: (f.W * 30).round()}, None, "no row .* learner="),
        ("W -> X -> Y; W -> Y", {"W": lambda f: 2 * f.X}, "linear", "do not vary apart"),
        ("W -> X -> Y; W -> Y", {"W": lambda f: f.W.astype(str)}, "linear", "as text"),
        ("X -> Y", {"X": lambda f: f.X + 1}, "linear", "X=0 never occurs"),
        ("W -> X -> Y; W -> Y", {}, LogisticRegression(), "pass a regressor"),
        ("X -> Y", {}, LinearRegression, r"pass LinearRegression\(\)"),
    ],
)
def test_what_cannot_be_regressed_is_named(rows, graph, changes, learner, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.estimate(graph, "TE(X=1, X=0; Y)", rows.assign(**changes), learner=learner)
