"""Margins that a model keeps give the values that a new model gives."""

import random
from fractions import Fraction

import pytest

import causalsym as cs
from causalsym.errors import ModelError
from causalsym.models.evaluation import evaluate
from causalsym.models.finite import FiniteModel
from causalsym.models.sampling import random_model, random_shares

GRAPH = cs.Graph("L -> X -> M -> Y; L -> Y; X <-> Y")
TERMS = [
    "P(L=1, X=0, M=1, Y=1)",
    "E[Y | X=1]",
    "P(L=0)",
    "P(Y_<X=1>=1, M_<X=0>=0 | X=0)",
    "E[Y_<X=1> | X=0]",
    "sum_<x> P(Y_<x>=1, Y=0, X=1)",
    "E[Y_<X=1, M_<X=0>>]",
]


def test_values_follow_each_change_of_a_table():
    rng = random.Random(0)
    model, terms = random_model(GRAPH, rng), [cs.parse(text).tree for text in TERMS]
    for name, own in model.mechanisms.items():
        model = model.with_table(name, [random_shares(2, 100, rng) for _ in own.table])
        for term in terms:
            assert evaluate(model, term) == evaluate(FiniteModel.from_data(model.to_data()), term)


@pytest.mark.parametrize("table", [[(Fraction(1, 2), Fraction(1, 3))], [0, 1], [2]])
def test_a_new_table_is_checked(table):
    with pytest.raises(ModelError, match="table of L"):
        random_model(GRAPH, random.Random(0)).with_table("L", table)
