import pickle
import random
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import pytest
import sympy

import causalsym as cs
from causalsym.linear import engine
from tests.linear.oracle import (
    check_linear_answer,
    edge_query,
    judge,
    peer_cases,
    random_graph,
)

IV = "Z -> X -> Y; X <-> Y"
BOW = "X -> Y; X <-> Y"
MEDIATION = "X -> M -> Y; X -> Y"
SLOPE = "TE(X=1, X=0; Y)"


def linear(graph, query=SLOPE, **more):
    answer = cs.identify(graph, query, linear=True, **more)
    if "available" not in more:
        judge(answer, random.Random(0))
    return answer


@pytest.mark.parametrize(
    ("graph", "query", "formula"),
    [
        (IV, edge_query("X", "Y"), "Cov(Z, Y) / Cov(Z, X)"),
        ("Z -> X -> Y; U -> {X Y}; U [latent]", SLOPE, "Cov(Z, Y) / Cov(Z, X)"),
        (f"{IV}; W -> {{Z Y}}", SLOPE, "PCov(Z, Y | W) / PCov(Z, X | W)"),
        ("W -> X -> Y; W -> Y", SLOPE, "PCov(X, Y | W) / PVar(X | W)"),
        ("X -> Y", "TE(x, x*; Y)", "(x - x*) (Cov(X, Y) / Var(X))"),
        ("X -> Y", "E[Y | do(x)]", "E[Y] + (x - E[X]) (Cov(X, Y) / Var(X))"),
        ("X -> M -> Y; X <-> Y", SLOPE, "(Cov(X, M) / Var(X)) (PCov(M, Y | X) / PVar(M | X))"),
        (MEDIATION, "NDE(X=1, X=0; Y)", "PCov(X, Y | M) / PVar(X | M)"),
        ("Y -> X; X <-> Y", SLOPE, "0"),
        ("Z -> X -> M -> Y; X <-> M <-> Y; X -> Y", SLOPE, "Cov(Z, Y) / Cov(Z, X)"),
        # Neither effect is identified alone, and neither is a coefficient after X.
        (f"{MEDIATION}; M <-> Y", "NDE(X=1, X=0; Y) + NIE(X=1, X=0; Y)", "Cov(X, Y) / Var(X)"),
        ("X -> {A B} -> Y; A <-> Y <-> B", "NIE(X=1, X=0; Y)", "Cov(X, Y) / Var(X)"),
    ],
)
def test_textbook_formulas(graph, query, formula):
    assert str(linear(graph, query).estimand) == formula


@pytest.mark.parametrize(
    ("graph", "query"),
    [
        ("X -> Z -> W -> Y; X -> W; Z -> Y", "SE(x, x*; Y; X -> Z -> W -> Y)"),
        ("U -> {X Y Z W}; X -> Y; U [latent]", SLOPE),
        ("U -> {X Y Z W}; Z -> X -> Y; W -> Y; U [latent]", SLOPE),
        ("{A B} -> {X M}; X -> M -> Y; X -> Y; X <-> Y <-> M", "NDE(X=1, X=0; Y)"),
        ("X -> {A B} -> M -> Y; A <-> M <-> B; X <-> Y", SLOPE),
        ("X -> A -> B -> Y; A -> Y; X <-> B <-> Y; X <-> Y", SLOPE),
        ("X -> U -> Y; U [latent]", "PSE(X=1, X=0; Y; X -> U -> Y)"),
    ],
)
def test_what_only_a_linear_model_identifies(graph, query):
    answer = linear(graph, query)
    assert answer and cs.verify(answer.derivation).valid


def test_the_cases_of_other_tools(cases):
    statuses = {}
    for case in peer_cases(cases):
        statuses[case["id"]] = status = linear(case["graph"], case["query"]).status
        expected = "identified" if case["identified"] else "not identifiable"
        assert status == expected or (status == "unknown" and "tree" in case["id"])
    assert len(statuses) > 10


