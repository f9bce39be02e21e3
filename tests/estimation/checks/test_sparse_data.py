"""Intervals where rows, events or clusters are few."""

import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from causalsym.errors import DataError

GRAPH, EFFECT, RATIO = "L -> A -> Y; L -> Y", "TE(A=1, A=0; Y)", "E[Y(A=1)] / E[Y(A=0)]"


def trial(treated_events, control_events, size=400):
    place = np.arange(size)
    events = place // 2 < np.where(place % 2, treated_events, control_events)
    covariate = np.random.default_rng(0).normal(size=size)
    return pd.DataFrame({"L": covariate, "A": place % 2, "Y": 1 * events})


def wide(size, width, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(size, width))).add_prefix("x")
    return rows.assign(A=np.arange(size) % 2, Y=rng.normal(size=size)), {"L": list(rows)}


@pytest.mark.parametrize("learner", ["flexible", "Y ~ A + L"])
@pytest.mark.parametrize("query", [RATIO, "E[Y(A=1)]"])
def test_a_group_with_no_events_gets_no_interval_of_no_width(learner, query):
    with pytest.raises(DataError, match="200 rows of the data with A=1 all have the same outcome"):
        cs.estimate(GRAPH, query, trial(0, 30), learner=learner, resamples=40, folds=2)


def test_a_group_with_no_events_may_add_little_to_the_error():
    found = cs.estimate(GRAPH, EFFECT, trial(0, 30), learner="flexible", folds=2)
    assert found.interval == pytest.approx((-0.2, -0.1), abs=0.01)


def test_a_risk_ratio_from_two_events_has_the_textbook_interval():
    found = cs.estimate("A -> Y", RATIO, trial(2, 30), learner="flexible")
    factor = np.exp(1.96 * np.sqrt(1 / 2 + 1 / 30 - 2 / 200))
    assert found.interval == pytest.approx((2 / 30 / factor, 2 / 30 * factor), rel=0.05)


def test_the_error_in_a_small_sample_is_near_that_of_least_squares():
    ratios = []
    for seed in range(8):
        rows, columns = wide(30, 10, seed)
        design = np.column_stack([rows.A, rows[columns["L"]], np.ones(30)])
        noise = np.linalg.lstsq(design, rows.Y, rcond=None)[1][0] / (30 - 12)
        expected = np.sqrt(noise * np.linalg.inv(design.T @ design)[0, 0])
        found = cs.estimate(GRAPH, EFFECT, rows, columns=columns, learner="linear", resamples=200)
        ratios.append(found.standard_error / expected)
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)


def test_a_model_that_can_follow_every_row_or_event_gets_no_interval():
    rows, columns = wide(20, 18)
    with pytest.raises(DataError, match="20 coefficients and 20 rows"):
        cs.estimate(GRAPH, EFFECT, rows, columns=columns, learner="linear")
    rows, columns = wide(200, 6)
    rows["Y"], model = 1 * (rows.index < 5), "Y ~ A + " + " + ".join(columns["L"])
    with pytest.raises(DataError, match="8 coefficients and 5 rows with the rarer outcome"):
        cs.estimate(GRAPH, EFFECT, rows, columns=columns, learner=model)


def test_clusters_of_unequal_sizes_count_as_fewer():
    def width(sizes):
        site = np.repeat(np.arange(20), sizes)
        rows = pd.DataFrame({"site": site, "A": site % 2, "Y": np.sin(site)})
        found = cs.estimate("A -> Y", EFFECT, rows, cluster="site", learner="linear")
        return (found.interval[1] - found.interval[0]) / found.standard_error

    assert width([60] * 6 + [2] * 14) > 1.15 * width([20] * 20)
    with pytest.raises(DataError, match="one cluster of site has 85% of a group's rows"):
        width([100] * 2 + [2] * 18)


def banded(treated_events, control_events):
    rows = trial(treated_events, control_events)
    return rows.assign(L=1 * (rows.L > 0))


@pytest.mark.parametrize("levels", [None, {"Y": [0, 1]}])
@pytest.mark.parametrize("query", [RATIO, f"1 - {RATIO}", "P(Y(A=1) = 0)", "P(Y(A=1) > 0)"])
def test_counting_gives_a_group_with_no_events_no_interval_of_no_width(query, levels):
    with pytest.raises(DataError, match="give no standard error"):
        cs.estimate(GRAPH, query, banded(0, 30), levels=levels)


def test_counting_gives_a_risk_of_0_where_no_interval_is_asked_for():
    rows = banded(0, 30)
    assert cs.estimate(GRAPH, RATIO, rows, resamples=0).value == 0
    shares = rows.value_counts(normalize=True).reset_index()
    assert cs.estimate(GRAPH, RATIO, shares, weight="proportion").value == 0


