"""Textbook pages get the verdict that their authors mean, or a line to add that works."""

import re

import pytest

import causalsym as cs
from causalsym.errors import ParseError

D = "treatment: D\nlevels: D = 0, 1\n"
ZD = "levels: Z = 0, 1; D = 0, 1\n"
EQUATION = D + "parameters: \\delta\nvariables: U\nassume: Y {} \\delta D + U\n"
MEDIATION = """treatment: X
    levels: X = 0, 1
    parameters: a, b, c
    assume: M := a X + U_1
    assume: Y := c X + b M + U_2
    """
MEDIATION_GRAPH = "graph: X -> M -> Y; X -> Y; U_1 -> M; U_2 -> Y\n"
IGNORABLE = D + "assume: (Y(1), Y(0)) \\perp D | X\n"
PNS = "monotone: X -> Y\nP(y_x, y'_{x'}) = P(y_x) - P(y_{x'})"


@pytest.mark.parametrize(
    "step",
    [
        "E[Y(1) - Y(0) | D=1] = E[Y - Y_0 | D=1]",
        "E[Y^{d=1} - Y^{d=0} | D=1] = E[Y - Y_0 | D=1]",
        "E[Y_i(1) - Y_i(0) | D_i=1] = E[Y_i - Y_{i0} | D_i=1]",
        "assume: E[Y(0) - Y_0 | D=1] = E[Y(0) - Y_0 | D=0]\nE[Y(0) | D=1] = E[Y_0 | D=1]",
        "assume: Y(d) \\perp D | Y_0\nE[Y | D=1, Y_0] = E[Y | Y_0]",
        "E[Y(1) | D=1, X=1] = E[Y | D=1, X_1=1]",
    ],
)
def test_a_digit_beside_another_style_is_refused_and_the_named_line_refutes(step):
    with pytest.raises(ParseError, match="another style") as refusal:
        cs.verify(D + step)
    line = re.search(r"variables: \w+", str(refusal.value))[0]
    assert cs.verify(f"{line}\n{D}{step}").status == "refuted"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (D + "E[Y^1 - Y^0 | D=1] = E[Y(1) - Y(0) | D=1]", r"variables: Y_1 \(a period"),
        (D + "assume: E[Y_i - Y^{obs}] = 0\nE[Y(1)] = E[Y]", "read as 0 = 0"),
        ("assume: X \\perp Y \\perp Z\nP(x, y) = P(x) P(y)", "X ⫫ Y, Z  and  Y ⫫ Z"),
        ("levels: X = x'', x', x\nP(x) = P(x')", "X = 0, 1"),
        (D + "parameters: g(X)\nE[Y(g(X))] = E[Y]", r"d\(X\) Y\(1\)"),
        (D + "E[Y^*(1)] = E[Y(1)]", r"Y\* is a value"),
        ("treatment: A\nmediator: M\nE[Y^1(0)] = E[Y]", "may follow a subscript"),
        ("let: \\beta = Cov(Y, X) / Var(X)\nE[\\beta_i X] = 0", "differs between units"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(ParseError, match=message):
        cs.verify(text)


@pytest.mark.parametrize(
    ("query", "message"),
    [('E[""]', "quotes are empty"), ("E[Y(1, 1)]", r"Y\(A=1, M=1\).*mark  M \[exposure\]")],
)
def test_a_query_gets_advice_that_works(query, message):
    with pytest.raises(ParseError, match=message):
        cs.parse(query, "A -> M -> Y; A -> Y; A [exposure]")


@pytest.mark.parametrize(
    ("header", "left", "right", "slip"),
    [
        (
            D + "assume: Y^d \\perp D | L_0, L_1\n",
            "E[Y^1]",
            "E[E[Y | D=1, L_0, L_1]]",
            "E[E[Y | D=1, L_0]]",
        ),
        (D + "assume: Y(d) \\perp D\n", "E[Y_1 - Y_0]", "E[Y | D=1] - E[Y | D=0]", "E[Y | D=1]"),
        (
            D + "assume: \\{Y^*(1), Y^*(0)\\} \\perp D | X\n",
            "E\\{Y^{*}(1)\\}",
            "E\\{E(Y | X, D=1)\\}",
            "E(Y | D=1)",
        ),
        (
            "treatment: z\nlevels: z = 0, 1\n",
            "E[y(t) | z=t]",
            "E[y | z=t]",
            "E[y(t)]",
        ),
        (
            D + "assume: Y^1(0) = Y^0(0)\n",
            "E[Y^1(1) - Y^0(0) | D=1]",
            "E[Y(1) - Y(0) | D=1]",
            "E[Y^1(1) - Y^0(1) | D=1]",
        ),
        (
            "",
            "\\int E(Y | M=m) \\{dF_{M|T=1}(m) - dF_{M|T=0}(m)\\}",
            "E[E[Y | M] | T=1] - E[E[Y | M] | T=0]",
            "E[Y | T=1] - E[Y | T=0]",
        ),
        (
            "variables: x, x^*, e\nassume: x = x^* + e\n",
            "E[x]",
            "E[x^*] + E[e]",
            "E[x^*]",
        ),
        (
            "treatment: Z, D\n" + ZD,
            "E[Y_i(d, 0)]",
            "E[Y | do(d, Z=0)]",
            "E[Y | do(d, Z=1)]",
        ),
        (
            "treatment: D, Z\n" + ZD,
            "E[Y(1, 0) + D(1)]",
            "E[Y | do(D=1, Z=0)] + E[D | do(Z=1)]",
            "E[Y | do(D=0, Z=1)] + E[D | do(Z=1)]",
        ),
        ("treatment: D, Z\n" + ZD, "E[D(1 - Z) Y(Z=1)]", "E[D (1 - Z) Y(Z=1)]", "E[D Y]"),
        (
            "graph: X -> Z -> Y; X <-> Y\n",
            "P(Y | do(X))",
            "\\sum_Z P(Z | X) \\sum_X P(Y | X, Z) P(X)",
            "\\sum_Z P(Z | X) P(Y | X, Z)",
        ),
        (
            D + "let: g(X) = 1[X > 0]\n",
            "E[Y(g(X))]",
            "E[Y(0)] + E[g(X) (Y(1) - Y(0))]",
            "E[g(X) Y(1)]",
        ),
        ("let: \\varepsilon = Y - E[Y | X]\n", "E[X_i \\varepsilon_i]", "0", "E[X Y]"),
        (EQUATION.format(":="), "E[Y(1) - Y(0)]", "\\delta", "E[Y | D=1] - E[Y | D=0]"),
        (EQUATION.format(":=") + "assume: U(d) = U\n", "E[Y(1) - Y(0)]", "\\delta", "0"),
        (MEDIATION + "variables: U_1, U_2\n", "E[Y(1) - Y(0)]", "c + a b", "c"),
        (MEDIATION_GRAPH + MEDIATION, "E[Y(1) - Y(0)]", "c + a b", "c"),
        (
            IGNORABLE + "assume: X(d) = X\n",
            "E[Y | do(D=1), X=x]",
            "E[Y | D=1, X=x]",
            "E[Y | D=0, X=x]",
        ),
    ],
)
def test_the_step_is_proved_and_its_slip_refuted(header, left, right, slip):
    assert cs.verify(f"{header}$$ {left} = {right} $$").status == "proved"
    assert cs.verify(f"{header}$$ {left} = {slip} $$").status == "refuted"


@pytest.mark.parametrize(
    "text",
    [
        EQUATION.format("=") + "E[Y(1) - Y(0)] = \\delta",
        "treatment: D\nlevels: D = 0, 1; X = 0, 1\nassume: Y := D + X\nE[Y(1) - Y(0)] = 1",
        IGNORABLE + "E[Y | do(D=1), X=x] = E[Y | D=1, X=x]",
    ],
)
def test_a_step_that_needs_a_tacit_premise_is_not_refuted_and_the_named_line_proves_it(text):
    [step] = cs.verify(text).steps
    assert step.status == "unknown"
    lines = re.findall(r"(assume: .*?)  ", step.notes[0])
    assert cs.verify("\n".join([*lines, text])).status == "proved"


SWITCHING = """treatment: A
assume: Y = A Y(1) + (1-A) Y(0)
assume: Y(a) \\perp A | X
let: e(X) = P(A=1|X)
E[AY/e(X)] = E[Y(1)]"""
TRENDS = D + (
    "assume: E[POST(0) - PRE(0) | D=1] = E[POST(0) - PRE(0) | D=0]\n"
    "E[POST(1) - POST(0) | D=1] = E[POST - PRE | D=1] - E[POST - PRE | D=0]"
)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (SWITCHING, "levels: A = 0, 1"),
        ("graph: A [exposure]; A -> Y\nE[A] = P(A=1)", "levels: A = 0, 1"),
        ("E[(1-A) Y] = E[Y | A=0] P(A=0)", "levels: A = 0, 1"),
        (
            "treatment: Z\nassume: D(1) >= D(0)\nE[D(1) - D(0)] = P(D(1) > D(0))",
            "levels: D = 0, 1",
        ),
        (
            TRENDS.replace("PRE", "Y_{pre}").replace("POST", "Y_{post}"),
            "assume: Y_{pre}(D=1) = Y_{pre}(D=0)",
        ),
        (TRENDS.replace("PRE", "Y_0").replace("POST", "Y_1"), "assume: Y_0(D=1) = Y_0(D=0)"),
    ],
)
def test_a_third_level_or_anticipation_refutes_no_step_but_a_slip_is_refuted(text, line):
    [step] = cs.verify(text).steps
    assert step.status == "unknown"
    assert line in step.notes[0]
    assert cs.verify(f"{line}\n{text}").status == "proved"
    assert cs.verify(text + " + 1").status == "refuted"


