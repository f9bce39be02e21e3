"""Text that authors use in another sense than the plain one is refused, and never misjudged."""

import pytest

import causalsym as cs
from causalsym.errors import ParseError
from tests.syntax.reading import sides


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("E(Y - E[Y])^2 = Var(Y)", r"E\[\(A - B\)\^2\]"),
        ("E[E[y | x]] = E[y]", "X .random."),
        ("E[E(y | x, z) | x] = E(y | x)", "Z .random."),
        ("Var(E[y | x]) <= Var(y)", "X .random."),
        ("let: m(x) = E[Y | x]\nE[m(x)] = E[Y]", "X .random."),
        ("assume: Y = βX + μ; E[μ] = 0\nCov(X, Y) = β Var(X)", "variables: μ"),
        ("assume: Y = βX + ω; Var(ω) = 1\nCov(X, Y) = β Var(X)", "variables: ω"),
        ("assume: y = β x + u; Cov(x, u) = 0\nCov(x, y) = β Var(x)", "name the variables"),
        (r"\phi E[X] = \varphi E[X]", "one name or two"),
        ("let: K = 1\n" + r"P(\bar A \ne \bar a) = 1 - P(\bar A = \bar a)", "a history is no"),
        ("let: K = 1\n" + r"E[Y | \bar L > 0] = E[Y]", "a history is no"),
        (r"\sum_{z=0}^1 P(z) = 1", "levels: Z = 0, 1"),
        ("levels: Z = 0, 1, 2\n" + r"\sum_{z \in \{0, 3\}} P(z) = 1", "declared levels"),
        ("levels: Z = 0, 1, 2\n" + r"\sum_{z=1}^3 P(z) = 1", "declared levels"),
        ("treatment: A\nlevels: A = 0, 1\nE[A Y(0)] = E[Y(1-A)]", r"Y \* \(1 - A\)"),
        ("treatment: A\nE[X(Y(1))] = E[X Y(1)]", r"X \* \(\.\.\.\)"),
        ("treatment: T\nE[Y(t-1)] = E[Y(t)]", "not computed"),
        ("treatment: T\nlevels: T = 0, 1, 2\n" + r"\sum_{t=0}^1 E[Y(t-1)] = 0", "no level of T"),
        ("graph: X -> Y\nP(y) = P(y, x_0) - P(y, x_1)", "levels: X = 0, 1"),
        (r"E[Y] = E[Y | A=1] \quad \text{if } Y \perp A", "this condition is not read"),
        (r"P(a) = P(A=1) \quad \text{for } a = 1", "a stands for every value"),
        (r"P(Y=1 \text{ given } X=1) = P(Y=1 | X=1)", "two events"),
        ("treatment: A\nlevels: A = 0, 1\nE[(Y - X)^a] = E[Y^a]", "this superscript"),
        ("treatment: T\nassume: Y(t) >= Y(t-1)\nE[Y(0)] = E[Y(1)]", "not computed"),
        ("parameters: β\nE[X' β] = β E[X]", "no vectors"),
        ("Cov(X, Y) = E(X - EX)(Y - EY)", r"E\(A\)\(B\)"),
        ("P(A=1 or Y=1 and X=1) = 1", '"or" joins events'),
        ("E_X E[Y | X] P(X) = E[Y]", "two readings"),
        (r"\delta^1 E[X] = \delta E[X]", "only a variable takes the level 1"),
        ("treatment: A\nlet: R = 2 Y\nE[R^1] = E[R]", "only a variable takes the level 1"),
        ("treatment: A\nlet: R = 2 Y\nE[R(1)] = E[R]", r"R \* \(\.\.\.\)"),
        ("let: π = P(A=1)\nE[π(X)] = π E[X]", r"line for π\(X\)"),
        (r"E[\sigma^2(X)] = \sigma^2 E[X]", r"line for σ\^2\(X\)"),
        ("let: σ^2 = Var(Y)\nσ^4 = Var(Y)^2", "parameters: σ"),
        ("let: π(X) = P(A=1 | X)\nE[π_i] = P(A=1)", r"π\(X\)"),
        ("treatment: T\nparameters: d(X)\nE[Y\\{d(X)\\}] = E[Y d(X)]", "a potential outcome"),
        ("let: p = P(A=1)\np(y) = p y", r"p \* \(\.\.\.\)"),
        ("let: e = P(A=1)\n2e-1 = 2 P(A=1) - 1", "2 e -1"),
        (r"\int E[Y | X] dP = E[Y]", r"dP\(x\)"),
        ("treatment: A\nassume: a > a'; Y(a) >= Y(a')\nE[Y(a)] <= E[Y(a')]", "line 2.*monotone"),
    ],
)
def test_it_is_refused(text, message):
    with pytest.raises(ParseError, match=message):
        cs.verify(text)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("(E[Y - X])^2", "(E[Y] - E[X]) (E[Y] - E[X])"),
        ("E[E[Y | X=x]]", "E[Y | x]"),
        ("E[E[Y | x] | x]", "E[Y | x]"),
        ("sum_x E[E[Y | x]]", "sum_x E[Y | x]"),
        (r"\sum_{z=0}^{1} P(z)", "sum_z P(z)"),
        (r"\sum_{z' \in \{0, 1\}} P(z')", "sum_<z'> P(z')"),
        (r"\mathbb{E}_X \mathbb{E}[Y | X] - E_X E[Y | Z=1, X]", "E[E[Y | X]] - E[E[Y | Z=1, X]]"),
        ("P(y | do(Z := 1))", "P(y | do(Z=1))"),
        (r"\mathbb{V}(Y)", "Var(Y)"),
        (r"\sigma^2_1 + \sigma^{2}_{0}", "σ_1 σ_1 + σ_0 σ_0"),
    ],
)
def test_it_has_one_reading(text, plain):
    assert sides(f"levels: Z = 0, 1\n{text} = 0") == sides(f"levels: Z = 0, 1\n{plain} = 0")


def test_the_report_says_which_letters_are_parameters():
    report = cs.verify("assume: Y = ω + βX\nCov(X, Y) = β Var(X)")
    assert "the same number in every unit: β, ω" in str(report)


def test_a_partial_covariance_is_never_read_as_a_conditional_one():
    graph = "W -> Z -> X -> Y; W -> Y; X <-> Y"
    estimand = cs.identify(graph, "TE(X=1, X=0; Y)", linear=True).estimand
    for text in (str(estimand), estimand.latex()):
        with pytest.raises(ParseError, match="PCov is only printed"):
            cs.parse(text, graph)
