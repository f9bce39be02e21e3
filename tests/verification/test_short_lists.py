"""A list of bare levels that is shorter than the list of treatments is never read by a guess."""

import pytest

import causalsym as cs
from causalsym.errors import ParseError

TIMES = "graph: A0 -> L1 -> A1 -> Y; A0 -> Y; L1 -> Y\ntreatment: A0, A1\n"
STRATA = "levels: Z = 0, 1; D = 0, 1\nassume: Z ⫫ Y(0), Y(1), D(0), D(1)\n"


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        (TIMES + "E[L_1 | A_0=1] = E[L_1(1)] = E[L_1(0)]", "proved refuted"),
        (TIMES + "E[L_1 | A_0=1] = E[L_1^{1}] = E[L1_0]", "proved refuted"),
        (TIMES + "E[Y(1)] = E[Y | A_0=1]", "unknown"),
        (TIMES + "E[Y(1)] = E[Y(A1=1)]", "unknown"),
        (TIMES + "E[Y(1)] = E[E[Y(1) | L1]] = E[Y]", "proved refuted"),
        ("graph: A -> M -> Y; A -> Y\ntreatment: A, M\nE[Y(1)] = E[Y | A=1]", "unknown"),
        ("graph: Z -> D -> Y\ntreatment: Z, D\nE[Y(1)] = E[Y | D=1]", "proved"),
        ("graph: Z -> D -> Y\ntreatment: Z, D\nE[Y(1)] = E[Y | Z=1]", "unknown"),
        ("treatment: A_0, A_1\nassume: L_1(1) ⫫ A_0\nE[L_1(1)] = E[L_1 | A_0=1]", "proved"),
        ("graph: A; B -> C\ntreatment: A, C, B\nE[C | B=1] = E[C(1)] = E[C(0)]", "proved refuted"),
        ("treatment: A, B, C\nE[Y(a, 0)] = E[Y(a, C=0)]", "unknown"),
        ("treatment: Z, S\nlevels: Z = 0, 1\nE[Y(2) | S=2] = E[Y | S=2]", "proved"),
        ("treatment: D_1, D_2\nE[Y_2(1) | D_1=1] = E[Y_2 | D_1=1]", "unknown"),
        ("treatment: A, M\nassume: Y(1), M(1) ⫫ A\nE[Y(1)] = E[Y | A=1]", "unknown"),
        ("treatment: A, M\nassume: Y(1), M(1) ⫫ M\nE[Y(1)] = E[Y | M=1]", "unknown"),
        ("treatment: Z, D\n" + STRATA + "E[Y(1)] = E[Y | Z=1]", "unknown"),
        ("treatment: Z, D\n" + STRATA + "E[D Y] = E[D Y(1)] = E[Y]", "proved refuted"),
        ("treatment: R, D\nassume: Y(r, d) = Y(d)\nE[Y | D=1] = E[Y(1) | D=1]", "proved"),
    ],
)
def test_a_verdict_needs_a_settled_reading_or_both(text, statuses):
    assert [step.status for step in cs.verify(text).steps] == statuses.split()


def test_an_unknown_step_shows_both_spellings():
    [step] = cs.verify(TIMES + "E[Y(1)] = E[Y | A_0=1]").steps
    assert "Y(A1=1)  the step is refuted, and as  Y(A0=1)  it is proved" in step.notes[0]


@pytest.mark.parametrize(
    ("header", "term", "message"),
    [
        ("treatment: A, B, C", "Y(1)", r"Y\(A=1\)  or  Y\(C=1\)"),
        ("treatment: A, B, C", "Y_{10}", "two readings"),
        ("treatment: A\nmediator: M, W", "Y(1, 0)", "two readings"),
        ("treatment: A1, A0", "Y(1, 0)", r"Y\(A1=1, A0=0\)  or  Y\(A0=1, A1=0\)"),
        ("treatment: A, B", "Y(1) - W(1)", "may set A or B"),
        ("treatment: A\nmediator: M\nlevels: A = 0, 1, 2; M = 0, 1", "Y^2", "two readings"),
        ("treatment: A\nmediator: M\nlevels: A = 0, 10; M = 0, 1", "Y_{10}", "two readings"),
    ],
)
def test_a_wider_choice_is_refused(header, term, message):
    with pytest.raises(ParseError, match=message):
        cs.verify(f"{header}\nE[{term}] = 0")
