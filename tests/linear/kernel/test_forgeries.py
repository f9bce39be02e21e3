"""A forged proof for each guard of the linear checks, and tampering with saved answers."""

import json
from collections import Counter
from dataclasses import replace

import pytest

import causalsym as cs
from causalsym.linear.engine import verdict_from_evidence
from causalsym.linear.kernel.formulas import Certificate, Step, check_formula
from causalsym.linear.kernel.models import Parameters
from causalsym.linear.kernel.pairs import Pair, check_pair, is_typical
from causalsym.linear.kernel.treks import Cut, Residual
from tests.linear.oracle import check_linear_forgery

IV = "Z -> X -> Y; X <-> Y"
BOW = "X -> Y; X <-> Y"
SLOPE = "TE(X=1, X=0; Y)"
X, Z, W, U = map(Residual, "XZWU")
LESS_X = Residual("Y", (("X", "Y"),))
BY_Z = Step("X", LESS_X, (Z,), ())


def ask(graph, query=SLOPE):
    return cs.identify(graph, query, linear=True)


@pytest.mark.parametrize(
    ("graph", "steps", "fault"),
    [
        (IV, [], "do not give every coefficient"),
        (IV, [replace(BY_Z, rows=(X,))], "does not cut"),
        (f"{IV}; Z <-> Y", [BY_Z], "does not cut"),
        (f"{IV}; Z -> Y", [BY_Z], "does not cut"),
        (f"{IV}; Z -> Y", [replace(BY_Z, cut=Cut((Z,)))], "does not cut"),
        (f"{IV}; W", [replace(BY_Z, cut=Cut((W,)))], "no trek passes"),
        (f"{BOW}; Z", [BY_Z], "no model was found"),
        (f"{BOW}; Z -> W -> X", [Step("X", LESS_X, (W, Z), ("W",), Cut((), (W,)))], "no model"),
        (f"{IV}; Z [latent]", [BY_Z], "not measured"),
        (IV, [replace(BY_Z, rows=(W,))], "the graph lacks"),
        (IV, [replace(BY_Z, target=Residual("Y", (("Z", "Y"),)), cause="Z")], "the graph lacks"),
        (IV, [replace(BY_Z, target=Residual("Y", (("Z", "X"),)), cause="Z")], "the graph lacks"),
        (IV, [replace(BY_Z, cause="Z")], "no new coefficient"),
        (IV, [BY_Z, BY_Z], "no new coefficient"),
        (f"{IV}; W -> Z", [replace(BY_Z, rows=(Residual("Z", (("W", "Z"),)),))], "no earlier step"),
        (IV, [replace(BY_Z, rows=(Z, X))], "one row more"),
        (IV, [Step("X", LESS_X, (Z, X), ("X",), Cut((X,)))], "one row more"),
        (f"{IV}; W", [Step("X", LESS_X, (W, W), ("W",), Cut((W,)))], "different rows"),
    ],
)
def test_a_forged_formula_is_refused(graph, steps, fault):
    with pytest.raises(cs.ProofError, match=fault):
        check_formula(ask(graph).problem, Certificate(tuple(steps)))


@pytest.mark.parametrize(
    "query",
    [
        "E[Y_<X=1, M=1>] - E[Y_<X=0>]",
        "E[Y_<X=1, M_<X=2>>] - E[Y_<X=0>]",
    ],
)
def test_a_shortcut_cannot_skip_a_variable_that_the_query_changes(query):
    graph = "X -> M -> Y; X -> Y"
    total = ask(graph).outcome.finding.solution.certificate
    assert total.shortcuts == (("Y", ("M",)),)
    with pytest.raises(cs.ProofError, match="do not give"):
        check_formula(ask(graph, query).problem, total)


def changed(pair, **parts):
    new = {key: {**getattr(pair.second, key), **more} for key, more in parts.items()}
    return replace(pair, second=replace(pair.second, **new))


