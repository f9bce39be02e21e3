import numpy as np
import pandas as pd
import pytest

import causalsym as cs

IV = "Z -> X -> Y; X <-> Y"
SLOPE = "TE(X=1, X=0; Y)"
SCHOOLING = "nearc4 -> educ -> lwage; educ <-> lwage"


def study(size=2000, strength=1.0, seed=0):
    z, u, a, b = np.random.default_rng(seed).normal(size=(4, size))
    x = strength * z + u + a + 3
    return pd.DataFrame({"Z": z, "X": x, "Y": 2 * x + 2 * u + b})


def estimate(graph, data, query=SLOPE, **more):
    return cs.estimate(graph, query, data, linear=True, **{"resamples": 200, **more})


def test_a_ratio_whose_divisor_may_be_zero_has_no_interval():
    data = study().assign(K=np.random.default_rng(1).normal(size=2000))
    graph, ratio = f"{IV}; X -> K", f"{SLOPE} / TE(X=1, X=0; K)"
    with pytest.raises(cs.CausalsymError, match="the ratio has no ends"):
        estimate(graph, data, ratio)
    assert estimate(graph, data, ratio, resamples=0).interval is None
    low, high = estimate(graph, data.assign(K=data.K + data.X), ratio).interval
    assert low < 2 < high


@pytest.mark.parametrize(("graph", "rare"), [(IV, "Z"), ("X -> Y", "X")])
def test_one_row_gives_no_interval(graph, rare):
    data = study().assign(**{rare: np.arange(2000) == 3})
    with pytest.raises(cs.CausalsymError, match="in fewer than 5 rows"):
        estimate(graph, data)


def test_the_returns_to_schooling(cases):
    data, query = cases / "data" / "card.csv", "TE(educ=1, educ=0; lwage)"
    plain = estimate(SCHOOLING, data, query, resamples=1000)
    assert plain.value == pytest.approx(0.1881, abs=5e-5)
    assert plain.interval == pytest.approx((0.144, 0.251), abs=0.008)  # Anderson and Rubin's
    covariates = f"{SCHOOLING}; {{black smsa south}} -> {{nearc4 educ lwage}}"
    given = estimate(covariates, data, query)
    assert given.value == pytest.approx(0.1345, abs=5e-5) and "Below 10" in str(given)
    assert given.answer.estimand.evaluate(data) == given.value
    chosen = estimate(
        f"{SCHOOLING}; black; smsa; south", data, query, adjust=["black", "smsa", "south"]
    )
    assert chosen.value == pytest.approx(given.value)


def test_mediation_with_covariates_that_are_words(cases):
    covariates = "depress1 econ_hard sex age occp marital nonwhite educ income"
    graph = f"{{{covariates}}} -> {{treat job_seek depress2}}; treat -> {{job_seek depress2}}"
    table = cs.decompose(
        f"{graph}; job_seek -> depress2",
        "NIE(treat=1, treat=0; depress2; job_seek)",
        cases / "data" / "jobs2.csv",
        linear=True,
        resamples=0,
    )
    assert table.pure_indirect.value == pytest.approx(-0.013733, abs=1e-6)
    assert table.pure_direct.value == pytest.approx(-0.036789, abs=1e-6)


def test_means_symbols_and_units():
    data = study()
    slope = np.cov(data.Z, data.Y)[0, 1] / np.cov(data.Z, data.X)[0, 1]
    found = estimate(IV, data, "E[Y | do(x)]", values={"x": 10})
    assert found.value == pytest.approx(data.Y.mean() + slope * (10 - data.X.mean()))
    assert found.interval[0] < 20 < found.interval[1]
    shifted = data * [1e-9, 1, 1e6] + [0, 1e6, 0]
    assert estimate(IV, shifted).value == pytest.approx(slope * 1e6)
    assert estimate("Y -> X; Z", data).value == 0


def test_counts_are_repeated_rows():
    data = study().round()
    table = data.value_counts().reset_index()
    counted = estimate(IV, table, weight="count", weight_type="counts")
    assert counted.value == pytest.approx(estimate(IV, data).value)
    assert counted.interval == pytest.approx(estimate(IV, data).interval)
    shares = table.assign(count=table["count"] / len(data))
    assert estimate(IV, shares, weight="count").interval is None


def test_several_instruments_and_proxies():
    a, b, u, *noise = np.random.default_rng(1).normal(size=(8, 20_000))
    x, m = a + u + noise[0], a + 2 * b + u + noise[1]
    data = pd.DataFrame({"A": a, "B": b, "X": x, "M": m, "Y": 3 * x - m + u + noise[2]})
    low, high = estimate("{A B} -> {X M} -> Y; X <-> Y <-> M <-> X", data).interval
    assert 2.9 < low < 3 < high < 3.1
    data = data.assign(Z=u + noise[3], W=u + noise[4], Y=3 * x + u + noise[2])
    assert estimate("U -> {X Y Z W}; X -> Y; U [latent]", data).value == pytest.approx(3, abs=0.05)


