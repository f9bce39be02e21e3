"""Published data, through the public names."""

from itertools import combinations

import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import causalsym as cs

COVARIATES = "depress1 econ_hard sex age occp marital nonwhite educ income"
JOBS = (
    f"treat -> job_seek -> depress2; treat -> depress2; {{{COVARIATES}}} -> {{job_seek depress2}}"
)
BERKELEY = {"TE": -0.141645, "NDE": 0.070969, "NIE": -0.142733}


def six_places(figure):
    return pytest.approx(figure, abs=5e-7)


@pytest.mark.parametrize(
    ("file", "names", "values", "figures"),
    [
        ("ucb_admissions", "gender dept admit", ("female", "male"), BERKELEY),
        (
            "jobs2",
            "treat job_dich depress2",
            (1, 0),
            {"TE": -0.063346, "NDE": -0.037662, "NIE": -0.020396},
        ),
        ("framing", "treat anx cong_mesg", (1, 0), {"TE": 0.107196, "NDE": 0.002871}),
    ],
)
def test_mediation(cases, file, names, values, figures):
    x, m, y = names.split()
    graph, path = f"{x} -> {m} -> {y}; {x} -> {y}", cases / "data" / f"{file}.csv"
    frame = pd.read_csv(path)
    options = {
        "values": dict(zip((x, f"{x}*"), values, strict=True)),
        "weight": "count" if "count" in frame else None,
    }
    table = cs.decompose(graph, f"TE({x}, {x}*; {y})", path, **options)
    rows = {"TE": table.total, "NDE": table.pure_direct, "NIE": table.pure_indirect}
    for kind, figure in figures.items():
        query = f"{kind}({x}, {x}*; {y}{'' if kind == 'TE' else f'; {m}'})"
        found = cs.estimate(graph, query, frame, **options)
        assert found.value == six_places(figure)
        assert found.interval[0] < figure < found.interval[1]
        assert rows[kind].value == six_places(figure)
        assert cs.identify(graph, query).estimand.evaluate(frame, **options) == six_places(figure)


def test_kidney_stones(cases):
    found = cs.estimate(
        "size -> treatment -> success; size -> success",
        "P(success=yes | do(treatment=surgery))",
        cases / "data" / "kidney_stones.csv",
        weight="count",
    )
    assert found.value == six_places(0.832546)


@pytest.mark.parametrize(
    ("more", "learner"),
    [
        ("", "linear"),
        ("", LinearRegression()),
        (f"{{{COVARIATES}}} -> treat", "linear"),
        ("{sex age} -> treat; age -> educ -> income", "linear"),
        ("; ".join(f"{a} <-> {b}" for a, b in combinations(COVARIATES.split(), 2)), "linear"),
    ],
)
def test_jobs_with_nine_covariates(cases, more, learner):
    for kind, figure in {"NIE": -0.013733, "NDE": -0.036789}.items():
        query = f"{kind}(treat=1, treat=0; depress2; job_seek)"
        path = cases / "data" / "jobs2.csv"
        found = cs.estimate(f"{JOBS}; {more}", query, path, learner=learner, resamples=0)
        assert found.value == six_places(figure)


def test_jobs_needs_a_learner(cases):
    with pytest.raises(cs.CausalsymError, match='looks continuous: estimate with learner="linear"'):
        cs.estimate(JOBS, "NIE(treat=1, treat=0; depress2; job_seek)", cases / "data" / "jobs2.csv")
