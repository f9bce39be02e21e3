"""The graphoid law of intersection, on assumed independences."""

import pytest

import causalsym as cs

BOTH = "assume: X ⫫ Y | W, Z\nassume: X ⫫ W | Y, Z\n"


@pytest.mark.parametrize(
    "step",
    [
        "P(x | y, w, z) = P(x | z)",
        "P(x | z) = P(x | w, z)",
        "P(x | z, y) = P(x | z)",
        "E[X | Y=1, W=0, z] = E[X | z]",
        "2 P(x | y, z) P(z) = 2 P(x | z) P(z)",
    ],
)
def test_two_independences_drop_both_conditions(step):
    assert cs.verify(BOTH + step).status == "proved"


@pytest.mark.parametrize(
    "text",
    [
        BOTH + "P(x | y, w, z) = P(x)",
        "assume: X ⫫ Y | W\nassume: Y ⫫ W\nP(x | y, w) = P(x)",
    ],
)
def test_what_does_not_follow_is_refuted(text):
    assert cs.verify(text).status == "refuted"


@pytest.mark.parametrize("tie", ["Y = W", "P(Y=0, W=1) = 0\nassume: P(Y=1, W=0) = 0"])
def test_the_law_needs_every_pair_of_values(tie):
    header = f"levels: Y = 0, 1; W = 0, 1\nassume: X ⫫ Y | W\nassume: X ⫫ W | Y\nassume: {tie}\n"
    assert cs.verify(header + "P(x | Y=1) = P(x)").status != "proved"
