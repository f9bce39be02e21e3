"""Text that a guess would judge wrongly is refused, or read as the rest of its file shows."""

import pytest

import causalsym as cs
from causalsym.errors import ParseError

SCORE = "levels: A = 0, 1\nlet: e = P(A=1 | x)\n"
STRATUM = "treatment: Z\nlevels: D = 0, 1\nlet: C = 1[D(1) > D(0)]; complier = C\n"
CONFOUNDED = "graph: L -> A -> Y; L -> Y\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("P(X=Y) = P(Y=X)", "X=Y has two readings"),
        ("graph: X -> Y\nP(X=Y)\n  = P(Y=X)    by algebra", "X=Y has two readings"),
        ("graph: X; Y\nP(X=Y | y) = P(X=Y)", "X=Y has two readings"),
        ("graph: X -> Y\nP(X=Y)\n  = sum_x P(x, Y=x')    by algebra", "X=Y has two readings"),
        (CONFOUNDED + "E[Y | do(A=L)] = sum_l E[Y | A=L, l] P(l | A=L)", "A=L has two readings"),
        (SCORE + "E[e] = P(A=1)", "the x of this definition"),
        (SCORE + "E[A Y / e] = E[A Y] / e", "the x of this definition"),
        (SCORE + "let: w = 1 / e\nE[A w] = 1", "the x of this definition"),
        ("levels: A = 0, 1\nE[A / P(A=1 | x)] = 1", "x in this mean"),
        (STRATUM + "E[Y | C] = E[Y | D(1) > D(0)]", "the condition C"),
        (STRATUM + "E[E[Y | complier]] = E[Y]", "the condition complier"),
        (r"P(y | x, z) = P(y | x, \cancel{z})", "a step that leaves it out"),
        (r"P(y | x) = P(y) \implies P(x | y) = P(x)", "a step or a hypothesis"),
        ("let: K = 1\n\\sum_{k=0}^K E[A_k] / \\sum_{k=0}^K E[L_k] = 1", "sum A / sum B"),
        ("let: g(a | x) = P(a | x)\ng(a, x) = 1", r"g\(a \| x\)"),
        ("Let $\\mu = E[Y]$. Then\n$$ E[Y - \\mu] = 0 $$", r"add a line  let: \\mu = E"),
        ("Suppose that $Y \\perp X$. Then\n$$ E[Y | x] = E[Y] $$", "put it on an assume: line"),
        ("assume: P(A=1 | S=k) = 0.5\nP(A=1) = 0.5", "S=k has two readings"),
        (r"E[Y] - E[Z] = \sum_x E[Y|x] P(x) - E[Z|x] P(x)", r"sum_x \[A - B"),
        (r"E[Y] - E[Z] = \sum_X E[Y|X] P(X) - E[Z|X] P(X)", r"sum_x \[A - B"),
        ("Cov(Y, X) = C(Y, X)", r"let: C\(X\)"),
        ("treatment: A\nE[Q(1, W)] = E[E[Y | A=1, W]]", r"let: Q\(X\)"),
        (r"F(y) = P(Y \le y)", r"let: F\(x\)"),
        ("assume: E[\\epsilon] = 0\nE[\\epsilon_i] = 0", "variables: ε"),
        ("assume: E[Y(z)] = 1  (z = 0, 1)\nE[Y(z)] = 1", "levels: Z = 0, 1"),
        (r"z z = 2 z P(z) / P(z) \quad (z = 0, 1)", "levels: Z = 0, 1"),
        (r"P(y | x) \neq P(y)", "is no step"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(ParseError, match=message):
        cs.verify(text)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("P(X=Y_<>) = P(Y=X_<>)", "proved"),
        ("graph: T -> A -> Y\nP(y | do(T=A)) = P(y | T=A)", "proved"),
        ("graph: T -> A -> Y\nP(y | T=A) = P(y | T=B)", "refuted"),
        ("graph: T -> A -> Y\nP(y | T=A)\n  = P(y, T=A) / P(T=A)    by chain rule", "proved"),
        ("assume: E[wage | dose] = 2 dose\nE[wage | dose] = 2\ndose", "proved"),
        ("assume: P(A=1 | S=k) = 0.5\nP(A=1, S=k) = 0.5 P(S=k)", "proved"),
        ('assume: P(A=1 | S="k") = 0.5\nP(A=1) = 0.5', "refuted"),
        ("treatment: w\nvariables: y, w\nE(y | w=1) = E(y_1 | w=1) = E(y_{1i} | w=1)", "proved"),
        ("graph: A -> B -> Y; A -> Y\nE[Y | do(A=B, B=A)] = E[Y | A=B, B=A]", "proved"),
        ("let: two = 2\nP(x) + P(x) = P(x)\ntwo", "proved"),
        ("P(x) + P(x) = 2 P(x)\nhence\nP(y) = P(y)", "proved"),
        (STRATUM + "E[Y | complier] P(complier) = E[Y C]", "proved"),
        (STRATUM + "E[E[Y | C]] = E[Y]", "proved"),
        ("P(y | x, z) = P(y | x, \\cancel{z}) = P(y | x)", "refuted"),
        ("E[Y | X > 0, w] P(X > 0 | w) = E[Y 1[X > 0] | w]", "proved"),
        ("E[Y | X > 0, w] P(X > 0) = E[Y 1[X > 0] | w]", "refuted"),
        ("E[Y - Z + 1 | X > 0] P(X > 0) = E[(Y - Z + 1) 1[X > 0]]", "proved"),
    ],
)
def test_what_is_read(text, status):
    assert cs.verify(text).status == status


