import json
import random

import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from causalsym.assumptions import engine
from causalsym.assumptions.equations import eliminations
from causalsym.cli import main
from causalsym.language.expressions import count_terms
from causalsym.models.premises import meets_assumption
from causalsym.models.sampling import random_model
from tests.assumptions.oracle import check_assumed_answer, check_no, check_yes

BOW = "X -> Y; X <-> Y"
IV = "Z -> X -> Y; X <-> Y"
IV_W = IV + "; W -> {Z X Y}"
HIDDEN_IV = "U [latent]; Z -> X -> Y; U -> {X Y}"
LATE = "LATE(X=1, X=0; Y; Z)"
COMPLY = {"levels": {"X": 2, "Z": 2}, "monotone": [("Z", "X")]}
RISES = "X_<Z=1> >= X_<Z=0>"
IGNORABLE = "Y_<x> ⫫ X | W"
SEQUENTIAL = ["Y_<x*, m>, M_<x> ⫫ X | W", "Y_<x*, m> ⫫ M_<x> | X=x, W"]
TRENDS = "E[Y1_<T=0> - Y0 | T=1] = E[Y1_<T=0> - Y0 | T=0]"
ETT = "ETT(T=1, T=0; Y1)"
CONFOUNDED = "W -> {X Y}; X -> Y; W <-> X"
MEDIATED = "W -> {X M Y}; X -> M -> Y; X -> Y"


def check_in(truth, answer, monotone=()):
    graph, rng = cs.Graph(truth), random.Random(0)
    model = random_model(graph, rng, {"Y": 3}, monotone=monotone)
    assert all(meets_assumption(model, node, graph) for node in answer.problem.assumptions)
    assert check_yes(answer, model, rng, draws=40)


@pytest.mark.parametrize(
    ("truth", "graph", "query", "assume"),
    [
        (CONFOUNDED, None, "E[Y_<x>]", IGNORABLE),
        (CONFOUNDED, CONFOUNDED + "; X <-> Y", "ETT(x, x*; Y)", IGNORABLE),
        (CONFOUNDED, None, "TE(X=1, X=0; Y)", "E[Y_<x> | x*, w] = E[Y_<x> | w]"),
        (MEDIATED, None, "NDE(x, x*; Y; M)", SEQUENTIAL),
        (MEDIATED, None, "NIE(X=1, X=0; Y=1; M)", "; ".join(SEQUENTIAL)),
        (
            "A -> L -> B -> Y; A -> {B Y}; L <-> Y",
            None,
            "E[Y_<a, b>]",
            ["Y_<a, b> ⫫ A", "Y_<a, b> ⫫ B | A, L"],
        ),
    ],
)
def test_a_formula_has_the_value_of_its_query(truth, graph, query, assume):
    answer = cs.identify(graph, query, assume=assume)
    check_in(truth, answer)
    assert cs.verify(answer.derivation).valid and cs.verify(answer.to_json()).valid


@pytest.mark.parametrize(
    ("truth", "graph", "query", "assume", "terms"),
    [
        (IV, IV, LATE, None, 4),
        (IV_W, IV_W, LATE, None, 6),
        (IV_W, IV_W, "LATE(X=1, X=0; Y=1; Z | w)", None, 4),
        (IV, IV, "LATE(x, x*; Y; z, z*)", None, 4),
        (IV, IV, "TE(Z=1, Z=0; Y | X_<Z=1>=1, X_<Z=0>=0)", None, 4),
        (IV, IV, "E[Y_<X=1> | X_<Z=1>=1, X_<Z=0>=1]", None, 1),
        (IV, IV, LATE, [RISES], 4),
        (IV_W, None, LATE, [RISES, "Y_<x>, X_<z> ⫫ Z | W"], 6),
        (IV, IV + "; Z -> Y", LATE, [RISES, "Y_<z, x> = Y_<x>"], 4),
    ],
)
def test_principal_strata_get_short_formulas(truth, graph, query, assume, terms):
    monotone = None if assume else COMPLY["monotone"]
    answer = cs.identify(graph, query, assume=assume, levels=COMPLY["levels"], monotone=monotone)
    assert count_terms(answer.estimand.tree) == terms
    check_in(truth, answer, COMPLY["monotone"])
    assert cs.verify(answer.to_json()).valid


