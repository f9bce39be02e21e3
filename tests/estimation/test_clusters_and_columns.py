import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import causalsym as cs
from causalsym.estimation.intervals import t_quantile
from tests.estimation.studies import CONFOUNDED, EFFECT, confounded

LEARNERS = [True, None, "linear", "Y ~ A * L", (LinearRegression(), LogisticRegression())]


@pytest.mark.parametrize("learner", LEARNERS)
def test_copies_of_a_unit_in_one_cluster_add_nothing(learner):
    study = confounded(400).rename_axis("school").reset_index()
    study["Y"] += np.random.default_rng(0).normal(size=400)
    options = {"linear" if learner is True else "learner": learner, "resamples": 400}
    alone = cs.estimate(CONFOUNDED, EFFECT, study, **options)
    copied = cs.estimate(CONFOUNDED, EFFECT, pd.concat([study] * 9), cluster="school", **options)
    assert copied.standard_error == pytest.approx(alone.standard_error, rel=0.12)
    assert np.ptp(copied.interval) == pytest.approx(np.ptp(alone.interval), rel=0.15)
    assert "The clusters of school are sampled independently" in str(copied)
    assert copied.samples[0].coding["school"] == "as 400 clusters"


def test_the_flexible_learner_does_not_learn_clusters_by_heart():
    """Treatment and covariate belong to the school, so its pupils tell no more than its means."""
    rng = np.random.default_rng(0)
    schools = pd.DataFrame({"school": range(60), "L": rng.normal(size=60), "A": [0, 1] * 30})
    schools["Y"] = schools.A + schools.L + rng.normal(size=60)
    pupils = pd.concat([schools] * 20).assign(Y=lambda d: d.Y + rng.normal(size=1200) / 4)
    options = {"learner": "flexible", "folds": 3}
    alone = cs.estimate(CONFOUNDED, EFFECT, schools, **options)
    found = cs.estimate(CONFOUNDED, EFFECT, pupils, cluster="school", **options)
    assert found.value == pytest.approx(alone.value, abs=alone.standard_error)
    assert found.standard_error == pytest.approx(alone.standard_error, rel=0.2)


@pytest.mark.parametrize("in_pipeline, cv", [(False, GroupKFold(2)), (True, 2)])
def test_a_learner_is_tuned_on_whole_clusters(in_pipeline, cv):
    """Tuned on copies of its own rows, it would take one neighbour and double the variance."""
    rng = np.random.default_rng(0)
    study = pd.DataFrame({"L": rng.random(300), "A": [0, 1] * 150, "Y": rng.normal(size=300)})
    copies = pd.concat([study.assign(id=study.index)] * 5)
    tuned = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 100]}, cv=cv)
    pair = make_pipeline(tuned) if in_pipeline else tuned, LogisticRegression()
    found = cs.estimate(CONFOUNDED, EFFECT, copies, learner=pair, cluster="id", folds=3)
    assert found.standard_error == pytest.approx(2 / np.sqrt(300), rel=0.15)


def test_folds_keep_a_cluster_whole():
    """A copy of each row in another fold would let the nearest neighbour predict it exactly."""
    rng = np.random.default_rng(0)
    study = pd.DataFrame({"L": rng.random(400), "A": [0, 1] * 200, "Y": rng.normal(size=400)})
    copies = pd.concat([study.assign(id=study.index)] * 5)
    pair = KNeighborsRegressor(1), LogisticRegression()
    alone = cs.estimate(CONFOUNDED, EFFECT, study, learner=pair)
    copied = cs.estimate(CONFOUNDED, EFFECT, copies, learner=pair, cluster="id")
    assert copied.standard_error == pytest.approx(alone.standard_error, rel=0.15)


@pytest.mark.parametrize("learner", [None, "flexible"])
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"school": np.arange(200) % 4}, "school has 4 levels"),
        ({"school": [None, *range(199)]}, "school of the data is missing"),
        ({"school": np.arange(200) // 10, "A": np.arange(200) < 20}, "A=1 occurs in 2 of the"),
        ({"School2": 1}, "no column school"),
    ],
)
def test_a_bad_column_of_clusters_is_named(learner, column, message):
    with pytest.raises(cs.DataError, match=message):
        cs.estimate(
            CONFOUNDED, EFFECT, confounded(200).assign(**column), cluster="school", learner=learner
        )


def test_the_quantiles_of_t():
    from scipy.stats import t

    for freedom in (4, 9, 100):
        assert t_quantile(0.95, freedom) == pytest.approx(t.ppf(0.975, freedom), rel=0.005)