def test_random_answers_have_the_right_values():
    statuses = Counter(map(check_linear_answer, range(180)))
    assert statuses["identified"] > 80 and statuses["not identifiable"] > 25
    assert statuses["unknown"] < 10


@pytest.mark.parametrize(
    ("graph", "query", "slopes"),
    [
        ("{L} -> {X M Y}; X -> M -> Y; X <-> Y", SLOPE, ["X M", "M Y"]),
        ("{L} -> {X M Y}; X -> M -> Y; X -> Y", "NIE(X=1, X=0; Y; M)", ["X M", "M Y"]),
        ("{L} -> {Z X Y}; Z -> X -> Y; X <-> Y", SLOPE, ["X Y"]),
    ],
)
def test_hundreds_of_covariates_are_adjusted_for(graph, query, slopes):
    names = {f"L{at}" for at in range(600)}
    answer = cs.identify(graph.replace("L", " ".join(sorted(names))), query, linear=True)
    steps = answer.outcome.finding.solution.certificate.steps
    assert {f"{step.cause} {step.target.variable}" for step in steps} == set(slopes)
    assert all(names <= set(step.given) for step in steps)


def test_two_models_are_found_beside_many_covariates():
    names = [f"L{at}" for at in range(110)]
    among = "; ".join(f"{names[at // 2]} -> {names[at]}" for at in range(1, len(names)))
    graph = f"{{{' '.join(names)}}} -> {{X Y}}; {among}; {BOW}"
    first, second = cs.identify(graph, SLOPE, linear=True).witness.models()
    assert first.covariances() == second.covariances()
    assert first.coefficients["X", "Y"] != second.coefficients["X", "Y"]


def test_treatments_in_turn_need_only_regressions():
    waves = [f"{{A{at} L{at}}} -> {{L{at + 1} A{at + 1} Y}}; L{at} -> A{at}" for at in range(4)]
    answer = linear("; ".join(waves), "E[Y | do(A0=1, A1=2, A2=1, A3=0)]")
    assert all(step.is_regression for step in answer.outcome.finding.solution.certificate.steps)


def test_few_edges_are_unknown():
    rng = random.Random(1)
    graphs = [random_graph(rng) for _ in range(45)]
    edges = [(graph, edge) for graph in graphs for edge in graph.directed]
    statuses = Counter(cs.identify(g, edge_query(*edge), linear=True).status for g, edge in edges)
    assert statuses["unknown"] <= 0.04 * len(edges)


def test_what_is_identified_in_every_model_is_in_linear_ones():
    rng, found = random.Random(2), 0
    for _ in range(120):
        graph = random_graph(rng)
        query = f"TE(V1=1, V1=0; {graph.nodes[-1]})"
        if cs.identify(graph, query):
            found += 1
            assert cs.identify(graph, query, linear=True), graph
    assert found > 40


def test_a_large_system_is_solved_by_elimination():
    causes = [f"X{place}" for place in range(6)]
    instruments = " ".join(f"Z{place}" for place in range(6))
    graph = "; ".join(f"{{{instruments}}} -> {x} -> Y; {x} <-> Y" for x in causes)
    for cause in causes[0], causes[-1]:
        assert cs.verify(linear(graph, edge_query(cause, "Y")).to_json()).valid


def test_the_formula_agrees_with_equations_in_sympy():
    model = cs.SymbolicModel("Z = U_z; X = a*Z + U + U_x; M = b*X + U_m; Y = c*X + d*M + U + U_y")
    noise = sympy.symbols(model.exogenous)
    solved = {}
    for name in "ZXMY":
        solved[sympy.Symbol(name)] = model.equations[name].subs(solved).expand()
    covariances = {
        sympy.Symbol(f"Cov({v}, {w})"): sum(f.coeff(u) * g.coeff(u) for u in noise)
        for v, f in solved.items()
        for w, g in solved.items()
    }
    formula = linear(model.graph).estimand.to_sympy().subs(covariances)
    assert sympy.simplify(formula - model.evaluate(SLOPE)) == 0


