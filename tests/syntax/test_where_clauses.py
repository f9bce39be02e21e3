"""A function that a `where` clause defines is random wherever its argument is."""

import pandas as pd
import pytest

import causalsym as cs

IGNORABLE = "treatment: A\nlevels: A = 0, 1\nassume: Y(a) ⫫ A | X\n"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (IGNORABLE + "E[Y(1)] = E[A Y / e(X)] where e(X) = P(A=1 | X)", "proved"),
        (IGNORABLE + "E[Y(1)] = E[A Y / e(X)] where e(x) = P(A=1 | X=x)", "proved"),
        (IGNORABLE + "E[Y(1)] = E[m(1)] where m(a) = E[Y | a, X]", "proved"),
        ("E[Y | X=1] = m(1) where m(X) = E[Y | X]", "proved"),
        ("E[Y] = sum_x m(x) P(x) where m(X) = E[Y | X]", "proved"),
        ("E[Y] = sum_X m(X) P(X) where m(X) = E[Y | X]", "proved"),
        ("0 = Var(m(X)) where m(X) = E[Y | X]", "refuted"),
        ("0 = Var(k(X)) where k(X) = 2 m(X); m(X) = E[Y | X]", "refuted"),
        ("0 = Var(m(age)) where m(age) = E[wage | age]", "refuted"),
        ("E[Y | X=x] = E[m(X)] where m(x) = E[Y | x]", "refuted"),
        ("assume: E[(Y - m(X)) Z] = 0 where m(X) = E[Y | X]\nE[Y Z] = E[Y] E[Z]", "refuted"),
    ],
)
def test_a_step_is_judged_as_with_a_let_line(text, status):
    assert cs.verify(text).status == status


def test_the_variance_of_a_conditional_effect():
    rows = pd.DataFrame({"X": [0, 0, 1, 1], "A": [0, 1, 0, 1], "Y": [0, 1, 0, 5]})
    query = "Var(t(X)) where t(X) = E[Y(1) - Y(0) | X]"
    estimand = cs.identify("X -> A -> Y; X -> Y; A [exposure]", query).estimand
    assert estimand.evaluate(rows) == pytest.approx(4)


def test_a_clause_that_repeats_the_header_is_named():
    text = "let: m(X) = E[Y | X]\n$$E[Y] = E[m(X)],$$ where $m(X) = E[Y | X]$."
    with pytest.raises(cs.ParseError, match="the header defines this already"):
        cs.verify(text)
