"""False steps that only a model whose effects cancel can refute."""

import random

import pytest

import causalsym as cs
from causalsym.countermodels import random_models
from causalsym.countermodels.unfaithful import with_cancellation
from causalsym.models.premises import meets_assumption
from causalsym.models.sampling import random_model
from causalsym.syntax.parser import parse_assumption

FALSE_STEPS = [
    (
        None,
        "E[Y_<X=1> | S=0] = sum_<w> E[Y | X=1, w, S=0] P(w | S=0)",
        {"assume": "Y_<x> _||_ X | W, S=1"},
    ),
    ("A -> Y; B -> Y", "P(y | a, b) = P(y | b)", {"assume": "Y _||_ A"}),
    (
        "X -> Y; X <-> Y",
        "E[Y_<X=0> | X=1] = E[Y | X=0]",
        {"assume": "P(y | do(x)) = P(y | x)", "levels": {"X": 3}},
    ),
    (
        None,
        "P(a | b) = P(a)",
        {"assume": ["A _||_ B | C=0", "A _||_ B | C=1", "A _||_ C"], "levels": {"C": 3}},
    ),
]


@pytest.mark.parametrize(("graph", "step", "premises"), FALSE_STEPS)
def test_a_step_that_needs_faithfulness_is_refuted(graph, step, premises, monkeypatch):
    monkeypatch.setattr(random_models, "COARSE_MODELS", 0)  # So that no coincidence refutes it.
    assert cs.equal(graph, *step.split(" = "), **premises).status == "refuted"


@pytest.mark.parametrize(
    ("kept", "lost"),
    [
        ("Y _||_ A", "Y _||_ A | B"),
        ("Y _||_ A | B=1", "Y _||_ A | B=0"),
        ("Y_<a> _||_ A | B=1", "Y_<a> _||_ A | B=0"),
        ("E[Y | A=1] = E[Y | A=0]", "Y _||_ A"),
    ],
)
def test_cancellation_gives_the_assumption_and_no_more(kept, lost):
    graph, rng = cs.Graph("B -> {A Y}; A -> Y; A <-> Y"), random.Random(0)
    kept, lost = (parse_assumption(text, graph) for text in (kept, lost))
    model = with_cancellation(random_model(graph, rng, {"Y": 3}), [kept], graph, rng)
    assert meets_assumption(model, kept)
    assert not meets_assumption(model, lost)
