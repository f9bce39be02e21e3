"""Steps about the strata of a score."""

import pytest

import causalsym as cs

HEADER = "treatment: A\nlevels: A = 0, 1\n"
THRESHOLD = HEADER + "let: S = 1[X > 0]\nassume: Y(a) ⫫ A | S\n"
PROPENSITY = HEADER + "let: e(X) = P(A=1 | X)\nassume: Y(a) ⫫ A | e(X)\n"


@pytest.mark.parametrize("stratum", ["S=1", "S=0", "S=s", "X <= 0"])
def test_ignorability_given_a_score_holds_in_each_stratum(stratum):
    assert cs.verify(f"{THRESHOLD}E[Y(1) | {stratum}] = E[Y | A=1, {stratum}]").valid


@pytest.mark.parametrize(
    "step",
    [
        "E[Y(0) | S=1, A=1] = E[Y | A=0, S=1]",
        "E[Y(1)] = E[Y | A=1, S=1] P(S=1) + E[Y | A=1, S=0] P(S=0)",
    ],
)
def test_a_stratum_has_units_if_one_of_its_arms_has(step):
    assert cs.verify(THRESHOLD + step).valid


def test_a_propensity_may_be_a_parameter():
    assert cs.verify(f"parameters: p\n{PROPENSITY}E[Y(1) | e(X)=p] = E[Y | A=1, e(X)=p]").valid


@pytest.mark.parametrize(
    "text",
    [
        THRESHOLD + "E[Y(1) | S=1] = E[Y | A=1, S=0]",
        PROPENSITY + "E[Y(1) | X] = E[Y | A=1, X]",
    ],
)
def test_it_says_nothing_of_another_stratum_or_of_part_of_one(text):
    [step] = cs.verify(text).steps
    assert step.status == "refuted"
    assert step.model.evaluate(step.left, step.values) != step.model.evaluate(
        step.right, step.values
    )


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("assume: Y(a) ⫫ A | S=s\nE[Y(1) | S=1] = E[Y | A=1, S=1]", "proved"),
        ("assume: P(A=1 | S=s) = 1/2\nP(A=1) = 1/2", "proved"),
        ("assume: Y(a) ⫫ A | e(X)=p\nE[Y(1)] = E[A Y / e(X)]", "proved"),
        ("assume: Y(a) ⫫ A | e(X)=p\nE[Y(1)] = E[Y | A=1]", "refuted"),
        ("P(e(X)=p) = 0", "refuted"),
        ("P(e(X) != p) + P(e(X) = p) = 1", "proved"),
        ("P(e(X) > c) = 1 - P(e(X) <= c)", "proved"),
        ("parameters: p0\nassume: E[Y(1) - Y(0) | e(X)=p0] = 0\nE[Y(1)] = E[Y(0)]", "refuted"),
    ],
)
def test_a_letter_ranges_over_the_values_of_its_score(lines, status):
    names = "let: S = 1[X > 0]\n" if "S=" in lines else "let: e(X) = P(A=1 | X)\n"
    assert [step.status for step in cs.verify(HEADER + names + lines).steps] == [status]


def test_it_does_so_outside_a_derivation_too():
    stated = {"assume": "Y_<a> ⫫ A | P(A=1 | X)=p", "levels": {"A": 2}}
    assert cs.equal(None, "E[Y_<A=1>]", "E[A Y / P(A=1 | X)]", **stated).status == "proved"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("sum_p P(e(X)=p) = 1", "p stands for a function's value"),
        ("assume: p != p*\nP(e(X)=p, e(X)=p*) = 0", "p stands for a function's value"),
        ("variables: P\nassume: Y(a) ⫫ A | e(X)=p\nE[Y(1)] = E[A Y / e(X)]", "p stands for"),
        ("parameters: p\nassume: Y(a) ⫫ A | e(X)=p\nE[Y(1)] = E[A Y / e(X)]", "the one value p"),
        ("assume: E[Y(1) | e(X) > t] = 0\nE[Y(1) | e(X) > 0.5] = 0", "t has two readings"),
        ("assume: E[Y(1) - Y(0) | e(X)=p0] = 0\nE[Y(1)] = E[Y(0)]", "p0 has two readings"),
        ("assume: E[Y(1) - Y(0) | e(X)=c] = 0\nE[Y(1)] = E[Y(0)]", "c has two readings"),
        ("sum_y y P(Y(1) - Y(0) = y) = E[Y(1) - Y(0)]", "y stands for a function's value"),
        ("sum_y P(Y(1) - Y(0) = y) = sum_y P(Y(1)=y)", "y stands for a function's value"),
        ("sum_d P(Y(1) - Y(0) = d) = 1", "d stands for a function's value"),
        ("let: S = 1[X = 1]\nE[Y(1)] = sum_k E[Y(1) | S=k] P(S=k)", "k stands for"),
    ],
)
def test_a_letter_that_cannot_range_over_them_is_refused(lines, message):
    with pytest.raises(cs.ParseError, match=message):
        cs.verify(f"{HEADER}let: e(X) = P(A=1 | X)\n{lines}")
