import random

import causalsym as cs
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import free_symbols
from causalsym.models import evaluation, isolated
from causalsym.models.isolated import factor_out_isolated
from causalsym.models.premises import assignments, value_in
from causalsym.models.sampling import random_model
from tests.generators import TERM_KINDS, random_graph, random_query, random_values
from tests.models.naive import all_units, naive_value, small_model

GRAPH = cs.Graph("{L K J} -> {X Y}; X -> Y")
EXPRESSIONS = [
    "sum_<l, k> E[Y | x, l, k] P(l, k)",
    "sum_<l, k> (P(l, k, y | x) - P(l, k, y | x*)) l",
    "sum_<l, k> (P(l, k, y) + P(k, x)) / P(l, j, x)",
    "sum_<l> (P(y, l, k) / (sum_<k> P(k, l, j) P(k, x)))",
    "P(l, k | x, x*)",
    "P(l, k | l*, j)",
    "P(l, l*, k)",
    "P(y, l, k | x, x*) P(x, x*, j)",
    "1[x = x*] (P(l, y) / P(k, x, x*))",
    "sum_<l> (-P(Y_<l, X_<k>>=y, l*, k | L_<x>=l))",
    "P(L_<l>=l*, k, y)",
    "P(Y_<X=L_<>>=y, l, k)",
    "E[Y_<X=L_<k>> | l, k]",
    "E[L | l, k] + E[L_<x> | k]",
    "max(P(l, x), P(l, y)) 1[P(k, x) > P(j, x)]",
]


def test_taking_isolated_variables_apart_changes_no_value(monkeypatch):
    monkeypatch.setattr(evaluation, "factor_out_isolated", lambda expression, _: expression)
    changed = 0
    for seed, text in enumerate(EXPRESSIONS):
        model = random_model(Diagram(GRAPH.nodes, [("X", "Y")]), random.Random(seed))
        tree = expand(cs.parse(text, GRAPH).tree, GRAPH)
        apart = factor_out_isolated(tree, model)
        changed += apart is not tree
        for values in assignments(model, free_symbols(tree)):
            assert value_in(model, apart, values) == value_in(model, tree, values), (text, values)
    assert changed >= len(EXPRESSIONS) - 2


def test_dropping_idle_interventions_changes_no_value(monkeypatch):
    monkeypatch.setattr(isolated, "_FEW_VARIABLES", 0)
    changed = 0
    for seed in range(120):
        rng = random.Random(seed)
        graph = random_graph(rng, 4)
        model = small_model(graph, rng, random_cells=2)
        tree = expand(random_query(rng, graph, rng.choice(TERM_KINDS)), graph)
        if (shorter := factor_out_isolated(tree, model)) is not tree:
            changed += 1
            units, values = all_units(model), random_values(rng, model, tree)
            expected = naive_value(model, units, tree, values)
            assert naive_value(model, units, shorter, values) == expected, seed
    assert changed > 30
