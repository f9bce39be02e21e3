"""Actions that affect a confounder of a later action, among sparsely joined covariates."""

import random
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from causalsym.formats.writing import to_inline_in_order
from causalsym.verification import judging
from tests.identification.oracle import check_identified

CORE = "X -> M -> Y; X -> Y; X -> L -> Y; L -> M"
SPARSE = f"{CORE}; A -> C; B -> C; A -> L; B -> M; C -> M; D -> L; D -> Y"
THIRD = "M -> K -> N -> Y; K -> Y; X -> K; C1 -> K; C2 -> N"
NAPKIN = "W -> Z -> X -> Y; W <-> X; W <-> Y"
IDE, IIE = "IDE(X=1, X=0; Y; M)", "IIE(X=1, X=0; Y; M)"


def cohort(count, seed):
    rng, names = random.Random(seed), [f"C{number}" for number in range(count)]
    edges = [f"{a} -> {b}" for a, b in combinations(names, 2) if rng.random() < 3 / (count + 4)]
    edges += [f"{a} -> {b}" for a in names for b in "XMLY" if rng.random() < 0.35]
    edges += [" <-> ".join(rng.sample(names, 2)) for _ in range(count // 4)]
    return "; ".join([*names, CORE, *edges])


def linear_rows(graph):
    """Rows in which each edge has the slope 0.3, and X, M and N are cut at 0."""
    rng, columns = np.random.default_rng(0), {}
    for name in graph.ordered(graph.nodes):
        mean = sum(0.3 * columns[parent] for parent in graph.parents[name])
        drawn = mean + rng.normal(size=4000) * (0.1 if name == "Y" else 1)
        columns[name] = (drawn > 0).astype(int) if name in "XMN" else drawn
    return pd.DataFrame(columns)


def test_the_g_formula_has_one_factor_for_the_baseline():
    graph = f"{CORE}; A -> B; {{A C}} -> {{X L}}; {{B C}} -> {{M Y}}"
    formula = "sum_<a, b, c, l> P(y | x, m, a, b, c, l) P(l | x, a, b, c) P(a, b, c)"
    answer = cs.identify(graph, "P(y | do(x, m))")
    assert str(answer.estimand).count("P(") == 3
    assert check_identified(answer.outcome, random.Random(0))
    assert cs.equal(graph, "P(y | do(x, m))", formula).valid


@pytest.mark.parametrize("query", [IDE, IIE, "P(y | do(x, m), c0)", "P(y, c1 | do(m, x))"])
@pytest.mark.parametrize("seed", range(3))
def test_the_formula_has_the_value_of_the_query(query, seed):
    answer = cs.identify(cohort(4, seed), query)
    assert check_identified(answer.outcome, random.Random(seed), draws=1)


@pytest.mark.parametrize("text", [SPARSE, cohort(11, 2), cohort(46, 2)], ids=range(3))
def test_regressions_recover_a_linear_direct_effect(text):
    graph = cs.Graph(text)
    found = cs.estimate(graph, IDE, linear_rows(graph), learner="linear", resamples=0)
    assert found.value == pytest.approx(0.3 + 0.3 * 0.3, abs=0.04)


@pytest.mark.parametrize("query", ["IDE(X=1, X=0; Y; M, N)", "P(y | do(n, m, x), c0)"])
def test_a_third_stage_has_the_value_of_the_query(query):
    answer = cs.identify(f"{cohort(3, 1)}; {THIRD}", query)
    assert check_identified(answer.outcome, random.Random(0), draws=1)


def test_regressions_recover_a_linear_effect_of_three_actions():
    graph = cs.Graph(f"{cohort(11, 2)}; {THIRD}")
    query = "E[Y | do(X=1, M=1, N=1)] - E[Y | do(X=0, M=0, N=0)]"
    found = cs.estimate(graph, query, linear_rows(graph), learner="linear", resamples=0)
    assert found.value == pytest.approx(3 * 0.3 + 3 * 0.3 * 0.3, abs=0.06)


@pytest.mark.parametrize("query", [IDE, "P(y | do(x))", "NDE(X=1, X=0; Y; L, M)"])
def test_a_derivation_verifies_without_a_search_in_any_order_of_nodes(query, monkeypatch):
    monkeypatch.setattr(judging, "prove", None)
    assert cs.verify(str(cs.identify(cohort(26, 2), query).derivation)).valid


@pytest.mark.parametrize("seed", range(5))
def test_a_graph_written_in_order_reads_back_in_that_order(seed):
    graph = cs.Graph(f'"a.b"; {cohort(12, seed)}; C3 [latent]; Z')
    again = cs.Graph(to_inline_in_order(graph))
    assert (again, again.rank) == (graph, graph.rank)


@pytest.mark.parametrize("kind", ["number", "word", "quantity"])
def test_a_learner_takes_a_typical_level_of_a_symbol_that_changes_nothing(kind):
    rng = np.random.default_rng(0)
    first, second, *noise = rng.random((5, 8001))
    w = first + second + noise[0] > 1.5
    z = (noise[1] < 0.6 + 0.2 * w).astype(int)
    if kind == "quantity":
        z = noise[1] * 0.8 + 0.2 * w
    x = (noise[2] < 0.2 + 0.3 * z + 0.3 * first).astype(int)
    frame = pd.DataFrame({"W": w, "Z": z, "X": x, "Y": 2 * x + second})
    typical = float(np.median(z)) if kind == "quantity" else 1
    if kind == "word":
        frame["Z"], typical = frame.Z.map({0: "low", 1: "top"}), "top"
    asked = {"learner": "linear", "resamples": 0}
    found = cs.estimate(NAPKIN, "E[Y | do(X=1)]", frame, **asked)
    named = cs.estimate(NAPKIN, "E[Y | do(X=1)]", frame, values={"z": typical}, **asked)
    assert found.value == named.value == pytest.approx(2.5, abs=0.03)
    assert "at z=" in str(found)