def test_equations_are_not_solved_in_a_circle(monkeypatch):
    met = []
    monkeypatch.setattr(engine, "eliminations", lambda *own: met.append(own) or eliminations(*own))
    same = "E[Y_<X=1> - Y_<X=0> | u] = E[Y_<X=1> - Y_<X=0>]"
    cs.identify(HIDDEN_IV, "TE(X=1, X=0; Y)", assume=same)
    assert 0 < len(met) < 20


def test_the_printed_derivation_of_walds_ratio_verifies():
    assert cs.verify(cs.identify(IV, LATE, **COMPLY).derivation).valid


def test_late_needs_monotonicity_and_compliers():
    assert cs.identify(IV, LATE, levels=COMPLY["levels"]).status == "not identifiable"
    defiers = cs.identify(IV, "LATE(X=0, X=1; Y; Z)", levels=COMPLY["levels"], assume=RISES)
    assert defiers.status == "undefined" and cs.verify(defiers.to_json()).valid


@pytest.mark.parametrize(
    ("query", "levels", "message"),
    [
        ("LATE(X=1, X=0; Y)", None, "LATE is written"),
        ("LATE(X=1, X=0; Y; Z=1)", None, "LATE is written"),
        ("LATE(X=1, X=0; Y; X)", None, "cannot be the treatment"),
        (LATE, {"Z": 3}, "say which two"),
    ],
)
def test_a_late_with_no_one_meaning_is_refused(query, levels, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.identify(IV, query, levels=levels)


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 8, 9])
def test_random_questions(seed):
    assert check_assumed_answer(f"s{seed}") in ("identified", "not identifiable")


def test_the_answer_lists_only_what_its_proof_used():
    answer = cs.identify(None, "E[Y_<x>]", assume=["V ⫫ W", IGNORABLE])
    assert [line for line in answer.assumptions if "⫫" in line] == [f"Assumed: {IGNORABLE}."]
    assert not any("graph" in line for line in answer.assumptions)
    report = answer.report()
    assert "The graph" not in report and "Assumed:\n\\begin{align*}" in report


@pytest.mark.parametrize(
    ("graph", "query", "assume"),
    [
        (None, "E[Y_<x>]", None),
        (None, "TE(T=1, T=0; Y1)", TRENDS),
        (None, "E[Y_<X=1>]", "Y_<X=0> ⫫ X | W"),
        (None, "NDE(x, x*; Y; M)", SEQUENTIAL[0]),
        (BOW, "TE(X=1, X=0; Y)", "Y_<X=1> >= Y_<X=0>"),
    ],
)
def test_a_no_has_two_models_of_the_assumptions(graph, query, assume):
    answer = cs.identify(graph, query, assume=assume)
    check_no(answer)
    assert answer.witness.kind == "weak assumptions" and cs.verify(answer.to_json()).valid


@pytest.mark.parametrize(
    ("graph", "query", "assume"),
    [
        (BOW, "TE(X=1, X=0; Y)", "Y_<X=1> - Y_<X=0> = τ"),
        (BOW, "P(y | do(x))", "(Y ⫫ X) in G_<out(X)>"),
        # Each gives Wald's ratio, wherever the instrument is not idle.
        (
            IV,
            "ETT(X=1, X=0; Y)",
            "E[Y_<X=1> - Y_<X=0> | X=1, Z=1] = E[Y_<X=1> - Y_<X=0> | X=1, Z=0]",
        ),
        (
            IV,
            LATE,
            "E[Y_<X=1> - Y_<X=0> | X_<Z=1>=1, X_<Z=0>=0] "
            "= E[Y_<X=1> - Y_<X=0> | X_<Z=1>=0, X_<Z=0>=1]",
        ),
        (HIDDEN_IV, "TE(X=1, X=0; Y)", "E[X_<Z=1> - X_<Z=0> | u] = E[X_<Z=1> - X_<Z=0>]"),
    ],
)
def test_a_hedge_proves_nothing_under_assumptions(graph, query, assume):
    assert cs.identify(graph, query, assume=assume, levels={"X": 2}).status != "not identifiable"


