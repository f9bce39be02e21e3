"""Each verdict, and each hint beside it, is a claim that has been checked."""

import random
import re
from collections import Counter

import pytest

import causalsym as cs
from causalsym.identification import engine
from causalsym.identification.forms import adjustment
from causalsym.identification.outcome import Outcome
from causalsym.language.expressions import count_terms
from tests.generators import random_graph, random_query
from tests.identification.oracle import check_answer, check_identified

BINARY = {"X": 2, "Y": 2}
BOW = "X -> Y; X <-> Y"
DEFIER = "Y_<X=1>=0, Y_<X=0>=1"


def test_answers_to_anything_that_the_grammar_takes():
    counts = Counter(check_answer(f"any {seed}") for seed in range(200))
    assert counts["identified"] >= 100 and counts["not identifiable"] >= 40
    assert counts["unknown"] <= 6


@pytest.mark.parametrize(
    ("graph", "query", "formula"),
    [
        ("L -> A -> Y; L -> Y", "E[Y_<A=L_<>>]", "sum_<l> E[Y | A=l:L, l] P(l)"),
        ("X -> N; X -> M -> Y; X -> Y", "E[Y_<x, M=N_<x*>>]", "sum_<n> E[Y | x, M=n:N] P(n | x*)"),
    ],
)
def test_a_variable_may_take_the_value_of_another(graph, query, formula):
    answer = cs.identify(graph, query)
    assert str(answer.estimand) == formula
    assert check_identified(answer.outcome, random.Random(0))


def test_a_fault_in_the_search_cannot_give_a_yes(monkeypatch):
    monkeypatch.setattr(adjustment, "back_door_set", lambda *arguments: ["W"])
    answer = cs.identify(f"{BOW}; W -> X", "P(y | do(x))")
    assert answer.status == "unknown" and "kernel rejected" in answer.reason
    assert "measure" not in [remedy.kind for remedy in answer.remedies]


def test_a_no_without_a_theorem_needs_two_models(monkeypatch):
    monkeypatch.setattr(engine.Search, "refuted", lambda search, briefly=False: None)
    assert cs.identify(BOW, "P(y | do(x))").status == "not identifiable"
    assert cs.identify("X -> Y", "P(y_<x>, y'_<x*>)").status == "not identifiable"
    for query in ("TE(x, x*; Y)", "P(y_<x> | x')", "P(y | do(x)) + 0 P(y | x, x')"):
        assert cs.identify(BOW, query).status == "unknown"
    assert Outcome(cs.identify(BOW, "P(y)").problem).status == "unknown"


def test_a_ratio_that_has_a_value_somewhere_is_not_undefined():
    query = "ETT(X=1, x; Y) / TE(X=1, x; Y)"
    answer = cs.identify(BOW, query, levels=BINARY, available="experiments")
    assert check_identified(answer.outcome, random.Random(0), draws=12)


@pytest.mark.parametrize(
    ("graph", "query", "options"),
    [
        ("X -> Y", f"P(X=1 | {DEFIER})", {"levels": BINARY, "monotone": [("X", "Y")]}),
        ("X -> Z -> Y", "TE(x, x*; Y) / NDE(x, x*; Y; Z)", {}),
        ("X -> Y", "sum_<x> (1 / TE(x, x*; Y))", {}),
        ("X -> Y", "P(y | X=0, X=1)", {}),
        ("X -> Y", "1 / (P(X=0) + P(X=1) - 1)", {"levels": BINARY}),
    ],
)
def test_undefined_has_a_proof_that_is_saved(graph, query, options):
    answer = cs.identify(graph, query, **options)
    assert answer.status == "undefined" and cs.verify(answer.to_json()).valid


def test_a_term_of_weight_zero_contributes_zero():
    query = f"E[Y] + E[Y | {DEFIER}] P({DEFIER})"
    answer = cs.identify("X -> Y", query, levels=BINARY, monotone=[("X", "Y")])
    assert check_identified(answer.outcome, random.Random(0))


def test_an_experiment_that_a_hint_names_is_enough():
    graph = "A -> Y; B -> Y; A <-> Y; B <-> Y"
    assert "sets A and B could help" in str(cs.identify(graph, "P(y | do(a, b))").witness)
    rng, checked = random.Random("hints"), 0
    for _ in range(300):
        graph = cs.Graph(random_graph(rng, rng.randint(3, 5), bidirected=0.4))
        query = cs.Expression(random_query(rng, graph, rng.choice(["do", "conditional", "CDE"])))
        if hint := re.search("that sets (.*) could help", str(cs.identify(graph, query))):
            design = re.split(", | and ", hint[1])
            rest = ", ".join(name for name in graph.observed if name not in design)
            tables = [f"P({', '.join(graph.observed)})", f"P({rest} | do({', '.join(design)}))"]
            checked += bool(cs.identify(graph, query, available=tables)) or pytest.fail(hint[0])
    assert checked >= 40