@pytest.mark.parametrize(
    ("query", "same"),
    [
        ("ETT(X=1, X=0; Y)", SLOPE),
        ("TE(X=1, X=0; Y | M=3)", SLOPE),
        ("E[Y | do(X=1), W=2] - E[Y | do(X=0), W=2]", SLOPE),
        ("E[Y | X=1] - E[Y_<X=0> | X=1]", SLOPE),
        ("IDE(X=1, X=0; Y; M)", "NDE(X=1, X=0; Y; M)"),
        ("IIE(X=1, X=0; Y)", "NIE(X=1, X=0; Y; M)"),
        ("CDE(X=1, X=0; Y; m)", "NDE(X=1, X=0; Y; M)"),
    ],
)
def test_effects_are_the_same_in_every_unit(query, same):
    graph = f"{MEDIATION}; W -> {{X Y}}"
    assert cs.identify(graph, query, linear=True).estimand == linear(graph, same).estimand


@pytest.mark.parametrize(
    ("query", "more", "cause"),
    [
        ("P(y | do(x))", {}, "no probability"),
        ("PN(X=1, X=0; Y=1, Y=0)", {}, "no probability"),
        ("TE(X=1, X=0; Y=1)", {}, "no probability"),
        ("sum_<z> E[Y | do(z)]", {}, "no probability or level"),
        ("E[Y | do(x), z]", {}, "how the errors are distributed"),
        ("E[Y | do(Z=1), X=1] - E[Y | do(Z=0), X=1]", {}, "depends on an intervention"),
        ("TE(X=1, X=0; Y | Z=0, Z=1)", {}, "two values"),
        ("TE(X=high, X=low; Y)", {}, "needs numbers"),
        ("E[Y_<X=Z_<>>]", {}, "cannot take Z's value"),
        ("TE(U=1, U=0; Y)", {}, "U is not measured"),
        ("TE(Z=1, Z=0; U)", {}, "U is not measured"),
        (SLOPE, {"levels": {"X": 2}}, "no levels"),
        (SLOPE, {"monotone": [("X", "Y")]}, "monotonicity"),
        (SLOPE, {"available": "experiments"}, "not from experiments"),
        (SLOPE, {"available": "P(X, Y | Z)"}, "conditional"),
        (SLOPE, {"available": ["P(Z, X)", "P(Z, Y)"]}, "one table"),
        (None, {}, "mark one exposure"),
    ],
)
def test_what_has_no_linear_meaning_is_refused(query, more, cause):
    with pytest.raises(cs.QueryError, match=cause):
        cs.identify("Z -> X -> Y; Z -> U -> Y; U [latent]", query, linear=True, **more)


def test_other_refusals():
    with pytest.raises(cs.QueryError, match="selected"):
        linear("X -> Y -> S; S [selected]")
    with pytest.raises(cs.QueryError, match="True or False"):
        cs.identify(IV, SLOPE, linear="no")
    with pytest.raises(cs.LimitError, match="1,000 variables"):
        linear(" -> ".join(["X", *map("V{}".format, range(1000)), "Y"]))


def test_marks_give_the_query_and_a_table_hides_what_it_lacks():
    assert linear(f"{IV}; X [exposure]; Y [outcome]", None).estimand == linear(IV).estimand
    answer = linear(IV, available="P(X, Y)")
    assert answer.status == "not identifiable" and cs.verify(answer.to_json()).valid
    answer = linear("Z -> X -> Y; W -> {X Y}", available="P(Z, X, Y)")
    assert answer.estimand == linear(IV).estimand and cs.verify(answer.derivation).valid


def test_a_divisor_that_is_always_0_is_undefined():
    answer = linear("X -> M -> Y", "TE(x, x*; Y) / NDE(x, x*; Y)")
    assert answer.status == "undefined" and answer.reason.startswith("NDE(x, x*; Y) is 0")
    assert cs.verify(answer.to_json()).valid


def test_a_budget_gives_unknown(monkeypatch):
    monkeypatch.setattr(engine, "BUDGET", 5)
    answer = linear(BOW)
    assert answer.status == "unknown" and "budget" in answer.reason and answer.witness is None
    assert cs.verify(answer.to_json()).status == "unknown"


