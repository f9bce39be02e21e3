"""Random questions on random graphs, judged by exact models."""

import os
import random
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

import causalsym as cs
from causalsym.explanation.sentences import explanation
from causalsym.graphs.adjustment import Adjustment
from causalsym.identification.engine import solve
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import count_terms
from causalsym.language.premises import Question, observation
from tests.generators import QUERY_KINDS, random_available, random_graph, random_query
from tests.identification.oracle import check_identified, check_undefined


def judge(problems, rng):
    counts = Counter()
    for problem in problems:
        outcome = solve(problem, seeks_models=False)
        assert "kernel" not in outcome.reason
        if outcome.status == "identified":
            counts["compared"] += check_identified(outcome, rng) > 0
        elif outcome.status == "undefined":
            check_undefined(outcome, rng)
        elif outcome.status == "not identifiable":
            assert explanation(outcome)
    return counts["compared"]


@pytest.mark.parametrize("kind", QUERY_KINDS)
def test_every_kind_of_query_from_observation(kind):
    rng = random.Random(kind)
    graphs = [random_graph(rng, rng.randint(3, 6)) for _ in range(40)]
    problems = [
        Question(graph=g, query=random_query(rng, g, kind), available=observation(g))
        for g in graphs
    ]
    # Probabilities of causation are seldom identified without monotonicity.
    assert judge(problems, rng) >= 8 or kind in ("PN", "PS", "PNS")


@pytest.mark.parametrize("partial", [0, 0.6])
def test_experiments(partial):
    rng = random.Random(f"experiments {partial}")
    graphs = [random_graph(rng, rng.randint(3, 6)) for _ in range(250)]
    problems = [
        Question(
            graph=g, query=random_query(rng, g), available=random_available(rng, g, partial=partial)
        )
        for g in graphs
    ]
    assert judge(problems, rng) >= 80


def test_declared_levels_and_monotonicity():
    rng, problems = random.Random("levels"), []
    for _ in range(150):
        graph = random_graph(rng, rng.randint(2, 4), latent=0)
        levels = {name: (0, 1) for name in graph.nodes if rng.random() < 0.8}
        monotone = tuple(rng.sample(graph.directed, min(len(graph.directed), rng.randint(0, 1))))
        query = random_query(rng, graph, rng.choice(["ETT", "PN", "PS", "PNS", "worlds"]))
        problems.append(
            Question(
                graph=graph,
                query=query,
                available=random_available(rng, graph),
                levels=levels,
                monotone=monotone,
            )
        )
    assert judge(problems, rng) >= 40


def compound(rng, pool, depth):
    """Arithmetic in which the same few queries recur at several depths."""
    if not depth or rng.random() < 0.2:
        return rng.choice(pool)
    a, b = compound(rng, pool, depth - 1), compound(rng, pool, depth - 1)
    sums = [e.Sum((symbol,), a) for symbol in e.free_symbols(a)]
    return rng.choice(
        [e.Add((a, b)), e.subtract(a, b), e.Product((a, b)), e.Ratio(a, b), *sums[:2]]
    )


def compound_problem(rng):
    graph = random_graph(rng, rng.randint(2, 4))
    kinds = rng.choices(["do", "conditional", "worlds", "TE", "NDE"], k=2)
    pool = [random_query(rng, graph, kind) for kind in kinds]
    return Question(graph=graph, query=compound(rng, pool, 3), available=observation(graph))


def test_arithmetic_with_repeated_parts():
    rng = random.Random("compound")
    assert judge([compound_problem(rng) for _ in range(150)], rng) >= 50


def tangled(rng, n):
    """A chain with a few more edges, whose confounding often takes nested ratios to undo."""
    names = [f"V{i}" for i in range(n)]
    far = [(a, b) for i, a in enumerate(names) for b in names[i + 2 :]]
    chain = [edge for edge in pairwise(names) if rng.random() < 0.9]
    graph = Diagram(names, chain + rng.sample(far, rng.randint(0, 2)), rng.sample(far, n - 3))
    treated, *others = rng.sample(names[1:-1], 3)
    do = ", ".join([treated, *others[:1]][: rng.choice([1, 1, 2])])
    seen = rng.choice(["", "", f", {others[1]}"])
    available = observation(graph) if rng.random() < 0.7 else random_available(rng, graph)
    return Question(
        graph=graph,
        query=cs.parse(f"P({names[-1]} | do({do}){seen})", graph).tree,
        available=available,
    )