@pytest.mark.parametrize(
    ("forge", "fault"),
    [
        (lambda pair: replace(pair, second=pair.first), "agree on the query"),
        (lambda pair: changed(pair, coefficients={("X", "Y"): 9}), "differ in the covariance"),
        (lambda pair: changed(pair, coefficients={("Y", "X"): 0}), "each arrow"),
        (lambda pair: changed(pair, errors={("W", "X"): 0}), "each <->"),
        (lambda pair: changed(pair, errors={("X", "Y"): 99}), "positive definite"),
        (lambda pair: changed(pair, errors={("W", "W"): 0}), "positive definite"),
        (lambda pair: changed(pair, means={"Y": 1}), "differ in the mean"),
        (lambda pair: changed(pair, means={"Q": 1}), "graph lacks"),
        (lambda pair: changed(pair, means={"Y": 0.0}), "exact"),
        (lambda pair: replace(pair, values={}), "whole number"),
        (lambda pair: replace(pair, values=dict.fromkeys(pair.values, 1)), "no value"),
    ],
)
def test_a_forged_pair_is_refused(forge, fault):
    finding = ask(f"{BOW}; W", "1 / TE(x, x*; Y)").outcome.finding
    with pytest.raises(cs.ProofError, match=fault):
        check_pair(finding.question, forge(finding.pair))


@pytest.mark.parametrize("cut", [Cut(), Cut(down=(X,))])
def test_two_models_in_which_an_instrument_has_no_effect_prove_nothing(cut):
    question, bow = ask(IV).problem, ask(BOW).outcome.finding.pair
    first, second = (
        Parameters(
            question.model_graph, {**m.coefficients, ("Z", "X"): 0}, {**m.errors, ("Z", "Z"): 1}
        )
        for m in (bow.first, bow.second)
    )
    pair = Pair(first, second, {}, {"Y": cut})
    assert check_pair(question, pair) and is_typical(bow) and not is_typical(pair)
    with pytest.raises(cs.ProofError, match="coincidence"):
        verdict_from_evidence(question, pair)


def test_a_change_in_a_latent_is_not_shown_to_be_typical():
    pair = ask(f"{BOW}; U [latent]").outcome.finding.pair
    assert is_typical(pair) and not is_typical(changed(pair, errors={("U", "U"): 77}))


def test_random_forgeries_are_refused_or_right():
    outcomes = Counter(map(check_linear_forgery, range(150)))
    assert outcomes["refused"] > 15 and outcomes["identified"] > 15


def leaves(data, path=()):
    if isinstance(data, dict | list) and data:
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from leaves(data[key], (*path, key))
    else:
        yield path, data


@pytest.mark.parametrize("graph", [f"{IV}; W -> {{Z Y}}", BOW])
def test_no_field_of_a_saved_answer_can_change_unnoticed(graph):
    saved = ask(graph, "TE(x, x*; Y)").to_json()
    assert cs.verify(saved).valid
    for (*path, last), value in [*leaves(json.loads(saved)), (("note",), "")]:
        data = part = json.loads(saved)
        for key in path:
            part = part[key]
        part[last] = value + 7 if type(value) is int else f"{value}2"
        try:
            report = cs.verify(json.dumps(data))
        except cs.CausalsymError:
            continue
        assert not report.valid, (path, last)


@pytest.mark.parametrize("status", ["not identifiable", "undefined", "unknown"])
def test_a_verdict_cannot_be_swapped(status):
    data = json.loads(ask(IV).to_json()) | {"status": status}
    assert not cs.verify(json.dumps(data)).valid
    data = json.loads(ask(BOW).to_json()) | {"status": "identified"}
    assert not cs.verify(json.dumps(data)).valid


def test_an_answer_without_its_proof_is_not_proved():
    for graph in IV, BOW:
        assert cs.verify(ask(graph).to_json(proof=False)).status == "unknown"


def test_a_derivation_is_checked_line_by_line():
    text = str(ask(IV).derivation)
    assert cs.verify("\ufeff# a comment\r\n" + text.replace("\n", "\r\n")).valid
    for old, new in [
        ("/ Cov(Z, X)", "/ Var(X)"),
        ("X <-> Y", "X <-> Y <-> Z"),
        ("query: TE(X=1", "query: TE(X=2"),
        ("is an instrument.", "is an instrument.\nAnd b1 = 0."),
    ]:
        assert cs.verify(text.replace(old, new)).status == "refuted"
    with pytest.raises(cs.ParseError, match='no "certificate:" line'):
        cs.verify(text.partition("certificate")[0])