def test_no_events_against_three_are_no_effect_but_against_thirty_they_are():
    with pytest.raises(DataError, match="200 rows of the data with A=1 all have the same outcome"):
        cs.estimate(GRAPH, EFFECT, banded(0, 3))
    found = cs.estimate(GRAPH, EFFECT, banded(0, 30))
    assert found.interval == pytest.approx((-0.2, -0.1), abs=0.01)


def test_no_events_give_no_indirect_effect_that_is_surely_0():
    with pytest.raises(DataError, match="all have the same outcome"):
        cs.estimate("A -> L -> Y; A -> Y", "NIE(A=0, A=1; Y; L)", banded(0, 30))


@pytest.mark.parametrize("learner", [None, "linear"])
def test_a_treatment_that_one_arm_cannot_get_is_not_refused(learner):
    rows = trial(60, 30).assign(Z=lambda rows: rows.A)
    graph, options = "Z -> A -> Y; A <-> Y", {"learner": learner, "resamples": 40}
    options |= {"monotone": [("Z", "A")], "levels": {"Z": [0, 1], "A": [0, 1]}}
    wald = cs.estimate(graph, "TE(Z=1, Z=0; Y) / TE(Z=1, Z=0; A)", rows, **options)
    assert wald.value == pytest.approx(0.15)
    with pytest.raises(DataError, match="Z=0 all have the same outcome in A"):
        cs.estimate(graph, "P(A(Z=1) = 1, A(Z=0) = 1)", rows, **options)  # Here it is the outcome.


def test_a_tiny_group_in_a_large_study_gets_a_wide_interval_or_none():
    rows = wide(500, 1)[0].rename(columns={"x0": "L"})
    with pytest.raises(DataError, match="a few rows carry this estimate"):
        cs.estimate(GRAPH, EFFECT, rows.assign(A=1 * (rows.index < 2)), learner="linear")
    rows["A"] = 1 * (rows.index < 6)
    found = cs.estimate("A -> Y", EFFECT, rows, learner="linear")
    assert found.standard_error == pytest.approx(rows.groupby("A").Y.sem()[1], rel=0.08)


def test_columns_that_describe_clusters_take_their_degrees_of_freedom():
    def estimate(sites, columns):
        rows = sites.loc[sites.index.repeat(10)].reset_index(names="site")
        options = {"columns": columns, "cluster": "site", "learner": "linear", "resamples": 200}
        return cs.estimate(GRAPH, EFFECT, rows, **options)

    ratios = []
    for seed in range(8):
        sites, columns = wide(14, 5, seed)
        design = np.column_stack([sites.A, sites[columns["L"]], np.ones(14)])
        noise = np.linalg.lstsq(design, sites.Y, rcond=None)[1][0] / (14 - 7)
        expected = np.sqrt(noise * np.linalg.inv(design.T @ design)[0, 0])
        ratios.append(estimate(sites, columns).standard_error / expected)
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)
    with pytest.raises(DataError, match="degrees of freedom among the 10 clusters"):
        estimate(*wide(10, 7))


