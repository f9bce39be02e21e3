"""Steps in graphs whose whole models are too large to evaluate."""

import random

import pytest

import causalsym as cs
from benchmarks import studies
from causalsym.api.graph import as_graph
from causalsym.api.queries import decide
from causalsym.countermodels import examples
from causalsym.models import evaluation
from causalsym.models.elimination import exact_budget
from causalsym.models.sampling import random_model
from causalsym.syntax.derivations import read_derivation
from causalsym.syntax.parser import parse_expression
from causalsym.verification import chains, judging

NAMES = [f"l{number}" for number in range(1, 31)]
CONFOUNDED = f"{{{' '.join(NAMES).upper()}}} -> {{X Y}}; X -> Y"


def adjustment(names):
    listed = ", ".join(names)
    return f"sum_<{listed}> P(y | x, {listed}) P({listed})"


@pytest.mark.parametrize("left_out", ["l1", "l17", "l30"])
def test_one_confounder_left_out_is_refuted(left_out):
    formula = adjustment([name for name in NAMES if name != left_out])
    assert cs.equal(CONFOUNDED, "P(y | do(x))", formula).status == "refuted"


def test_a_collider_too_many_is_refuted():
    graph = f"{CONFOUNDED}; X <-> C; C <-> Y"
    assert cs.equal(graph, "P(y | do(x))", adjustment(NAMES)).valid
    assert cs.equal(graph, "P(y | do(x))", adjustment([*NAMES, "c"])).status == "refuted"


@pytest.mark.parametrize("shape", ["covariates", "front-door", "waves", "mediators", "districts"])
def test_our_own_derivations_verify_without_a_search(shape, monkeypatch):
    monkeypatch.setattr(judging, "prove", None)
    study = studies.SHAPES[shape](14, random.Random(shape))
    for query in study.queries:
        if answer := cs.identify(study.graph, query):
            assert cs.verify(str(answer.derivation)).valid, query
            assert cs.equal(study.graph, query, str(answer.estimand)).valid, query


def test_a_wrong_reason_on_our_own_step_is_noticed():
    text = str(cs.identify(CONFOUNDED, "P(y | do(x))").derivation)
    report = cs.verify(text.replace("by total probability", "by rule 1"))
    assert [step.reason_holds for step in report.steps][:2] == [False, True]


@pytest.mark.parametrize(("size", "seed"), [(30, 0), (50, "0 waves")])
def test_a_confounder_of_one_treatment_among_many_is_refuted(size, seed):
    study = studies.waves(size, random.Random(seed))
    graph = cs.Graph(study.graph).to_networkx()
    graph.remove_edge(f"L{size // 2}", "Y")
    formula = cs.identify(graph, *study.queries).estimand
    assert cs.equal(study.graph, *study.queries, str(formula)).status == "refuted"


def test_many_variables_sum_away_in_one_printed_step():
    names = " ".join(f"L{number}" for number in range(9))
    answer = cs.identify(f"{{{names}}} -> {{X M Y}}; X -> M -> Y; X <-> Y", "ETT(X=1, X=0; Y)")
    text = str(answer.derivation)
    assert 1 <= text.count("by chain rule, total probability") <= 3
    assert cs.verify(text).valid


def test_a_long_intervention_is_not_repeated_on_each_variable():
    names = ["X", *(f"V{number}" for number in range(1, 17)), "Y"]
    hidden = [f"{a} <-> {b}" for a, b in zip(names, names[2:], strict=False)]
    answer = cs.identify("; ".join([" -> ".join(names), *hidden]), "P(y | do(x))")
    text = str(answer.derivation)
    assert "| do(x, v2, v4" in text
    assert cs.verify(text).valid


def test_a_step_about_compliers_in_every_stratum_has_an_example():
    graph = studies.instrument(40, random.Random(0)).graph
    strata = ", ".join(f"l{number}" for number in range(1, 38))
    given = f"X_<Z=1, {strata}>=1, X_<Z=0, {strata}>=0"
    sides = f"P(Y=1 | {given})", f"P(Y=1, {given}) / P({given})"
    assert cs.equal(graph, *sides, levels={"X": 2}, monotone=[("Z", "X")]).valid


LATE = "LATE(X=1, X=0; Y; Z)"
BINARY = {"X": 2, "Z": 2}


def test_one_model_is_the_example_for_every_step_about_compliers(monkeypatch):
    graph = studies.instrument(10, random.Random(0)).graph
    text = str(cs.identify(graph, LATE, levels=BINARY, monotone=[("Z", "X")]).derivation)
    lines, is_example = [], examples.is_example

    def counted(theorem, model, values):
        lines.extend(theorem.doubtful)
        return is_example(theorem, model, values)

    monkeypatch.setattr(examples, "is_example", counted)
    report = cs.verify(text)
    assert report.valid
    assert len(report.steps) <= len(lines) <= len(report.steps) + 6