def wide(rows=3000):
    rng = np.random.default_rng(0)
    study = pd.DataFrame(rng.integers(0, 2, (rows, 2)), columns=["sex", "old"])
    for name in ("treat", "fit", "calm", "score"):
        study[name] = 1 * (rng.random(rows) < 0.25 + 0.1 * study.sum(axis=1))
    return study


GROUPS = {"L": ["sex", "old"], "A": "treat", "M": ("fit", "calm"), "Y": ["score"]}
MEDIATION = "L -> {A M Y}; A -> M -> Y; A -> Y"


@pytest.mark.parametrize("learner", [None, LinearRegression()])
@pytest.mark.parametrize("query", ["TE(a, a*; Y)", "NIE(a, a*; Y; M)", "IDE(a, a*; Y; M)"])
def test_a_node_for_several_columns_is_their_combination(query, learner):
    study, options = wide(), {"values": {"a": 1, "a*": 0}, "resamples": 0}
    joined = pd.DataFrame(
        {
            "L": 2 * study.sex + study.old,
            "A": study.treat,
            "M": 2 * study.fit + study.calm,
            "Y": study.score,
        }
    )
    found = cs.estimate(MEDIATION, query, study, columns=GROUPS, learner=learner, **options)
    expected = cs.estimate(MEDIATION, query, joined, **options)
    assert found.value == pytest.approx(expected.value, abs=2e-3 if learner else 1e-12)
    assert found.query == expected.query
    assert "L as sex and old" in str(found)


def test_a_column_may_be_called_like_a_node_that_is_given_others():
    study = wide().rename(columns={"sex": "L", "old": "A"})
    columns = {"L": ["L", "A"], "A": "treat", "Y": "score"}
    expected = cs.estimate(CONFOUNDED, EFFECT, wide(), columns={**columns, "L": ["sex", "old"]})
    assert cs.estimate(CONFOUNDED, EFFECT, study, columns=columns).value == pytest.approx(
        expected.value
    )


def test_the_keys_of_several_tables_name_the_nodes():
    data = {"P(Y | do(A), L)": wide(), "P(L)": wide(500)}
    columns = {name: GROUPS[name] for name in "LAY"}
    found = cs.estimate(CONFOUNDED, "E[Y_<A=1>]", data, columns=columns, resamples=0)
    means = wide().query("treat == 1").groupby(["sex", "old"]).score.mean()
    assert found.value == pytest.approx(
        (means * wide(500).value_counts(["sex", "old"])).sum() / 500
    )


