"""Counts, survey weights and probabilities."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import causalsym as cs
from causalsym.tables.counting.frame import Frame
from tests.bounding.samples import counts
from tests.estimation.studies import CONFOUNDED, EFFECT, confounded
from tests.tables.frames import BERKELEY

STUDY = confounded()
WEIGHTS = np.random.default_rng(1).integers(500, 2000, len(STUDY)) * (1 + 2 * STUDY.Y)
SURVEY = STUDY.assign(w=WEIGHTS)


def sandwich_error(frame):
    """Of the standardised effect, from its influence function."""
    w, influence = frame.w / frame.w.sum(), 0
    for arm, sign in ((1, 1), (0, -1)):
        inside = w * (arm == frame.A)
        total = inside.groupby(frame.L).transform("sum")
        mean = (inside * frame.Y).groupby(frame.L).transform("sum") / total
        chance = total / w.groupby(frame.L).transform("sum")
        influence += sign * ((arm == frame.A) / chance * (frame.Y - mean) + mean - w @ mean)
    return np.sqrt(((w * influence) ** 2).sum())


@pytest.mark.parametrize("engine", [lambda f: f, pl.from_pandas, pa.table, duckdb.from_df])
def test_survey_weights_get_the_width_of_a_sandwich_interval(engine):
    found = cs.estimate(
        CONFOUNDED, EFFECT, engine(SURVEY), weight="w", weight_type="survey", resamples=2000
    )
    assert np.ptp(found.interval) == pytest.approx(2 * 1.96 * sandwich_error(SURVEY), rel=0.05)
    assert found.value == pytest.approx(found.answer.estimand.evaluate(SURVEY, weight="w"))
    assert (found.samples[0].rows, found.samples[0].size) == (5000, 5000)


@pytest.mark.parametrize("learner", ["linear", DecisionTreeRegressor(min_samples_leaf=20)])
def test_a_learner_takes_survey_weights(learner):
    survey, options = SURVEY[:1000], {"weight": "w", "weight_type": "survey", "resamples": 200}
    found = cs.estimate(CONFOUNDED, EFFECT, survey, learner=learner, **options)
    assert np.ptp(found.interval) == pytest.approx(2 * 1.96 * sandwich_error(survey), rel=0.15)
    counted = cs.estimate(CONFOUNDED, EFFECT, survey, **options)
    assert found.value == pytest.approx(counted.value, abs=0.005)
    with pytest.raises(cs.CausalsymError, match="takes no sample_weight"):
        cs.estimate(CONFOUNDED, EFFECT, survey, learner=KNeighborsRegressor(), **options)


def test_a_column_that_could_be_either_is_refused_only_where_that_matters():
    with pytest.raises(cs.CausalsymError, match=r'weight_type="counts".* weight_type="survey"'):
        cs.estimate(CONFOUNDED, EFFECT, SURVEY, weight="w")
    alone = cs.estimate(CONFOUNDED, EFFECT, SURVEY, weight="w", resamples=0)
    assert alone.samples[0].size is None
    assert cs.bounds(CONFOUNDED, EFFECT, SURVEY, weight="w").lower == pytest.approx(alone.value)
    stated = cs.estimate(CONFOUNDED, EFFECT, SURVEY, weight="w", weight_type="counts")
    table = SURVEY.groupby(["L", "A", "Y"], as_index=False).w.sum()
    assert stated.interval == pytest.approx(
        cs.estimate(CONFOUNDED, EFFECT, table, weight="w").interval
    )


def wide_table():
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (300, 11))).add_prefix("V")
    return rows.value_counts().reset_index(name="w")


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (BERKELEY.rename(columns={"count": "w"}), "counts"),
        (BERKELEY.rename(columns={"count": "w"}).assign(share=np.arange(24) / 276), "counts"),
        (wide_table(), "counts"),
        (pd.DataFrame({"L": np.arange(90).repeat(2), "Y": [0, 1] * 90, "w": 40}), "counts"),
        (pd.DataFrame({"Y": [1], "w": [7]}), "counts"),
        (STUDY.assign(w=STUDY.index % 2), "counts"),
        (wide_table()[:20].rename(columns={"w": "N"}), "counts"),
        (SURVEY.rename(columns={"w": "n_people"}), "counts or survey"),
        (SURVEY.rename(columns={"w": "N"}), "counts or survey"),
        (SURVEY, "counts or survey"),
        (SURVEY[:12].assign(id=range(12)), "counts or survey"),
        (SURVEY.assign(id=STUDY.index, Y=np.sqrt(STUDY.index)), "counts or survey"),
        (SURVEY.assign(home=STUDY.index // 4, person=STUDY.index % 4), "counts or survey"),
        (SURVEY.rename(columns={"w": "size_weight"}), "counts or survey"),
        (SURVEY.assign(w=WEIGHTS / 7), "survey"),
        (SURVEY.assign(w=WEIGHTS / WEIGHTS.mean()), "survey"),
        (SURVEY.assign(w=WEIGHTS / WEIGHTS.sum()), "probabilities"),
        (wide_table().assign(w=lambda f: f.w * 2.5), "probabilities"),
    ],
)
def test_the_type_is_read_from_the_rows(frame, expected):
    weight = next(name for name in frame if name in ("w", "N", "n_people", "size_weight"))
    assert Frame(frame, weight, "", {"L", "A", "Y"}).weight_type == expected


def test_survey_weights_that_add_up_to_one_can_be_declared():
    scaled = SURVEY.assign(w=WEIGHTS / WEIGHTS.sum())
    assert 'pass weight_type="survey"' in str(cs.estimate(CONFOUNDED, EFFECT, scaled, weight="w"))
    found = cs.estimate(CONFOUNDED, EFFECT, scaled, weight="w", weight_type="survey")
    assert np.ptp(found.interval) == pytest.approx(2 * 1.96 * sandwich_error(SURVEY), rel=0.1)


def test_each_table_has_its_own_type():
    data = {"P(L)": SURVEY, "P(Y | do(A), L)": STUDY}
    for weight_type in ("survey", {"P(L)": "survey"}):
        found = cs.estimate(CONFOUNDED, EFFECT, data, weight={"P(L)": "w"}, weight_type=weight_type)
        assert {s.label: s.weight_type for s in found.samples} == {
            "the table P(L)": "survey",
            "the table P(Y | do(A), L)": "counts",
        }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight_type": "survey"}, "goes with a weight"),
        ({"weight": "w", "weight_type": "pweight"}, '"counts", "survey" or "probabilities"'),
        ({"weight": "w", "weight_type": "counts"}, "has fractions"),
    ],
)
def test_a_bad_type_is_named(options, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.estimate(CONFOUNDED, EFFECT, STUDY.assign(w=0.5), **options)


def test_bounds_judge_noise_by_the_size_of_the_survey():
    table = counts("XWY", [30, 25, 22, 25, 25, 22, 25, 30])
    survey = table.loc[table.index.repeat(table.n)].drop(columns="n").assign(w=5000)
    question = "X -> Y; W <-> Y", "PNS(X=1, X=0; Y=1, Y=0)"
    with pytest.raises(cs.CausalsymError, match="could be counts or survey weights"):
        cs.bounds(*question, survey, weight="w")
    found = cs.bounds(*question, survey, weight="w", weight_type="survey")
    assert found.upper == pytest.approx(cs.bounds(*question, table, weight="n").upper)


def test_an_estimate_says_what_it_took_from_the_data():
    graph, query = (
        "gender -> dept -> admit; gender -> admit",
        "NDE(gender=female, gender=male; admit)",
    )
    lines = [
        "24 rows of the data, taken as a sample of 4,526 units, counted by count.",
        'gender: as the levels "female" and "male".',
        "admit: as a number.",
    ]
    for call in (cs.estimate, cs.decompose):
        result = call(graph, query, BERKELEY, weight="count")
        assert all(f"\n- {line}" in str(result) for line in lines)
        assert lines[0] in result._repr_html_()
        [sample] = json.loads(result.to_json())["samples"]
        assert (sample["rows"], sample["size"], sample["coding"]["admit"]) == (
            24,
            4526,
            "as a number",
        )


TABLE = STUDY.value_counts().reset_index()


@pytest.mark.parametrize(
    ("table", "weight"),
    [
        (STUDY.groupby(["L", "A", "Y"], as_index=False).size(), "size"),
        (pl.from_pandas(STUDY).group_by("L", "A", "Y").len(), "len"),
        (STUDY.value_counts(normalize=True).reset_index(), "proportion"),
        (TABLE.assign(percent=TABLE["count"] / 50), "count"),
        (TABLE.rename(columns={"count": "Anzahl"}).assign(**{"Unnamed: 0": range(8)}), "Anzahl"),
        (STUDY.assign(year=STUDY.index % 30).value_counts().reset_index(name="k"), "k"),
    ],
)
def test_a_table_with_no_weight_is_refused(table, weight):
    for call in cs.estimate, cs.bounds:
        with pytest.raises(cs.CausalsymError, match=f'pass weight="{weight}"'):
            call(CONFOUNDED, EFFECT, table)
    found = cs.estimate(CONFOUNDED, EFFECT, table, weight=weight, resamples=0)
    assert found.value == pytest.approx(cs.estimate(CONFOUNDED, EFFECT, STUDY).value)


def test_a_panel_of_units_is_no_table():
    panel = STUDY[:400].assign(state=np.arange(400) // 20, year=np.arange(400) % 20)
    found = cs.estimate(CONFOUNDED, EFFECT, panel.assign(size=WEIGHTS[:400]))
    assert found.value == cs.estimate(CONFOUNDED, EFFECT, STUDY[:400]).value


def with_margin(table, column, level):
    keys = [name for name in table if name not in (column, "count")]
    margin = table.groupby(keys, as_index=False)["count"].sum().assign(**{column: level})
    return pd.concat([table, margin], ignore_index=True)


WORDS = TABLE.assign(L=TABLE.L.map({0: "m", 1: "f"}))
BOTH = with_margin(WORDS, "L", "Both sexes")
SITES = pd.concat([WORDS.assign(site=f"s{i}", count=WORDS["count"] + i) for i in range(300)])


@pytest.mark.parametrize(
    "table",
    [
        BOTH,
        duckdb.from_df(with_margin(TABLE, "L", 9)),
        BOTH.assign(count=(BOTH["count"] * 1.37).round()),
        BOTH.assign(count=BOTH["count"] / 5000),
        BOTH.assign(code=BOTH.L.map({"m": 1, "f": 2, "Both sexes": 0}), rate=range(12)),
        with_margin(SITES, "L", "Persons"),
        with_margin(SITES[:24], "site", "Combined"),
        with_margin(SITES, "site", "Combined"),
    ],
)
def test_a_level_that_adds_up_the_others_is_refused(table):
    kind = "counts" if len(table) > 2000 else None
    with pytest.raises(cs.CausalsymError, match="add up the other rows"):
        cs.estimate(CONFOUNDED, EFFECT, table, weight="count", weight_type=kind)


def test_a_level_that_only_looks_like_a_margin_is_kept():
    levels = {"L": ["m", "f", "Both sexes"]}
    declared = cs.estimate(CONFOUNDED, EFFECT, BOTH, weight="count", levels=levels)
    assert declared.samples[0].size == 10_000
    arms = pd.DataFrame(
        {"A": np.repeat(["none", "low", "high"], 2), "Y": [0, 1] * 3, "n": [60, 40, 30, 20, 30, 20]}
    )
    assert cs.estimate("A -> Y", "TE(A=low, A=none; Y)", arms, weight="n").value == 0


@pytest.mark.parametrize("rows", [50, 5000])
@pytest.mark.parametrize("engine", [lambda f: f, pl.from_pandas])
def test_a_total_below_a_list_of_units_is_refused(rows, engine):
    units = STUDY[:rows].assign(id=lambda f: f.index.astype(str))
    total = STUDY[:rows].sum().to_frame().T.assign(id="Total")
    with pytest.raises(cs.CausalsymError, match=f"row {rows + 1:,} .* looks like a total"):
        cs.estimate("Y", "E[Y]", engine(pd.concat([units, total])))


@pytest.mark.parametrize("outcome", [[0.3, 0.55], [30, 55]], ids=["shares", "events"])
def test_a_table_of_group_summaries_gets_no_interval(outcome):
    table = pd.DataFrame({"A": [0, 1], "Y": outcome, "n": [100, 100]})
    for linear in False, True:
        with pytest.raises(cs.CausalsymError, match="one value of Y for each group"):
            cs.estimate("A -> Y", EFFECT, table, weight="n", linear=linear)
    value = cs.estimate("A -> Y", EFFECT, table, weight="n", resamples=0).value
    assert value == pytest.approx(outcome[1] - outcome[0])


def test_measurements_with_a_few_ties_are_no_table():
    trial = pd.DataFrame({"A": [0, 1] * 10, "Y": [50, *range(50, 69)], "age": [30, 41, 57, 62] * 5})
    assert cs.estimate("A -> Y", EFFECT, trial).value == pytest.approx(0.9)


def units(rows):
    at = np.arange(rows)
    return pd.DataFrame({"id": at.astype(str), "A": at % 2.0, "Y": at % 7 + 0.13})


@pytest.mark.parametrize(
    ("label", "statistic"),
    [("N", "count"), ("Anzahl", "count"), ("Mean", "mean"), ("Std. Dev.", "std")],
)
def test_a_row_of_statistics_below_units_is_refused(label, statistic, tmp_path):
    frame = units(60)
    frame.loc[60] = [label, *frame[["A", "Y"]].agg(statistic).round(2)]
    frame.to_csv(path := tmp_path / "units.csv", index=False)
    for data in frame, pl.from_pandas(frame).lazy(), path:
        with pytest.raises(cs.CausalsymError, match=r"row 61 .* looks like a total"):
            cs.estimate("Y", "E[Y]", data)


@pytest.mark.parametrize("label", ["N", "SD"])
def test_a_unit_named_like_a_statistic_is_kept(label):
    frame = units(60).replace({"id": {"59": label}}).assign(row=range(60))
    assert cs.estimate("Y; row", "E[Y]", frame).value == pytest.approx(3.03)


@pytest.mark.parametrize("statistic", ["sum", "count"])
def test_a_total_in_a_long_lazy_frame_is_refused(statistic, tmp_path):
    frame = units(3000)[["A", "Y"]]
    frame.loc[3000] = frame.agg(statistic)
    frame.to_parquet(path := tmp_path / "units.parquet")
    for data in path, pl.from_pandas(frame).lazy():
        with pytest.raises(cs.CausalsymError, match=r"row 3,001 .* looks like a total"):
            cs.estimate("Y", "E[Y]", data)


def at_sites(sites, rows=4000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({v: rng.integers(0, k, rows) for v, k in (("site", sites), ("A", 2))})
    return frame.assign(Y=frame.A + rng.normal(0, 5, rows))


@pytest.mark.parametrize("learner", [None, "linear", "flexible"])
@pytest.mark.parametrize(("sites", "keys"), [(1, ["A"]), (8, ["site", "A"]), (50, ["site", "A"])])
def test_group_means_get_no_interval_whatever_parts_the_groups(sites, keys, learner):
    means = at_sites(sites).groupby(keys).Y.agg(Y="mean", n="size").round(1).reset_index()
    with pytest.raises(cs.CausalsymError, match="one value of Y for each group"):
        cs.estimate("A -> Y", EFFECT, means, weight="n", weight_type="counts", learner=learner)


def test_the_means_of_schools_get_no_interval_as_counts():
    means = at_sites(60).groupby("site").Y.agg(Y="mean", n="size").assign(A=[0, 1] * 30)
    with pytest.raises(cs.CausalsymError, match="one value of Y for each group"):
        cs.estimate("A -> Y", EFFECT, means, weight="n", weight_type="counts")


@pytest.mark.parametrize("is_binary", [False, True])
def test_the_populations_of_a_panel_are_not_taken_for_a_sample(is_binary):
    rng, at = np.random.default_rng(0), np.arange(160)
    panel = at_sites(1, 160).assign(site=at // 10, year=at % 10, pop=rng.integers(1e6, 2e6, 160))
    panel["Y"] = panel.Y > 0 if is_binary else panel.Y
    with pytest.raises(cs.CausalsymError, match='weight_type="survey"'):
        cs.estimate("A -> Y", EFFECT, panel, weight="pop")
    if is_binary:
        with pytest.raises(cs.CausalsymError, match='weight_type="survey"'):
            assert cs.bounds("A -> Y; A <-> Y", EFFECT, panel, weight="pop").interval
    found = cs.estimate("A -> Y", EFFECT, panel, weight="pop", weight_type="survey")
    plain = cs.estimate("A -> Y", EFFECT, panel)
    assert found.standard_error == pytest.approx(plain.standard_error, rel=0.15)


def test_tables_of_a_scale_or_of_costs_are_no_summaries():
    rows = at_sites(8)
    scale = rows.assign(Y=(rows.Y // 4).clip(-2, 2), word=lambda f: f.Y.astype(str) + " points")
    costs = rows[["A"]].assign(Y=rows.Y.where(rows.Y > 8, 0))
    for frame in scale, scale.drop(columns="site"), costs:
        table = frame.value_counts().reset_index()
        found = cs.estimate("A -> Y", EFFECT, table, weight="count", weight_type="counts")
        plain = cs.estimate("A -> Y", EFFECT, frame)
        assert found.standard_error == pytest.approx(plain.standard_error, rel=0.1)


@pytest.mark.parametrize(("sites", "digits"), [(4, 6), (16, 6), (16, 2), (100, 0)])
def test_the_means_of_a_few_clinics_or_rounded_ones_get_no_interval(sites, digits):
    rows = at_sites(sites).assign(A=lambda f: f.site % 2, Y=lambda f: 5 * f.Y)
    means = rows.groupby(["site", "A"]).Y.agg(Y="mean", n="size").round(digits).reset_index()
    with pytest.raises(cs.CausalsymError, match="one value of Y for each group"):
        cs.estimate("A -> Y", EFFECT, means, weight="n", weight_type="counts")


def test_a_histogram_is_no_table_of_means():
    weights = np.random.default_rng(0).normal(3, 0.5, 20_000).round(1)
    table = pd.DataFrame({"Y": weights}).value_counts().reset_index()
    found = cs.estimate("Y", "E[Y]", table, weight="count", weight_type="counts")
    assert found.standard_error == pytest.approx(0.5 / 20_000**0.5, rel=0.1)


def test_the_means_of_strata_are_no_units():
    means = STUDY.groupby(["L", "A"]).Y.agg(Y="mean", sd="std", n="size").reset_index()
    with pytest.raises(cs.CausalsymError, match='pass weight="n"'):
        cs.estimate(CONFOUNDED, EFFECT, means, resamples=0)
    found = cs.estimate(CONFOUNDED, EFFECT, means, weight="n", resamples=0)
    assert found.value == pytest.approx(cs.estimate(CONFOUNDED, EFFECT, STUDY, resamples=0).value)


def test_a_long_table_with_its_largest_cells_first_is_no_table_of_means():
    table = pd.MultiIndex.from_product([range(400), (0, 1), range(6)], names=["L", "A", "Y"])
    table = table.to_frame(index=False).assign(n=np.random.default_rng(0).integers(9, 999, 4800))
    table = table.sort_values("n", ascending=False)
    found = cs.estimate(CONFOUNDED, EFFECT, table, weight="n", resamples=50)
    assert found.samples[0].size == table.n.sum()


def test_a_sparse_or_stacked_table_of_counts_is_not_taken_for_units():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        rng.integers([2, 2, 30, 20], size=(600, 4)), columns=["X", "Y", "age", "site"]
    )
    stacked = pd.concat([part[["X", "Y"]].value_counts() for part in (rows[:200], rows[200:])])
    for table in (rows.value_counts().reset_index(), stacked.reset_index()):
        with pytest.raises(cs.DataError, match="count"):
            cs.estimate("X -> Y", "E[Y(X=1)]", table)
        found = cs.estimate("X -> Y", "E[Y(X=1)]", table, weight="count", weight_type="counts")
        assert found.value == pytest.approx(rows.Y[rows.X == 1].mean())


@pytest.mark.parametrize("name", ["patients", "size", "count_star()"])
@pytest.mark.parametrize(("sites", "units"), [(20, 1000), (50, 5000), (200, 50_000)])
def test_small_counts_split_by_many_sites_are_not_taken_for_units(name, sites, units):
    study = confounded(units).assign(site=np.random.default_rng(1).integers(sites, size=units))
    assert cs.estimate(CONFOUNDED, EFFECT, study, resamples=0).value > 0
    table = study.groupby(list(study)).size().reset_index(name=name)
    with pytest.raises(cs.DataError, match="pass weight="):
        cs.estimate(CONFOUNDED, EFFECT, table, resamples=0)


@pytest.mark.parametrize("whole", [1, 100])
@pytest.mark.parametrize("groups", [["L", "A"], ["L"]])
def test_shares_within_groups_are_no_joint_distribution(whole, groups):
    study = confounded()
    table = study.groupby(groups).value_counts(normalize=True).mul(whole).reset_index(name="p")
    with pytest.raises(cs.DataError, match="shares within those groups"):
        cs.estimate(CONFOUNDED, EFFECT, table, weight="p")
    wanted = cs.estimate(CONFOUNDED, EFFECT, study, resamples=0).value
    tables = {"P(Y | A, L)": table, "P(L)": study[["L"]]}
    found = cs.estimate(CONFOUNDED, EFFECT, tables, weight={"P(Y | A, L)": "p"}, resamples=0)
    assert found.value == pytest.approx(wanted)


def published(label="Total", unstated=1.0):
    """A table by sex with a margin. The effect is 0.35."""
    parts = pd.DataFrame({"L": [*"FFFFMMMM"], "A": [0, 0, 1, 1] * 2, "Y": [0, 1] * 4})
    parts["n"] = [540, 60, 280, 1120, 1260, 140, 540, 60]
    margin = parts.groupby(["A", "Y"], as_index=False).n.sum().assign(L=label)
    return pd.concat([parts, margin.assign(n=(margin.n * unstated).round().astype(int))])


@pytest.mark.parametrize("graph", ["L -> A -> Y; L -> Y", "A -> Y"])
@pytest.mark.parametrize("unstated", [0.9, 1.004, 1.3])
@pytest.mark.parametrize("label", ["Total", "All races", "Both sexes", "Persons"])
def test_a_named_total_is_refused_though_it_is_not_the_exact_sum(graph, label, unstated):
    with pytest.raises(cs.DataError, match="look like totals"):
        cs.estimate(graph, "TE(A=1, A=0; Y)", published(label, unstated), weight="n")


def test_a_real_level_called_all_is_kept_if_it_is_small_or_declared():
    asked = "L -> A -> Y; L -> Y", "TE(A=1, A=0; Y)"
    assert 0.35 < cs.estimate(*asked, published("all", 0.3), weight="n").value < 0.42
    levels = {"L": ["F", "M", "all"]}
    found = cs.estimate(*asked, published("all", 1.3), weight="n", levels=levels)
    assert 0.42 < found.value < 0.49


@pytest.mark.parametrize("call", [cs.estimate, cs.bounds])
@pytest.mark.parametrize("drop", [False, True])
def test_a_suppressed_count_is_never_taken_for_0(call, drop):
    table = published().head(8).assign(n=lambda cells: cells.n.where(cells.n != 140))
    with pytest.raises(cs.DataError, match="would count it as 0"):
        call("L -> A -> Y; L -> Y", "TE(A=1, A=0; Y)", table, weight="n", drop_missing=drop)


ADJUSTED = "L -> A -> Y; L -> Y", "TE(A=1, A=0; Y)"


@pytest.mark.parametrize("name", ["percent", "row %", "value"])
@pytest.mark.parametrize("call", [cs.estimate, cs.bounds])
def test_whole_row_percents_are_not_counts(call, name):
    table = published().head(8).assign(n=[10, 90, 15, 85, 30, 71, 70, 30])
    with pytest.raises(cs.DataError, match="shares within those groups"):
        call(*ADJUSTED, table.rename(columns={"n": name}), weight=name)


def test_groups_of_a_hundred_are_counts_if_called_or_stated_so():
    table = published().head(8).assign(n=[10, 90, 15, 85, 30, 70, 70, 30])
    called = cs.estimate(*ADJUSTED, table, weight="n")
    renamed = table.rename(columns={"n": "value"})
    stated = cs.estimate(*ADJUSTED, renamed, weight="value", weight_type="counts")
    assert called.value == pytest.approx(-0.225)
    assert called.interval == stated.interval


@pytest.mark.parametrize("name", ["population", "Pop", "at_risk", "person_years", "total"])
@pytest.mark.parametrize("regions", [1, 5])
def test_a_table_of_risks_needs_its_denominators(name, regions):
    risks = pd.DataFrame({"L": [*"yymmoo"], "A": [0, 1] * 3, "Y": [2, 3, 7, 18, 12, 33]})
    risks = risks.assign(Y=risks.Y / 100, **{name: [16000, 4000, 2200, 2300, 200, 800]})
    table = pd.concat([risks.assign(region=at, Y=risks.Y + at / 999) for at in range(regions)])
    table[name] += np.arange(len(table)) // 6
    with pytest.raises(cs.DataError, match=f'pass weight="{name}"'):
        cs.estimate(*ADJUSTED, table)
    found = cs.estimate(*ADJUSTED, table, weight=name, resamples=0)
    assert found.value == pytest.approx(0.0355, abs=1e-3)


def test_a_band_that_adds_up_two_others_is_refused():
    table = published("18-64").replace({"L": {"F": "18-44", "M": "45-64"}})
    table = pd.concat([table, table.head(4).assign(L="65+", n=[300, 200, 150, 410])])
    with pytest.raises(cs.DataError, match='"18-64" add up those where it is "18-44" and "45-64"'):
        cs.estimate(*ADJUSTED, table, weight="n")
    assert cs.estimate(*ADJUSTED, table[table.L != "18-64"], weight="n").interval


def test_shares_within_groups_are_known_as_such_after_rows_are_left_out():
    cells = pd.MultiIndex.from_product([[0, 1]] * 3, names=[*"ZXY"]).to_frame(index=False)
    whole = cells.assign(p=[0.4, 0.3, 0.1, 0.2, 0.2, 0.1, 0.3, 0.4])
    lost = whole.groupby(["Z", "X"], as_index=False).p.sum().assign(Y=np.nan)
    table = pd.concat([whole.assign(p=whole.p * 0.98), lost.assign(p=lost.p * 0.02)])
    asked = "Z -> X -> Y; X <-> Y", "P(Y=1 | do(X=1))"
    found = cs.bounds(*asked, table, weight="p", drop_missing=True)
    wanted = cs.bounds(*asked, whole, weight="p")
    assert (found.lower, found.upper) == pytest.approx((wanted.lower, wanted.upper))
    with pytest.raises(cs.DataError, match="shares within those groups"):
        cs.bounds("Z -> {X Y}; X -> Y; X <-> Y", asked[1], table, weight="p", drop_missing=True)
