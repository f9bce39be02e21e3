"""Censoring, and other missing values."""

import random
from itertools import product

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeRegressor

import causalsym as cs
from tests.estimation.studies import (
    CENSORED,
    CONFOUNDED,
    EFFECT,
    censored,
    confounded,
    standardised,
)

STUDY = censored()
TRUTH = standardised(STUDY, STUDY.C == 0)
MEAN = "E[Y_<C=0>]"
ENGINES = [
    lambda f: f,
    lambda f: f.astype({"Y": "Int64"}),
    pl.from_pandas,
    lambda f: pl.from_pandas(f, nan_to_null=False).lazy(),
    pa.Table.from_pandas,
    duckdb.from_df,
]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("query", [MEAN, "P(Y_<C=0>=1)"])
@pytest.mark.parametrize("drop", [False, True])
def test_censored_rows_still_count_where_they_can(engine, query, drop):
    data, options = engine(STUDY), {"drop_missing": drop}
    found = cs.estimate(CENSORED, query, data, **options)
    assert found.value == pytest.approx(TRUTH) and found.interval[0] < 0.5 < found.interval[1]
    assert not any("Leaving" in sentence for sentence in found.assumptions)
    assert f"missing in {STUDY.C.sum():,} rows" in found.samples[0].coding["Y"]
    assert cs.identify(CENSORED, query).estimand.evaluate(data, **options) == pytest.approx(TRUTH)
    assert cs.bounds(CENSORED, query, data, **options).lower == pytest.approx(TRUTH)


def test_a_symbol_with_a_value_is_a_condition():
    assert cs.estimate(CENSORED, "E[Y_<c>]", STUDY, values={"c": 0}).value == pytest.approx(TRUTH)
    for query, values in (("E[Y_<c>]", {"c": 1}), ("P(c) + sum_<c> E[Y | c] P(c)", {"c": 0})):
        with pytest.raises(cs.CausalsymError, match="Y of the data is missing"):
            cs.parse(query.replace("Y_<c>", "Y | c")).evaluate(STUDY, values)


def test_an_event_that_fails_needs_no_other_value():
    share = ((STUDY.Y == 1) & (STUDY.C == 0)).mean()
    for learner in (None, "linear"):
        found = cs.estimate(CENSORED, "P(Y=1, C=0)", STUDY, learner=learner, resamples=0)
        assert found.value == pytest.approx(share)


@pytest.mark.parametrize("learner", [None, "linear", DecisionTreeRegressor()])
def test_what_is_left_of_a_censored_stratum_is_not_pooled(learner):
    study = STUDY.assign(Y=STUDY.Y.mask((STUDY.C == 1) & (STUDY.index % 3 == 0), 5 * STUDY.L))
    found = cs.estimate(CENSORED, MEAN, study, learner=learner, resamples=0)
    assert found.value == pytest.approx(TRUTH, abs=1e-4)


@pytest.mark.parametrize("learner", [None, DecisionTreeRegressor()])
def test_censoring_over_time_gives_what_full_data_would(learner):
    order = ["L0", "A", "C0", "L1", "C1", "Y"]
    graph = "; ".join(f"{v} -> {{{' '.join(order[at + 1 :])}}}" for at, v in enumerate(order[:-1]))
    rng = np.random.default_rng(0)
    full = pd.DataFrame(index=range(3000))
    for name in order:
        full[name] = (rng.random(3000) < 0.2 + 0.1 * full.sum(axis=1)).astype(float)
    seen = full.copy()
    seen.loc[full.C0 == 1, ["L1", "C1", "Y"]] = np.nan
    seen.loc[full.C1 == 1, "Y"] = np.nan
    query = "E[Y_<A=1, C0=0, C1=0>] - E[Y_<A=0, C0=0, C1=0>]"
    found = cs.estimate(graph, query, seen, learner=learner, resamples=0)
    assert found.value == pytest.approx(cs.estimate(graph, query, full).value, abs=1e-3)