@pytest.mark.parametrize(
    ("query", "columns", "message"),
    [
        ("TE(A=1, A=0; Y | L=1)", GROUPS, "L stands for several columns"),
        ("sum_<l> l P(l)", GROUPS, "L stands for several columns"),
        ("E[M_<A=1>]", GROUPS, "M stands for several columns"),
        (EFFECT, {**GROUPS, "M": ["sex"]}, "sex is listed for M, but is in L too"),
        (EFFECT, {"L": ["sex", "Y"]}, "a node of the graph too"),
        (EFFECT, {"K": ["sex"]}, "K"),
        (EFFECT, {"L": []}, "must list some names for L"),
        (EFFECT, {**GROUPS, "L": ["sex", "odl"]}, "no column odl .* did you mean old"),
    ],
)
def test_bad_columns_are_named(query, columns, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.estimate(MEDIATION, query, wide(200), columns=columns)


PAIR = LinearRegression(), LogisticRegression()


@pytest.mark.parametrize("learner", ["linear", PAIR])
def test_the_clusters_may_be_adjusted_for(learner):
    rng = np.random.default_rng(0)
    school = np.arange(1200) // 60
    level = rng.normal(size=20)[school]
    a = 1 * (rng.logistic(size=1200) < level)
    study = pd.DataFrame({"school": school, "A": a, "Y": a + 3 * level + rng.normal(size=1200)})
    options = {"columns": {"L": "school"}, "cluster": "school", "resamples": 40}
    found = cs.estimate(CONFOUNDED, EFFECT, study, learner=learner, **options)
    assert found.value == pytest.approx(1, abs=0.2)
    assert all(each.rows > 400 for each in found.overlap)


@pytest.mark.parametrize("learner", [None, PAIR])
def test_a_cluster_in_two_frames_is_one(learner):
    gains = np.random.default_rng(0).normal(size=50)
    school = np.arange(50).repeat(4)
    arms = {
        f"P(Y | do(A={a}))": pd.DataFrame({"school": school, "A": a, "Y": sign * gains[school]})
        for a, sign in ((0, -1), (1, 1))
    }
    found = cs.estimate("A -> Y; A <-> Y", EFFECT, arms, learner=learner, cluster="school")
    assert found.standard_error == pytest.approx(2 * gains.std(ddof=1) / np.sqrt(50), rel=0.1)


def test_uneven_clusters_get_a_wide_interval():
    rng = np.random.default_rng(0)
    school = np.arange(20).repeat([100, 100] + [10] * 18)
    study = pd.DataFrame({"school": school, "A": school % 2, "L": rng.normal(size=380)})
    study["Y"] = study.A + rng.normal(size=20)[school] + rng.normal(size=380)
    found = cs.estimate(CONFOUNDED, EFFECT, study, learner=PAIR, cluster="school")
    assert found.interval[0] < 1 < found.interval[1]
    assert np.ptp(found.interval) > 2 * 3 * found.standard_error


def test_a_date_is_not_cross_fitted_as_hundreds_of_categories():
    rng = np.random.default_rng(0)
    days = rng.integers(-150, 150, 600)
    treated = rng.logistic(size=600) < days / 100
    frame = pd.DataFrame({"L": days, "A": treated, "Y": treated + days / 50})
    dated = frame.assign(L=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    asked = "L -> A -> Y; L -> Y", "TE(A=1, A=0; Y)"
    for data in dated, dated.astype({"L": str}):
        with pytest.raises(cs.CausalsymError, match="If it is a date or an amount, store it"):
            cs.estimate(*asked, data, learner="flexible")
    for data, learner in (frame, "flexible"), (dated, "linear"):
        found = cs.estimate(*asked, data, learner=learner, resamples=0)
        assert found.value == pytest.approx(1, abs=0.01)


def test_a_model_formula_takes_a_mediator_of_several_columns():
    rows = pd.DataFrame({"A": [0, 0, 0, 1, 1, 1], "u": [0, 1, 2, 1, 2, 6], "v": [1, 0, 0, 2, 1, 1]})
    rows["Y"] = rows.A + rows.u + 3 * rows.v
    options = {"columns": {"M": ["u", "v"]}, "learner": "Y ~ A + u + v", "resamples": 0}
    found = cs.estimate("A -> M -> Y; A -> Y", "NIE(A=1, A=0; Y; M)", rows, **options)
    assert found.value == pytest.approx(5)


def sites(effect_of):
    rng = np.random.default_rng(0)
    site = rng.integers(50, size=1500)
    treated = 1 * (rng.logistic(size=1500) < effect_of[site])
    outcome = treated + effect_of[site] + rng.normal(size=1500)
    return pd.DataFrame({"L": site, "A": treated, "Y": outcome})


@pytest.mark.parametrize("learner", ["linear", "flexible"])
def test_numbered_sites_are_not_taken_for_a_quantity(learner):
    rows = sites(np.random.default_rng(1).normal(size=50))
    with pytest.raises(cs.DataError, match="store L as a category"):
        cs.estimate(CONFOUNDED, EFFECT, rows, learner=learner)
    found = cs.estimate(CONFOUNDED, EFFECT, rows.astype({"L": "category"}), learner="linear")
    assert found.value == pytest.approx(1, abs=0.15)


def test_an_age_with_a_step_is_a_quantity():
    rows = sites(np.arange(50) / 50 + 2 * (np.arange(50) > 30) - 1.5)
    found = cs.estimate(CONFOUNDED, EFFECT, rows, learner="flexible", folds=2)
    assert found.value == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("learner", LEARNERS)
def test_rows_with_no_cluster_are_left_out_of_every_term(learner):
    rng = np.random.default_rng(0)
    study = confounded(600).assign(
        school=np.where(rng.random(600) < 0.3, np.nan, np.arange(600) // 10)
    )
    options = {"linear" if learner is True else "learner": learner, "resamples": 50}
    options |= {"cluster": "school", "drop_missing": True}
    found, wanted = (cs.estimate(CONFOUNDED, EFFECT, d, **options) for d in (study, study.dropna()))
    assert (found.value, *found.interval) == pytest.approx((wanted.value, *wanted.interval))
    assert found.samples[0].rows == len(study.dropna())
    with pytest.raises(cs.DataError, match="missing in rows that differ in Y"):
        cs.estimate(CONFOUNDED, EFFECT, study.assign(Y=study.school.isna() * study.Y), **options)
