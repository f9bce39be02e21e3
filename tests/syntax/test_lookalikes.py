"""Names that look alike are neither merged nor parted in silence."""

import pytest

import causalsym as cs
from causalsym.errors import ParseError
from tests.syntax.reading import under

BINARY = "treatment: D\nlevels: D = 0, 1\n"


def statuses(text):
    return [step.status for step in cs.verify(text).steps]


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        *(
            (
                name,
                ["X_{obs}", "X^{obs}", r"X_{\text{obs}}", r"X_i^{\rm obs}", "X_obs", "X_{i,obs}"],
            )
            for name in ("X_obs", "Xobs", "X.obs")
        ),
        ("X_i", ["X_{i}", "X_i"]),
        ("Xi", ["X_{i}", "X_i"]),
        ("X.1", ["X_1", "X_{1}"]),
        ("X_mis", ["X_{mis}", "X^{mis}"]),
        ("Xstar", ["X^*", "X*"]),
        ("X_prime", ["X'"]),
        ("Xhat", [r"\hat X", r"\widehat{X}"]),
        ("Xtilde", [r"\tilde{X}"]),
        ("Xbar", [r"\bar X"]),
    ],
)
def test_a_decorated_name_is_the_variable_that_has_it(name, spellings):
    graph = cs.Graph(f"A -> X -> {name} -> Y; A [exposure]")
    for spelling in spellings:
        for form in ("E[Y | {}]", "E[{} | do(A=1)]", "E[{}(1)]"):
            assert cs.parse(form.format(spelling), graph) == cs.parse(form.format(name), graph)


def test_a_counterfactual_reads_back_beside_a_variable_that_is_spelled_like_it():
    graph = cs.Graph("X -> Y -> Y_x; X -> Xstar")
    for text in "E[Y_<x>] + E[Y_x] + P(x*)", "E[Y_<x>]":
        written = cs.parse(text, graph)
        assert cs.parse(written.latex(notation="subscript"), graph) == written


