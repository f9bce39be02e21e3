import pandas as pd
import pytest

import causalsym as cs
from causalsym.api.expression import as_tree
from causalsym.errors import ParseError, QueryError


def test_expressions_are_equal_when_written_alike():
    first, second = cs.parse("P(Y | do(X))", "X -> Y"), cs.parse("P(y_<x>)")
    assert first == second
    assert len({first, second, cs.parse("P(y | x)")}) == 2
    assert cs.Expression.from_json(first.to_json()) == first


def test_an_expression_read_with_no_graph_is_read_again_in_one():
    graph = cs.Graph("BMI -> Stroke")
    text = "P(Stroke=1 | do(bmi))"
    assert as_tree(cs.parse(text), graph) is cs.parse(text, graph).tree
    with pytest.raises(ParseError, match="no variable"):
        as_tree(cs.parse("P(y)"), graph)
    with pytest.raises(QueryError, match="not int"):
        as_tree(3, graph)


def test_evaluate():
    frame = pd.DataFrame({"BMI": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [3, 1, 1, 1]})
    difference = cs.parse("E[Y | BMI=1] - E[Y | bmi]")
    assert difference.evaluate(frame, {"bmi": 0}, "n") == pytest.approx(0.25)


def test_a_notebook_gets_the_formula_or_a_summary():
    assert cs.parse("P(y | x)")._repr_latex_() == r"$\displaystyle P(y \mid x)$"
    huge = cs.parse(" + ".join(f"P(Y={i})" for i in range(2000)))
    assert "2,000 different terms" in huge._repr_latex_()
    assert len(repr(huge)) < 1100