@pytest.mark.parametrize(
    "body", ["P(Y=1 | {0}) P({0})", "(1 + ((1 / (P({0}) - 0)) P(Y=1, {0}) - 1)) P({0})"]
)
def test_a_weight_on_isolated_covariates_needs_no_table_of_them_all(body):
    names = [f"l{number}" for number in range(1, 21)]
    listed = ", ".join(names)
    graph = cs.Graph(f"X -> Y; {'; '.join(names).upper()}")
    model = random_model(graph, random.Random(0))
    weighted = parse_expression(f"sum_<{listed}> {body.format(listed)}", graph)
    value = evaluation.evaluate(model, weighted, budget=exact_budget(2_000))
    assert value == evaluation.evaluate(model, parse_expression("P(Y=1)", graph))


def test_a_derivation_from_all_experiments_verifies_without_a_search(monkeypatch):
    graph = studies.instrument(18, random.Random(0)).graph
    answer = cs.identify(graph, studies.TREATED, levels={"X": 2}, available="experiments")
    monkeypatch.setattr(judging, "prove", None)
    assert cs.verify(str(answer.derivation)).valid


def test_a_derivation_under_assumptions_verifies_without_a_search(monkeypatch):
    graph = studies.instrument(8, random.Random(0)).graph
    answer = cs.identify(graph, LATE, levels=BINARY, assume="X_<Z=1> >= X_<Z=0>")
    written = read_derivation(str(answer.derivation), as_graph, lambda node, premises: None)
    monkeypatch.setattr(judging, "prove", None)
    steps = chains.judge_chain(*written.chains, written.premises, decide)
    assert {(step.status, step.reason_holds) for step in steps} == {("proved", True)}


def test_the_wald_formula_with_a_covariate_is_proved_in_one_step():
    graph, premises = "Z -> X -> Y; X <-> Y; W -> {Z X Y}", {"monotone": [("Z", "X")]}
    formula = cs.identify(graph, LATE, levels=BINARY, **premises).estimand
    assert cs.equal(graph, LATE, str(formula), levels=BINARY, **premises).valid


@pytest.mark.parametrize("has_graph", [True, False])
def test_a_confounder_left_out_is_refuted_under_assumptions(has_graph):
    names = [f"l{number}" for number in range(20, 36)]
    graph = f"{{{' '.join(names).upper()}}} -> {{X Y}}; X -> Y; X <-> Y" if has_graph else None
    ignorable = f"Y_<x> _||_ X | {', '.join(names).upper()}"
    report = cs.equal(graph, "P(y | do(x))", adjustment(names[1:]), assume=ignorable)
    assert report.status == "refuted"


MEDIATORS = " ".join(f"M{number}" for number in range(1, 31))


@pytest.mark.parametrize(
    ("along_one_path", "status"),
    [
        ("sum_<l, m1, m2> E[Y | X=0, l, m1, m2] P(m2 | X=1, m1) P(m1 | X=0) P(l)", "proved"),
        ("sum_<m1, m2> E[Y | X=0, m1, m2] P(m2 | X=1, m1) P(m1 | X=0)", "refuted"),
        ("sum_<l, m2> E[Y | X=0, l, m2] P(m2 | X=1) P(l)", "refuted"),
        ("sum_<l, m1> E[Y | X=0, l, m1] P(m1 | X=0) P(l)", "refuted"),
    ],
)
def test_a_slip_about_one_of_many_mediators_is_refuted(along_one_path, status):
    graph = f"L -> {{X Y}}; X -> {{{MEDIATORS}}} -> Y; X -> Y; M1 -> M2"
    formula = f"{along_one_path} - sum_<l> E[Y | X=0, l] P(l)"
    assert cs.equal(graph, "PSE(X=1, X=0; Y; X -> M2 -> Y)", formula).status == status


def test_a_confounder_of_the_mediator_left_out_among_harmless_causes_is_refuted():
    graph = f"{{{' '.join(NAMES).upper()}}} -> {{M W}}; W -> Y; C -> {{X M}}; X -> M -> Y; X -> Y"
    given = ", ".join(NAMES)
    formula = f"sum_<m, {given}> E[Y | X=1, m, {given}] P(m | X=0, {given}) P({given})"
    assert cs.equal(graph, "E[Y_<X=1, M_<X=0>>]", formula).status == "refuted"


def test_a_confounder_at_the_end_of_a_long_chain_is_refuted():
    study = studies.districts(14, random.Random(0))
    other = study.graph.replace("; V11 <-> Y", "")
    formula = cs.identify(other, *study.queries).estimand
    assert cs.equal(study.graph, *study.queries, str(formula)).status == "refuted"