@pytest.mark.parametrize(
    ("header", "written", "plain"),
    [
        (BINARY, "E[Y1i | Di = 1] - E[Y0i] + E[Yi]", "E[Y(1) | D=1] - E[Y(0)] + E[Y]"),
        ("treatment: Di", "E[Y1i | Di = 1]", "E[Y(Di=1) | D=1]"),
        ("variables: Y, Y^{obs}", r"E[Y_i^{\text{obs}}]", "E[Y_obs]"),
        ("variables: Y, Y_{mis}", "E[Y^{mis}]", "E[Y_mis]"),
    ],
)
def test_spellings_of_one_variable(header, written, plain):
    assert under(header, written) == under(header, plain)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "graph: X -> W -> Y; X -> Y; X -> X_obs; W [exposure]\n"
            "E[Y(1)] = E[E[Y | W=1, X_{obs}]]",
            ["refuted"],
        ),
        (
            "levels: R = 0, 1\nvariables: Y, Y^{obs}\nassume: R = 1 => Y^{obs} = Y\n"
            "E[Y^{obs}] = E[Y]",
            ["refuted"],
        ),
        (BINARY + "E[Yi|Di = 1] = E[Y1i|Di = 1] = E[Y0i|Di = 1]", ["proved", "refuted"]),
        (BINARY + "variables: Y1\nE[Y | D=1] = E[Y1 | D=1]", ["refuted"]),
        ("variables: Yi\nE[Yi] = E[Y]", ["refuted"]),
        ("E[(Y - E[Y | X]) f(X)] = 0", ["proved"]),
        ("assume: Y_i = f(S_i)\nE[Y_i | S_i = 12] = f(12)", ["proved"]),
        ("levels: A = 0, 1\nassume: P(A=1 | X) = p(X)\nE[A / p(X)] = 1", ["proved"]),
        ("assume: f(x, y) = f(x) f(y)\nf(y | x) = f(y)", ["proved"]),
        ("E[Y] = E[Y | Y > 0] P(Y > 0)", ["refuted"]),
        (r"E[X] = E[X] \quad \text{and} \quad E[Y] = E[X]", ["proved", "refuted"]),
        (r"P(Y=1) \in [0, P(Y=1, X=1)]", ["proved", "refuted"]),
        (r"E[1[Y=1]] = P(Y=1) \in \left[0, 1\right].", ["proved"] * 3),
        ("assume: Y ∈ [-1, 2]\nE[Y] <= 2", ["proved"]),
        (
            BINARY + r"$$Y = \begin{cases} Y(0) & \text{if } D = 0, \\ Y(1) & D = 1. \end{cases}$$",
            ["proved"],
        ),
        (BINARY + r"$$Y = \begin{cases} Y(1) & D = 0 \\ Y(0) & D = 1 \end{cases}$$", ["refuted"]),
        ("parameters: \\underline{y}, \\overline{y}\n\\underline{y} = \\bar y", ["refuted"]),
        ("parameters: \\psi, \\psi^\\dagger\n\\psi^{\\dagger} = \\psi", ["refuted"]),
    ],
)
def test_verdicts(text, expected):
    assert statuses(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variables: Y, Y_i\nE[Y_i] = E[Y]", "would be one variable"),
        ("variables: X_{obs}\nvariables: X^{obs}\nE[X_{obs}] = 0", "would be one variable"),
        ("E[X^{obs}] = E[X]", r"variables: X, X\^\{obs\}"),
        ("graph: X -> Xobs; X -> X.obs\nE[X^{obs}] = E[X]", "two readings"),
        ("graph: A -> Y -> Ya\nE[Y^a] = E[Y | a]", r"Y\(a\)"),
        ("graph: X -> X_obs\nE[{X}^{obs}] = E[X]", '"X_obs"'),
        ("graph: X -> X_observed\nE[X^{obs}] = E[X]", '"X_observed"'),
        ("graph: D -> Y -> Yi\nE[D_iY_i] = E[D Y]", '"Yi"'),
        ("graph: A -> Y -> Y_obs; A [exposure]\nE[Y^{obs}_1] = E[Y(1)]", '"Y_obs"'),
        ("assume: E[Y | X] = \\sum_z P(z) f(X)\nE[Y] >= 0", "parameters: f"),
        ("let: m(X) = f(X)\nassume: E[Y | X] = m(X)\nE[Y] >= 0", "parameters: f"),
        ("assume: E[Y | X] = f(X, ε)\nE[Y] >= 0", r"parameters: f\(X, ε\)"),
        (BINARY + "E[Y | D=1] = E[Y1 | D=1]", "variables: Y1"),
        (BINARY + "E[Yobs | D=1] = E[Y(1) | D=1]", "variables: Yobs"),
        (BINARY + "Pr[Y d=1 = 1|D = 1] = Pr[Y = 1|D = 1]", r"Y\^\{d="),
        (BINARY + "E[Y d | D = d] = E[Y | D = d]", r"Y\^d"),
        (BINARY + "E[Y | treated = 1] = E[Y]", "no formula mentions the treatment D"),
        (BINARY + "assume: K_0 <= Y(d) <= K_1\nE[Y(1)] <= K_1", "parameters: K_0"),
        (BINARY + "E[D Y] = E[Y | D=1] P(D)", r"P\(D=1\)"),
        ("variables: ε\nassume: Y = f(X) + ε; E[ε | X] = 0\nE[Y | X] >= 0", "parameters: f"),
        ("assume: E[Y | X] = f(X)\nf(y | x) = f(y | x)", "parameters: f"),
        (r"E[f(X)] \ge 0", "parameters: f"),
        (r"P(Y=1) \in [0, 1] + 1", "ends its chain"),
        (r"P(Y=1) \in [0, 1)", "ends its chain"),
        (r"$$E[Y] = \begin{cases} 1 & D = 0 \\ 2 & D = 1 \end{cases}$$", "levels: D = 0, 1"),
        (BINARY + r"$$Y = \begin{cases} 1 & D > 0 \\ 2 & D = 0 \end{cases}$$", "as a sum"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ParseError, match=message):
        cs.verify(text)


def test_a_function_in_an_assumption_is_no_density_outside_a_derivation():
    with pytest.raises(ParseError, match="parameters: f"):
        cs.equal(None, "E[Y]", "E[Y]", assume="E[Y | X] = f(X)")


@pytest.mark.parametrize("name", [r"\underline{y}", r"\psi^\dagger"])
def test_marked_parameters_read_back(name):
    written = cs.parse(f"{name} E[Y] with parameters: {name}")
    assert cs.parse(str(written)) == cs.parse(written.latex()) == written


@pytest.mark.parametrize(
    "text",
    [
        "let: p(X) = P(D=1 | X)\nE[(1 - D) Yp(X) / (1 - p(X))] = E[D Y(0)]",
        "let: w = D / P(D=1 | X)\nE[Yw] = E[Y(1)]",
        "parameters: a, b\nVar(a + Xb) = b^2 Var(X)",
    ],
)
def test_a_variable_that_touches_a_named_letter_is_their_product(text):
    assert cs.verify("treatment: D\nlevels: D = 0, 1\nassume: Y(d) ⫫ D | X\n" + text).valid


@pytest.mark.parametrize("sign", [r"\Big/", r"\div"])
def test_a_ratio_of_ratios_is_not_read_from_the_left(sign):
    with pytest.raises(ParseError, match="two readings"):
        cs.verify(f"P(Y=1)/P(Y=0) {sign} P(X=1)/P(X=0) = 1")
