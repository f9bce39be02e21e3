"""Standard forms are reached, and not left for lack of work."""

import random

import causalsym as cs
from causalsym.kernel.laws import LAWS
from causalsym.language.expressions import free_symbols
from causalsym.language.premises import Premises
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model
from causalsym.syntax.parser import parse_equation
from causalsym.verification.certificates.tactic import _potential_outcome_form
from causalsym.verification.state import SearchState


def test_a_subscript_is_not_added_where_splitting_would_take_it_away():
    graph = cs.Graph("X -> T -> Y; X -> Y")
    texts = ["P(Y_<t>=y, x)", "P(X_<t>=x)"]
    sides, stated = parse_equation(texts, ["Y_<t> _||_ T | X"], graph, {})
    state = SearchState(Premises(None, assumptions=tuple(stated)), LAWS, 5_000)
    found = _potential_outcome_form(state, {}, [*sides, *stated]).of(sides[0])
    model = random_model(graph, random.Random(0))
    values = dict.fromkeys(free_symbols(sides[0]), 1)
    assert evaluate(model, found.end, values) == evaluate(model, sides[0], values)