def test_adjust_chooses_the_covariates():
    graph = f"{IV}; W -> {{X Y}}; X -> C; Y -> C"
    assert str(linear(graph, adjust="W").estimand) == "PCov(Z, Y | W) / PCov(Z, X | W)"
    answer = linear(f"{MEDIATION}; W -> Y", "NIE(X=1, X=0; Y)", adjust=["W"])
    assert (
        str(answer.estimand)
        == "(PCov(X, M | W) / PVar(X | W)) (PCov(M, Y | W, X) / PVar(M | W, X))"
    )
    answer = linear(f"{MEDIATION}; W -> Y", "NDE(X=1, X=0; Y)", adjust=["W"])
    assert str(answer.estimand) == "PCov(X, Y | M, W) / PVar(X | M, W)"
    for chosen, cause in ("C", "neither regression"), ("X", "through which the effect"):
        with pytest.raises(cs.QueryError, match=cause):
            linear(graph, adjust=chosen)


def test_the_witness_has_two_models_that_users_can_check():
    witness = linear("X -> Y; U -> {X Y}; U [latent]", "E[Y | do(x)]").witness
    first, second = witness.models()
    assert first.covariances() == second.covariances() and set(first.covariances()) == {"X", "Y"}
    results = tuple(model.evaluate("E[Y | do(x)]", witness.values) for model in (first, second))
    assert results == witness.results and ("X", "Y") in witness.paths
    regression = linear("X -> Y").estimand
    assert first.evaluate(regression) == first.covariance("X", "Y") / first.covariance("X", "X")
    assert first.evaluate("TE(x, x*; Y)", {"x": 0.5, "x*": 0}) == (
        first.coefficients["X", "Y"] * Fraction(1, 2)
    )
    assert str(second) in witness.tables() and second.latex() in witness.latex()


def test_remedies_of_a_linear_no():
    remedies = linear("X -> Y; U -> {X Y}; U [latent]").remedies
    assert [(remedy.kind, remedy.variables) for remedy in remedies] == [
        ("measure", ("U",)),
        ("measure", ("Z",)),
    ]
    assert [r.edges for r in linear(BOW).remedies if r.kind == "rule out"] == [(("X", "Y"),)]
    assert not remedies.complete and not linear(IV).remedies


@pytest.mark.parametrize("graph", [IV, BOW])
def test_answers_pickle_and_show(graph):
    answer = linear(graph)
    again = pickle.loads(pickle.dumps(answer))
    assert again.to_json() == answer.to_json()
    for part in answer.estimand, answer.derivation, answer.witness:
        assert str(pickle.loads(pickle.dumps(part))) == str(part)
    assert ("Cov" in answer._repr_html_()) and "<svg" in answer.draw().svg()
    assert "Cov" in (answer.derivation or answer.witness)._repr_html_()


def test_the_derivation_has_steps():
    derivation = linear("B1 -> X -> M -> Y; X <-> Y; X <-> M").derivation
    assert [step.rules for step in derivation] == [("an instrument",), ("linearity",)]
    assert str(derivation.steps[-1].expression) == "c1" and derivation.fine is derivation
    assert list(map(str, derivation.divisors)) == ["Cov(B1, X)"]


def test_the_answer_depends_on_no_order():
    script = (
        "import random, causalsym as cs\n"
        "from tests.linear.oracle import *\n"
        "for rng in map(random.Random, range(25)):\n"
        "    graph = random_graph(rng)\n"
        "    print(cs.identify(graph, random_query(rng, graph), linear=True).to_json())"
    )
    runs = [
        subprocess.run(
            [sys.executable, "-c", script], env={"PYTHONHASHSEED": seed}, capture_output=True
        )
        for seed in "12"
    ]
    assert runs[0].stdout == runs[1].stdout != b""
    assert linear("{B A} -> X -> Y; X <-> Y").estimand == linear(f"{{A B}} -> {BOW}").estimand
