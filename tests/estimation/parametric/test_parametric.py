"""Least squares and model formulas: their values, and what their own form forces or moves."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import causalsym as cs
from causalsym.estimation.parametric.spans import Span, WeightedSpan
from causalsym.estimation.regressions import glm
from tests.estimation.studies import CONFOUNDED, EFFECT, confounded

STUDY = confounded()
MODIFICATION = "TE(A=1, A=0; Y | L=1) - TE(A=1, A=0; Y | L=0)"
MEDIATION = "L -> {A M Y}; A -> M -> Y; A -> Y"


def value(query, data, learner, graph=CONFOUNDED, **options):
    return cs.estimate(graph, query, data, learner=learner, resamples=0, **options).value


def advice(refusal):
    """Each learner that a message names."""
    text = str(refusal.value)
    named = re.findall(r'(?:such as |learner=)"([^"]+)"', text)
    assert named
    return [*named, *[None] * ("leave out the learner" in text)]


def noisy(study, mean):
    return study.assign(Y=mean + np.random.default_rng(1).normal(0, 0.3, len(study)))


def mediated(rows=2000):
    rng = np.random.default_rng(0)
    c, a = rng.normal(size=rows), rng.integers(0, 2, rows)
    m = a + c / 2 + rng.normal(size=rows)
    return noisy(pd.DataFrame({"L": c, "A": a, "M": m}), 2 * a * m + c)


PRODUCT = noisy(STUDY, STUDY.A * STUDY.L + STUDY.A + 2)
DOSES = noisy(STUDY.assign(A=STUDY.A + STUDY.Y), (STUDY.A + STUDY.Y) ** 2)


@pytest.mark.parametrize(
    ("graph", "query", "study", "truth"),
    [
        (CONFOUNDED, MODIFICATION, PRODUCT, 1),
        (CONFOUNDED, MODIFICATION.replace(" - ", " / "), PRODUCT, 2),
        (MEDIATION, f"{EFFECT} - NDE(A=1, A=0; Y; M) - NIE(A=1, A=0; Y; M)", mediated(), 2),
        (MEDIATION, "CDE(A=1, A=0; Y; M=1) - CDE(A=1, A=0; Y; M=0)", mediated(), 2),
    ],
)
def test_a_forced_value_is_refused_and_the_advice_works(graph, query, study, truth):
    with pytest.raises(cs.CausalsymError, match="whatever the data") as refusal:
        value(query, study, "linear", graph)
    for learner in advice(refusal):
        assert value(query, study, learner, graph) == pytest.approx(truth, rel=0.1)


def test_one_slope_forces_equal_steps_between_doses():
    query = "TE(A=2, A=1; Y) - TE(A=1, A=0; Y)"
    with pytest.raises(cs.CausalsymError, match="whatever the data") as refusal:
        value(query, DOSES, "Y ~ A + L")
    for learner in (*advice(refusal), "linear"):
        assert value(query, DOSES, learner) == pytest.approx(2, rel=0.1)


def test_a_logistic_model_forces_equal_odds_ratios():
    def odds(a, c):
        return f"(P(Y=1 | A={a}, L={c}) / P(Y=0 | A={a}, L={c}))"

    query = f"({odds(1, 1)} / {odds(0, 1)}) / ({odds(1, 0)} / {odds(0, 0)})"
    with pytest.raises(cs.CausalsymError, match="gives 1 for this query whatever the data"):
        value(query, STUDY, "Y ~ A + L")
    for learner in ("Y ~ A * L", LogisticRegression()):
        assert value(query, STUDY, learner) == pytest.approx(value(query, STUDY, None))


def test_a_true_zero_is_not_taken_for_a_forced_one():
    additive = STUDY.assign(Y=2 * STUDY.A + STUDY.L)
    assert value(MODIFICATION, additive, "linear") == pytest.approx(0, abs=1e-9)
    assert value(EFFECT, additive.assign(Y=additive.L + 5), "linear") == pytest.approx(0, abs=1e-9)
    assert value("P(Y_<A=1>=1) + P(Y_<A=1>=0)", STUDY, "linear") == pytest.approx(1)


UNEVEN = STUDY.assign(A=STUDY.A * np.where(STUDY.index % 2, 1, STUDY.L))
MODIFIED = noisy(UNEVEN, UNEVEN.A * UNEVEN.L)
ARMS = STUDY.assign(A=STUDY.index % 3)


@pytest.mark.parametrize(
    ("query", "study", "truth"),
    [
        ("sum_<l> E[Y_<A=l:L> | L=l] P(L=l) - E[Y_<A=1>]", MODIFIED, 0),
        ("ETT(A=1, A=0; Y)", MODIFIED, UNEVEN.L[UNEVEN.A == 1].mean()),
        (EFFECT, MODIFIED, UNEVEN.L.mean()),
        (EFFECT, noisy(ARMS, ARMS.A == 1), 1),
    ],
)
def test_a_value_that_the_form_has_moved_is_refused_or_corrected(query, study, truth):
    for additive in ("Y ~ A + L", "linear")[: 1 + (study.A.max() == 1)]:  # It codes three arms.
        with pytest.raises(cs.CausalsymError, match="that it lacks") as refusal:
            value(query, study, additive)
    suggested = float(re.search(r"about (\S+):", str(refusal.value))[1])
    assert suggested == pytest.approx(truth, abs=0.05)
    for learner in (*advice(refusal), LinearRegression(), Ridge()):
        assert value(query, study, learner) == pytest.approx(truth, abs=0.05)


def test_a_mediation_table_does_not_hide_an_interaction():
    with pytest.raises(cs.CausalsymError, match="that it lacks") as refusal:
        cs.decompose(MEDIATION, EFFECT, mediated(), learner="linear", resamples=0)
    for learner in (*advice(refusal), LinearRegression()):
        table = cs.decompose(MEDIATION, EFFECT, mediated(), learner=learner, resamples=0)
        assert [row.value for _, row in table] == pytest.approx([2, 0, 2, 2, 0], abs=0.15)


def test_a_form_that_is_right_is_not_refused():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        study = pd.DataFrame({"L": rng.exponential(size=80), "A": rng.integers(0, 2, 80)})
        study["Y"] = study.A + study.L + rng.exponential(size=80)
        assert value("ETT(A=1, A=0; Y)", study, "linear") == pytest.approx(1, abs=0.8)


@pytest.mark.parametrize("query", ["P(Y_<A=0>=1)", EFFECT, "E[Y_<A=1>] / E[Y_<A=0>]"])
def test_an_impossible_probability_is_refused_and_the_advice_works(query):
    rng = np.random.default_rng(0)
    c = rng.normal(size=1000)
    a = (c + 2 * rng.normal(size=1000) > 0).astype(int)
    study = pd.DataFrame(
        {"L": c, "A": a, "Y": rng.random(1000) < 0.01 + 0.9 * a / (1 + np.exp(4 * c))}
    )
    with pytest.raises(cs.CausalsymError, match=r"a probability as .* logistic") as refusal:
        value(query, study, "linear")
    assert all(value(query, study, learner) > 0 for learner in advice(refusal))


def test_the_interval_of_a_probability_holds_only_probabilities():
    study = confounded(300, chance=lambda a, c: 0.01 + 0.5 * a)
    found = cs.estimate(CONFOUNDED, "P(Y_<A=0>=1)", study, learner="linear", resamples=200)
    assert found.interval[0] == 0 < found.value < found.interval[1]


def logit(study, outcome, *features):
    model = LogisticRegression(C=1e12, tol=1e-10, max_iter=999)
    return model.fit(study[list(features)].to_numpy(), study[outcome])


def test_formulas_are_logistic_for_a_binary_outcome_and_mediator():
    rng = np.random.default_rng(0)
    study = pd.DataFrame({"L": rng.normal(size=800), "A": rng.integers(0, 2, 800)})
    study["M"] = 1 * (rng.logistic(size=800) < study.A + study.L)
    study["Y"] = 1 * (rng.logistic(size=800) < study.A + study.M - study.L)
    y, m = logit(study, "Y", "A", "M", "L"), logit(study, "M", "A", "L")

    def chance(model, *fixed):
        return model.predict_proba([[*fixed, c] for c in study.L])[:, 1]

    expected = np.mean(chance(y, 1, 1) * chance(m, 0) + chance(y, 1, 0) * (1 - chance(m, 0)))
    formulas = ["Y ~ A + M + L", "M ~ A + L"]
    found = cs.estimate(MEDIATION, "E[Y_<A=1, M_<A=0>>]", study, learner=formulas, resamples=40)
    assert found.interval[0] < found.value == pytest.approx(expected, abs=1e-6)
    assert "The mean of Y given A, L, M is logistic in A + M + L." in found.assumptions


def test_a_regression_of_a_prediction_gets_the_terms_that_it_needs():
    study = mediated()
    study = noisy(study, study.A * study.M + study.L * study.M + np.exp(study.L))
    formula = "Y ~ A * M + L * M + np.exp(L)"
    found = cs.estimate(MEDIATION, "E[Y_<A=1, M_<A=1>>]", study, learner=formula, resamples=0)
    assert found.value == pytest.approx(
        np.mean((1 + study.L) * (1 + study.L / 2) + np.exp(study.L)), abs=0.1
    )
    assert "linear in A + L + np.exp(L) + L:A + L:L." in str(found)


def test_formulas_take_words_splines_and_odd_names():
    rng = np.random.default_rng(0)
    study = pd.DataFrame({"C": rng.choice([*"abc"], 300), "my age": rng.random(300) * 3})
    study["A"] = rng.choice(["drug", "none"], 300)
    study["Y"] = 2 * (study.A == "drug") + study["my age"] ** 3 + (study.C == "b")
    formula, columns = "Y ~ C(A) + C + bs(`my age`, df=4)", {"L": ["C", "my age"]}
    assert value("TE(A=drug, A=none; Y)", study, formula, columns=columns) == pytest.approx(2)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("Y ~ A", "needs Y given A and L, but .* leaves out L"),
        ("Y ~ A + L + M", "has M, which no regression"),
        ("A ~ L", "models A, but the estimand's regressions are of Y"),
        ("np.log(Y) ~ A + L", "must be one column as it is"),
        ("Y ~ A + L - 1", "needs its intercept"),
        ("Y ~ A + (L", "cannot be used"),
        ("Y ~ A + np.wrong(L)", "cannot be used"),
        ("Y ~ A + np.log(L)", "not a finite number"),
        ("~ A + L", 'is written "y ~'),
        ("Y ~ A | L", 'is written "y ~'),
        (["Y ~ A + L", "Y ~ A * L"], "two model formulas"),
    ],
)
def test_a_formula_that_does_not_fit_the_estimand_is_named(learner, message):
    with pytest.raises(cs.CausalsymError, match=message):
        value(EFFECT, mediated(100), learner, MEDIATION)


@pytest.mark.parametrize("learner", ["linear", ["Y ~ A * M + W", "M ~ A + W"]])
def test_shared_columns_give_what_whole_designs_do(learner, monkeypatch):
    rng = np.random.default_rng(0)
    study = pd.DataFrame({"W": rng.normal(size=500) + 1000, "A": [0, 1] * 250})
    study["M"] = 1 * (rng.logistic(size=500) < study.A)
    study["Y"] = study.A + study.M + study.W + rng.normal(size=500)
    question = "W -> {A M Y}; A -> M -> Y; A -> Y", "NIE(A=1, A=0; Y; M)", study
    whole = cs.estimate(*question, learner=learner, resamples=40)
    monkeypatch.setattr("causalsym.estimation.regressions.glm._MANY_ROWS", 0)
    shared = cs.estimate(*question, learner=learner, resamples=40)
    assert (shared.value, *shared.interval) == pytest.approx((whole.value, *whole.interval))


def test_right_formulas_with_a_squared_mediator_give_the_indirect_effect():
    """The mean of M² has A times L in it, though the mean of M does not."""
    rng = np.random.default_rng(0)
    baseline, noise, more_noise = rng.normal(size=(3, 4000))
    treated = 1 * (rng.logistic(size=4000) < 1.5 * baseline - 1)
    mediator = treated + baseline + noise / 2
    rows = pd.DataFrame({"L": baseline, "A": treated, "M": mediator, "Y": mediator**2 + more_noise})
    graph, models = "L -> {A M Y}; A -> M -> Y; A -> Y", ["Y ~ A + M + I(M**2) + L", "M ~ A + L"]
    found = cs.estimate(graph, "NIE(A=1, A=0; Y; M)", rows, learner=models, resamples=0)
    assert found.value == pytest.approx(1, abs=0.2)


def test_resamples_fitted_together_are_those_fitted_one_by_one():
    rng = np.random.default_rng(0)
    design, weightings = rng.normal(size=(700, 40)), rng.exponential(size=(50, 700))
    expected = [design.T * weights @ design for weights in weightings]
    assert np.allclose(glm.grams(design, weightings), expected)


def test_a_constant_first_stage_is_not_taken_to_describe_the_compliers():
    rng, rows = np.random.default_rng(1), 2000
    w, z = rng.integers(2, size=(2, rows))
    x = (rng.random(rows) < np.where(z, 0.5 + 0.1 * w, 0.1)).astype(int)
    study = pd.DataFrame({"W": w, "Z": z, "X": x})
    asked = "Z -> X; W -> {Z X}", "E[W | X_<Z=1>=1, X_<Z=0>=0]", study
    options = {"levels": {"X": 2, "Z": 2}, "monotone": [("Z", "X")], "resamples": 0}
    with pytest.raises(cs.QueryError, match="whatever the data on X"):
        cs.estimate(*asked, learner="linear", **options)
    assert cs.estimate(*asked, **options).value == pytest.approx(5 / 9, abs=0.05)


def test_the_treated_keep_a_covariate_that_is_drawn_apart_from_their_confounder():
    rng, rows = np.random.default_rng(1), 2000
    v = rng.integers(2, size=rows)
    covariate, a = (rng.random((2, rows)) < 0.15 + 0.7 * v).astype(int)
    study = pd.DataFrame({"V": v, "L": covariate, "A": a, "Y": a + 2 * covariate})
    asked = "V -> {A Y}; L -> Y; A -> Y", "E[Y_<A=0> | A=1]", study
    found = cs.estimate(*asked, adjust=["L", "V"], learner="linear", resamples=0)
    assert found.value == pytest.approx(2 * covariate[a == 1].mean())


@pytest.mark.parametrize("widths", [[9, 7, 3], range(9, 0, -1)])
def test_designs_that_share_their_sums_get_their_own_least_squares(widths):
    rng = np.random.default_rng(0)
    columns, weightings = rng.normal(size=(80, 10)), rng.exponential(size=(40, 80))
    parts = [*[columns[:, :width] for width in widths], columns[:, 5:8], columns[:, 8:]]
    base, *inside, outside = [glm.Whitening(part)(part) for part in parts]
    span = Span(base, [*inside, outside])
    assert id(outside) not in span.transforms
    weighted, slopes = WeightedSpan(span, weightings), rng.normal(size=(40, 10))
    for design in base, *inside:
        found = weighted.solve(design, weighted.sums(design, slopes))
        for own, target, roots in zip(found, slopes @ base.T, np.sqrt(weightings), strict=True):
            expected = np.linalg.lstsq(design * roots[:, None], target * roots, rcond=None)[0]
            assert own == pytest.approx(expected)


@pytest.mark.parametrize("levels", [[0, 1, 2], np.linspace(0, 2, 101)])
@pytest.mark.parametrize("at", [0, 2])
def test_a_subgroup_does_not_get_the_effect_of_all(levels, at):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"V": rng.choice(levels, 600), "L": rng.normal(size=600), "A": [0, 1] * 300}
    )
    rows["Y"] = rows.A * rows.V + rows.L
    found = value(f"TE(A=1, A=0; Y | V={at})", rows, "linear", "{L V} -> {A Y}; A -> Y")
    assert found == pytest.approx(at, abs=1e-9)
    query, kept = f"E[Y(A=1) - Y(A=0) | V {'>' if at else '<'} 1]", (rows.V - 1) * (at - 1) > 0
    found = value(query, rows, "linear", "V -> L; {L V} -> {A Y}; A -> Y")
    assert found == pytest.approx(rows.V[kept].mean(), abs=1e-9)


def test_a_product_that_confounds_is_found_among_many_covariates():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1000, 30))).add_prefix("x")
    product, columns = rows.x28 * rows.x29, {"L": list(rows)}
    rows["A"] = 1 * (rng.logistic(size=1000) < product)
    rows["Y"] = rows.A + product + rng.normal(size=1000)
    with pytest.raises(cs.CausalsymError, match=r"would give about (0\.9|1\.0)"):
        value(EFFECT, rows, "linear", columns=columns)


@pytest.mark.parametrize("term", ["I((A - A.mean())**2)", "I(A / A.max())", "I(L > np.median(L))"])
def test_a_term_that_depends_on_other_rows_is_refused(term):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"L": rng.normal(size=200), "A": rng.normal(25, 3, 200)})
    rows["Y"] = 0.5 * rows.A + 0.1 * (rows.A - 25) ** 2 + rows.L
    with pytest.raises(cs.CausalsymError, match="depends on the other rows"):
        value("TE(A=30, A=25; Y)", rows, f"Y ~ A + L + {term}")
    assert value("TE(A=30, A=25; Y)", rows, "Y ~ A + L + I(center(A)**2)") == pytest.approx(5)


def test_a_lone_mediator_with_two_levels_is_logistic_without_a_formula_of_its_own():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"L": rng.normal(size=600)})
    rows["A"] = 1 * (rng.logistic(size=600) < rows.L - 1)
    rows["M"] = 1 * (rng.logistic(size=600) < 1.5 * rows.A + rows.L - 2.5)
    rows["Y"] = rows.A + 2 * rows.M + rows.L
    model = LogisticRegression(C=np.inf, tol=1e-9).fit(rows[["A", "L"]], rows.M)
    low, high = (model.predict_proba(rows[["A", "L"]].assign(A=a))[:, 1].mean() for a in (0, 1))
    found = value("NIE(A=1, A=0; Y; M)", rows, "Y ~ A + M + L", MEDIATION)
    table = cs.decompose(MEDIATION, EFFECT, rows, learner="Y ~ A + M + L", resamples=0)
    assert [found, table.pure_indirect.value] == pytest.approx([2 * (high - low)] * 2, abs=1e-4)


@pytest.mark.parametrize("learner", [None, "Y ~ A + M"])
def test_a_count_has_no_odds(learner):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(400, 2)), columns=["A", "M"])
    rows["Y"] = rng.poisson(0.4, 400)
    with pytest.raises(cs.CausalsymError, match=f"Y takes the value {rows.Y.max()}"):
        cs.decompose("A -> M -> Y; A -> Y", EFFECT, rows, scale="odds", learner=learner)


def test_a_date_with_thousands_of_levels_is_refused_before_the_fit():
    days = pd.date_range("1950-01-01", periods=2500).repeat(2)
    study = pd.DataFrame({"L": days, "A": [0, 1] * 2500, "Y": np.arange(5000) % 7})
    with pytest.raises(cs.CausalsymError, match=r"2,000 columns.* store it as a number"):
        cs.estimate("L -> A -> Y; L -> Y", "TE(A=1, A=0; Y)", study, learner="linear")


def test_arms_and_grades_that_are_numbered_each_get_a_term():
    arm, grade = np.arange(90) % 3, np.arange(90) % 3 * (np.arange(90) % 2) + np.arange(90) // 45
    study = pd.DataFrame({"L": grade, "A": arm, "Y": 0.5 * (arm == 1) + (grade == 2)})
    found = cs.estimate(
        "L -> A -> Y; L -> Y", "TE(A=1, A=0; Y)", study, learner="linear", resamples=0
    )
    assert found.value == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("Y ~ A + L + L^2", r"write I\(L\*\*2\)"),
        ("Y ~ L**3 + A", r"write I\(L\*\*3\)"),
        ("Y ~ .", "name the columns"),
        ("Y ~ A + pd.cut(L, 2)", "make a column of them"),
    ],
)
def test_slips_in_a_model_formula_are_named(model, advice):
    with pytest.raises(cs.CausalsymError, match=advice):
        value(EFFECT, STUDY, model)


RISKS = "(E[Y_<A=1> | L=1] / E[Y_<A=0> | L=1]) / (E[Y_<A=1> | L=0] / E[Y_<A=0> | L=0])"


@pytest.mark.parametrize(("query", "truth"), [(MODIFICATION, 0.1), (RISKS, 1.25)])
@pytest.mark.parametrize("adjusted", ["", " + W"])
def test_a_logistic_curve_is_no_interaction(query, truth, adjusted):
    cells = pd.DataFrame(product([0, 1], repeat=4), columns=[*"LAWY"])
    risk = 0.4 + 0.1 * cells.A * cells.L
    cells["n"] = (np.where(cells.Y, risk, 1 - risk) * 100 * (1 + (cells.A == cells.L))).round()
    options = {"graph": CONFOUNDED + "; W -> {A Y}" * bool(adjusted), "weight": "n"}
    with pytest.raises(cs.CausalsymError, match="comes from the logistic curve"):
        value(query, cells, "Y ~ A + L" + adjusted, **options)
    assert value(query, cells, "Y ~ A * L" + adjusted, **options) == pytest.approx(truth)
    assert value("TE(A=1, A=0; Y | L=1)", cells, "Y ~ A + L" + adjusted, **options) > 0


@pytest.mark.parametrize("rare", [4, 10, 60])
def test_a_level_with_no_treated_rows_does_not_hide_a_wrong_form(rare):
    rng = np.random.default_rng(0)
    study = pd.DataFrame({"L": rng.uniform(-2, 2, 2000), "Z": rng.choice(["a", "b"], 2000)})
    study["A"] = (rng.logistic(size=2000) < study.L**2 / 2 - 1) * 1
    study.loc[study.index[study.A == 0][:rare], "Z"] = "other"
    graph = CONFOUNDED + "; Z -> {A Y}"
    with pytest.raises(cs.DataError, match="curvature that it lacks"):
        value(EFFECT, noisy(study, study.A + study.L**2), "linear", graph)
    straight = noisy(study, study.A + study.L)
    assert value(EFFECT, straight, "linear", graph) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("scale", ["difference", "ratio", "odds"])
def test_the_four_way_split_needs_a_product_in_the_outcomes_formula(scale):
    study = mediated(400).assign(Y=np.random.default_rng(2).integers(2, size=400))
    asked, options = (MEDIATION, "CDE(A=1, A=0; Y; M=0)", study), {"scale": scale, "resamples": 0}
    with pytest.raises(cs.QueryError, match='add a term such as "A:M"'):
        cs.decompose(*asked, learner="Y ~ A * L + M", **options)
    assert cs.decompose(*asked, learner="Y ~ A + L + M + A:M", **options).mediated_interaction.value


def test_the_advice_is_never_the_formula_that_has_just_failed():
    c, v, chance = np.random.default_rng(0).normal(size=(3, 5000))
    study = pd.DataFrame({"L": c, "V": v, "A": (2 * chance < c + v) * 1})
    study, graph = noisy(study, study.A * (1 + 2 * c * v)), CONFOUNDED + "; V -> {A Y}"
    learner = "Y ~ A * (L + V) + I(L**2) + I(V**2)"
    with pytest.raises(cs.DataError, match="that it lacks") as refusal:
        value("E[Y_<A=1>]", study, learner, graph)
    assert value("E[Y_<A=1>]", study, advice(refusal)[-1], graph) == pytest.approx(1, abs=0.1)


def test_a_model_shown_to_be_wrong_is_refused_though_the_shift_is_noisy():
    """The outcome's model plainly lacks Z:L, while the mediator's noise hides what that does."""
    graph, refused = "L -> {A M Z Y}; A -> {M Z Y}; M -> {Z Y}; Z -> Y", 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        c, a, m, z = rng.random((4, 5000))
        a = a < 0.2 + 0.6 * (c := c < 0.5)
        m = m < 0.2 + 0.5 * a * c
        z = z < 0.2 + 0.3 * m + 0.4 * a * ~c
        study = pd.DataFrame({"L": c, "A": a, "M": m, "Z": z}) * 1
        study = noisy(study, study.eval("A * M + 2 * Z * L + M * Z"))
        try:
            value("NIE(A=1, A=0; Y; M)", study, "linear", graph)
        except cs.DataError as error:
            refused += "that it lacks" in str(error)
    assert refused >= 8


@pytest.mark.parametrize(("scale", "truth"), [("-", 0.5), ("/", 3.5 / 3)])
def test_the_interval_allows_for_a_bias_too_faint_to_refuse(scale, truth):
    """The effect is in the group with more treated, which least squares weighs too much."""
    covered = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        c = rng.integers(2, size=200)
        a = 1 * (rng.random(200) < 0.1 + 0.4 * c)
        study = pd.DataFrame({"L": c, "A": a, "Y": 3 + a * c + rng.normal(size=200)})
        query = f"E[Y_<A=1>] {scale} E[Y_<A=0>]"
        try:
            found = cs.estimate(CONFOUNDED, query, study, learner="linear", resamples=400)
        except cs.DataError:
            continue
        covered.append(found.interval[0] < truth < found.interval[1])
        if abs(found.value - truth) > 2.5 * found.standard_error and covered[-1]:
            assert "covers that of richer ones" in found.assumptions[-1]
    assert len(covered) >= 30
    assert np.mean(covered) >= 0.85  # The plain interval covers 0.75 of these.


@pytest.mark.parametrize("cluster", [None, "site"])
def test_uneven_noise_and_clusters_are_not_taken_for_a_wrong_form(cluster):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        site = np.arange(2000) % (40 if cluster else 2000)
        c, chance, shared = rng.normal(size=(3, 2000))[:, site]
        y = (chance < c) + c + shared * (1 + c**2) + rng.normal(size=2000)
        study = pd.DataFrame({"L": c, "A": chance < c, "Y": y, "site": site})
        assert np.isfinite(value(EFFECT, study, "linear", cluster=cluster))


@pytest.mark.parametrize("rare", [0, 130])
def test_a_wide_model_is_refitted_as_exactly_by_iteration(monkeypatch, rare):
    """With `rare` levels of two rows each, resamples differ too much for iteration to converge."""
    rng = np.random.default_rng(0)
    names = [f"L{at}" for at in range(1 if rare else 125)]
    study = pd.DataFrame(rng.normal(size=(600, len(names))), columns=names)
    study["V"] = pd.Categorical(np.minimum(np.arange(600) // 2, rare))
    study = noisy(study.assign(A=np.arange(600) % 2), np.arange(600) % 2 + study.L0)
    options = {"columns": {"L": names + ["V"] * bool(rare)}, "learner": "linear", "resamples": 40}
    iterated = cs.estimate(CONFOUNDED, EFFECT, study, **options)
    monkeypatch.setattr("causalsym.estimation.regressions.glm.WIDE", 1000)
    solved = cs.estimate(CONFOUNDED, EFFECT, study, **options)
    assert iterated.interval == pytest.approx(solved.interval, abs=1e-4)
    assert solved.interval[0] < 1 < solved.interval[1]


@pytest.mark.parametrize("others", [0, 25])
@pytest.mark.parametrize("learner", ["linear", "Y ~ A * ({})"])
def test_a_product_of_three_covariates_that_confounds_is_found(others, learner):
    """Treatment and risk both follow "two of three risk factors", which no pair's product shows."""
    rng, names = np.random.default_rng(0), [f"L{at}" for at in range(3 + others)]
    study = pd.DataFrame(rng.integers(2, size=(10_000, len(names))), columns=names)
    high = study[names[-3:]].sum(axis=1) > 1
    study["A"], study["Y"] = 1 * (rng.random((2, 10_000)) < [0.2 + 0.6 * high, 0.1 + 0.3 * high])
    with pytest.raises(cs.DataError, match="that it lacks"):
        value(EFFECT, study, learner.format(" + ".join(names)), columns={"L": names})