@pytest.mark.parametrize("name", ["site", "copy"])
def test_a_term_for_each_cluster_costs_a_comparison_within_them_nothing(name):
    rows = wide(600, 1)[0].assign(site=lambda rows: rows.index // 20, Y=lambda rows: 5 + rows.Y)
    rows = rows.assign(Y=rows.Y + 3 * rows.A, copy="s" + rows.site.astype(str))
    plain, within = (
        cs.estimate(GRAPH, RATIO, rows, columns={"L": each}, cluster="site", learner="linear")
        for each in (["x0"], ["x0", name])
    )
    assert within.standard_error == pytest.approx(plain.standard_error, rel=0.03)


def matched_sets(controls, sets, seed):
    rng, name = np.random.default_rng(seed), np.arange(sets).repeat(1 + controls)
    treated = np.tile([1] + [0] * controls, sets)
    return pd.DataFrame({"L": name, "A": treated, "Y": treated + rng.normal(size=len(name))})


@pytest.mark.parametrize("controls", [1, 2])
def test_strata_with_one_treated_row_get_the_whole_standard_error(controls):
    rows = matched_sets(controls, 20, 0)
    frames = [rows.assign(Y=np.random.default_rng(s).normal(size=len(rows))) for s in range(20)]
    errors = [cs.estimate(GRAPH, EFFECT, f, resamples=200).standard_error for f in frames]
    assert np.mean(errors) == pytest.approx(np.sqrt((1 + 1 / controls) / 20), rel=0.1)


def schools(large):
    rng, school = np.random.default_rng(0), np.arange(30).repeat(20)
    treated, size = np.arange(600) % 2, np.where(school < large, 1500, 300) + school
    effect = treated * rng.normal(size=30)[school]
    return pd.DataFrame({"c": school, "L": size, "A": treated, "Y": effect + rng.normal(size=600)})


SURVEY = {"weight": "w", "weight_type": "survey"}
HEAVY = wide(400, 0)[0].assign(L=np.arange(400) // 200, w=[900.5] + [1.5] * 399)
LARGE = "E[Y(A=1) - Y(A=0) | L > 1000]"


@pytest.mark.parametrize(
    "query, rows, options, why",
    [
        (EFFECT, matched_sets(1, 2, 0), {}, "a few rows carry"),
        (EFFECT, matched_sets(10, 20, 0), {}, "strata with one or two rows in an arm"),
        (EFFECT, HEAVY, SURVEY, "a few rows carry"),
        ("P(Y(A=0) > 0)", HEAVY, SURVEY, "a few rows carry"),
        (LARGE, schools(2), {"cluster": "c"}, "a few clusters of c carry"),
        ("E[Y | L > 1000]", schools(2), {"cluster": "c"}, "a few clusters of c carry"),
        ("P(Y > 0 | L > 1000)", schools(2), {"cluster": "c"}, "a few clusters of c carry"),
    ],
)
def test_a_count_that_a_few_units_carry_has_a_value_and_no_interval(query, rows, options, why):
    graph = "A -> Y; L -> Y" if "1000" in query else GRAPH
    found = cs.estimate(graph, query, rows, **options)
    assert found.interval is None and why in str(found)
    assert found.value == cs.estimate(graph, query, rows, resamples=0, **options).value


def test_a_subgroup_of_five_clusters_has_the_interval_of_their_means():
    rows = schools(5)
    means = rows[rows.c < 5].groupby(["c", "A"]).Y.mean().unstack().diff(axis=1)[1]
    low, high = cs.estimate("A -> Y; L -> Y", LARGE, rows, cluster="c").interval
    assert (high - low) / 2 == pytest.approx(2.776 * means.sem(), rel=0.1)


@pytest.mark.parametrize("learner", ["linear", "flexible"])
def test_a_plain_mean_that_one_weight_carries_is_refused(learner):
    with pytest.raises(DataError, match="a few rows carry"):
        cs.estimate("Y", "E[Y]", HEAVY, learner=learner, **SURVEY)


def subgroup(events):
    rng, level = np.random.default_rng(0), np.linspace(0, 10, 600)
    outcome = np.where(level > 9, np.arange(600) >= 600 - 2 * events, rng.random(600) < 0.3)
    return pd.DataFrame({"L": level, "A": np.arange(600) % 2, "Y": 1 * outcome})


@pytest.mark.parametrize("learner", [None, "flexible"])
@pytest.mark.parametrize("query", ["E[Y(A=1) | L > 9]", "P(Y(A=1)=1 | L > 9)"])
def test_a_subgroup_is_judged_by_its_own_events(learner, query):
    graph, options = "A -> Y; L -> Y", {"learner": learner, "folds": 2}
    with pytest.raises(DataError, match=r"subgroup all have the same outcome in Y|a probability"):
        cs.estimate(graph, query, subgroup(0), **options)
    low, high = cs.estimate(graph, query, subgroup(28), **options).interval
    assert 0.7 < low < 28 / 30 < high <= 1


def thin(treated):
    counts = [540, 60, 540, 60, 711, 79, treated]
    return pd.DataFrame(
        {"L": [0] * 4 + [1] * 3, "A": [0, 0, 1, 1, 0, 0, 1], "Y": [0, 1] * 3 + [0]}
    ).assign(n=counts)


def test_a_thin_stratum_with_no_events_is_no_proof_of_an_effect():
    options = {"weight": "n", "weight_type": "counts"}
    found = cs.estimate(GRAPH, EFFECT, thin(10), **options)
    assert found.value == pytest.approx(-0.04)
    assert found.interval[1] == pytest.approx(-0.04 + 0.4 * (1 - 0.05**0.1), abs=0.02)
    assert cs.estimate(GRAPH, EFFECT, thin(400), **options).interval[1] < 0
    for learner in ("flexible", "Y ~ A * L"):
        with pytest.raises(DataError, match="10 rows of the data with A=1, L=1 all have the same"):
            cs.estimate(GRAPH, EFFECT, thin(10), learner=learner, resamples=40, **options)