def test_a_value_from_data_with_gaps_is_that_of_any_way_to_fill_them():
    formulas = [
        "sum_<l> E[Y | A=1, l] P(l)",
        "sum_<l> P(Y=1, A=0 | l) P(l | A=0)",
        "P(Y=1, L=0 | A=1) / P(L=0, A=0)",
        "sum_<a> E[Y | a, L=1] P(a | L=1)",
    ]
    full, accepted = confounded(80), 0
    for seed in range(80):
        rng = random.Random(seed)
        formula, name, other = cs.parse(rng.choice(formulas)), *rng.sample("LAY", 2)
        gaps = (full[other] == rng.randrange(2)) & (full.index % 2 == 0)
        try:
            found = formula.evaluate(full.assign(**{name: full[name].mask(gaps)}))
        except cs.CausalsymError as error:
            assert f"{name} of the data is missing" in str(error)
        else:
            for filled in (full[name], full[name].mask(gaps, 1 - full[name])):
                assert found == pytest.approx(formula.evaluate(full.assign(**{name: filled})))
            accepted += 1
    assert 5 < accepted < 60


@pytest.mark.parametrize("learner", [None, "linear"])
def test_stray_gaps_beside_censoring(learner):
    study = STUDY.assign(Y=STUDY.Y.mask(STUDY.index % 3 == 0), L=STUDY.L.mask(STUDY.index % 7 == 0))
    with pytest.raises(cs.CausalsymError, match="is missing in"):
        cs.estimate(CENSORED, MEAN, study, learner=learner)
    found = cs.estimate(CENSORED, MEAN, study, learner=learner, drop_missing=True, resamples=0)
    kept = study[study.L.notna()]
    assert found.value == pytest.approx(standardised(kept, kept.C == 0))
    assert found.value == pytest.approx(0.5, abs=0.03)
    assert "incomplete rows of the data with no Y" in str(found)
    with pytest.raises(cs.CausalsymError, match="Y of the data is missing"):
        cs.estimate(CENSORED, "P(Y=1, C=0)", study, learner=learner, drop_missing=True)


def test_chance_gaps_stay_in_the_terms_that_do_not_read_them():
    study = confounded()
    study = study.assign(Y=study.Y.mask(study.index % 3 == 0))
    with pytest.raises(cs.CausalsymError, match="purely by chance, pass drop_missing=True"):
        cs.estimate(CONFOUNDED, "E[Y_<A=1>]", study)
    found = cs.estimate(CONFOUNDED, "E[Y_<A=1>]", study, drop_missing=True)
    assert found.value == pytest.approx(standardised(study, study.A == 1))


@pytest.mark.parametrize("tenths", [1, 4, 6, 9])
@pytest.mark.parametrize("learner", [None, DecisionTreeRegressor()])
def test_partial_censoring_takes_no_rows_from_the_covariates(tenths, learner):
    gaps = (STUDY.C == 1) & (STUDY.index % 10 < tenths) | (STUDY.index % 31 == 0)
    study = STUDY.assign(Y=STUDY.Y.fillna(STUDY.L).mask(gaps))
    found = cs.estimate(CENSORED, MEAN, study, drop_missing=True, learner=learner, resamples=0)
    assert found.value == pytest.approx(
        standardised(study, study.C == 0), abs=1e-3 if learner else 1e-9
    )


@pytest.mark.parametrize("column", ["L", "Y"])
def test_terms_are_not_taken_from_different_populations(column):
    """E[Y | A=1] is set against a mean over P(l | A=1), and only one of them would lose rows."""
    study = confounded(chance=lambda a, c: 0.1 + 0.2 * a + 0.6 * c)
    study[column] = study[column].mask((study.L == 1) & (study.index % 3 > 0))
    query = "E[Y | A=1] - E[Y_<A=0> | A=1]"
    with pytest.raises(cs.CausalsymError, match=r"rows that differ in .* delete those rows"):
        cs.estimate(CONFOUNDED, query, study, drop_missing=True)
    assert cs.estimate(CONFOUNDED, query, study.dropna()).value == pytest.approx(0.2, abs=0.04)


def refusal(call, *arguments):
    with pytest.raises(cs.CausalsymError, match="Y of the data is missing") as caught:
        call(*arguments)
    return str(caught.value)