@pytest.mark.parametrize(
    "response", [lambda a: np.maximum(a - 5, 0), lambda a: abs(a - 5), lambda a: np.tanh(a - 5)]
)
def test_a_threshold_or_plateau_in_a_dose_is_refused_until_the_form_can_follow_it(response):
    c, own = np.random.default_rng(0).normal(size=(2, 4000))
    dose = (5 + c + 2 * own).clip(0, 10)
    study, learner = noisy(pd.DataFrame({"L": c, "A": dose}), response(dose) + c), "linear"
    for _ in range(4):
        try:
            found = value("TE(A=8, A=6; Y)", study, learner)
        except cs.DataError as error:
            learner = re.findall(r'such as "(.+)"', str(error))[0]
    assert "cr(A" in learner
    assert found == pytest.approx(response(8) - response(6), abs=0.06)


def test_an_effect_that_starts_at_the_subgroups_cut_needs_that_step():
    c, chance = np.random.default_rng(0).normal(size=(2, 4000))
    study = pd.DataFrame({"L": c, "A": 1 * (2 * chance < c)})
    study, query = noisy(study, 2 * study.A * (c > 1) + c), "E[Y(A=1) - Y(A=0) | L > 1]"
    for learner in "linear", "Y ~ A * (L + I(L**2))", "Y ~ A * cr(L, df=6)":
        with pytest.raises(cs.DataError, match="that it lacks"):
            value(query, study, learner)
    assert value(query, study, "Y ~ A * I(L > 1) + L") == pytest.approx(2, abs=0.1)


def test_the_advice_gives_a_few_numbered_sites_a_term_each():
    rng = np.random.default_rng(0)
    site = rng.integers(8, size=3000)
    study = pd.DataFrame({"L": site, "A": 1 * (rng.random(3000) < 0.2 + 0.6 * (site % 3 == 1))})
    study = noisy(study, study.A + 2 * (site % 3 == 1))
    with pytest.raises(cs.DataError, match="that it lacks") as refusal:
        value(EFFECT, study, "Y ~ A + L")
    for learner in advice(refusal):
        assert value(EFFECT, study, learner) == pytest.approx(1, abs=0.05)


def test_a_column_cannot_be_passed_to_the_function_of_its_own_name():
    rows = pd.DataFrame(np.random.default_rng(0).integers(3, size=(90, 3)), columns=[*"ACY"])
    with pytest.raises(cs.QueryError, match="C is both a function and a column"):
        cs.estimate("C -> {A Y}; A -> Y", "TE(A=1, A=0; Y)", rows, learner="Y ~ A + C(C)")
