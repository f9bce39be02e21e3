"""Stata, SPSS and SAS files, and their value labels."""

from types import SimpleNamespace

import pandas as pd
import pyreadstat
import pytest

import causalsym as cs
from causalsym.errors import DataError

ARMS = {1: "Placebo", 2: "New drug"}
ANSWERS = {0: "no", 1: "yes"}
TRIAL = {"X": [1] * 4 + [2] * 4, "Y": [0, 0, 0, 1, 0, 1, 1, 1]}


@pytest.fixture(params=["dta", "sav"])
def saved(request, tmp_path):
    def save(columns, **labels):
        path = tmp_path / f"data.{request.param}"
        write = getattr(pyreadstat, f"write_{request.param}")
        write(pd.DataFrame(columns), str(path), variable_value_labels=labels)
        return path

    return save


def value(query, data, graph="X -> Y", **options):
    return cs.estimate(graph, query, data, resamples=0, **options).value


@pytest.mark.parametrize(
    "query",
    [
        "TE(X=2, X=1; Y)",
        'TE(X="new drug", X=Placebo; Y)',
        'P(Y=yes | do(X="[2] New drug")) - P(Y=1 | do(X=1))',
    ],
)
def test_a_level_is_named_by_its_label_or_its_code(saved, query):
    path = saved(TRIAL, X=ARMS, Y=ANSWERS)
    assert value(query, path) == pytest.approx(0.5)
    assert value(query, path, learner="linear") == pytest.approx(0.5)


@pytest.mark.parametrize("levels", [[1, 2], ["Placebo", "New drug"]])
def test_declared_levels_are_labels_or_codes(saved, levels):
    path, values = saved(TRIAL, X=ARMS, Y=ANSWERS), {"x": levels[1], "x*": levels[0]}
    assert value("TE(x, x*; Y)", path, values=values, levels={"X": levels}) == pytest.approx(0.5)


def test_bounds(saved):
    bounds = cs.bounds("X -> Y; X <-> Y", "TE(X=2, X=Placebo; Y)", saved(TRIAL, X=ARMS, Y=ANSWERS))
    assert (bounds.lower, bounds.upper) == pytest.approx((-0.25, 0.75))


def test_a_label_that_is_a_number_comes_before_a_code(saved):
    columns = {"X": TRIAL["X"], "Y": [y + 1 for y in TRIAL["Y"]]}
    path = saved(columns, X={1: "0", 2: "1"}, Y={1: "0", 2: "10"})
    assert value("TE(X=1, X=0; Y)", path) == pytest.approx(5)
    assert value("TE(X=2, X=1; Y)", path, levels={"X": [1, 2]}) == pytest.approx(5)


def test_a_label_of_two_codes_is_refused(saved):
    with pytest.raises(DataError, match="could be several levels"):
        value("E[Y | do(X=other)]", saved(TRIAL, X={1: "other", 2: "other"}))


def test_a_labelled_covariate_enters_a_regression_as_categories(saved):
    groups, arms = [1] * 3 + [2] * 3 + [3] * 4, [0, 0, 1, 0, 1, 1, 0, 0, 0, 1]
    outcomes = [x + 5 * (group == 2) for x, group in zip(arms, groups, strict=True)]
    path = saved({"L": groups, "X": arms, "Y": outcomes}, L={1: "a", 2: "b", 3: "c"})
    effect = value("TE(X=1, X=0; Y)", path, "L -> X -> Y; L -> Y", learner="linear")
    assert effect == pytest.approx(1)


@pytest.mark.parametrize("call", [cs.estimate, cs.bounds])
def test_labels_and_codes_are_never_mixed(saved, call):
    path = saved({**TRIAL, "X": [x - 1 for x in TRIAL["X"]]}, X={0: "1", 1: "2"})
    with pytest.raises(DataError, match=r"X=0 is a code.* use only the labels"):
        call("X -> Y", "TE(X=1, X=0; Y)", path)
    assert value("TE(X=2, X=1; Y)", path) == pytest.approx(0.5)
    assert value("TE(X=1, X=0; Y)", path, levels={"X": 2}) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("labels", "truth"),
    [
        ({"L": {0: "Low", 1: "High"}, "X": ANSWERS}, 2),
        ({"L": {0: "Low", 1: "High"}}, 2),
        ({"X": ANSWERS}, 2),
        ({"L": {0: "yes", 1: "no"}, "X": ANSWERS}, 1),
    ],
)
def test_a_rule_goes_by_codes_unless_the_labels_match(saved, labels, truth):
    rows = pd.DataFrame({"L": [0, 0] + [1] * 6, "X": [0, 1] * 4})
    path = saved(rows.assign(Y=2 * rows.X + rows.L - 0.25), **labels)
    graph, rule = "L -> X -> Y; L -> Y", "sum_<l> E[Y_<X=l:L> | L=l] P(L=l)"
    for learner in None, "linear":
        assert value(rule, path, graph, learner=learner) == pytest.approx(truth)
    assert cs.bounds(graph, rule, path).lower == pytest.approx(truth)
    confounded = cs.bounds(f"{graph}; X <-> Y", rule, path)
    assert confounded.lower < truth < confounded.upper


