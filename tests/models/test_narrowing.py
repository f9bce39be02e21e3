"""Narrowing the factors of a sum changes no value."""

import random

import pytest

from causalsym.api.graph import as_graph
from causalsym.language.diagram import Diagram
from causalsym.models import narrowing
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import Evaluator
from causalsym.models.sampling import random_model
from causalsym.syntax.parser import parse_expression

GRAPH = as_graph("A -> {B C D Y}; B -> {C D Y}; C -> {D Y}; D -> Y; A <-> C; B <-> D; C <-> Y")
FORMULAS = [
    "sum_<a, b, c, d> E[Y | a, b, c, d] P(a, d | b, c) P(b | a, c, d)",
    "sum_<a, b, c> (P(a | b, c, Y=1) P(b) - P(a, b | c, D=0)) (1 - P(c | a, b, Y=0))",
    "sum_<a, b, c> P(b, c | a, Y=0) sum_<a, d> P(d | a, b, c) P(a, b, c)",
    "sum_<a, b, c> P(a, b, c, Y=1) / (P(a | b, c) sum_<d> P(d, b | a, c) P(d | Y=1))",
]


def sparse_model(seed):
    rng = random.Random(seed)
    arrows, arcs = (
        [e for e in own if rng.random() < 0.5] for own in (GRAPH.directed, GRAPH.bidirected)
    )
    return random_model(Diagram(GRAPH.nodes, arrows, arcs), rng)


@pytest.mark.parametrize("text", FORMULAS)
def test_the_value_is_that_of_the_formula_as_written(text, monkeypatch):
    monkeypatch.setattr(narrowing, "_FEW_CELLS", 1)
    formula, changed = parse_expression(text, GRAPH), 0
    for model in map(sparse_model, range(12)):
        narrow, value = narrowing.narrowed(formula, model), Evaluator(model, exact_budget())
        assert value(narrow) == value(formula)
        changed += narrow is not formula
    assert changed > 6


def test_a_formula_that_may_have_no_value_is_left_alone(monkeypatch):
    monkeypatch.setattr(narrowing, "_FEW_CELLS", 1)
    formula = parse_expression("sum_<a, b, c> P(a, b, c) / (P(a | b, c) - P(a))", GRAPH)
    assert narrowing.narrowed(formula, sparse_model(0)) is formula
