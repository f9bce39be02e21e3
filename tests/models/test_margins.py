"""Margins that a model keeps give the values that a new model gives."""

import random
from fractions import Fraction
from functools import partial

import pytest

import causalsym as cs
from causalsym.countermodels import fitting
from causalsym.errors import ModelError
from causalsym.models.evaluation import evaluate
from causalsym.models.finite import FiniteModel, in_proportion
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


@pytest.mark.parametrize("share", [Fraction(1, 2), Fraction(-1, 500)])
def test_margins_along_a_move_are_those_of_the_moved_model(share):
    model, terms = random_model(GRAPH, random.Random(1)), [cs.parse(text).tree for text in TERMS]
    move = partial(fitting._shift_rows, "M", [0, 3], 1, False)
    near = move(model, fitting._NEAR)
    assert [evaluate(model, term) for term in terms] != [evaluate(near, term) for term in terms]
    moved = fitting._along(move, model, near, share)
    assert len(moved.margins) > len(move(model, share).margins)
    for term in terms:
        assert evaluate(moved, term) == evaluate(FiniteModel.from_data(moved.to_data()), term)


@pytest.mark.parametrize("counts", [(0, 0), (3, -1)])
def test_only_a_distribution_passes_unchecked(counts):
    with pytest.raises(ModelError, match="in proportion"):
        in_proportion(*counts)


@pytest.mark.parametrize("table", [[(Fraction(1, 2), Fraction(1, 3))], [0, 1], [2]])
def test_a_new_table_is_checked(table):
    with pytest.raises(ModelError, match="table of L"):
        random_model(GRAPH, random.Random(0)).with_table("L", table)
