import random

import pytest

import causalsym as cs
from causalsym.errors import LimitError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import free_symbols, subtract
from causalsym.language.statements import Always, Equality
from causalsym.models import evaluation, isolated, premises
from causalsym.models.isolated import factor_out_isolated
from causalsym.models.premises import (
    assignments,
    dependence,
    meets_assumption,
    possible_assignments,
    value_in,
)
from causalsym.models.sampling import random_model
from causalsym.syntax.parser import parse_assumption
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


STATEMENTS = [
    "Y_<x> ⫫ X | L, K",
    "Y_<x, l>, J ⫫ X, K | L=l",
    "Y ⫫ X | L=1, K",
    "Y, L_<x> ⫫ L | K",
    "Y_<X=L_<>> ⫫ L | K",
    "Y_<X=L_<>> ⫫ X | L, J",
    "L ⫫ K | X, Y",
    "E[Y_<x> | x*, l, k] = E[Y_<x> | l, k]",
    "P(y, l, k) = P(y) P(l, k)",
    "P(y, l | x) = P(y, k | x)",
    "P(l, k) = P(l) P(j)",
    "E[Y | x, l, l*] = E[Y | k]",
    "P(X=1 | l, k) > 0.4",
    "P(x, l, k) > 0",
    "P(y, l, k | x) >= P(y, l, k | x*)",
    "Y_<x, l> >= E[Y | l, k]",
    "Y_<x, l, k> = Y_<x>",
    "Y_<x, l> = Y_<l, k>",
    "L_<x, k> = L",
]


def holds_at_every_value(model, stated):
    if isinstance(stated, Always):
        return all(value_in(model, stated.claim, v) for v in possible_assignments(model, stated))
    every = assignments(model, free_symbols(stated))
    if isinstance(stated, Equality):
        return not any(value_in(model, subtract(*stated.fields), values) for values in every)
    return not any(any(dependence(model, stated, values)) for values in every)


@pytest.mark.parametrize("text", STATEMENTS)
def test_an_assumption_is_judged_as_with_all_its_variables(text, monkeypatch):
    monkeypatch.setattr(evaluation, "factor_out_isolated", lambda expression, _: expression)
    stated, edges = parse_assumption(text, None), ["XY", "LX", "LY", "KY", "KL"]
    for seed in range(16):
        rng = random.Random(seed)
        arrows = [tuple(edge) for edge in edges if rng.random() < 0.3]
        model = random_model(Diagram("LKJXY", arrows, [("X", "Y")] * (seed % 2)), rng)
        assert meets_assumption(model, stated) == holds_at_every_value(model, stated), seed


def test_an_assumption_with_too_many_cells_is_refused(monkeypatch):
    monkeypatch.setattr(premises, "MAX_ASSUMPTION_STEPS", 10_000)
    names = [f"L{i}" for i in range(40)]
    model = random_model(cs.Graph(" -> ".join(names) + "; X <-> Y"), random.Random(0))
    with pytest.raises(LimitError):
        meets_assumption(model, parse_assumption(f"Y ⫫ X | {', '.join(names)}", None))