@pytest.mark.parametrize(
    ("graph", "query", "step", "redrawn"),
    [
        (CENSORED, "E[Y]", "censored, ask for", CENSORED),
        ("L -> Y", "E[Y]", "add a column lost", "L -> lost -> Y; L -> Y"),
        ("L -> {C Y}", MEAN, "censored, draw C -> Y", CENSORED),
    ],
)
def test_informative_gaps_get_advice_that_gives_the_right_number(graph, query, step, redrawn):
    message = refusal(cs.estimate, graph, query, STUDY)
    assert "go with L" in message and step in message and "drop_missing" not in message
    study = STUDY.assign(lost=STUDY.Y.isna())
    assert cs.estimate(redrawn, message.split("ask for ")[1], study).value == pytest.approx(TRUTH)


def test_the_advice_on_censoring_works_for_effects():
    cells = pd.DataFrame(product([0, 1], [0, 1], [0, 1], range(10)), columns=[*"LAM", "i"])
    cells = cells.loc[cells.index.repeat(5 + 10 * (cells.A == cells.M))]
    cells["lost"] = (cells.i < 1 + 7 * cells.L).astype(int)
    study = cells.assign(Y=(cells.A * cells.L + 2 * cells.M).mask(cells.lost == 1))
    plain = "L -> {A M Y}; A -> {M Y}; M -> Y"
    drawn = f"{plain}; L -> lost -> Y"
    for query, truth in (EFFECT, 1.5), ("NDE(A=1, A=0; Y; M)", 0.5), ("ETT(A=1, A=0; Y)", 1.5):
        asked = refusal(cs.estimate, plain, query, study).split("ask for ")[1]
        assert cs.estimate(drawn, asked, study).value == pytest.approx(truth)
    assert "nothing but L, pass drop_missing" in refusal(cs.decompose, plain, EFFECT, study)
    assert "take lost out of the graph and pass drop" in refusal(cs.decompose, drawn, EFFECT, study)
    table = cs.decompose(plain, EFFECT, study, drop_missing=True)
    assert (table.total.value, table.pure_direct.value) == pytest.approx((1.5, 0.5))


@pytest.mark.parametrize("cause", ["A", "L"])
def test_a_treatment_or_a_confounder_is_not_taken_for_censoring(cause):
    study = confounded()
    study["Y"] = study.Y.mask(study[cause] == 1)
    assert refusal(cs.estimate, CONFOUNDED, EFFECT, study).endswith("fill in the values")


def test_a_confounder_is_not_said_to_be_censored():
    study = confounded()
    with pytest.raises(cs.CausalsymError, match=r"go with .*Y.* fill in the values. To say [^.]*$"):
        cs.estimate(
            CONFOUNDED, EFFECT, study.assign(L=study.L.mask(study.Y + study.index % 2 == 2))
        )


def test_dropping_may_not_select_on_a_variable_of_the_graph():
    with pytest.raises(cs.CausalsymError, match="missing in rows that differ in L"):
        cs.estimate(CENSORED, "E[Y]", STUDY, drop_missing=True)
    with pytest.raises(cs.CausalsymError, match="missing in rows that differ in"):
        cs.bounds(f"{CENSORED}; C <-> Y", "E[Y_<C=1>]", STUDY, drop_missing=True)


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("query", [MEAN, "P(Y_<C=0>=1)"])
def test_bounds_on_a_censored_outcome_are_manskis(query, drop):
    found = cs.bounds(f"{CENSORED}; C <-> Y", query, STUDY, drop_missing=drop)
    seen = STUDY.Y.sum() / len(STUDY)
    assert found.sharp
    assert (found.lower, found.upper) == pytest.approx((seen, seen + STUDY.C.mean()))