def test_intervals_cover():
    found = [estimate(IV, study(200, 0.6, seed)).interval for seed in range(60)]
    assert sum(low < 2 < high for low, high in found) >= 52
    assert np.median([high - low for low, high in found]) < 1.5


@pytest.mark.parametrize("more", [{}, {"adjust": []}])
@pytest.mark.parametrize("seed", range(4))
def test_a_clearly_stronger_instrument_is_taken(seed, more):
    noise = np.random.default_rng(100 + seed).normal(size=(2, 2000))
    data, graph = study(seed=seed).assign(A=noise[0], B=noise[1]), f"{IV}; {{A B}} -> X"
    for frame in (data, data.drop(columns="A")):
        found = estimate(graph, frame, **more)
        assert found.value == pytest.approx(data.Z.cov(data.Y) / data.Z.cov(data.X))
        assert str(found.answer.estimand) == "Cov(Z, Y) / Cov(Z, X)"


def test_among_equal_instruments_the_data_do_not_choose():
    names, rng = [f"G{at}" for at in range(10)], np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 10)), columns=names)
    data["X"] = 0.15 * data.sum(axis=1) + rng.normal(size=2000)
    data["Y"] = 2 * data.X + rng.normal(size=2000)
    graph = f"{{{' '.join(names)}}} -> X -> Y; X <-> Y"
    assert str(estimate(graph, data).answer.estimand) == "Cov(G0, Y) / Cov(G0, X)"


@pytest.mark.parametrize("resamples", [0, 1000])
def test_a_weak_instrument_is_refused(resamples):
    with pytest.raises(cs.DataError, match="the instrument Z is too weak for X: the first-stage F"):
        estimate(IV, study(strength=0), resamples=resamples)