CELLS = D + (
    "assume: E[Y^0|D=1,T=1] - E[Y^0|D=1,T=0] = E[Y^0|D=0,T=1] - E[Y^0|D=0,T=0]\n"
    "E[Y^1 - Y^0|D=1,T=1] = E[Y|D=1,T=1] - E[Y|D=1,T=0] - E[Y|D=0,T=1] + E[Y|D=0,T=0]"
)
RANDOMISED = D + "assume: D ⫫ (Y(0), Y(1))\nE[Y | D=1, X=x] = E[Y(1) | X=x]"
LINE = "parameters: a, b\nvariables: U\nassume: Y = a + b X + U\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (CELLS, "assume: T = 0 => Y(D=1) = Y(D=0)"),
        (CELLS.replace("T=0", "T=pre").replace("T=1", "T=post"), "assume: T = pre =>"),
        (D + "levels: Post = 0, 1\nE[Y | Post=0] = E[Y(0) | Post=0]", "= 0 => Y(D=1) = Y(D=0)"),
        (D + "variables: Y_{pre}\nE[Y_{pre} | D=1] = E[Y_{pre}(0) | D=1]", "Y_{pre}(D=1) ="),
        (D + "levels: G = 0, 1\nE[Y_2 - Y_1 | G=1] = E[Y_2(1) - Y_1(1) | G=1]", "assume: D = G"),
        (LINE + "E[Y] = a + b E[X]", "assume: E[U] = 0"),
        ("parameters: w(X), c\nsum_x w(x) (E[Y | x] + c) = c + sum_x w(x) E[Y | x]", "w(x) = 1"),
        (RANDOMISED, "X ⫫ D"),
        (D + "parameters: r\nassume: Y = Y(0) + r D\nE[Y(1) - Y(0)] = r", "Y_<D=0> + r d"),
        (D + "assume: Y(d) ⫫ D\nE[Y(1)] = P(Y=1 | D=1)", "levels: Y = 0, 1"),
    ],
)
def test_what_authors_leave_unsaid_is_named_and_then_proves_the_step(text, line):
    [step] = cs.verify(text).steps
    [named] = re.findall(r"add  (.*)  to the header, and it is proved", step.notes[0])
    assert step.status == "unknown" and line in named
    assert cs.verify(f"{named}\n{text}").status == "proved"