def test_an_equation_is_not_divided_by_what_may_be_zero():
    answer = cs.identify(None, "E[Y_<X=0> | X=1]", assume="E[Y_<X=0> | X=1] (E[W] - 1) = 0")
    assert answer.status == "unknown"


def test_no_graph_gives_no_order():
    assert not cs.identify(None, "E[W_<x>]", assume=IGNORABLE)


@pytest.mark.parametrize(
    ("graph", "arguments", "message"),
    [
        (None, {"assume": ["P(X=1) = 0.3", "P(X=1) = 0.4"]}, "contradicts"),
        ("X; Y", {"assume": "TE(X=1, X=0; Y) = 1"}, "contradicts"),
        (IV, {"assume": ["X_<Z=0> = 0", "X_<Z=0> = 1"]}, "contradicts"),
        (BOW, {"assume": ["P(Y=1) > 0.5", "P(Y=1) < 0.2"]}, "contradicts"),
        (BOW, {"assume": [3]}, "assume takes statements"),
        (BOW, {"assume": "y != y*"}, "does not leave open"),
        (BOW, {"assume": "Y_<x> ⫫ X", "linear": True}, "no further assumptions"),
        (None, {"assume": IGNORABLE, "adjust": "V"}, "adjusting for V"),
    ],
)
def test_bad_assumptions_are_refused(graph, arguments, message):
    with pytest.raises(cs.QueryError, match=message):
        cs.identify(graph, "E[Y_<x>]", **arguments)


@pytest.mark.parametrize(
    ("query", "change"),
    [
        ("E[Y_<x>]", {"assume": None}),
        ("E[Y_<x>]", {"assume": ["Y_<x> ⫫ X"]}),
        ("E[Y_<x>]", {"assume": [IGNORABLE, "Y ⫫ W"]}),
        ("E[Y_<x>]", {"assumptions": []}),
        ("E[Y_<x>]", {"graph": "W -> X -> Y"}),
        ("E[Y_<x>]", {"assume": [IGNORABLE, "W > 1", "W < 0"], "derivation": None}),
        ("P(Y_<x>=y, Y_<x*>=y*)", {"assume": [IGNORABLE, "Y_<x> = Y_<x*>"], "assumptions": None}),
    ],
)
def test_tampering_is_caught(query, change):
    saved = json.loads(cs.identify(None, query, assume=IGNORABLE).to_json())
    assert cs.verify(json.dumps(saved)).valid
    try:
        assert not cs.verify(json.dumps(saved | change)).valid
    except cs.CausalsymError as error:
        assert "contradicts" in str(error) or "never both" in str(error)


def test_a_proof_from_the_graph_cannot_pass_for_one_with_none():
    saved = json.loads(cs.identify("X -> Y", "E[X_<y>]").to_json())
    saved |= {"graph": None, "variables": ["X", "Y"], "derivation": None, "assumptions": None}
    assert cs.verify(json.dumps(saved)).status == "refuted"


def test_the_compliers_effect_is_offered_only_where_it_is_identified():
    def offers(graph, **premises):
        remedies = cs.identify(graph, "TE(X=1, X=0; Y)", **premises).remedies
        return "compliers" in str(remedies)

    assert offers(IV) and offers(IV_W)
    assert not offers(IV, levels={"X": 3}) and not offers("Z <-> X -> Y; X <-> Y")


@pytest.mark.parametrize("stated", ["Z ⫫ X", "X_<z> = X"])
def test_an_instrument_that_is_assumed_idle_is_not_offered(stated):
    answer = cs.identify(IV, "TE(X=1, X=0; Y)", assume=stated, levels={"X": 2, "Z": 2})
    assert not answer and "instrument" not in str(answer.remedies)


def test_a_linear_model_is_not_offered_beside_assumptions():
    remedies = str(cs.identify(IV, "TE(X=1, X=0; Y)", assume=RISES, levels={"X": 2}).remedies)
    assert "Z is an instrument" in remedies and "linear" not in remedies


