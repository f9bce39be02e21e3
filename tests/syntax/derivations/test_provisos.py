"""No step is refuted for want of a condition that its author gave in words."""

import pytest

import causalsym as cs
from causalsym.errors import ParseError

HEADER = "treatment: A\nlevels: A = 0, 1\n"


@pytest.mark.parametrize(
    "text",
    [
        "For treated units,\nY = Y(1)",
        r"Treated units satisfy \[ Y = Y(1) \]",
        r"\[ Y = Y(1) \] for the treated.",
        r"\[ Y = Y(1) \quad \text{by consistency, for the treated} \]",
        r"\[ Y = Y(1) \tag{treated} \]",
        r"Among the treated, \[ Y = A Y(1) + (1 - A) Y(0) \] so \[ Y = Y(1) \]",
        r"On the event $\{A=1\}$, \[ Y = Y(1) \]",
        r"Let $A=1$. Then \[ Y = Y(1) \]",
        r"Under random assignment, \[ E[Y(1)] = E[Y | A=1] \]",
        "E[Y(1)] = E[Y | A=1]   by randomization",
        r"Since Y is binary, \[ E[Y^2] = E[Y] \]",
        r"As they are uncorrelated, \[ E[A Y] = E[A] E[Y] \]",
    ],
)
def test_a_step_that_needs_the_words_is_refused(text):
    with pytest.raises(ParseError, match=r"(is not|no sentence is) read"):
        cs.verify(HEADER + text)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (r"For treated units, \[ E[Y | A=1] = E[Y(1) | A=1] \]", "proved"),
        (r"We now have \[ Y = Y(1) \]", "refuted"),
        ("# For treated units\nY = Y(1)", "refuted"),
        ("assume: Y(1) ⫫ A\n" r"Under randomization, \[ E[Y(1)] = E[Y | A=0] \]", "refuted"),
    ],
)
def test_other_words_leave_the_verdict(text, status):
    assert cs.verify(HEADER + text).status == status


def test_a_reason_that_names_a_premise_of_another_kind_than_the_header_has():
    header = "treatment: Z\nlevels: Z = 0, 1; D = 0, 1\nassume: Z \\perp D(1), D(0)\n"
    step = r"E[D|Z=1] - E[D|Z=0] = P(D(1) > D(0)) \quad \text{by monotonicity}"
    with pytest.raises(ParseError, match="is not read"):
        cs.verify(header + step)
    assert cs.verify(header + "assume: D(1) >= D(0)\n" + step).valid