@pytest.mark.parametrize(
    ("graph", "query", "formula"),
    [
        (
            "L -> {A Y}; {A V} -> Y",
            "sum_<v> E[Y_<A=1> | v] P(v | A=1)",
            "sum_<v> P(v | A=1) sum_<l> E[Y | A=1, v, l] P(l | v)",
        ),
        ("{L V} -> {A Y}; A -> Y", "E[Y_<A=0> | V=1]", "sum_<l> E[Y | A=0, V=1, l] P(l | V=1)"),
        (
            "{L V} -> {A Y}; A -> Y",
            "E[Y_<A=0> | V=1] - E[Y_<V=1>]",
            "sum_<l> E[Y | A=0, V=1, l] P(l | V=1) - E[Y | V=1]",
        ),
        ("V -> A -> Y; L -> Y", "E[Y_<A=0> | V=1]", "E[Y | A=0, V=1]"),
        ("L; V", "P(l | v)", "P(l | v)"),
        ("V -> A -> Y", "E[Y_<A=0> | V=1]", "E[Y | A=0]"),
    ],
)
def test_a_stratum_is_kept_where_dropping_it_leans_on_unrelated_covariates(graph, query, formula):
    assert str(cs.identify(graph, query).estimand) == formula


@pytest.mark.parametrize(
    "query",
    [
        "E[Y_<A=0> | V=1]",
        "E[Y_<A=0> | V=1, A=1]",
        "NDE(A=1, A=0; Y; M | V=1)",
        "IIE(A=1, A=0; Y; M | V=1)",
        "PSE(A=1, A=0; Y; A -> M -> Y | V=1)",
        "E[Y_<A=0, M=1> | V=1]",
        "P(Y_<A=0>=1, M_<A=0>=1 | V=1)",
        "NIE(A=1, A=0; Y; M)",
    ],
)
def test_the_formula_stays_right_when_the_covariates_are_correlated(query):
    drawn = "{L K V} -> {A M Y}; A -> M -> Y; A -> Y"
    formula = cs.identify(drawn, query).estimand
    assert cs.equal(f"{drawn}; K -> L -> V; K -> V", query, str(formula)).status != "refuted"


@pytest.mark.parametrize(
    "query",
    [
        "E[Y | do(A=V_<>)]",
        "E[Y_<A=V_<>, M=L_<>>]",
        "E[Y_<A=V_<>, M=W_<A=V_<>>>]",
        "E[Y | do(A=1[V > 0], M=1[W > 0])]",
    ],
)
def test_a_rule_is_right_with_correlated_covariates_and_divides_by_nothing(query):
    drawn = "{L V} -> {A W M Y}; A -> {W M Y}; W -> {M Y}; M -> Y"
    formula = str(cs.identify(drawn, query).estimand)
    assert "/" not in formula
    assert cs.equal(f"{drawn}; L <-> V", query, formula).status != "refuted"


def test_a_graph_never_changes():
    graph = cs.Graph("X -> Y")
    for change in (
        lambda: graph.parents["Y"].clear(),
        lambda: graph.parents.pop("Y"),
        lambda: graph.roles.update(latent=("X",)),
        lambda: graph.rank.clear(),
        lambda: setattr(graph, "directed", ()),
    ):
        with pytest.raises(AttributeError):
            change()
    assert str(cs.identify(graph, "P(y | do(x))").estimand) == "P(y | x)"


def test_an_unrecorded_variable_may_be_set_to_the_value_of_another():
    query = "E[K_<X_<n>, B=X_<n>> | N=1] / P(N=1)"
    known = {"available": "P(K, N, X)", "levels": {"K": 2, "N": 2, "X": 2}}
    answer = cs.identify("{B N} -> {X K}; X -> K", query, monotone=[("N", "X")], **known)
    assert answer.status in ("unknown", "not identifiable")


def test_a_variable_that_copies_its_own_cause_gets_no_false_refusal():
    query = "P(T_<Q=0, T=Q_<T=1>>=1 | T=0)"
    answer = cs.identify("Q -> T; Q <-> T", query, levels={"Q": 3, "T": 3})
    assert answer.status in ("identified", "unknown")  # It is P(Q=1 | T=0).


@pytest.mark.parametrize("cause", ["R", "L -> R", "A -> R"])
@pytest.mark.parametrize("query", ["E[Y_<A=0> | V=1]", "TE(A=1, A=0; Y)"])
def test_a_formula_from_data_with_gaps_holds_with_correlated_covariates(cause, query):
    drawn = f"{{L V}} -> {{A Y}}; A -> Y; {cause}"
    formula = str(cs.identify(drawn, query, missing={"V": "R"}).estimand)
    assert cs.equal(f"{drawn}; L <-> V", query, formula).status != "refuted"


def test_a_binary_effect_on_the_treated_needs_no_covariates_beside_a_trial():
    graph, tables = "L -> {Z X Y}; Z -> X -> Y; X <-> Y", ["P(L, Z, X, Y)", "P(L, Z, Y | do(X))"]
    answer = cs.identify(graph, "E[Y_<X=0> | X=1]", levels={"X": 2}, available=tables)
    assert not re.search("[lz]", str(answer.estimand))
    assert check_identified(answer.outcome, random.Random(0))


def test_the_weights_of_drawn_mediators_stay_one_distribution():
    graph = "W -> X -> {A M Y}; A -> B -> C -> Y; M -> Y; C <-> W <-> Y"
    answer = cs.identify(graph, "IDE(X=1, X=0; Y)")
    assert count_terms(answer.estimand.tree) <= 9
    assert check_identified(answer.outcome, random.Random(0))