@pytest.mark.parametrize("stated", ["P(X=1 | Z=0) = 0", "P(X=0 | Z=0) = 1", "E[X | Z=0] = 0"])
def test_one_sided_noncompliance_as_a_probability(stated):
    answer = cs.identify(IV, "ETT(X=1, X=0; Y)", assume=stated, levels={"X": 2, "Z": 2})
    # Half the units comply and gain 3. Untreated they have 1, and the others 5.
    rows = pd.DataFrame([(0, 0, 1), (0, 0, 5), (1, 1, 4), (1, 0, 5)], columns=["Z", "X", "Y"])
    assert answer.estimand.evaluate(rows) == pytest.approx(3)
    assert cs.verify(answer.to_json()).valid


def test_bounds_refuse_rows_that_an_assumption_rules_out():
    levels = dict.fromkeys("ZXY", 2)
    bounds = cs.identify(IV, "TE(X=1, X=0; Y)", assume="X_<Z=0> = 0", levels=levels).bounds
    rows = pd.DataFrame([(0, 0, 0), (0, 0, 1), (1, 1, 1), (1, 0, 0)], columns=["Z", "X", "Y"])
    assert bounds.evaluate(rows) == pytest.approx((0, 0.5))
    with pytest.raises(cs.DataError, match=r"P\(X=1, Y=0 \| Z=0\) <= 0"):
        bounds.evaluate(rows.assign(X=[1, 0, 1, 0]))


def test_equations_are_met_in_causal_order():
    stated = ["P(X=1 | Z=1) = 0.8", "P(X=1) = 0.5", "P(Z=1) = 0.4"]
    assert cs.identify(IV, "E[Y_<z>]", assume=stated, levels=dict.fromkeys("ZXY", 2))


def test_assumptions_with_no_known_model_give_no_verdict(monkeypatch):
    saved = cs.identify(BOW, "E[Y_<x>]", assume="Y_<x> ⫫ X").to_json()
    monkeypatch.setattr("causalsym.verification.granting.has_example", lambda theorem: False)
    answer = cs.identify(BOW, "E[Y_<x>]", assume="Y_<x> ⫫ X", levels={"X": 2, "Y": 2})
    assert answer.status == "unknown" and "no model was found" in answer.reason
    assert not answer.remedies and answer.report()
    assert {cs.verify(text).status for text in (saved, answer.to_json())} == {"unknown"}
    with pytest.raises(cs.QueryError, match="no bounds"):
        _ = answer.bounds


@pytest.fixture(scope="module")
def units():
    rng, n = np.random.default_rng(0), 2000
    u, z = rng.normal(size=n), rng.integers(0, 2, n)
    x, before = (u + z > 0.5).astype(int), 5 * u + rng.normal(size=n)
    after = before + 2 * x + rng.normal(size=n)
    return pd.DataFrame({"Z": z, "X": x, "T": x, "Y0": before, "Y1": after, "Y": after})


@pytest.mark.parametrize("learner", [None, "linear"])
def test_estimates_match_the_textbook(units, learner):
    change = (units.Y1 - units.Y0).groupby(units["T"])
    found = cs.estimate(None, ETT, units, assume=TRENDS, learner=learner)
    assert found.value == pytest.approx(change.mean().diff().iloc[1])
    assert found.standard_error == pytest.approx((change.sem() ** 2).sum() ** 0.5, rel=0.1)
    arms = units.groupby("Z").mean().diff().iloc[1]
    wald = cs.estimate(IV, LATE, units, learner=learner, **COMPLY)
    assert wald.value == pytest.approx(arms.Y / arms.X) and "so F is" in str(wald)


def test_a_weak_or_negative_first_stage_is_refused(units):
    with pytest.raises(cs.DataError, match="too weak"):
        cs.estimate(IV, LATE, units.assign(Z=np.arange(len(units)) % 2), **COMPLY)
    with pytest.raises(cs.DataError, match="cannot be negative"):
        cs.estimate(IV, LATE, units.assign(Z=1 - units.Z), **COMPLY)


