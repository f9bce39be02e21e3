"""No step is proved from a premise that is read as stronger than its author may mean it."""

import re

import pytest

import causalsym as cs
from causalsym.errors import ParseError

PEARL = "treatment: X\nlevels: X = x', x; Y = y', y\n"
ONE_ARM = "treatment: A\nassume: Y_{a^*} \\perp A\n"
FIRST_STAGE = "parameters: \\pi\nassume: E[D | z] - E[D | z'] = \\pi\n"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("assume: Y_{x'} \\perp X\nE[Y_x] = E[Y | x]", "refuted"),
        ("assume: Y_{x'} \\perp X\nE[Y_{x'}] = E[Y | x']", "proved"),
        ("assume: P(y | x) = 0.5\nP(y | x') = 0.5", "refuted"),
        ("assume: P(y | x) = 0.7\nP(y' | x) = 0.3", "proved"),
        ("assume: Y \\perp Z | x\nP(y | z, x') = P(y | x')", "refuted"),
        ("assume: Y \\perp Z | x\nP(y | z, x) = P(y | x)", "proved"),
        ("assume: Y_x \\ge Y_{x'}\nP(y_x, y'_{x'}) = P(y_x) - P(y_{x'})", "proved"),
        ("assume: P(y'_x, y_{x'}) = 0\nP(y_x, y'_{x'}) = P(y_x) - P(y_{x'})", "proved"),
        ("assume: P(y_x) = 0.016; P(y_{x'}) = 0.014\nP(y_x, y'_{x'}) >= 0.002", "proved"),
        ("assume: x > x'\nlet: q = P(y | x)\n\\sum_x q P(x) = P(y | x)", "proved"),
        ("assume: Y_{x''} \\perp X for all x''\nE[Y_x] = E[Y | x]", "proved"),
    ],
)
def test_primed_levels_are_fixed_in_every_line(text, status):
    assert cs.verify(PEARL + text).status == status


@pytest.mark.parametrize(
    "text",
    [
        ONE_ARM + "E[Y_a] = E[Y | a]",
        ONE_ARM + "E[Y(0)] = E[Y | A=0]",
        ONE_ARM + "levels: A = 0, 1\nE[Y(0)] = E[Y | A=0]",
        FIRST_STAGE + "E[D | z'] - E[D | z] = \\pi",
        "assume: E[Y_{a^*} | a] = E[Y_{a^*} | a^*]\nE[Y_a | a^*] = E[Y | a]",
        "assume: Y \\perp X | z^*\nP(y | x, z) = P(y | z)",
        "assume: P(y | x) = 0.5\nP(y | x') = 0.5",
        "assume: E[Y | dose*] = 0\nE[Y | dose] = 0",
        "assume: E[Y | dose] = 0\nE[Y | dose*] = 0",
        "levels: T = t, c\nassume: E[Y | T=t] = 0\nE[Y | T=c] = 0",
        "treatment: A\nassume: Y_{a_0} \\perp A\nE[Y_{a_1}] = E[Y | A=a_1]",
    ],
)
def test_a_proof_that_moves_a_reference_level_needs_for_all(text):
    [step] = cs.verify(text).steps
    assert step.status == "unknown" and "two readings" in step.notes[-1]
    quantifier = re.search(r"  (for all .*?)  ", step.notes[-1])[1]
    assert cs.verify(re.sub(r"assume: .*", lambda line: f"{line[0]} {quantifier}", text)).valid


@pytest.mark.parametrize(
    "text",
    [
        ONE_ARM + "E[Y_{a^*} | a] = E[Y | a^*]",
        ONE_ARM + "levels: A = 0, 1\nassume: a > a^*\nE[Y_{a^*}] = E[Y | a^*]",
        FIRST_STAGE + "E[D | z'] - E[D | z] = -\\pi",
        "treatment: T\nassume: E[Y(t) | T=t'] = E[Y(t)]\nE[Y(1)] = E[Y | T=1]",
        "treatment: Z, D\nassume: E[Y(z, d)] = E[Y(z', d)]\nE[Y(1, 0)] = E[Y(0, 0)]",
        "treatment: z\nassume: E[y(t) | z=1] >= E[y(t) | z=0]\nE[y(1) | z=0] <= E[y | z=1]",
        "assume: Y_<x*> ⫫ X\nE[Y_<x>] = E[Y | x]",
    ],
)
def test_a_proof_under_both_readings_or_from_a_general_form_stands(text):
    assert cs.verify(text).valid