@pytest.mark.parametrize(
    ("graph", "change", "more", "cause"),
    [
        (IV, lambda d: d.assign(X=np.where(d.X > 3, "high", "low")), {}, "needs X as a number"),
        (IV, lambda d: d.assign(Z=1), {}, "Z is 1 in every row"),
        (f"{IV} -> S", lambda d: d.assign(S=1), {}, "selected on it"),
        (IV, lambda d: d.assign(Y=d.Y.where(d.index > 4)), {}, "missing in 5 rows"),
        (IV, lambda d: d.drop(columns="Z"), {}, "no column Z"),
        (IV, lambda d: d.cov(), {}, "one row for each unit"),
        ("{Z W} -> {X Y}; X -> Y", lambda d: d.assign(W=2 * d.Z), {}, "Z is a linear function"),
        ("Z -> {X Y}; X -> Y", lambda d: d.assign(X=d.Z + 1), {}, "X is a linear function"),
        (f"{IV}; W -> {{Z Y}}", lambda d: d.assign(W=d.Z), {}, "Z is a linear function"),
        (IV, lambda d: d.assign(Z=d.index % 2, X=d.index // 2), {}, "too weak"),
        (IV, lambda d: d.assign(Z=d.index % 2, X=d.index // 2), {"resamples": 0}, "a divisor is 0"),
        (IV, lambda d: d, {"learner": "linear"}, "no learner"),
        (IV, lambda d: d, {"query": "TE(x, x*; Y)", "values": {"x": "a", "x*": 0}}, "is a number"),
        ("X -> Y; X <-> Y", lambda d: d, {}, "not identifiable"),
    ],
)
def test_bad_data_are_refused(graph, change, more, cause):
    with pytest.raises(cs.CausalsymError, match=cause):
        estimate(graph, change(study(100)), **more)


def test_incomplete_rows_can_be_left_out():
    data = study()
    gaps = data.assign(Y=data.Y.where(data.index > 4))
    # Neither a missingness graph nor censoring is advised, since a linear model takes neither.
    with pytest.raises(cs.CausalsymError, match=r"drop_missing=True.* to leave those rows out$"):
        estimate(IV, gaps)
    found = estimate(IV, gaps, drop_missing=True)
    assert found.value == pytest.approx(estimate(IV, data[5:]).value)
    assert "5 incomplete rows" in str(found)


@pytest.mark.parametrize("graph", ["X -> Y", "Z -> X -> Y; X <-> Y"])
def test_an_arm_with_no_events_gives_no_interval(graph):
    """At one risk of 0.5%, most arms of 100 have no event, and that is no evidence of an effect."""
    rows = pd.DataFrame({"Z": [0, 0, 1], "X": [0, 0, 1], "Y": [0, 1, 0], "n": [3980, 20, 100]})
    options = {"linear": True, "weight": "n", "weight_type": "counts"}
    with pytest.raises(cs.DataError, match=r"100 rows .* all have the same outcome in Y"):
        cs.estimate(graph, "TE(X=1, X=0; Y)", rows, **options)
    common = cs.estimate(graph, "TE(X=1, X=0; Y)", rows.assign(n=[100, 100, 2000]), **options)
    assert common.value == pytest.approx(-0.5)


@pytest.mark.parametrize(
    ("query", "treated"),
    [
        ("E[Y | do(X=0)]", [0, 1] * 30),
        ("E[Y | do(X=0)] / E[Y | do(X=1)]", [0, 1] * 30),
        ("TE(X=1, X=0; Y)", [0] * 57 + [1, 1, 2]),
    ],
)
def test_an_arm_with_no_events_is_judged_by_what_is_asked(query, treated):
    rows = pd.DataFrame({"X": [0] * 60 + [1] * 60, "Y": [0] * 60 + treated})
    with pytest.raises(cs.DataError, match=r"60 rows .* X=0 all have the same outcome in Y"):
        cs.estimate("X -> Y", query, rows, linear=True)
    assert cs.estimate("X -> Y", "E[Y | do(X=1)]", rows, linear=True).interval[0] > 0


@pytest.mark.parametrize("query", ["TE(M=2, M=1; Y)", "NIE(A=1, A=0; Y; M)"])
def test_a_cause_with_categories_has_no_one_slope(query):
    rng = np.random.default_rng(0)
    a, m = rng.integers(2, size=500), rng.integers(1, 4, 500)
    data = pd.DataFrame({"A": a, "M": pd.Categorical(m), "Y": (m == 2) + rng.normal(size=500)})
    with pytest.raises(cs.DataError, match="gives M one slope, but in the data it holds 3"):
        estimate("A -> M -> Y; A -> Y", data, query)
    found = estimate("M -> Y", data[data.M != 3], "TE(M=2, M=1; Y)")
    assert found.value == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("sign", "-/")
def test_what_linearity_forces_is_no_estimate(sign):
    graph, data = "Z -> X -> Y; Z -> Y", study()
    with pytest.raises(cs.QueryError, match="every linear model gives"):
        estimate(graph, data, f"TE(X=1, X=0; Y | Z=1) {sign} TE(X=1, X=0; Y | Z=0)")
    assert estimate(graph, data, "TE(X=1, X=0; Z)").value == 0


def test_censoring_is_not_taken_for_selection():
    data = study().assign(X=lambda d: (d.X > 3) * 1, Y=lambda d: d.Y.where(d.X == 0))
    with pytest.raises(cs.DataError, match=r"in every complete row.*leave out linear=True"):
        estimate("Z -> X -> Y; Z -> Y", data, "E[Y_<X=0>]", drop_missing=True)


@pytest.mark.parametrize(("column", "cause"), [("Z", "Y"), ("Z", "X"), ("Y", "X")])
def test_gaps_that_go_with_the_noise_are_not_dropped(column, cause):
    data = study()
    gaps = data.assign(**{column: data[column].where(data[cause] < data[cause].median())})
    with pytest.raises(cs.CausalsymError, match=r"could bias the result; fill in the values$"):
        estimate(IV, gaps)
    with pytest.raises(cs.CausalsymError, match="would bias the result"):
        estimate(IV, gaps, drop_missing=True)


def test_gaps_that_go_with_a_regressor_are_dropped_for_a_slope_only():
    data = study().assign(Y=lambda d: (2 * d.X + d.Z).where(d.Z < 0.5))
    graph = "Z -> X -> Y; Z -> Y"
    assert estimate(graph, data, drop_missing=True).value == pytest.approx(2)
    with pytest.raises(cs.CausalsymError, match="would bias the result"):
        estimate(graph, data, "E[Y_<X=0>]", drop_missing=True)


def test_a_complete_instrument_is_not_left_for_one_with_biased_gaps():
    a, b, u, noise = np.random.default_rng(0).normal(size=(4, 3000))
    x = a / 4 + b + u
    y = 2 * x + 0.8 * u + 0.6 * noise
    data = pd.DataFrame({"A": a, "B": np.where(y > 1, np.nan, b), "X": x, "Y": y})
    low, high = estimate("{A B} -> X -> Y; X <-> Y", data, drop_missing=True).interval
    assert low < 2 < high


@pytest.mark.parametrize("graph", ["X -> Y", IV])
def test_many_covariates_get_the_same_interval_from_residuals(monkeypatch, graph):
    names = [f"L{at}" for at in range(8)]
    covariates = np.random.default_rng(1).normal(size=(400, 8))
    covariates[:, 1] = covariates[:, 0] + 1e-3 * covariates[:, 1]
    data = study(400).join(pd.DataFrame(covariates, columns=names))
    graph += f"; {{{' '.join(names)}}} -> {{X Y {'Z' * (graph == IV)}}}"
    whole = estimate(graph, data)
    monkeypatch.setattr("causalsym.estimation.regressions.glm.WIDE", 3)
    refitted = estimate(graph, data)
    assert refitted.interval == pytest.approx(whole.interval, rel=1e-7)
    assert refitted.interval != whole.interval