@pytest.mark.parametrize("top", [7, 40])
@pytest.mark.parametrize("label", ["{}+", ">= {}", "{} or older"])
def test_a_label_that_states_its_quantity_has_a_mean(saved, top, label):
    path = saved({"Y": range(1, top + 1)}, Y={top: label.format(top)})
    assert value("E[Y]", path, "Y") == pytest.approx((top + 1) / 2)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([*range(900, 1100)], {999: "Refused"}),
        ([*range(9)], {8: "Refused"}),
        ([*range(100)], {99: "99 or Refused"}),
        ([*range(9)], {0: "None", 8: "8. Refused"}),
        ([0, 1, 2], {**ANSWERS, 2: "Refused"}),
        ([1, 2], {1: "yes", 2: "Refused"}),
    ],
)
def test_a_code_with_a_word_for_a_label_is_no_quantity(saved, values, labels):
    path = saved({"Y": values}, Y=labels)
    with pytest.raises(DataError, match=r"Refused.* may not be a quantity"):
        value("E[Y]", path, "Y")
    assert value("E[Y]", path, "Y", levels={"Y": values}) == pytest.approx(
        sum(values) / len(values)
    )


@pytest.mark.parametrize("code", [99, -1])
@pytest.mark.parametrize("others", [{}, {0: "a", 1: "b", 2: "c"}])
def test_a_code_for_refused_stays_out_of_a_mean(saved, code, others):
    path = saved({"Y": [0, 1, 2, code]}, Y=others | {code: "Refused"})
    with pytest.raises(DataError, match="Refused"):
        value("E[Y]", path, "Y")
    assert value("E[Y]", path, "Y", levels={"Y": [0, 1, 2, code]}) == pytest.approx((3 + code) / 4)


def test_what_spss_calls_missing_is_missing(tmp_path):
    frame, path = pd.DataFrame({"Y": [1, 3, 99]}), str(tmp_path / "data.sav")
    labels = {"Y": {99: "Refused"}}
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"Y": [99]})
    assert value("E[Y]", path, "Y", drop_missing=True) == pytest.approx(2)


@pytest.mark.parametrize(("suffix", "writer"), [("xpt", "write_xport"), ("por", "write_por")])
def test_transport_files(tmp_path, suffix, writer):
    getattr(pyreadstat, writer)(pd.DataFrame(TRIAL), path := str(tmp_path / f"data.{suffix}"))
    assert value("TE(X=2, X=1; Y)", path) == pytest.approx(0.5)


def test_sas_labels_come_from_a_catalog_beside_the_file(tmp_path, monkeypatch):
    # No library writes a catalog, so the two readers are stood in for.
    about = SimpleNamespace(
        variable_value_labels={}, variable_measure={}, variable_to_label={"X": "ARM", "Y": "BEST"}
    )
    catalog = SimpleNamespace(value_labels={"ARM": ARMS})
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", lambda *_, **__: (TRIAL, about))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, catalog))
    (path := tmp_path / "trial.sas7bdat").touch()
    with pytest.raises(DataError, match="never occurs"):
        value("TE(X=2, X=Placebo; Y)", path)
    (tmp_path / "formats.sas7bcat").touch()
    assert value("TE(X=2, X=Placebo; Y)", path) == pytest.approx(0.5)


def test_tables_that_code_a_label_differently_are_joined_by_label_or_not_at_all(saved):
    rows = {"L": [0, 0, 1, 1], "A": [0, 1, 0, 1], "Y": [0, 0, 0, 1]}
    sample = saved(rows, L={0: "Male", 1: "Female"})
    sample = sample.rename(sample.with_stem("sample"))
    census = saved({"L": [0] * 9 + [1]}, L={0: "Female", 1: "Male"})
    asked = "TE(A=1, A=0; Y)", {"P(L, A, Y | S=1)": sample, "P(L)": census}, "L -> {A Y S}; A -> Y"
    for levels in (None, {"L": [0, 1]}):
        with pytest.raises(DataError, match="declare the levels by their labels"):
            value(*asked, levels=levels)
    assert value(*asked, levels={"L": ["Male", "Female"]}) == pytest.approx(0.9)


def test_a_model_formula_that_misses_a_label_says_what_the_levels_are(saved):
    with pytest.raises(DataError, match=r'same in every row; X has the levels "\[1\] Placebo"'):
        value("TE(X=2, X=1; Y)", saved(TRIAL, X=ARMS), learner="Y ~ I(X == 2)")