@pytest.mark.parametrize(
    "text",
    [
        D + "levels: Post = 0, 1\nE[Y | D=1, Post=1] = E[Y(0) | D=1, Post=1]",
        D + "variables: Y_{post}\nE[Y_{post} | D=1] = E[Y_{post}(0) | D=1]",
        LINE + "Cov(X, Y) = b Var(X)",
        RANDOMISED.replace("X=x", "M=m"),
        "assume: X >= 0\nE[X^2] >= E[X]",
        "E[1/X] = 1/E[X]",
        "treatment: A\nmediator: M\nassume: Y(a,m) ⫫ A; Y(a,m) ⫫ M | A; M(a) ⫫ A\n"
        "E[Y(1, M(0))] = sum_m E[Y | A=1, m] P(m | A=0)",
    ],
)
def test_a_slip_that_no_reading_mends_is_refuted(text):
    assert cs.verify(text).status == "refuted"


def test_a_model_of_several_worlds_says_how_its_rows_are_drawn():
    assert "draws once from each row" in str(cs.verify(RANDOMISED.replace("X=x", "M=m")))
    assert "draws once" not in str(cs.verify("P(y | do(x)) = P(y | x)"))


def test_an_assumed_set_of_numbers_declares_levels():
    assert cs.verify(D + "assume: Y_i \\in \\{0, 1\\}\nE[Y(1)] = P(Y(1)=1)").valid


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (D + "E[X_1 | D=1] = E[X | D=1]", r"variables: X_1 .* X\(1\)"),
        (D + "E[Y^0_t | D=1] = E[Y^0_{t-1} | D=1]", r"Y_t\(0\)"),
        (D + "assume: Y_2(0) - Y_1(0) ⫫ D\nE[Y_2] = 0", "equality of means"),
        ("graph: X -> Y\nvariables: U\nE[Y] = 0", "U -> Y"),
    ],
)
def test_a_refusal_says_what_to_write(text, advice):
    with pytest.raises(ParseError, match=advice):
        cs.verify(text)