def test_a_printed_derivation_keeps_its_assumption_for_every_value():
    [step] = cs.verify("parameters: k\nassume: E[Y | z*] >= k for all z*\nE[Y | Z=1] >= k").steps
    assert cs.verify(str(step.derivation)).valid and cs.verify(step.derivation.latex()).valid


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parameters: τ\nE[(\\hat\\tau - τ)^2] = (E[\\hat\\tau] - τ)^2", "variables:.*parameters:"),
        ("Var(\\mu_1 - \\mu_0) = Var(\\mu_1) - Var(\\mu_0)", "variables:.*parameters:"),
        ("E[\\hat\\beta X] = \\hat\\beta E[X]", "variables:.*parameters:"),
        ("Cov(X, \\alpha + 1) = 0", "variables: α.*parameters: α"),
        ("treatment: D\nassume: δ = Y^1 - Y^0\nE[Y^1 - Y^0] = δ", "variables: δ.*parameters: δ"),
        ("treatment: D\nassume: Y^1 = δ + Y^0\nE[Y^1 - Y^0] = δ", "variables: δ.*parameters: δ"),
        ("assume: Y = β X + μ\nCov(X, Y) = β Var(X)", "variables: μ.*parameters: μ"),
        (PEARL + "assume: Y_x \\perp X for all x\nP(y_x) = P(y | x)", "makes x one level"),
        (PEARL + "assume: x' > x\nP(y_x) = P(y | x)", "contradicts the levels"),
        (PEARL + "assume: P(Y | do(X)) = P(Y | X)\nP(y | x) = P(y | x')", r"do\(X\) has two"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(ParseError, match=message):
        cs.verify(text)


@pytest.mark.parametrize(
    "text",
    [
        "levels: X = 0, 1\nP(y_x) = P(y_x | x) P(x) + P(y_x | x') P(x')",
        "graph: X -> Y\nP(x, x*) = 0",
        "levels: X = 0, 1; Y = 0, 1\nmonotone: X -> Y\nP(y_x, y'_{x'}) = P(y_x) - P(y_{x'})",
    ],
)
def test_a_step_that_fails_only_at_equal_or_reversed_symbols_is_unknown(text):
    [step] = cs.verify(text).steps
    assert step.status == "unknown"
    assert cs.verify("\n".join([*re.findall(r"(assume: .*?)  ", step.notes[0]), text])).valid


@pytest.mark.parametrize(
    "monotone", ["P(D(1) >= D(0)) = 1", "P(D(1) < D(0)) = 0", r"\Pr[D(1) \geq D(0) | X] = 1"]
)
def test_monotonicity_with_probability_one_is_about_every_unit(monotone):
    header = f"""treatment: Z, D
levels: Z = 0, 1; D = 0, 1
assume: {monotone}
assume: Y(z, d) = Y(d)
assume: Z ⫫ Y(0), Y(1), D(0), D(1)
(E[Y | Z=1] - E[Y | Z=0]) / (E[D | Z=1] - E[D | Z=0]) = """
    assert cs.verify(header + "E[Y(1) - Y(0) | D(1) > D(0)]").status == "proved"
    assert cs.verify(header + "E[Y(1) - Y(0)]").status == "refuted"


def test_a_threshold_is_not_taken_for_a_rounded_number():
    text = """treatment: D
levels: D = 0, 1
assume: Y(d) ⫫ D | X
let: e(X) = P(D=1 | X)
E[Y(1)] = E[1[e(X) > 0.1] D Y / e(X)]"""
    assert cs.verify(text).status == "refuted"


def test_a_sum_whose_limit_lacks_its_brace_is_refused():
    with pytest.raises(cs.ParseError, match="line 2"):
        cs.verify("levels: D = 0, 1\n" + r"E[\sum_{i=1^n D_i] = E[D]")


@pytest.mark.parametrize(
    "text",
    [
        "assume: E[U | X] = 0\nCov(U, X) = 0",
        "assume: Y = α + β X + U\nassume: E[U | X] = 0\nCov(Y, X) / Var(X) = β",
        "assume: Y = α + β X + U\nassume: E[U | Z] = 0\nCov(Y, Z) / Cov(X, Z) = β",
    ],
)
def test_a_conditional_mean_of_0_gives_no_covariance(text):
    assert cs.verify(text).status == "proved"
    assert (
        cs.verify(text.replace("E[U | X] = 0", "E[U] = 0").replace("| Z]", "]")).status == "refuted"
    )


@pytest.mark.parametrize("arm", [0, 1])
def test_adjustment_is_not_proved_where_a_threshold_decides_the_treatment(arm):
    header = "treatment: D\nlevels: D = 0, 1\nassume: D = 1[X >= 0]\nassume: Y(0), Y(1) ⫫ D | X\n"
    assert cs.verify(header + f"E[Y({arm})] = E[E[Y | D={arm}, X]]").status == "unknown"
    assert cs.verify(header + f"E[Y({arm}) | D={arm}] = E[Y | D={arm}]").status == "proved"


def test_a_small_p_beside_an_integral_may_be_a_density():
    with pytest.raises(cs.ParseError, match="if p is a density"):
        cs.verify(r"p(y) = \int p(y | x) p(x) dx \geq p(y | x') p(x')")
    assert cs.verify(r"p(y) = \sum_x p(y | x) p(x) \geq p(y | x') p(x')").valid


@pytest.mark.parametrize("line", ["0 <= Y(0), Y(1) <= 1", r"Y(0), Y(1) \in \{0, 1\}"])
def test_a_relation_of_a_list_is_refused_with_a_spelling_that_works(line):
    with pytest.raises(cs.ParseError, match="give each its own line"):
        cs.verify(f"treatment: A\nassume: {line}\nE[Y(1)] <= 1")
    assert cs.verify("treatment: A\nassume: 0 <= Y(a) <= 1\nE[Y(1)] <= 1").valid


def test_the_values_of_a_potential_outcome_belong_on_a_levels_line():
    with pytest.raises(cs.ParseError, match="levels: Y = 0, 1"):
        cs.verify("treatment: D\nassume: Y(d) \\in \\{0, 1\\}\nE[Y(1)] <= 1")
    assert cs.verify("treatment: D\nlevels: Y = 0, 1\nE[Y(1)] <= 1").valid