def test_bounds_do_not_depend_on_what_censoring_hides():
    rng = np.random.default_rng(0)
    z, u = rng.integers(0, 2, (2, 4000))
    a = 1 * (rng.random(4000) < 0.1 + 0.6 * z + 0.2 * u)
    y = 1 * (rng.random(4000) < 0.2 + 0.4 * a + 0.3 * u)
    whole = pd.DataFrame({"Z": z, "A": a, "C": 1 * (rng.random(4000) < 0.1 + 0.3 * a), "Y": y})
    seen = whole.assign(Y=whole.Y.mask(whole.C == 1))
    graph = "Z -> A -> {C Y}; C -> Y; A <-> Y"
    with pytest.raises(cs.CausalsymError, match="If Y is censored, ask for") as refusal:
        cs.bounds(graph, EFFECT, seen)
    query = str(refusal.value).partition("ask for ")[2]
    found, full = (cs.bounds(graph, query, data) for data in (seen, whole))
    assert (found.lower, found.upper) == pytest.approx((full.lower, full.upper))
    assert found.lower < 0.4 < found.upper


@pytest.mark.parametrize(
    ("edges", "query", "data", "options"),
    [
        ("", f"{MEAN} - E[Y]", STUDY, {}),
        ("", MEAN, STUDY.assign(Y=STUDY.Y.mask(STUDY.index < 50)), {}),
        ("", MEAN, STUDY, {"monotone": [("C", "Y")]}),
        ("; Y -> D", MEAN, STUDY.assign(D=STUDY.index % 2), {}),
    ],
)
def test_bounds_fill_no_gap_that_could_matter(edges, query, data, options):
    with pytest.raises(cs.CausalsymError, match="Y of the data is missing"):
        cs.bounds(f"{CENSORED}; C <-> Y{edges}", query, data, **options)


@pytest.mark.parametrize("word", ["NA", "nan", "<NA>", "#DIV/0!"])
def test_the_text_for_a_missing_value_is_no_level(word, tmp_path):
    frame = pd.DataFrame({"Y": ["no", "yes", "yes", word]})
    with pytest.raises(cs.CausalsymError, match="programs write for a missing value"):
        cs.estimate("Y", "P(Y=yes)", frame)
    declared = cs.estimate("Y", "P(Y=yes)", frame, levels={"Y": ["no", "yes", word]})
    assert declared.value == 0.5
    frame.to_csv(path := tmp_path / "data.csv")
    assert cs.estimate("Y", "P(Y=yes)", path, drop_missing=True).value == pytest.approx(2 / 3)


@pytest.mark.parametrize("call", [cs.estimate, cs.bounds])
@pytest.mark.parametrize("drop", [False, True])
def test_an_empty_column_is_named(call, drop):
    with pytest.raises(
        cs.CausalsymError, match=r"Y of the data is missing|no rows|no complete row"
    ):
        call(CENSORED, MEAN, STUDY.assign(Y=np.nan), drop_missing=drop)


@pytest.mark.parametrize("shape", [lambda x: x > 0, lambda x: abs(x) > 1])
def test_gaps_that_go_with_a_cause_which_the_formula_does_not_read(shape):
    rng = np.random.default_rng(0)
    cause, chance, noise = rng.normal(size=4000), rng.random(4000), rng.normal(size=4000)
    a = rng.integers(2, size=4000)
    y = np.where(chance < 0.1 + 0.7 * shape(cause), np.nan, a * shape(cause) + noise)
    data = pd.DataFrame({"L": cause, "A": a, "Y": y})
    with pytest.raises(cs.DataError, match="missing in rows that differ in L"):
        cs.estimate("L -> Y; A -> Y", "TE(A=1, A=0; Y)", data, drop_missing=True)
    found = cs.estimate(
        "L -> {Y R}; A -> Y",
        "TE(A=1, A=0; Y)",
        data.assign(L=shape(cause) * 1),
        missing={"Y": "R"},
        resamples=0,
    )
    assert found.value == pytest.approx(shape(cause).mean(), abs=0.15)