def test_the_compliers_ratio_of_means(units):
    treated, control = (f"E[Y_<X={x}> | X_<Z=1>=1, X_<Z=0>=0]" for x in (1, 0))
    y = units.Y + 10
    found = cs.estimate(IV, f"{treated} / {control}", units.assign(Y=y), resamples=0, **COMPLY)
    above, below = ((y * x).groupby(units.Z).mean().diff().iloc[1] for x in (units.X, units.X - 1))
    assert found.value == pytest.approx(above / below)


@pytest.mark.parametrize("covariate", ["", "; W -> {Z X Y}"])
@pytest.mark.parametrize("outcome", ["Y_<X=1>", "W"])
def test_a_learner_gives_no_mean_of_an_empty_stratum(units, covariate, outcome):
    one_sided = units.assign(X=units.X * units.Z, W=np.arange(len(units)) % 2)
    graph, options = f"{IV}; W -> Y{covariate}", {"learner": "linear", "resamples": 0, **COMPLY}
    with pytest.raises(cs.DataError, match="no unit is in the stratum"):
        cs.estimate(graph, f"E[{outcome} | X_<Z=0>=1]", one_sided, **options)
    assert cs.estimate(IV, LATE, one_sided, **options).value > 0


def test_a_learner_gives_no_mean_of_a_stratum_that_is_empty_in_a_group(units):
    w = np.arange(len(units)) % 2
    data = units.assign(X=units.X * (units.Z | w), W=w)
    options = {"learner": "linear", "resamples": 0, **COMPLY}
    with pytest.raises(cs.DataError, match="no unit is in the stratum"):
        cs.estimate(IV_W, "E[Y_<X=1> | X_<Z=0>=1, W=0]", data, **options)
    with pytest.raises(cs.DataError, match="no unit is in the stratum"):
        cs.estimate(IV_W, "E[Y_<X=1> | X_<Z=0>=1, w]", data, values={"w": 0}, **options)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_one_sided_trial_with_covariates_gives_two_stage_least_squares(units, sign):
    """For one of the signs, the line puts the controls' chance of treatment just below 0."""
    data = units.assign(X=units.X * units.Z, W=units.Y0 + sign * 0.2 * units.Z)
    found = cs.estimate(IV_W, LATE, data, learner="linear", resamples=0, **COMPLY)
    assert found.value == pytest.approx(
        cs.estimate(IV_W, "TE(X=1, X=0; Y)", data, linear=True, resamples=0).value
    )


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("P(X_<Z=1>=1, X_<Z=0>=0)", "no probability can be"),
        ("PN(Z=1, Z=0; X=1, X=0)", "no probability can be"),
        ("E[Y_<X=1> | X_<Z=1>=1, X_<Z=0>=0] / E[Y_<X=0> | X_<Z=1>=1, X_<Z=0>=0]", "be negative"),
    ],
)
def test_a_negative_share_is_refused_wherever_it_stands(units, query, error):
    with pytest.raises(cs.DataError, match=error):
        cs.estimate(IV, query, units.assign(Z=1 - units.Z, Y=units.Y + 10), **COMPLY)


def test_decompose_with_no_graph_matches_the_graph(units):
    data = units.assign(M=(units.Y0 + units.X > 0) * 1, W=np.arange(len(units)) % 2)
    query = "NDE(X=1, X=0; Y; M)"
    stated = cs.decompose(None, query, data, assume=SEQUENTIAL, resamples=0)
    drawn = cs.decompose(MEDIATED, query, data, resamples=0)
    assert stated.pure_direct.value == pytest.approx(drawn.pure_direct.value)
    assert stated.pure_indirect.value == pytest.approx(drawn.pure_indirect.value)


def test_the_command_line_estimates_with_no_graph(units, tmp_path, capsys):
    units.to_csv(file := tmp_path / "units.csv", index=False)
    with pytest.raises(SystemExit):
        main(["estimate", "none", ETT, str(file), "--assume", TRENDS, "--resamples", "0"])
    change = (units.Y1 - units.Y0).groupby(units["T"]).mean().diff().iloc[1]
    assert f"{change:.6f}" in capsys.readouterr().out