def test_an_approximate_step_is_refused_as_such():
    with pytest.raises(ParseError, match="approximate steps are not checked"):
        cs.verify(r"7/13 \approx 0.54")


def test_a_refuting_model_leaves_the_covariates_alone():
    [step] = cs.verify(D + "E[Y | do(D=1), X=x] = E[Y | do(D=1)]").steps
    assert step.status == "refuted"
    assert step.model.evaluate("P(X(D=1) = X(D=0))") == 1


def test_a_variable_with_potential_outcomes_may_be_affected():
    assert cs.verify(D + "E[Y(1) | M(1)=1] = E[Y(1) | M=1]").status == "refuted"


@pytest.mark.parametrize("stated", ["P(D=1 | Z=0) = 0", "Z = 0 => D = 0"])
def test_what_is_observed_in_one_arm_says_nothing_of_the_other_units(stated):
    text = f"treatment: Z\n{ZD}assume: {stated}\nE[D(0)] = 0"
    assert cs.verify(text).status == "refuted"
    assert cs.verify("assume: D(0) \\perp Z\n" + text).status != "refuted"


def test_a_report_with_a_structural_equation_reads_back():
    report = cs.verify(EQUATION.format(":=") + "E[Y(1) - Y(0)] = \\delta")
    assert cs.verify(report.latex()).valid


@pytest.mark.parametrize("levels", ["X = x', x; Y = y', y", "X = x, x'; Y = y, y'"])
def test_primed_levels_are_false_and_true(levels):
    assert cs.verify(f"levels: {levels}\n{PNS}").status == "proved"
    assert cs.verify(f"levels: {levels}\n{PNS} + P(y)").status == "refuted"


@pytest.mark.parametrize(
    "header", ["", "levels: X = 0, 1; Y = 0, 1\nassume: x != x'\nassume: y != y'\n"]
)
def test_a_step_that_needs_an_order_of_its_symbols_says_so(header):
    [step] = cs.verify(header + PNS).steps
    lines = re.findall(r"((?:assume|levels): .*?)  ", step.notes[0])
    assert "assume: y > y'" in lines or "assume: x > x'" in lines
    assert cs.verify("\n".join([*lines, header + PNS])).status == "proved"


@pytest.mark.parametrize(
    ("step", "is_rounded"),
    [("81/87 = 0.93", True), ("81/87 = 0.94", False), ("P(X=1) = 0.5", False)],
)
def test_a_rounded_number_is_unknown_with_a_note(step, is_rounded):
    [verdict] = cs.verify(step).steps
    assert verdict.status == ("unknown" if is_rounded else "refuted")
    assert any("right to the digits" in note for note in verdict.notes) == is_rounded


@pytest.mark.parametrize("letter", ["K", "y"])
def test_manskis_bounds_may_be_numbered_parameters(letter):
    header = "treatment: z\nparameters: K_0, K_1\nassume: K_0 <= y(t) <= K_1\n"
    report = cs.verify((header + "K_0 <= E[y(t)] <= K_0").replace("K", letter))
    assert [step.status for step in report.steps] == ["proved", "refuted"]


RISKS = "levels: Y = 0, 1; A = 0, 1\nassume: P(Y=1|A=1) = 0.5\nassume: P(Y=1|A=0) = 0.3\n"


@pytest.mark.parametrize(
    ("start", "rounded", "wrong"),
    [
        (RISKS + "P(Y=1|A=1)/P(Y=1|A=0)", "1.67", "1.66"),
        ("levels: Y = 0, 1\nassume: P(Y=1) = 7/13\nP(Y=1)", "0.54", "0.53"),
        ("7/13 - 3/7", "0.54 - 0.43", "0.54 - 0.45"),
        (r"0.93 \times 0.51 + 0.73 \times 0.49", "0.47 + 0.36", "0.47 + 0.39"),
    ],
)
def test_rounding_is_allowed_for_in_assumed_values_and_in_each_term(start, rounded, wrong):
    [step] = cs.verify(f"{start} = {rounded}").steps
    assert step.status == "unknown"
    assert "right to the digits" in step.notes[0]
    assert cs.verify(f"{start} = {wrong}").status == "refuted"


def test_a_covariate_under_do_is_still_taken_to_precede_the_treatment():
    header = "treatment: T\nassume: Y(t) \\perp T | X\n"
    [step] = cs.verify(header + "P(x|do(t)) = P(x)").steps
    assert step.status == "unknown"
    assert "assume: X_<t> = X" in step.notes[0]
    assert cs.verify(header + "P(y|do(t)) = P(y)").status == "refuted"