@pytest.mark.parametrize("query", ["E[Y2 | do(A0=1, A1=1)]", "P(Y2=1 | do(A0=1, A1=1))"])
def test_the_advice_on_cells_that_are_empty_after_a_death_gives_survival(query):
    rng = np.random.default_rng(0)
    a0, u1, u2, u3 = rng.integers(2, size=3000), *rng.random((3, 3000))
    y1, a1 = (u1 < 0.3 - 0.1 * a0) * 1, (u2 < 0.3 + 0.4 * a0) * 1
    whole = pd.DataFrame({"A0": a0, "Y1": y1, "A1": a1, "Y2": y1 | (u3 < 0.4 - 0.2 * a1)})
    graph = "A0 -> {Y1 A1 Y2}; Y1 -> {A1 Y2}; A1 -> Y2"
    recorded = whole.assign(A1=whole.A1.where(whole.Y1 == 0))
    with pytest.raises(cs.DataError, match="such as a death") as error:
        cs.estimate(graph, query, recorded)
    survival = cs.estimate(graph, str(error.value).rpartition("as in ")[2], recorded)
    assert survival.value == pytest.approx(1 - cs.estimate(graph, query, whole).value)


@pytest.mark.parametrize("cut", [lambda x: x, lambda x: (x > 0) * 1])
def test_gaps_that_depend_only_on_an_instrument_may_be_dropped(cut):
    z, u, noise, chance = np.random.default_rng(0).normal(size=(4, 6000))
    data = pd.DataFrame({"Z": cut(z), "X": (x := 2 * cut(z) + u), "Y": 2 * x + u + noise})
    asked = "Z -> X -> Y; X <-> Y", "TE(X=1, X=0; Y)"
    options = {"linear": True, "drop_missing": True, "resamples": 0}
    by_instrument = data.assign(X=data.X.where(chance < data.Z))
    assert cs.estimate(*asked, by_instrument, **options).value == pytest.approx(2, abs=0.08)
    with pytest.raises(cs.DataError, match="missing in rows that differ in Y"):
        cs.estimate(*asked, data.assign(X=data.X.where(chance < data.Z + u / 3)), **options)


@pytest.mark.parametrize("engine", [lambda f: f, pl.from_pandas, duckdb.from_df])
def test_rows_that_lack_a_weight_are_dropped_only_if_they_are_like_the_rest(engine):
    rng = np.random.default_rng(0)
    data = confounded().assign(w=lambda f: 1 + rng.random(len(f)))
    options = {"weight": "w", "drop_missing": True, "resamples": 0}
    lost = rng.random(len(data)) < 0.5
    found = cs.estimate(CONFOUNDED, EFFECT, engine(data.assign(w=data.w.mask(lost))), **options)
    assert found.value == pytest.approx(
        cs.estimate(CONFOUNDED, EFFECT, data[~lost], **options).value
    )
    uneven = data.assign(w=data.w.mask(lost & (data.L == 1)))
    with pytest.raises(cs.DataError, match=r"weight w .* differ in .*with 0"):
        cs.estimate(CONFOUNDED, EFFECT, engine(uneven), **options)


@pytest.mark.parametrize("named", [str, int])
@pytest.mark.parametrize("sites", [22, 50, 200])
def test_gaps_that_differ_between_many_sites_are_found(sites, named):
    rng = np.random.default_rng(0)
    site, chance = rng.integers(sites, size=4000), rng.random(4000)
    data = pd.DataFrame(
        {"L": list(map(named, site)), "A": (a := np.arange(4000) % 2), "Y": 1.0 * a}
    )
    asked, options = ("L -> Y; A -> Y", "E[Y_<A=1>]"), {"drop_missing": True, "resamples": 0}
    found = cs.estimate(*asked, data.assign(Y=data.Y.mask(chance < 0.3)), **options)
    assert found.value == pytest.approx(1)
    with pytest.raises(cs.DataError, match="missing in rows that differ in L"):
        cs.estimate(*asked, data.assign(Y=data.Y.mask(chance < site % 2 / 2)), **options)


def test_gaps_whose_causes_cancel_over_the_strata_are_found():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(3000, 4)), columns=[*"LMAY"])
    data["Y"] = data.Y.mask(rng.random(3000) < 0.1 + 0.6 * (data.L ^ data.M))
    with pytest.raises(cs.DataError, match="missing in rows that differ in M"):
        cs.estimate(CONFOUNDED + "; M -> Y", EFFECT, data, drop_missing=True)