def test_heavily_confounded_graphs():
    rng, long = random.Random("ratios"), 0
    for _ in range(300):
        outcome = solve(tangled(rng, rng.randint(6, 8)))
        if outcome.estimand and count_terms(outcome.estimand) > 3:
            long += check_identified(outcome, rng, draws=1)
    assert long >= 15


def test_an_adjustment_set_is_used_if_there_is_one_and_a_chosen_set_only_if_valid():
    rng, accepted = random.Random("adjustment"), 0
    for _ in range(300):
        graph = cs.Graph(random_graph(rng, rng.randint(4, 6)))
        x, y, *others = rng.sample(graph.observed, len(graph.observed))
        query = f"P({y} | do({x}))"
        if Adjustment(graph, [x], [y]).smallest_set() is not None:
            assert count_terms(cs.identify(graph, query).estimand.tree) <= 2
        chosen = rng.sample(others, rng.randint(0, 2))
        if graph.check_adjustment(chosen, exposure=x, outcome=y):
            answer = cs.identify(graph, query, adjust=chosen)
            assert [s.variable for s in getattr(answer.estimand.tree, "bound", ())] == chosen
            accepted += check_identified(answer.outcome, rng) > 0
        else:
            with pytest.raises(cs.CausalsymError, match="does not give"):
                cs.identify(graph, query, adjust=chosen)
    assert accepted >= 50


def napkins(depth):
    names = [f"V{i}" for i in range(2 * depth + 2)]
    last = len(names) - 1
    pairs = [(w, other) for w in range(0, last - 1, 2) for other in (min(w + 3, last - 1), last)]
    graph = Diagram(names, pairwise(names), [(names[a], names[b]) for a, b in pairs])
    return graph, f"P({names[-1]} | do({names[-2]}))"


def test_chained_napkins_have_the_right_value():
    assert check_identified(cs.identify(*napkins(3)).outcome, random.Random(5), draws=1)


def test_depth_costs_no_recursion():
    answer = cs.identify(*napkins(60))
    assert cs.parse(str(answer.estimand), answer.problem.graph) == answer.estimand

    tops = range(0, 3000, 3)
    edges = [(f"V{t}", f"V{t + k}") for t in tops for k in (1, 2)]
    edges += [(f"V{t + k}", f"V{t + 3}") for t in tops for k in (1, 2)]
    chosen = ", ".join(f"{a} -> {b}" for a, b in edges[1:])
    answer = cs.identify(Diagram(directed=edges), f"SE(v0, v0*; V3000; {chosen})")
    assert str(answer.estimand) == "sum_<v1> E[V3000 | v0, v1] P(v1 | v0*) - E[V3000 | v0*]"
    assert answer.derivation.end == answer.estimand


def test_a_long_hidden_chain_costs_no_recursion():
    hidden = [f"U{i}" for i in range(1500)]
    edges = [*pairwise(["X", *hidden, "Y"]), ("X", "Y")]
    graph = Diagram(directed=edges, roles={"latent": hidden})
    assert cs.identify(graph, "PSE(x, x*; Y; X -> Y)").witness.kind == "hidden mediator"
    assert cs.identify(graph, "sum_<y> P(Y_<x, U1499_<x*>>=y)").derivation.end == cs.parse("1")


def test_the_hash_seed_changes_nothing():
    script = (
        "import random, causalsym as cs\n"
        "from tests.generators import *\n"
        "rng = random.Random(6)\n"
        "for _ in range(60):\n"
        "    graph = random_graph(rng, rng.randint(3, 7))\n"
        "    print(cs.identify(graph, cs.Expression(random_query(rng, graph))).to_json())\n"
    )
    first, second = (
        subprocess.run(
            [sys.executable, "-c", script],
            env={**os.environ, "PYTHONHASHSEED": seed},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            check=True,
        ).stdout
        for seed in "12"
    )
    assert first == second