def test_a_query_has_no_stroke():
    with pytest.raises(ParseError, match="belongs in a step"):
        cs.parse(r"P(y | x, \cancel{z})")


def test_labelled_variables_read_back():
    report = cs.verify(
        "treatment: D\nvariables: Y_t, Y_{t-1}\n"
        "E[Y_{i,t}(1) - Y_{t-1} | D=1] = E[Y_t | D=1] - E[Y_{t-1} | D=1]"
    )
    assert cs.verify(report.latex()).valid and cs.verify(str(report.steps[0].derivation)).valid


ARMS = "treatment: A\nlevels: A = 0, 1\n"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (ARMS + r"E[Y] = \pi E[Y | A=1] + (1 - \pi) E[Y | A=0]", "let: π = "),
        (ARMS + "E[A Y] = p E[Y | A=1]", "let: p = "),
        (ARMS + "assume: Y(1) ⫫ A | X\nE[A Y / p(X)] = E[Y(1)]", "let: p(X) = "),
        ("treatment: A, M\nE[Y(1)] = E[Y(1, M(0))]", "mediator: M"),
        ("graph: A -> M -> Y; A -> Y; A [exposure]; M [exposure]\nE[Y(1)] = 0", "Y(A=1)"),
        ("treatment: T\nlevels: T = t, c\nE[Y(t) | t] = E[Y | t]", "(the level)"),
        ("parameters: b\nvariables: X, U, Y\nassume: y = b X + U\nE[Y] = 0", "name the variables"),
        ("mediator: M\nE[Y] = 0", "treatment: A"),
        (ARMS + "assume: A = 1 => Y(1) > Y(0)\nE[Y] = 0", "<= or >="),
        (ARMS + "assume: A = 1 => Y(1) ⫫ X\nE[Y] = 0", "an implication is written"),
        (r"assume: \forall a > 0 \; Y(a) >= 0" "\nE[Y] = 0", "forall"),
    ],
)
def test_nothing_is_refuted_on_a_guess_at_a_name(text, advice):
    with pytest.raises(cs.errors.ParseError) as refusal:
        cs.verify(text)
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        ARMS + "E[A(1 - A)] = 0",
        "Mediation: a first step\n\nP(y, m) = P(y | m) P(m)",
        ARMS + r"assume: Y(a) ⫫ A \quad \forall a \in \mathcal{A}" "\nE[Y(1)] = E[Y | A=1]",
        "levels: A = 0, 1, 2\nassume: a > a' => Y(a) >= Y(a')\nE[Y(A=2)] >= E[Y(A=0)]",
        "let: μ_{am}(c) = E[Y | a, m, c]\nμ_{a^*m}(c) = E[Y | a*, m, c]",
        "let: μ_z(X) = E[Y | Z=z, X]\nμ_{10}(X) = E[Y | Z=10, X]",
        "variables: u\nV(u) + V(X) = Var(U) + Var(X)",
    ],
)
def test_a_name_is_read_as_its_author_means_it(text):
    assert cs.verify(text).valid


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("1[X = x] = 1", "refuted"),
        (r"P(X \le x | X) = 1", "refuted"),
        ("E[1[A=a] Y | A, X] = E[Y | A, X]", "refuted"),
        ("E[1[A=a] Y | A, X] = 1[A=a] E[Y | A=a, X]", "proved"),
        ("levels: S = 0, 1, 2\n" r"\sum_s 1[S = s + 1] = 1[S > 0]", "proved"),
        (r"\sum_{y'} (Y - y') P(y') = Y - E[Y]", "proved"),
        (r"\sum_x E[Y | X] P(x) = E[Y]", "proved"),
        (r"\sum_z P(Y | X, Z) P(Z) = P(Y | X)", "refuted"),
        ("levels: X = 0, 0.5, 1, 2\n" r"\sum_{x=0}^1 P(x) = 1 - P(X=2)", "proved"),
        (r"\sum_y \sum_{x > y} P(x, y) = 1", "refuted"),
        ("P(A=1, 1[B=1 or C=1] = 1) = P(1[A=1, B=1] + 1[C=1] >= 1)", "refuted"),
    ],
)
def test_a_variable_and_its_value_are_told_apart(text, status):
    assert cs.verify(text).status == status


@pytest.mark.parametrize(
    "text",
    [
        "graph: X -> M -> Y; X <-> Y\n" r"P(Y | do(X)) = \sum_{m, x} P(m | X) P(Y | x, m) P(x)",
        r"\sum_y (Y - y) P(y) = 0",
        r"\int (Y - y) f(y) dy = Y - E[Y]",
        "let: V = X - E[X]\n" r"\sum_x V P(x) = V",
        "E[Y | X] - E[Y | X=x] = 0",
        r"\sum_{x > y} P(x, y) = P(X > Y)",
        "levels: X = 0, 1\n" r"\sum_{x \ne x'} P(x) P(x') = 2 P(X=0) P(X=1)",
        "P(X, Y > 0) = P(X > 0, Y > 0)",
        "P(A and B = 1) = P(A=1, B=1)",
        "assume: E[Y | X] - E[Z | x] = 0\nE[Y] = E[Z]",
        "P(A=1, B=1 or A=0, B=0) = P(A=1, B=1) + P(A=0, B=0)",
    ],
)
def test_no_verdict_rests_on_the_reach_of_a_sum_or_a_relation(text):
    with pytest.raises(ParseError, match="two readings"):
        cs.verify(text)
